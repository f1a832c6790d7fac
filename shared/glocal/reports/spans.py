"""Moved to `glocal.signals.spans`."""

from glocal.signals.spans import NO_SPANS, Spans, clipped, joined, lengths_s, seconds_between, spans_of

__all__ = ["NO_SPANS", "Spans", "clipped", "joined", "lengths_s", "seconds_between", "spans_of"]

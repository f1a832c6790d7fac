"""Sets of time, as arrays of shape (n, 2): starts and ends, in order and not overlapping."""

from collections.abc import Iterable
from typing import Final, TypeAlias

import numpy as np

from glocal.arrays import Bools, Floats
from glocal.features.windows import HOP_S

Spans: TypeAlias = Floats

NO_SPANS: Final[Spans] = np.empty((0, 2))
_ROUNDING_S = 0.01


def spans_of(time_s: Floats, holds: Bools) -> Spans:
    """The time covered by the decisions for which something holds. Each stands for the next half second."""
    steps_s = np.diff(time_s)
    inside = holds[:-1] & holds[1:] & (steps_s >= 0) & (steps_s <= HOP_S + _ROUNDING_S)
    firsts, lasts = holds & ~np.append(False, inside), holds & ~np.append(inside, False)
    return joined([np.column_stack([time_s[firsts], time_s[lasts] + HOP_S])])


def joined(parts: Iterable[Spans], gap_s: float = _ROUNDING_S) -> Spans:
    """The union, with gaps of up to `gap_s` closed. The parts may come in any order."""
    spans = np.concatenate([NO_SPANS, *parts])
    if not len(spans):
        return spans
    starts_s, ends_s = np.sort(spans, axis=0).T
    apart = starts_s[1:] - ends_s[:-1] > gap_s
    return np.column_stack([starts_s[np.append(True, apart)], ends_s[np.append(apart, True)]])


def clipped(spans: Spans, start_s: float, end_s: float) -> Spans:
    return spans[(spans[:, 1] > start_s) & (spans[:, 0] < end_s)].clip(start_s, end_s)


def lengths_s(spans: Spans) -> Floats:
    return spans[:, 1] - spans[:, 0]


def seconds_between(spans: Spans, starts_s: Floats, ends_s: Floats) -> Floats:
    """How much of each period the spans cover."""
    if not len(spans):
        return np.zeros(len(starts_s))
    covered_s = np.append(0, lengths_s(spans).cumsum()).repeat(2)[1:-1]
    before_s, through_s = np.interp([starts_s, ends_s], spans.ravel(), covered_s)
    return np.asarray(through_s - before_s)

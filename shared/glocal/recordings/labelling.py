"""Putting labels on a recording's samples, and checking that they belong there."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from glocal.errors import InputError
from glocal.recordings.intervals import Intervals
from glocal.signals.samples import EVERYDAY, FREEZE, UNKNOWN, Samples


@dataclass(frozen=True)
class Labels:
    """What is known of a recording's freezes from outside its own files."""

    raters: dict[str, Intervals] = field(default_factory=dict)
    """Each label file's intervals, by its name. They replace any labels in the recording's files."""

    no_freezes: bool = False
    """All of the recording was reviewed, and holds no freeze."""

    def applied_to(self, chunks: Iterator[Samples], name: str) -> Iterator[Samples]:
        for labels in self.raters.values():
            chunks = _labelled(chunks, labels, name)
        return _everyday(chunks, name) if self.no_freezes else chunks


def _labelled(chunks: Iterator[Samples], labels: Intervals, name: str) -> Iterator[Samples]:
    first_s, last_s, any_known = np.inf, -np.inf, False
    for chunk in chunks:
        label = labels.label_at(chunk.time_s)
        first_s, last_s = min(first_s, chunk.time_s[0]), max(last_s, chunk.time_s[-1])
        any_known = any_known or bool((label != UNKNOWN).any())
        yield replace(chunk, label=label)
    if len(labels) and not any_known:
        raise InputError(
            f"The labels of {name} run from {labels.start_s[0]:.1f} to {labels.end_s[-1]:.1f} s and "
            f"miss its samples, which run from {first_s:.1f} to {last_s:.1f} s. "
            "Put both on one clock with an offset."
        )


def _everyday(chunks: Iterator[Samples], name: str) -> Iterator[Samples]:
    for chunk in chunks:
        if len(frozen_s := chunk.time_s[chunk.label == FREEZE]):
            raise InputError(
                f"{name} is said to hold no freezes, but its labels have one at {frozen_s[0]:.1f} s. "
                "Leave out --no-freezes (in a manifest, no_freezes), or correct the labels."
            )
        yield replace(chunk, label=np.full(len(chunk), EVERYDAY, np.int8))

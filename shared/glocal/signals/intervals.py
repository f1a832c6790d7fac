"""Labels as stretches of time."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from glocal.arrays import Floats, Ints, Table
from glocal.signals.samples import MAX_GAP_S, UNKNOWN, Samples

LAST_SAMPLE_S = 1e-3
"""How far an interval reaches past a sample that nothing follows, so that it holds that sample."""


@dataclass(frozen=True, eq=False)
class Intervals(Table):
    """Sorted, and not overlapping. Each holds its start but not its end; time outside them is unknown."""

    start_s: Floats
    end_s: Floats
    label: Ints
    """int8: `FREEZE`, `NO_FREEZE` or `EVERYDAY`."""

    @classmethod
    def empty(cls) -> Self:
        return cls(np.empty(0), np.empty(0), np.empty(0, np.int8))

    @classmethod
    def from_samples(cls, samples: Samples) -> Self:
        """The runs of one known label in samples whose time rises. No interval spans a gap."""
        if not len(samples):
            return cls.empty()
        time_s = samples.time_s
        followed = np.append(np.diff(time_s) <= MAX_GAP_S, False)
        until_s = np.where(followed, np.roll(time_s, -1), time_s + LAST_SAMPLE_S)
        last = np.flatnonzero(~followed | (samples.label != np.roll(samples.label, -1)))
        first = np.append(0, last[:-1] + 1)
        return cls(time_s[first], until_s[last], samples.label[first])[samples.label[first] != UNKNOWN]

    def shifted(self, by_s: float) -> Self:
        return type(self)(self.start_s + by_s, self.end_s + by_s, self.label)

    def row_at(self, time_s: Floats) -> Ints:
        """The interval that holds each time, or -1."""
        latest = np.searchsorted(self.start_s, time_s, side="right") - 1
        return np.where(time_s < np.append(self.end_s, -np.inf)[latest], latest, -1)

    def label_at(self, time_s: Floats) -> Ints:
        return np.append(self.label, UNKNOWN).astype(np.int8)[self.row_at(time_s)]

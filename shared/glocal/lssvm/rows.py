"""Training rows that travel together: samples of them, and a split for validation."""

from dataclasses import dataclass, replace

import numpy as np

from glocal.arrays import Bools, Floats, Ints, Table
from glocal.lssvm.sampling import bounded_sample, class_numbers

RUNS = 25


@dataclass(frozen=True, eq=False)
class Rows(Table):
    """x, y and weight as everywhere in this package, and each row's place in the table that it came from."""

    x: Floats
    y: Floats
    weight: Floats
    place: Ints

    @property
    def arrays(self) -> tuple[Floats, Floats, Floats]:
        return self.x, self.y, self.weight

    def sample(self, limit: int) -> "Rows":
        """A bounded sample with the same mean weight, so that a C which suits it suits all the rows."""
        if len(self) <= limit:
            return self
        taken, weight = bounded_sample(self.y, self.weight, limit)
        return replace(self[taken], weight=weight * (len(taken) / len(self)))

    def scaled(self, scale: Floats) -> "Rows":
        return replace(self, x=self.x * scale)


def held_out_fifth(rows: Rows) -> Bools:
    """A fifth of each class, in runs of rows that were neighbours in the table.

    In a table in time order, neighbours are near copies, and a model that memorises would validate best.
    """
    classes = class_numbers(rows.y)
    order = np.lexsort((rows.place, classes))
    sizes = np.bincount(classes)
    rank = np.arange(len(rows)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    held = np.empty(len(rows), bool)
    held[order] = rank * RUNS // np.repeat(sizes, sizes) % 5 == 2
    return held

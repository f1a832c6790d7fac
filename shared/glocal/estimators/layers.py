"""GLocal's layers: partition the rows, keep a few of each part, pool them, and repeat on a large pool."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
from joblib import Parallel, delayed

from glocal.arrays import Floats, Ints
from glocal.lssvm.kernels import Machine
from glocal.lssvm.partition import kmeans_labels, parts_of, split_large
from glocal.lssvm.rows import Rows

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Fit:
    """A machine for rows multiplied by `scale`, with the scores of `held` rows that it did not memorise."""

    machine: Machine
    C: float
    support: Rows
    held: Rows
    scores: Floats
    scale: Floats | float = 1.0
    keeps_bias: bool = False


@dataclass(frozen=True)
class Layer:
    """What one layer did."""

    parts: int
    rows_in: int
    rows_out: int
    seconds: float


@dataclass
class Layers:
    """Runs local fits through joblib, and keeps a record of each layer.

    The first layer's parts are `group`, by place in the table, or else `partitions` clusters.
    """

    group: Ints | None
    partitions: int | None
    max_rows: int
    n_jobs: int | None
    record: list[Layer] = field(default_factory=list)

    def add(self, rows: Rows, part_rows: int, keep: Callable[[Rows], Rows]) -> list[Rows]:
        """What `keep` returns for each part. Parts that the user did not ask for have up to `part_rows`."""
        start = time.perf_counter()
        if not self.record and self.group is not None:
            parts = split_large(rows.x, parts_of(self.group[rows.place]), self.max_rows)
        elif not self.record and self.partitions is not None:
            parts = split_large(rows.x, parts_of(kmeans_labels(rows.x, self.partitions)), self.max_rows)
        else:
            parts = split_large(rows.x, [np.arange(len(rows))], min(part_rows, self.max_rows))
        kept = self.map(keep, rows, parts)
        self.record.append(Layer(len(parts), len(rows), sum(map(len, kept)), time.perf_counter() - start))
        return kept

    def map(self, job: Callable[[Rows], T], rows: Rows, parts: Iterable[Ints]) -> list[T]:
        # Threads need no copies, and NumPy lets them run at once. A backend that the user chose wins.
        parallel = Parallel(self.n_jobs, prefer="threads")
        return list(parallel(delayed(job)(rows[part]) for part in parts))


def pooled(kept: list[Rows]) -> Rows:
    """The parts' survivors, shuffled again, as k-means and sampling need them."""
    pool = Rows.concatenate(kept)
    return pool[np.random.default_rng(0).permutation(len(pool))]

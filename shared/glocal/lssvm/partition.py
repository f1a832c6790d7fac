"""Partitions of the rows by k-means, with a bound on the size of a part."""

from collections.abc import Iterable

import numpy as np

from glocal.arrays import Floats, Ints
from glocal.lssvm.merging import merge, nearest

LLOYD_PASSES = 3
SAMPLE_ROWS_A_PART = 64
MAX_PARTS_A_SPLIT = 32


def kmeans_labels(x: Floats, parts: int) -> Ints:
    """Each row's part. The rows must be shuffled: the first ones are the sample that places the means."""
    sample = x[: SAMPLE_ROWS_A_PART * parts]
    means = sample[:parts]
    for _ in range(LLOYD_PASSES):
        means, sizes = merge(sample, np.ones(len(sample)), nearest(sample, means), len(means))
        means = means[sizes > 0].astype(x.dtype)
    return nearest(x, means)


def parts_of(labels: Ints) -> list[Ints]:
    """The row numbers of each label that occurs."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)


def split_large(x: Floats, parts: Iterable[Ints], max_rows: int) -> list[Ints]:
    """The parts, with each of over `max_rows` split by k-means, again and again if need be."""
    small, waiting = [], list(parts)
    while waiting:
        part = waiting.pop()
        if len(part) <= max_rows:
            small.append(part)
            continue
        # Clusters are uneven: aim at two thirds of the bound, so that most need no second split.
        count = min(3 * len(part) // (2 * max_rows) + 1, MAX_PARTS_A_SPLIT)
        pieces = [part[piece] for piece in parts_of(kmeans_labels(x[part], count))]
        # K-means cannot divide copies of one row.
        stuck = max(map(len, pieces)) > 0.9 * len(part)
        waiting += np.array_split(part, count) if stuck else pieces
    return small

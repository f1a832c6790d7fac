"""Replacing support vectors by the means of the rows that they stand for."""

import numpy as np

from glocal.arrays import Floats, Ints
from glocal.lssvm.kernels import chunks, squared_distances

UNASSIGNED = -1


def nearest(x: Floats, centres: Floats) -> Ints:
    """The number of each row's nearest centre, in bounded memory."""
    found = np.empty(len(x), np.intp)
    for rows in chunks(len(x), len(centres)):
        found[rows] = squared_distances(x[rows], centres).argmin(axis=1)
    return found


def assign(x: Floats, label: Floats | Ints, centres: Floats, centre_label: Floats | Ints) -> Ints:
    """The number of each row's nearest centre of its own label, or UNASSIGNED if that label has none."""
    owner = np.full(len(x), UNASSIGNED, np.intp)
    for value in np.unique(centre_label):
        rows, own = np.flatnonzero(label == value), np.flatnonzero(centre_label == value)
        owner[rows] = own[nearest(x[rows], centres[own])]
    return owner


def merge(x: Floats, weight: Floats, owner: Ints, size: int) -> tuple[Floats, Floats]:
    """The weighted mean and total weight of the rows of each of `size` centres; zeros if it has none."""
    totals = owned_weight(weight, owner, size)
    sums = np.column_stack([owned_weight(weight * column, owner, size) for column in x.T])
    return sums / np.where(totals > 0, totals, 1)[:, None], totals


def owned_weight(weight: Floats, owner: Ints, size: int) -> Floats:
    """The total weight of the rows of each of `size` centres."""
    # Unassigned rows fall into a first bin, which is dropped.
    return np.bincount(owner - UNASSIGNED, weight, size + 1)[1:].astype(np.float64, copy=False)

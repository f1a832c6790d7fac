"""From a user's table to training rows: copies merged, rows shuffled, columns scaled."""

from dataclasses import dataclass

import numpy as np

from glocal.arrays import Floats, Ints
from glocal.lssvm.kernels import chunks
from glocal.lssvm.merging import owned_weight

# A wild value must still give a finite squared distance in single precision.
MAX_SCALED = 1e12
MAX_CLASHING_SHARE = 0.05


@dataclass(frozen=True, eq=False)
class Scaling:
    """`(X - offset) * scale`, in the precision in which the model computes its kernel."""

    offset: Floats
    scale: Floats
    dtype: type[np.floating] = np.float64

    def __call__(self, X: Floats) -> Floats:
        scaled = np.empty(X.shape, self.dtype)
        for rows in chunks(len(X), 8 * X.shape[1]):
            x = X[rows] - self.offset
            x *= self.scale
            x.clip(-MAX_SCALED, MAX_SCALED, out=scaled[rows])
        return scaled

    def undo(self, x: Floats) -> Floats:
        return self.offset + x / np.where(self.scale > 0, self.scale, np.inf)


def mean_and_spread(X: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """Each column's weighted mean and standard deviation, which is exactly 0 if only rounding varies it."""
    share = weight / weight.sum()
    origin, pieces = X[share.argmax()].astype(np.float64), list(chunks(len(X), 8 * X.shape[1]))
    mean = origin + sum(share[rows] @ (X[rows] - origin) for rows in pieces)
    spread = np.sqrt(sum(share[rows] @ np.square(X[rows] - mean) for rows in pieces))
    return mean, np.where(spread > 4 * np.finfo(np.float64).eps * np.abs(mean), spread, 0)


def training_rows(
    X: Floats, label: Ints, weight: Floats, group: Ints, random: np.random.RandomState
) -> tuple[Ints, Floats]:
    """The places of the rows to train on, in a shuffled order that their values fix, and their weights.

    A row would validate its own copy, and tuning would then learn to memorise. So the copies in a group
    become one row with their total weight, unless the table is so coarse that new rows will be copies too.
    """
    used = np.flatnonzero(weight)
    cell, label, weight, group = _cells(X)[used], label[used], weight[used], group[used]
    key = (cell * (label.max() + 1) + label) * (group.max() + 1) + group
    _, places, copy_of = np.unique(key, return_index=True, return_inverse=True)
    if len(places) < len(used) and _is_coarse(X[used[np.unique(cell, return_index=True)[1]]], cell, label):
        places = np.argsort(key, kind="stable")
        weight = weight[places]
    else:
        weight = owned_weight(weight, copy_of, len(places))
    order = random.permutation(len(places))
    return used[places[order]], weight[order]


def _cells(X: Floats) -> Ints:
    """A number that equal rows share, rising with their bytes. np.unique would copy the table three times."""
    rows = np.ascontiguousarray(X).view(np.dtype((np.void, X.itemsize * X.shape[1]))).ravel()
    order = rows.argsort()
    # Only neighbours that agree in one column can be equal.
    same = X[order[1:], 0] == X[order[:-1], 0]
    pairs = np.flatnonzero(same)
    for piece in chunks(len(pairs), X.shape[1]):
        same[pairs[piece]] = (X[order[pairs[piece]]] == X[order[pairs[piece] + 1]]).all(axis=1)
    cell = np.empty(len(X), np.intp)
    cell[order] = np.append(0, np.cumsum(~same))
    return cell


def _is_coarse(distinct: Floats, cell: Ints, label: Ints) -> bool:
    """Whether the columns' values allow few distinct rows, or equal rows often differ in label."""
    clashes = len(np.unique(cell * (label.max() + 1) + label)) - len(distinct)
    log_possible = sum(np.log(len(np.unique(column))) for column in distinct.T)
    return bool(clashes > MAX_CLASHING_SHARE * len(distinct) or log_possible <= np.log(10 * len(cell)))

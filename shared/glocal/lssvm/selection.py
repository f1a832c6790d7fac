"""Forward selection of support vectors. A fit on them alone is the compact model."""

import numpy as np

from glocal.arrays import Floats, Ints
from glocal.lssvm.centres import moments, penalty_matrix
from glocal.lssvm.kernels import Kernel
from glocal.lssvm.sampling import bounded_sample

# A candidate with less than this share of its length outside the span of those chosen only repeats them.
MIN_NOVELTY = 1e-7


def select_forward(
    x: Floats,
    y: Floats,
    weight: Floats,
    kernel: Kernel,
    C: float,
    budget: int,
    *,
    max_rows: int = 2048,
    max_candidates: int = 512,
) -> Ints:
    """Up to `budget` rows, in the order chosen, each the one that lowers the LS-SVM's loss the most.

    The loss is that of a sample of `max_rows`, and the choice is among a sample of `max_candidates` of those.
    """
    rows, weight = bounded_sample(y, weight, max_rows)
    candidates = rows[bounded_sample(y[rows], weight, max(max_candidates, budget))[0]]
    sums = moments(x[rows], y[rows], weight, x[candidates], kernel)
    # A bias alone would fit a single class. Without one, the centres have to cover the rows.
    kk, ky = (sums.kk_sum, sums.ky_sum) if (y[rows] == y[rows[0]]).all() else sums.scatters()
    return candidates[greedy_columns(kk + penalty_matrix(x[candidates], kernel) / C, ky, budget)]


def greedy_columns(matrix: Floats, right: Floats, budget: int) -> Ints:
    """The unknowns of a positive definite system that, freed one at a time, best minimise its quadratic.

    This is a Cholesky factorisation whose next pivot has the largest gain, `right_j^2 / matrix_jj` in the
    system that remains.
    """
    right = right.reshape(len(matrix), -1).T.copy()
    remaining = matrix.diagonal().copy()
    floor = MIN_NOVELTY * remaining
    factor = np.empty((min(budget, len(matrix)), len(matrix)))
    chosen = []
    for step in range(len(factor)):
        gain = np.where(remaining > floor, np.square(right).sum(axis=0), -1) / np.maximum(remaining, floor)
        pivot = int(gain.argmax())
        if gain[pivot] < 0:
            break
        length = np.sqrt(remaining[pivot])
        factor[step] = column = (matrix[pivot] - factor[:step, pivot] @ factor[:step]) / length
        right -= right[:, pivot, None] / length * column
        remaining -= column * column
        chosen.append(pivot)
    return np.array(chosen, dtype=np.intp)

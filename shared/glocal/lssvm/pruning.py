"""Pruning as GLocal-LS-SVM was published (Youssef Ali Amer, PLoS ONE 18(4), 2023)."""

import numpy as np

from glocal.arrays import Floats, Ints
from glocal.lssvm.exact import system_matrix
from glocal.lssvm.kernels import Kernel
from glocal.lssvm.rows import Rows
from glocal.lssvm.sampling import bounded_sample, class_numbers
from glocal.lssvm.search import Search, tune_for_exact_fit

SHARE_A_PASS = 0.05


def survivors(part: Rows, search: Search, budget: int) -> Ints:
    """The published local step, for a gateway's windows and a table's part alike: tune, fit and prune."""
    if not class_numbers(part.y).any():  # nothing to tune
        return prune(*part.arrays, search.kernel, 1.0, budget)
    tuned, _ = tune_for_exact_fit(part, search)
    return prune(*part.arrays, tuned.kernel, tuned.C, budget)


def prune(x: Floats, y: Floats, weight: Floats, kernel: Kernel, C: float, budget: int | None = None) -> Ints:
    """The rows, in rising order, that survive dropping those of least |alpha| and refitting, pass by pass.

    It stops before the pass after which the error on all the rows, dropped ones included, would exceed the
    unpruned fit's leave-one-out error, or later if that is needed to meet `budget`. Every class keeps a row.
    Time is cubic in the rows.
    """
    classes = class_numbers(y)
    budget = budget or len(x)
    if not classes.any():
        # Every alpha is zero and no error can rise: keep what one pass would have dropped, evenly spaced.
        return bounded_sample(y, weight, min(budget, int(SHARE_A_PASS * len(x))))[0]
    y = y.reshape(len(y), -1)
    gram = kernel.gram(x)
    kept = np.arange(len(x))
    inverse = np.linalg.inv(system_matrix(gram, weight, C))
    solution = inverse[:, :-1] @ y
    allowed = _error(y, y - solution[:-1] / inverse.diagonal()[:-1, None], weight)
    while len(dropped := _weakest(solution[:-1], classes[kept])):
        fewer, inverse = np.delete(kept, dropped), _inverse_without(inverse, dropped)
        solution = inverse[:, :-1] @ y[fewer]
        if len(kept) <= budget and _error(y, gram[fewer].T @ solution[:-1] + solution[-1], weight) > allowed:
            break
        kept = fewer
    return kept


def _weakest(alpha: Floats, classes: Ints) -> Ints:
    """The rows to drop in one pass, which spares the strongest of each class."""
    strongest_first = np.argsort(-np.square(alpha).sum(axis=1), kind="stable")
    spared = np.unique(classes[strongest_first], return_index=True)[1]
    return np.delete(strongest_first, spared)[::-1][: max(1, int(SHARE_A_PASS * len(alpha)))]


def _inverse_without(inverse: Floats, dropped: Ints) -> Floats:
    """The inverse of the matrix less those rows and columns: a Schur complement, far cheaper than a refit."""
    rest = np.delete(np.arange(len(inverse)), dropped)
    cross = inverse[np.ix_(dropped, rest)]
    smaller = inverse[np.ix_(rest, rest)]
    smaller -= cross.T @ np.linalg.solve(inverse[np.ix_(dropped, dropped)], cross)
    return smaller


def _error(y: Floats, scores: Floats, weight: Floats) -> float:
    wrong = y[:, 0] * scores[:, 0] <= 0 if y.shape[1] == 1 else scores.argmax(axis=1) != y.argmax(axis=1)
    return float(weight @ wrong)

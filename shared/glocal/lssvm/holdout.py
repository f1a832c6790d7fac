"""Validation on rows set aside. Centres that were fitted to the training rows spoil leave-one-out."""

from dataclasses import dataclass

import numpy as np

from glocal.arrays import Floats
from glocal.lssvm.centres import Moments, moments, penalty_matrix
from glocal.lssvm.kernels import Kernel
from glocal.lssvm.rows import Rows
from glocal.lssvm.tuning import Tuned, margin_loss


@dataclass(frozen=True, eq=False)
class Validated(Tuned):
    """With the moments of the training rows, which a final fit need not compute again."""

    sums: Moments


def tune_on_holdout(
    train: Rows, held: Rows, centres: Floats, kernel: Kernel, C_values: list[float], C_start: float
) -> Validated:
    """Fit `train` on the centres, and move C from `C_start` along its rising values while `held` gains."""
    sums = moments(*train.arrays, centres, kernel)
    kk, ky = sums.scatters()
    penalty = penalty_matrix(centres, kernel)
    k = kernel(held.x, centres) - sums.k_sum / sums.total

    def with_value(C: float) -> Validated:
        scores = k @ np.linalg.solve(kk + penalty / C, ky) + sums.y_sum / sums.total
        return Validated(kernel, C, margin_loss(held.y, scores, held.weight), scores, sums)

    start = int(np.abs(np.log(C_values) - np.log(C_start)).argmin())
    first = best = with_value(C_values[start])
    for direction in (C_values[start + 1 :], C_values[:start][::-1]):
        for trial in map(with_value, direction):
            if not trial.loss < best.loss:
                break
            best = trial
        if best is not first:
            break
    return best

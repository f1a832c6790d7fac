"""The choice of C and of the kernel's width, by closed-form validation."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from glocal.arrays import Floats, Ints
from glocal.lssvm.kernels import Kernel, typical_gamma
from glocal.lssvm.validation import held_out_residuals, spectrum

# For weights that average 1.
C_GRID = tuple(10 ** (step / 2) for step in range(-4, 9))
WIDTH_STEP = 3.0
MAX_WIDTH_STEPS = 8
# A step must take this share off the loss, or the search would drift along the flat ridge of wide kernels.
MIN_GAIN = 0.002
LARGE_GAIN = 0.08


@dataclass(frozen=True, eq=False)
class Tuned:
    """The best settings, with their held-out loss and each row's held-out score."""

    kernel: Kernel
    C: float
    loss: float
    scores: Floats


T = TypeVar("T", bound=Tuned)


def tune(
    x: Floats,
    y: Floats,
    weight: Floats,
    *,
    blocks: Ints | None = None,
    centres: Floats | None = None,
    kernels: Iterable[Kernel] | None = None,
    C_values: Sequence[float] | None = None,
) -> Tuned:
    """The settings of least held-out loss for the exact fit, or for the fit on `centres`.

    Rows are left out by `blocks`, or one at a time if there are not two blocks. Without `kernels`, the search
    is over the width of an RBF kernel.
    """
    if blocks is not None and len(np.unique(blocks)) < 2:
        blocks = None
    if C_values is None:
        C_values = [C / float(weight.mean()) for C in C_GRID]

    def best_for(kernel: Kernel) -> Tuned:
        if len(x) == 1:
            return Tuned(kernel, C_values[0], 1.0, np.zeros(y.shape))
        scores = y - held_out_residuals(spectrum(x, weight, kernel, centres), y, C_values, blocks)
        losses = [margin_loss(y, score, weight) for score in scores]
        best = int(np.argmin(losses))
        return Tuned(kernel, C_values[best], losses[best], scores[best])

    if kernels is None:
        return search_width(best_for, Kernel(typical_gamma(x, weight)))
    return min(map(best_for, kernels), key=lambda tuned: tuned.loss)


def search_width(best_for: Callable[[Kernel], T], start: Kernel, *, hasty: bool = False) -> T:
    """Multiply gamma, or else divide it, for as long as the loss falls.

    A `hasty` search, for costly trials, only multiplies, and only goes on after a large gain.
    """
    first = best = best_for(start)
    for factor in (WIDTH_STEP,) if hasty else (WIDTH_STEP, 1 / WIDTH_STEP):
        for _ in range(MAX_WIDTH_STEPS):
            trial = best_for(replace(best.kernel, gamma=best.kernel.gamma * factor))
            if not trial.loss < best.loss * (1 - MIN_GAIN):
                break
            if hasty and trial.loss > best.loss * (1 - LARGE_GAIN):
                return trial
            best = trial
        if best is not first:
            break
    return best


def margin_loss(y: Floats, scores: Floats, weight: Floats) -> float:
    """The mean squared residual, in which a score beyond its label on the right side costs nothing."""
    shortfall = np.maximum(1 - y * scores, 0)
    return float(np.mean(weight @ np.square(shortfall)) / weight.sum())

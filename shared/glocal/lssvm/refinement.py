"""Moving RBF centres off the rows, and rescaling the columns, down the gradient of the LS-SVM's loss.

With many columns, a few centres that are free to move stand in for a great many that are rows. Each step
solves the LS-SVM on a batch exactly, so only the centres and the scales need a gradient.
"""

from collections.abc import Iterator

import numpy as np

from glocal.arrays import Floats
from glocal.lssvm.centres import penalty_matrix
from glocal.lssvm.kernels import Kernel
from glocal.lssvm.rows import Rows
from glocal.lssvm.sampling import class_numbers

BATCH_ROWS_A_CENTRE = 8
MIN_BATCH_ROWS = 768
# A step moves a centre by about this share of a column's spread, and changes a scale by about this share.
CENTRE_RATE = 0.3
SCALE_RATE = 0.15
MOMENTUM = 0.7
GOLDEN_RATIO = (1 + 5**0.5) / 2


def refine(
    rows: Rows, centres: Floats, kernel: Kernel, C: float, steps: int, *, rescale: bool
) -> tuple[Floats, Floats]:
    """New centres, and the factor for each column by which to multiply both them and the rows."""
    spread = float(np.sqrt(rows.x[:MIN_BATCH_ROWS].var(axis=0).mean()))
    # A narrow kernel sees no further than its own width.
    reach = min(spread, (kernel.gamma * rows.x.shape[1]) ** -0.5)
    scale = np.ones(rows.x.shape[1], rows.x.dtype)
    centre_steps, scale_steps = _Steps(), _Steps()
    size = min(len(rows), max(MIN_BATCH_ROWS, BATCH_ROWS_A_CENTRE * len(centres)))
    for step, batch in enumerate(_batches(rows, size, steps)):
        by_centre, by_scale = descent(batch.scaled(scale), centres * scale, kernel, C)
        decay = min(1, 2 * (1 - step / steps))
        centres = centres + decay * CENTRE_RATE * reach * centre_steps.next(by_centre)
        if rescale:
            scale = scale * np.exp(decay * SCALE_RATE * scale_steps.next(by_scale).clip(-2, 2))
    return centres, scale


def descent(rows: Rows, centres: Floats, kernel: Kernel, C: float) -> tuple[Floats, Floats]:
    """The downhill direction of the squared residuals, by the centres and by the log of the columns' scales.

    It is minus their gradient over `4 gamma mean(weight)`, at the best alpha and bias. The penalty's share of
    the gradient is left out: it made no measurable difference.
    """
    x, y = rows.x, rows.y.reshape(len(rows), -1)
    share, root = rows.weight / rows.weight.sum(), np.sqrt(rows.weight)[:, None]
    k = kernel(x, centres)
    design, target = (k - share.astype(k.dtype) @ k) * root, (y - share @ y) * root
    alpha = np.linalg.solve(design.T @ design + penalty_matrix(centres, kernel) / C, design.T @ target)
    residuals = (target - design @ alpha) * root / rows.weight.mean()
    pull = k * np.dot(residuals.astype(k.dtype), alpha.T.astype(k.dtype))
    pull_x, pull_total = pull.T @ x, pull.sum(axis=0)
    by_scale = 2 * (pull_x * centres).sum(axis=0) - pull.sum(axis=1) @ (x * x) - pull_total @ centres**2
    return pull_x - pull_total[:, None] * centres, by_scale


class _Steps:
    """Gradients with momentum, each vector divided by the root mean square of its past, as in Adam."""

    def __init__(self) -> None:
        self._count = 0
        self._mean: Floats | float = 0.0
        self._squares: Floats | float = 0.0

    def next(self, gradient: Floats) -> Floats:
        self._count += 1
        self._mean = MOMENTUM * self._mean + (1 - MOMENTUM) * gradient
        self._squares = self._squares + np.square(gradient).mean(axis=-1, keepdims=True)
        step: Floats = self._mean / np.sqrt(self._squares / self._count + np.finfo(gradient.dtype).tiny)
        return step


def _batches(rows: Rows, size: int, count: int) -> Iterator[Rows]:
    """Evenly spaced samples that favour rare classes, each weighted to stand for all the rows."""
    classes = class_numbers(rows.y)
    rarity = np.bincount(classes, rows.weight)[classes] ** -0.5
    ends = np.cumsum(rows.weight * rarity)
    for step in range(count):
        taken = np.searchsorted(ends, (np.arange(size) + step * GOLDEN_RATIO % 1) * (ends[-1] / size))
        yield Rows(rows.x[taken], rows.y[taken], ends[-1] / size / rarity[taken], rows.place[taken])

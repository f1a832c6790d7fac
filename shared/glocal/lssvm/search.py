"""What the user fixed and what is left to tune, and tuning by leave-one-out at a bounded cost."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from glocal.lssvm.kernels import Kernel
from glocal.lssvm.rows import Rows
from glocal.lssvm.sampling import bounded_sample
from glocal.lssvm.tuning import C_GRID, WIDTH_STEP, T, Tuned, margin_loss, search_width, tune

MAX_ROWS_TUNED_EXACTLY = 2048
MAX_ROWS_TUNED, CENTRES_TUNED = 16_384, 1024
# A model that keeps this share of the loss of guessing has found next to nothing.
BLIND = 0.9


@dataclass(frozen=True)
class Search:
    """The kernel to start from, whether its gamma may change, and C unless it is to be tuned."""

    kernel: Kernel
    tunes_gamma: bool
    C: float | None

    def values_of_c(self, rows: Rows) -> list[float]:
        return [C / float(rows.weight.mean()) for C in C_GRID] if self.C is None else [self.C]

    def over_width(
        self, best_for: Callable[[Kernel], T], start: Kernel, held: Rows, *, hasty: bool = False
    ) -> T:
        """The best from `start`. If that is blind, far narrower kernels may see a pattern too fine for it."""
        if not self.tunes_gamma:
            return best_for(start)
        found = search_width(best_for, start, hasty=hasty)
        if found.loss > BLIND * guessing_loss(held) and start.name == "rbf":
            for steps in (3, 5):
                narrow = replace(start, gamma=self.kernel.gamma * WIDTH_STEP**steps)
                if best_for(narrow).loss < BLIND * found.loss:
                    return search_width(best_for, narrow)
        return found


def leave_one_out(rows: Rows, search: Search, centre_count: int | None) -> Tuned:
    """Tune the exact fit, or the fit on that many centres, taken without regard to how well they fit."""
    centres = None if centre_count is None else rows.x[bounded_sample(rows.y, rows.weight, centre_count)[0]]

    def best_for(kernel: Kernel) -> Tuned:
        return tune(*rows.arrays, centres=centres, kernels=[kernel], C_values=search.values_of_c(rows))

    return search.over_width(best_for, search.kernel, rows)


def guessing_loss(rows: Rows) -> float:
    """The loss of the best constant score."""
    return margin_loss(rows.y, np.average(rows.y, axis=0, weights=rows.weight), rows.weight)


def tune_for_exact_fit(rows: Rows, search: Search) -> tuple[Tuned, Rows]:
    """The settings, and the rows that validated them. Many rows are validated on centres, in linear time."""
    held = rows.sample(MAX_ROWS_TUNED)
    return leave_one_out(held, search, CENTRES_TUNED if len(held) > MAX_ROWS_TUNED_EXACTLY else None), held

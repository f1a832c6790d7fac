"""The LS-SVM restricted to given centres. Time is linear in the rows, and memory does not grow with them."""

from dataclasses import dataclass

import numpy as np

from glocal.arrays import Floats
from glocal.lssvm.kernels import Kernel, Machine, chunks

# Repeated centres make their kernel matrix singular, and close ones call for huge coefficients that cancel,
# which float32 cannot score. This share of its diagonal, added to it, prevents both.
JITTER = 1e-6
# More than rounding can take from the sums, so that the system stays regular however large C is.
ROUNDING = 1e-14


@dataclass(frozen=True, eq=False)
class Moments:
    """All that a fit on centres needs of the rows: the weighted means and scatters of K and y.

    K is the kernel of the rows against the centres. The moments of two sets of rows add up.
    """

    total: float
    k_sum: Floats
    y_sum: Floats
    kk_sum: Floats
    ky_sum: Floats

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(*(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True)))

    def scatters(self) -> tuple[Floats, Floats]:
        """K'WK and K'Wy about the weighted means, which takes the bias out of the problem."""
        k_mean = self.k_sum / self.total
        return (
            self.kk_sum - np.outer(k_mean, self.k_sum) + np.diag(ROUNDING * self.kk_sum.diagonal()),
            self.ky_sum - np.multiply.outer(k_mean, self.y_sum),
        )


def moments(x: Floats, y: Floats, weight: Floats, centres: Floats, kernel: Kernel) -> Moments:
    """One pass over the rows, in chunks. The kernel has the precision of x; the sums are double."""

    def of_chunk(rows: slice) -> Moments:
        root = np.sqrt(weight[rows], dtype=np.float64)
        k = kernel(x[rows], centres) * root[:, None]
        target = (y[rows].T * root).T
        return Moments(float(root @ root), root @ k, root @ target, k.T @ k, k.T @ target)

    first, *others = chunks(len(x), len(centres))
    return sum(map(of_chunk, others), start=of_chunk(first))


def penalty_matrix(centres: Floats, kernel: Kernel) -> Floats:
    """The positive definite P for which |f|^2 is alpha' P alpha."""
    gram = kernel.gram(centres)
    return gram + JITTER * (float(gram.diagonal().mean()) or 1.0) * np.eye(len(gram))


def solve_moments(sums: Moments, centres: Floats, kernel: Kernel, C: float) -> Machine:
    """Solve `(K'WK + P / C) alpha = K'Wy`."""
    kk, ky = sums.scatters()
    alpha = np.linalg.solve(kk + penalty_matrix(centres, kernel) / C, ky)
    return Machine(kernel, centres, alpha, (sums.y_sum - sums.k_sum @ alpha) / sums.total)


def fit_on_centres(
    x: Floats, y: Floats, weight: Floats, centres: Floats, kernel: Kernel, C: float
) -> Machine:
    """The best f for all the rows among those built on these centres. y may be any real values."""
    return solve_moments(moments(x, y, weight, centres, kernel), centres, kernel, C)

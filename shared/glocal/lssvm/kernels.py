"""Kernels, and the function that a fit returns."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from glocal.arrays import Floats

# Cells of a kernel matrix in one chunk: few enough for the cache, enough for matrix products at full speed.
CHUNK_CELLS = 1 << 18
MIN_CHUNK_ROWS = 256


@dataclass(frozen=True)
class Kernel:
    """`exp(-gamma |a - b|^2)`, `gamma a.b` or `(gamma a.b + coef0)^degree`."""

    gamma: float
    name: Literal["rbf", "linear", "poly"] = "rbf"
    degree: int = 3
    coef0: float = 1.0

    def __call__(self, a: Floats, b: Floats) -> Floats:
        """The (len(a), len(b)) matrix, in the precision of its arguments."""
        if self.name == "rbf":
            exponent = squared_distances(a, b, -self.gamma)
            # Without a floor, far pairs give subnormal numbers, which slow every later product.
            return np.exp(np.clip(exponent, -40, 0, out=exponent), out=exponent)
        products: Floats = a @ (float(self.gamma) * b).T
        if self.name == "poly":
            products += self.coef0
            products **= self.degree
        return products

    def gram(self, x: Floats) -> Floats:
        """The rows against themselves, in the double precision that solving with it needs."""
        x = x.astype(np.float64, copy=False)
        return self(x, x)


@dataclass(frozen=True, eq=False)
class Machine:
    """`f(x) = kernel(x, centres) @ alpha + bias`, with alpha (centres,) or (centres, outputs) like y."""

    kernel: Kernel
    centres: Floats
    alpha: Floats
    bias: Floats

    def decide(self, x: Floats) -> Floats:
        """f at each row, in bounded memory."""
        scores = np.empty((len(x), *self.alpha.shape[1:]))
        alpha = self.alpha.astype(np.result_type(x, self.centres))
        for rows in chunks(len(x), len(self.centres)):
            scores[rows] = self.kernel(x[rows], self.centres) @ alpha
        return scores + self.bias


def squared_distances(a: Floats, b: Floats, factor: float = 1.0) -> Floats:
    """`factor * |a_i - b_j|^2` by one matrix product. Rounding can carry a zero just past zero."""
    # Far from the origin the expansion |a|^2 + |b|^2 - 2 a.b cancels badly.
    origin = b.mean(axis=0)
    left, right = _with_norms(a, origin, -2), _with_norms(b, origin, -1)
    right *= float(factor)
    right[:, :-2] *= -2
    return left @ right.T


def _with_norms(x: Floats, origin: Floats, norm_column: int) -> Floats:
    """x - origin and two more columns: its squared lengths in the one named, and ones in the other."""
    wide = np.empty((len(x), x.shape[1] + 2), np.result_type(x, origin))
    x = np.subtract(x, origin, out=wide[:, :-2])
    wide[:, -2:] = 1
    wide[:, norm_column] = np.einsum("ij,ij->i", x, x)
    return wide


def typical_gamma(x: Floats, weight: Floats) -> float:
    """One over the total variance, at which a typical pair of rows has an RBF kernel of exp(-2)."""
    x = x - x[0]  # so that identical rows have no variance at all, whatever the rounding
    spread = np.square(x - np.average(x, axis=0, weights=weight)).sum(axis=1)
    variance = float(np.average(spread, weights=weight))
    return 1 / variance if variance > 0 else 1.0


def chunks(rows: int, columns: int) -> Iterator[slice]:
    """Slices of rows that each make a small kernel matrix against that many columns."""
    step = max(MIN_CHUNK_ROWS, CHUNK_CELLS // max(columns, 1))
    return (slice(start, start + step) for start in range(0, rows, step))

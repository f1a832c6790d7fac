"""Kernels, and the function that a fit returns. The kernels are on the array API, and so trace to ONNX."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from glocal.arrays import Floats, constant, namespace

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
        """The (len(a), len(b)) matrix."""
        if self.name == "rbf":
            return rbf(*_centred(a, b), self.gamma)
        products: Floats = a @ constant(float(self.gamma) * b.T, a)
        return (products + self.coef0) ** self.degree if self.name == "poly" else products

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


def rbf(x: Floats, centres: Floats, gamma: float) -> Floats:
    """`exp(-gamma |x_i - centre_j|^2)`, for rows and centres that lie about the origin."""
    xp = namespace(x)
    # Without a floor, far pairs give subnormal numbers, which slow every later product.
    kernel: Floats = xp.exp(xp.clip(_scaled_distances(x, centres, -float(gamma)), -40.0, 0.0))
    return kernel


def squared_distances(a: Floats, b: Floats) -> Floats:
    """`|a_i - b_j|^2`. Rounding can carry a zero just below zero."""
    return _scaled_distances(*_centred(a, b), 1.0)


def _scaled_distances(a: Floats, b: Floats, factor: float) -> Floats:
    """`factor * |a_i - b_j|^2`, expanded so that one matrix product does the work."""
    distances: Floats = a @ (constant(b.T, a) * (-2 * factor))
    xp = namespace(a)
    distances += xp.expand_dims(xp.vecdot(a, a), axis=1) * factor
    distances += constant(np.vecdot(b, b, dtype=np.float64) * factor, a)
    return distances


def _centred(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """Far from the origin, the expansion |a|^2 + |b|^2 - 2 a.b cancels badly."""
    origin = b.mean(axis=0)
    return a - origin, b - origin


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

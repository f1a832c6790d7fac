"""What a fit would have scored on rows that were left out of it, for every C from one eigendecomposition.

An LS-SVM, exact or on centres, is a ridge regression. With rows scaled by sqrt(weight), its fitted values are
H y, where `H = Z diag(1 / (s + 1 / C)) Z'`. The columns of Z are orthogonal with squared lengths s, and the
first, for the bias, goes without the 1 / C. Leaving out the rows I turns their residuals r into
`solve(1 - H[I, I], r[I])`, which for one row is `r_i / (1 - H_ii)`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from glocal.arrays import Floats, Ints
from glocal.lssvm.centres import penalty_matrix
from glocal.lssvm.kernels import Kernel


@dataclass(frozen=True, eq=False)
class Spectrum:
    """Z, s and sqrt(weight) of the module's formula."""

    components: Floats
    eigenvalues: Floats
    root_weight: Floats


def spectrum(x: Floats, weight: Floats, kernel: Kernel, centres: Floats | None = None) -> Spectrum:
    """Decompose the exact fit, or the fit on centres. It holds rows times centres numbers."""
    root = np.sqrt(weight, dtype=np.float64)
    share = root**2 / (root @ root)
    if centres is None:
        gram = kernel.gram(x)
        gram -= share @ gram
        gram -= (gram @ share)[:, None]
        eigenvalues, vectors = np.linalg.eigh(gram * root * root[:, None])
        components = vectors * np.sqrt(eigenvalues.clip(0))
    else:
        k = kernel(x, centres)
        k = (k - share @ k) * root[:, None]
        whiten = np.linalg.inv(np.linalg.cholesky(penalty_matrix(centres, kernel)))
        eigenvalues, vectors = np.linalg.eigh(whiten @ (k.T @ k) @ whiten.T)
        components = k @ (whiten.T @ vectors)
    return Spectrum(np.column_stack([np.sqrt(share), components]), np.append(1, eigenvalues.clip(0)), root)


def held_out_residuals(
    fit: Spectrum, y: Floats, C_values: Sequence[float], blocks: Ints | None = None
) -> Floats:
    """y minus the score of each row from the fit without its block, shape (len(C_values), *y.shape).

    `blocks` numbers each row's block; without it, each row is one. There must be two blocks or more.
    """
    z = fit.components
    ridge = np.outer(1 / np.asarray(C_values), np.arange(z.shape[1]) > 0)
    shrink = 1 / (fit.eigenvalues + ridge)
    target = y.reshape(len(y), -1) * fit.root_weight[:, None]
    fitted = np.tensordot(shrink[:, :, None] * (z.T @ target), z, axes=(1, 1)).transpose(0, 2, 1)
    residuals = target - fitted
    if blocks is None:
        residuals /= 1 - (shrink @ np.square(z).T)[:, :, None]
    else:
        for block in np.unique(blocks):
            rows = np.flatnonzero(blocks == block)
            residuals[:, rows] = _without_block(z[rows], shrink, residuals[:, rows])
    return (residuals / fit.root_weight[:, None]).reshape(len(shrink), *y.shape)


def _without_block(z: Floats, shrink: Floats, residuals: Floats) -> Floats:
    """`solve(1 - H[I, I], r[I])` for each C, by Woodbury's identity where that makes a smaller system."""
    rows, columns = z.shape
    pairs = zip(shrink, residuals, strict=True)
    if rows <= columns:
        return np.stack([np.linalg.solve(np.eye(rows) - (z * s) @ z.T, r) for s, r in pairs])
    scatter = z.T @ z
    return np.stack([r + z @ np.linalg.solve(np.diag(1 / s) - scatter, z.T @ r) for s, r in pairs])

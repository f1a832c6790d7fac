"""Fourier terms of a window's newest samples, and their power in bands, as matrix products."""

from itertools import pairwise

import numpy as np

from glocal.arrays import Floats
from glocal.features.portable import as_float32, sum_of_axes
from glocal.signals.samples import RATE_HZ


class Spectrum:
    """The terms of as many samples as the taper has, in mg.

    The real parts come first and the imaginary parts mirror them, so reversing the terms swaps the two.
    """

    def __init__(self, taper: Floats, edges_hz: tuple[float, ...]) -> None:
        size = len(taper)
        hz = np.arange(0, edges_hz[-1], RATE_HZ / size)
        phase = 2 * np.pi * np.outer(np.arange(size) / RATE_HZ, hz)
        waves = np.hstack([np.cos(phase), -np.sin(phase[:, ::-1])])
        waves *= taper[:, None] * 1000 * np.sqrt(2 / size / (taper @ taper))
        self._waves = as_float32(waves - waves.mean(axis=0))  # which takes the signal's mean out
        self._edges_hz = edges_hz
        self.hz = np.r_[hz, hz[::-1]]
        self.bands = as_float32(np.digitize(self.hz, edges_hz)[:, None] == np.arange(1, len(edges_hz)))

    def names(self, quantity: str) -> tuple[str, ...]:
        return tuple(f"{quantity}_{low}_{high}_hz" for low, high in pairwise(self._edges_hz))

    def terms(self, window_g: Floats) -> Floats:
        """(..., axes, samples) to (..., axes, terms)."""
        # Axis by axis: BLAS takes three times as long over a matrix with so few rows.
        return (window_g[..., None, -len(self._waves) :] @ self._waves)[..., 0, :]

    def power(self, products: Floats) -> Floats:
        """Products (..., axes, terms), summed over the axes and within each band: (..., 1, bands)."""
        return sum_of_axes(products) @ self.bands

"""The default features."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from glocal.arrays import Bools, Floats
from glocal.features.windows import HOP, WINDOW

FEATURES_PER_SENSOR = 18
EDGES_HZ = np.array([0.25, 0.5, 1.5, 3, 5, 8, 12, 16])


class Spectral:
    def __call__(self, accel_g: Floats, working: Bools) -> Floats:
        x = np.moveaxis(sliding_window_view(accel_g, WINDOW, axis=-1)[:, :, ::HOP], 2, 0)
        parts = []
        for skip, length in enumerate((256, 128, 64)):
            power = (np.abs(np.fft.rfft(x[..., -length:])) ** 2).sum(axis=2) * (2e6 / length**2)
            edges = np.ceil(EDGES_HZ[skip:] * length / 64).astype(int)
            parts.append(np.add.reduceat(power[..., : edges[-1]], edges[:-1], axis=-1))
        return np.asarray(np.log(np.concatenate(parts, axis=-1) + 10))

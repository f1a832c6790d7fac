"""Between a recording's samples and the half seconds that an exported detector takes."""

import numpy as np

from glocal.arrays import Bools, Floats
from glocal.features.windows import HOP
from glocal.signals.samples import RATE_HZ, UNKNOWN, Samples
from glocal.signals.sensors import Sensors


def as_hops(samples: Samples) -> tuple[Floats, Bools]:
    """64 Hz samples as (n, sensors, samples, axes), and which of the n the gateway would decide on.

    Each gap becomes one hop of NaN, after which the detector starts afresh as the gateway does.
    """
    gaps = np.flatnonzero(np.abs(np.diff(samples.time_s) * RATE_HZ - 1) > 0.5) + 1
    missing_g = np.full((1, len(samples.sensors), HOP, 3), np.nan, np.float32)
    parts, decided = [], []
    for stretch_g in np.split(samples.accel_g, gaps):
        count = len(stretch_g) // HOP
        parts += [
            missing_g,
            stretch_g[: count * HOP].reshape(count, HOP, len(samples.sensors), 3).swapaxes(1, 2),
        ]
        decided += [False, *[True] * count]
    return np.ascontiguousarray(np.concatenate(parts[1:])), np.array(decided[1:], bool)


def as_samples(hops_g: Floats, sensors: Sensors) -> Samples:
    accel_g = hops_g.swapaxes(1, 2).reshape(-1, len(sensors), 3)
    label = np.full(len(accel_g), UNKNOWN, np.int8)
    return Samples(np.arange(len(accel_g)) / RATE_HZ, accel_g, label, sensors=sensors)

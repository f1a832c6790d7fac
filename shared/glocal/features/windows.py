"""The 4-second window and the table of its features."""

from dataclasses import dataclass
from typing import ClassVar, Final, Self

import numpy as np

from glocal.arrays import Bools, Floats, Ints
from glocal.features.portable import namespace
from glocal.signals.samples import RATE_HZ
from glocal.signals.sensors import Sensors
from glocal.signals.tables import SensorTable

WINDOW_S: Final = 4.0
HOP_S: Final = 0.5
WINDOW: Final = int(WINDOW_S * RATE_HZ)
HOP: Final = int(HOP_S * RATE_HZ)
HOPS_PER_WINDOW: Final = WINDOW // HOP


def framed(signal: Floats, length: int, hop: int) -> Floats:
    """The windows along a signal's last axis, which come first in the result. In NumPy they are a view."""
    starts = range(0, signal.shape[-1] - length + 1, hop)
    if not isinstance(signal, np.ndarray):
        return namespace(signal).stack([signal[..., start : start + length] for start in starts])
    signal = np.ascontiguousarray(signal)
    shape = (len(starts), *signal.shape[:-1], length)
    return np.ndarray(shape, signal.dtype, signal, strides=(hop * signal.itemsize, *signal.strides))


@dataclass(frozen=True, eq=False)
class Windows(SensorTable):
    """One row a window."""

    BY_SENSOR: ClassVar = {"features": 0, "working": False}

    time_s: Floats
    """(n,) the time of the newest sample."""

    features: Floats
    """(n, sensors, features per sensor) float32; 0 where a sensor is not working."""

    working: Bools
    """(n, sensors) whether each sensor gave a sound signal throughout the window."""

    label: Ints
    """(n,) int8, that of the newest sample."""

    @classmethod
    def empty(cls, features_per_sensor: int, sensors: Sensors = ()) -> Self:
        features = np.empty((0, len(sensors), features_per_sensor), np.float32)
        return cls(
            np.empty(0), features, np.empty((0, len(sensors)), bool), np.empty(0, np.int8), sensors=sensors
        )

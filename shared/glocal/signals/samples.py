"""Acceleration over time, as every source delivers it."""

from dataclasses import dataclass
from typing import ClassVar, Final, Self

import numpy as np

from glocal.arrays import Floats, Ints
from glocal.signals.sensors import Sensors
from glocal.signals.tables import SensorTable

RATE_HZ: Final = 64
"""The rate that features and the gateway's store work at."""

MIN_RATE_HZ: Final = 40
"""Slower sensors cannot carry the bands up to 16 Hz."""

MAX_RATE_HZ: Final = 5000

MAX_GAP_S: Final = 0.1
"""A gap up to this long is bridged; a longer one restarts the window."""

UNKNOWN: Final = -1
NO_FREEZE: Final = 0
FREEZE: Final = 1
EVERYDAY: Final = 2
"""No freeze, in a recording that was reviewed whole and holds none. It teaches what ordinary life is like."""


@dataclass(frozen=True, eq=False)
class Samples(SensorTable):
    """Consecutive samples from one clock, at any rate."""

    BY_SENSOR: ClassVar = {"accel_g": np.nan}

    time_s: Floats
    """(n,) float64. A step over `MAX_GAP_S`, or a step back, starts a new stretch."""

    accel_g: Floats
    """(n, sensors, 3) float32. NaN where a sensor gave nothing."""

    label: Ints
    """(n,) int8: `FREEZE`, `NO_FREEZE`, `EVERYDAY` or `UNKNOWN`."""

    @classmethod
    def empty(cls, sensors: Sensors = ()) -> Self:
        return cls(
            np.empty(0), np.empty((0, len(sensors), 3), np.float32), np.empty(0, np.int8), sensors=sensors
        )

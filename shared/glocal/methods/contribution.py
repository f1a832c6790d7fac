"""All that a gateway shares of its wearer."""

from dataclasses import dataclass
from typing import ClassVar, Final

import numpy as np

from glocal.arrays import Bools, Floats, Ints
from glocal.features.windows import Windows
from glocal.signals.tables import SensorTable

MAX_TOTAL_COUNT: Final = 16_384
"""A gateway with more windows scales its counts down to this, so a larger sum is a fault."""


@dataclass(frozen=True, eq=False)
class Contribution(SensorTable):
    """One row a support vector."""

    BY_SENSOR: ClassVar = {"features": 0, "working": False}

    features: Floats
    """(m, sensors, features per sensor) float32 or the wire's type; 0 where a sensor is not working."""

    working: Bools
    """(m, sensors)"""

    label: Ints
    """(m,) int8: `FREEZE`, `NO_FREEZE` or `EVERYDAY`."""

    count: Ints
    """(m,) roughly how many windows the vector stands for."""

    def as_windows(self) -> Windows:
        """For a model to score."""
        return Windows(np.zeros(len(self)), self.features, self.working, self.label, sensors=self.sensors)


def as_vectors(windows: Windows) -> Contribution:
    """Each window as a support vector of its own."""
    count = np.ones(len(windows), np.int64)
    return Contribution(windows.features, windows.working, windows.label, count, sensors=windows.sensors)

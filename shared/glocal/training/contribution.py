"""All that a gateway shares of its wearer."""

from dataclasses import dataclass
from typing import Final

from glocal.arrays import Bools, Floats, Ints, Table

MAX_TOTAL_COUNT: Final = 16_384
"""A gateway with more windows scales its counts down to this, so a larger sum is a fault."""


@dataclass(frozen=True, eq=False)
class Contribution(Table):
    """One row a support vector."""

    features: Floats
    """(m, 3, features per sensor) float32 or the wire's type; 0 where a sensor is not working."""

    working: Bools
    """(m, 3)"""

    label: Ints
    """(m,) int8: `FREEZE` or `NO_FREEZE`."""

    count: Ints
    """(m,) roughly how many windows the vector stands for."""

"""Telling a sensor that is worn from one that lies on a table."""

from typing import Final

import numpy as np

from glocal.arrays import Bools, Floats, runs
from glocal.signals.samples import Samples

STILL_MG: Final = 13.0
NOT_WORN_S: Final = 1800.0


def movement_mg(minute: Samples) -> float:
    """The largest standard deviation of any axis, within the range of a float16."""
    accel_g = np.ascontiguousarray(minute.accel_g.reshape(len(minute), -1).T, float)
    present = np.isfinite(accel_g)
    spread_g = accel_g.std(axis=1) if present.all() else np.nanstd(accel_g[present.any(axis=1)], axis=1)
    return min(60_000, 1000 * float(spread_g.max(initial=0)))


def not_worn(time_s: Floats, movement_mg: Floats) -> Bools:
    """Which decisions lie in long spells of stillness, from the movement in the minute around each."""
    lying = np.zeros(len(time_s), bool)
    for start, stop in runs(movement_mg < STILL_MG):
        lying[start:stop] = time_s[stop - 1] - time_s[start] >= NOT_WORN_S
    return lying

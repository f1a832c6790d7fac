"""Gravity as the yardstick of an accelerometer's scale, for files and live sensors alike.

Over a couple of seconds, the mean of raw acceleration is gravity. That holds less well the more the sensor
swings: a foot that never rests averages 1.8 g. So the tolerance grows with the movement.
"""

from dataclasses import dataclass

import numpy as np

from glocal.arrays import Bools, Floats, Table

WINDOW_S = 2.0
MOMENTS = 10
"""A window is cut into this many, to find the instants at which a limb rests."""

TOLERANCE = 1.5
"""How many times too strong or too weak a still sensor may read, from poor calibration."""

MAX_STEADY_G = 3.0
MAX_MOVEMENT_G = 4.0
"""Jogging reaches 2.4 at the thigh."""

STILL = 0.03
"""Movement under this share of the reading is rest."""


@dataclass(frozen=True, eq=False)
class Levels(Table):
    """One row for each window of one sensor, in the unit of its readings."""

    steady: Floats
    """The length of the mean reading."""

    movement: Floats
    """The root mean square distance from that mean."""

    weighted: Bools
    """Whether the mean can be gravity. Without gravity a leftover mean can have any size, 1 g included."""

    resting: Floats
    """The reading's length in the window's calmest moment, or NaN if it never rests."""

    clipped: Bools
    """Whether most of the window lies at its largest reading."""

    def show(self, one_g: float) -> Bools:
        """Whether each window can be raw acceleration in which gravity reads `one_g`."""
        steady, movement = self.steady / one_g, self.movement / one_g
        strongest = np.minimum(TOLERANCE + 0.6 * movement, MAX_STEADY_G)
        return self.weighted & (steady > 1 / TOLERANCE) & (steady < strongest) & (movement < MAX_MOVEMENT_G)

    def gravity(self) -> float:
        """What gravity reads, at rest if the sensor ever rests; 0 if the readings hold none."""
        if np.count_nonzero(self.weighted) <= len(self) / 2:
            return 0.0
        still = self.steady[self.movement < STILL * self.steady]
        resting = self.resting[self.weighted & ~np.isnan(self.resting)]
        return float(np.median(next(each for each in (still, resting, self.steady) if len(each))))


def gravity_levels(values: Floats, rate_hz: float) -> Levels:
    """The windows of one sensor's (n, 3) readings. A dead or stuck sensor does not vary, and gives none."""
    axes = values.T[:, ~np.isnan(values).any(axis=1)].astype(np.float64)
    moment = max(min(round(WINDOW_S * rate_hz), axes.shape[1]) // MOMENTS, 1)
    length = moment * MOMENTS
    windows = axes[:, : axes.shape[1] // length * length].reshape(3, -1, length)
    windows = windows[:, (windows != windows[:, :, :1]).any(axis=(0, 2))]

    moments = windows.reshape(3, -1, MOMENTS, moment)
    means, power = moments.mean(axis=3), np.square(moments).sum(axis=0).mean(axis=2)
    lengths, steady = np.linalg.norm(means, axis=0), np.linalg.norm(means.mean(axis=2), axis=0)
    total = np.sqrt(power.mean(axis=1))
    # A swinging foot has a mean even with gravity removed, but then it reads nothing while it stands.
    weighted = (steady > 0.25 * total) & (np.sqrt(power.min(axis=1)) > 0.2 * steady)

    unrest = np.sqrt(np.maximum(power - lengths**2, 0))
    calmest = np.arange(len(unrest)), unrest.argmin(axis=1)
    resting = np.where(unrest[calmest] < STILL * lengths[calmest], lengths[calmest], np.nan)
    largest = np.abs(windows).max(axis=0)
    clipped = (largest == largest.max(axis=1, keepdims=True)).mean(axis=1) > 0.5
    return Levels(steady, np.sqrt(np.maximum(total**2 - steady**2, 0)), weighted, resting, clipped)


def gravity_fault(accel_g: Floats, rate_hz: float) -> str | None:
    """Why one sensor's (n, 3) readings are not raw acceleration in g; None if they are, or never vary."""
    levels = gravity_levels(accel_g, rate_hz)
    if np.count_nonzero(levels.show(1.0)) >= 0.3 * len(levels):
        return None
    gravity_g = levels.gravity()
    return f"gravity reads {gravity_g:.3g} g" if gravity_g else "it holds no gravity"

"""Telling a working sensor from one that is missing, dead or saturated."""

import numpy as np

from glocal.arrays import Bools, Floats

FROZEN_G = 1e-5
"""A sensor whose three axes all move less than this in half a second is repeating its last reading."""

WEIGHTLESS_G = 0.25
"""A body is never in free fall for half a second, so a sensor that reads less for that long is dead."""

RAIL_G = 1.9
"""Ranges start at 2 g. A heel strike reaches that for an instant; a saturated axis stays there."""


def sound_hops(accel_g: Floats) -> Bools:
    """Whether each sensor worked throughout each hop: (sensors, axes, hops, samples) to (sensors, hops)."""
    largest = np.abs(accel_g).max(axis=1)
    moving = (accel_g.max(axis=-1) > accel_g.min(axis=-1) + FROZEN_G).any(axis=1)
    # A missing value makes `largest` NaN, and a sensor that drops out writes zeros. Both fail here.
    present = (largest.min(axis=-1) > 0) & (largest.max(axis=-1) > WEIGHTLESS_G)
    in_range = (largest > RAIL_G).sum(axis=-1) < 0.75 * accel_g.shape[-1]
    return np.asarray(moving & present & in_range)

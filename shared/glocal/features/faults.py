"""Telling a working sensor from one that is missing, dead or saturated."""

import numpy as np

from glocal.arrays import Bools, Floats

FROZEN_G = 1e-5
"""A sensor whose three axes all move less than this in half a second is repeating its last reading."""

WEIGHTLESS_G = 0.25
"""A body is never in free fall for half a second, so a sensor that reads less for that long is dead."""

RAIL_G = 1.9
"""Ranges start at 2 g. A heel strike reaches that for an instant; a saturated axis stays there."""

_BELOW_RAIL = 2  # a sound hop has more samples than this below the rail


def sound_hops(accel_g: Floats) -> Bools:
    """Whether each sensor worked throughout each hop: (sensors, axes, hops, samples) to (sensors, hops)."""
    size_g2 = np.einsum("sahn,sahn->shn", accel_g, accel_g)
    moving = (accel_g.max(axis=-1) > accel_g.min(axis=-1) + FROZEN_G).any(axis=1)
    ordered = np.sort(size_g2)  # NaN, from a missing value, comes last
    # A sensor that drops out writes zeros.
    present = (ordered[..., 0] > 0) & (ordered[..., -1] > WEIGHTLESS_G**2)
    return np.asarray(moving & present & (ordered[..., _BELOW_RAIL] < RAIL_G**2))

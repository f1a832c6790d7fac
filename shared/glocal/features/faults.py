"""Telling a working sensor from one that is missing, dead or saturated."""

import numpy as np

from glocal.arrays import Bools, Floats

FROZEN_SHARE = 1e-5
"""A sensor whose squared size varies by less than this in half a second is repeating its last reading."""

WEIGHTLESS_G = 0.25
"""A body is never in free fall for half a second, so a sensor that reads less for that long is dead."""

RAIL_G = 1.9
"""Ranges start at 2 g. A heel strike reaches that for an instant; a saturated axis stays there."""

_BELOW_RAIL = 2  # a sound hop has more samples than this below the rail


def sound_hops(accel_g: Floats) -> Bools:
    """Whether each sensor worked throughout each hop: (sensors, axes, hops, samples) to (sensors, hops)."""
    size_g2 = np.einsum("sahn,sahn->shn", accel_g, accel_g)
    size_g2.sort()  # NaN, from a missing value, comes last
    least, most = size_g2[..., 0], size_g2[..., -1]
    present = (least > 0) & (most > WEIGHTLESS_G**2)  # a sensor that drops out writes zeros
    return np.asarray(present & (most > least * (1 + FROZEN_SHARE)) & (size_g2[..., _BELOW_RAIL] < RAIL_G**2))

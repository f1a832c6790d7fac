"""How much the signal changes from one half second to the next. This is on the array API.

Legs move in bursts, even when they are stuck. Tremor, engines, roads and a sensor's noise go on much as they
were, whatever their size and frequency. Support vectors are averages and cannot show that difference, so it
is measured here and not learnt.
"""

from typing import Final

import numpy as np

from glocal.arrays import Floats, constant, namespace
from glocal.features.spectral import SPECTRAL
from glocal.features.windows import Windows

GREATEST_CHANGE: Final = np.array([1.5, 4.0, 1.0], np.float32)
WEIGHTS: Final = np.array([0.5, 0.125, 0.4], np.float32)
"""For the three parts of a texture. The limit keeps one knock from counting as much as several steps."""

USUAL_CHANGE: Final = 0.39
"""Random shaking changes less than this, and nearly every freeze more."""

STILL_MG: Final = 20.0
"""A signal much quieter than this tells nothing either way: a still wearer may be about to walk."""


def textures(windows: Windows) -> Floats:
    """(n, sensors, 3): the log power of the last half second, and two skews. 0 for a sensor that fails."""
    features, xp = windows.features, namespace(windows.features)
    power = xp.log(xp.sum(xp.exp(features[:, :, SPECTRAL.columns("newest_power")]), axis=2))
    skews = (features[:, :, SPECTRAL.column(name)] for name in SPECTRAL.groups["skew"][1:])
    texture: Floats = (
        xp.stack([power, *skews], axis=2) * xp.astype(windows.working, features.dtype)[..., None]
    )
    return texture


def no_texture(sensors: int) -> Floats:
    return np.zeros((1, sensors, len(WEIGHTS)), np.float32)


def unsteadiness(now: Floats, before: Floats, used: Floats) -> Floats:
    """(n,) above 0 for bursts and below for steady shaking, from the textures of windows a hop apart.

    It is the mean over the sensors that work in both and are 1 in `used`.
    """
    xp = namespace(now)
    change = xp.minimum(xp.abs(now - before), constant(GREATEST_CHANGE, now)) * constant(WEIGHTS, now)
    moving = 1 / (1 + STILL_MG**2 * xp.exp(-now[:, :, 0]))
    counted = xp.astype((now[:, :, 0] > 0) & (before[:, :, 0] > 0), now.dtype) * constant(used, now)
    total = xp.sum((xp.sum(change, axis=2) - USUAL_CHANGE) * moving * counted, axis=1)
    mean: Floats = total / xp.maximum(xp.sum(counted, axis=1), constant(1, now))
    return mean

"""How much the signal changes from one half second to the next. This is on the array API.

Legs move in bursts, even when they are stuck. Tremor, engines, roads and a sensor's noise go on much as they
were, whatever their size and frequency. Support vectors are averages and cannot show that difference, so it
is measured here and not learnt. A road's bumps are bursts too, so it also counts where a movement comes from.
"""

from typing import Final

import numpy as np

from glocal.arrays import Floats, constant, namespace
from glocal.features.spectral import SPECTRAL
from glocal.features.windows import Windows

GREATEST_CHANGE: Final = np.array([1.5, 4.0, 1.0], np.float32)
WEIGHTS: Final = np.array([0.35, 0.125, 0.6], np.float32)
"""For the three parts of a texture. The limit keeps one knock from counting as much as several steps."""

USUAL_CHANGE: Final = 0.43
"""Random shaking changes about this much, and most freezes more."""

VAULTING_GAIN: Final = 0.085
"""For the quarter-turn coupling, which a body has as it vaults over a leg and random shaking lacks."""

CARRIED_COST: Final = 0.15
JOLT_COST: Final = 0.16
GREATEST_JOLT: Final = 4.0
"""For movement that leaves the sensor's lean as it was, and more for each unit of its skew, up to a limit."""

_TILT_FLOOR_MG2 = 300.0

STILL_MG: Final = 20.0
"""A much quieter signal is still. That is neither steady nor unsteady: the wearer may be about to walk."""

STILLNESS_COST: Final = 0.4
"""What a sensor that is quite still takes from a window's likeness to a freeze, whatever a site labelled."""

# Sums are matrix products here, which cost a live decision a third as much.
_POWERS, _SKEWS = SPECTRAL.columns("newest_power"), SPECTRAL.columns("skew")
_VAULTING, _TILT = map(SPECTRAL.column, ("quarter_turn_coupling", "tilt_from_usual"))
_SUM = np.ones((_POWERS.stop - _POWERS.start, 1), np.float32)


def textures(windows: Windows) -> Floats:
    """(n, sensors, 3): the log power of the last half second, and two skews. 0 for a sensor that fails."""
    features, xp = windows.features, namespace(windows.features)
    power = xp.log(xp.exp(features[:, :, _POWERS]) @ constant(_SUM, features))
    texture = xp.concat([power, features[:, :, _SKEWS.start + 1 : _SKEWS.stop]], axis=2)
    worked: Floats = xp.where(windows.working[:, :, None], texture, 0.0)
    return worked


def no_texture(sensors: int) -> Floats:
    return np.zeros((1, sensors, len(WEIGHTS)), np.float32)


def own_effort(windows: Windows) -> Floats:
    """(n, sensors): above 0 where the wearer's legs make the movement, and below where they are carried.

    Steps and attempts at them tip the body. A knock through a seat is one-sided, and tips nothing.
    """
    features, xp = windows.features, namespace(windows.features)
    skew = features[:, :, _SKEWS.start]
    jolt = xp.minimum(xp.maximum(skew, constant(0, skew)), constant(GREATEST_JOLT, skew))
    untipped = _TILT_FLOOR_MG2 * xp.exp(-0.5 * features[:, :, _TILT])
    effort = VAULTING_GAIN * features[:, :, _VAULTING] - untipped * (CARRIED_COST + JOLT_COST * jolt)
    worked: Floats = xp.where(windows.working, effort, 0.0)
    return worked


def unsteadiness(now: Floats, before: Floats, effort: Floats, used: Floats) -> tuple[Floats, Floats]:
    """Unsteadiness and stillness, each (n,), from the textures of windows a hop apart and `own_effort`.

    Unsteadiness is above 0 for bursts, and below for being shaken. Stillness is from 0 to 1. Each is a mean
    over the sensors that work in both windows and are 1 in `used`.
    """
    xp, weights, sensors = namespace(now), constant(WEIGHTS, now), constant(used, now)
    change = xp.minimum(xp.abs(now - before), constant(GREATEST_CHANGE, now)) @ weights
    power = now[:, :, 0]
    counted = xp.astype(power * before[:, :, 0] > 0, now.dtype)
    moving = counted / (1 + STILL_MG**2 * xp.exp(-power))
    count = xp.maximum(counted @ sensors, constant(1, now))
    unsteady = (change + effort - USUAL_CHANGE) * moving
    return unsteady @ sensors / count, (counted - moving) @ sensors / count

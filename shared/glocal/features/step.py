"""From whole hops of samples to features, as a pure function. A stream runs it, and an export traces it."""

from typing import TypeAlias

import numpy as np

from glocal.arrays import Bools, Floats
from glocal.features.faults import cleaned, count_streaks, is_sound
from glocal.features.feature_set import FeatureSet
from glocal.features.portable import as_float32, namespace
from glocal.features.windows import HOP, HOPS_PER_WINDOW, WINDOW, framed

Past: TypeAlias = list[Floats]
"""The newest samples, the sound hops in a row, and the features' memory. Each has a row for each sensor."""

_ZERO = as_float32(0)
_HOPS_BEFORE_A_WINDOW = as_float32(HOPS_PER_WINDOW - 1)


def no_past(feature_set: FeatureSet, sensors: int) -> Past:
    shapes = [(3, WINDOW - HOP), (), *((size,) for size in feature_set.memory_sizes)]
    return [np.zeros((sensors, *shape), np.float32) for shape in shapes]


def advance(feature_set: FeatureSet, accel_g: Floats, past: Past) -> tuple[Floats, Bools, Past]:
    """Features (n, sensors, k), which sensors work (n, sensors), and the new past, after n more hops.

    `accel_g` is (sensors, axes, n * HOP), NaN where missing.
    """
    xp = namespace(accel_g)
    earlier_g, streak, *memory = past
    signal_g = xp.concat([earlier_g, cleaned(accel_g)], axis=-1)
    window_g = framed(signal_g, WINDOW, HOP)
    streaks = count_streaks(is_sound(window_g[..., -HOP:]), streak)
    age = streaks - _HOPS_BEFORE_A_WINDOW
    features, remembered = feature_set.describe(window_g, age, tuple(memory))
    working = age > _ZERO
    past = [signal_g[..., HOP - WINDOW :], streaks[-1, :], *remembered]
    return xp.where(working[..., None], features, xp.asarray(_ZERO)), working, past

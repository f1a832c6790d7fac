"""From generated days to the everyday windows that the package ships."""

import zlib
from itertools import cycle, islice
from typing import Final

import numpy as np

from glocal.everyday.shipped import EverydayWindows
from glocal.features.stream import FeatureStream
from glocal.features.windows import HOP
from glocal.methods import DEFAULT
from glocal_sim.everyday.days import plan_day, record_day
from glocal_sim.everyday.motionsense import Trials

DAYS: Final = 800
WINDOWS_A_PLACE: Final = 3000

DAY_LENGTHS_S: Final = (12, 30, 60, 180)
"""The features remember a minute or more. Short days show them as they are just after a sensor is put on."""


def build_windows(place: str, trials: Trials | None, seed: int = 0, days: int = DAYS) -> EverydayWindows:
    """Windows from all through many days, each of another person with another sensor."""
    parts = []
    for day, seconds in enumerate(islice(cycle(DAY_LENGTHS_S), days)):
        rng = np.random.default_rng([seed, zlib.crc32(place.encode()), day])
        samples, activity = record_day(rng, list(plan_day(rng, seconds)), place, trials)
        windows = FeatureStream(DEFAULT).push(samples)
        parts.append(EverydayWindows(windows.features[:, 0], activity[HOP - 1 :: HOP])[windows.working[:, 0]])
    every = EverydayWindows.concatenate(parts)
    spaced = every[np.unique(np.linspace(0, len(every) - 1, WINDOWS_A_PLACE).astype(int))]
    return spaced[np.random.default_rng(seed).permutation(len(spaced))]

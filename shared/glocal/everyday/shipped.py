"""The windows of everyday life that come with the package. `glocal-sim everyday` rebuilds them.

They are computed from generated signals and from MotionSense (Malekzadeh, Clegg, Cavallaro and Haddadi,
IoTDI 2019, doi:10.1145/3302505.3310068; MIT licence), and from no patient.
"""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib import resources
from typing import Final, NamedTuple

import numpy as np

from glocal.arrays import Floats, Ints, Table

FILE_NAME: Final = "windows.npz"

_STEP = 0.25
"""Features are stored as whole multiples of this, in a byte each."""


class Activity(NamedTuple):
    stepping: float
    """1 on foot and moving, -1 shaken in some other way, and 0 where it tells neither."""

    say: float
    """Its weight against freezes. Shaking needs less, since the gate also knows it by its steadiness."""


ACTIVITIES: Final = {
    "walking": Activity(1, 1),
    "stairs_up": Activity(1, 1),
    "stairs_down": Activity(1, 1),
    "running": Activity(1, 1),
    "rest": Activity(0, 1),
    "fidgeting": Activity(0, 1),
    "tremor": Activity(-1, 0.5),
    "vehicle": Activity(-1, 0.4),
    "cycling": Activity(-1, 0.5),
    "posture": Activity(0.5, 1),  # rising from a chair is how many an attempt to walk begins
}


@dataclass(frozen=True, eq=False)
class EverydayWindows(Table):
    """One sensor's windows, in random order."""

    features: Floats
    activity: Ints
    """Positions in `ACTIVITIES`."""


@cache
def shipped_windows(place: str) -> EverydayWindows:
    """A place that was added since they were built gets some of every other place's."""
    with (resources.files(__package__) / FILE_NAME).open("rb") as file, np.load(file) as stored:
        places = [place] if place in stored else list(stored)
        rows = np.concatenate([stored[name][:: len(places)] for name in places])
    return EverydayWindows(rows[:, 1:] * np.float32(_STEP), rows[:, 0])


def pack_windows(by_place: Mapping[str, EverydayWindows]) -> bytes:
    """The content of the shipped file: for each place, rows of an activity and its features."""
    file = io.BytesIO()
    rows = {
        place: np.column_stack([own.activity, np.rint(own.features / _STEP).clip(-128, 127)]).astype(np.int8)
        for place, own in by_place.items()
    }
    np.savez_compressed(file, **rows)  # type: ignore[arg-type]
    return file.getvalue()

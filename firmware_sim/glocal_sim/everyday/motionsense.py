"""Real everyday movement from MotionSense, replayed at other speeds and sizes and for other places."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Final, TypeAlias

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation

from glocal.arrays import Floats
from glocal.errors import InputError
from glocal.recordings import Recording
from glocal.signals.resampling import Resampler
from glocal_sim.everyday.motion import UP, Motion, shaken

CREDIT: Final = (
    "MotionSense is by Malekzadeh, Clegg, Cavallaro and Haddadi, IoTDI 2019, doi:10.1145/3302505.3310068 "
    "(MIT licence)."
)

KINDS: Final = {
    "walking": "walking",
    "stairs_up": "stairs_up",
    "stairs_down": "stairs_down",
    "jogging": "running",
    "standing": "standing",
    "sitting": "sitting",
}
"""From the word in a file's name to ours."""

STRIDE_SHARE: Final = {"foot": 1.5, "ankle": 1.2, "thigh": 1.0, "wrist": 0.6}
"""How hard a stride shakes each place, against the pocket that was recorded. The trunk gets 0.45."""

Trials: TypeAlias = Mapping[str, Sequence[Floats]]
"""For each gait or posture, signals (n, 3) in g at 64 Hz."""


def read_trials(recordings: Iterable[Recording]) -> Trials:
    trials: dict[str, list[Floats]] = {kind: [] for kind in KINDS.values()}
    for recording in recordings:
        kind = next((ours for theirs, ours in KINDS.items() if theirs in recording.name), None)
        if kind is None or recording.sensors != ("thigh",):
            raise InputError(
                f"{recording.name} is not a MotionSense trial. Each has one sensor, `thigh`, and one of "
                f"these in its name: {', '.join(KINDS)}."
            )
        resampler = Resampler(recording.rate_hz)
        trials[kind].append(np.concatenate([resampler.push(c).accel_g[:, 0] for c in recording.chunks()]))
    if missing := [theirs for theirs, ours in KINDS.items() if not trials[ours]]:
        raise InputError(f"No trial has {' or '.join(missing)} in its name. Give the whole of MotionSense.")
    return trials


def replay(rng: np.random.Generator, n: int, trials: Sequence[Floats], place: str | None) -> Motion:
    """Part of one trial, turned upright. Strides are scaled to `place`; None is for a trial at rest."""
    trial_g = trials[int(rng.integers(len(trials)))]
    speed = rng.uniform(0.7, 1.2)
    length = min(int(n * speed) + 2, len(trial_g))
    start = rng.integers(len(trial_g) - length + 1)
    part_g = CubicSpline(np.arange(length), trial_g[start : start + length])(np.arange(0, length - 1, speed))
    up_g = part_g.mean(axis=0)
    upright = Rotation.from_rotvec(UP * rng.uniform(0, 2 * np.pi)) * Rotation.align_vectors(UP, up_g)[0]
    size = STRIDE_SHARE.get(place, 0.45) * speed * rng.uniform(0.7, 1.4) if place else rng.uniform(0.7, 1.5)
    return shaken(np.resize(size * upright.apply(part_g - up_g), (n, 3)))

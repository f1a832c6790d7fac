"""A made-up stretch of someone's day, with no freeze in it, as one sensor would record it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Final

import numpy as np
from scipy.spatial.transform import Rotation

from glocal.arrays import Floats, Ints
from glocal.everyday.shipped import ACTIVITIES
from glocal.signals.samples import EVERYDAY, RATE_HZ, Samples
from glocal_sim.everyday import legs, resting
from glocal_sim.everyday.motion import Motion, band_noise, drift, log_uniform, shaken, smooth_step
from glocal_sim.everyday.motionsense import Trials, replay

GAITS: Final = {
    "walking": legs.WALKING,
    "stairs_up": legs.STAIRS_UP,
    "stairs_down": legs.STAIRS_DOWN,
    "running": legs.RUNNING,
}
GAIT_ODDS: Final[dict[str, float]] = {"walking": 8, "stairs_up": 2, "stairs_down": 2.3, "running": 0.8}
PAUSE_ODDS: Final[dict[str, float]] = {"rest": 1, "fidgeting": 1}
ACTIVITY_ODDS: Final[dict[str, float]] = GAIT_ODDS | {
    "rest": 6,
    "fidgeting": 3,
    "tremor": 2,
    "vehicle": 7.5,
    "cycling": 2,
}
POSTURE_ODDS: Final[dict[str, float]] = {"standing": 5, "sitting": 4, "lying": 1}

HIP_HEIGHT_M: Final = {"standing": 0.9, "cycling": 0.9, "sitting": 0.55, "lying": 0.45}
PITCH_DEG: Final = {
    "sitting": {"foot": (-10, 10), "ankle": (-25, 40), "thigh": (65, 95), "wrist": (20, 110), "": (-10, 35)},
    "cycling": {"foot": (-25, 0), "ankle": (-35, -5), "thigh": (35, 65), "wrist": (40, 80), "": (-50, -5)},
}
"""How far each place leans from standing. The entry with no name is for the rest of the body."""


@dataclass(frozen=True)
class Bout:
    activity: str
    posture: str
    seconds: float


def plan_day(rng: np.random.Generator, seconds: float) -> Iterator[Bout]:
    """Half of all walks end in a short pause and go on, because stopping is what most resembles a freeze."""
    odds = ACTIVITY_ODDS
    while seconds > 0:
        activity = _drawn(rng, odds)
        if odds is PAUSE_ODDS:
            bout, odds = Bout(activity, "standing", log_uniform(rng, 1, 15)), GAIT_ODDS
        elif activity in GAITS:
            bout = Bout(activity, "standing", log_uniform(rng, 2.5, 30))
            odds = PAUSE_ODDS if rng.random() < 0.5 else ACTIVITY_ODDS
        else:
            posture = "cycling" if activity == "cycling" else _drawn(rng, POSTURE_ODDS)
            span_s = (3, 40) if activity in PAUSE_ODDS else (12, 40)
            bout = Bout(activity, posture, log_uniform(rng, *span_s))
        seconds -= bout.seconds
        yield bout


def record_day(
    rng: np.random.Generator, bouts: Sequence[Bout], place: str, trials: Trials | None = None
) -> tuple[Samples, Ints]:
    """The samples, and each one's position in `ACTIVITIES`. Some bouts replay `trials`, if they are given."""
    swaying = rng.random() < 0.7  # or else the sensor is as rigid as one on a table
    parts: list[tuple[str, Motion]] = []
    before, lean = None, _lean(rng, place, bouts[0].posture)
    for bout in bouts:
        if before and bout.posture != before.posture:
            rise_m = HIP_HEIGHT_M[bout.posture] - HIP_HEIGHT_M[before.posture]
            motion = resting.change_posture(rng, int(rng.uniform(1.5, 5) * RATE_HZ), place, rise_m)
            start, lean = lean, _lean(rng, place, bout.posture)
            parts.append(("posture", _leaning(motion, start, lean, len(motion))))
        n = int(bout.seconds * RATE_HZ)
        motion = _movement(rng, n, place, bout, trials).scaled(_fading(rng, n, fades_in=before is not None))
        if swaying:
            motion += resting.sway(rng, n)
        if before and before.activity in GAITS:
            motion += _settling(rng, n)
        stepped = before and bout.posture == "standing" and {before.activity, bout.activity} & set(GAITS)
        start, lean = lean, _lean(rng, place, bout.posture) if stepped else lean
        parts.append((bout.activity, _leaning(motion, start, lean, RATE_HZ)))
        before = bout

    accel_g = _sensed(rng, Motion.concatenate(motion for _, motion in parts).reading_g())
    activity = np.concatenate([np.full(len(motion), list(ACTIVITIES).index(name)) for name, motion in parts])
    time_s, label = np.arange(len(activity)) / RATE_HZ, np.full(len(activity), EVERYDAY, np.int8)
    return Samples(time_s, accel_g[:, None], label, sensors=(place,)), activity


def _movement(rng: np.random.Generator, n: int, place: str, bout: Bout, trials: Trials | None) -> Motion:
    recorded = (trials or {}).get(bout.posture if bout.activity in PAUSE_ODDS else bout.activity)
    if recorded and rng.random() < (0.6 if place == "thigh" else 0.3):
        return replay(rng, n, recorded, place if bout.activity in GAITS else None)
    match bout.activity:
        case "rest":
            return shaken(np.zeros((n, 3)))
        case "fidgeting" if bout.posture == "standing" and rng.random() < 0.4:  # with a small step or two
            stepping = smooth_step(2 * drift(rng, n, rng.uniform(1, 2.5)) - rng.uniform(0, 2))
            steps = legs.stride(rng, n, place, legs.SLOW_WALKING).scaled(rng.uniform(0.3, 1) * stepping)
            return resting.fidget(rng, n, place) + steps
        case "fidgeting":
            return resting.fidget(rng, n, place)
        case "tremor":
            return resting.tremor(rng, n)
        case "vehicle":
            return resting.ride(rng, n) if rng.random() < 0.35 else resting.vibration(rng, n)
        case "cycling":
            pedalling = smooth_step(3 * drift(rng, n, rng.uniform(3, 8)) + rng.uniform(1, 4))
            road = resting.ride(rng, n).scaled(np.full(n, rng.uniform(0.3, 2)))
            return legs.pedal(rng, n, place).scaled(pedalling) + road
        case "walking" if rng.random() < 0.3:
            return legs.stride(rng, n, place, legs.SLOW_WALKING)
        case gait:
            return legs.stride(rng, n, place, GAITS[gait])


def _fading(rng: np.random.Generator, n: int, fades_in: bool) -> Floats:
    """Movement builds up and dies away, at once or over a few steps."""
    time_s = np.arange(n) / RATE_HZ
    rising = smooth_step(time_s / log_uniform(rng, 0.2, 4)) if fades_in else 1
    return np.asarray(rising * smooth_step(time_s[::-1] / log_uniform(rng, 0.2, 4)))


def _settling(rng: np.random.Generator, n: int) -> Motion:
    """Finding one's balance after the last step."""
    accel_g = log_uniform(rng, 0.005, 0.08) * band_noise(rng, n, 0.7, log_uniform(rng, 3, 14))
    return shaken(accel_g).scaled(np.exp(-np.arange(n) / RATE_HZ / rng.uniform(0.3, 2)))


def _lean(rng: np.random.Generator, place: str, posture: str) -> Floats:
    if posture == "standing":
        return rng.normal(0, 0.06, 2)
    if posture == "lying":
        return rng.normal([1.5, 0] if rng.random() < 0.6 else [0, 1.5], 0.2)
    span_deg = PITCH_DEG[posture].get(place, PITCH_DEG[posture][""])
    return np.array([np.radians(rng.uniform(*span_deg)), rng.normal(0, 0.12)])


def _leaning(motion: Motion, start: Floats, end: Floats, samples: int) -> Motion:
    """The motion about a lean that goes from `start` to `end` in so many samples."""
    turned = np.outer(smooth_step(np.arange(len(motion)) / samples), end - start)
    return replace(motion, lean=motion.lean + start + turned)


def _sensed(rng: np.random.Generator, accel_g: Floats) -> Floats:
    """Through a sensor at any angle, with its own errors of scale and offset, its noise and its range."""
    accel_g = Rotation.from_quat(rng.standard_normal(4)).apply(accel_g)
    accel_g = accel_g * rng.normal(1, 0.015, 3) + rng.normal(0, 0.015, 3)
    accel_g += log_uniform(rng, 0.001, 0.03) * rng.standard_normal(accel_g.shape)
    range_g = rng.choice([2, 4, 8, 16])
    return np.asarray(accel_g.clip(-range_g, range_g), np.float32)


def _drawn(rng: np.random.Generator, odds: dict[str, float]) -> str:
    return str(rng.choice(list(odds), p=np.array(list(odds.values())) / sum(odds.values())))

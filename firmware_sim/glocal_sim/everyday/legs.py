"""Walking, stairs, running and pedalling, from a leg of two segments under a bobbing trunk."""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline

from glocal.arrays import Floats
from glocal_sim.everyday.motion import (
    FORWARD,
    UP,
    Motion,
    acceleration_g,
    band_noise,
    cycles,
    drift,
    jolts,
    shaken,
    smooth_step,
)

SEGMENT_M = 0.43
"""The length of the thigh, and of the shank."""

LEG = ("foot", "ankle", "thigh")

IMPACT_SHARE = {"foot": 1.5, "ankle": 1.0, "thigh": 0.6, "trunk": 0.25}
"""How much of a heel strike reaches each place. A tenth reaches those higher up."""

Range = tuple[float, float]


@dataclass(frozen=True)
class Gait:
    """The ranges that people's strides span. Angles are forward swings, at each eighth from heel strike."""

    stride_hz: Range
    stride_m: Range
    rise_m: float
    swing_share: Range
    bounce_g: Range
    impact_g: Range
    thigh_deg: tuple[float, ...]
    shank_deg: tuple[float, ...]


WALKING = Gait(
    (0.65, 1.1), (0.7, 1.6), 0, (0.38, 0.48), (0.1, 0.4), (0.3, 2.5),
    (22, 18, 5, -8, -16, -2, 20, 26), (18, 2, -6, -13, -28, -52, -38, 8),
)  # fmt: skip
SLOW_WALKING = Gait(
    (0.5, 0.95), (0.35, 0.85), 0, (0.32, 0.42), (0.05, 0.15), (0.1, 0.9),
    (15, 12, 4, -4, -9, -1, 13, 17), (10, 1, -4, -9, -18, -34, -25, 4),
)  # fmt: skip
STAIRS_UP = Gait(
    (0.55, 1.1), (0.5, 0.65), 0.34, (0.36, 0.46), (0.12, 0.4), (0.1, 1.0),
    (48, 40, 22, 10, 4, 8, 40, 55), (-14, -18, -14, -10, -8, -18, -42, -20),
)  # fmt: skip
STAIRS_DOWN = Gait(
    (0.6, 1.35), (0.5, 0.65), -0.34, (0.36, 0.48), (0.15, 0.6), (0.5, 3.0),
    (16, 14, 10, 12, 20, 32, 36, 26), (4, -10, -16, -26, -44, -56, -34, -4),
)  # fmt: skip
RUNNING = Gait(
    (1.2, 1.6), (1.3, 2.8), 0, (0.62, 0.75), (0.7, 1.2), (1.5, 5.0),
    (24, 18, -4, -16, -8, 14, 34, 34), (6, -22, -36, -46, -80, -76, -36, 8),
)  # fmt: skip


def stride(rng: np.random.Generator, n: int, place: str, gait: Gait) -> Motion:
    """Steady strides, of one vigour."""
    vigour = rng.random()

    def drawn(span: Range) -> float:
        return float(np.interp(vigour + rng.normal(0, 0.25), (0, 1), span))

    phase = cycles(rng, n, drawn(gait.stride_hz), rng.uniform(0.01, 0.06)) + rng.random()
    reach = drawn((0.7, 1.1))
    bounce_g = drawn(gait.bounce_g)
    hip_g = bounce_g * _bobbing(rng, phase)
    impact_g = drawn(gait.impact_g) * IMPACT_SHARE.get(place, 0.1)
    strikes = np.diff(np.floor(2 * phase), prepend=np.floor(2 * phase[0]))
    if place in LEG:
        swing_share = drawn(gait.swing_share)
        swung = smooth_step((phase % 1 - 1) / swing_share + 1)
        lift_m = drawn((0.06, 0.16)) * np.sin(np.pi * swung ** rng.uniform(0.55, 0.9)) ** 2
        path_m = np.outer(np.floor(phase) + swung, [drawn(gait.stride_m), 0, gait.rise_m])
        foot_g = acceleration_g(path_m + np.outer(lift_m, UP))
        thigh, shank = (reach * _swing(rng, phase, deg) for deg in (gait.thigh_deg, gait.shank_deg))
        motion = _on_leg(rng, place, hip_g, foot_g, thigh, shank)
        strikes *= np.where(phase % 1 < 0.5, 1, rng.uniform(0, 0.5))
    elif place == "wrist":
        arm = rng.uniform(0.05, 0.45) * np.sin(2 * np.pi * phase)
        motion = Motion(hip_g + acceleration_g(0.55 * _hanging(arm)), np.outer(arm, [1, 0.2]))
    else:
        motion = Motion(hip_g, 0.03 * _harmonics(rng, phase, np.array([1, 0.7]))[:, :2])
    strikes *= impact_g * rng.uniform(0.7, 1.3, n)
    wobble_g = np.std(motion.accel_g) * rng.uniform(0.1, 0.4) * _harmonics(rng, phase, 0.8 ** np.arange(10))
    wobble_g += bounce_g * rng.uniform(0.05, 0.2) * band_noise(rng, n, 0.5, rng.uniform(4, 15))
    motion += shaken(wobble_g + jolts(rng, strikes, rng.uniform(6, 18), rng.uniform(0.03, 0.1)))
    return motion.scaled(np.exp(rng.uniform(0.03, 0.15) * drift(rng, n, 1.5)))


def pedal(rng: np.random.Generator, n: int, place: str) -> Motion:
    """Turning the cranks, about the posture of sitting on a saddle."""
    phase = cycles(rng, n, rng.uniform(0.6, 1.7), rng.uniform(0.02, 0.15))
    hip_g = rng.uniform(0.02, 0.1) * _harmonics(rng, phase, np.array([1, 1, 0.3, 0.3]))
    if place not in LEG:
        return shaken(hip_g)
    crank = 2 * np.pi * phase
    foot_g = acceleration_g(0.17 * (np.outer(np.sin(crank), FORWARD) + np.outer(np.cos(crank), UP)))
    thigh = rng.uniform(0.3, 0.42) * np.cos(crank - rng.uniform(0, 0.6))
    shank = rng.uniform(0.28, 0.45) * np.sin(crank - rng.uniform(0, 0.8))
    return _on_leg(rng, place, hip_g, foot_g, thigh, shank) + shaken(hip_g)


def _on_leg(
    rng: np.random.Generator, place: str, hip_g: Floats, foot_g: Floats, thigh: Floats, shank: Floats
) -> Motion:
    if place == "thigh":
        accel_g, pitch = hip_g + rng.uniform(0.3, 0.9) * SEGMENT_M * acceleration_g(_hanging(thigh)), thigh
    elif place == "ankle":
        accel_g, pitch = foot_g - rng.uniform(0.1, 0.7) * SEGMENT_M * acceleration_g(_hanging(shank)), shank
    else:  # The foot lies flat until the shank has leant some way over it.
        accel_g, pitch = foot_g, 1.3 * shank * smooth_step(np.abs(shank) / 0.8)
    return Motion(accel_g, np.outer(pitch, [1, rng.normal(0, 0.15)]))


def _hanging(angle: Floats) -> Floats:
    """The far end of a segment of length 1 that swings forward from hanging."""
    return np.outer(np.sin(angle), FORWARD) - np.outer(np.cos(angle), UP)


def _swing(rng: np.random.Generator, phase: Floats, degrees: tuple[float, ...]) -> Floats:
    knots = np.radians(degrees + rng.normal(0, 2, len(degrees)))
    curve = CubicSpline(np.linspace(0, 1, len(knots) + 1), np.append(knots, knots[0]), bc_type="periodic")
    return np.asarray(curve(phase % 1))


def _bobbing(rng: np.random.Generator, phase: Floats) -> Floats:
    """The pelvis vaults over each leg, so it brakes a quarter of a step before it is pushed up most."""
    step = 4 * np.pi * phase - rng.uniform(0.5, 1.2)
    up = np.cos(step) + rng.uniform(0, 0.4) * np.cos(2 * step + rng.normal(0, 1))
    forward = -rng.uniform(0.4, 0.9) * np.sin(step + rng.normal(0, 0.4))
    sideways = rng.uniform(0.1, 0.5) * np.sin(step / 2) + rng.uniform(0.1, 0.4) * np.sin(1.5 * step)
    uneven = rng.uniform(0.05, 0.3) * _harmonics(rng, phase, np.array([0.5, 0.3, 0.6, 1, 0.5, 0.8, 0.4, 0.5]))
    return np.asarray(np.column_stack([forward, sideways, up]) + uneven)


def _harmonics(rng: np.random.Generator, phase: Floats, sizes: Floats) -> Floats:
    """(n, 3) a movement that repeats each cycle, with its own random shape on each axis."""
    angle = (2 * np.pi * np.outer(phase % 1, np.arange(1, len(sizes) + 1))).astype(np.float32)
    sines, cosines = sizes[:, None] * rng.normal(0, 0.7, (2, len(sizes), 3))
    return np.asarray(np.sin(angle) @ sines + np.cos(angle) @ cosines)

"""What moves a body that is not stepping: sway, fidgets, tremor, vehicles, and changes of posture."""

import numpy as np

from glocal_sim.everyday.motion import (
    FORWARD,
    UP,
    Motion,
    acceleration_g,
    at_random,
    band_noise,
    cycles,
    drift,
    jolts,
    log_uniform,
    shaken,
    smooth_step,
)


def sway(rng: np.random.Generator, n: int) -> Motion:
    """Breathing and keeping balance."""
    size_g = log_uniform(rng, 0.0005, 0.012)
    accel_g = size_g * band_noise(rng, n, 0.3, log_uniform(rng, 1, 12))
    lean = 2 * size_g * np.column_stack([drift(rng, n, 2), drift(rng, n, 2)])
    return Motion(accel_g, lean).scaled(np.exp(rng.uniform(0, 0.6) * drift(rng, n, 2)))


def fidget(rng: np.random.Generator, n: int, place: str) -> Motion:
    """Now and then, a shift of weight, a reach or a gesture."""
    busy = smooth_step(drift(rng, n, rng.uniform(0.5, 3)) + rng.uniform(-1, 1))
    size_g = log_uniform(rng, 0.008, 0.3 if place == "wrist" else 0.08)
    accel_g = (
        size_g * band_noise(rng, n, rng.uniform(0.4, 1.4), log_uniform(rng, 1.8, 14)) * rng.uniform(0.3, 1, 3)
    )
    lean = size_g * log_uniform(rng, 0.3, 4) * np.column_stack([drift(rng, n, 1), 0.6 * drift(rng, n, 1)])
    return Motion(accel_g, lean).scaled(busy)


def tremor(rng: np.random.Generator, n: int) -> Motion:
    """Tremor at rest: one rhythm with its overtones, along a line or an ellipse, that waxes and wanes."""
    angle = 2 * np.pi * cycles(rng, n, rng.uniform(3.3, 7.5), log_uniform(rng, 0.003, 0.08))
    line, across = rng.normal(0, 0.6, (2, 3))
    accel_g = np.outer(np.sin(angle), line) + rng.uniform(-1, 1) * np.outer(np.cos(angle), across)
    for overtone in (2, 3):
        direction = line if rng.random() < 0.5 else rng.normal(0, 0.6, 3)
        size = log_uniform(rng, 0.03, 1.2) / overtone
        accel_g += size * np.outer(np.sin(overtone * angle + rng.uniform(0, 2 * np.pi)), direction)
    waxing = np.exp(rng.uniform(0, 0.7) * drift(rng, n, log_uniform(rng, 1.5, 10)))
    return shaken(accel_g).scaled(log_uniform(rng, 0.015, 0.5) * waxing)


def ride(rng: np.random.Generator, n: int) -> Motion:
    """A car, bus, train, lift or bicycle: its suspension, wheels and engine, the road, and its turns."""
    roughness_g = log_uniform(rng, 0.008, 0.13)
    accel_g = np.zeros((n, 3))
    any_hz = log_uniform(rng, 0.5, 8)
    for low_hz, high_hz in ((0.8, 2.2), (7, 15), (any_hz, any_hz * log_uniform(rng, 1.3, 12)), (1, 28)):
        shares = log_uniform(rng, 0.1, 1.3) * np.append(rng.uniform(0.2, 1) * rng.uniform(0.6, 1.2, 2), 1)
        accel_g += shares * band_noise(rng, n, *np.array([low_hz, high_hz]) * rng.uniform(0.8, 1.25))
    for hz in (rng.uniform(1, 3), rng.uniform(8, 30)):
        hum = np.sin(2 * np.pi * cycles(rng, n, hz, rng.uniform(0, 0.1)))
        accel_g += log_uniform(rng, 0.03, 1.2) * np.outer(hum, UP + rng.normal(0, 0.4, 3))
    accel_g *= roughness_g * np.exp(rng.uniform(0, 0.6) * drift(rng, n, log_uniform(rng, 2, 15)))[:, None]
    bumps_g = roughness_g * log_uniform(rng, 1, 8) * at_random(rng, n, log_uniform(rng, 2, 30))
    ring_hz = log_uniform(rng, 1.2, 14)
    accel_g += jolts(rng, bumps_g, ring_hz, rng.uniform(0.5, 2) / ring_hz)
    turns_g = np.column_stack([drift(rng, n, rng.uniform(2, 8)) for _ in range(3)]) * [1, 0.7, 0.2]
    return shaken(accel_g + max(0, rng.uniform(-0.03, 0.1)) * turns_g)


def change_posture(rng: np.random.Generator, n: int, place: str, rise_m: float) -> Motion:
    """Sitting down, rising or lying down, apart from the turn from one posture to the next."""
    share = np.linspace(0, 1, n)
    effort = np.sin(np.pi * share) ** 2
    low = place in ("foot", "ankle")
    carried = 0.05 if low else 0.4 if place == "thigh" else 1
    accel_g = acceleration_g(np.outer(smooth_step(share), carried * rise_m * (UP + 0.7 * FORWARD)))
    accel_g += (
        log_uniform(rng, 0.02, 0.15) * effort[:, None] * band_noise(rng, n, 0.7, log_uniform(rng, 3, 14))
    )
    landings = at_random(rng, n, 1.5) * log_uniform(rng, 0.03, 0.5)
    landings[int(n * rng.uniform(0.6, 0.8))] = (rise_m < 0) * rng.uniform(0, 0.7) * max(carried, 0.3)
    accel_g += jolts(rng, landings, rng.uniform(3, 12), rng.uniform(0.05, 0.2))
    bow = -rng.uniform(0.1, 0.35 if low else 0.8) * (place != "thigh")
    return Motion(accel_g, np.outer(effort, [bow, rng.normal(0, 0.08)]))


def vibration(rng: np.random.Generator, n: int) -> Motion:
    """Any other shaking from outside, in any band and direction, with or without knocks."""
    size_g, high_hz = rng.uniform(0.1, 0.45) ** 2, log_uniform(rng, 1, 30)
    shares = np.append(rng.uniform(0.25, 1.2) * rng.uniform(0.7, 1.3, 2), 1)
    accel_g = size_g * shares * band_noise(rng, n, high_hz / log_uniform(rng, 1.5, 80), high_hz)
    if rng.random() < 0.6:
        knocks = at_random(rng, n, log_uniform(rng, 1.5, 12))
        if rng.random() < 0.25:  # the joints of a railway or a road
            knocks = np.diff(np.floor(cycles(rng, n, log_uniform(rng, 0.3, 1.5), 0.03)), prepend=0)
        ring_hz, size_g = log_uniform(rng, 2, 14), rng.choice([-1, 1]) * log_uniform(rng, 0.06, 0.6)
        ringing_g = jolts(rng, size_g * knocks, ring_hz, rng.uniform(0.5, 2) / ring_hz)
        accel_g += ringing_g * np.append(np.full(2, rng.uniform(0, 0.8)), 1)  # mostly from below
    return shaken(accel_g)

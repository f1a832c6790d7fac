"""Synthetic wearers, for tests and for a demo with no download. No figure from them describes patients."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from glocal.arrays import Floats
from glocal.signals.samples import FREEZE, NO_FREEZE, RATE_HZ, UNKNOWN, Samples
from glocal.signals.sensors import check_sensors, place_of

STRIDE_G = {"ankle": 0.45, "thigh": 0.28, "trunk": 0.12, "foot": 0.6, "chest": 0.1, "wrist": 0.16}
"""How hard each place is shaken by a typical stride. Any other place is shaken like the trunk."""

USUAL_SENSORS = ("ankle", "thigh", "trunk")

STRIDE_HARMONICS = np.array([0.8, 1.0, 0.55, 0.4, 0.3, 0.2, 0.14, 0.1, 0.07, 0.05])
TREMBLE_HARMONICS = np.array([1.0, 0.3])
NOISE_G = 0.008
BLEND_S = 0.6
ROWS_PER_WRITE = 8192


@dataclass(frozen=True)
class Bout:
    """A spell of one activity. Strengths and the pace are relative to the wearer's usual walk."""

    duration_s: float
    stride: float
    pace: float = 1.0
    tremble: float = 0.0
    frozen: bool = False


def synthetic_wearer(
    seed: int, minutes: float, sensors: Sequence[str] = USUAL_SENSORS, rate_hz: float = RATE_HZ
) -> Samples:
    """A made-up person who stands, walks, turns and freezes; the first minute holds both labels.

    The seed fixes the person and what they do, so another rate or fewer sensors show the same walk.
    """
    time_s = np.arange(round(minutes * 60 * rate_hz)) / rate_hz
    person = np.random.default_rng([seed, 0])
    stride_hz, tremble_hz = person.uniform(0.75, 1.05), person.uniform(4.0, 7.0)

    bouts = _bouts_until(np.random.default_rng([seed, 1]), minutes * 60)
    ends_s = np.cumsum([bout.duration_s for bout in bouts])
    stride = _blend(time_s, ends_s, [bout.stride for bout in bouts])
    tremble = _blend(time_s, ends_s, [bout.tremble for bout in bouts])
    pace = _blend(time_s, ends_s, [bout.pace for bout in bouts]) * (1 + 0.05 * _wander(person, time_s))
    stride_phase = 2 * np.pi * stride_hz * np.cumsum(pace) / rate_hz
    tremble_phase = 2 * np.pi * tremble_hz * np.cumsum(1 + 0.15 * _wander(person, time_s)) / rate_hz
    vigour = 1 + 0.3 * _wander(person, time_s)

    accel_g = np.empty((len(time_s), len(sensors), 3), np.float32)
    for column, sensor in enumerate(check_sensors(sensors)):
        stride_g = STRIDE_G.get(place_of(sensor), STRIDE_G["trunk"])
        number = USUAL_SENSORS.index(sensor) if sensor in USUAL_SENSORS else int.from_bytes(sensor.encode())
        rng = np.random.default_rng([seed, 2, number])
        motion = stride[:, None] * _rhythm(rng, stride_phase, STRIDE_HARMONICS)
        motion += tremble[:, None] * _rhythm(rng, tremble_phase, TREMBLE_HARMONICS)
        motion *= stride_g * rng.uniform(0.7, 1.3) * vigour[:, None]
        up = np.array([0.0, 1.0, 0.0]) + rng.normal(0, 0.2, 3)
        noise_g = NOISE_G + 0.06 * stride_g * (stride + tremble)[:, None]
        accel_g[:, column] = up / np.linalg.norm(up) + motion + noise_g * rng.normal(size=motion.shape)

    frozen = np.array([bout.frozen for bout in bouts])[np.searchsorted(ends_s, time_s, side="right")]
    return Samples(
        time_s, accel_g, np.where(frozen, FREEZE, NO_FREEZE).astype(np.int8), sensors=tuple(sensors)
    )


def write_recording(path: Path, samples: Samples) -> None:
    """Save samples as Glocal's own CSV, with a column for each axis of every sensor that gave anything."""
    present = np.flatnonzero(~np.isnan(samples.accel_g).all(axis=(0, 2)))
    names = [f"{samples.sensors[column]}_{axis}_g" for column in present for axis in "xyz"]
    row_format = "%.7f" + ",%.4f" * len(names) + ",%.0f\n"
    with path.open("w", encoding="utf-8", newline="") as stream:
        stream.write(",".join(["time_s", *names, "freeze"]) + "\n")
        for start in range(0, len(samples), ROWS_PER_WRITE):
            part = samples[start : start + ROWS_PER_WRITE]
            freeze = np.where(part.label == UNKNOWN, np.nan, part.label)
            cells = np.column_stack([part.time_s, part.accel_g[:, present].reshape(len(part), -1), freeze])
            stream.write(((row_format * len(part)) % tuple(cells.ravel().tolist())).replace("nan", ""))


def _bouts_until(rng: np.random.Generator, duration_s: float) -> list[Bout]:
    bouts = [Bout(rng.uniform(2, 5), stride=0.01), _walk(rng), _freeze(rng, rng.uniform(7, 12))]
    elapsed_s = sum(bout.duration_s for bout in bouts)
    while elapsed_s <= duration_s + BLEND_S:
        for bout in _errand(rng):
            bouts.append(bout)
            elapsed_s += bout.duration_s
    return bouts


def _errand(rng: np.random.Generator) -> Iterator[Bout]:
    """A walk, and what may follow it. Turns are small quick steps, so they resemble a freeze."""
    yield _walk(rng)
    if rng.random() < 0.6:
        yield Bout(rng.uniform(2, 5), rng.uniform(0.25, 0.6), rng.uniform(1.1, 1.6), rng.uniform(0, 0.25))
    if rng.random() < 0.55:
        yield _freeze(rng, float(np.clip(rng.lognormal(1.7, 0.7), 1, 30)))
    if rng.random() < 0.35:
        yield Bout(rng.uniform(4, 15), stride=rng.uniform(0.005, 0.04), tremble=rng.uniform(0, 0.03))


def _walk(rng: np.random.Generator) -> Bout:
    return Bout(rng.uniform(8, 20), stride=rng.uniform(0.65, 1.2), pace=rng.uniform(0.9, 1.1))


def _freeze(rng: np.random.Generator, duration_s: float) -> Bout:
    return Bout(duration_s, rng.uniform(0.03, 0.25), rng.uniform(1.2, 1.8), rng.uniform(0.2, 0.8), True)


def _blend(time_s: Floats, ends_s: Floats, levels: Sequence[float]) -> Floats:
    """Each bout's level, with a ramp across every boundary."""
    knots_s = (ends_s[:-1, None] + np.array([-BLEND_S, BLEND_S]) / 2).ravel()
    blended: Floats = np.interp(time_s, knots_s, np.repeat(levels, 2)[1:-1])
    return blended


def _wander(rng: np.random.Generator, time_s: Floats) -> Floats:
    """A slow, irregular drift between -1 and 1."""
    drift = np.zeros_like(time_s)
    for frequency_hz, phase in rng.uniform([0.03, 0], [0.4, 2 * np.pi], (3, 2)):
        drift += np.sin(2 * np.pi * frequency_hz * time_s + phase) / 3
    return drift


def _rhythm(rng: np.random.Generator, phase: Floats, harmonics: Floats) -> Floats:
    """A periodic movement with its own shape on each axis, shape (n, 3)."""
    shape = harmonics[:, None] * rng.uniform(0.3, 1.0, (len(harmonics), 3))
    shift = rng.uniform(0, 2 * np.pi, shape.shape)
    angle = (phase % (2 * np.pi)).astype(np.float32)[:, None] * np.arange(1, len(shape) + 1, dtype=np.float32)
    movement: Floats = np.sin(angle) @ (shape * np.cos(shift)) + np.cos(angle) @ (shape * np.sin(shift))
    return movement

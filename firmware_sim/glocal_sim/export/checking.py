"""Comparing an export with the gateway's own detector, on synthetic walks with failing sensors."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Final, TypeAlias

import msgspec
import numpy as np

from glocal.arrays import Bools, Floats
from glocal.features.windows import HOPS_PER_WINDOW
from glocal.signals.samples import RATE_HZ, Samples
from glocal.signals.sensors import Sensors
from glocal_sim.export.hops import as_hops, as_samples
from glocal_sim.export.setup import Setup
from glocal_sim.synthetic import synthetic_wearer

SCORE_TOLERANCE: Final = 0.01
CUE_TOLERANCE: Final = 0.001
"""The share of cues that may differ. Rounding can tip a score that lies on the threshold."""

Run: TypeAlias = Callable[[Floats], tuple[Floats, Bools]]
"""From hops (n, sensors, samples, axes) to the score and the cue after each, from a fresh start."""

_CHECK_MINUTES = 10
_VECTOR_HOPS = 32
_FAULTS_G = (np.nan, 0.0, 0.6, 16.0, np.inf)  # missing, dropped out, stuck, saturated, wild


class Vector(msgspec.Struct, frozen=True):
    """Steps from a fresh start, by which a port can check itself. None stands for NaN."""

    accel_mg: list[list[int | None]]
    """For each step, `accel_g` times 1000, flattened."""

    score: list[float | None]
    cue: list[bool]
    tolerance: float


@dataclass(frozen=True)
class Agreement:
    decisions: int
    worst_score: float
    """The greatest difference. Infinite if one has a score where the other has none."""

    other_cues: int

    @property
    def good(self) -> bool:
        return self.worst_score <= SCORE_TOLERANCE and self.other_cues < CUE_TOLERANCE * self.decisions


def agreement(run: Run, setup: Setup, samples: Samples) -> Agreement:
    """How an export and the gateway's detector compare on these samples."""
    samples = samples.with_sensors(setup.sensors)
    expected, (hops_g, decided) = setup.detector().push(samples), as_hops(samples)
    score, cue = (column[decided] for column in run(hops_g))
    apart = np.nan_to_num(np.abs(score - expected.score), nan=np.inf, posinf=np.inf)
    apart[np.isnan(score) & np.isnan(expected.score)] = 0
    return Agreement(len(score), float(apart.max()), int(np.count_nonzero(cue != expected.cue)))


def check(run: Run, setup: Setup) -> Agreement:
    """On a faulty walk. One tipped cue can hold for several decisions, so cues alone get a second walk."""
    found = agreement(run, setup, faulty_walk(setup.sensors))
    if not found.good and found.worst_score <= SCORE_TOLERANCE:
        return agreement(run, setup, faulty_walk(setup.sensors, seed=2))
    return found


def faulty_walk(sensors: Sensors, seed: int = 0) -> Samples:
    """A walk in which each sensor fails in each way, alone and with others, and which has a gap."""
    walk, random = synthetic_wearer(seed, _CHECK_MINUTES, sensors), np.random.default_rng(seed)
    for column in range(len(sensors)):
        for reading_g in _FAULTS_G:
            start = random.integers(len(walk))
            walk.accel_g[start : start + random.integers(15 * RATE_HZ), column] = reading_g
    return walk[np.abs(walk.time_s - walk.time_s.mean()) > 1.1]


def vector_for(setup: Setup) -> Vector:
    """16 s of a synthetic walk that ends in silence: the first in which the cue comes on, if any does."""
    walk_mg = np.round(1000 * as_hops(synthetic_wearer(1, _CHECK_MINUTES, setup.sensors))[0])
    for hops_mg in np.split(walk_mg, range(_VECTOR_HOPS, len(walk_mg), _VECTOR_HOPS))[:-1]:
        hops_mg[-1] = np.nan
        decisions = setup.detector().push(as_samples(hops_mg / 1000, setup.sensors))
        if decisions.cue.any() and not decisions.cue[HOPS_PER_WINDOW]:
            break
    return Vector(
        [[None if np.isnan(mg) else int(mg) for mg in hop.flat] for hop in hops_mg],
        [None if np.isnan(score) else round(score, 4) for score in decisions.score.tolist()],
        decisions.cue.tolist(),
        SCORE_TOLERANCE,
    )

"""The lines that a wearable would send for a recording, with the faults of a real one."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from glocal.arrays import Bools, Floats, Ints
from glocal.signals.samples import UNKNOWN, Samples
from glocal.wire.lines import COUNTER_WRAP_US, Readings, encode_lines

OUTAGE_S = 3.0
"""How long a reboot takes, and how long a pulled cable stays out."""


@dataclass(frozen=True)
class Faults:
    """Times are seconds from the start of the recording."""

    jitter_ms: float = 0
    drift_ppm: float = 0
    drop: float = 0
    garble: float = 0
    reboot_at_s: tuple[float, ...] = ()
    unplug_at_s: tuple[float, ...] = ()
    wrap_at_s: float | None = None
    seed: int = 0


@dataclass(frozen=True)
class Burst:
    """Consecutive lines, and when each is due."""

    due_s: Floats
    lines: list[bytes]
    replugged: bool
    """The cable was out before the first of them."""


def transmit(chunks: Iterable[Samples], faults: Faults) -> Iterator[Burst]:
    random = np.random.default_rng(faults.seed)
    pulls_s = np.sort(faults.unplug_at_s)
    pulls_done, start_s = 0, None
    for samples in rising(chunks):
        if start_s is None:
            start_s = float(samples.time_s[0])
        elapsed_s = samples.time_s - start_s
        sent = ~_in_outage(elapsed_s, faults) & (random.random(len(samples)) >= faults.drop)
        pulls = np.searchsorted(pulls_s, elapsed_s, side="right")
        for pull in np.unique(pulls[sent]):
            rows = sent & (pulls == pull)
            counter_us = _counter_us(start_s, elapsed_s[rows], faults, random)
            part = samples[rows]
            lines = encode_lines(Readings(counter_us, part.accel_g, part.label, sensors=part.sensors))
            for row in np.flatnonzero(random.random(len(lines)) < faults.garble):
                lines[row] = _garbled(lines[row], random)
            yield Burst(elapsed_s[rows], lines, replugged=pull > pulls_done)
            pulls_done = pull


def without_labels(samples: Samples) -> Samples:
    return replace(samples, label=np.full_like(samples.label, UNKNOWN))


def rising(chunks: Iterable[Samples]) -> Iterator[Samples]:
    """The chunks that hold samples, with every step back in time made a gap."""
    previous_s, skipped_s = -np.inf, 0.0
    for samples in filter(len, chunks):
        steps_s = np.diff(samples.time_s, prepend=previous_s)
        skips_s = skipped_s + np.cumsum(np.where(steps_s < 0, OUTAGE_S - steps_s, 0))
        yield replace(samples, time_s=samples.time_s + skips_s)
        previous_s, skipped_s = samples.time_s[-1], skips_s[-1]


def _in_outage(elapsed_s: Floats, faults: Faults) -> Bools:
    since_s = elapsed_s[:, None] - np.array([*faults.reboot_at_s, *faults.unplug_at_s])
    return np.asarray(((since_s >= 0) & (since_s < OUTAGE_S)).any(axis=1))


def _counter_us(start_s: float, elapsed_s: Floats, faults: Faults, random: np.random.Generator) -> Ints:
    """The recording's own clock, until a fault changes it."""
    pace = 1 + faults.drift_ppm / 1e6
    first_s = max(start_s, 0) if faults.wrap_at_s is None else COUNTER_WRAP_US / 1e6 - faults.wrap_at_s * pace
    counter_s = first_s + elapsed_s * pace
    for reboot_s in sorted(faults.reboot_at_s):
        counter_s = np.where(elapsed_s < reboot_s, counter_s, (elapsed_s - reboot_s - OUTAGE_S) * pace)
    counter_us = np.rint(counter_s * 1e6 + random.uniform(0, faults.jitter_ms * 1e3, len(counter_s)))
    return (counter_us if faults.wrap_at_s is None else counter_us % COUNTER_WRAP_US).astype(np.int64)


def _garbled(line: bytes, random: np.random.Generator) -> bytes:
    """The line with a flipped bit, a piece missing or noise put in."""
    start, stop = sorted(random.choice(len(line) + 1, 2, replace=False))
    match random.integers(3):
        case 0:
            return line[:start] + bytes([line[start] ^ 1 << random.integers(8)]) + line[start + 1 :]
        case 1:
            return line[:start] + line[stop:]
        case _:
            return line[:start] + random.bytes(stop - start) + line[start:]

"""The packets that a wearable would send for a recording, with the faults of a real one."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from glocal.arrays import Bools, Floats, Ints
from glocal.signals.samples import MAX_GAP_S, UNKNOWN, Samples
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
    burst_ms: float = 0
    reorder: float = 0
    seed: int = 0


@dataclass(frozen=True)
class Burst:
    """Consecutive packets, and when each is due."""

    due_s: Floats
    packets: list[bytes]
    replugged: bool
    """The link was down before the first of them."""


class Firmware:
    """Sends a sensor line for each sample. Other devices pack their readings otherwise."""

    wrap_us: int | None = COUNTER_WRAP_US

    def pack(self, readings: Readings) -> tuple[Ints, list[bytes]]:
        """The row that completes each packet, and the packets."""
        return np.arange(len(readings)), encode_lines(readings)


def transmit(chunks: Iterable[Samples], faults: Faults, firmware: Firmware | None = None) -> Iterator[Burst]:
    firmware, random = firmware or Firmware(), np.random.default_rng(faults.seed)
    pulls_s = np.sort(faults.unplug_at_s)
    pulls_done, start_s = 0, None
    for samples in rising(chunks):
        if start_s is None:
            start_s = float(samples.time_s[0])
        elapsed_s = samples.time_s - start_s
        on, pulls = ~_in_outage(elapsed_s, faults), np.searchsorted(pulls_s, elapsed_s, side="right")
        for pull in np.unique(pulls[on]):
            rows = on & (pulls == pull)
            counter_us, part = (
                _counter_us(start_s, elapsed_s[rows], faults, firmware.wrap_us, random),
                samples[rows],
            )
            ends, packets = firmware.pack(
                Readings(counter_us, part.accel_g, part.label, sensors=part.sensors)
            )
            due_s, packets = _disturbed(elapsed_s[rows][ends], packets, faults, random)
            if packets:
                yield Burst(due_s, packets, replugged=pull > pulls_done)
                pulls_done = pull


def batches(readings: Readings, size: int) -> Iterator[tuple[int, Ints, Floats]]:
    """The first sensor's readings, up to `size` in a row: the last one's row, their counters and their g.

    A batch does not span a gap, and the sensor sends nothing while it has no readings.
    """
    rows = np.flatnonzero(np.isfinite(readings.accel_g[:, 0]).all(axis=1))
    steps_us = np.diff(readings.counter_us[rows])
    for stretch in np.split(rows, np.flatnonzero((steps_us < 0) | (steps_us > MAX_GAP_S * 1e6)) + 1):
        for start in range(0, len(stretch), size):
            batch = stretch[start : start + size]
            yield int(batch[-1]), readings.counter_us[batch], readings.accel_g[batch, 0].astype(float)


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


def _counter_us(
    start_s: float, elapsed_s: Floats, faults: Faults, wrap_us: int | None, random: np.random.Generator
) -> Ints:
    """The recording's own clock, until a fault changes it."""
    pace = 1 + faults.drift_ppm / 1e6
    wrap_us = None if faults.wrap_at_s is None else wrap_us
    first_s = wrap_us / 1e6 - (faults.wrap_at_s or 0) * pace if wrap_us else max(start_s, 0)
    counter_s = first_s + elapsed_s * pace
    for reboot_s in sorted(faults.reboot_at_s):
        counter_s = np.where(elapsed_s < reboot_s, counter_s, (elapsed_s - reboot_s - OUTAGE_S) * pace)
    counter_us = np.rint(counter_s * 1e6 + random.uniform(0, faults.jitter_ms * 1e3, len(counter_s)))
    return (counter_us % wrap_us if wrap_us else counter_us).astype(np.int64)


def _disturbed(
    due_s: Floats, packets: list[bytes], faults: Faults, random: np.random.Generator
) -> tuple[Floats, list[bytes]]:
    """What a bad link makes of the packets."""
    if faults.drop:
        kept = random.random(len(packets)) >= faults.drop
        due_s, packets = due_s[kept], list(compress(packets, kept))
    for at in np.flatnonzero(random.random(len(packets)) < faults.garble):
        packets[at] = _garbled(packets[at], random)
    for at in np.flatnonzero(random.random(len(packets[1:])) < faults.reorder):
        packets[at], packets[at + 1], due_s[at] = packets[at + 1], packets[at], due_s[at + 1]
    if burst_s := faults.burst_ms / 1000:
        due_s = np.ceil(due_s / burst_s) * burst_s
    return due_s, packets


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

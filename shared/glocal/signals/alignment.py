"""Several streams at 64 Hz, each with its own sensors and clock, as one: files and live sources alike."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from glocal.signals.samples import RATE_HZ, UNKNOWN, Samples
from glocal.signals.sensors import Sensors, in_order

_ROUNDING = 0.49
"""Not a half: a stream that is exactly half a step out must round the same way at every sample."""


class Aligner:
    """Moves each stream by up to half a step onto one grid, and holds it until the caller takes it.

    The caller says how each stream's clock relates to the shared one, and how long to wait for a stream.
    """

    def __init__(self, streams: int, origin_s: float) -> None:
        self.reached_s = [-np.inf] * streams
        """The time of each stream's newest sample, on the shared clock."""

        self.taken_s = -np.inf
        self.origin_s = origin_s
        self._held = [Samples.empty()] * streams
        self._own_s = [-np.inf] * streams

    def push(self, stream: int, samples: Samples, shift_s: float) -> None:
        """Add one or more samples whose times rise. Their own time plus `shift_s` is the shared time.

        The shift may change to follow a clock that drifts. A sample is then left out or repeated, so that the
        stream stays unbroken. Samples for a time that has been taken are too late, and are left out.
        """
        steps = np.floor((samples.time_s + shift_s - self.origin_s) * RATE_HZ + _ROUNDING)
        time_s, reached_s = self.origin_s + steps / RATE_HZ, self.reached_s[stream]
        unbroken = samples.time_s[0] - self._own_s[stream] < 1.5 / RATE_HZ
        self._own_s[stream] = float(samples.time_s[-1])
        if unbroken and 1.5 < (time_s[0] - reached_s) * RATE_HZ < 2.5:
            samples = Samples.concatenate([samples[:1], samples])
            time_s = np.concatenate([[self.origin_s + (steps[0] - 1) / RATE_HZ], time_s])
        first = np.searchsorted(time_s, max(reached_s, self.taken_s), side="right")
        fresh, held = replace(samples, time_s=time_s)[first:], self._held[stream]
        self._held[stream] = Samples.concatenate([held, fresh]) if len(held) else fresh
        self.reached_s[stream] = max(reached_s, float(time_s[-1]))

    def take(self, until_s: float, sensors: Sensors | None = None) -> Samples:
        """All that is held up to a time, for these sensors or else for all. NaN where a stream has none."""
        ready = []
        for stream, held in enumerate(self._held):
            stop = np.searchsorted(held.time_s, until_s, side="right")
            ready.append(held[:stop])
            self._held[stream] = held[stop:]
        merged = _merge(ready, sensors or in_order(name for part in ready for name in part.sensors))
        if len(merged):
            self.taken_s = float(merged.time_s[-1])
        return merged


def _merge(parts: Sequence[Samples], sensors: Sensors) -> Samples:
    """Where the parts' labels disagree, the label is unknown."""
    # Not np.unique, which loads NumPy's masked arrays into a live gateway.
    time_s = np.sort(np.concatenate([part.time_s for part in parts]), kind="stable")
    time_s = time_s[time_s > np.concatenate([[-np.inf], time_s[:-1]])]
    accel_g = np.full((len(time_s), len(sensors), 3), np.nan, np.float32)
    labels = np.full((len(parts), len(time_s)), UNKNOWN, np.int8)
    for part, label in zip(parts, labels, strict=True):
        rows = np.searchsorted(time_s, part.time_s)
        accel_g[rows] = np.fmax(accel_g[rows], part.with_sensors(sensors).accel_g)
        label[rows] = part.label
    highest = labels.max(axis=0)
    agreed = ((labels == highest) | (labels == UNKNOWN)).all(axis=0)
    return Samples(time_s, accel_g, np.where(agreed, highest, UNKNOWN).astype(np.int8), sensors=sensors)

"""A long signal, reduced to what a plot can show without losing a peak."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from glocal.arrays import Floats, Table
from glocal.signals.samples import Samples
from glocal.signals.sensors import in_order


@dataclass(frozen=True, eq=False)
class Envelope(Table):
    """The least and the greatest value from each time to the next. NaN where there was none."""

    time_s: Floats
    low: Floats
    high: Floats

    @classmethod
    def of(cls, time_s: Floats, values: Floats) -> Self:
        return cls(time_s, values, values)

    def coarsened(self, step_s: float) -> "Envelope":
        """A row for each step that holds any."""
        step = self.time_s // step_s
        first = np.flatnonzero(np.append(True, step[1:] != step[:-1])[: len(step)])
        return Envelope(
            self.time_s[first], np.fmin.reduceat(self.low, first), np.fmax.reduceat(self.high, first)
        )


def best_signal(chunks: Iterable[Samples], step_s: float) -> tuple[str, Envelope]:
    """A title and the size of the acceleration in g, which does not depend on a sensor's angle.

    It is that of the lowest sensor that read something for about as long as any, and is empty if none did.
    """
    parts: defaultdict[str, list[Envelope]] = defaultdict(list)
    for samples in chunks:
        size_g = np.sqrt(np.einsum("nsa,nsa->sn", samples.accel_g, samples.accel_g))
        for sensor, own_g in zip(samples.sensors, size_g, strict=True):
            parts[sensor].append(Envelope.of(samples.time_s, own_g).coarsened(step_s))
    signals = {sensor: Envelope.concatenate(parts[sensor]) for sensor in in_order(parts)}
    alive = {sensor: np.count_nonzero(signal.high > 0) for sensor, signal in signals.items()}
    for sensor, signal in signals.items():
        if alive[sensor] >= max(1, 0.9 * max(alive.values())):
            return f"{sensor.replace('_', ' ').capitalize()} signal", signal
    return "No signal", Envelope.of(np.empty(0), np.empty(0))

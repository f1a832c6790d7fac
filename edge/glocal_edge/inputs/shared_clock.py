"""Several live sources on one clock: where each belongs on it, and how long the others wait for it."""

import math
from collections.abc import Sequence

import numpy as np

from glocal.signals.alignment import Aligner
from glocal.signals.samples import RATE_HZ, Samples
from glocal.signals.sensors import Sensors
from glocal_edge.inputs.clock import Arrivals

WAIT_S = 0.5
"""How long the others wait for a source that is late, beyond the signal that it gathers before it sends."""

MAX_WAIT_S = 2.0

TOLERANCE_S = 0.1
"""Arrival times cannot place a source more exactly. Clocks that agree this well are taken as they are."""

JUMP_S = 0.5
"""A source that is further than this from its place is moved there at once, which restarts its window."""

WILD_S = 60.0
"""The same, while no source keeps pace with real time."""

SHORTEST_GAP_S = 0.25


class SharedClock:
    """Starts as the first source's clock, and then runs with the host's.

    A source is moved only for its own drift or delay, never for another's. Replays that are faster than real
    time cannot be placed by their arrival, and keep the places that they started with.
    """

    def __init__(self, arrivals: Sequence[Arrivals]) -> None:
        self.offset_s = math.inf
        """The time.monotonic() instant at which a sample can arrive, less its time on this clock."""

        self._arrivals = arrivals
        self._aligner = Aligner(len(arrivals), 0.0)
        self._shifts_s = [0.0] * len(arrivals)
        self._own_s = [-math.inf] * len(arrivals)
        self._heard_s = [-math.inf] * len(arrivals)
        self._waits_s = [MAX_WAIT_S] * len(arrivals)

    @property
    def reached_s(self) -> list[float]:
        return self._aligner.reached_s

    def push(self, source: int, samples: Samples, batch_s: float, now_s: float) -> None:
        """Add one or more samples at 64 Hz on the source's own clock."""
        arrivals = self._arrivals[source]
        if self.offset_s == math.inf:
            self._aligner = Aligner(len(self._arrivals), float(samples.time_s[0]))
            self.offset_s, self._heard_s = arrivals.offset_s, [now_s] * len(self._arrivals)
        steady = [each.is_steady(now_s) for each in self._arrivals]
        broken = (samples.time_s[-1] - self._own_s[source]) * RATE_HZ > len(samples) + 0.5
        if broken:
            # Arrival times tell only of the newest stretch.
            start = np.flatnonzero(np.diff(samples.time_s, prepend=self._own_s[source]) > 1.5 / RATE_HZ)[-1:]
            if start.any():
                self._aligner.push(source, samples[: start[0]], self._shifts_s[source])
                samples = samples[start[0] :]
            self._place(source, float(samples.time_s[0]), in_real_time=any(steady))
        elif steady[source]:
            self._follow(source)
        self._aligner.push(source, samples, self._shifts_s[source])
        self._own_s[source], self._heard_s[source] = float(samples.time_s[-1]), now_s
        self._waits_s[source] = min(WAIT_S + batch_s, MAX_WAIT_S)
        if not any(steady):
            self.offset_s = arrivals.offset_s - self._shifts_s[source]

    def awaited(self, now_s: float) -> dict[int, float]:
        """The sources that the others still wait for, each with the instant at which they stop."""
        heard_s = self._heard_s
        if any(each.is_steady(now_s) for each in self._arrivals):
            # Also one that is talking, and has fallen behind.
            heard_s = [min(a, b + self.offset_s) for a, b in zip(heard_s, self.reached_s, strict=True)]
        ends_s = (since_s + wait_s for since_s, wait_s in zip(heard_s, self._waits_s, strict=True))
        return {source: end_s for source, end_s in enumerate(ends_s) if end_s > now_s}

    def take(self, until_s: float, sensors: Sensors) -> Samples:
        return self._aligner.take(until_s, sensors)

    def _error_s(self, source: int) -> float:
        return self._arrivals[source].offset_s - self.offset_s - self._shifts_s[source]

    def _place(self, source: int, start_s: float, in_real_time: bool) -> None:
        """A source has begun, or is back after a gap."""
        error_s, is_new = self._error_s(source), self._own_s[source] == -math.inf
        if self._aligner.taken_s == -math.inf and abs(start_s - self._aligner.origin_s) < TOLERANCE_S:
            return  # they began together, and their clocks say so
        if abs(error_s) > (TOLERANCE_S if is_new else JUMP_S if in_real_time else WILD_S):
            earliest_s = self.reached_s[source] + SHORTEST_GAP_S - start_s  # a gap stays a gap
            self._shifts_s[source] = max(self._shifts_s[source] + error_s, earliest_s)

    def _follow(self, source: int) -> None:
        """Drift is made up a sample at a time, which leaves the window whole."""
        error_s = self._error_s(source)
        if abs(error_s) > JUMP_S:
            self._shifts_s[source] += error_s
        elif abs(error_s) > TOLERANCE_S:
            self._shifts_s[source] += math.copysign(1 / RATE_HZ, error_s)

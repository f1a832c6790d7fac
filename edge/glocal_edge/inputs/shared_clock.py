"""Several live sources on one clock: where each belongs on it, and how long the others wait for it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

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
BACKLOG_S = 2.0


@dataclass
class _Place:
    """Where one source stands."""

    arrivals: Arrivals
    shift_s: float = 0.0
    """Its own time plus this is the shared time."""

    own_s: float = -math.inf
    """Its newest sample's own time."""

    heard_s: float = -math.inf
    wait_s: float = MAX_WAIT_S
    resume_s: float = -math.inf
    """Its samples before this shared time are left out, so that a gap or a jump shows as a gap."""


class SharedClock:
    """Starts as the first source's clock, and then runs with the host's.

    A source is moved only for its own drift or delay, never for another's. Replays that are faster than real
    time cannot be placed by their arrival, and keep the places that they started with.
    """

    def __init__(self, arrivals: Sequence[Arrivals]) -> None:
        self.offset_s = math.inf
        """The time.monotonic() instant at which a sample can arrive, less its time on this clock."""

        self._places = [_Place(each) for each in arrivals]
        self._aligner = Aligner(len(arrivals), 0.0)
        self._began_with_backlog = False

    @property
    def reached_s(self) -> list[float]:
        return self._aligner.reached_s

    def push(self, source: int, samples: Samples, batch_s: float, now_s: float) -> None:
        """Add one or more samples at 64 Hz on the source's own clock."""
        place, in_real_time = self._places[source], self._is_in_real_time(now_s)
        if place.own_s == -math.inf:
            self._begin(place, samples, batch_s, now_s)
        elif (samples.time_s[-1] - place.own_s) * RATE_HZ > len(samples) + 0.5:
            # Arrival times tell only of the stretch after the last gap.
            start = np.flatnonzero(np.diff(samples.time_s, prepend=place.own_s) > 1.5 / RATE_HZ)[-1]
            self._add(source, samples[:start])
            samples = samples[start:]
            self._jump_if_off(source, JUMP_S if in_real_time else WILD_S)
        elif place.arrivals.is_steady(now_s):
            self._jump_if_off(source, JUMP_S)
            if (
                abs(error_s := self._error_s(place)) > TOLERANCE_S
            ):  # drift; one sample leaves the window whole
                place.shift_s += math.copysign(1 / RATE_HZ, error_s)
        self._add(source, samples)
        place.own_s, place.heard_s = float(samples.time_s[-1]), now_s
        place.wait_s = min(WAIT_S + batch_s, MAX_WAIT_S)
        if not in_real_time:
            self.offset_s = place.arrivals.offset_s - place.shift_s

    def awaited(self, now_s: float) -> dict[int, float]:
        """The sources that the others still wait for, each with the instant at which they stop."""
        # In real time they also give up on one that is talking, and has fallen behind.
        offset_s = self.offset_s if self._is_in_real_time(now_s) else None
        ends_s = (
            place.wait_s + (place.heard_s if offset_s is None else min(place.heard_s, reached_s + offset_s))
            for place, reached_s in zip(self._places, self.reached_s, strict=True)
        )
        return {source: end_s for source, end_s in enumerate(ends_s) if end_s > now_s}

    def take(self, until_s: float, sensors: Sensors) -> Samples:
        return self._aligner.take(until_s, sensors)

    def _is_in_real_time(self, now_s: float) -> bool:
        return any(place.arrivals.is_steady(now_s) for place in self._places)

    def _error_s(self, place: _Place) -> float:
        return place.arrivals.offset_s - self.offset_s - place.shift_s

    def _begin(self, place: _Place, samples: Samples, batch_s: float, now_s: float) -> None:
        start_s = float(samples.time_s[0])
        if self.offset_s == math.inf:
            self._aligner, self.offset_s = Aligner(len(self._places), start_s), place.arrivals.offset_s
            for each in self._places:
                each.heard_s = now_s
        self._began_with_backlog |= len(samples) / RATE_HZ > BACKLOG_S + 2 * batch_s
        # A backlog's arrival says nothing of when it was measured. Counters that start alike say more.
        started_alike = (
            self._aligner.taken_s == -math.inf and abs(start_s - self._aligner.origin_s) < TOLERANCE_S
        )
        if abs(error_s := self._error_s(place)) > TOLERANCE_S and not (
            started_alike and self._began_with_backlog
        ):
            place.shift_s = error_s

    def _jump_if_off(self, source: int, limit_s: float) -> None:
        place = self._places[source]
        if abs(error_s := self._error_s(place)) > limit_s:
            place.shift_s += error_s
            place.resume_s = self.reached_s[source] + SHORTEST_GAP_S

    def _add(self, source: int, samples: Samples) -> None:
        place = self._places[source]
        if len(samples) and samples.time_s[0] + place.shift_s < place.resume_s:
            samples = samples[samples.time_s + place.shift_s >= place.resume_s]
        if len(samples):
            self._aligner.push(source, samples, place.shift_s)

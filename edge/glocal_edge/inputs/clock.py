"""One rising clock from a counter that wraps and restarts, and how it stands to the host's clock."""

import math
from collections import deque

import numpy as np

from glocal.arrays import Ints
from glocal.signals.samples import MAX_GAP_S, Samples
from glocal.wire.lines import COUNTER_WRAP_US, Readings

MAX_GAP_US = round(MAX_GAP_S * 1e6)
SHORTEST_RESTART_US = 1_000_000
LONGEST_WRAPPED_GAP_US = 5_000_000
LONGEST_DELAY_US = 5_000_000
"""How late a line may arrive before the host's clock is believed over the sender's counter."""

PACE_TOLERANCE_S = 0.1
RECENT_S = 2.5


class DeviceClock:
    """Times samples by the sender's counter, which the delays of a cable or a network do not disturb.

    The counter cannot tell how long it was switched off, so the host's clock measures those gaps.
    """

    def __init__(self) -> None:
        self.gaps = 0
        self.restarts = 0
        self._counter_us = 0
        self._time_us = 0
        self._arrived_s: float | None = None

    def stamp(self, readings: Readings, arrived_s: float) -> Samples:
        """Times for one or more readings that arrived at a time.monotonic() instant, less any repeats."""
        counter_us = readings.counter_us
        if self._arrived_s is None:
            self._time_us = self._counter_us = int(counter_us[0]) - 1
        step_us = counter_us - np.concatenate([[self._counter_us], counter_us[:-1]])
        even = step_us.min() > 0 and step_us.max() <= MAX_GAP_US
        if not even:
            self._mend(step_us, arrived_s)
        time_us = self._time_us + step_us.cumsum()
        self._counter_us, self._time_us, self._arrived_s = int(counter_us[-1]), int(time_us[-1]), arrived_s
        samples = Samples(time_us / 1e6, readings.accel_g, readings.label, sensors=readings.sensors)
        return samples if even else samples[step_us > 0]

    def _mend(self, step_us: Ints, arrived_s: float) -> None:
        """Give each wrap and restart the time that really passed."""
        step_us[(step_us < 0) & (step_us + COUNTER_WRAP_US <= LONGEST_WRAPPED_GAP_US)] += COUNTER_WRAP_US
        restarted = step_us < 0
        step_us[restarted] = SHORTEST_RESTART_US
        if self._arrived_s is not None and step_us[0] > MAX_GAP_US:
            unexplained_us = round((arrived_s - self._arrived_s) * 1e6) - int(step_us.sum())
            if unexplained_us > (0 if restarted[0] else LONGEST_DELAY_US):
                step_us[0] += unexplained_us
        self.gaps += int(np.count_nonzero(step_us > MAX_GAP_US))
        self.restarts += int(np.count_nonzero(restarted))


class Arrivals:
    """When a source's samples reach the host. Delays only add, so the quickest recent arrival tells most."""

    def __init__(self) -> None:
        self.offset_s = math.inf
        """The time.monotonic() instant at which a sample can arrive, less its own time."""

        self.latest_s = -math.inf
        self._newest_s = -math.inf
        self._steady = False
        self._second_s = -math.inf
        self._offsets_s = deque([math.inf], maxlen=4)  # the least in each of the last seconds

    def note(self, time_s: float, arrived_s: float) -> None:
        """The sample for that time has arrived."""
        offsets_s, offset_s = self._offsets_s, arrived_s - time_s
        if arrived_s - self._second_s >= 1:
            self._steady = len(offsets_s) > 1 and abs(offsets_s[-1] - offsets_s[-2]) < PACE_TOLERANCE_S
            self._second_s = arrived_s
            offsets_s.append(offset_s)
        if offset_s < self.offset_s - PACE_TOLERANCE_S:
            self._steady = False
        offsets_s[-1] = min(offsets_s[-1], offset_s)
        self.offset_s, self.latest_s, self._newest_s = min(offsets_s), arrived_s, time_s

    def is_recent(self, now_s: float) -> bool:
        return now_s - self.latest_s < RECENT_S

    def is_steady(self, now_s: float) -> bool:
        """Whether samples are coming at the pace at which they are measured, as a fast replay's do not."""
        return self._steady and self.is_recent(now_s)

    def heard_s(self) -> float:
        """When the newest sample came. It may have lain unread for a while after that."""
        return self._newest_s + self.offset_s if self._steady else self.latest_s

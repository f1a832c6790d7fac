"""One rising clock from a counter that wraps and restarts."""

import numpy as np

from glocal.signals.samples import MAX_GAP_S, Samples
from glocal.wire.lines import COUNTER_WRAP_US, Readings

MAX_GAP_US = round(MAX_GAP_S * 1e6)
SHORTEST_RESTART_US = 1_000_000
LONGEST_WRAPPED_GAP_US = 5_000_000
LONGEST_DELAY_US = 5_000_000
"""How late a line may arrive before the host's clock is believed over the sender's counter."""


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
        if self._arrived_s is None:
            self._time_us = self._counter_us = int(readings.counter_us[0]) - 1
        step_us = np.diff(readings.counter_us, prepend=self._counter_us)
        step_us[(step_us < 0) & (step_us + COUNTER_WRAP_US <= LONGEST_WRAPPED_GAP_US)] += COUNTER_WRAP_US
        restarted = step_us < 0
        step_us[restarted] = SHORTEST_RESTART_US
        if self._arrived_s is not None and step_us[0] > MAX_GAP_US:
            unexplained_us = round((arrived_s - self._arrived_s) * 1e6) - int(step_us.sum())
            if unexplained_us > (0 if restarted[0] else LONGEST_DELAY_US):
                step_us[0] += unexplained_us
        time_us = self._time_us + np.cumsum(step_us)
        self.gaps += int(np.count_nonzero(step_us > MAX_GAP_US))
        self.restarts += int(np.count_nonzero(restarted))
        self._counter_us, self._time_us = int(readings.counter_us[-1]), int(time_us[-1])
        self._arrived_s = arrived_s
        return Samples(time_us / 1e6, readings.accel_g, readings.label)[step_us > 0]

    def time_at(self, monotonic_s: float) -> float | None:
        if self._arrived_s is None:
            return None
        return self._time_us / 1e6 + monotonic_s - self._arrived_s

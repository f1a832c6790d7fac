"""Resampling a live stream whose rate nobody has stated."""

import numpy as np

from glocal.arrays import Floats
from glocal.features.resampling import Resampler
from glocal.samples import MAX_GAP_S, MAX_RATE_HZ, MIN_RATE_HZ, Samples

MEASURE_S = 1.0
MEASURE_STEPS = 500
TOLERANCE = 0.08
"""A sensor's oscillator may be a few percent off its stated rate."""


def measure_rate_hz(steps_s: Floats) -> float:
    """The sampling rate from elapsed time, counting dropped samples and leaving out gaps.

    The median step only tells how many periods each step spans: a coarse counter makes 64 Hz look like 62.5.
    """
    periods = np.rint(steps_s / np.median(steps_s))
    unbroken = periods <= 4
    return float(periods[unbroken].sum() / steps_s[unbroken].sum())


class LiveResampler:
    """Measures the rate all the time, and passes samples on at 64 Hz while that rate is usable.

    The first second is held back until it is measured. That delays no decision, as a window takes four.
    """

    def __init__(self) -> None:
        self.rate_hz: float | None = None
        self.problem: str | None = None
        self._times_s = np.empty(0)
        self._held = Samples.empty()
        self._resampler: Resampler | None = None
        self._resampler_hz = 0.0
        self._newest_s = -np.inf

    def push(self, samples: Samples) -> Samples:
        """Takes samples whose times rise."""
        self._held = Samples.concatenate([self._held, samples])
        self._times_s = np.concatenate([self._times_s, samples.time_s])
        steps_s = np.diff(self._times_s)
        if len(steps_s) >= MEASURE_STEPS or np.minimum(steps_s, MAX_GAP_S).sum() >= MEASURE_S:
            self._times_s = self._times_s[-1:]
            self._follow(measure_rate_hz(steps_s))
        if self.rate_hz is None:
            return Samples.empty()
        samples, self._held = self._held, Samples.empty()
        if self._resampler is None:
            return Samples.empty()
        resampled = self._resampler.push(samples)
        # A new resampler's grid may start just before the old one's ended.
        resampled = resampled[resampled.time_s > self._newest_s]
        self._newest_s = resampled.time_s.max(initial=self._newest_s)
        return resampled

    def _follow(self, rate_hz: float) -> None:
        self.rate_hz, self.problem = rate_hz, None
        if not MIN_RATE_HZ * (1 - TOLERANCE) <= rate_hz <= MAX_RATE_HZ * (1 + TOLERANCE):
            self._resampler = None
            self.problem = (
                f"The sensor's counter gives {rate_hz:.0f} Hz, and detection needs {MIN_RATE_HZ} to "
                f"{MAX_RATE_HZ} Hz. Check that it counts microseconds, and that the baud rate can carry it."
            )
        elif self._resampler is None or abs(rate_hz / self._resampler_hz - 1) > TOLERANCE:
            self._resampler, self._resampler_hz = Resampler(rate_hz), rate_hz

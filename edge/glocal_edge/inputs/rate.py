"""Resampling a live stream whose rate nobody has stated."""

import math
from collections import deque
from collections.abc import Collection
from itertools import pairwise

import numpy as np

from glocal.arrays import Floats
from glocal.signals.resampling import Resampler
from glocal.signals.samples import MAX_GAP_S, MAX_RATE_HZ, MIN_RATE_HZ, Samples

MEASURE_S = 1.0
MEASURE_STEPS = 500
LONG_GAP_S = 0.9
"""After a gap this long, such as a restart, it may be another sensor that is sending."""

LOSS_MEMORY_S = 120.0
OUTAGE_S = 2.5
"""A shorter gap counts as lost samples. In a longer one, the sensor was away."""

TOLERANCE = 0.08
"""A sensor's oscillator may be a few percent off its stated rate."""


def measure_rate_hz(steps_s: Floats) -> float:
    """The sampling rate from elapsed time, counting dropped samples and leaving out gaps.

    The median step only tells how many periods each step spans: a coarse counter makes 64 Hz look like 62.5.
    """
    periods = steps_s / _median(steps_s.tolist())
    unbroken = periods < 4.5
    # Under heavy jitter a long step is no sign of a dropped sample: short ones make up for it.
    jittery = np.count_nonzero(periods < 0.45) > 0.02 * len(periods)
    samples = unbroken.sum() if jittery else np.rint(periods[unbroken]).sum()
    return float(samples / steps_s[unbroken].sum())


def _median(values: Collection[float]) -> float:
    """NumPy's takes twenty times as long on so few, and loads its masked arrays."""
    ordered = sorted(values)
    return (ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2


class LiveResampler:
    """Measures the rate all the time, and passes samples on at 64 Hz while that rate is usable.

    The first second, and that after a long gap, is held back until it is measured. That delays no decision,
    as a window takes four.
    """

    def __init__(self) -> None:
        self.rate_hz: float | None = None
        self.problem: str | None = None
        self.lost_share = 0.0
        self._lost = self._expected = 0.0
        self._times_s = np.empty(0)
        self._held = Samples.empty()
        self._recent_hz: deque[float] = deque(maxlen=3)  # so that one odd second restarts nothing
        self._holding = True
        self._resampler: Resampler | None = None
        self._resampler_hz = 0.0
        self._newest_s = -np.inf

    def push(self, samples: Samples) -> Samples:
        """Takes one or more samples whose times rise."""
        if samples.time_s[-1] - samples.time_s[0] <= LONG_GAP_S:
            return self._advance(samples)
        cuts = np.flatnonzero(np.diff(samples.time_s) > LONG_GAP_S) + 1
        parts = [self._advance(samples[start:stop]) for start, stop in pairwise([0, *cuts, len(samples)])]
        return Samples.concatenate(parts)

    def _advance(self, samples: Samples) -> Samples:
        if not self._holding and (gap_s := float(samples.time_s[0] - self._times_s[-1])) > LONG_GAP_S:
            if gap_s < OUTAGE_S:
                self._count(gap_s, received=1)
            self._holding, self._times_s = True, np.empty(0)
            self._recent_hz.clear()
        self._times_s = np.concatenate([self._times_s, samples.time_s])
        if len(self._times_s) > MEASURE_STEPS or self._times_s[-1] - self._times_s[0] >= MEASURE_S:
            self._measure(np.diff(self._times_s))
        if self._holding or len(self._held):
            self._held = Samples.concatenate([self._held, samples])
            if self._holding:
                return Samples.empty()
            samples, self._held = self._held, Samples.empty()
        if self._resampler is None:
            return Samples.empty()
        resampled = self._resampler.push(samples)
        if len(resampled) and resampled.time_s[0] <= self._newest_s:
            # A new resampler's grid may start just before the old one's ended.
            resampled = resampled[resampled.time_s > self._newest_s]
        if len(resampled):
            self._newest_s = resampled.time_s[-1]
        return resampled

    def _measure(self, steps_s: Floats) -> None:
        if len(steps_s) < MEASURE_STEPS and np.minimum(steps_s, MAX_GAP_S).sum() < MEASURE_S:
            return
        self._holding, self._times_s = False, self._times_s[-1:]
        self._recent_hz.append(measure_rate_hz(steps_s))
        self._follow(_median(self._recent_hz))
        self._count(float(steps_s.sum()), received=len(steps_s))

    def _count(self, span_s: float, received: int) -> None:
        kept, expected = math.exp(-span_s / LOSS_MEMORY_S), span_s * (self.rate_hz or 0)
        self._lost = kept * self._lost + expected - received
        self._expected = kept * self._expected + expected
        self.lost_share = round(max(self._lost / self._expected, 0.0), 3)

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

"""Checking a live sensor's scale against gravity, as a file's is checked."""

from dataclasses import replace

import numpy as np

from glocal.signals.gravity import gravity_fault
from glocal.signals.samples import RATE_HZ, Samples
from glocal_edge.inputs.rate import LONG_GAP_S

EVERY = 4 * RATE_HZ
"""One window, so that the verdict comes with the first score."""

EVIDENCE = 32 * RATE_HZ


class ScaleCheck:
    """Judges each sensor until it has shown gravity for half a minute, and afresh after a long gap."""

    def __init__(self) -> None:
        self.faults: dict[str, str] = {}
        self._recent = Samples.empty()
        self._unjudged = 0
        self._proven: set[str] = set()
        self._newest_s = -np.inf

    def screen(self, samples: Samples) -> Samples:
        """One or more samples at 64 Hz, with nothing left of a sensor whose scale is wrong."""
        if samples.time_s[-1] - self._newest_s - len(samples) / RATE_HZ > LONG_GAP_S:
            self._recent, self._unjudged, self._proven = Samples.empty(), 0, set()
        self._newest_s = samples.time_s[-1]
        if not self._proven.issuperset(samples.sensors):
            self._recent = Samples.concatenate([self._recent, samples])[-EVIDENCE:]
            self._unjudged += len(samples)
            if self._unjudged >= EVERY:
                self._judge()
        if not self.faults:
            return samples
        wrong = np.array([sensor in self.faults for sensor in samples.sensors])
        return replace(samples, accel_g=np.where(wrong[:, None], np.nan, samples.accel_g))

    def _judge(self) -> None:
        self._unjudged, faults = 0, {}
        for at, sensor in enumerate(self._recent.sensors):
            accel_g = self._recent.accel_g[:, at]
            if sensor in self._proven:
                continue
            if fault := gravity_fault(accel_g, RATE_HZ):
                faults[sensor] = self.faults.get(sensor, fault)  # the same words, so that it is logged once
            elif np.count_nonzero(np.abs(np.diff(accel_g, axis=0)).sum(axis=1) > 0) > EVIDENCE * 0.75:
                self._proven.add(sensor)
        self.faults = faults

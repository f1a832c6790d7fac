"""Cutting 64 Hz samples into windows. A live stream and a whole file take the same path."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from glocal.arrays import Floats
from glocal.features.feature_set import HasFeatures
from glocal.features.step import advance, no_past
from glocal.features.windows import HOP, Windows
from glocal.signals.samples import RATE_HZ, UNKNOWN, Samples
from glocal.signals.sensors import Sensors

_BATCH = 128 * HOP  # samples at a time, so that memory stays small and in the cache


class FeatureStream:
    """Gives a row every half second. Until a sensor has worked for 4 s, it does not count as working."""

    def __init__(self, method: HasFeatures) -> None:
        self._features = method.features
        self._sensors: Sensors = ()
        self.restart()

    def restart(self) -> None:
        """Forget the signal so far."""
        self._past = no_past(self._features, len(self._sensors))
        self._waiting_g: Floats = np.empty((len(self._sensors), 3, 0), np.float32)  # less than a hop
        self._newest_s = -np.inf

    def push(self, samples: Samples) -> Windows:
        """The windows that these samples complete."""
        if len(samples) and samples.sensors != self._sensors:
            self._change_sensors(samples.sensors)
        time_s = np.concatenate([[self._newest_s], samples.time_s])
        breaks = np.abs(time_s[1:] - time_s[:-1] - 1 / RATE_HZ) > 0.5 / RATE_HZ
        if 0 < len(breaks) <= _BATCH and not np.count_nonzero(breaks):
            return self._advance(samples)
        cuts = {*range(0, len(samples), _BATCH), *np.flatnonzero(breaks), len(samples)}
        parts = []
        for start, stop in pairwise(sorted(cuts)):
            if breaks[start]:
                self.restart()
            parts.append(self._advance(samples[start:stop]))
        return Windows.concatenate([self._no_windows(), *parts])

    def _change_sensors(self, sensors: Sensors) -> None:
        """Those that stay keep their past. Those that join have read zeros so far, as a dead sensor does."""
        rows = [self._sensors.index(sensor) if sensor in self._sensors else -1 for sensor in sensors]
        self._waiting_g, *self._past = (
            np.concatenate([part, np.zeros((1, *part.shape[1:]), part.dtype)])[rows]
            for part in (self._waiting_g, *self._past)
        )
        self._sensors = sensors

    def _advance(self, samples: Samples) -> Windows:
        self._newest_s = samples.time_s[-1]
        newest = slice(HOP - 1 - self._waiting_g.shape[-1], None, HOP)
        accel_g: Floats = samples.accel_g.transpose(1, 2, 0).astype(np.float32, order="C")
        if self._waiting_g.shape[-1]:
            accel_g = np.concatenate([self._waiting_g, accel_g], axis=-1)
        whole = accel_g.shape[-1] // HOP * HOP
        self._waiting_g = accel_g[..., whole:]
        if whole == 0:
            return self._no_windows()
        features, working, self._past = advance(self._features, accel_g[..., :whole], self._past)
        time_s, label = samples.time_s[newest].copy(), samples.label[newest].copy()
        return Windows(time_s, features, working, label, sensors=self._sensors)

    def _no_windows(self) -> Windows:
        return Windows.empty(len(self._features), self._sensors)


def labelled_windows(chunks: Iterable[Samples], method: HasFeatures) -> Windows:
    """The windows of one 64 Hz recording that are fit for training."""
    return for_training(map(FeatureStream(method).push, chunks), method)


def for_training(parts: Iterable[Windows], method: HasFeatures) -> Windows:
    """Those of a recording's windows that have a label and a working sensor."""
    step = method.features.training_step
    kept, seen = [Windows.empty(len(method.features))], 0
    for windows in parts:
        rows = np.flatnonzero((windows.label != UNKNOWN) & windows.working.any(axis=1))
        kept.append(windows[rows[-seen % step :: step]])
        seen += len(rows)
    return Windows.concatenate(kept)

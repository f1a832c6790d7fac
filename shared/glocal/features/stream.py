"""Cutting 64 Hz samples into windows. A live stream and a whole file take the same path."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np

from glocal.arrays import Floats
from glocal.features.faults import sound_hops
from glocal.features.feature_set import FeatureSet
from glocal.features.spectral import SPECTRAL
from glocal.features.statistics import STATISTICS
from glocal.features.windows import HOP, HOPS_PER_WINDOW, WINDOW, Windows, framed
from glocal.signals.samples import RATE_HZ, UNKNOWN, Samples
from glocal.signals.sensors import Sensors

_BATCH = 256 * HOP  # samples at a time, so that memory stays small and in the cache
_LIMIT_G = 64.0  # beyond any wearable's range; keeps a wild value from overflowing


def _features_of(method: Any) -> FeatureSet:
    if hasattr(method, "features"):
        return method.features  # type: ignore[no-any-return]
    if known := {"spectral-1": SPECTRAL, "statistics-1": STATISTICS}.get(method.feature_set):
        return known

    def describe(window_g: Floats, age: Any, memory: Floats) -> tuple[Floats, Floats]:
        signal = np.concatenate([window_g[0], *window_g[1:, ..., -HOP:]], axis=-1)
        return method.extractor()(signal, age), memory

    return FeatureSet(method.feature_set, {"all": ("",) * method.features_per_sensor}, describe)


class FeatureStream:
    """Gives a row every half second. Until a stretch is 4 s long, no sensor counts as working."""

    def __init__(self, method: Any) -> None:
        self._features = _features_of(method)
        self._sensors: Sensors = ()
        self.restart()

    def restart(self) -> None:
        """Forget the signal so far."""
        self._memory: Floats = np.zeros((len(self._sensors), self._features.memory_size), np.float32)
        self._signal: Floats = np.zeros((len(self._sensors), 3, WINDOW - HOP), np.float32)
        self._streak = np.zeros(len(self._sensors), int)  # sound hops in a row
        self._newest_s = -np.inf

    def push(self, samples: Samples) -> Windows:
        """The windows that these samples complete."""
        if len(samples) and samples.sensors != self._sensors:
            self._sensors = samples.sensors
            self.restart()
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

    def _advance(self, samples: Samples) -> Windows:
        self._newest_s = samples.time_s[-1]
        newest = slice(WINDOW - 1 - self._signal.shape[-1], None, HOP)
        signal = np.concatenate([self._signal, samples.accel_g.transpose(1, 2, 0)], axis=-1)
        count = signal.shape[-1] // HOP - HOPS_PER_WINDOW + 1
        if count == 0:
            self._signal = signal
            return self._no_windows()

        whole = signal[..., : WINDOW + (count - 1) * HOP]
        fresh = whole[..., WINDOW - HOP :]
        sound = sound_hops(fresh.reshape(len(self._sensors), 3, count, HOP)).T
        hops = np.arange(1, count + 1)[:, None]
        streak = hops - np.maximum.accumulate(np.where(sound, -self._streak, hops))
        age = np.maximum(streak - (HOPS_PER_WINDOW - 1), 0)
        np.fmin(np.fmax(fresh, -_LIMIT_G, out=fresh), _LIMIT_G, out=fresh)  # also replaces NaN
        self._signal, self._streak = signal[..., count * HOP :], streak[-1]

        working = age > 0
        features, self._memory = self._features.describe(framed(whole, WINDOW, HOP), age, self._memory)
        features = np.where(working[..., None], features, 0).astype(np.float32, copy=False)
        return Windows(
            samples.time_s[newest].copy(),
            features,
            working,
            samples.label[newest].copy(),
            sensors=self._sensors,
        )

    def _no_windows(self) -> Windows:
        return Windows.empty(len(self._features), self._sensors)


def labelled_windows(chunks: Iterable[Samples], method: Any) -> Windows:
    """The windows of one 64 Hz recording that are fit for training."""
    return for_training(map(FeatureStream(method).push, chunks), method)


def for_training(parts: Iterable[Windows], method: Any) -> Windows:
    """Those of a recording's windows that have a label and a working sensor."""
    step = _features_of(method).training_step
    kept, seen = [Windows.empty(len(_features_of(method)))], 0
    for windows in parts:
        rows = np.flatnonzero((windows.label != UNKNOWN) & windows.working.any(axis=1))
        kept.append(windows[rows[-seen % step :: step]])
        seen += len(rows)
    return Windows.concatenate(kept)

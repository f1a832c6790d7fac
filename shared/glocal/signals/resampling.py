"""Causal resampling to 64 Hz.

Samples are taken to be evenly spaced, and their timestamps only say which of them lies at an output time.
Jitter then bends time a little, where weighting by timestamps would add noise to the signal.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from glocal.arrays import Floats
from glocal.signals.samples import MAX_GAP_S, RATE_HZ, Samples

_LOBES = 3  # of the Lanczos filter, which delays the signal by 47 ms (75 ms at 40 Hz)
_PHASES = 128
# Of a step: a clock that rounds down still puts its sample on the grid. A round number would tie with it.
_SLACK = 0.2501
_FEWEST_A_SECOND = 32  # fewer samples cannot carry 16 Hz, however well the gaps are bridged


class Resampler:
    """Puts a stream on an exact grid. The result does not depend on how the stream is cut."""

    def __init__(self, rate_hz: float, to_hz: int = RATE_HZ) -> None:
        # Rounded, so that a slightly different estimate of the rate changes nothing.
        self._rate_hz = round(rate_hz)
        self._to_hz = to_hz
        self._taps = _lanczos_taps(self._rate_hz / to_hz)
        self._back = np.arange(1 - self._taps.shape[1], 1)
        self._hold = int(MAX_GAP_S * self._rate_hz)
        self._tail = Samples.empty()
        self._seen_s: Floats = np.empty(0)
        self._origin_s = 0.0
        self._emitted = 0

    def push(self, samples: Samples) -> Samples:
        """The grid points that these samples complete."""
        previous_s = self._tail.time_s[-1:] if len(self._tail) else [-np.inf]
        steps_s = samples.time_s - np.concatenate([previous_s, samples.time_s])[:-1]
        if len(samples) and steps_s.min() >= 0 and steps_s.max() * self._rate_hz < 1.5:
            return self._advance(samples, has_drops=False)
        restarts = (steps_s > MAX_GAP_S + 1e-6) | (steps_s < 0)
        parts = [Samples.empty(samples.sensors)]
        for start, stop in pairwise(sorted({0, *np.flatnonzero(restarts), len(samples)})):
            if restarts[start]:
                self._tail = samples[np.full(self._taps.shape[1], start)]
                self._seen_s = np.full(_FEWEST_A_SECOND, samples.time_s[start])
                self._origin_s, self._emitted = float(samples.time_s[start]), 0
            parts.append(self._advance(samples[start:stop], has_drops=True))
        return Samples.concatenate(parts)

    def _advance(self, samples: Samples, has_drops: bool) -> Samples:
        """A live gateway calls this twice a second on a few samples, so each NumPy call counts."""
        seen_s = np.concatenate([self._seen_s, samples.time_s])
        self._seen_s = seen_s[-_FEWEST_A_SECOND:]
        if (spans_s := samples.time_s - seen_s[: len(samples)]).max() > 1:
            samples = replace(samples, accel_g=np.where(spans_s[:, None, None] > 1, np.nan, samples.accel_g))

        width = self._taps.shape[1]
        known = Samples.concatenate([self._tail, samples])
        if has_drops:
            known = _fill_dropped(known, self._rate_hz)
        self._tail = known[-(width + self._hold + 2) :]

        slack_s = _SLACK / self._rate_hz
        reached = int((float(known.time_s[-1]) + slack_s - self._origin_s) * self._to_hz) + 1
        time_s = self._origin_s + np.arange(self._emitted, reached, dtype=float) / self._to_hz
        self._emitted = reached

        after = width + known.time_s[width:-1].searchsorted(time_s - slack_s)
        position = after - np.minimum(np.maximum((known.time_s[after] - time_s) * self._rate_hz, 0), 1)
        newest = (position + _SLACK).astype(int)
        accel_g = _hold_missing(known.accel_g, self._hold)
        if self._rate_hz == self._to_hz:
            return Samples(time_s, accel_g[newest], known.label[newest], sensors=known.sensors)
        whole, phase = np.divmod(np.rint(position * _PHASES).astype(int), _PHASES)
        history = accel_g.reshape(len(accel_g), -1).take(whole[:, None] + self._back, axis=0)
        filtered = (self._taps[phase, None] @ history).reshape(len(time_s), *accel_g.shape[1:])
        return Samples(time_s, filtered, known.label[newest], sensors=known.sensors)


def resample(chunks: Iterable[Samples], rate_hz: float) -> Iterator[Samples]:
    """A whole recording at 64 Hz, chunk by chunk."""
    return map(Resampler(rate_hz).push, chunks)


def _lanczos_taps(ratio: float) -> Floats:
    """A low-pass filter at half the lower of the two rates, for each fractional position: (phases, taps)."""
    stretch = max(1.0, ratio)
    radius = int(np.ceil(_LOBES * stretch))
    offset = (np.arange(1 - radius, radius + 1) - np.arange(_PHASES)[:, None] / _PHASES) / stretch
    taps = np.sinc(offset) * np.sinc(offset / _LOBES) * (np.abs(offset) < _LOBES)
    return np.asarray(taps / taps.sum(axis=1, keepdims=True), np.float32)


def _fill_dropped(samples: Samples, rate_hz: int) -> Samples:
    """Draw a straight line through the places of dropped samples."""
    parts = np.rint(np.diff(samples.time_s) * rate_hz).astype(int)
    if parts.max() <= 1:
        return samples
    places = np.concatenate([[0], np.cumsum(parts.clip(min=1))])
    position = np.interp(np.arange(places[-1] + 1), places, np.arange(len(samples)))
    before, after, share = samples[position.astype(int)], samples[np.ceil(position).astype(int)], position % 1
    return Samples(
        before.time_s + share * (after.time_s - before.time_s),
        before.accel_g + share[:, None, None].astype(np.float32) * (after.accel_g - before.accel_g),
        before.label,
        sensors=samples.sensors,
    )


def _hold_missing(accel_g: Floats, limit: int) -> Floats:
    """Repeat an axis's last value over up to `limit` samples that lack it."""
    if not math.isnan(accel_g.max(initial=0)):
        return accel_g
    missing = np.isnan(accel_g)
    if not (missing[1:] & ~missing[:-1]).any():
        return accel_g
    rows = np.arange(len(accel_g))[:, None, None]
    last_seen = np.maximum.accumulate(np.where(missing, 0, rows))
    return np.take_along_axis(accel_g, np.where(rows - last_seen <= limit, last_seen, rows), axis=0)

"""Several files, each with its own sensors and rate, as one stream of samples."""

from collections.abc import Iterator, Sequence

import numpy as np

from glocal.arrays import Floats
from glocal.errors import InputError
from glocal.recordings.track import Track
from glocal.samples import MAX_GAP_S, SENSORS, UNKNOWN, Samples

GRID_ROWS = 8192

TOUCH_S = 1e-6
"""Times this close are the same time."""


def join(tracks: Sequence[Track]) -> Iterator[Samples]:
    """Every track on an even grid at the first one's rate, from the earliest sample to the latest.

    The first is the fastest, so nothing aliases. A sensor is NaN wherever its own file has a gap, and the
    others carry on. Where the files' labels disagree, the label is unknown.
    """
    rate_hz = tracks[0].clock.rate_hz
    readers = [_Reader(track) for track in tracks]
    origin_s = readers[0].next_s(-np.inf)
    after_s, overlapped = -np.inf, False
    while (start_s := min(reader.next_s(after_s) for reader in readers)) < np.inf:
        first = np.ceil((max(start_s - MAX_GAP_S, after_s + 0.5 / rate_hz) - origin_s) * rate_hz)
        time_s = origin_s + (first + np.arange(GRID_ROWS)) / rate_hz
        accel_g = np.full((GRID_ROWS, len(SENSORS), 3), np.nan, np.float32)
        labels = np.full((len(readers), GRID_ROWS), UNKNOWN, np.int8)
        covering = np.zeros(GRID_ROWS, int)
        for reader, label in zip(readers, labels, strict=True):
            rows, samples = reader.at(time_s)
            accel_g[rows] = np.fmax(accel_g[rows], samples.accel_g)
            label[rows] = samples.label
            covering[rows] += 1
        highest = labels.max(axis=0)
        agreed = ((labels == highest) | (labels == UNKNOWN)).all(axis=0)
        after_s, overlapped = time_s[-1], overlapped or covering.max() > 1
        if covering.any():
            yield Samples(time_s, accel_g, np.where(agreed, highest, UNKNOWN).astype(np.int8))[covering > 0]
    if not overlapped:
        names = " and ".join(str(track.layout.source) for track in tracks)
        raise InputError(f"{names} share no time. Correct their offsets, or give them different visits.")


class _Reader:
    """A track's samples around the part of the grid that is being filled."""

    def __init__(self, track: Track) -> None:
        self._source = track.layout.source
        self._chunks = track.chunks()
        self._held = Samples.empty()

    def next_s(self, after_s: float) -> float:
        """The time of the first sample past `after_s`, or infinity."""
        self._read_past(after_s)
        later_s = self._held.time_s[self._held.time_s > after_s]
        return float(later_s[0]) if len(later_s) else np.inf

    def at(self, time_s: Floats) -> tuple[np.ndarray, Samples]:
        """Which of these rising times the track covers, and its samples interpolated there."""
        self._read_past(time_s[-1] + TOUCH_S)
        held = self._held
        before = np.searchsorted(held.time_s, time_s + TOUCH_S, side="right") - 1
        self._held = held[max(before[-1], 0) :]
        after = np.minimum(before + 1, len(held) - 1)
        since_s, span_s = time_s - held.time_s[before], held.time_s[after] - held.time_s[before]
        exact = np.abs(since_s) <= TOUCH_S
        rows = np.flatnonzero((before >= 0) & (exact | ((span_s > 0) & (span_s <= MAX_GAP_S))))
        left, right = held[before[rows]], held[np.where(exact, before, after)[rows]]
        weight = (since_s[rows] / np.maximum(span_s[rows], TOUCH_S)).astype(np.float32)
        accel_g = left.accel_g + weight[:, None, None] * (right.accel_g - left.accel_g)
        return rows, Samples(time_s[rows], accel_g, left.label)

    def _read_past(self, time_s: float) -> None:
        while not len(self._held) or self._held.time_s[-1] <= time_s:
            chunk = next(self._chunks, None)
            if chunk is None:
                return
            self._held = Samples.concatenate([self._held, chunk])
            for row in np.flatnonzero(np.diff(self._held.time_s) < 0)[:1]:
                raise InputError(
                    f"{self._source}: time steps back at {self._held.time_s[row]:.3f} s, so it cannot be "
                    "joined with other files. Split it there into two visits."
                )

"""Several files, each with its own sensors and rate, as one stream of samples at 64 Hz."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from glocal.errors import InputError
from glocal.recordings.track import Track
from glocal.signals.resampling import resample
from glocal.signals.samples import RATE_HZ, UNKNOWN, Samples
from glocal.signals.sensors import V1_SENSORS

ROUNDING = 0.49
"""Not a half: a file that is exactly half a step out must round the same way at every sample."""


def join(tracks: Sequence[Track]) -> Iterator[Samples]:
    """From the earliest sample to the latest. A sensor is NaN where its own file has none."""
    origin_s = float(next(tracks[0].chunks()).time_s[0])
    streams = [_on_grid(track, origin_s) for track in tracks]
    held = [next(stream) for stream in streams]
    overlapped = False
    while any(held):
        reached_s = min(part.time_s[-1] for part in held if part)
        ready = [part[part.time_s <= reached_s] for part in held]
        merged = _merge(ready)
        overlapped = overlapped or len(merged) < sum(map(len, ready))
        yield merged
        held = [
            part[len(used) :] or next(stream, Samples.empty())
            for part, used, stream in zip(held, ready, streams, strict=True)
        ]
    if not overlapped:
        names = " and ".join(str(track.layout.source) for track in tracks)
        raise InputError(f"{names} share no time. Correct their offsets, or give them different visits.")


def _on_grid(track: Track, origin_s: float) -> Iterator[Samples]:
    """Resampled, and moved by up to half a step onto the shared grid. No chunk is empty."""
    latest_s = -np.inf
    for chunk in filter(len, resample(replace(track, shift_s=0.0).chunks(), track.clock.rate_hz)):
        time_s = origin_s + np.floor((chunk.time_s + track.shift_s - origin_s) * RATE_HZ + ROUNDING) / RATE_HZ
        if (back := np.diff(time_s, prepend=latest_s) < 0).any():
            raise InputError(
                f"{track.layout.source}: time steps back to {time_s[back][0] - track.shift_s:.2f} s, so it "
                "cannot be joined with other files. Split it there into two visits."
            )
        latest_s = time_s[-1]
        yield replace(chunk, time_s=time_s)


def _merge(parts: list[Samples]) -> Samples:
    """Each part has sensors of its own. Where their labels disagree, the label is unknown."""
    time_s = np.unique(np.concatenate([part.time_s for part in parts]))
    accel_g = np.full((len(time_s), len(V1_SENSORS), 3), np.nan, np.float32)
    labels = np.full((len(parts), len(time_s)), UNKNOWN, np.int8)
    for part, label in zip(parts, labels, strict=True):
        rows = np.searchsorted(time_s, part.time_s)
        accel_g[rows] = np.fmax(accel_g[rows], part.accel_g)
        label[rows] = part.label
    highest = labels.max(axis=0)
    agreed = ((labels == highest) | (labels == UNKNOWN)).all(axis=0)
    return Samples(time_s, accel_g, np.where(agreed, highest, UNKNOWN).astype(np.int8))

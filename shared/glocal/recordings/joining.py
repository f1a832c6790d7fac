"""Several files, each with its own sensors and rate, as one stream of samples at 64 Hz."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from glocal.errors import InputError
from glocal.recordings.track import Track
from glocal.signals.alignment import Aligner
from glocal.signals.resampling import resample
from glocal.signals.samples import Samples


def join(tracks: Sequence[Track]) -> Iterator[Samples]:
    """Every track's sensors, from the earliest sample to the latest. Each is NaN where its file has none."""
    aligner = Aligner(len(tracks), origin_s=float(next(tracks[0].chunks()).time_s[0]))
    unread = dict(enumerate(map(_rising, tracks)))
    read = joined = 0
    while unread:
        behind = min(unread, key=aligner.reached_s.__getitem__)
        if chunk := next(unread[behind], None):
            aligner.push(behind, chunk, tracks[behind].shift_s)
            read += len(chunk)
        else:
            del unread[behind]
        if samples := aligner.take(min((aligner.reached_s[at] for at in unread), default=np.inf)):
            joined += len(samples)
            yield samples
    if joined >= read:
        names = " and ".join(str(track.source) for track in tracks)
        raise InputError(f"{names} share no time. Correct their offsets, or give them different visits.")


def _rising(track: Track) -> Iterator[Samples]:
    """At 64 Hz on the file's own clock. No chunk is empty."""
    latest_s = -np.inf
    for chunk in filter(len, resample(replace(track, shift_s=0.0).chunks(), track.clock.rate_hz)):
        if (back := np.diff(chunk.time_s, prepend=latest_s) < 0).any():
            raise InputError(
                f"{track.source}: time steps back to {chunk.time_s[back][0]:.2f} s, so it "
                "cannot be joined with other files. Split it there into two visits."
            )
        latest_s = chunk.time_s[-1]
        yield chunk

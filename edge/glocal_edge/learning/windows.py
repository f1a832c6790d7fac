"""The wearer's labelled windows, computed from the store."""

import math
from collections.abc import Iterator

import numpy as np

from glocal.database import Database
from glocal.features.stream import labelled_windows
from glocal.features.windows import HOP_S, Windows
from glocal.methods import Method
from glocal.samples import Samples
from glocal_edge.store.labels import labelled_seconds, read_intervals
from glocal_edge.store.recordings import list_recordings, read_samples

LEAD_IN_S = 1200.0
"""Features remember a minute or so, and no trace of what came this long before a label."""

MAX_WINDOWS = 43_200
"""Six hours. Past that every second or third is kept, at little loss: neighbours overlap by 7/8."""


def stored_windows(db: Database, method: Method) -> Windows:
    """Those fit for training, recording by recording, in time order."""
    with db.transaction(write=False):
        every = max(1, math.ceil(labelled_seconds(db)[0] / HOP_S / MAX_WINDOWS))
        parts = [
            labelled_windows(_around_labels(db, recording.id), method, every)
            for recording in list_recordings(db)
            if recording.labelled_s
        ]
    return Windows.concatenate([Windows.empty(method.features_per_sensor), *parts])


def _around_labels(db: Database, recording: int) -> Iterator[Samples]:
    """A service records for weeks, of which a visit's hour is labelled."""
    intervals = read_intervals(db, recording)
    apart = np.flatnonzero(intervals.start_s[1:] - intervals.end_s[:-1] > 2 * LEAD_IN_S)
    for first, last in zip([0, *apart + 1], [*apart, -1], strict=True):
        yield from read_samples(db, recording, intervals.start_s[first] - LEAD_IN_S, intervals.end_s[last])

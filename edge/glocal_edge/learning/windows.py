"""The wearer's labelled windows, computed from the store in bounded time and memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Final

import numpy as np

from glocal.arrays import Bools, Ints
from glocal.features.stream import labelled_windows
from glocal.features.windows import Windows
from glocal.methods import Method
from glocal.programs.database import Database
from glocal.recordings.intervals import Intervals
from glocal.signals.samples import FREEZE
from glocal_edge.store.blocks import TOLERANCE_S
from glocal_edge.store.labels import read_intervals
from glocal_edge.store.recordings import list_recordings, read_samples

MAX_TRAINING_S: Final = 2 * 3600
"""Of labelled time. A store with more gives a sample of this size, spread over all of it."""

PIECE_S: Final = 300
"""The sample is of unbroken pieces, because the wearer's threshold is chosen by playing the cue rule."""

MIN_FROZEN_SHARE: Final = 0.25
"""Of the sample's pieces hold a freeze, if that many do, so that rare freezes are not sampled away."""

# Features remember a minute or so. After the longer lead-in, no trace of its start is left in a float32.
LEAD_IN_S: Final = 1200
PIECE_LEAD_IN_S: Final = 120


@dataclass(frozen=True)
class _Span:
    recording: int
    start_s: float
    end_s: float
    lead_in_s: float


def stored_windows(db: Database, method: Method) -> Windows:
    """Those fit for training, recording by recording, in time order."""
    with db.transaction(write=False):
        recordings = [recording for recording in list_recordings(db) if recording.labelled_s]
        labels = {recording.id: read_intervals(db, recording.id) for recording in recordings}
        labelled_s = sum(recording.labelled_s for recording in recordings)
        spans = (
            _visits(labels) if labelled_s <= MAX_TRAINING_S else _sample(labels, MAX_TRAINING_S / labelled_s)
        )
        parts = [_windows_in(db, span, method) for span in spans]
    return Windows.concatenate([Windows.empty(method.features_per_sensor), *parts])


def _windows_in(db: Database, span: _Span, method: Method) -> Windows:
    samples = read_samples(db, span.recording, span.start_s - span.lead_in_s, span.end_s)
    windows = labelled_windows(samples, method)
    start, stop = np.searchsorted(windows.time_s + TOLERANCE_S, [span.start_s, span.end_s])
    return windows[np.arange(start, stop)]  # a copy, which lets the lead-in go


def _visits(labels: dict[int, Intervals]) -> Iterator[_Span]:
    """All labelled time. A service records for weeks, of which an hour here and there is labelled."""
    for recording, intervals in labels.items():
        apart = np.flatnonzero(intervals.start_s[1:] - intervals.end_s[:-1] > LEAD_IN_S)
        for first, last in zip([0, *apart + 1], [*apart, -1], strict=True):
            yield _Span(recording, intervals.start_s[first], intervals.end_s[last], LEAD_IN_S)


def _sample(labels: dict[int, Intervals], share: float) -> Iterator[_Span]:
    holds_freeze: dict[tuple[int, int], bool] = {}
    for recording, intervals in labels.items():
        for start_s, end_s, label in zip(intervals.start_s, intervals.end_s, intervals.label, strict=True):
            for piece in range(int(start_s // PIECE_S), int(np.ceil(end_s / PIECE_S))):
                holds_freeze[recording, piece] = holds_freeze.get((recording, piece)) or label == FREEZE
    pieces, frozen = list(holds_freeze), np.array(list(holds_freeze.values()))

    count = round(share * len(pieces))
    with_freeze = min(frozen.sum(), round(count * max(frozen.mean(), MIN_FROZEN_SHARE)))
    for place in sorted([*_spread(frozen, with_freeze), *_spread(~frozen, count - with_freeze)]):
        recording, piece = pieces[place]
        yield _Span(recording, piece * PIECE_S, (piece + 1) * PIECE_S, PIECE_LEAD_IN_S)


def _spread(eligible: Bools, count: int) -> Ints:
    """Evenly spaced places, the newest among them."""
    places = np.flatnonzero(eligible)
    return np.asarray(places[np.linspace(len(places) - 1, 0, min(count, len(places))).round().astype(int)])

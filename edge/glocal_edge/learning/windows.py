"""The wearer's labelled windows, computed from the store in bounded time and memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Final

import numpy as np

from glocal.arrays import Bools, Ints
from glocal.features.feature_set import FeatureSet
from glocal.features.stream import labelled_windows
from glocal.features.windows import WINDOW_S, Windows
from glocal.methods import Method
from glocal.programs.database import Database
from glocal.signals.intervals import Intervals
from glocal.signals.samples import EVERYDAY, FREEZE
from glocal.signals.sensors import MAX_SENSORS, in_order
from glocal_edge.store.blocks import BLOCK_S, TOLERANCE_S
from glocal_edge.store.labels import read_intervals, total_s
from glocal_edge.store.recordings import list_recordings, read_samples

MAX_TRAINING_S: Final = 2 * 3600
"""Of labelled time. A store with more gives a sample of this size, spread over all of it."""

EVERYDAY_SHARE: Final = 0.25
"""Of the sample is everyday life, if there is enough of both kinds. Days of it must not crowd out a visit."""

PIECE_S: Final = 300
"""The sample is of unbroken pieces, because the wearer's threshold is chosen by playing the cue rule."""

MIN_FROZEN_SHARE: Final = 0.25
"""Of the sample's pieces hold a freeze, if that many do, so that rare freezes are not sampled away."""


@dataclass(frozen=True)
class _Span:
    recording: int
    start_s: float
    end_s: float
    lead_in_s: float


def stored_windows(db: Database, method: Method) -> Windows:
    """Those fit for training, recording by recording, in time order."""
    with db.transaction(write=False):
        labels = {each.id: found for each in list_recordings(db) if len(found := read_intervals(db, each.id))}
        labelled_s = sum(map(total_s, labels.values()))
        features = method.features
        spans = (
            _visits(labels, features)
            if labelled_s <= MAX_TRAINING_S
            else _sample(labels, features, labelled_s)
        )
        parts = [_windows_in(db, span, method) for span in spans]
    return _most_used_sensors(Windows.concatenate([Windows.empty(len(features)), *parts]))


def _most_used_sensors(windows: Windows) -> Windows:
    """Over many visits a wearer may have had more sensors than an upload can name. The least used go."""
    if len(windows.sensors) <= MAX_SENSORS:
        return windows
    most_used = np.argsort(-windows.working.sum(axis=0), kind="stable")[:MAX_SENSORS]
    kept = windows.with_sensors(in_order(windows.sensors[place] for place in most_used))
    return kept[np.flatnonzero(kept.working.any(axis=1))]


def _windows_in(db: Database, span: _Span, method: Method) -> Windows:
    samples = read_samples(db, span.recording, span.start_s - span.lead_in_s, span.end_s)
    windows = labelled_windows(samples, method)
    start, stop = np.searchsorted(windows.time_s + TOLERANCE_S, [span.start_s, span.end_s])
    return windows[np.arange(start, stop)]  # a copy, which lets the lead-in go


def _visits(labels: dict[int, Intervals], features: FeatureSet) -> Iterator[_Span]:
    """All labelled time. A service records for weeks, of which an hour here and there is labelled."""
    lead_in_s = max(features.past_s, BLOCK_S)
    for recording, intervals in labels.items():
        apart = np.flatnonzero(intervals.start_s[1:] - intervals.end_s[:-1] > lead_in_s)
        for first, last in zip([0, *apart + 1], [*apart, -1], strict=True):
            yield _Span(recording, intervals.start_s[first], intervals.end_s[last], lead_in_s)


def _sample(labels: dict[int, Intervals], features: FeatureSet, labelled_s: float) -> Iterator[_Span]:
    kinds_in: dict[tuple[int, int], set[int]] = {}
    for recording, intervals in labels.items():
        for start_s, end_s, label in zip(intervals.start_s, intervals.end_s, intervals.label, strict=True):
            for piece in range(int(start_s // PIECE_S), int(np.ceil(end_s / PIECE_S))):
                kinds_in.setdefault((recording, piece), set()).add(int(label))
    pieces = list(kinds_in)
    frozen = np.array([FREEZE in kinds for kinds in kinds_in.values()])
    everyday = np.array([kinds == {EVERYDAY} for kinds in kinds_in.values()])

    count = round(MAX_TRAINING_S / labelled_s * len(pieces))
    of_trials = min((~everyday).sum(), count - min(everyday.sum(), round(count * EVERYDAY_SHARE)))
    frozen_share = max(frozen.sum() / max((~everyday).sum(), 1), MIN_FROZEN_SHARE)
    with_freeze = min(frozen.sum(), round(of_trials * frozen_share))
    chosen = [
        *_spread(frozen, with_freeze),
        *_spread(~frozen & ~everyday, of_trials - with_freeze),
        *_spread(everyday, count - of_trials),
    ]
    for place in sorted(chosen):
        recording, piece = pieces[place]
        yield _Span(recording, piece * PIECE_S, (piece + 1) * PIECE_S, max(features.settle_s, WINDOW_S))


def _spread(eligible: Bools, count: int) -> Ints:
    """Evenly spaced places, the newest among them."""
    places = np.flatnonzero(eligible)
    return np.asarray(places[np.linspace(len(places) - 1, 0, min(count, len(places))).round().astype(int)])

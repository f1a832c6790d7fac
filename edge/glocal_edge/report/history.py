"""Each stored recording as spans of time: what was heard, watched, detected, cued and labelled."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Final

import numpy as np

from glocal.features.faults import sound_hops
from glocal.features.windows import HOP
from glocal.programs.console import progress
from glocal.programs.database import Database
from glocal.reports.spans import Spans, joined, spans_of
from glocal.signals.samples import FREEZE, Samples
from glocal.signals.sensors import V1_SENSORS
from glocal_edge.store.decisions import (
    NOT_WORN_S,
    Trace,
    list_episodes,
    movement_mg,
    not_worn,
    read_trace,
    trace_days,
)
from glocal_edge.store.labels import read_intervals
from glocal_edge.store.recordings import StoredRecording, list_recordings, read_samples

DAY_S: Final = 86_400
CLOCK_SLACK_S: Final = 300
"""Dates that disagree by more than this are in doubt."""

_LAST_DATE_S = 2**32


@dataclass(frozen=True, eq=False)
class History:
    recording: StoredRecording

    dated: bool
    """Whether its times are Unix seconds. If not, they are on the recording's own clock."""

    shift_s: float
    """From the recording's clock to these times."""

    doubtful: bool
    """Whether its date may be wrong, or its time counted twice."""

    spans: dict[str, Spans]
    """By kind. `not_working`, `not_worn`, `unscored` and `monitored` together make `recorded`."""

    @property
    def extent(self) -> Spans:
        """Labels can outlast the decisions in a full store."""
        return joined([self.spans["recorded"], self.spans["labelled"]])


def read_histories(db: Database) -> list[History]:
    """Those of the recordings that hold anything. No read is long, so the service is never held up."""
    recordings = list_recordings(db)
    found = [(recording, _spans(db, recording)) for recording in progress(recordings, "Reading")]
    found = [(recording, spans) for recording, spans in found if len(spans["recorded"])]
    extents = {
        recording.id: recording.start_utc + spans["recorded"][[0, -1], [0, 1]]
        for recording, spans in found
        if recording.start_utc is not None
    }
    dates = {
        number: (first, last) for number, (first, last) in extents.items() if 0 < first < last < _LAST_DATE_S
    }
    doubtful = _doubtful(db, recordings, dates)
    histories = []
    for recording, spans in found:
        shift_s = (recording.start_utc or 0.0) if recording.id in dates else 0.0
        shifted = {kind: own + shift_s for kind, own in spans.items()}
        histories.append(
            History(recording, recording.id in dates, shift_s, recording.id in doubtful, shifted)
        )
    return histories


def file_trace(db: Database, recording: int, start_s: float = -np.inf, end_s: float = np.inf) -> Trace:
    """The sensors' health in a learnt file. The service never watched it, so it has no scores."""
    parts = [_unscored(samples) for samples in read_samples(db, recording, start_s, end_s)]
    return Trace.concatenate([_unscored(Samples.empty(V1_SENSORS)), *parts])


def _unscored(samples: Samples) -> Trace:
    hops = len(samples) // HOP
    whole = samples[: hops * HOP].with_sensors(V1_SENSORS)
    working = sound_hops(whole.accel_g.transpose(1, 2, 0).reshape(len(V1_SENSORS), 3, hops, HOP)).T
    never, movement = np.zeros(hops, bool), np.full(hops, movement_mg(samples) if hops else 0)
    unknown = np.full(hops, np.nan)
    return Trace(whole.time_s[::HOP].copy(), unknown, never, never, working, movement, unknown)


def _spans(db: Database, recording: StoredRecording) -> dict[str, Spans]:
    days = list(_days(db, recording))
    labels = read_intervals(db, recording.id)
    labelled = np.column_stack([labels.start_s, labels.end_s])
    return {
        **{kind: joined(day[kind] for day in days) for kind in days[0]},
        "labelled": joined([labelled]),
        "labelled_frozen": joined([labelled[labels.label == FREEZE]]),
    }


def _days(db: Database, recording: StoredRecording) -> Iterator[dict[str, Spans]]:
    """A day of decisions at a time, with enough on each side to tell whether a spell of stillness is long."""
    if not recording.live:
        yield _classified(file_trace(db, recording.id), -np.inf, np.inf)
        return
    for day in trace_days(db, recording.id) or [0]:
        start_s, end_s = day * DAY_S, (day + 1) * DAY_S
        trace = read_trace(db, recording.id, start_s - 2 * NOT_WORN_S, end_s + 2 * NOT_WORN_S)
        yield _classified(trace, start_s, end_s)


def _classified(trace: Trace, start_s: float, end_s: float) -> dict[str, Spans]:
    trace = trace.with_sensors(V1_SENSORS)
    inside = (trace.time_s >= start_s) & (trace.time_s < end_s)
    working = trace.working.any(axis=1)
    worn = working & ~not_worn(trace)
    monitored = worn & ~np.isnan(trace.score)
    kinds = {
        "recorded": inside,
        "not_working": ~working,
        "not_worn": working & ~worn,
        "unscored": worn & ~monitored,
        "monitored": monitored,
        "frozen": monitored & trace.detected,
        "cued": trace.sounded,
        **{f"{sensor}_working": trace.working[:, place] for place, sensor in enumerate(V1_SENSORS)},
    }
    return {kind: spans_of(trace.time_s, holds & inside) for kind, holds in kinds.items()}


def _doubtful(
    db: Database, recordings: list[StoredRecording], dates: dict[int, tuple[float, float]]
) -> set[int]:
    """A Pi may boot days behind, and a replay outruns the wall clock."""
    by_id = {recording.id: recording for recording in recordings}
    doubtful = {
        number
        for number, (_, last_s) in dates.items()
        if not by_id[number].clock_synchronised or last_s > time.time() + CLOCK_SLACK_S
    }
    for number, episode in list_episodes(db):
        if number in dates and episode.clock_synchronised:
            dated_s = (by_id[number].start_utc or 0) + episode.start_s
            if abs(dated_s - episode.utc) > CLOCK_SLACK_S:
                doubtful.add(number)
    for (one, (first_s, last_s)), (other, (start_s, end_s)) in combinations(dates.items(), 2):
        if min(last_s, end_s) - max(first_s, start_s) > CLOCK_SLACK_S:
            doubtful |= {one, other}
    return doubtful

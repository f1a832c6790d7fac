"""Each stored recording as spans of time: what was heard, worn, watched, detected, cued and labelled."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Final

import numpy as np

from glocal.arrays import runs
from glocal.detection.episodes import Stretches
from glocal.detection.wear import not_worn
from glocal.features.windows import HOP_S
from glocal.programs.console import progress
from glocal.programs.database import Database
from glocal.signals.samples import FREEZE
from glocal.signals.spans import NO_SPANS, Spans, joined, lengths_s, seconds_between
from glocal_edge.report.traces import Observed, observe
from glocal_edge.store.decisions import list_episodes
from glocal_edge.store.labels import read_intervals
from glocal_edge.store.recordings import StoredRecording, list_recordings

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

    episodes: Stretches
    """Those of `spans["frozen"]`, each with its confidence."""

    @property
    def extent(self) -> Spans:
        """Labels can outlast the decisions in a full store."""
        return joined([self.spans["recorded"], self.spans["labelled"]])

    def listed(
        self, start_s: float = -np.inf, end_s: float = np.inf
    ) -> Iterator[tuple[float, float, float, bool]]:
        """Of each episode that began then: its start, length and confidence, and whether it was cued."""
        found = self.episodes[(self.episodes.start_s >= start_s) & (self.episodes.start_s < end_s)]
        cued = seconds_between(self.spans["cued"], found.start_s, found.end_s) > 0
        columns = found.start_s, lengths_s(found.spans), found.confidence, cued
        return zip(*(column.tolist() for column in columns), strict=True)


def read_histories(db: Database) -> list[History]:
    """Those of the recordings that hold anything. No read is long, so the service is never held up."""
    recordings = list_recordings(db)
    observed = {recording: observe(db, recording) for recording in progress(recordings, "Reading")}
    observed = {recording: own for recording, own in observed.items() if len(own.spans["recorded"])}
    extents = {
        recording.id: recording.start_utc + own.spans["recorded"][[0, -1], [0, 1]]
        for recording, own in observed.items()
        if recording.start_utc is not None
    }
    dates = {
        number: (first, last) for number, (first, last) in extents.items() if 0 < first < last < _LAST_DATE_S
    }
    doubtful = _doubtful(db, recordings, dates)
    runs_of_service = [recording for recording in observed if recording.live]
    lying = dict(zip(runs_of_service, _not_worn([observed[each] for each in runs_of_service]), strict=True))
    histories = []
    for recording, own in observed.items():
        shift_s = (recording.start_utc or 0.0) if recording.id in dates else 0.0
        spans = _accounts(own, lying[recording] if recording.live else _not_worn([own])[0])
        spans |= _labelled(db, recording) | {"live": spans["recorded"] if recording.live else NO_SPANS}
        episodes = _within(own.episodes, spans["monitored"])
        episodes = replace(episodes, start_s=episodes.start_s + shift_s, end_s=episodes.end_s + shift_s)
        shifted = {kind: each + shift_s for kind, each in spans.items()} | {"frozen": episodes.spans}
        histories.append(
            History(recording, recording.id in dates, shift_s, recording.id in doubtful, shifted, episodes)
        )
    return histories


def _not_worn(recordings: Sequence[Observed]) -> list[Spans]:
    """For each of consecutive recordings. They are laid end to end, so a restart does not end a spell."""
    if not recordings:
        return []
    starts_s = np.cumsum([0, *(np.ptp(own.time_s) + HOP_S for own in recordings)])
    time_s = [
        own.time_s - own.time_s[0] + start_s for own, start_s in zip(recordings, starts_s, strict=False)
    ]
    lying = not_worn(np.concatenate(time_s), np.concatenate([own.movement_mg for own in recordings]))
    parts = np.split(lying, np.cumsum(list(map(len, time_s)))[:-1])
    return [
        own.time_s[runs(part) - np.array([0, 1])] - [HOP_S, 0]
        for own, part in zip(recordings, parts, strict=True)
    ]


def _accounts(observed: Observed, lying: Spans) -> dict[str, Spans]:
    recorded, working, scored = (observed.spans[kind] for kind in ("recorded", "working", "scored"))
    worn = _without(working, lying)
    unscored = _without(worn, scored)
    return observed.spans | {
        "not_working": _without(recorded, working),
        "not_worn": _without(working, worn),
        "worn": worn,
        "unscored": unscored,
        "monitored": _without(worn, unscored),
    }


def _labelled(db: Database, recording: StoredRecording) -> dict[str, Spans]:
    labels = read_intervals(db, recording.id)
    labelled = np.column_stack([labels.start_s, labels.end_s])
    return {"labelled": joined([labelled]), "labelled_frozen": joined([labelled[labels.label == FREEZE]])}


def _without(spans: Spans, removed: Spans) -> Spans:
    edges_s = np.unique(np.concatenate([spans, removed]))
    pieces = np.column_stack([edges_s[:-1], edges_s[1:]])
    inside, gone = (np.searchsorted(each.ravel(), pieces.mean(axis=1)) % 2 == 1 for each in (spans, removed))
    return joined([pieces[inside & ~gone & (lengths_s(pieces) > HOP_S / 10)]])


def _within(episodes: Stretches, monitored: Spans) -> Stretches:
    """The episodes that lie mostly in monitored time, cut to it."""
    kept = episodes[seconds_between(monitored, *episodes.spans.T) > lengths_s(episodes.spans) / 2]
    around = monitored[np.searchsorted(monitored[:, 0], kept.spans.mean(axis=1), side="right") - 1]
    return Stretches(
        np.maximum(kept.start_s, around[:, 0]), np.minimum(kept.end_s, around[:, 1]), kept.confidence
    )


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

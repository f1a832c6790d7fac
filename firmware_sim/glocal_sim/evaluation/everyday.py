"""How often a model cues, and finds episodes offline, in recordings of everyday life."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Final

import numpy as np

from glocal.arrays import Bools, Floats
from glocal.detection.detector import Detector
from glocal.detection.episodes import find_episodes
from glocal.errors import InputError
from glocal.features.windows import HOP_S
from glocal.models.scorer import Scorer
from glocal.recordings import ReadOptions, Recording, find_recordings
from glocal.recordings.sheets import decimal, key, read_sheet
from glocal.recordings.source import Source
from glocal.signals.samples import FREEZE
from glocal_sim.evaluation.cohort import Session
from glocal_sim.evaluation.measures import Measures

ACTIVITY_COLUMNS: Final = ("file", "start s", "end s", "activity")

Activities = Mapping[str, Sequence[tuple[float, float, str]]]
"""By the path of a recording's file: the start and the end of each activity, and its name."""


@dataclass(frozen=True)
class EverydayData:
    name: str
    recordings: Sequence[Recording]
    activities: Activities


@dataclass(frozen=True)
class EverydayResult:
    method: str
    data: str

    site: str
    """Whose model was scored. Empty where the study names no sites."""

    pooled: Measures
    activities: dict[str, Measures]


def read_everyday(path: Path, options: ReadOptions) -> EverydayData:
    """The recordings at `walks/`, with their activities from `walks.activities.csv` if that is beside it."""
    recordings, whole = find_recordings([path], options), path.resolve()
    name = whole.name if whole.is_dir() else whole.stem
    table = whole.with_name(f"{name}.activities.csv")
    return EverydayData(
        name, recordings, _read_activities(Source(table), recordings) if table.exists() else {}
    )


def score_everyday(
    model: Scorer, sessions: Iterable[Session], activities: Activities, sensitivity: int
) -> dict[str, Measures]:
    """By activity, and under "" for all. Time with no score, or with a labelled freeze, is left out."""
    counts: defaultdict[str, Floats] = defaultdict(lambda: np.zeros(4))
    for session in sessions:
        decisions = Detector(model.method, model, sensitivity=sensitivity).decide(session.windows)
        counted = ~np.isnan(decisions.score) & (decisions.label != FREEZE)
        starts = decisions.cue & ~np.append(False, decisions.cue[:-1])
        found = find_episodes(decisions.time_s, decisions.window_score).frozen
        columns = np.column_stack([counted, starts, decisions.cue, found]) & counted[:, None]
        for activity, rows in _rows_by_activity(session, activities).items():
            counts[activity] += columns[rows].sum(axis=0)
    return {name: _measures(*counts[name].tolist()) for name in sorted(counts) if counts[name][0] or not name}


def _measures(scored: float, cues: float, cued: float, found: float) -> Measures:
    hours = scored * HOP_S / 3600
    return {
        "cues_per_hour": cues / hours if scored else None,
        "time_cued": cued / scored if scored else None,
        "time_in_episodes": found / scored if scored else None,
        "hours": hours,
    }


def _rows_by_activity(session: Session, activities: Activities) -> dict[str, Bools]:
    """A recording that the table does not list has its condition, if any, as its one activity."""
    time_s = session.own_time_s(session.windows.time_s)
    rows: defaultdict[str, Bools] = defaultdict(lambda: np.zeros(len(time_s), bool))
    rows[""][:] = True
    for start_s, end_s, activity in activities.get(session.file, [(-np.inf, np.inf, session.condition)]):
        rows[activity] |= (start_s <= time_s) & (time_s < end_s)
    return rows


def _read_activities(source: Source, recordings: Sequence[Recording]) -> Activities:
    sheet = read_sheet(source, lambda cells: set(ACTIVITY_COLUMNS) <= set(map(key, cells)))
    if sheet.header is None:
        raise InputError(
            f"{source} lacks the header file,start_s,end_s,activity. Add it, or rename the file."
        )
    files = defaultdict(set)  # by every ending of their paths
    for recording in recordings:
        parts = Path(recording.file).parts
        for first in range(len(parts)):
            files[parts[first:]].add(recording.file)
    places = [list(map(key, sheet.header.cells)).index(column) for column in ACTIVITY_COLUMNS]
    activities = defaultdict(list)
    for row in sheet.rows:
        file, start, end, activity = (row.cells[place] for place in places)
        start_s, end_s = decimal(start), decimal(end)
        if start_s is None or end_s is None or end_s < start_s:
            raise InputError(f"{row.place}: give the start and then the end, in seconds.")
        named = files[PurePosixPath(file.replace("\\", "/")).parts]
        if len(named) > 1:
            raise InputError(f"{row.place}: several recordings are named {file!r}. Add its folder.")
        for path in named:
            activities[path].append((start_s, end_s, activity))
    if not activities:
        raise InputError(f"{source} names none of the recordings. Give each file's name with its extension.")
    return dict(activities)

"""The decisions of one stored recording, as spans of time on its own clock."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Final

import numpy as np

from glocal.arrays import Bools, Floats
from glocal.detection.episodes import Stretches, find_episodes, window_scores_of
from glocal.detection.wear import movement_mg
from glocal.features.faults import sound_hops
from glocal.features.windows import HOP, HOP_S
from glocal.models.scorer import CueRule
from glocal.programs.database import Database
from glocal.signals.samples import Samples
from glocal.signals.spans import Spans, joined, spans_of
from glocal_edge.store.decisions import Trace, read_trace, trace_days
from glocal_edge.store.recordings import StoredRecording, read_samples
from glocal_edge.store.wearer import read_wearer

DAY_S: Final = 86_400

MARGIN_S: Final = 1800
"""Each day is read with this much of its neighbours, so that an episode across midnight stays whole."""

_FORMAT_1_CUES = {"default": CueRule(2.0, 0.05, 0.15, 1.5), "paper": CueRule(2.0, 0.5, 0.5, 0.0)}
"""By method, the filter whose output is all that a trace of format 1 holds."""


@dataclass(frozen=True, eq=False)
class Observed:
    spans: dict[str, Spans]
    """`recorded`, `working`, `scored`, `cued`, and each sensor's as in `left_ankle_working`."""

    episodes: Stretches

    time_s: Floats
    movement_mg: Floats
    """Only at the first and the last decision of each stretch of equal movement."""


def observe(db: Database, recording: StoredRecording) -> Observed:
    """Reads a day at a time, so that a run of months takes little memory."""
    spans: defaultdict[str, list[Spans]] = defaultdict(list)
    episodes, movement = [], []
    for trace, start_s, end_s in _days(db, recording):
        found = find_episodes(trace.time_s, trace.window_score).episodes
        episodes.append(found[(found.start_s >= start_s) & (found.start_s < end_s)])
        trace = trace[(trace.time_s >= start_s) & (trace.time_s < end_s)]
        kinds: dict[str, Bools] = {
            "recorded": np.ones(len(trace), bool),
            "working": np.asarray(trace.working.any(axis=1)),
            "scored": ~np.isnan(trace.window_score),
            "cued": trace.sounded,
            **{f"{sensor}_working": trace.working[:, at] for at, sensor in enumerate(trace.sensors)},
        }
        for kind, holds in kinds.items():
            spans[kind].append(spans_of(trace.time_s - HOP_S, holds))
        changes = np.diff(trace.movement_mg, prepend=-1, append=-1) != 0
        movement.append(np.array([trace.time_s, trace.movement_mg])[:, changes[:-1] | changes[1:]])
    whole = {kind: joined(parts) for kind, parts in spans.items()}
    return Observed(whole, Stretches.concatenate(episodes), *np.concatenate(movement, axis=1))


def live_trace(db: Database, recording: int, start_s: float = -np.inf, end_s: float = np.inf) -> Trace:
    """With a window's score wherever there was a decision."""
    trace = read_trace(db, recording, start_s, end_s)
    lacking = np.isnan(trace.window_score) & ~np.isnan(trace.score)
    if not lacking.any():
        return trace
    undone = window_scores_of(trace.score, _FORMAT_1_CUES[read_wearer(db).method_name])
    return replace(trace, window_score=np.where(lacking, undone, trace.window_score))


def file_trace(db: Database, recording: int, start_s: float = -np.inf, end_s: float = np.inf) -> Trace:
    """The sensors' health in a learnt file. The service never watched it, so it has no scores."""
    parts = [_unscored(samples) for samples in read_samples(db, recording, start_s, end_s)]
    return Trace.concatenate([_unscored(Samples.empty()), *parts])


def _days(db: Database, recording: StoredRecording) -> Iterator[tuple[Trace, float, float]]:
    if not recording.live:
        yield file_trace(db, recording.id), -np.inf, np.inf
        return
    days = trace_days(db, recording.id) or [0]
    for day in days:
        start_s, end_s = day * DAY_S, (day + 1) * DAY_S
        trace = live_trace(db, recording.id, start_s - MARGIN_S, end_s + MARGIN_S)
        yield trace, start_s if day > days[0] else -np.inf, end_s


def _unscored(samples: Samples) -> Trace:
    hops, sensors = len(samples) // HOP, samples.sensors
    whole = samples[: hops * HOP]
    working = sound_hops(whole.accel_g.transpose(1, 2, 0).reshape(len(sensors), 3, hops, HOP)).T
    never, unknown = np.zeros(hops, bool), np.full(hops, np.nan)
    movement = np.full(hops, movement_mg(samples) if hops else 0)
    return Trace(
        whole.time_s[::HOP] + HOP_S, unknown, never, never, working, movement, unknown, sensors=sensors
    )

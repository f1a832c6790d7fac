"""Which stretches of a wearer's time get a timeline, and reading each from the store."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from typing import Final

import numpy as np

from glocal.detection.detector import Decisions, Detector
from glocal.programs.database import Database
from glocal.reports.envelope import Envelope, best_signal
from glocal.reports.palette import BLUE, INK, ORANGE, PURPLE, SKY
from glocal.reports.timeline import Band, TimeAxis, Timeline, elapsed
from glocal.signals.samples import Samples
from glocal.signals.spans import Spans, clipped, joined, lengths_s, spans_of
from glocal_edge.report.days import Day, local
from glocal_edge.report.history import History
from glocal_edge.report.traces import file_trace, live_trace
from glocal_edge.store.models import active_choice
from glocal_edge.store.recordings import read_samples
from glocal_edge.store.wearer import read_wearer

MAX_TIMELINES: Final = 14
CLOSE_UPS: Final = 3
MARGIN_S: Final = 15
DETAIL_S: Final = 7200
"""A longer timeline shows each minute's movement, and leaves the samples unread."""

_BANDS = {
    "cued": ("Cue sounded", SKY),
    "not_worn": ("Not worn", PURPLE),
    "not_working": ("Not working", INK),
    "unscored": ("Unscored", ORANGE),
}


@dataclass(frozen=True)
class Stretch:
    """Part of one recording, or of several on one trusted clock."""

    histories: Sequence[History]
    start_s: float
    end_s: float

    def spans(self, kind: str) -> Spans:
        return clipped(joined(history.spans[kind] for history in self.histories), self.start_s, self.end_s)


def day_stretches(days: Sequence[Day], *, live: bool) -> Iterator[Stretch]:
    """One a day. A learnt file stands alone, and so does a run whose date is in doubt."""
    for day in days:
        groups: defaultdict[int | None, list[History]] = defaultdict(list)
        for history in day.histories:
            if history.recording.live == live:
                groups[None if live and not history.doubtful else history.recording.id].append(history)
        for group in groups.values():
            extent = clipped(joined(history.extent for history in group), day.start_s, day.end_s)
            yield Stretch(group, extent[0, 0], extent[-1, 1])


def longest_episodes(stretches: Sequence[Stretch]) -> list[Stretch]:
    candidates = [
        Stretch(stretch.histories, start_s - MARGIN_S, end_s + MARGIN_S)
        for stretch in stretches
        for episodes in [stretch.spans("frozen")]
        for start_s, end_s in episodes[np.argsort(-lengths_s(episodes))[:CLOSE_UPS]]
    ]
    return sorted(candidates, key=lambda stretch: stretch.start_s - stretch.end_s)[:CLOSE_UPS]


def read_timeline(db: Database, stretch: Stretch, zone: tzinfo | None) -> Timeline:
    axis = _axis(stretch, zone)
    parts = [_Part(db, history, axis) for history in stretch.histories]
    if stretch.histories[0].recording.live:
        score = Envelope.concatenate(part.stored_score() for part in parts)
        bands = [Band("Detected freeze", stretch.spans("frozen"), BLUE, stretch.spans("monitored"))]
        kinds = list(_BANDS)
    else:
        score, bands = parts[0].score_afresh()
        kinds = ["not_worn", "not_working"]
    bands += [Band(_BANDS[kind][0], stretch.spans(kind), _BANDS[kind][1]) for kind in kinds]
    name, signal_g = best_signal((chunk for part in parts for chunk in part.samples()), axis.step_s)
    if not len(signal_g):
        name, signal_g = "Movement", Envelope.concatenate(part.movement() for part in parts)
    return Timeline(
        axis, name, signal_g, score, bands, stretch.spans("labelled_frozen"), stretch.spans("labelled")
    )


def _axis(stretch: Stretch, zone: tzinfo | None) -> TimeAxis:
    start_s, end_s = stretch.start_s, stretch.end_s
    if not stretch.histories[0].dated:
        first_s = stretch.histories[0].extent[0, 0]
        return TimeAxis(start_s, end_s, "Time from the start of the recording", first_s, elapsed)
    midnight_s = local(start_s, zone).replace(hour=0, minute=0, second=0, microsecond=0).timestamp()
    form = "%H:%M" if end_s - start_s > 300 else "%H:%M:%S"
    return TimeAxis(
        start_s,
        end_s,
        "Time of day",
        midnight_s,
        lambda since_s: f"{local(midnight_s + since_s, zone):{form}}",
    )


class _Part:
    """One recording's curves, on a timeline's axis."""

    def __init__(self, db: Database, history: History, axis: TimeAxis) -> None:
        self._db, self._history, self._axis = db, history, axis
        self._where = (db, history.recording.id, axis.start_s - history.shift_s, axis.end_s - history.shift_s)
        self._detailed = axis.end_s - axis.start_s <= DETAIL_S

    def samples(self) -> Iterator[Samples]:
        for chunk in read_samples(*self._where) if self._detailed else ():
            time_s = chunk.time_s + self._history.shift_s
            yield replace(chunk, time_s=time_s)[(time_s >= self._axis.start_s) & (time_s <= self._axis.end_s)]

    def movement(self) -> Envelope:
        trace = (live_trace if self._history.recording.live else file_trace)(*self._where)
        return self._placed(Envelope(trace.time_s, np.zeros(len(trace)), trace.movement_mg / 1000))

    def stored_score(self) -> Envelope:
        trace = live_trace(*self._where)
        return self._placed(Envelope.of(trace.time_s, trace.window_score))

    def score_afresh(self) -> tuple[Envelope, list[Band]]:
        """What today's detector makes of a learnt file."""
        choice = active_choice(self._db)
        if choice.model is None or not self._detailed:
            return Envelope.of(np.empty(0), np.empty(0)), []
        detector = Detector(
            choice.model.method, choice.model, choice.correction, read_wearer(self._db).sensitivity
        )
        decisions = Decisions.concatenate(map(detector.push, read_samples(*self._where)))
        time_s = decisions.time_s + self._history.shift_s
        band = Band(
            "Would cue", spans_of(time_s, decisions.cue), BLUE, spans_of(time_s, ~np.isnan(decisions.score))
        )
        return self._placed(Envelope.of(decisions.time_s, decisions.window_score)), [band]

    def _placed(self, envelope: Envelope) -> Envelope:
        time_s = envelope.time_s + self._history.shift_s
        inside = (time_s >= self._axis.start_s) & (time_s <= self._axis.end_s)
        return Envelope(time_s, envelope.low, envelope.high)[inside]

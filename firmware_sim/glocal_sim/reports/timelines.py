"""One recording's decisions on its own clock: as a timeline, and as a list of mistakes."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from glocal.arrays import Ints
from glocal.features.windows import HOP_S
from glocal.reports.envelope import Envelope, best_signal
from glocal.reports.palette import GREEN, INK, PURPLE
from glocal.reports.timeline import Band, TimeAxis, Timeline, elapsed
from glocal.signals.samples import FREEZE, Samples
from glocal.signals.spans import Spans, spans_of
from glocal_sim.evaluation.cohort import Session
from glocal_sim.evaluation.grid import Grid
from glocal_sim.evaluation.measures import mistakes


class Mistake(NamedTuple):
    file: str
    patient: str
    mistake: str
    start_s: float
    end_s: float


def list_mistakes(session: Session, grid: Grid) -> list[Mistake]:
    found = [
        Mistake(session.file, session.patient, kind, start_s, end_s)
        for kind, rows in zip(("missed", "false cue"), mistakes(grid), strict=True)
        for start_s, end_s in session.own_time_s(_spans(grid, rows)).round(2).tolist()
    ]
    return sorted(found, key=lambda mistake: mistake.start_s)


def session_timeline(session: Session, grid: Grid, chunks: Iterable[Samples]) -> Timeline:
    time_s = grid.time_s
    axis = TimeAxis(
        time_s[0],
        time_s[-1] + HOP_S,
        "The recording's own time",
        tell=lambda at_s: elapsed(float(session.own_time_s(np.array(at_s)))),
    )
    name, signal_g = best_signal(chunks, axis.step_s)
    missed, false = mistakes(grid)
    bands = [
        Band("Cue", spans_of(time_s, grid.cue), known=spans_of(time_s, ~np.isnan(grid.score))),
        Band("Missed", _spans(grid, missed), INK),
        Band("False cue", _spans(grid, false), PURPLE),
        Band("Offline episode", spans_of(time_s, grid.found == FREEZE), GREEN),
    ]
    return Timeline(
        axis,
        name,
        signal_g[(axis.start_s <= signal_g.time_s) & (signal_g.time_s <= axis.end_s)],
        Envelope.of(time_s, grid.score),
        bands,
        frozen=spans_of(time_s, grid.frozen),
        labelled=spans_of(time_s, np.ones(len(grid), bool)),
    )


def _spans(grid: Grid, rows: Ints) -> Spans:
    return np.column_stack([grid.time_s[rows[:, 0]], grid.time_s[rows[:, 1] - 1] + HOP_S])

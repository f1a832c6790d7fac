"""Reading decisions on a half-second grid that the recording fixes, whatever the detector does."""

from dataclasses import dataclass

import numpy as np

from glocal.arrays import Bools, Floats, Ints, Table
from glocal.features.windows import HOP_S, WINDOW_S
from glocal.signals.intervals import Intervals
from glocal.signals.samples import FREEZE, MAX_GAP_S, UNKNOWN
from glocal.signals.spans import joined

STALE_S = 1.0
_ROUNDING_S = 1e-6


@dataclass(frozen=True, eq=False)
class Grid(Table):
    time_s: Floats

    first: Bools
    """Whether the point starts a labelled stretch."""

    frozen: Bools

    score: Floats
    """NaN where there was none in the last second."""

    cue: Bools

    found: Ints
    """The offline episodes, as labels: `UNKNOWN` where there was no score, or none were looked for."""


def grid_times(labels: Intervals) -> tuple[Floats, Bools]:
    """The points from 4 s into each labelled stretch, and which of them start one."""
    labelled = joined([np.column_stack([labels.start_s, labels.end_s])], MAX_GAP_S)
    stretches = [np.arange(start + WINDOW_S, end - _ROUNDING_S, HOP_S) for start, end in labelled]
    first = [np.arange(len(stretch)) == 0 for stretch in stretches]
    return np.concatenate([np.empty(0), *stretches]), np.concatenate([np.empty(0, bool), *first])


def read_grid(
    labels: Intervals, time_s: Floats, score: Floats, cue: Bools, found: Bools | None = None
) -> Grid:
    """At each point, the truth and the newest of these decisions that has a score."""
    points_s, first = grid_times(labels)
    known = ~np.isnan(score)
    offline = np.full(len(score), UNKNOWN) if found is None else found
    offline = np.append(UNKNOWN, offline[known]).astype(np.int8)
    time_s, score, cue = (
        np.append(-np.inf, time_s[known]),
        np.append(np.nan, score[known]),
        np.insert(cue[known], 0, False, axis=0),
    )
    newest = np.searchsorted(time_s, points_s + _ROUNDING_S, side="right") - 1
    newest[points_s - time_s[newest] > STALE_S] = 0
    latest_label = labels.label[np.searchsorted(labels.start_s, points_s + _ROUNDING_S, side="right") - 1]
    return Grid(points_s, first, latest_label == FREEZE, score[newest], cue[newest], offline[newest])

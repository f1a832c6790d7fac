"""A patient's scored time laid end to end, with the signal that was under it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from glocal.features.windows import HOP_S
from glocal.reports.envelope import Envelope, best_signal
from glocal.reports.timeline import Band, TimeAxis, Timeline
from glocal.signals.samples import Samples
from glocal.signals.spans import spans_of
from glocal_sim.evaluation.grid import Grid

Source = tuple[Grid, Iterable[Samples]]
"""The points that were scored in one recording, and its samples on the same clock."""


def patient_timeline(grid: Grid, sources: Iterable[Source]) -> Timeline:
    """`grid` is the points of all the sources, in their order."""
    time_s = np.arange(len(grid)) * HOP_S
    axis = TimeAxis(0, len(grid) * HOP_S, "Scored time")
    name, signal_g = best_signal(_end_to_end(sources), axis.step_s)
    return Timeline(
        axis,
        name,
        signal_g,
        Envelope.of(time_s, grid.score),
        [Band("Cue", spans_of(time_s, grid.cue), known=spans_of(time_s, ~np.isnan(grid.score)))],
        frozen=spans_of(time_s, grid.frozen),
        labelled=np.array([[axis.start_s, axis.end_s]]),
    )


def _end_to_end(sources: Iterable[Source]) -> Iterator[Samples]:
    before = 0
    for grid, chunks in sources:
        for samples in chunks if len(grid) else ():
            point = np.searchsorted(grid.time_s, samples.time_s, side="right") - 1
            after_s = samples.time_s - grid.time_s[point]
            yield replace(samples, time_s=(before + point) * HOP_S + after_s)[
                (point >= 0) & (after_s < HOP_S)
            ]
        before += len(grid)

"""The figures that docs/evaluation.md defines, pooled over patients, with intervals from resampling them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from glocal.arrays import Floats, Ints, Table
from glocal.detection import quality
from glocal.features.windows import HOP_S
from glocal_sim.evaluation.grid import Grid

Measures = dict[str, float | None]
"""By name. None where a figure is undefined, such as the AUC of a patient who never freezes."""

RESAMPLES = 1000
_RESAMPLED_SCORE_LEVELS = 1024
_LONGEST_DELAY = 240  # decisions


@dataclass(frozen=True, eq=False)
class _Tallies(Table):
    """One row a patient. Every figure follows from a weighted sum of the rows."""

    frozen_by_score: Ints
    free_by_score: Ints
    by_delay: Ints
    counts: Ints
    """Episodes, those caught, false cues, cued frozen decisions, and needlessly cued ones."""
    auc: Floats
    time_frozen_error: Floats


def measure(grids: Mapping[str, Grid]) -> Measures:
    figures = _figures(_tally(grids, levels=None), np.ones((1, len(grids))))
    return {name: None if np.isnan(value) else float(value) for name, (value,) in figures.items()}


def confidence_intervals(grids: Mapping[str, Grid], seed: int = 0) -> dict[str, tuple[float, float]]:
    """The central 95% of each figure over cohorts drawn, with replacement, from these patients."""
    if len(grids) < 2:
        return {}
    draws = np.random.default_rng(seed).multinomial(len(grids), np.ones(len(grids)) / len(grids), RESAMPLES)
    figures = _figures(_tally(grids, _RESAMPLED_SCORE_LEVELS), draws.astype(float))
    return {
        name: (float(np.nanquantile(values, 0.025)), float(np.nanquantile(values, 0.975)))
        for name, values in figures.items()
        if not np.isnan(values).all()
    }


def _tally(grids: Mapping[str, Grid], levels: int | None) -> _Tallies:
    scores = [np.where(np.isnan(grid.score), -np.inf, grid.score) for grid in grids.values()]
    edges = np.unique(np.concatenate(scores))
    edges = edges[:: max(1, len(edges) // levels)] if levels else edges
    rows = []
    for grid, score in zip(grids.values(), scores, strict=True):
        level = np.searchsorted(edges, score, side="right") - 1
        # Silence between stretches keeps their episodes and cues apart.
        between = np.flatnonzero(grid.first).repeat(round(quality.NEAR_S / HOP_S) + 1)
        frozen, cue = np.insert(grid.frozen, between, False), np.insert(grid.cue, between, False)
        caught = quality.caught(frozen, cue)
        delays = np.rint(quality.delays_s(frozen, cue) / HOP_S).astype(int).clip(max=_LONGEST_DELAY)
        row = (
            np.bincount(level[grid.frozen], minlength=len(edges)),
            np.bincount(level[~grid.frozen], minlength=len(edges)),
            np.bincount(delays, minlength=_LONGEST_DELAY + 1),
            [
                len(caught),
                caught.sum(),
                quality.false_cues(frozen, cue),
                (cue & frozen).sum(),
                (cue & ~frozen).sum(),
            ],
            quality.auc(grid.frozen, grid.score),
            abs(cue.sum() - frozen.sum()) / len(grid),
        )
        rows.append(_Tallies(*(np.array([column]) for column in row)))
    return _Tallies.concatenate(rows)


@np.errstate(invalid="ignore", divide="ignore")
def _figures(tallies: _Tallies, draws: Floats) -> dict[str, Floats]:
    """Each figure for each row of draws, which says how often each patient is counted."""
    frozen, free = (draws @ tallies.frozen_by_score)[:, ::-1], (draws @ tallies.free_by_score)[:, ::-1]
    frozen_above, free_above = frozen.cumsum(axis=1), free.cumsum(axis=1)
    positives, negatives = frozen.sum(axis=1), free.sum(axis=1)
    episodes, caught, false_cues, hits, needless = (draws @ tallies.counts).T
    hours = (positives + negatives) * HOP_S / 3600
    delayed = (draws @ tallies.by_delay).cumsum(axis=1)
    half = delayed[:, -1:] / 2
    middle = ((delayed < half).sum(axis=1) + (delayed <= half).sum(axis=1)) / 2
    return {
        "auc": (free * (frozen_above - frozen / 2)).sum(axis=1) / (positives * negatives),
        "auc_per_patient": draws @ np.nan_to_num(tallies.auc) / (draws @ ~np.isnan(tallies.auc)),
        "caught": caught / episodes,
        "false_per_hour": false_cues / hours,
        "needless_cue": needless / negatives,
        "delay_s": np.where(half[:, 0] > 0, middle * HOP_S, np.nan),
        "sensitivity": hits / positives,
        "specificity": 1 - needless / negatives,
        "precision": hits / (hits + needless),
        "f1": 2 * hits / (hits + needless + positives),
        "average_precision": np.nansum(frozen * frozen_above / (frozen_above + free_above), axis=1)
        / positives,
        "time_frozen_error": draws @ tallies.time_frozen_error / draws.sum(axis=1),
        "episodes": episodes,
        "hours": hours,
    }

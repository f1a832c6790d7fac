"""The figures that docs/evaluation.md defines, pooled over patients, with intervals from resampling them.

Every figure follows from a weighted sum of the patients' tallies. `counted` (cohorts, patients) says how
often each patient counts in each cohort.
"""

from collections.abc import Mapping

import numpy as np

from glocal.arrays import Bools, Floats, Ints, runs
from glocal.detection import quality
from glocal.features.windows import HOP_S
from glocal_sim.evaluation.grid import Grid

Measures = dict[str, float | None]
"""By name. None where a figure is undefined, such as the AUC of a patient who never freezes."""

RESAMPLES = 1000
_RESAMPLED_SCORE_LEVELS = 1024
_LONGEST_DELAY = 240  # decisions


def measure(grids: Mapping[str, Grid]) -> Measures:
    return _single(_of_score(grids, np.ones((1, len(grids))), levels=None)) | measure_cue(grids)


def measure_cue(grids: Mapping[str, Grid]) -> Measures:
    """Only the figures that the sensitivity setting can change."""
    return _single(_of_cue(grids, np.ones((1, len(grids)))))


def confidence_intervals(grids: Mapping[str, Grid], seed: int = 0) -> dict[str, tuple[float, float]]:
    """The central 95% of each figure over cohorts drawn, with replacement, from these patients.

    A figure that fewer than two of them have by themselves gets no interval.
    """
    patients = len(grids)
    drawn = np.random.default_rng(seed).multinomial(patients, np.ones(patients) / patients, RESAMPLES)
    counted = np.vstack([np.eye(patients), drawn])
    figures = _of_score(grids, counted, _RESAMPLED_SCORE_LEVELS) | _of_cue(grids, counted)
    having = {name: np.isfinite(values[:patients]).sum() for name, values in figures.items()}
    having["precision"] = having["f1"] = min(having["precision"], having["sensitivity"])
    return {
        name: (float(low), float(high))
        for name, values in figures.items()
        if having[name] >= 2
        for low, high in [np.nanquantile(values[patients:], [0.025, 0.975])]
    }


def mistakes(grid: Grid) -> tuple[Ints, Ints]:
    """The start and the stop, as rows of the grid, of each missed episode and of each false cue."""
    row, frozen, cue = _kept_apart(grid)
    missed, false = runs(frozen)[~quality.caught(frozen, cue)], runs(cue)[quality.is_false(frozen, cue)]
    past = np.arange(2)  # a stop is one row past the last
    return row[missed - past] + past, row[false - past] + past


def _kept_apart(grid: Grid) -> tuple[Ints, Bools, Bools]:
    """Each row's number, truth and cue, with enough silence between stretches to keep their runs apart."""
    between = np.flatnonzero(grid.first).repeat(round(quality.NEAR_S / HOP_S) + 1)
    row = np.insert(np.arange(len(grid)), between, -1)
    return row, grid.frozen[row] & (row >= 0), grid.cue[row] & (row >= 0)


def _single(figures: Mapping[str, Floats]) -> Measures:
    return {name: None if np.isnan(value) else float(value) for name, (value,) in figures.items()}


@np.errstate(invalid="ignore", divide="ignore")
def _of_score(grids: Mapping[str, Grid], counted: Floats, levels: int | None) -> dict[str, Floats]:
    scores = [np.where(np.isnan(grid.score), -np.inf, grid.score) for grid in grids.values()]
    edges = np.unique(np.concatenate(scores))
    edges = edges[:: max(1, len(edges) // levels)] if levels else edges
    by_level = np.empty((2, len(grids), len(edges)), np.int32)
    for patient, (grid, score) in enumerate(zip(grids.values(), scores, strict=True)):
        from_top = len(edges) - np.searchsorted(edges, score, side="right")
        by_level[:, patient] = [
            np.bincount(from_top[own], minlength=len(edges)) for own in (grid.frozen, ~grid.frozen)
        ]
    frozen, free = counted @ by_level
    frozen_above, free_above = frozen.cumsum(axis=1), free.cumsum(axis=1)
    positives, negatives = frozen_above[:, -1], free_above[:, -1]
    aucs = np.array([quality.auc(grid.frozen, grid.score) for grid in grids.values()])
    return {
        "auc": (free * (frozen_above - frozen / 2)).sum(axis=1) / (positives * negatives),
        "auc_per_patient": counted @ np.nan_to_num(aucs) / (counted @ ~np.isnan(aucs)),
        "average_precision": np.nansum(frozen * frozen_above / (frozen_above + free_above), axis=1)
        / positives,
    }


@np.errstate(invalid="ignore", divide="ignore")
def _of_cue(grids: Mapping[str, Grid], counted: Floats) -> dict[str, Floats]:
    counts, by_delay = zip(*map(_tally_cue, grids.values()), strict=True)
    positives, negatives, episodes, caught, false_cues, hits, needless, error = (counted @ np.array(counts)).T
    hours = (positives + negatives) * HOP_S / 3600
    delayed = (counted @ np.array(by_delay)).cumsum(axis=1)
    half = delayed[:, -1:] / 2
    middle = ((delayed < half).sum(axis=1) + (delayed <= half).sum(axis=1)) / 2
    return {
        "caught": caught / episodes,
        "false_per_hour": false_cues / hours,
        "needless_cue": needless / negatives,
        "delay_s": np.where(half[:, 0] > 0, middle * HOP_S, np.nan),
        "sensitivity": hits / positives,
        "specificity": 1 - needless / negatives,
        "precision": hits / (hits + needless),
        "f1": 2 * hits / (hits + needless + positives),
        "time_frozen_error": error / counted.sum(axis=1),
        "episodes": episodes,
        "hours": hours,
    }


def _tally_cue(grid: Grid) -> tuple[list[float], Ints]:
    """One patient's counts, and how many of their episodes were caught after each delay."""
    _, frozen, cue = _kept_apart(grid)
    caught = quality.caught(frozen, cue)
    positives, hits, needless = frozen.sum(), (cue & frozen).sum(), (cue & ~frozen).sum()
    counts = [positives, len(grid) - positives, len(caught), caught.sum(), quality.false_cues(frozen, cue)]
    counts += [hits, needless, abs(hits + needless - positives) / len(grid)]
    delays = np.rint(quality.delays_s(frozen, cue) / HOP_S).astype(int).clip(max=_LONGEST_DELAY)
    return counts, np.bincount(delays, minlength=_LONGEST_DELAY + 1)

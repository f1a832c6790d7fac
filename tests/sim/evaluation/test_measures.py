from itertools import groupby

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from glocal.signals.intervals import Intervals
from glocal_sim.evaluation.grid import Grid, read_grid
from glocal_sim.evaluation.measures import confidence_intervals, measure, mistakes


def random_grid(rng, size=400):
    frozen, cue = (np.repeat(rng.random(size) < 0.3, rng.integers(1, 9, size))[:size] for _ in range(2))
    score = (frozen + rng.normal(size=size)).round(1)
    score[rng.random(size) < 0.05] = np.nan
    return Grid(np.arange(size) / 2, np.arange(size) % 100 == 0, frozen, score, cue, cue.astype(np.int8))


def spans(mask):
    return [[i for i, _ in run] for on, run in groupby(enumerate(mask), lambda pair: pair[1]) if on]


@given(seed=st.integers(0, 9999))
def test_every_figure_against_its_definition(seed):
    grids = {name: random_grid(np.random.default_rng([seed, place])) for place, name in enumerate("abc")}
    whole = Grid.concatenate(grids.values())
    caught, false, delays = [], 0, []
    for stretch in (whole[start : start + 100] for start in range(0, len(whole), 100)):
        episodes = spans(stretch.frozen)
        caught += [stretch.cue[episode].any() for episode in episodes]
        false += sum(
            all(abs(i - j) > 4 for i in run for e in episodes for j in e) for run in spans(stretch.cue)
        )
        delays += [
            stretch.cue[e].argmax() / 2
            for e in episodes
            if stretch.cue[e].any() and not (e[0] and stretch.cue[e[0] - 1])
        ]

    def ranked(grid):
        return grid.frozen, np.nan_to_num(grid.score, nan=-99)

    assert measure(grids) == pytest.approx(
        {
            "auc": metrics.roc_auc_score(*ranked(whole)),
            "auc_per_patient": np.mean([metrics.roc_auc_score(*ranked(grid)) for grid in grids.values()]),
            "caught": np.mean(caught),
            "false_per_hour": false / (1200 / 7200),
            "needless_cue": whole.cue[~whole.frozen].mean(),
            "delay_s": np.median(delays),
            "sensitivity": metrics.recall_score(whole.frozen, whole.cue),
            "specificity": metrics.recall_score(~whole.frozen, ~whole.cue),
            "precision": metrics.precision_score(whole.frozen, whole.cue),
            "f1": metrics.f1_score(whole.frozen, whole.cue),
            "average_precision": metrics.average_precision_score(*ranked(whole)),
            "time_frozen_error": np.mean([abs(g.cue.mean() - g.frozen.mean()) for g in grids.values()]),
            "episodes": len(caught),
            "hours": 1200 / 7200,
        }
    )


def test_a_patient_who_never_freezes_has_no_auc_but_counts_for_false_cues():
    grid = random_grid(np.random.default_rng(0))
    grid.frozen[:] = False
    figures = measure({"S06": grid})
    assert (figures["auc"], figures["caught"], figures["delay_s"]) == (None, None, None)
    assert figures["false_per_hour"] > 0


def test_intervals_hold_the_figure_and_narrow_with_more_patients():
    def width(patients):
        grids = {str(seed): random_grid(np.random.default_rng(seed)) for seed in range(patients)}
        low, high = confidence_intervals(grids)["auc"]
        assert low < measure(grids)["auc"] < high
        return high - low

    assert width(60) < width(6) * 0.7


def test_a_figure_that_only_one_patient_has_gets_no_interval():
    grids = {str(seed): random_grid(np.random.default_rng(seed)) for seed in range(3)}
    grids["1"].frozen[:] = grids["2"].frozen[:] = False
    intervals = confidence_intervals(grids)
    assert "false_per_hour" in intervals
    assert not {"caught", "auc", "delay_s", "sensitivity", "f1"} & set(intervals)
    assert confidence_intervals({"0": grids["0"]}) == {}


@given(seed=st.integers(0, 9999))
def test_the_listed_mistakes_are_those_that_the_figures_count(seed):
    grid = random_grid(np.random.default_rng(seed))
    figures, (missed, false) = measure({"a": grid}), mistakes(grid)
    assert len(missed) == round(figures["episodes"] * (1 - figures["caught"]))
    assert len(false) == round(figures["false_per_hour"] * figures["hours"])
    assert all((grid.frozen & ~grid.cue)[start:stop].all() for start, stop in missed)
    assert all((grid.cue & ~grid.frozen)[start:stop].all() for start, stop in false)


def test_the_grid_starts_4_s_into_each_stretch_and_reads_only_the_recent_past():
    labels = Intervals(np.array([10.0, 15.0, 30.0]), np.array([15.0, 17.0, 35.0]), np.int8([0, 1, 0]))
    time_s, score = np.array([13.9, 14.1, 14.9, 16.5, 34.6]), np.array([1, 2, np.nan, 4, 5])
    grid = read_grid(labels, time_s, score, np.ones(5, bool))
    assert grid.time_s.tolist() == [14, 14.5, 15, 15.5, 16, 16.5, 34, 34.5]
    assert np.flatnonzero(grid.first).tolist() == [0, 6]
    assert np.flatnonzero(grid.frozen).tolist() == [2, 3, 4, 5]
    np.testing.assert_array_equal(grid.score, [1, 2, 2, np.nan, np.nan, 4, np.nan, np.nan])
    np.testing.assert_array_equal(grid.cue, ~np.isnan(grid.score))

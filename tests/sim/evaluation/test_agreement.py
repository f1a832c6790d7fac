from itertools import groupby

import numpy as np
import pandas as pd
import pingouin
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import f1_score

from glocal.signals.samples import FREEZE, UNKNOWN
from glocal_sim.evaluation.agreement import Tally, agreement, bland_altman, icc, tally


def labels(text):
    return np.array([".#".index(mark) if mark != "?" else UNKNOWN for mark in text], np.int8)


def compared(rated, found):
    return tally(np.arange(len(rated)) / 2, labels(rated), labels(found))


@pytest.mark.filterwarnings("ignore:The inplace keyword")
@pytest.mark.parametrize(("patients", "bias", "noise"), [(3, 0, 1), (7, 6, 5), (42, -2, 3), (20, 1, 40)])
def test_the_icc_and_its_interval_are_pingouins(patients, bias, noise, monkeypatch):
    random = np.random.default_rng(patients)
    rated = random.gamma(2, 10, patients)
    pairs = np.column_stack([rated, rated + random.normal(bias, noise, patients)])
    table = pd.DataFrame(pairs).stack().rename_axis(["patient", "rater"]).reset_index(name="percent")
    monkeypatch.setattr(pingouin.utils, "options", {"round": None})
    theirs = pingouin.intraclass_corr(table, "patient", "rater", "percent").iloc[1]
    value, interval = icc(pairs)
    assert theirs["Type"] in ("ICC2", "ICC(A,1)")
    assert value == pytest.approx(theirs["ICC"])
    assert interval == pytest.approx(theirs.iloc[-1])


def test_the_bias_has_scipys_interval_and_limits_that_hold_95_percent():
    random = np.random.default_rng(0)
    pairs = random.normal([10, 13], 2, (4000, 2))
    bias, interval, (low, high) = bland_altman(pairs)
    assert bias == pytest.approx(3, abs=0.2)
    assert interval == pytest.approx(stats.ttest_rel(pairs[:, 1], pairs[:, 0]).confidence_interval())
    assert np.mean((low < np.diff(pairs)) & (np.diff(pairs) < high)) == pytest.approx(0.95, abs=0.01)


@given(seed=st.integers(0, 9999))
def test_each_f1_against_its_definition(seed):
    random = np.random.default_rng(seed)
    rated, found = (np.repeat(random.integers(2, size=300), random.integers(1, 9, 300))[:300] for _ in "ab")
    ones, others = (
        [
            {row for row, _ in run}
            for label, run in groupby(enumerate(own), lambda at: at[1])
            if label == FREEZE
        ]
        for own in (rated, found)
    )
    recall, precision = (
        np.mean([any(a & b for b in theirs) for a in mine])
        for mine, theirs in [(ones, others), (others, ones)]
    )
    matched = sum(len(a & b) > len(a | b) / 2 for a in ones for b in others)
    figures = agreement({"P": tally(np.arange(300) / 2, rated, found)}).figures
    assert figures["f1_by_sample"] == pytest.approx(f1_score(rated, found))
    assert figures["f1_by_episode"] == pytest.approx(stats.hmean([recall, precision]))
    assert figures["f1_by_matched_episode"] == pytest.approx(2 * matched / (len(ones) + len(others)))


def test_unknown_time_counts_for_neither_and_only_a_long_stretch_of_it_splits_an_episode():
    assert compared("##?##..??", "#####??##") == Tally(2, 2, 2, 2, 1, 1, 1, 1, 1)
    assert compared("##??????##", "#" * 10).rated_episodes == 2


def test_two_patients_have_no_correlation_and_no_interval_and_one_with_nothing_compared_is_left_out():
    result = agreement(
        {"A": compared("##..", "#..."), "B": compared("....", "...."), "C": compared("??", "##")}
    )
    assert list(result.patients) == ["A", "B"]
    assert (result.figures["bias_percent_frozen"], result.figures["icc_percent_frozen"]) == (-12.5, None)
    assert result.intervals == {}
    assert agreement({"C": compared("??", "##")}) is None


def test_identical_raters_agree_fully_unless_nobody_froze():
    same = agreement({text: compared(text, text) for text in ("#...", "##..", "#.#.")})
    assert (same.figures["icc_percent_frozen"], same.intervals["icc_episodes"]) == (1, (1, 1))
    none = agreement({name: compared("....", "....") for name in "ABC"}).figures
    assert (none["icc_percent_frozen"], none["f1_by_sample"], none["f1_by_episode"]) == (None, None, None)

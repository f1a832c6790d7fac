from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from glocal.features.windows import Windows
from glocal.methods import DEFAULT, METHODS, PAPER
from glocal.methods.contribution import MAX_TOTAL_COUNT
from glocal.signals.samples import FREEZE, NO_FREEZE
from glocal.wire.vectors import pack_contribution
from tests.wearers import assert_same, auc_on, vectors_of, windows_of

each_method = pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)


def flat(table):
    return table.features.reshape(len(table), -1)


def test_the_default_sends_averages_and_the_paper_sends_windows():
    assert cdist(flat(vectors_of(0)), flat(windows_of(0))).min() > 1
    assert cdist(flat(vectors_of(0, PAPER)), flat(windows_of(0, PAPER))).min(axis=1).max() == 0


def test_counts_are_coarse_and_account_for_most_windows():
    counts = vectors_of(0).count
    assert set(counts) <= {5, 7, 10, 14, 20, 28, 40, 56, 80, 113, 160, 226, 320}
    assert 0.7 < counts.sum() / len(windows_of(0)) <= 1


def test_a_long_store_stays_within_every_limit():
    vectors = DEFAULT.summarise(Windows.concatenate(windows_of(seed) for seed in range(5) for _ in range(8)))
    assert MAX_TOTAL_COUNT / 2 < vectors.count.sum() <= MAX_TOTAL_COUNT
    assert len(pack_contribution(vectors, DEFAULT)) < 15_500


@each_method
def test_the_same_windows_give_the_same_vectors(method):
    assert_same(method.summarise(windows_of(1, method)), vectors_of(1, method))


@each_method
@pytest.mark.parametrize("label", [NO_FREEZE, FREEZE])
def test_a_wearer_with_one_class_contributes_but_has_no_model(method, label):
    windows = windows_of(2, method)
    vectors = method.summarise(windows[windows.label == label])
    assert set(vectors.label) == {label}
    assert method.local_model(vectors) is None


@each_method
@pytest.mark.parametrize("count", [0, 1, 2, 4, 5, 9, 30])
def test_very_few_windows_give_few_vectors_or_none(method, count):
    vectors = method.summarise(windows_of(2, method)[:count])
    assert (len(vectors) > 0) == (count >= method.min_count)
    assert vectors.count.sum() <= count
    assert np.isfinite(vectors.features).all()


def test_one_short_freeze_in_a_long_visit_is_not_lost():
    windows = windows_of(3)
    dropped = np.flatnonzero(windows.label == FREEZE)[6:]
    assert FREEZE in DEFAULT.summarise(windows[np.delete(np.arange(len(windows)), dropped)]).label


def test_a_dead_sensor_is_never_averaged_with_a_working_one():
    windows = windows_of(4)
    working = windows.working.copy()
    working[::2, 1] = False
    vectors = DEFAULT.summarise(
        replace(windows, features=windows.features * working[..., None], working=working)
    )
    assert 0.3 < vectors.working[:, 1].mean() < 0.7
    assert not vectors.features[~vectors.working].any()
    assert vectors.features[vectors.working][:, :6].min() >= np.log(10) - 0.01


@each_method
def test_the_local_model_finds_the_wearers_later_freezes(method):
    windows = windows_of(5, method)
    model = method.local_model(method.summarise(windows[: len(windows) * 2 // 3]))
    assert auc_on(model, windows[len(windows) * 2 // 3 :]) > 0.8

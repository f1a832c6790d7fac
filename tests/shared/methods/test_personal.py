from dataclasses import replace

import numpy as np

from glocal.features.windows import Windows
from glocal.methods import DEFAULT, PAPER
from glocal.methods.default.personal import correct
from glocal.models.correction import Correction
from glocal.signals.samples import FREEZE, NO_FREEZE
from tests.wearers import fleet_model, windows_of


def with_a_tremor(windows):
    """A wearer who trembles while not frozen: other wearers' freezes, labelled as none, among their own."""
    tremor = windows_of(30)[windows_of(30).label == FREEZE]
    rows = np.flatnonzero(windows.label == NO_FREEZE)[::4]
    features = windows.features.copy()
    features[rows] = tremor.features[np.arange(len(rows)) % len(tremor)] + 1
    return replace(windows, features=features), rows


def test_a_wearers_labels_lower_their_false_scores_on_later_data():
    windows, tremor = with_a_tremor(windows_of(10))
    correction = Correction.from_bytes(DEFAULT.personalise(fleet_model(), windows[:700]).to_bytes())
    before = fleet_model().score(windows)
    change = correction.score(fleet_model(), windows) - before
    assert correction.active
    assert change[tremor[tremor > 700]].mean() < -0.3
    assert change[700:][windows.label[700:] == FREEZE].mean() > change[tremor[tremor > 700]].mean() + 0.2


def test_a_correction_that_does_not_hold_from_one_visit_to_the_next_is_left_out():
    visit = windows_of(11)[:300]
    agreeing = replace(visit, label=(fleet_model().score(visit) > 0).astype(np.int8))
    mislabelled = replace(visit, label=np.where(np.arange(300) < 150, FREEZE, agreeing.label).astype(np.int8))
    correction = correct(fleet_model(), Windows.concatenate([mislabelled, agreeing, agreeing, agreeing]))
    assert correction.heads is None
    assert "no gain" in correction.reason


def test_under_a_minute_of_labels_changes_nothing():
    for count in (0, 100):
        assert not DEFAULT.personalise(fleet_model(), windows_of(10)[:count]).active


def test_a_wearer_with_no_labelled_freeze_keeps_the_threshold_and_is_still_cued():
    windows = windows_of(12)
    correction = DEFAULT.personalise(fleet_model(), windows[windows.label == NO_FREEZE])
    frozen = windows[windows.label == FREEZE]
    before = fleet_model().score(frozen)
    assert correction.threshold == 0
    assert (correction.score(fleet_model(), frozen) > 0).mean() > 0.9 * (before > 0).mean()


def test_a_sensor_without_labels_is_left_uncorrected():
    ankle = windows_of(10, DEFAULT, ("ankle",))
    correction = correct(fleet_model(), replace(ankle, label=1 - ankle.label))
    trunk = windows_of(10, DEFAULT, ("trunk",))
    assert correction.heads is not None
    np.testing.assert_array_equal(correction.score(fleet_model(), trunk), fleet_model().score(trunk))


def test_the_published_method_has_no_correction():
    assert not PAPER.personalise(fleet_model(PAPER), windows_of(10, PAPER)).active

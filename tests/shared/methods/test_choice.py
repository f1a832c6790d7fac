"""A wearer gets the best of a shared model, their own and a blend."""

from dataclasses import replace

import numpy as np
import pytest

from glocal.detection.quality import auc
from glocal.methods import DEFAULT
from glocal.models.correction import Correction
from glocal.signals.samples import FREEZE
from tests.wearers import auc_on, fleet_model, reversed_labels, vectors_of, windows_of

EARLY, LATE = slice(700), slice(708, None)


def personal_auc(model, correction, windows):
    return auc(windows.label == FREEZE, correction.score(model, windows))


def test_a_good_shared_model_is_kept_and_each_sensor_is_told_why():
    correction = DEFAULT.personalise(fleet_model(), windows_of(10)[EARLY])
    assert 1 not in correction.own_share.values()
    assert list(correction.choices) == ["ankle", "thigh", "trunk"]
    assert all("shared model" in why and "held-out" in why for why in correction.choices.values())


def test_under_a_model_that_fails_them_a_wearer_does_as_well_as_alone():
    foreign = DEFAULT.fit([reversed_labels(vectors_of(seed)) for seed in range(3)]).model
    early, late = windows_of(10)[EARLY], windows_of(10)[LATE]
    correction = Correction.from_bytes(DEFAULT.personalise(foreign, early).to_bytes())
    assert set(correction.own_share.values()) == {1}
    assert auc_on(foreign, late) < 0.2
    assert (
        personal_auc(foreign, correction, late)
        > auc_on(DEFAULT.local_model(DEFAULT.summarise(early)), late) - 0.01
    )


def test_a_sensor_that_the_shared_model_lacks_is_scored_by_the_wearers_own():
    trunk_only = DEFAULT.fit([vectors_of(seed, DEFAULT, ("trunk",)) for seed in range(3)]).model
    windows = windows_of(10, DEFAULT, ("left_ankle", "right_ankle"))
    correction = DEFAULT.personalise(trunk_only, windows[EARLY])
    assert correction.own_share == {"left_ankle": 1, "right_ankle": 1}
    assert correction.unscored(trunk_only.info, ("left_ankle", "ankle", "trunk", "wrist")) == ("wrist",)
    assert personal_auc(trunk_only, correction, windows[LATE]) > 0.9


def test_thin_labels_do_not_score_a_sensor_that_the_shared_model_lacks():
    trunk_only = DEFAULT.fit([vectors_of(0, DEFAULT, ("trunk",))]).model
    windows = windows_of(10, DEFAULT, ("ankle",))
    correction = DEFAULT.personalise(trunk_only, windows[:130])
    assert np.isnan(correction.score(trunk_only, windows)).all()
    assert "label about" in correction.choices["ankle"]


def test_a_few_seconds_of_freezing_do_not_overrule_the_shared_model():
    windows = windows_of(10)
    calm = windows[windows.label != FREEZE][:400]
    label = np.where(np.argsort(np.argsort(fleet_model().score(calm))) < 6, FREEZE, calm.label).astype(
        np.int8
    )
    correction = DEFAULT.personalise(fleet_model(), replace(calm, label=label))
    assert correction.own is None
    assert "label about" in correction.choices["ankle"]


@pytest.mark.parametrize("working", [(1, 1, 1), (1, 0, 0), (0, 1, 0), (1, 0, 1), (0, 0, 0)])
def test_a_mix_weighs_each_model_by_the_working_sensors_that_use_it(working):
    shared, own = fleet_model(), DEFAULT.local_model(vectors_of(10))
    mixed = Correction(shared.info.version, "", own=own, own_share={"ankle": 1.0, "thigh": 0.5})
    windows = windows_of(10)[:50]
    expected, total = np.zeros(50), sum(working)
    for model, share in ((own, np.array([1, 0.5, 0])), (shared, np.array([0, 0.5, 1]))):
        if weight := share @ working:
            used = np.tile(share * working > 0, (50, 1))
            expected += weight / total * model.score(replace(windows, working=used))
    found = mixed.score(shared, replace(windows, working=np.tile(np.array(working, bool), (50, 1))))
    np.testing.assert_allclose(found, expected if total else np.nan, atol=1e-6)

from dataclasses import replace

import numpy as np
import pytest

from glocal.methods import DEFAULT, METHODS
from glocal.methods.fleet import train_fleet
from glocal.methods.pool import NotEnoughDataError
from glocal.signals.samples import NO_FREEZE
from tests.wearers import auc_on, fleet_model, vectors_of, windows_of


@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
def test_the_order_of_arrival_changes_nothing(method):
    pool = {f"W{seed}": vectors_of(seed, method) for seed in (3, 0, 4, 2, 1)}
    assert train_fleet(pool, method).fleet.model.info.version == fleet_model(method).info.version


def test_a_pool_without_both_classes_is_refused():
    vectors = vectors_of(0)
    for pool in ({}, {"empty": vectors[:0]}, {"never freezes": vectors[vectors.label == NO_FREEZE]}):
        with pytest.raises(NotEnoughDataError, match="Add a labelled recording"):
            train_fleet(pool, DEFAULT)


def test_a_mixed_fleet_serves_sets_of_sensors_that_no_one_wore():
    worn = [("ankle",), ("ankle",), ("trunk",), ("trunk",), ("ankle", "thigh"), ("thigh",)]
    fit = train_fleet({f"W{seed}": vectors_of(seed, DEFAULT, own) for seed, own in enumerate(worn)}, DEFAULT)
    assert not fit.suspects
    for sensors in [("trunk",), ("thigh", "trunk"), ("ankle", "thigh", "trunk")]:
        assert auc_on(fit.fleet.model, windows_of(9, DEFAULT, sensors)) > 0.85


def test_a_sensor_that_no_one_wore_gets_no_score():
    model = train_fleet({"W": vectors_of(0, DEFAULT, ("ankle",))}, DEFAULT).fleet.model
    assert model.info.sensors == ("ankle",)
    assert np.isnan(model.score(windows_of(9, DEFAULT, ("trunk",)))).all()


def test_the_threshold_rises_in_a_fleet_whose_walking_looks_like_freezing():
    def confusable(seed):
        windows = windows_of(seed)
        return DEFAULT.summarise(
            replace(windows, label=windows.label * (np.arange(len(windows)) % 40 < 12).astype("i1"))
        )

    model = train_fleet({f"W{seed}": confusable(seed) for seed in range(5)}, DEFAULT).fleet.model
    assert (model.thresholds[1:] > fleet_model().thresholds[1:] + 0.05).all()


def test_a_suspect_leaves_no_trace_in_the_model():
    pool = {f"W{seed}": vectors_of(seed) for seed in range(5)}
    fit = train_fleet({**pool, "W2a": replace(vectors_of(7), label=1 - vectors_of(7).label)}, DEFAULT)
    assert list(fit.suspects) == ["W2a"]
    assert fit.fleet.contributors == tuple(pool)
    assert fit.fleet.model.info.version == fleet_model().info.version

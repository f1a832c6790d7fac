"""Sites, screening, and models that must not be released. The wearers are synthetic."""

from dataclasses import replace

import numpy as np
import pytest

from glocal.methods import DEFAULT
from glocal.methods.fleet import train_fleet
from glocal.signals.samples import EVERYDAY, FREEZE, NO_FREEZE
from glocal.wire.vectors import pack_contribution
from tests.wearers import auc_on, fleet_model, reversed_labels, vectors_of, windows_of

HONEST = {f"W{seed}": seed for seed in range(5)}


def pool_of(seeds):
    return {name: vectors_of(seed) for name, seed in seeds.items()}


def elsewhere(seed):
    """A wearer of a site where a freeze shows the textbook signs, and in all else is the reverse of ours."""
    vectors = vectors_of(seed)
    frozen = vectors.label == FREEZE
    apart = vectors.features[frozen].mean(axis=0) - vectors.features[~frozen].mean(axis=0)
    apart[:, :4] = apart[:, 15:17] = 0
    features = vectors.features + np.where(frozen, -2, 2)[:, None, None] * apart
    return replace(vectors, features=features.astype(np.float32))


def test_a_site_that_gains_nothing_from_another_has_its_model_alone():
    others = {f"X{seed}": elsewhere(seed) for seed in range(5, 9)}
    sites = dict.fromkeys(HONEST, "Leuven") | dict.fromkeys(others, "Oslo")
    fit = train_fleet(pool_of(HONEST) | others, DEFAULT, sites)
    assert not fit.suspects
    assert fit.by_site["Leuven"].model.info.version == fleet_model().info.version
    assert fit.by_site["Oslo"].contributors == tuple(others)
    assert fit.fleet.contributors == (*HONEST, *others)
    assert fit.groups == ()


def test_unnamed_sites_that_disagree_are_found_and_one_site_is_not_split():
    others = {f"X{seed}": reversed_labels(vectors_of(seed)) for seed in range(5, 9)}
    assert train_fleet(pool_of(HONEST) | others, DEFAULT, trusted=others).groups == (
        tuple(HONEST),
        tuple(others),
    )
    assert train_fleet(pool_of({f"W{seed}": seed for seed in range(9)}), DEFAULT).groups == ()


def test_a_site_of_one_wearer_borrows_from_a_site_that_freezes_alike():
    fit = train_fleet(
        pool_of(HONEST | {"new": 7}), DEFAULT, dict.fromkeys(HONEST, "Leuven") | {"new": "Oslo"}
    )
    small = fit.by_site["Oslo"]
    assert small.borrowed > 0
    assert set(small.contributors) == {"new", *HONEST}
    assert auc_on(small.model, windows_of(9)) > 0.95


def test_a_site_with_no_freezes_or_no_labels_gets_the_fleets_model():
    calm = vectors_of(7)[vectors_of(7).label == NO_FREEZE]
    fit = train_fleet(pool_of(HONEST) | {"calm": calm}, DEFAULT, {"calm": "Oslo"})
    assert fit.for_site("Oslo") is fit.for_site("Bern") is fit.for_site(None) is fit.fleet


@pytest.mark.parametrize("honest", [1, 2, 5])
def test_reversed_labels_are_found_from_two_gateways_up(honest):
    pool = pool_of(dict(list(HONEST.items())[:honest]))
    fit = train_fleet(pool | {"A": reversed_labels(vectors_of(7))}, DEFAULT)
    assert list(fit.suspects) == ["A"]
    assert "reversed" in fit.suspects["A"]
    assert fit.fleet.model.info.version == train_fleet(pool, DEFAULT).fleet.model.info.version


def test_reversed_labels_are_found_beside_a_wearer_who_never_freezes():
    calm = vectors_of(0)[vectors_of(0).label == NO_FREEZE]
    assert list(DEFAULT.screen({"calm": calm, "A": reversed_labels(vectors_of(7))}, ())) == ["A"]


def test_the_operator_can_keep_a_suspect_but_not_release_a_broken_model():
    fit = train_fleet({"W": vectors_of(0), "A": reversed_labels(vectors_of(7))}, DEFAULT, trusted=["A"])
    assert (fit.suspects, fit.fleet.contributors) == ({}, ("A", "W"))
    assert "worse than chance" in fit.fleet.fault


def test_one_freezer_among_wearers_who_never_freeze_is_no_fault():
    calm = {f"C{seed}": vectors_of(seed)[vectors_of(seed).label == NO_FREEZE] for seed in (1, 2)}
    fit = train_fleet(calm | {"W": vectors_of(0)}, DEFAULT).fleet
    assert (fit.fault, fit.validation_auc) == (None, None)


def test_half_a_minute_of_labels_gives_no_model_and_says_what_is_lacking():
    vectors = DEFAULT.summarise(windows_of(0)[:53])
    assert {FREEZE, NO_FREEZE} == set(vectors.label)
    assert DEFAULT.local_model(vectors) is None
    assert "s more of walking" in DEFAULT.shortfall([vectors])
    assert train_fleet({"W": vectors}, DEFAULT).fleet.fault == DEFAULT.shortfall([vectors])
    assert DEFAULT.shortfall([vectors_of(0)]) is None


def test_hours_of_everyday_life_do_not_crowd_out_the_trials():
    trials, days = windows_of(0), windows_of(1)
    days = replace(days, label=np.full(len(days), EVERYDAY, np.int8))
    vectors = DEFAULT.summarise(type(trials).concatenate([trials, *[days] * 8]))
    assert 8 <= (vectors.label == EVERYDAY).sum() <= 16
    assert (vectors.label != EVERYDAY).sum() >= 32


def test_both_sides_train_one_head_and_eight_sensors_fit_in_an_upload():
    eight = (
        "left_ankle",
        "right_ankle",
        "left_foot",
        "right_foot",
        "left_thigh",
        "trunk",
        "chest",
        "left_wrist",
    )
    vectors = vectors_of(0, DEFAULT, eight)
    assert len(pack_contribution(vectors, DEFAULT)) < 16_000
    model = DEFAULT.local_model(vectors)
    assert model.info.sensors == ("ankle", "foot", "thigh", "trunk", "chest", "wrist")
    both = windows_of(0, DEFAULT, eight).with_sensors(eight[:2])
    left, right = (model.score(both.with_sensors((name,))) for name in eight[:2])
    np.testing.assert_allclose(model.score(both), (left + right) / 2)
    np.testing.assert_allclose(model.score(replace(both, working=both.working & [False, True])), right)


def test_the_last_bits_of_the_features_do_not_change_the_private_weights():
    windows = windows_of(0)
    nudged = replace(windows, features=np.nextafter(windows.features, np.float32(99)))
    np.testing.assert_allclose(DEFAULT.summarise(nudged).features, vectors_of(0).features, atol=0.02)
    assert not np.array_equal(DEFAULT.summarise(windows, draw=1).features, vectors_of(0).features)

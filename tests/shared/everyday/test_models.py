"""Whole models in everyday life. Without its everyday heads, each is shown to cue there."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from benchmarks.everyday import cueing, load, plain_windows
from glocal.detection.detector import Detector
from glocal.detection.episodes import find_episodes
from glocal.detection.quality import caught
from glocal.everyday import fitting
from glocal.everyday.personal import with_own_everyday
from glocal.everyday.shipped import shipped_windows
from glocal.features.stream import FeatureStream
from glocal.features.windows import Windows
from glocal.methods import DEFAULT, PAPER
from glocal.models.correction import Correction
from glocal.models.export import export_onnx
from glocal.models.runtime import load_onnx
from glocal.signals.samples import EVERYDAY, FREEZE
from glocal.signals.sensors import PLACES
from glocal_sim.evaluation.cohort import training_windows
from glocal_sim.synthetic import USUAL_SENSORS, synthetic_wearer
from tests.wearers import fleet_model, vectors_of, windows_of

KINDS = "stillness", "tremor", "vehicles", "a knock each second"

plain = cache(plain_windows)


def ungated(model):
    return replace(model, everyday=None)


def share_caught(model, windows, correction=None):
    return caught(windows.label == FREEZE, Detector(DEFAULT, model, correction).decide(windows).cue).mean()


def fitted_to(sessions):
    patients = sorted({session.patient for session in sessions})
    windows = (training_windows([s for s in sessions if s.patient == name], DEFAULT) for name in patients)
    return DEFAULT.fit([DEFAULT.summarise(own) for own in windows]).model


@pytest.mark.parametrize("kind", ["tremor", "vehicles"])
@pytest.mark.parametrize("whose", ["fleet", "one wearer"])
def test_tremor_and_vehicles_are_neither_cued_nor_found_offline(kind, whose):
    model = fleet_model() if whose == "fleet" else DEFAULT.local_model(vectors_of(0))
    windows = plain(USUAL_SENSORS)[kind]
    assert cueing(ungated(model), windows)[0] > 5
    assert cueing(model, windows)[0] < 1
    made = Detector(DEFAULT, model).decide(windows)
    assert find_episodes(made.time_s, made.window_score).frozen[windows.label == EVERYDAY].mean() < 0.01


def test_freezes_are_still_caught_and_the_score_is_unchanged():
    model, windows = fleet_model(), windows_of(9)
    assert share_caught(model, windows) >= share_caught(ungated(model), windows) > 0.85
    scores = [Detector(DEFAULT, own).decide(windows).score for own in (model, ungated(model))]
    np.testing.assert_array_equal(*scores)


def test_likeness_is_raised_most_where_one_wearers_freezes_say_least_of_anothers(monkeypatch):
    def raised(members):
        with monkeypatch.context() as patched:
            patched.setattr(fitting, "MOST_ALLOWANCE", 0.0)
            unraised = DEFAULT.fit(members).model.everyday.heads[0].machine.bias
        return DEFAULT.fit(members).model.everyday.heads[0].machine.bias - unraised

    first, *others = (vectors_of(seed).with_sensors(("ankle",)) for seed in range(5))
    never_frozen = [own[own.label != FREEZE] for own in others]
    np.testing.assert_allclose(raised([first, *never_frozen]), [fitting.MOST_ALLOWANCE, 0], atol=1e-4)
    assert raised([first, *others])[0] < 0.1
    assert raised([first])[0] < 0.1


def test_a_sensor_with_no_head_does_not_move_the_gate():
    model = DEFAULT.fit([vectors_of(seed).with_sensors(("ankle",)) for seed in range(3)]).model
    tremor = plain(USUAL_SENSORS)["tremor"][: len(windows_of(9))].with_sensors(("ankle", "thigh"))
    tremor.features[:, 1], tremor.working[:, 1] = windows_of(9).features[:, 1], True
    both, alone = (Detector(DEFAULT, model).decide(w) for w in (tremor, tremor.with_sensors(("ankle",))))
    np.testing.assert_array_equal(both.everyday, alone.everyday)


def test_a_sites_own_everyday_life_adds_to_what_the_model_knows():
    def machine_work(seed):
        """Bursts of 10 Hz between walks, which no shipped window shows and the freeze head scores highly."""
        samples = synthetic_wearer(seed, 6)
        shaking_g = 0.3 * np.sin(2 * np.pi * 10 * samples.time_s) * (samples.label == FREEZE)
        accel_g = samples.accel_g + shaking_g[:, None, None].astype(np.float32)
        windows = FeatureStream(DEFAULT).push(replace(samples, accel_g=accel_g))[8:]
        return replace(windows, label=np.full(len(windows), EVERYDAY, np.int8))

    trials = [vectors_of(seed) for seed in range(5)]
    taught = DEFAULT.fit([*trials, *(DEFAULT.summarise(machine_work(seed)) for seed in range(3))]).model
    before, after = (cueing(model, machine_work(3))[0] for model in (fleet_model(), taught))
    assert before > 5
    assert after < before / 3
    assert share_caught(taught, windows_of(9)) > 0.85


def test_a_wearer_whose_freezes_the_model_vetoes_gets_their_own_everyday_heads():
    model, own, windows = fleet_model(), DEFAULT.local_model(vectors_of(9)), windows_of(9)
    kept = Correction(model.info.version, "")
    assert with_own_everyday(model, kept, own, windows) is kept

    heads = tuple(
        replace(h, machine=replace(h.machine, bias=h.machine.bias - [2, 0])) for h in model.everyday.heads
    )
    vetoing = replace(model, everyday=replace(model.everyday, heads=heads))
    mended = with_own_everyday(vetoing, Correction(vetoing.info.version, ""), own, windows)
    mended = Correction.from_bytes(mended.to_bytes())
    assert share_caught(vetoing, windows) < 0.3
    assert share_caught(vetoing, windows, mended) > 0.85
    np.testing.assert_array_equal(mended.assess(vetoing, windows)[:, 0], vetoing.score(windows))
    tremor = Detector(DEFAULT, vetoing, mended).decide(plain(USUAL_SENSORS)["tremor"])
    assert tremor.cue[tremor.label == EVERYDAY].mean() < 0.01


def test_the_published_method_has_no_gate():
    assert fleet_model(PAPER).info.gate is None
    assert not Detector(PAPER, fleet_model(PAPER)).push(synthetic_wearer(9, 1)).everyday.any()


def test_a_model_of_every_place_fits_in_a_file_and_agrees_with_it():
    places = tuple(PLACES)
    model, windows = DEFAULT.fit([vectors_of(0, DEFAULT, places)]).model, windows_of(0, DEFAULT, places)
    np.testing.assert_allclose(
        load_onnx(export_onnx(model)).assess(windows), model.assess(windows), atol=5e-3
    )


def test_a_place_with_no_shipped_windows_borrows_from_the_others():
    assert shipped_windows("head").features.shape == shipped_windows("ankle").features.shape


def test_a_model_that_has_seen_only_turning_leaves_its_patients_standing_in_peace(data_dir):
    model = fitted_to(load(data_dir / "ribeiro"))
    standing = Windows.concatenate(session.windows for session in load(data_dir / "ribeiro-standing"))
    for windows in (standing, *map(plain(("ankle",)).get, KINDS)):
        assert cueing(ungated(model), windows)[0] > 50
        assert cueing(model, windows)[0] < 1

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from glocal.detection.cue import follow, switch
from glocal.detection.detector import Decisions, Detector
from glocal.errors import InputError
from glocal.methods import DEFAULT, PAPER
from glocal.models.correction import Correction
from glocal.models.export import export_onnx
from glocal.models.runtime import load_onnx
from glocal.models.scorer import CueRule
from glocal.signals.resampling import Resampler
from glocal.signals.samples import FREEZE
from glocal_sim.synthetic import synthetic_wearer
from tests.wearers import assert_same, cut, cut_points, fleet_model

RULE = CueRule(gain=2.0, start=0.05, stop=0.15, release=1.0)
WEARER = synthetic_wearer(20, 3)


@pytest.fixture(scope="module")
def model():
    return load_onnx(export_onnx(fleet_model()))


@given(scores=st.lists(st.floats(-3, 3), min_size=1, max_size=30))
def test_the_filter_is_the_forward_pass_of_a_two_state_chain(scores):
    belief, expected = np.array([1.0, 0.0]), []
    for score in scores:
        belief = belief @ [[0.95, 0.05], [0.15, 0.85]] * [1, np.exp(2 * score)]
        belief /= belief.sum()
        expected.append(np.log(belief[1] / belief[0]))
    np.testing.assert_allclose(follow(np.array(scores), RULE), expected, atol=1e-9)


def test_the_cue_holds_until_its_release_and_stops_at_an_unknown_score():
    log_odds = np.array([-0.5, 0.1, -0.9, -1.1, -0.5, 2, np.nan, -0.5])
    assert switch(log_odds, RULE, 0).tolist() == [False, True, True, False, False, True, False, False]


@given(points=cut_points)
def test_a_live_stream_and_a_whole_file_decide_alike(model, points):
    live = Decisions.concatenate(map(Detector(DEFAULT, model).push, cut(WEARER, points)))
    assert_same(live, Detector(DEFAULT, model).push(WEARER))


@given(share=st.floats(0.05, 0.99), rate_hz=st.sampled_from([40, 64, 128]))
def test_cutting_off_the_end_changes_no_earlier_decision(model, share, rate_hz):
    samples = synthetic_wearer(21, 1, rate_hz=rate_hz)
    whole, start = (
        Detector(DEFAULT, model).push(Resampler(rate_hz).push(part))
        for part in (samples, samples[: int(share * len(samples))])
    )
    assert len(start) >= int(share * 120) - 1
    assert_same(start, whole[: len(start)])


def test_with_no_model_the_score_is_unknown_and_a_swap_leaves_no_gap(model):
    detector = Detector(DEFAULT)
    before = detector.push(WEARER[:640])
    detector.use(model)
    assert len(before) == 20
    assert np.isnan(before.score).all()
    assert not before.cue.any()
    assert np.isfinite(detector.push(WEARER[640:672]).score).all()


def test_after_a_silence_the_cue_is_off_until_the_window_refills(model):
    stop = 32 * (np.flatnonzero(Detector(DEFAULT, model).push(WEARER).cue)[0] + 1)
    detector = Detector(DEFAULT, model)
    assert detector.push(WEARER[:stop]).cue[-1]
    detector.interrupt()
    after = detector.push(WEARER[stop : stop + 256])
    assert np.isnan(after.score).tolist() == [True] * 7 + [False]
    assert not after.cue[:7].any()


def test_detection_goes_on_while_any_sensor_works_and_stops_when_none_does(model):
    dead = replace(WEARER, accel_g=WEARER.accel_g * np.float32([[1], [0], [0]]))
    decisions = Detector(DEFAULT, model).push(dead)
    assert decisions.cue[decisions.label == FREEZE].mean() > 0.5
    assert np.isnan(Detector(DEFAULT, model).push(replace(dead, accel_g=0 * dead.accel_g)).score).all()


def test_each_step_of_sensitivity_only_adds_to_the_cue(model):
    cues = np.array([Detector(DEFAULT, model, sensitivity=step).push(WEARER).cue for step in range(-5, 6)])
    assert (cues[1:] >= cues[:-1]).all()
    assert cues[-1].sum() > cues[5].sum() > cues[0].sum()


def test_a_correction_applies_to_its_own_model_only(model):
    def cues(version):
        return Detector(DEFAULT, model, Correction(version, "", threshold=99.0)).push(WEARER).cue.any()

    assert not cues(model.info.version)
    assert cues("0" * 12)


def test_a_model_of_other_features_is_refused_and_the_previous_one_kept(model):
    detector = Detector(DEFAULT, model)
    with pytest.raises(InputError, match="--method"):
        detector.use(fleet_model(PAPER))
    assert np.isfinite(detector.push(WEARER).score[-1])


def test_decisions_print_as_a_line_and_go_to_pandas(model):
    made = Detector(DEFAULT, model).push(WEARER)
    assert repr(made).startswith("<360 decisions from ankle, thigh, trunk: 176.5 s scored")
    frame = made.to_pandas()
    assert list(frame) == ["time_s", "score", "cue"]
    assert frame.cue.tolist() == made.cue.astype(int).tolist()
    with pytest.raises(InputError, match=r"given a DataFrame.*glocal\.detect"):
        Detector(DEFAULT, model).push(frame)

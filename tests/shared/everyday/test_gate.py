import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from glocal.detection.cue import NUMBERS, CueState, Evidence, step, switch
from glocal.everyday.gate import GATE
from glocal.everyday.unsteadiness import own_effort, textures, unsteadiness
from glocal.features.stream import FeatureStream
from glocal.methods import DEFAULT
from glocal.methods.default.fitting import CUE
from glocal.models.scorer import ModelInfo
from glocal.signals.samples import RATE_HZ, Samples

INFO = ModelInfo("0" * 12, "spectral-1", ("ankle",), CUE, 2, GATE)
TIME_S = np.arange(60 * RATE_HZ) / RATE_HZ

# Score, likeness and stepping. The freeze head takes all but walking for a freeze.
WALKING, STILL, RIDING = Evidence(-1, -1, 1.5), Evidence(1, -1, 0), Evidence(1, 0.9, -2)
FREEZE, QUIET_FREEZE, ATTEMPT = Evidence(1, 0.9, 1), Evidence(1, -0.3, 0.6), Evidence(1, 0.9, 2)

levels = st.floats(-1, 1)
evidence = st.builds(Evidence, st.floats(-2, 2) | st.just(math.nan), levels, st.floats(-3, 5))


def decide(rows, threshold=0.0):
    state, decided = CueState(), []
    for row in rows:
        log_odds, state = step(NUMBERS, INFO, threshold, row, state)
        decided.append((log_odds, state))
    return decided


def last_spell(*spells):
    """The cue through the last of some spells, each of evidence and its seconds."""
    decided = decide([row for row, seconds in spells for _ in range(2 * seconds)])
    return np.array([state.cue for _, state in decided[-2 * spells[-1][1] :]], bool)


def test_a_freeze_after_walking_is_cued_within_a_second_and_for_as_long_as_it_lasts():
    assert last_spell((WALKING, 20), (FREEZE, 120))[2:].all()


def test_stopping_is_not_cued():
    assert not last_spell((WALKING, 60), (STILL, 60)).any()


def test_a_freeze_keeps_its_cue_as_it_quietens_and_loses_it_when_the_wearer_stands():
    assert last_spell((WALKING, 20), (FREEZE, 3), (QUIET_FREEZE, 60)).all()
    assert not last_spell((WALKING, 20), (FREEZE, 60), (STILL, 60))[2 * 8 :].any()


def test_shaking_that_is_like_a_freeze_is_not_cued_once_the_steps_are_over():
    assert not last_spell((RIDING, 600)).any()
    assert not last_spell((Evidence(-1, -1, 5), 60), (RIDING, 600))[2 * 15 :].any()


@pytest.mark.parametrize("before", [STILL, RIDING])
def test_a_start_hesitation_is_cued_however_long_the_wearer_has_sat(before):
    assert last_spell((before, 3600), (ATTEMPT, 10))[2 * 3 :].all()


@given(rows=st.lists(evidence, max_size=60))
def test_an_unknown_score_forgets_everything(rows):
    assert decide([*rows, Evidence(math.nan, 1, 3)])[-1][1] == CueState()


@given(rows=st.lists(evidence, min_size=1, max_size=60), threshold=st.floats(-2, 2))
def test_one_pass_gives_the_cue_at_every_threshold(rows, threshold):
    rows = [WALKING] * 10 + rows
    usual = decide(rows)
    log_odds, everyday = np.array([value for value, _ in usual]), np.array([s.everyday > 0 for _, s in usual])
    expected = [state.cue > 0 for _, state in decide(rows, threshold)]
    assert switch(log_odds, CUE, threshold, everyday).tolist() == expected


def shaken(accel_g):
    """The mean unsteadiness and stillness of one upright sensor that is shaken like this."""
    accel_g = (accel_g + np.array([0, 0, 1])).astype(np.float32)[:, None]
    samples = Samples(TIME_S, accel_g, np.zeros(len(TIME_S), np.int8), sensors=("ankle",))
    windows = FeatureStream(DEFAULT).push(samples)[7:]
    texture, effort = textures(windows), own_effort(windows)
    return [part.mean() for part in unsteadiness(texture[1:], texture[:-1], effort[1:], np.ones(1))]


@pytest.mark.parametrize("size_g", [0.03, 0.1, 0.25])
def test_bursts_are_unsteady_and_noise_and_tremor_are_not_whatever_their_size(size_g):
    noise_g = size_g * np.random.default_rng(0).normal(size=(len(TIME_S), 3))
    tremor_g = size_g * np.sin(2 * np.pi * 4.7 * TIME_S)[:, None] * np.ones(3)
    bursts_g = noise_g * np.where(TIME_S % 1.3 < 0.2, 3, 0.4)[:, None]
    assert shaken(tremor_g)[0] < shaken(noise_g)[0] < 0 < shaken(bursts_g)[0]
    assert shaken(tremor_g)[1] < 0.3


@pytest.mark.parametrize("size_g", [0.3, 0.9])
def test_knocks_count_as_bursts_only_if_the_body_tips(size_g):
    since_s = TIME_S % 1.1
    knocks_g = np.outer(size_g * np.exp(-since_s / 0.07) * np.sin(2 * np.pi * 6 * since_s), [0, 0, 1])
    knocks_g += np.random.default_rng(0).normal(0, 0.02, knocks_g.shape)
    tipping_g = np.outer(0.1 * np.sin(2 * np.pi * 0.2 * TIME_S), [1, 0, 0])
    assert shaken(knocks_g)[0] < 0 < shaken(knocks_g + tipping_g)[0]


def test_a_still_sensor_is_neither_steady_nor_unsteady():
    unsteady, still = shaken(np.random.default_rng(0).normal(0, 0.002, (len(TIME_S), 3)))
    assert abs(unsteady) < 0.05
    assert still > 0.9

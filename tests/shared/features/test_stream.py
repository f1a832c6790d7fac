from dataclasses import replace
from itertools import accumulate

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from glocal.features.faults import count_streaks
from glocal.features.stream import FeatureStream, labelled_windows
from glocal.features.windows import Windows
from glocal.methods import DEFAULT, METHODS, PAPER
from glocal.signals.samples import UNKNOWN
from glocal_sim.synthetic import synthetic_wearer
from tests.wearers import assert_same, cut, cut_points


@given(points=cut_points, method=st.sampled_from(sorted(METHODS)), seed=st.integers(0, 99))
def test_the_cuts_between_chunks_change_nothing(points, method, seed):
    samples = synthetic_wearer(seed, 1)
    samples.accel_g[1000 + seed : 1500, seed % 3] = np.nan
    samples = samples[np.r_[:2500, 2530 + seed : len(samples)]]
    stream = FeatureStream(METHODS[method])
    assert_same(
        Windows.concatenate(map(stream.push, cut(samples, points))),
        FeatureStream(METHODS[method]).push(samples),
    )


def test_a_gap_restarts_the_window():
    samples = synthetic_wearer(0, 1)[np.r_[:1280, 1344:2560]]
    windows = FeatureStream(DEFAULT).push(samples)
    ready_s = windows.time_s[windows.working.all(axis=1)] + 1 / 64
    np.testing.assert_allclose(ready_s, np.r_[4:20.1:0.5, 25:40.1:0.5])
    assert not windows.features[~windows.working].any()


def noise(scale_g):
    return np.random.default_rng(0).normal(0, scale_g, (640, 3))


@pytest.mark.parametrize(
    "reading",
    [np.nan, np.inf, 0.0, [0.1, 0.98, 0.1], noise(0.005), 16.0, noise(30).clip(-2, 2), noise(1e30)],
    ids=["missing", "infinite", "zero", "stuck", "weightless", "at its rail", "clipping", "wild"],
)
@pytest.mark.filterwarnings("error")
def test_a_faulty_sensor_is_masked_and_leaves_the_others_alone(reading):
    samples = synthetic_wearer(1, 1)
    sound = FeatureStream(DEFAULT).push(samples)
    samples.accel_g[1280:1920, 1] = reading
    windows = FeatureStream(DEFAULT).push(samples)
    touched = (windows.time_s > 20) & (windows.time_s < 33.5)
    np.testing.assert_array_equal(windows.working[:, 1], sound.working[:, 1] & ~touched)
    np.testing.assert_array_equal(windows.features[:, [0, 2]], sound.features[:, [0, 2]])
    assert np.isfinite(windows.features).all()


def test_heel_strikes_that_clip_at_2_g_are_no_fault():
    samples = synthetic_wearer(1, 1)
    samples.accel_g[::64, 0, 1] = samples.accel_g[1::64, 0, 1] = 2
    assert FeatureStream(DEFAULT).push(samples).working[7:].all()


def test_unlabelled_time_never_trains():
    samples = synthetic_wearer(2, 1)
    samples = replace(samples, label=np.where(samples.time_s < 30, UNKNOWN, samples.label).astype(np.int8))
    assert labelled_windows([samples], DEFAULT).time_s.min() > 30


def test_the_papers_windows_do_not_overlap_wherever_the_chunks_end():
    chunks = cut(synthetic_wearer(3, 2), [0.1, 0.33, 0.7])
    np.testing.assert_allclose(np.diff(labelled_windows(chunks, PAPER).time_s), 4)


@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
def test_live_half_seconds_give_exactly_the_features_of_a_file(method):
    samples, stream = synthetic_wearer(5, 1), FeatureStream(method)
    live = [stream.push(samples[start : start + 32]) for start in range(0, len(samples), 32)]
    assert_same(Windows.concatenate(live), FeatureStream(method).push(samples))


def test_sensors_come_and_go_and_those_that_stay_keep_their_past():
    samples = synthetic_wearer(6, 1, ("left_ankle", "right_ankle", "trunk"))
    stream = FeatureStream(DEFAULT)
    first = stream.push(samples[:1290].with_sensors(("left_ankle", "trunk")))
    second = stream.push(samples[1290:].with_sensors(("trunk", "right_ankle")))

    samples.accel_g[1290:, 0] = samples.accel_g[:1290, 1] = np.nan
    assert_same(Windows.concatenate([first, second]), FeatureStream(DEFAULT).push(samples))


def test_one_missing_axis_is_a_fault():
    samples = synthetic_wearer(1, 1)
    samples.accel_g[1300, 1, 2] = np.nan
    assert (~FeatureStream(DEFAULT).push(samples).working[7:]).sum(axis=0).tolist() == [0, 8, 0]


@given(sound=st.lists(st.booleans(), min_size=1, max_size=70), before=st.integers(0, 9))
def test_streaks_count_the_sound_hops_in_a_row(sound, before):
    expected = list(accumulate(sound, lambda streak, ok: (streak + 1) * ok, initial=before))[1:]
    assert count_streaks(np.c_[sound], np.float32([before]))[:, 0].tolist() == expected


def test_signal_from_before_the_stated_past_leaves_no_trace():
    samples = synthetic_wearer(7, 1 + DEFAULT.features.past_s / 60, ("ankle",))
    late, whole = (FeatureStream(DEFAULT).push(part).features[-1] for part in (samples[1920:], samples))
    np.testing.assert_allclose(late, whole, atol=1e-5)


@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
def test_every_feature_has_its_own_name_and_one_group(method):
    features = method.features
    assert len(set(features.names)) == FeatureStream(method).push(synthetic_wearer(0, 1)).features.shape[2]
    assert {group: features.names[features.columns(group)] for group in features.groups} == features.groups

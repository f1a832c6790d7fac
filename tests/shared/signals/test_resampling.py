from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from glocal.signals.resampling import Resampler, resample
from glocal.signals.samples import Samples
from tests.wearers import assert_same, cut, cut_points


def tone(hz, rate_hz, seconds=10):
    time_s = np.arange(seconds * rate_hz) / rate_hz
    accel_g = np.tile(1 + np.sin(2 * np.pi * hz * time_s)[:, None, None], (1, 3, 3)).astype(np.float32)
    return Samples(time_s, accel_g, (time_s % 2 > 1).astype(np.int8))


def amplitude(samples):
    return np.sqrt(2) * samples.accel_g[64:-64, 0, 0].std()


@pytest.mark.parametrize("rate_hz", [40, 50, 100, 128, 200, 1000])
@pytest.mark.parametrize("hz", [1, 6, 11])
def test_a_tone_in_the_bands_keeps_its_amplitude_and_its_mean(rate_hz, hz):
    result = Resampler(rate_hz).push(tone(hz, rate_hz))
    np.testing.assert_allclose(np.diff(result.time_s), 1 / 64)
    assert amplitude(result) == pytest.approx(1, abs=0.03)
    assert result.accel_g[64:576].mean() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("rate_hz", [128, 200, 1000])
def test_vibration_does_not_alias_into_the_freeze_band(rate_hz):
    assert amplitude(Resampler(rate_hz).push(tone(59, rate_hz))) < 0.01


def test_64_hz_with_times_rounded_down_to_milliseconds_passes_unchanged():
    samples = tone(5, 64)
    result = Resampler(64.003).push(replace(samples, time_s=np.floor(samples.time_s * 1000) / 1000))
    assert_same(result, samples)


@pytest.mark.parametrize("rate_hz", [40, 64, 200])
def test_no_output_depends_on_a_later_sample(rate_hz):
    samples = tone(3, rate_hz)
    changed = replace(samples, accel_g=np.where(samples.time_s[:, None, None] > 5.01, 9, samples.accel_g))
    before, after = Resampler(rate_hz).push(samples), Resampler(rate_hz).push(changed)
    assert_same(before[before.time_s <= 5.01], after[after.time_s <= 5.01])
    assert after.accel_g[-1, 0, 0] == pytest.approx(9)


def test_a_short_gap_is_bridged_and_a_longer_one_is_left():
    samples = tone(1, 100)
    dropped = np.isin(np.arange(len(samples)), [*range(200, 209), *range(600, 612)])
    result = Resampler(100).push(samples[~dropped])
    (gap,) = np.flatnonzero(np.diff(result.time_s) > 1.1 / 64)
    assert result.time_s[gap + 1] == pytest.approx(6.12)
    whole = Resampler(100).push(samples)
    np.testing.assert_allclose(result.accel_g[:gap], whole.accel_g[:gap], atol=0.03)


def test_a_stream_that_slows_below_the_bands_counts_as_missing():
    samples = tone(1, 100)
    result = Resampler(100).push(samples[(samples.time_s < 5) | (np.arange(len(samples)) % 5 == 0)])
    assert np.isfinite(result.accel_g[result.time_s < 5]).all()
    assert np.isnan(result.accel_g[result.time_s > 6.2]).all()


def test_one_sensor_is_held_over_a_short_dropout_but_not_a_long_one():
    samples = tone(1, 64)
    samples.accel_g[100:104, 1] = samples.accel_g[300:400, 1] = np.nan
    missing = np.isnan(Resampler(64).push(samples).accel_g).any(axis=2)
    assert np.flatnonzero(missing[:, 1]).tolist() == list(range(306, 400))
    assert not missing[:, [0, 2]].any()


@given(points=cut_points, rate_hz=st.sampled_from([40, 51, 64, 128]), seed=st.integers(0, 999))
def test_the_cuts_between_chunks_change_nothing(points, rate_hz, seed):
    rng = np.random.default_rng(seed)
    samples = tone(4, rate_hz, seconds=6)
    samples.accel_g[rng.random(samples.accel_g.shape[:2]) < 0.05] = np.nan
    jumps_s = rng.choice([0, 0.5, -3], len(samples), p=[0.99, 0.005, 0.005]).cumsum()
    time_s = samples.time_s + rng.uniform(-0.3, 0.3, len(samples)) / rate_hz + jumps_s
    samples = replace(samples, time_s=time_s)[rng.random(len(samples)) > 0.1]
    assert_same(
        Samples.concatenate(resample(cut(samples, points), rate_hz)), Resampler(rate_hz).push(samples)
    )

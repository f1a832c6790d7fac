import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from glocal.errors import InputError
from glocal.recordings.pace import sampling_rate
from tests.exports import daphnet_text, plain, read, save


@given(st.floats(38, 400), st.floats(0, 0.2), st.integers(0, 1000))
def test_lost_samples_gaps_and_rounding_do_not_bias_the_rate(rate_hz, lost, seed):
    rng = np.random.default_rng(seed)
    time_s = np.arange(600) / rate_hz + 50 * (np.arange(600) > 100)
    kept_s = time_s[rng.random(600) >= lost].round(4)
    assert sampling_rate(kept_s) == pytest.approx(rate_hz, rel=0.005)


@given(st.floats(38, 200), st.floats(0, 2), st.integers(0, 1000))
def test_jitter_does_not_bias_the_rate(rate_hz, jitter, seed):
    ticks = np.sort(np.arange(513) + np.random.default_rng(seed).uniform(0, jitter, 513))
    assert sampling_rate(ticks / rate_hz) == pytest.approx(rate_hz, rel=0.01)


@pytest.mark.parametrize("rate_hz", [40, 51.2, 64, 128, 200, 400, 512, 1000, 1600])
def test_times_in_whole_milliseconds_give_the_true_rate(rate_hz):
    assert sampling_rate(np.floor(np.arange(513) * 1000 / rate_hz) / 1000) == pytest.approx(
        rate_hz, rel=0.005
    )


def test_daphnet_is_not_taken_for_62_5_hz(tmp_path):
    (path := tmp_path / "S01R01.txt").write_text(daphnet_text())
    assert read(path)[0].rate_hz == 64


def test_cutting_off_the_end_changes_nothing_before_it(tmp_path):
    path = save(tmp_path / "a.csv", "t,x,y,z", lambda t, *a: plain(t + 1e-3 * t**2, *a))
    whole, all_samples = read(path, sensor="trunk")
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:601]))
    cut, samples = read(path, sensor="trunk")
    assert cut.rate_hz == whole.rate_hz
    np.testing.assert_array_equal(samples.time_s, all_samples.time_s[:600])


def test_slow_clock_on_a_40_hz_device_is_accepted(tmp_path):
    assert read(save(tmp_path / "a.csv", "t,x,y,z", plain, 39.9), sensor="trunk")[0].rate_hz == 39.9


@pytest.mark.parametrize("rate_hz", [1, 12.5, 30])
def test_too_slow_a_rate_is_refused(tmp_path, rate_hz):
    with pytest.raises(InputError, match=f"{rate_hz} Hz is too slow"):
        read(save(tmp_path / "a.csv", "time (s),x,y,z", plain, rate_hz), sensor="trunk")


@pytest.mark.parametrize("ticks_per_s", [1, 1000])
def test_rate_option_cannot_stretch_a_clock(tmp_path, ticks_per_s):
    path = save(tmp_path / "a.csv", "t,x,y,z", lambda t, *a: plain(t * ticks_per_s, *a), 25)
    with pytest.raises(InputError, match="25 Hz, not 64"):
        read(path, sensor="trunk", rate_hz=64)


def test_newest_first_is_refused(tmp_path):
    with pytest.raises(InputError, match="oldest first"):
        read(save(tmp_path / "a.csv", "t,x,y,z", lambda t, *a: plain(-t, *a)), sensor="trunk", rate_hz=100)


def test_gap_survives_a_clock_of_whole_seconds(tmp_path):
    path = save(tmp_path / "a.csv", "time (s),x,y,z", lambda t, *a: plain(int(t) + 7 * (t >= 20), *a))
    steps_s = np.diff(read(path, sensor="trunk", rate_hz=100)[1].time_s)
    np.testing.assert_allclose(steps_s, 0.01 + 7 * (np.arange(3999) == 1999))


@pytest.mark.parametrize("ticks_per_s", [10**6, 10**9])
def test_time_since_boot_is_not_taken_for_unix_time(tmp_path, ticks_per_s):
    path = save(tmp_path / "a.csv", "t,x,y,z", lambda t, *a: plain(round((1500 + t) * ticks_per_s), *a))
    recording, samples = read(path, sensor="trunk")
    assert (recording.rate_hz, recording.start_utc, samples.time_s[0]) == (100, None, 1500)

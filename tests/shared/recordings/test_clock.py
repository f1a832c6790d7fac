import re
from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from glocal.errors import InputError
from glocal.recordings.pace import sampling_rate
from glocal.recordings.summary import RateChange, summarise
from glocal.recordings.times import WrittenTimes
from tests.exports import daphnet_text, plain, read, save, walk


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


def stamped(path, times, header="time,x,y,z", rate_hz=100, kept=slice(None)):
    """The walk, with `times(t)` as the cells before its axes."""
    time_s, accel_g = walk(rate_hz, 20)
    rows = zip(time_s[kept].tolist(), accel_g[kept].tolist(), strict=True)
    path.write_text(header + "\n" + "".join(f"{times(t)},{x},{y},{z}\n" for t, (x, y, z) in rows))
    return path


def times_of(path, **options):
    return read(path, sensor="trunk", **options)[1].time_s


def dated(t, start="2024-01-02 10:00:00", form="%Y-%m-%d %H:%M:%S.%f"):
    return (datetime.fromisoformat(start) + timedelta(seconds=t)).strftime(form)


def test_packet_numbers_that_skip_are_no_clock_and_the_users_rate_wins(tmp_path):
    path = stamped(tmp_path / "a.csv", lambda t: int(t * 160 + 0.01), "Packet number,x,y,z")
    with pytest.raises(InputError, match="skips numbers unevenly"):
        times_of(path)
    np.testing.assert_allclose(times_of(path, rate_hz=100), np.arange(2000) / 100)


def test_counter_with_lost_packets_keeps_their_time(tmp_path):
    kept = np.random.default_rng(0).random(2000) > 0.1
    path = stamped(
        tmp_path / "a.csv", lambda t: round(t * 100), "Rate: 100 Hz\nPacketCounter,x,y,z", kept=kept
    )
    np.testing.assert_allclose(times_of(path), np.flatnonzero(kept) / 100)


@pytest.mark.parametrize(
    ("header", "ticks_per_s"),
    [
        ("SampleTimeFine", 10_000),
        ("SampleTimeFine", 1_000_000),
        ("Sample rate: 400 Hz\ntime", 10_000),
        ("Sample rate: 400 Hz\ntime", 32_768),
    ],
)
def test_unusual_ticks_are_known_by_name_or_from_the_stated_rate(tmp_path, header, ticks_per_s):
    path = stamped(tmp_path / "a.csv", lambda t: round((t + 5) * ticks_per_s), f"{header},x,y,z", 400)
    np.testing.assert_allclose(times_of(path), 5 + np.arange(8000) / 400, atol=1e-4)


def test_guessed_unit_does_not_win_over_a_stated_rate(tmp_path):
    path = stamped(tmp_path / "a.csv", lambda t: round(t * 1700), "Sample rate: 100 Hz\ntime,x,y,z")
    with pytest.raises(InputError, match="states 100 Hz"):
        times_of(path)
    np.testing.assert_allclose(times_of(path, rate_hz=100), np.arange(2000) / 100)


def test_two_sound_clocks_that_disagree_are_refused_until_the_rate_is_given(tmp_path):
    path = stamped(tmp_path / "a.csv", lambda t: f"{2 * t},{1000 * t}", "video time (s),time (ms),x,y,z")
    with pytest.raises(InputError, match=r"50 Hz, and 'time .ms.' 100 Hz"):
        times_of(path)
    assert times_of(path, rate_hz=100)[-1] == pytest.approx(19.99)


def test_times_of_a_download_give_way_to_the_users_rate(tmp_path):
    path = stamped(tmp_path / "a.csv", lambda t: f"{int(t * 5) * 0.013:.3f}", "time (s),x,y,z")
    np.testing.assert_allclose(times_of(path, rate_hz=100), np.arange(2000) / 100)


def test_stall_is_no_gap_but_a_lost_burst_is(tmp_path):
    def arrival_s(t):
        due_s = (int(t * 4 + 1e-6) + 1) / 4 - 0.01
        return f"{100 + (8.5 if 6 < due_s < 8.5 else due_s):.3f}"

    kept = np.r_[:1500, 1525:2000]
    time_s = times_of(stamped(tmp_path / "a.csv", arrival_s, "time (s),x,y,z", kept=kept))
    np.testing.assert_allclose(time_s, 100 + kept / 100, atol=0.002)


@pytest.mark.parametrize("rate_hz", [98, 102])
def test_coarse_clock_holds_a_device_that_is_off_its_rate_to_the_time(tmp_path, rate_hz):
    path = stamped(tmp_path / "a.csv", lambda t: int(t), "time (s),x,y,z", rate_hz)
    np.testing.assert_allclose(times_of(path, rate_hz=100), np.arange(20 * rate_hz) / rate_hz, atol=0.011)


def test_rounding_is_told_from_losses(tmp_path):
    rounded = summarise(
        read(stamped(tmp_path / "a.csv", lambda t: f"{t:.2f}", rate_hz=80), sensor="trunk")[0]
    )
    assert (rounded.rate_hz, rounded.lost_samples) == (80, 0)
    for kept in (np.arange(2000) % 7 != 3, np.random.default_rng(1).random(2000) > 0.2):
        kept[[0, -1]] = True
        lossy = summarise(
            read(stamped(tmp_path / "a.csv", lambda t: f"{t:.2f}", kept=kept), sensor="trunk")[0]
        )
        assert (lossy.rate_hz, lossy.lost_samples) == (100, np.count_nonzero(~kept))


@pytest.mark.parametrize(
    "form",
    ["%d/%m/%Y %H:%M:%S.%f", "%m/%d/%Y %I:%M:%S.%f %p", "%d-%b-%Y %H:%M:%S.%f", "%d.%m.%Y,%H:%M:%S.%f"],
)
def test_gap_of_days_has_its_length_however_the_date_is_written(tmp_path, form):
    header = "date," * ("," in form) + "time,x,y,z"
    path = stamped(tmp_path / "a.csv", lambda t: dated(t + 200_000 * (t >= 10), form=form), header)
    assert times_of(path)[-1] == pytest.approx(200_019.99)


@pytest.mark.parametrize(
    ("start", "jump_s", "gap_s"),
    [
        ("2024-10-27 02:59:50", -3600, 0),
        ("2024-03-31 01:59:50", 3600, 0),
        ("2024-06-01 14:23:11", 3600, 0),
        ("2024-06-01 13:59:50", 3600, 3600),
        ("2024-03-31 01:59:50", 3000, 3000),
    ],
    ids=["autumn", "spring", "a new zone", "an hour off by the timetable", "a gap"],
)
def test_change_of_the_hour_is_told_from_a_gap(tmp_path, start, jump_s, gap_s):
    path = stamped(tmp_path / "a.csv", lambda t: dated(t + jump_s * (t >= 10), start))
    assert times_of(path)[-1] == pytest.approx(19.99 + gap_s)


def test_offset_that_changes_with_the_hour_needs_no_guess(tmp_path):
    def cell(t):
        return dated(t - 3600 * (t >= 10), "2023-10-29 01:59:50") + f"+0{int(t < 10)}00 [Europe/London]"

    np.testing.assert_allclose(times_of(stamped(tmp_path / "a.csv", cell)), np.arange(2000) / 100, atol=1e-6)


def test_restart_of_a_counter_is_not_taken_for_a_wrap(tmp_path):
    path = stamped(
        tmp_path / "a.csv", lambda t: round(100 * t) + (60_000 if t < 10 else -1000), "counter,x,y,z"
    )
    assert np.diff(times_of(path, rate_hz=100)).min() < -600


@pytest.mark.parametrize("wild", [range(1), range(700, 701), range(900, 905), range(1999, 2000)])
@pytest.mark.parametrize("cell", ["1e15", "-3000", "1970-01-01 00:00:00.0"])
def test_wild_time_cells_cost_only_their_rows(tmp_path, caplog, wild, cell):
    sound = dated if ":" in cell else str
    time_s = times_of(stamped(tmp_path / "a.csv", lambda t: cell if round(t * 100) in wild else sound(t)))
    expected_s = np.delete(np.arange(2000), wild) / 100
    np.testing.assert_allclose(time_s - time_s[0], expected_s - expected_s[0], atol=1e-6)
    assert len(caplog.records) == 1


def test_long_run_of_wild_times_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"4e.15 in column time is no time"):
        times_of(stamped(tmp_path / "a.csv", lambda t: 4e15 if 12 < t < 13 else t))


def test_jitter_that_steps_back_does_not_restart_the_detector(tmp_path):
    path = stamped(tmp_path / "a.csv", lambda t: t - 0.025 * (round(t * 100) % 50 == 9))
    assert np.diff(times_of(path)).min() == 0


def test_stretch_that_is_too_slow_is_reported_and_counts_as_missing(tmp_path):
    recording, samples = read(stamped(tmp_path / "a.csv", str, kept=np.r_[:700, 700:2000:4]), sensor="trunk")
    missing = np.isnan(samples.accel_g).any(axis=(1, 2))
    assert (missing[:700].mean(), missing[700:].mean()) == (0, pytest.approx(1, abs=0.1))
    assert summarise(recording).rate_changes == [RateChange(pytest.approx(7, abs=1), 25)]


@given(
    st.sampled_from(["%Y-%m-%dT%H:%M:%S.%fZ", "%m/%d/%Y %I:%M:%S.%f %p", "%H:%M:%S,%f", "%M:%S.%f"]),
    st.lists(st.integers(0, 10**8) | st.integers(35_990_000, 36_010_000), min_size=1),
    st.booleans(),
)
def test_block_of_written_times_is_read_as_each_cell_is(form, times_ms, trimmed):
    cells = [dated(ms / 1000, "2024-01-09 00:00:00", form) for ms in sorted(times_ms)]
    if trimmed:
        cells = [re.sub(r"(^|[/ ])0(?=\d)|[.,]?0{3,6}\b", r"\1", cell) for cell in cells]
    written = WrittenTimes(cells[0])
    np.testing.assert_allclose(
        written.many(np.array(cells, "S")), list(map(written, cells)), rtol=0, atol=1e-6
    )


@pytest.mark.parametrize("stamp", [int, lambda t: round(int(t * 3) / 3, 3)], ids=["whole seconds", "bursts"])
def test_rate_that_rises_under_a_coarse_clock_is_refused(tmp_path, stamp):
    path = stamped(tmp_path / "a.csv", stamp, "time (s),x,y,z", 200, kept=np.r_[:2800:4, 2800:4000])
    with pytest.raises(InputError, match="rate rises from 50 Hz"):
        times_of(path)


def test_time_within_a_stride_gives_way_to_a_counter(tmp_path):
    path = stamped(tmp_path / "a.csv", lambda t: f"{t % 1.1:.2f},{round(t * 100)}", "time (s),sample,x,y,z")
    np.testing.assert_allclose(times_of(path, rate_hz=100), np.arange(2000) / 100)


def test_times_without_seconds_are_set_aside_only_by_the_user(tmp_path):
    path = stamped(tmp_path / "a.csv", lambda t: "1/2/2024 10:00", "Sample rate: 100 Hz\nTimestamp,x,y,z")
    with pytest.raises(InputError, match="not a number or a time with seconds"):
        times_of(path)
    assert times_of(path, rate_hz=100)[-1] == 19.99


def test_time_that_counts_samples_takes_exactly_the_given_rate(tmp_path):
    path = stamped(tmp_path / "a.csv", lambda t: round(t * 104), rate_hz=104)
    np.testing.assert_allclose(times_of(path, rate_hz=104), np.arange(2080) / 104)


@pytest.mark.parametrize("rate_hz", [None, 100])
def test_epochs_are_not_taken_for_samples_at_the_rate_in_the_notes(tmp_path, rate_hz):
    path = stamped(
        tmp_path / "a.csv", lambda t: dated(round(100 * t)), "Measurement Frequency,100 Hz\ntime,x,y,z"
    )
    with pytest.raises(InputError, match=" 1 Hz"):
        times_of(path, rate_hz=rate_hz)

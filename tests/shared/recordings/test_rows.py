"""Tables whose rows are not all samples of one recording."""

import pickle

import numpy as np
import pandas as pd
import pytest

from glocal.errors import InputError
from glocal.recordings import ReadOptions, find_recordings
from glocal.signals.samples import Samples
from tests.exports import read, walk


def frame(rate_hz=100, seconds=20, prefix="trunk_", **constant):
    time_s, accel_g = walk(rate_hz, seconds)
    return pd.DataFrame(
        {"time": time_s} | {prefix + axis: accel_g[:, at] for at, axis in enumerate("xyz")} | constant
    )


def saved(folder, table, name="a.csv"):
    (table.to_parquet if name.endswith("parquet") else table.to_csv)(folder / name, index=False)
    return folder / name


@pytest.mark.parametrize("name", ["study.csv", "study.csv.gz", "study.parquet"])
@pytest.mark.parametrize("interleaved", [False, True])
def test_table_with_a_subject_column_is_a_study(tmp_path, name, interleaved):
    trials = {("Zoë", 1): 20, ("Zoë", 2): 35, ("P2", 1): 50}
    parts = [frame(seconds=seconds, subjectID=who, session=visit) for (who, visit), seconds in trials.items()]
    table = pd.concat(parts).sort_values("time", kind="stable") if interleaved else pd.concat(parts)
    found = pickle.loads(pickle.dumps(find_recordings([saved(tmp_path, table, name)])))
    assert [each.name for each in found] == ["study_P2_1", "study_Zoë_1", "study_Zoë_2"]
    for each in found:
        time_s, accel_g = walk(100, trials[each.patient, int(each.visit)])
        samples = Samples.concatenate(each.chunks())
        np.testing.assert_array_equal(samples.time_s, time_s)
        np.testing.assert_allclose(samples.accel_g[:, 0], accel_g, atol=1e-6)


def test_one_subject_is_chosen_or_asked_for(tmp_path):
    table = pd.concat([frame(subject=1), frame(seconds=7, subject=2)], ignore_index=True)
    table["subject"] = table["subject"].where(table["time"] == 0).astype("Int64")
    path = saved(tmp_path, table)
    with pytest.raises(InputError, match=r"2 recordings.*subject="):
        read(path)
    with pytest.raises(InputError, match=r"no subject '3'.*'1', '2'"):
        read(path, subject="3")
    recording, samples = read(path, subject="2")
    assert (recording.patient, len(samples)) == ("2", 700)


def test_sessions_of_one_subject_stay_one_recording(tmp_path):
    recording, samples = read(saved(tmp_path, pd.concat([frame(subject=7, trial=at) for at in (1, 2)])))
    assert (recording.name, recording.patient, len(samples)) == ("a", "7", 4000)


def long_table(*sensors):
    return pd.concat([frame(prefix="", sensor=name) for name in sensors]).sort_values("time", kind="stable")


def test_sensor_column_gives_sensors_and_not_a_doubled_rate(tmp_path):
    recording = read(saved(tmp_path, long_table("L_Ankle", "R_Ankle")))[0]
    assert recording.sensors == ("left_ankle", "right_ankle")
    assert [track.clock.rate_hz for track in recording.tracks] == [100, 100]
    assert len(read(saved(tmp_path, long_table("GYRO", "ACC")), sensor="trunk")[1]) == 2000
    with pytest.raises(InputError, match='columns="A1", or columns="B2"'):
        read(saved(tmp_path, long_table("A1", "B2")), sensor="trunk")


def among_faster_rows(rate_hz, row_hz, held):
    time_s = np.arange(20 * row_hz) / row_hz
    reading = (time_s * rate_hz + 1e-6).astype(int)
    table = frame(rate_hz).iloc[reading].assign(time=time_s)
    if not held:
        table.iloc[np.diff(reading, prepend=-1) == 0, 1:] = np.nan
    return table


@pytest.mark.parametrize("held", [True, False])
@pytest.mark.parametrize(("rate_hz", "row_hz"), [(50, 150), (60, 100), (52, 400)])
def test_slow_sensor_among_faster_rows_has_its_own_rate(tmp_path, rate_hz, row_hz, held):
    recording, samples = read(saved(tmp_path, among_faster_rows(rate_hz, row_hz, held)))
    time_s, accel_g = walk(rate_hz, 20)
    assert recording.rate_hz == pytest.approx(rate_hz, rel=0.005)
    np.testing.assert_allclose(samples.time_s, time_s, atol=1 / row_hz)
    np.testing.assert_allclose(samples.accel_g[:, 0], accel_g, atol=1e-6)


@pytest.mark.parametrize("held", [True, False])
@pytest.mark.parametrize("clock", ["time", None])
def test_sensor_too_slow_is_refused_however_fast_its_rows(tmp_path, held, clock):
    table = among_faster_rows(25, 100, held).assign(pulse=1).drop(columns=[] if clock else "time")
    with pytest.raises(InputError, match=r"every 4 rows.* 25 Hz is too slow"):
        read(saved(tmp_path, table), rate_hz=None if clock else 100)


def test_coarse_sensor_at_rest_is_not_taken_for_a_slow_one(tmp_path):
    table = frame(seconds=60)
    table.iloc[:, 1:] = (table.iloc[:, 1:] * 32).round() / 32
    recording, samples = read(saved(tmp_path, table))
    assert (np.diff(samples.accel_g, axis=0) == 0).all(axis=2).mean() > 0.05
    assert (recording.rate_hz, len(samples)) == (100, 6000)


def side_by_side(*parts):
    return pd.concat(parts, axis=1).to_csv(index=False, header=False, na_rep=" ")


def test_channels_with_their_rates_in_a_row(tmp_path):
    emg = pd.DataFrame(np.sin(np.arange(6000.0)))
    body = side_by_side(emg, frame(74, 6).iloc[:, 1:], frame(148, 6).iloc[:, 1:])
    axes = ", ACC X (G), ACC Y (G), ACC Z (G)"
    header = f"L Shank (1), , , , Lumbar (2), , \nmode 45, , , , mode 9, , \nEMG 1 (mV){axes * 2}\n"
    (tmp_path / "a.csv").write_text(header + "1000 Hz" + ", 74 Hz" * 3 + ", 148 Hz" * 3 + "\n" + body)
    for sensor, rate_hz in (("left_ankle", 74), ("trunk", 148)):
        recording, samples = read(tmp_path / "a.csv", sensor=sensor)
        assert (recording.rate_hz, len(samples)) == (rate_hz, 6 * rate_hz)
    assert read(tmp_path / "a.csv")[1].time_s[-1] == pytest.approx(6, abs=0.03)


@pytest.mark.parametrize("names", [("X[s]", "S 1: Acc 1.{} [g]"), ("ACC {} Time Series (s)", "ACC {} (G)")])
def test_channels_with_a_time_column_each(tmp_path, names):
    emg = pd.DataFrame({"t": np.arange(6000) / 1000, "emg": np.sin(np.arange(6000.0))})
    axes = [frame(148, 6, "")[["time", axis]] for axis in "xyz"]
    header = [names[0].format("EMG"), "EMG 1 (mV)", *(name.format(axis) for axis in "XYZ" for name in names)]
    (tmp_path / "a.csv").write_text(",".join(header) + "\n" + side_by_side(emg, *axes))
    (recording,) = find_recordings([tmp_path / "a.csv"], ReadOptions("trunk"))
    assert (recording.rate_hz, sum(map(len, recording.chunks()))) == (148, 888)


def test_column_that_is_only_called_sensor_cuts_nothing(tmp_path):
    assert len(read(saved(tmp_path, frame(sensor=np.arange(2000) % 97)))[1]) == 2000


def test_wide_table_is_checked_for_gravity_over_whole_windows(tmp_path):
    table = frame(seconds=6)
    table.iloc[:, 1:] = np.sin(6 * table[["time"]].to_numpy() + [1, 2, 3]).round(4)
    others = pd.DataFrame(np.full((600, 300), 0.123456789))
    with pytest.raises(InputError, match="no gravity"):
        read(saved(tmp_path, pd.concat([table, others], axis=1)), unit="g")

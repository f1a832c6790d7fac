"""Devices' own files, and other files that are not text. All but those of `data_dir` are synthetic."""

import sys
import tracemalloc
import zipfile
from datetime import UTC, date, datetime, time

import edfio
import h5py
import matio
import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy.io import savemat

from glocal.errors import InputError, MissingExtraError
from glocal.recordings import find_recordings, open_recording
from glocal.recordings.formats import suffixes
from glocal.recordings.formats.workbook import sheets
from glocal.recordings.options import ReadOptions
from glocal.recordings.source import Source
from glocal.recordings.summary import summarise
from tests.exports import UNIX_S, G, cwa, gt3x, gt3x_record, read, walk

TIME_S, ACCEL_G = walk(100, 6)


def assert_is_the_walk(samples, sensors=("trunk",), start_s=0, atol=1e-4):
    assert samples.sensors == sensors
    np.testing.assert_allclose(samples.time_s, start_s + TIME_S, atol=1e-5)
    for at in range(len(sensors)):
        np.testing.assert_allclose(samples.accel_g[:, at], ACCEL_G, atol=atol)


def frame(prefix=""):
    return pd.DataFrame({"time_s": TIME_S} | {prefix + axis: ACCEL_G[:, at] for at, axis in enumerate("xyz")})


def test_real_cwa_agrees_with_the_makers_own_export(data_dir):
    recording, samples = read(data_dir / "exports" / "axivity_ax3.cwa", sensor="wrist")
    exported = read(data_dir / "exports" / "axivity_ax3_unix_time.csv", sensor="wrist")[1]
    assert (len(samples), recording.rate_hz) == (17400, pytest.approx(98.87, abs=0.05))
    # The export repeats samples to make exactly 100 Hz, and stays within 30 ms of our times.
    after = np.searchsorted(samples.time_s, exported.time_s - exported.time_s[0])
    around = samples.accel_g[(after[:, None] + np.arange(-3, 4)).clip(0), 0]
    assert (around == exported.accel_g).all(axis=2).any(axis=1).all()
    assert summarise(recording).lost_samples == 0


def test_damaged_block_of_a_real_cwa_is_a_gap(data_dir, tmp_path, caplog):
    content = bytearray((data_dir / "exports" / "axivity_ax3.cwa").read_bytes())
    content[1024 + 512 * 50 + 100] ^= 0x40
    (tmp_path / "a.cwa").write_bytes(content[:-100])
    found = summarise(read(tmp_path / "a.cwa", sensor="wrist")[0])
    assert (found.samples, found.gaps) == (17400 - 2 * 120, 1)
    assert "damaged" in caplog.text


def test_cwa_is_read_in_parts_that_join_up_and_memory_does_not_grow(tmp_path):
    def peak_bytes(blocks):
        recording = open_recording(cwa(tmp_path / "a.cwa", blocks), ReadOptions("ankle"))
        tracemalloc.start()
        found = summarise(recording)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert (found.samples, found.gaps, found.duration_s) == (80 * blocks, 0, pytest.approx(0.8 * blocks))
        return peak

    assert peak_bytes(12_000) < 1.2 * peak_bytes(4000)


def test_real_gt3x_sleeps_in_gaps(data_dir):
    recording, samples = read(data_dir / "exports" / "actigraph_idle_sleep.gt3x", sensor="trunk")
    assert (recording.rate_hz, len(samples), samples.time_s[0]) == (100, 33000, 0)
    assert samples.time_s[-1] > 2000
    assert recording.start_utc == datetime(2019, 9, 17, 22, 40, tzinfo=UTC).timestamp()
    np.testing.assert_array_equal(samples.accel_g[0, 0] * 256, [0, 2, 255])


def twelve_bit(counts):
    return bytes.fromhex("".join(f"{value & 0xFFF:03x}" for value in counts[:, [1, 0, 2]].ravel().tolist()))


@pytest.mark.parametrize(("kind", "pack"), [(0, twelve_bit), (26, lambda counts: counts.tobytes())])
def test_gt3x_records_of_both_kinds_among_other_records_and_zeros(tmp_path, kind, pack):
    seconds = np.rint(ACCEL_G * 256).astype("<i2").reshape(6, 100, 3)
    others = [gt3x_record(2, 0, b"\x10\x10"), bytes(3), gt3x_record(kind, 0, b"\x01"), bytes(20), b"", b""]
    log = b"".join(other + gt3x_record(kind, at, pack(seconds[at])) for at, other in enumerate(others))
    recording, samples = read(gt3x(tmp_path / "a.gt3x", log), sensor="trunk")
    assert_is_the_walk(samples, atol=0.002)
    assert recording.start_utc == UNIX_S - 3600
    damaged = log[:-700] + bytes([log[-700] ^ 1]) + log[-699:]
    assert len(read(gt3x(tmp_path / "b.gt3x", damaged), sensor="trunk")[1]) == 500


def apdm(path, labels, old=False, late_us=0):
    with h5py.File(path, "w") as file:
        for at, label in enumerate(labels):
            group = file.create_group(f"SI-{at}" if old else f"Sensors/{at}")
            group["Time"] = (1e6 * TIME_S).round().astype(np.uint64) + np.uint64(
                UNIX_S * 10**6 + at * late_us
            )
            group["Calibrated/Accelerometers" if old else "Accelerometer"] = ACCEL_G * G
            if not old:
                group.create_group("Configuration").attrs["Label 0"] = np.bytes_(label)
        if old:
            file.attrs["CaseIdList"] = np.array([f"SI-{at}" for at in range(len(labels))], "S")
            file.attrs["MonitorLabelList"] = np.array(labels, "S")
    return path


@pytest.mark.parametrize("old", [False, True])
def test_apdm_sensors_are_placed_by_their_labels(tmp_path, caplog, old):
    recording, samples = read(apdm(tmp_path / "a.h5", ["Lumbar", "Left Foot", "Head"], old))
    assert_is_the_walk(samples, ("left_foot", "trunk"), UNIX_S)
    assert recording.start_utc == 0
    assert "Head" in caplog.text


def test_apdm_sensors_with_times_of_their_own_are_joined(tmp_path):
    samples = read(apdm(tmp_path / "a.h5", ["Lumbar", "Sternum"], late_us=2_000_000))[1]
    worn_s = [samples.time_s[~np.isnan(samples.accel_g[:, at, 0])] - UNIX_S for at in range(2)]
    np.testing.assert_allclose([each[[0, -1]] for each in worn_s], [[0, 6], [2, 8]], atol=0.03)


@pytest.mark.parametrize("late_us", [0, 5000])
def test_apdm_sensors_with_no_place_must_be_chosen_from(tmp_path, late_us):
    path = apdm(tmp_path / "a.h5", ["XI-001", "XI-002"], late_us=late_us)
    with pytest.raises(InputError, match="2 accelerometers"):
        read(path, sensor="trunk")
    assert_is_the_walk(read(path, sensor="trunk", columns="XI-001")[1], start_s=UNIX_S)


def edf(path, channels):
    signals = [
        edfio.EdfSignal(values, rate_hz, label=label, physical_dimension=unit)
        for label, (values, rate_hz, unit) in channels.items()
    ]
    edfio.Edf(signals, recording=edfio.Recording(startdate=date(2024, 1, 2)), starttime=time(10)).write(path)
    return path


def test_edf_channels_keep_their_own_rates(tmp_path):
    channels = {"ECG": (np.sin(np.arange(3000.0)), 500, "mV")}
    channels |= {f"Lumbar Acc {axis}": (ACCEL_G[:, at] * 1e3, 100, "mg") for at, axis in enumerate("XYZ")}
    assert_is_the_walk(read(edf(tmp_path / "a.edf", channels))[1])
    channels |= {f"Chest_{axis}": (walk(50, 6)[1][:, at], 50, "g") for at, axis in enumerate("XYZ")}
    recording, samples = read(edf(tmp_path / "a.edf", channels))
    assert [(track.sensors, track.clock.rate_hz) for track in recording.tracks] == [
        (("trunk",), 100),
        (("chest",), 50),
    ]
    assert samples.time_s[-1] == pytest.approx(6, abs=0.03)


def test_workbook_with_a_title_dates_and_a_sheet_of_notes(tmp_path):
    table = frame("trunk_").assign(time_s=pd.Timestamp("2024-01-02 23:59:58") + pd.to_timedelta(TIME_S, "s"))
    with pd.ExcelWriter(tmp_path / "P1_a.xlsx") as book:
        pd.DataFrame({"Notes": ["Walked well"]}).to_excel(book, sheet_name="About")
        table.rename(columns={"time_s": "Time"}).to_excel(
            book, sheet_name="Data", index=False, startrow=2, startcol=1
        )
    recording, samples = read(tmp_path / "P1_a.xlsx")
    assert_is_the_walk(samples)
    assert recording.name == "P1_a"


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["Left ankle", "Lumbar"], [("a", ("left_ankle", "trunk"))]),
        (["Pre ankle", "Post ankle"], [("a_Post ankle", ("ankle",)), ("a_Pre ankle", ("ankle",))]),
    ],
)
def test_sheets_are_the_sensors_of_one_recording_or_else_trials(tmp_path, names, expected):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        for sheet in names:
            frame().to_excel(book, sheet_name=sheet, index=False)
    assert [(each.name, each.sensors) for each in find_recordings([tmp_path / "a.xlsx"])] == expected


def test_workbook_with_a_stray_cell_far_away_is_refused_before_it_fills_memory(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = 1, 2
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="stray cells"):
        read(tmp_path / "a.xlsx")


@pytest.mark.parametrize(("cell", "shown"), [("#REF!", "#REF!"), ("=1/2", "#UNCALCULATED")])
def test_broken_formula_is_not_an_empty_cell(tmp_path, cell, shown):
    book = openpyxl.Workbook()
    book.active.append([1.5, cell, None, "a"])
    book.save(tmp_path / "a.xlsx")
    assert sheets(Source(tmp_path / "a.xlsx")) == {"Sheet": [["1.5", shown, "", "a"]]}


def test_parquet_with_a_zoned_index_nulls_and_several_row_groups(tmp_path):
    index = pd.to_datetime(UNIX_S, unit="s", utc=True).tz_convert("Asia/Tokyo") + pd.to_timedelta(TIME_S, "s")
    table = frame("trunk_").drop(columns="time_s").set_index(index)
    table["fog"] = pd.array([None, False, True] * 200, "boolean")
    table.to_parquet(tmp_path / "a.parquet", row_group_size=250)
    recording, samples = read(tmp_path / "a.parquet")
    assert_is_the_walk(samples)
    assert (recording.start_utc, samples.label[:3].tolist()) == (UNIX_S, [-1, 0, 1])


MATLAB = {
    "a matrix": {"data": frame().to_numpy()},
    "a matrix on its side": {"data": frame().to_numpy().T},
    "vectors": {"t": TIME_S, "ax": ACCEL_G[:, 0], "ay": ACCEL_G[:, 1], "az": ACCEL_G[:, 2]},
    "a struct with a rate": {"imu": {"acc": ACCEL_G, "gyr": ACCEL_G * 50, "Fs": 100, "offset": np.ones(3)}},
    "a struct for the sensor": {"trial": {"time": TIME_S, "lumbar": {"acc": ACCEL_G}}},
}


@pytest.mark.parametrize("kind", MATLAB)
def test_matlab_file_that_holds(tmp_path, kind):
    savemat(tmp_path / "a.mat", MATLAB[kind])
    assert_is_the_walk(read(tmp_path / "a.mat", sensor="trunk")[1])


@pytest.mark.parametrize("version", ["v7", "v7.3"])
def test_matlab_table(tmp_path, version):
    matio.save_to_mat(tmp_path / "a.mat", {"T": frame("trunk_")}, version=version)
    assert_is_the_walk(read(tmp_path / "a.mat")[1])


def logged(values):
    columns = {"time": (TIME_S * 1e9).astype(np.int64) + UNIX_S * 10**9, "seconds_elapsed": TIME_S}
    return pd.DataFrame(columns | dict(zip("zyx", values.T[::-1], strict=True))).to_csv(index=False)


def phyphox(name, unit, values):
    names = [f"{name} {axis} ({unit})".strip() for axis in "xyz"]
    return pd.DataFrame({"Time (s)": TIME_S} | dict(zip(names, values.T, strict=True))).to_csv(index=False)


UP = np.tile(ACCEL_G.mean(axis=0), (len(TIME_S), 1))
SENSOR_LOGGER = {"Metadata.csv": "version,platform\n3,x\n", "Annotation.csv": ""}
SENSOR_LOGGER |= {"Accelerometer.csv": logged((ACCEL_G - UP) * G), "Gravity.csv": logged(UP * G)}
PHYPHOX = {
    "Gravity.csv": phyphox("", "m/s^2", UP * G + ACCEL_G / 100),
    "Gyroscope.csv": phyphox("Gyroscope", "rad/s", ACCEL_G),
    "Linear Accelerometer.csv": phyphox("", "m/s^2", (ACCEL_G - UP) * G),
    "Accelerometer.csv": phyphox("", "m/s^2", ACCEL_G * G),
    "meta/device.csv": '"property","value"\n"version","1.1.16"\n',
}
PHONES = {
    "Android": SENSOR_LOGGER | {"TotalAcceleration.csv": logged(ACCEL_G * G)},
    "iPhone": SENSOR_LOGGER | {"AccelerometerUncalibrated.csv": logged(ACCEL_G)},
    "iPhone, movement and gravity apart": SENSOR_LOGGER,
    "phyphox": PHYPHOX,
    "phyphox before it kept notes": {name: text for name, text in PHYPHOX.items() if "meta" not in name},
}


def zipped(path, files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return path


@pytest.mark.parametrize("phone", PHONES)
def test_phone_export_is_one_recording_zipped_or_unpacked(tmp_path, phone):
    path = zipped(tmp_path / "P4_walk.zip", PHONES[phone])
    zipfile.ZipFile(path).extractall(tmp_path / "study" / "P4_walk")
    (tmp_path / "manifest.csv").write_text("patient,visit,file\nP4,walk,P4_walk.zip\n")
    for place in (path, tmp_path / "study", tmp_path / "manifest.csv"):
        recording, samples = read(place, sensor="trunk")
        assert_is_the_walk(samples)
        assert (recording.name, recording.patient) == ("P4_walk", "P4")


def test_pause_in_phyphox_is_a_gap(tmp_path):
    events = f'"event","experiment time","system time"\n"START",0,{UNIX_S}\n"PAUSE",4,{UNIX_S + 4}\n'
    files = PHYPHOX | {"meta/time.csv": events + f'"START",4,{UNIX_S + 30}\n'}
    samples = read(zipped(tmp_path / "a.zip", files), sensor="trunk")[1]
    np.testing.assert_allclose(samples.time_s, TIME_S + 26 * (TIME_S >= 4), atol=1e-6)


def test_phone_export_without_gravity_says_what_to_switch_on(tmp_path):
    files = {name: text for name, text in SENSOR_LOGGER.items() if name != "Gravity.csv"}
    with pytest.raises(InputError, match="switch on Gravity"):
        read(zipped(tmp_path / "a.zip", files), sensor="trunk")


@pytest.mark.parametrize("suffix", sorted(set(suffixes()) - {".csv", ".tsv", ".txt"}))
@pytest.mark.parametrize(
    "content", [b"", b"MD" + np.random.default_rng(0).bytes(5000)], ids=["empty", "noise"]
)
def test_file_of_another_kind_gives_one_message_that_names_it(tmp_path, suffix, content):
    (path := tmp_path / f"wrong{suffix}").write_bytes(content)
    with pytest.raises(InputError, match=f"wrong{suffix}"):
        read(path, sensor="trunk")


def test_missing_extra_is_named(tmp_path, monkeypatch):
    path = apdm(tmp_path / "a.h5", ["Lumbar"])
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(MissingExtraError, match="'files' extra"):
        read(path)

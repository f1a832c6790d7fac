"""`glocal.read`, as a Python user calls it."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from glocal.errors import InputError
from glocal.recordings import open_recording, read
from tests.exports import G, plain, save, walk

TIME_S, ACCEL_G = walk(100, 10)
AXES = pd.DataFrame(ACCEL_G, columns=["x", "y", "z"])
START = pd.Timestamp("2024-01-02 10:00", tz="Europe/Berlin")

SOURCES = {
    "a time column": (AXES.assign(time_s=TIME_S), {}),
    "a DatetimeIndex": (AXES.set_index(START + pd.to_timedelta(TIME_S, "s")), {}),
    "a TimedeltaIndex": (AXES.set_index(pd.to_timedelta(TIME_S, "s")), {}),
    "an index of seconds": (AXES.set_index(TIME_S), {}),
    "dates as text": (AXES.assign(at=(START + pd.to_timedelta(TIME_S, "s")).astype(str)), {}),
    "nullable columns": (AXES.astype("Float64") * G, {"rate": 100}),
    "columns on two levels": (pd.concat({"Lumbar": AXES.add_prefix("acc_")}, axis=1), {"rate": 100}),
    "chosen columns": (AXES.set_axis(["a", "b", "c"], axis=1), {"rate": 100, "columns": ["a", "b", "c"]}),
    "unnamed columns": (pd.DataFrame(ACCEL_G), {"rate": 100}),
    "an array": (ACCEL_G * 1000, {"rate": 100}),
    "an array with times": (np.column_stack([TIME_S, ACCEL_G]), {}),
    "lists": (ACCEL_G.tolist(), {"rate": 100}),
}


@pytest.mark.parametrize("kind", SOURCES)
def test_source_in_memory_is_read_as_a_file_is(kind):
    source, options = SOURCES[kind]
    table = read(source, sensor="trunk", **options).to_pandas()
    assert list(table) == ["time_s", "trunk_x_g", "trunk_y_g", "trunk_z_g", "freeze"]
    np.testing.assert_allclose(table.iloc[:, :4], np.column_stack([TIME_S, ACCEL_G]), atol=1e-6)
    assert table["freeze"].isna().all()


def test_zone_of_an_index_gives_the_date():
    assert read(SOURCES["a DatetimeIndex"][0], sensor="trunk").start_utc == START.timestamp()


def test_labels_and_a_round_trip_through_pandas(tmp_path):
    (tmp_path / "labels.csv").write_text("start_s,end_s,label\n0,8,Watched\n2,5,Block\n")
    tiers = {"frozen_tier": "Block", "reviewed_tier": ["Watched"]}
    recording = read(
        AXES, sensor="Left Ankle", rate=100, labels=str(tmp_path / "labels.csv"), patient="P1", **tiers
    )
    assert (
        repr(recording)
        == "<Recording 'DataFrame' of patient 'P1': left_ankle at 100 Hz, read from g, with labels>"
    )
    table = recording.to_pandas()
    assert (table["freeze"].sum(), table["freeze"].count()) == (300, 800)
    pd.testing.assert_frame_equal(read(table).to_pandas(), table)


def test_recording_does_not_change_with_its_source():
    values = ACCEL_G.copy()
    recording = read(values, sensor="trunk", rate=100)
    values[:] = 0
    assert recording.to_pandas()["trunk_y_g"].mean() > 0.5


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (AXES, {"rate": 100}, 'Pass sensor="ankle"'),
        (AXES, {"sensor": "trunk"}, "Pass `rate=`"),
        (AXES.add_suffix(" (mg)"), {"sensor": "trunk", "rate": 100}, 'pass unit="g"'),
        (AXES - AXES.mean(), {"sensor": "trunk", "rate": 100}, "no gravity"),
        (AXES.set_axis(["a", "b", "c"], axis=1), {}, 'pass columns="X,Y,Z"'),
        (AXES.assign(fog=3), {"sensor": "trunk", "rate": 100}, "row 1, column fog: '3' is not a label"),
        (AXES, {"sensor": "elbow"}, "'elbow' is not a sensor"),
        (AXES[:0], {}, "no samples"),
        (AXES["x"], {}, r"shape \(1000,\)"),
        (ACCEL_G.T, {}, r"shape \(3, 1000\)"),
        ({"x": 1}, {}, "Cannot read a dict"),
    ],
)
def test_mistake_is_named_in_pythons_terms(source, options, message):
    with pytest.raises(InputError, match=message) as error:
        read(source, **options).to_pandas()
    assert "--" not in str(error.value)


def test_path_may_be_text(tmp_path):
    path = str(save(tmp_path / "a.csv", "t,trunk_x,trunk_y,trunk_z", plain, seconds=5))
    assert read(path).sensors == open_recording(path).sensors == ("trunk",)


def test_reading_text_imports_no_optional_library(tmp_path):
    save(tmp_path / "a.csv", "t,trunk_x,trunk_y,trunk_z", plain, seconds=5)
    code = (
        f"import sys, glocal.recordings as r; list(r.read({str(tmp_path)!r}).chunks()); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    optional = {"pandas", "pyarrow", "h5py", "scipy", "edfio", "actfast", "python_calamine", "matio"}
    assert not optional & set(loaded.split())


def test_rows_that_were_filtered_out_are_a_gap():
    kept = (TIME_S < 3) | (TIME_S > 6)
    np.testing.assert_allclose(read(AXES[kept], sensor="trunk", rate=100).to_pandas()["time_s"], TIME_S[kept])

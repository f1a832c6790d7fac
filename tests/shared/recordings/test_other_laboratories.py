"""Names, notes and clocks as other devices and laboratories write them."""

import numpy as np
import pytest

import glocal
from glocal.errors import InputError
from glocal.recordings.finding import find_recordings
from glocal.recordings.options import ReadOptions
from glocal.signals.samples import FREEZE
from tests.exports import plain, read, save

UNIX_S = 1_709_627_401


def in_ms(t, *axes):
    return plain(1000 * t, *axes)


def untimed(t, x, y, z):
    return f"{x:.4f},{y:.4f},{z:.4f}"


def timed_by(time):
    return lambda t, *axes: f"{time(t)},{untimed(t, *axes)}"


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Timestamp,x,y,z\nmSecs,g,g,g", in_ms),
        ("时间,加速度X,加速度Y,加速度Z", plain),
        ("t,acc_is,acc_ml,acc_pa", plain),
        ("X_Value,Acc X,Acc Y,Acc Z,Comment", plain),
        ("x,y,z,idő", lambda t, *axes: f"{untimed(t, *axes)},{t:.2f}"),
        ("Abtastrate: 100 Hz\nx,y,z", untimed),
        ("Fréquence d'échantillonnage : 100 Hz\nx,y,z", untimed),
        ("# fs=100\nx,y,z", untimed),
        (
            "Label: ACC.Z 1\nX[s],ACC.X,X[s],ACC.Y,X[s],ACC.Z",
            lambda t, *a: ",".join(f"{t:.2f},{v}" for v in a),
        ),
        ("time,x,y,z", timed_by(lambda t: f"0 days 00:00:{t:05.2f}")),
        ("time,x,y,z", timed_by(lambda t: f"{103055 + t + 40 * (t >= 5):.2f}")),
        ("time,x,y,z", timed_by(lambda t: f"{105955 + t + 4040 * (t >= 5):.2f}")),
        ("Timestamp,x,y,z", timed_by(lambda t: 734_521 + round(100 * t) // 8 * 80)),
    ],
)
def test_ten_seconds_at_100_hz(tmp_path, header, row):
    recording, samples = read(save(tmp_path / "a.csv", header, row, seconds=10), sensor="ankle")
    assert recording.rate_hz == 100
    np.testing.assert_allclose(samples.time_s - samples.time_s[0], np.arange(1000) / 100, atol=1e-4)


def test_distance_in_a_last_column_is_no_clock(tmp_path):
    path = save(tmp_path / "a.csv", "x,y,z,way", lambda t, *a: f"{untimed(t, *a)},{t + np.sin(6 * t) / 9}")
    with pytest.raises(InputError, match="no time column"):
        read(path, sensor="ankle")


def test_counter_of_four_bits_gives_way_to_the_rate(tmp_path):
    path = save(tmp_path / "a.csv", "nSeq,x,y,z", timed_by(lambda t: round(100 * t) % 16), seconds=10)
    np.testing.assert_allclose(read(path, sensor="ankle", rate_hz=100)[1].time_s, np.arange(1000) / 100)


@pytest.mark.parametrize(
    ("name", "sensor"),
    [
        ("Knöchel_links", "left_ankle"),
        ("cheville droite", "right_ankle"),
        ("L5", "trunk"),
        ("Xiphoid", "chest"),
    ],
)
def test_other_words_for_a_place(tmp_path, name, sensor):
    path = save(tmp_path / "a.csv", f"t,{name}_x,{name}_y,{name}_z", plain, seconds=5)
    assert glocal.read(path).sensors == (sensor,)


def test_lone_foot_sensor_may_stand_in_for_an_ankle_but_a_trunk_may_not(tmp_path, caplog):
    path = save(tmp_path / "a.csv", "t,foot_x,foot_y,foot_z", plain, seconds=5)
    assert glocal.read(path, sensor="ankle").sensors == ("ankle",)
    assert "its foot sensor is read as ankle" in caplog.text
    with pytest.raises(InputError, match="no ankle sensor"):
        glocal.read(save(path, "t,trunk_x,trunk_y,trunk_z", plain, seconds=5), sensor="ankle")


@pytest.mark.parametrize(
    ("column", "cell", "patients"),
    [
        ("Proband", lambda t: int(t // 5), ["0", "1"]),
        ("id", lambda t: int(t // 5), ["0", "1"]),
        ("id", lambda t: int(t * 4), ["P7"]),
        ("user", lambda t: "admin", ["P7"]),
    ],
)
def test_which_columns_name_the_patient(tmp_path, column, cell, patients):
    path = save(
        tmp_path / "P7.csv", f"t,x,y,z,{column}", lambda t, *a: f"{plain(t, *a)},{cell(t)}", seconds=10
    )
    assert [each.patient for each in find_recordings([path], ReadOptions("ankle"))] == patients


def test_rows_of_two_devices_are_not_one_sensor_at_twice_the_rate(tmp_path):
    path = save(
        tmp_path / "a.csv", "t,x,y,z,mac", lambda *row: f"{plain(*row)},c1\n{plain(*row)},d2", seconds=5
    )
    with pytest.raises(InputError, match="2 accelerometers"):
        read(path, sensor="ankle")


def test_rows_of_a_gyroscope_are_passed_over(tmp_path):
    path = save(
        tmp_path / "a.csv", "t,x,y,z,type", lambda t, *a: f"{plain(t, *a)},ACC\n{t},0,{t},0,GYRO", seconds=5
    )
    assert len(read(path, sensor="ankle")[1]) == 500


def with_step(tmp_path, other, cell, reviewed_s, **options):
    """Twenty seconds of samples, whose clock skips 30 s half-way, with a freeze from 45 to 48 s."""

    def row(t, *axes):
        return f"{UNIX_S + t + 30 * (t >= 10):.2f},{cell(t)},{untimed(t, *axes)}"

    path = save(tmp_path / "a.csv", f"timestamp,{other},x,y,z", row, seconds=20)
    freeze = f"{UNIX_S + 45},{UNIX_S + 48},freeze\n" if reviewed_s > 48 else ""
    (labels := tmp_path / "b.csv").write_text(
        f"start_s,end_s,label\n{UNIX_S},{UNIX_S + reviewed_s},reviewed\n{freeze}"
    )
    return np.concatenate(
        [c.label for c in glocal.read(path, sensor="ankle", labels=labels, **options).chunks()]
    )


@pytest.mark.parametrize(("other", "per_s"), [("uptime_ms", 1000), ("packet_counter", 100)])
def test_labels_past_a_clock_that_was_set_are_refused(tmp_path, other, per_s):
    def cell(t):
        return round(500 + per_s * t)

    with pytest.raises(InputError, match=f"steps forward by 30.0 s .* '{other}' runs on"):
        with_step(tmp_path, other, cell, reviewed_s=50)
    assert len(with_step(tmp_path, other, cell, reviewed_s=8)) == 2000
    assert np.sum(with_step(tmp_path, other, cell, reviewed_s=50, columns="timestamp,x,y,z") == FREEZE) == 300


@pytest.mark.parametrize(
    ("other", "cell"),
    [("packet_counter", lambda t: round(100 * t) + 3000 * (t >= 10)), ("index", lambda t: round(100 * t))],
)
def test_labels_past_a_true_gap_stay_in_place(tmp_path, other, cell):
    frozen = np.flatnonzero(with_step(tmp_path, other, cell, reviewed_s=50) == FREEZE)
    assert (frozen[0], len(frozen)) == (1500, 300)


def test_labels_that_are_short_by_just_the_step_are_refused(tmp_path):
    with pytest.raises(InputError, match="clock was likely set"):
        with_step(tmp_path, "battery", lambda t: 90, reviewed_s=20)


def test_readings_that_are_held_only_later_are_missing_signal(tmp_path):
    held = []

    def row(t, *axes):
        if t < 20 or round(100 * t) % 6 == 0:
            held[:] = axes
        return plain(t, *held)

    samples = read(save(tmp_path / "a.csv", "t,x,y,z", row), sensor="ankle")[1]
    missing = np.isnan(samples.accel_g).any(axis=(1, 2))
    assert not missing[:2000].any()
    assert missing[2000:].all()


def test_magnetic_field_of_length_one_is_no_acceleration(tmp_path):
    with pytest.raises(InputError, match="no columns named as raw acceleration"):
        read(save(tmp_path / "a.csv", "t,mx,my,mz", plain, seconds=5), sensor="ankle")

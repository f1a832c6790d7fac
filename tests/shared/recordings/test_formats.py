import gzip
from datetime import datetime, timedelta

import numpy as np
import pytest

from glocal.errors import InputError
from glocal.recordings.names import sensor_of
from glocal.signals.samples import FREEZE, NO_FREEZE, UNKNOWN
from tests.exports import UNIX_S, G, plain, read, save, walk


def stamp(t, form):
    return (datetime(2024, 1, 2, 23, 59, 50) + timedelta(seconds=t)).strftime(form)[:-3]


def si(*axes, separator=","):
    return separator.join(repr(axis * G) for axis in axes)


EXPORTS = {
    "phyphox": (
        '"Time (s)","X (m/s^2)","Y (m/s^2)","Z (m/s^2)"',
        lambda t, x, y, z: f"{t:.9E},{x * G:.9E},{y * G:.9E},{z * G:.9E}",
    ),
    "phyphox in German": (
        '"Time (s)";"Acceleration x (m/s²)";"Acceleration y (m/s²)";"Acceleration z (m/s²)";"Absolute"',
        lambda t, *a: f"{t};{si(*a, separator=';')};9.8".replace(".", ","),
    ),
    "Sensor Logger": (
        "time,seconds_elapsed,z,y,x",
        lambda t, x, y, z: f"{UNIX_S * 10**9 + round(t * 1e9)},{t},{si(z, y, x)}",
    ),
    "MetaWear": (
        "epoch (ms),time (01:00),elapsed (s),x-axis (g),y-axis (g),z-axis (g)",
        lambda t, *a: f"{UNIX_S * 1000 + round(t * 1000)},{stamp(t, '%Y-%m-%dT%H.%M.%S.%f')},{plain(t, *a)}",
    ),
    "ActiGraph with times, over midnight": (
        "Timestamp,Accelerometer X,Accelerometer Y,Accelerometer Z",
        lambda t, x, y, z: f"{stamp(t, '%d/%m/%Y %H:%M:%S.%f')},{x},{y},{z}",
    ),
    "date and time apart": (
        "Date,Time,accX,accY,accZ",
        lambda t, x, y, z: f"{stamp(t, '%Y-%m-%d,%H:%M:%S.%f')},{x},{y},{z}",
    ),
    "Xsens": (
        "// Update Rate: 100.0Hz\n"
        "PacketCounter\tFreeAcc_X\tFreeAcc_Y\tFreeAcc_Z\tAcc_X\tAcc_Y\tAcc_Z\tGyr_X\tGyr_Y\tGyr_Z",
        lambda t, *a: "\t".join([str(round(t * 100)), "0\t0\t0", si(*a, separator="\t"), "1\t2\t3"]),
    ),
    "a microcontroller": (
        "millis,gx,gy,gz,ax,ay,az",
        lambda t, x, y, z: f"{round(t * 1000)},1,2,3,{x * 1000:.1f},{y * 1000:.1f},{z * 1000:.1f}",
    ),
    "microseconds, unsaid": ("timestamp,x,y,z", lambda t, x, y, z: f"{round(t * 1e6) + 5},{x},{y},{z}"),
    "units on a row of their own": ("t,x,y,z\nms,m/s2,m/s2,m/s2", lambda t, *a: f"{t * 1000:.0f},{si(*a)}"),
    "merged cells above the names": (
        ",Gyroscope,,,Accelerometer,,\nTime,X,Y,Z,X,Y,Z",
        lambda t, x, y, z: f"{t},1,2,3,{x},{y},{z}",
    ),
    "numbers among the notes": ("Gain,1,1,1\nOffset,0,0,0\n\ntime,x,y,z", plain),
    "text beside the numbers": ("who,time,x,y,z,task", lambda *row: f'P1,{plain(*row)},"walk, turn"'),
    "no header, counted rows": ("", lambda t, *a: f"{round(t * 100)},{plain(t, *a)}"),
    "no header, aligned": ("", lambda *row: "".join(f"{cell:10.4f}" for cell in row)),
    "Xsens with single blanks": (
        "// Update Rate: 100.0Hz\nPacketCounter SampleTimeFine Year Month Acc_X Acc_Y Acc_Z",
        lambda t, *a: f"{round(t * 100):05}    {si(*a, separator=' ')}",
    ),
    "German": (
        "Zeit;Beschleunigung x;Beschleunigung y;Beschleunigung z",
        lambda t, *a: f"{t};{si(*a, separator=';')}",
    ),
    "only one instrument with gravity": (
        "time,ax,ay,az,gFx,gFy,gFz,",
        lambda t, x, y, z: f"{t},{si(np.sin(9 * t), np.cos(7 * t), np.sin(8 * t))},{x},{y},{z},",
    ),
    "a rate and no clock": ("Sampling rate (Hz): 100\nx,y,z", lambda t, x, y, z: f"{x},{y},{z}"),
}


@pytest.mark.parametrize("device", EXPORTS)
def test_export_is_read_with_no_option_but_the_sensor(tmp_path, device):
    recording, samples = read(save(tmp_path / "a.csv", *EXPORTS[device]), sensor="thigh")
    time_s, accel_g = walk()
    assert recording.rate_hz == 100
    np.testing.assert_allclose(samples.time_s, time_s, atol=1e-5)
    np.testing.assert_allclose(samples.accel_g[:, 0], accel_g, atol=1e-6)
    assert samples.sensors == ("thigh",)
    assert (samples.label == UNKNOWN).all()


@pytest.mark.parametrize(
    ("name", "columns", "rate_hz", "unit", "rows", "first"),
    [
        ("axivity_ax3_unix_time", None, 100, "g", 5624, [0.328125, 0.984375, 0.203125]),
        ("axivity_ax6_formatted_time", None, 100, "g", 3020, [0.007324, 0.071289, 0.008789]),
        ("actigraph_raw_80hz", None, 80, "g", 12000, [0.965, 0.328, 0.043]),
        ("geneactiv", None, 50, "g", 4323, [-0.4264, 0.7279, 0.5089]),
        ("shimmer_consensys", "accel_ln", 51.2, "m/s^2", 90, [-1.43478 / G, 10 / G, 0.55435 / G]),
        ("shimmer_consensys", "5,6,7", 51.2, "m/s^2", 90, [-3.93058 / G, 8.42130 / G, -1.62059 / G]),
    ],
)
def test_real_export_is_read_as_saved(data_dir, name, columns, rate_hz, unit, rows, first):
    recording, samples = read(data_dir / "exports" / f"{name}.csv", sensor="trunk", columns=columns)
    assert recording.rate_hz == pytest.approx(rate_hz, rel=0.015)
    assert (recording.unit, len(samples)) == (unit, rows)
    np.testing.assert_allclose(samples.accel_g[0, 0], first, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "message"),
    [("actigraph_epoch_counts_not_raw", "activity counts"), ("shimmer_consensys", 'columns="5,6,7" for')],
)
def test_real_export_is_refused_with_its_reason(data_dir, name, message):
    with pytest.raises(InputError, match=message):
        read(data_dir / "exports" / f"{name}.csv", sensor="trunk")


@pytest.mark.parametrize("name", ["S03R01", "S03R03", "S08R01"])
def test_daphnet_agrees_with_a_plain_reading(data_dir, name):
    path = data_dir / "daphnet" / f"{name}.txt"
    recording, samples = read(path)
    expected = np.loadtxt(path)
    assert (recording.rate_hz, recording.patient) == (64, name[:3])
    np.testing.assert_array_equal(samples.time_s, expected[:, 0] / 1000)
    np.testing.assert_array_equal(samples.accel_g.reshape(-1, 9), np.float32(expected[:, 1:10] / 1000))
    np.testing.assert_array_equal(samples.label, expected[:, 10] - 1)


def test_tdcs_counts_samples_and_any_mark_is_a_freeze(tmp_path):
    marks = ["0,0,0", "1,0,0", "0,1,0", "0,0,1"]
    path = save(
        tmp_path / "a.csv",
        "Time,AccV,AccML,AccAP,StartHesitation,Turn,Walking",
        lambda t, x, y, z: f"{round(t * 128)},{si(y, z, x)},{marks[round(t * 128) % 4]}",
        rate_hz=128,
    )
    recording, samples = read(path)
    assert (recording.rate_hz, recording.unit, recording.sensors) == (128, "m/s^2", ("trunk",))
    np.testing.assert_array_equal(samples.time_s, walk(128)[0])
    np.testing.assert_allclose(samples.accel_g[:, 0], walk(128)[1], atol=1e-6)
    assert samples.label[:4].tolist() == [NO_FREEZE, FREEZE, FREEZE, FREEZE]


def test_defog_is_unknown_unless_valid_and_in_a_task(tmp_path):
    marks = ["0,0,0,true,true", "0,1,0,True,TRUE", "0,1,0,false,true", "0,0,0,true,false"]
    path = save(
        tmp_path / "a.csv",
        "Time,AccV,AccML,AccAP,StartHesitation,Turn,Walking,Valid,Task",
        lambda t, x, y, z: f"{round(t * 100)},{y},{z},{x},{marks[round(t * 100) % 4]}",
    )
    recording, samples = read(path)
    assert (recording.rate_hz, recording.unit) == (100, "g")
    assert samples.label[:4].tolist() == [NO_FREEZE, FREEZE, UNKNOWN, UNKNOWN]


@pytest.mark.parametrize(("one_g", "rate_hz"), [(1, 100), (G, 128)])
def test_unlabelled_cohort_file_is_told_by_its_gravity(tmp_path, one_g, rate_hz):
    def row(t, x, y, z):
        return f"{round(t * rate_hz)},{y * one_g},{z * one_g},{x * one_g}"

    assert read(save(tmp_path / "a.csv", "Time,AccV,AccML,AccAP", row, rate_hz))[0].rate_hz == rate_hz


@pytest.mark.parametrize(
    ("header", "row", "message", "options"),
    [
        ("x,y,z", lambda t, x, y, z: f"{x},{y},{z}", "rate=", {"rate_hz": 100}),
        ("Time,x,y,z", lambda t, x, y, z: f"{round(t * 100)},{x},{y},{z}", "rate=", {"rate_hz": 100}),
        ("Zeit,vor,hoch,quer", plain, "columns=", {"columns": "zeit,vor,hoch,quer"}),
        ("", lambda t, x, y, z: f"{t},{y},{z},{x},{x},{y},{z}", "more than one set", {"columns": "5,6,7"}),
        ("t,x (m/s^2),y (m/s^2),z (m/s^2)", plain, 'unit="g"', {"unit": "g"}),
        ("t,x (g),y (g),z (g)", lambda t, *a: f"{t},{si(*a)}", 'unit="m/s', {"unit": "m/s2"}),
    ],
)
def test_doubt_names_the_option_that_settles_it(tmp_path, header, row, message, options):
    path = save(tmp_path / "a.csv", header, row)
    with pytest.raises(InputError, match=message):
        read(path, sensor="trunk")
    _, samples = read(path, sensor="trunk", **options)
    np.testing.assert_allclose(samples.time_s, walk()[0], atol=1e-6)
    np.testing.assert_allclose(samples.accel_g[:, 0], walk()[1], atol=1e-6)


def test_unnamed_sensor_is_not_guessed(tmp_path):
    with pytest.raises(InputError, match='sensor="ankle"'):
        read(save(tmp_path / "a.csv", "t,x,y,z", plain))


def test_named_sensor_is_not_renamed(tmp_path):
    with pytest.raises(InputError, match="no ankle sensor"):
        read(save(tmp_path / "a.csv", "time_s,trunk_x_g,trunk_y_g,trunk_z_g", plain), sensor="ankle")


def test_sensor_that_lacks_an_axis_is_not_dropped_quietly(tmp_path):
    header = "time_s,trunk_x_g,trunk_y_g,trunk_z_g,ankle_x_g,ankle_y_g"
    with pytest.raises(InputError, match="not all of x, y and z"):
        read(save(tmp_path / "a.csv", header, lambda *row: plain(*row) + ",0,1"))


def test_smoothed_gravity_does_not_pass_for_raw(tmp_path):
    with pytest.raises(InputError, match="phone's gravity"):
        read(save(tmp_path / "Gravity.csv", *EXPORTS["Sensor Logger"]), sensor="trunk")


def test_gzipped_export_is_read_and_a_cut_one_refused(tmp_path):
    packed = gzip.compress(save(tmp_path / "a.csv", "t,x,y,z", plain).read_bytes())
    (path := tmp_path / "P7_a.csv.gz").write_bytes(packed)
    recording, samples = read(path, sensor="trunk")
    assert (recording.name, len(samples)) == ("P7_a", 4000)
    path.write_bytes(packed[:-200])
    with pytest.raises(InputError, match="cannot be unpacked"):
        read(path, sensor="trunk")


def test_date_is_given_only_where_the_zone_is_known(tmp_path):
    def start_utc(header, row):
        return read(save(tmp_path / "a.csv", header, row), sensor="trunk")[0].start_utc

    def dated(zone):
        return lambda t, x, y, z: f"{stamp(t, '%Y-%m-%d %H:%M:%S.%f')}{zone},{x},{y},{z}"

    midnight_utc = 1_704_240_000
    assert start_utc(*EXPORTS["MetaWear"]) == UNIX_S
    assert start_utc("", lambda t, *a: plain(UNIX_S + t, *a)) == 0
    assert start_utc("", dated("+01:00")) == midnight_utc - 10 - 3600
    assert start_utc("Time Zone,GMT -04", dated("")) == midnight_utc - 10 + 4 * 3600
    assert start_utc("", dated("")) is None


@pytest.mark.parametrize(
    ("name", "sensor"),
    [
        *[
            (name, "left_ankle")
            for name in ("left_ankle_x_g", "ankleL_acc_x", "LShankAccX", "Left lower leg X")
        ],
        *[
            (name, "right_ankle")
            for name in ("imu_ankle_r_ax", "Right Ankle", "ANKLE_RT_X", "R_LatShank_Acc_X")
        ],
        *[(name, "trunk") for name in ("LowerBack_Acc_X", "Lumbar", "waist_right_x")],
        ("Sternum x", "chest"),
        ("wrist_acc_x", "wrist"),
        *[(name, None) for name in ("feedback_x", "acc_x", "left_x")],
    ],
)
def test_name_gives_the_place_and_side(name, sensor):
    assert sensor_of(name) == sensor


def with_sensors(path, *names):
    header = "time," + ",".join(name.format(axis) for name in names for axis in "xyz")
    return save(path, header, lambda t, x, y, z: f"{t}" + f",{x},{y},{z}" * len(names), seconds=5)


@pytest.mark.parametrize(
    ("sensor", "expected"),
    [
        (None, ("left_ankle", "right_ankle", "wrist")),
        ("ankle", ("left_ankle", "right_ankle")),
        ("Right Ankle", ("right_ankle",)),
        ("left_wrist", ("left_wrist",)),
    ],
)
def test_sensor_option_chooses_a_place_or_a_side_or_gives_the_side(tmp_path, sensor, expected):
    path = with_sensors(tmp_path / "a.csv", "wrist_{}", "ankleR_acc_{}", "left_ankle_{}_g")
    recording, samples = read(path, sensor=sensor)
    assert recording.sensors == samples.sensors == expected


def test_sensors_past_eight_are_named_as_left_out(tmp_path, caplog):
    limbs = [f"{side}_{place}_{{}}" for place in ("wrist", "ankle", "foot", "thigh") for side in "LR"]
    assert len(read(with_sensors(tmp_path / "a.csv", *limbs, "back_{}"))[0].sensors) == 8
    assert "left out right_wrist" in caplog.text


def test_apdm_csv_has_its_places_in_the_first_row(tmp_path):
    header = (
        "Format=7,1001,,,Lumbar,,,1002,,,Right Ankle,,\n"
        f"Time{',Accelerometer,,,Gyroscope,,' * 2}\n{',X,Y,Z' * 4}"
    )

    def row(t, x, y, z):
        return f"{UNIX_S * 10**6 + round(t * 1e6)},{si(x, y, z)},1,2,3,{si(z, y, x)},1,2,3"

    samples = read(save(tmp_path / "a.csv", header, row))[1]
    assert samples.sensors == ("right_ankle", "trunk")
    np.testing.assert_allclose(samples.accel_g, np.stack([walk()[1][:, ::-1], walk()[1]], axis=1), atol=1e-6)


def test_title_that_mentions_a_place_does_not_name_the_sensor(tmp_path):
    path = save(tmp_path / "a.csv", "Walk back and forth,,,\ntime,x,y,z", plain)
    assert read(path, sensor="ankle")[0].sensors == ("ankle",)


@pytest.mark.parametrize("before", [lambda t: 1, lambda t: 0.1 * np.sin(31 * t)], ids=["a code", "a signal"])
def test_no_header_and_a_column_before_the_axes_is_not_guessed(tmp_path, before):
    path = save(tmp_path / "a.csv", "", lambda t, x, y, z: f"{t},{before(t):.3f},{x},{y},{z}")
    with pytest.raises(InputError, match="more than one set") as error:
        read(path, sensor="trunk")
    assert "2,3,4" not in str(error.value)

from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest

from glocal.errors import InputError
from glocal.recordings.names import PER_G, unit_named
from glocal.signals.gravity import gravity_fault
from glocal_sim.synthetic import synthetic_wearer, write_recording
from tests.exports import G, plain, read, save, walk


@pytest.mark.parametrize(
    ("name", "unit"),
    [
        *[(name, "g") for name in ("ankle_x_g", "x-axis (g)", "AccX[G]", "acc_g_x")],
        *[(name, "mg") for name in ("x (mg)", "acc_x_mg", "milli-g")],
        *[
            (name, "m/s^2")
            for name in ("m/(s^2)", "X (m/s²)", "x [m/s/s]", "x_ms2", "x (m s^-2)", "m/s\ufffd")
        ],
        *[(name, None) for name in ("gx", "x (deg/s)", "time (ms)", "mag_x", "x (kg)", "speed x (m/s)")],
    ],
)
def test_unit_is_found_in_a_name(name, unit):
    assert unit_named(name) == unit


@pytest.mark.parametrize("header", ["t,x,y,z", "t,x (m/s^2),y (m/s^2),z (m/s^2)", "t,x (g),y (g),z (g)"])
@pytest.mark.parametrize("scale", [1, G, 100])
def test_movement_without_gravity_is_refused_at_any_size(tmp_path, header, scale):
    mean = walk()[1].mean(axis=0)
    path = save(tmp_path / "a.csv", header, lambda t, *a: plain(t, *(a - mean) * scale))
    with pytest.raises(InputError, match="no gravity"):
        read(path, sensor="trunk")


@pytest.mark.parametrize("per_g", [256, 4096, 16384])
def test_converter_counts_are_refused(tmp_path, per_g):
    path = save(tmp_path / "a.csv", "t,x,y,z", lambda t, *a: plain(t, *np.round(np.array(a) * per_g)))
    with pytest.raises(InputError, match="may be counts"):
        read(path, sensor="trunk")


def test_sensor_that_starts_late_still_shows_its_unit(tmp_path):
    path = save(
        tmp_path / "a.csv", "t,x,y,z", lambda t, *a: plain(t, *np.array(a) * G * (t > 50)), seconds=90
    )
    assert read(path, sensor="trunk")[0].unit == "m/s^2"


def with_thigh(path, change):
    samples = synthetic_wearer(1, 1)
    accel_g = samples.accel_g.copy()
    accel_g[:, 1] = change(accel_g[:, 1])
    write_recording(path, replace(samples, accel_g=accel_g))
    return path


@pytest.mark.parametrize(
    "fault",
    [np.zeros_like, lambda a: np.full_like(a, 5.7), lambda a: np.clip(100 * a, -6, 6), lambda a: a / 500],
    ids=["dead", "stuck", "saturated", "noise"],
)
def test_faulty_sensor_beside_sound_ones_is_no_reason_to_refuse(tmp_path, fault):
    assert read(with_thigh(tmp_path / "a.csv", fault))[0].sensors == ("ankle", "thigh", "trunk")


def test_one_sensor_in_another_unit_is_refused(tmp_path):
    with pytest.raises(InputError, match="as in m/s"):
        read(with_thigh(tmp_path / "a.csv", lambda a: a * G))


def foot(t, gravity=1.0):
    """Flat for a third of each stride, and swung hard enough in between to average 1.8 g."""
    swing = np.sin(np.pi * max(t % 1 - 0.35, 0) / 0.65) ** 2
    return np.array([1.5 * swing * np.sin(2 * np.pi * t), gravity + 2.5 * swing, 0.01 * np.sin(50 * t)])


def jogging(t):
    return np.array([2 * np.sin(8.8 * t), 1 + 1.8 * np.sin(17.6 * t), np.sin(26 * t)])


@pytest.mark.parametrize("movement", [foot, jogging])
@pytest.mark.parametrize("unit", PER_G)
def test_vigorous_movement_is_still_acceleration(tmp_path, movement, unit):
    path = save(tmp_path / "a.csv", "t,x,y,z", lambda t, *_: plain(t, *movement(t) * PER_G[unit]), seconds=10)
    assert read(path, sensor="foot")[0].unit == unit


def test_swinging_foot_without_gravity_is_refused_though_it_averages_near_1_g(tmp_path):
    path = save(tmp_path / "a.csv", "t,x,y,z", lambda t, *_: plain(t, *foot(t, gravity=0)), seconds=10)
    with pytest.raises(InputError, match="no gravity"):
        read(path, sensor="foot")


@pytest.mark.parametrize(("per_g", "is_refused"), [(819, True), (1000, False), (1100, True), (2048, True)])
def test_whole_numbers_pass_for_mg_only_within_five_percent(tmp_path, per_g, is_refused):
    path = save(tmp_path / "a.csv", "t,x,y,z", lambda t, *a: plain(t, *np.round(np.array(a) * per_g)))
    with pytest.raises(InputError, match="may be counts") if is_refused else nullcontext():
        read(path, sensor="trunk")
    if per_g < 1500:
        assert read(path, sensor="trunk", unit="mg")[0].unit == "mg"


@pytest.mark.parametrize(("first", "then"), [(1, G), (G, 1), (1000, 1)])
def test_unit_that_changes_part_way_is_refused(tmp_path, first, then):
    path = save(
        tmp_path / "a.csv",
        "t,x,y,z",
        lambda t, *a: plain(t, *np.array(a) * (first if t < 100 else then)),
        seconds=110,
    )
    with pytest.raises(InputError, match=r"by (9[89]|10\d) s gravity reads"):
        read(path, sensor="trunk")


@pytest.mark.parametrize(
    ("scale", "fault"),
    [(1, None), (0, None), (0.256, "gravity reads 0.256 g"), (4.096, "gravity reads 4.09 g")],
)
def test_gravity_fault_of_an_array(scale, fault):
    assert gravity_fault(walk()[1] * scale, 100) == fault

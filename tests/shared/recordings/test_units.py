from dataclasses import replace

import numpy as np
import pytest

from glocal.errors import InputError
from glocal.recordings.names import unit_named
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

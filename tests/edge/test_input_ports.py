import os
import time

import numpy as np
import pytest

from glocal.errors import InputError, LinkError
from glocal.wire.lines import encode
from glocal_edge.inputs import InputSettings, open_input
from glocal_sim.processes import wait_until
from glocal_sim.synthetic import synthetic_wearer
from tests.live_runs import connect, read

WALK = synthetic_wearer(1, 0.1, sensors=["trunk"])


def problem(sensor, cause):
    return wait_until(lambda: len(sensor.read(0.1)) == 0 and cause in (sensor.health().problem or ""), cause)


@pytest.fixture
def listener():
    with open_input(InputSettings("tcp://:0")) as sensor:
        yield sensor


def test_a_listener_with_no_host_is_on_loopback(listener):
    assert listener.health().source.startswith("tcp://127.0.0.1:")


def test_samples_and_labels_arrive_as_they_were_sent(listener):
    with connect(listener) as wearable:
        wearable.sendall(encode(WALK))
        received = read(listener, len(WALK))
        health = listener.health()
    np.testing.assert_allclose(received.time_s, WALK.time_s)
    np.testing.assert_allclose(received.accel_g, WALK.accel_g, atol=0.00051)
    np.testing.assert_array_equal(received.label, WALK.label)
    assert (health.sensors, health.rate_hz, health.problem) == (("trunk",), 64, None)


def test_a_button_press_is_placed_on_the_sensors_clock(listener):
    assert listener.time_at(5) is None
    with connect(listener) as wearable:
        before_s = time.monotonic()
        wearable.sendall(encode(WALK))
        read(listener, len(WALK))
    assert listener.time_at(before_s) <= WALK.time_s[-1] <= listener.time_at(time.monotonic())


def test_a_half_open_connection_does_not_lock_out_the_rebooted_sensor(listener):
    with connect(listener) as before, connect(listener) as after:
        before.sendall(encode(WALK))
        after.sendall(encode(WALK))
        received = read(listener, 2 * len(WALK))
    assert (np.diff(received.time_s) > 0).all()
    assert listener.health().restarts == 1


def test_health_tells_no_sender_from_a_silent_one_from_a_wrong_one(listener):
    assert problem(listener, "No sensor is connected")
    with connect(listener) as wearable:
        assert problem(listener, "No new samples")
        wearable.sendall(b"\xf8\x80x\x00\n")
        assert problem(listener, "baud rate")


def test_a_busy_port_is_refused(listener):
    with pytest.raises(LinkError, match="free port"), open_input(InputSettings(listener.health().source)):
        pass


@pytest.mark.parametrize(
    "source", ["tcp://127.0.0.1", "tcp://:99999", "udp://:7000", "COM3", "", __file__, "/\0"]
)
def test_what_is_no_input_is_refused(source):
    with pytest.raises(InputError, match="tcp://"), open_input(InputSettings(source)):
        pass


def test_an_absent_serial_device_is_waited_for_and_has_one_reader(tmp_path, caplog):
    settings = InputSettings(str(tmp_path / "sensor"))
    ours, theirs = os.openpty()
    with open_input(settings) as sensor:
        assert problem(sensor, "Plug the sensor in")
        assert "Plug the sensor in" in caplog.text
        (tmp_path / "sensor").symlink_to(os.ttyname(theirs))
        sensor.read(0)
        with open_input(settings) as second:
            assert "another program" in second.health().problem
        os.write(ours, encode(WALK[:70]))
        assert len(read(sensor, 70)) == 70
    os.close(ours)
    os.close(theirs)

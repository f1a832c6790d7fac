"""Sensor Logger's pushes, over real HTTP."""

import json
import socket
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from glocal.errors import InputError
from glocal.wire.lines import Readings
from glocal_edge.inputs import InputSettings, open_input, phone
from glocal_edge.web import MAX_BODY_BYTES, MAX_CONNECTIONS
from tests.live_runs import SECRET

EPOCH_NS = 1_700_000_000 * 10**9
G = 9.80665


def push(number, names=("totalacceleration",), per_g=G, device="mine", session="first", from_ns=EPOCH_NS):
    """Half a second at 100 Hz. Its x tells which sample it is, in mg."""
    payload = [
        {"name": name, "time": from_ns + row * 10**7, "values": {"z": per_g, "y": 0, "x": row / 1000 * per_g}}
        for row in range(50 * number, 50 * number + 50)
        for name in names
    ]
    return {"messageId": number, "sessionId": session, "deviceId": device, "payload": payload}


class Listener:
    def __init__(self):
        self.source = phone.Phone("ankle", f"http://:0/{SECRET}")
        self.port = int(self.source.name.split(":")[2])

    def post(self, message, path=SECRET):
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=20)) as connection:
            connection.request(
                "POST", f"/{path}", message if isinstance(message, bytes) else json.dumps(message)
            )
            return connection.getresponse().status

    def taken(self, *messages):
        assert [self.post(message) for message in messages] == [200] * len(messages)
        delivery = self.source.take(set())
        return delivery.readings if delivery else Readings.empty()


@pytest.fixture
def listener():
    listener = Listener()
    with closing(listener.source):
        yield listener


def rows(readings):
    return np.rint(readings.accel_g[:, 0, 0] * 1000).tolist()


@pytest.mark.parametrize(
    ("names", "per_g", "size_g"),
    [
        (("accelerometer", "gravity", "totalacceleration", "gyroscope"), G, 1),
        (("accelerometer", "accelerometeruncalibrated"), 1, 1),
        (("accelerometeruncalibrated",), G, 1),
        (("accelerometer", "gravity"), G, 2),
    ],
    ids=["Android", "iPhone in g", "iPhone standardised", "iPhone without the uncalibrated sensor"],
)
def test_each_phone_gives_g_with_gravity_from_time_0(listener, names, per_g, size_g):
    readings = listener.taken(*(push(number, names, per_g) for number in range(3)))
    assert readings.counter_us.tolist() == list(range(0, 1_500_000, 10_000))
    np.testing.assert_allclose(readings.accel_g[-1, 0], np.multiply([0.149, 0, 1], size_g), atol=1e-6)


def test_a_phone_without_gravity_is_told_what_to_switch_on(listener):
    assert not listener.taken(*(push(number, ["accelerometer"]) for number in range(3)))
    assert "switch on both Accelerometer and Gravity" in listener.source.problem


def test_late_and_repeated_pushes_give_each_sample_once_in_order(listener):
    assert not listener.taken(push(1), push(3), push(2))
    assert rows(listener.taken(push(0), push(2), push(5))) == list(range(200))
    assert rows(listener.taken(push(4), push(1))) == list(range(200, 300))


def test_a_push_that_never_comes_is_given_up_on(listener, monkeypatch):
    assert len(listener.taken(*map(push, (0, 1, 2, 4)))) == 150
    monkeypatch.setattr(phone, "HOLD_S", 0)
    assert rows(listener.taken()) == list(range(200, 250))
    assert not listener.taken(push(3))


@pytest.mark.parametrize("days", [-3, 3])
def test_a_clock_that_is_set_during_a_recording_leaves_only_a_short_gap(listener, days):
    listener.taken(*map(push, range(3)))
    counter_us = listener.taken(push(3, from_ns=EPOCH_NS + days * 86_400 * 10**9)).counter_us
    assert 1_600_000 < counter_us[0] < 30_000_000
    assert np.ptp(counter_us) == 490_000


def test_a_new_recording_takes_over_and_the_old_one_cannot_come_back(listener):
    listener.taken(*map(push, range(3)))
    later = [push(number, session="second", from_ns=EPOCH_NS + 10**11) for number in range(3)]
    assert rows(listener.taken(later[0], push(3), *later[1:])) == list(range(150))


def test_a_second_phone_is_refused_and_the_apps_test_claims_nothing(listener):
    test = {
        "messageId": 0,
        "deviceId": "test",
        "sessionId": "s",
        "payload": [{"name": "test", "time": 0, "values": []}],
    }
    listener.taken(test, push(0), push(1))
    assert listener.post(push(2, per_g=0, device="other")) == 409
    assert rows(listener.taken(test, push(2))) == list(range(150))


def test_the_battery_is_read(listener):
    message = push(0)
    message["payload"].append({"name": "battery", "time": str(EPOCH_NS), "values": {"batteryLevel": 0.42}})
    listener.taken(message)
    assert listener.source.battery_percent == 42


@pytest.mark.parametrize("path", ["", "data", SECRET[:-1], SECRET + "x", f"x/{SECRET}"])
def test_a_request_without_the_secret_changes_nothing(listener, path):
    assert listener.post(push(0, device="stranger"), path) == 404
    assert listener.post(b"noise", path) == 404
    assert (len(listener.taken(*map(push, range(3)))), listener.source.garbled) == (150, 0)


def test_size_and_rate_are_limited(monkeypatch):
    monkeypatch.setattr(phone, "BURST", 3)
    monkeypatch.setattr(phone, "PUSHES_A_SECOND", 0.001)
    listener = Listener()
    with closing(listener.source):
        assert listener.post(b" " * (MAX_BODY_BYTES + 1)) == 413
        assert [listener.post(push(number)) for number in range(4)] == [200, 200, 200, 429]


def test_idle_connections_do_not_lock_the_phone_out(listener):
    with ExitStack() as stack:
        for _ in range(MAX_CONNECTIONS + 2):
            stack.enter_context(socket.create_connection(("127.0.0.1", listener.port)))
        assert len(listener.taken(*map(push, range(3)))) == 150


def test_no_body_breaks_the_input(listener):
    values = st.none() | st.floats() | st.integers() | st.text(max_size=3) | st.lists(st.none(), max_size=1)
    axes = st.fixed_dictionaries(
        dict.fromkeys("xyz", st.floats(allow_nan=False, allow_infinity=False) | st.none())
    )
    names = st.sampled_from(
        ["totalacceleration", "accelerometeruncalibrated", "accelerometer", "gravity", "battery"]
    )
    reading = st.fixed_dictionaries({"name": names, "time": st.integers(0, 2**63 - 1), "values": axes})
    odd = st.fixed_dictionaries({"name": names, "time": values, "values": values})
    message = st.fixed_dictionaries(
        {
            "messageId": st.integers(-1, 3),
            "sessionId": st.text("ab", max_size=9),
            "payload": st.lists(reading, max_size=4) | st.lists(odd, max_size=2),
        }
    )

    @given(message | st.binary())
    def check(body):
        assert listener.post(body) in (200, 400)
        if delivery := listener.source.take(set()):
            assert not np.isinf(delivery.readings.accel_g).any()

    check()
    assert listener.post(b'{"payload": [{"name": "x", "values": ' + b"[" * 100_000) == 400


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("ankle=http://127.0.0.1:8000/fifteen-letters", "secret of 16"),
        ("ankle=http://127.0.0.1:8000/sixteen letters!", "secret of 16"),
        (f"ankle=http://127.0.0.1/{SECRET}", "needs a port"),
        (f"http://127.0.0.1:8000/{SECRET}", "where that sensor is worn"),
        (f"ankle=https://127.0.0.1:8000/{SECRET}", "http://HOST:PORT/SECRET"),
    ],
)
def test_a_wrong_address_is_explained_without_its_secret(source, cause):
    with pytest.raises(InputError, match=cause) as refusal, open_input(InputSettings(source)):
        pass
    assert "letters" not in str(refusal.value).replace("200 letters", "")


def test_it_listens_on_loopback_and_its_name_holds_no_secret(listener):
    assert listener.source.name == f"http://127.0.0.1:{listener.port}"

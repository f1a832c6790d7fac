import socket
import threading
from dataclasses import replace

import pytest

from glocal.errors import LinkError
from glocal.wire import link as link_module
from glocal.wire.broker import parse_broker
from glocal.wire.link import MAX_BACKOFF_S, MAX_WAITING_MESSAGES, Link, backoff_s
from glocal_hub.embedded import embedded_broker
from glocal_sim.processes import free_port, mosquitto, wait_until
from tests.brokers import listening, needs_mosquitto


def ignore(topic, payload):
    pass


@pytest.fixture(autouse=True)
def _hear_warnings(caplog):
    """A gateway command that an earlier test ran in this process has silenced them."""
    caplog.set_level("WARNING", "glocal.wire.link")


def test_an_unreachable_broker_is_reported_once(caplog, monkeypatch):
    attempts = []
    monkeypatch.setattr(link_module, "backoff_s", lambda failures: attempts.append(failures) or 0.01)
    with Link(parse_broker(f"mqtt://127.0.0.1:{free_port()}"), "a", [], ignore) as link:
        with pytest.raises(LinkError, match="Cannot reach the broker"):
            link.wait_connected(60)
        wait_until(lambda: len(attempts) > 3, "several attempts")
    assert attempts[:3] == [1, 2, 3]
    assert len(caplog.records) == 1


def test_a_fleet_does_not_reconnect_in_step():
    waits_s = [backoff_s(10**6) for _ in range(1000)]
    assert min(waits_s) < 0.1 * MAX_BACKOFF_S < 0.9 * MAX_BACKOFF_S < max(waits_s) <= MAX_BACKOFF_S
    assert max(backoff_s(0) for _ in range(1000)) <= 0.5


@needs_mosquitto
def test_a_restarted_broker_gets_the_subscriptions_again_but_nothing_stale(tmp_path):
    port, heard = free_port(), []
    broker = parse_broker(f"mqtt://127.0.0.1:{port}")
    link = Link(
        broker, "a", ["t"], lambda _, payload: heard.append(payload), lambda: link.publish("t", b"hi")
    )
    with link:
        for count in (1, 2):
            assert not link.publish("t", b"stale")
            with mosquitto(tmp_path, port):
                wait_until(lambda count=count: len(heard) == count, "the greeting")
            wait_until(lambda: not link.connected, "the loss to be noticed")
    assert heard == [b"hi", b"hi"]


def test_a_callback_that_raises_does_not_end_the_link(mosquitto_url):
    heard = []
    with Link(parse_broker(mosquitto_url), "a", ["t"], lambda _, payload: heard.append(int(payload))) as link:
        link.wait_connected(60)
        link.publish("t", b"not a number")
        link.publish("t", b"7")
        assert wait_until(lambda: heard, "the second message") == [7]


def test_a_burst_behind_a_slow_callback_arrives_whole_and_in_order(mosquitto_url):
    heard, go = [], threading.Event()
    burst = [str(number).encode() for number in range(MAX_WAITING_MESSAGES + 200)]

    def slowly(_, payload):
        go.wait()
        heard.append(payload)

    with Link(parse_broker(mosquitto_url), "a", ["t"], slowly) as link:
        link.wait_connected(60)
        for half in (burst[:600], burst[600:]):
            with listening(mosquitto_url, "t") as sender:
                assert all(sender.link.publish("t", payload) for payload in half)
                wait_until(lambda: len(sender.messages) == 600, "the broker to pass them on")
        go.set()
        wait_until(lambda: len(heard) == len(burst), "the burst")
    assert heard == burst


def test_two_clients_with_one_name_are_told_so(mosquitto_url, caplog):
    broker = parse_broker(mosquitto_url)
    with Link(broker, "twin", [], ignore), Link(broker, "twin", [], ignore):
        assert wait_until(lambda: "no other device runs as twin" in caplog.text, "the warning")


def test_tls_to_a_plain_port_is_explained(mosquitto_url):
    with Link(replace(parse_broker(mosquitto_url), tls=True), "a", [], ignore) as link:
        with pytest.raises(LinkError, match=r"speaks TLS|Cannot reach"):
            link.wait_connected(60)
        assert not link.connected


def test_a_server_that_never_answers_is_not_taken_for_a_broker():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        broker = parse_broker(f"mqtt://127.0.0.1:{silent.getsockname()[1]}")
        with Link(broker, "a", [], ignore) as link, pytest.raises(LinkError, match="did not answer"):
            link.wait_connected(0.3)


def test_the_embedded_broker_delivers_only_what_was_asked_for():
    with embedded_broker(0) as url, listening(url, "kept/#") as first:
        first.link.publish("kept/other", b"no", retain=True)
        first.link.publish("kept/mine", b"yes", retain=True)
        wait_until(lambda: len(first.messages) == 2, "both messages")
        with listening(url, "kept/mine") as second:
            assert set(wait_until(lambda: second.messages, "the retained one")) == {("kept/mine", b"yes")}


def test_the_embedded_broker_names_a_taken_port_and_frees_its_own():
    port = free_port()
    for _ in range(2):
        with embedded_broker(port), pytest.raises(LinkError, match=f"port {port}"), embedded_broker(port):
            pass

import os
import socket
import subprocess
import sys

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from glocal.wire.broker import parse_broker
from glocal_hub import accounts
from glocal_hub.embedded import embedded_broker
from glocal_sim.processes import wait_until
from tests.brokers import listening


def test_a_new_client_is_not_sent_what_others_subscribed_to():
    """Sending that is what lets another client's subscription break the new one's session."""
    heard = []
    with embedded_broker(0) as url, listening(url, "theirs") as first:
        for topic in ("mine", "theirs"):
            first.link.publish(topic, b"kept", retain=True)
        wait_until(lambda: first.messages, "the broker to keep both")

        client, broker = Client(CallbackAPIVersion.VERSION2), parse_broker(url)
        client.on_connect = lambda *_: client.subscribe("mine")
        client.on_message = lambda _client, _data, message: heard.append(message.topic)
        client.connect(broker.host, broker.port)
        wait_until(lambda: client.loop(0.05) or "mine" in heard, "its own retained message")
        client.disconnect()
    assert heard == ["mine"]


AS_ACCOUNT = r"""
import encodings.idna, os, socket, sys
from contextlib import suppress
os.setuid(int(sys.argv[1]))
with socket.create_connection(("127.0.0.1", int(sys.argv[2]))) as broker, suppress(ConnectionError):
    connect, publish = b"\x10\x0d\0\4MQTT\4\2\0\0\0\1x", b"\x30\x04\0\1t" + sys.argv[3].encode()
    broker.sendall(connect + publish)
    print(broker.recv(4).hex())
"""


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can run a program as another account")
def test_only_the_hubs_own_account_is_served(caplog):
    def answer(uid, payload):
        command = [sys.executable, "-c", AS_ACCOUNT, str(uid), str(parse_broker(url).port), payload]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()

    with embedded_broker(0) as url, listening(url, "t") as client:
        assert (answer(65534, "n"), answer(0, "y")) == ("", "20020000")
        client.link.publish("t", b"end")
        wait_until(lambda: ("t", b"end") in client.messages, "the last message")
    assert ("t", b"n") not in client.messages
    assert "does not run as the hub's account" in caplog.text


@pytest.mark.parametrize("has_proc", [True, False])
def test_a_connection_is_ours_only_while_a_program_of_ours_holds_it(monkeypatch, has_proc):
    """Linux lists a socket that its program has closed as root's."""
    if not has_proc:
        monkeypatch.setattr(accounts, "_TABLES", {})
    with socket.create_server(("127.0.0.1", 0)) as server:
        with socket.create_connection(server.getsockname()) as client:
            ends = client.getsockname(), server.getsockname()
            assert accounts.is_own_account(*ends)
            with monkeypatch.context() as patched:
                patched.setattr(os, "geteuid", lambda: 54321)
                assert not accounts.is_own_account(*ends)
        assert not accounts.is_own_account(*ends)

"""Real brokers on loopback, and a client that records what it hears."""

import uuid
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from glocal.wire.broker import parse_broker
from glocal.wire.link import Link
from glocal_sim.processes import find_mosquitto, mosquitto

NO_MOSQUITTO = "Mosquitto is not installed (Debian: apt install mosquitto)"

needs_mosquitto = pytest.mark.skipif(not find_mosquitto(), reason=NO_MOSQUITTO)


@pytest.fixture
def mosquitto_url(tmp_path_factory):
    if not find_mosquitto():
        pytest.skip(NO_MOSQUITTO)
    with mosquitto(tmp_path_factory.mktemp("mosquitto")) as url:
        yield url


@contextmanager
def listening(broker, *topics):
    """A client of a URL or a `Broker`, with its `link` and the (topic, payload) of its `messages`."""
    messages = []
    broker = parse_broker(broker) if isinstance(broker, str) else broker
    with Link(broker, f"test-{uuid.uuid4().hex}", topics, lambda *message: messages.append(message)) as link:
        link.wait_connected(60)
        yield SimpleNamespace(link=link, messages=messages)

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from glocal.wire.broker import parse_broker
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

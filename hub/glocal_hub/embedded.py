"""A broker inside the hub's process, for trying Glocal on one machine.

It has no access control, so it listens on loopback only. Real fleets use Mosquitto.
"""

import asyncio
import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from amqtt.broker import Broker
from amqtt.session import Session

from glocal.errors import LinkError

HOST = "127.0.0.1"
STOP_S = 3.0


class _Broker(Broker):  # type: ignore[misc]
    """Sends a retained message only to a client that has subscribed to it.

    amqtt 0.12 offers each new client those of everyone's subscriptions. If another client subscribes while it
    is sending, its loop fails, and the new client may be left connected but unserved.
    """

    async def _publish_retained_messages_for_subscription(
        self, subscription: tuple[str, int], session: Session
    ) -> None:
        if any(subscriber is session for subscriber, _ in self.subscriptions.get(subscription[0], ())):
            await super()._publish_retained_messages_for_subscription(subscription, session)


@contextmanager
def embedded_broker(port: int) -> Iterator[str]:
    """Serve MQTT on that port, or on any free one for 0, and yield the URL."""
    port = _available(port)
    # amqtt logs a traceback for each client that vanishes, which gateways do all day.
    logging.getLogger("amqtt").setLevel(logging.CRITICAL)
    loop = asyncio.new_event_loop()
    broker = loop.run_until_complete(_start(port))
    thread = threading.Thread(target=loop.run_forever, name="broker", daemon=True)
    thread.start()
    try:
        yield f"mqtt://{HOST}:{port}"
    finally:
        asyncio.run_coroutine_threadsafe(_stop(broker), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def _available(port: int) -> int:
    try:
        with socket.create_server((HOST, port)) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        raise LinkError(
            f"The embedded broker cannot listen on port {port} ({error.strerror}). Choose another port, "
            f"or use the broker that is there with --broker mqtt://{HOST}:{port}."
        ) from None


async def _start(port: int) -> Broker:
    broker = _Broker(
        {
            "listeners": {"default": {"type": "tcp", "bind": f"{HOST}:{port}"}},
            "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
        }
    )
    await broker.start()
    return broker


async def _stop(broker: Broker) -> None:
    await asyncio.wait([asyncio.create_task(broker.shutdown())], timeout=STOP_S)
    left = asyncio.all_tasks() - {asyncio.current_task()}
    for task in left:
        task.cancel()
    await asyncio.gather(*left, return_exceptions=True)

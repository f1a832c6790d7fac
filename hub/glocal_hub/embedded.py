"""A broker inside the hub's process, for trying Glocal on one machine.

It listens on loopback, and serves only programs of the account that runs the hub. Real fleets use Mosquitto.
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
from glocal_hub.accounts import is_own_account

log = logging.getLogger(__name__)

HOST = "127.0.0.1"
STOP_S = 3.0


class _Broker(Broker):  # type: ignore[misc]
    _has_refused = False

    async def stream_connected(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, listener_name: str
    ) -> None:
        client, server = writer.get_extra_info("peername"), writer.get_extra_info("sockname")
        if client and is_own_account(client, server):
            await super().stream_connected(reader, writer, listener_name)
            return
        writer.close()
        if not self._has_refused:
            self._has_refused = True
            log.warning(
                "The embedded broker turned away a program that does not run as the hub's account. "
                "For gateways of other accounts, use 'glocal-hub init'."
            )

    async def _publish_retained_messages_for_subscription(
        self, subscription: tuple[str, int], session: Session
    ) -> None:
        """Only to a client that has subscribed. This method is private, so pyproject.toml bounds amqtt.

        amqtt 0.12 offers each new client those of everyone's subscriptions. If another client subscribes
        while it is sending, its loop fails, and the new client may be left connected but unserved.
        """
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

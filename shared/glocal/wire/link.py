"""A connection to an MQTT broker that mends itself, for the gateway and the hub alike.

The link promises nothing about delivery, because a broker's acknowledgement proves nothing. Each connection
is a clean session with a new paho client, so no stale message is sent after a reconnect. Callers resend
what still matters from `on_connect`.
"""

import logging
import queue
import random
import socket
import ssl
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Self

from paho.mqtt.client import Client, MQTTMessage, MQTTMessageInfo, topic_matches_sub
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from glocal.errors import LinkError
from glocal.wire.broker import Broker

log = logging.getLogger(__name__)

KEEPALIVE_S = 30
MAX_BACKOFF_S = 30.0
MAX_WAITING_MESSAGES = 1000
CLOSE_S = 2.0

STEADY_S = 2.0
"""A shorter connection counts as a failure, or two clients with one name would evict each other for ever."""

# By OpenSSL's X509_V_ERR_ codes: not yet valid, expired, for another host name, for another address.
_CERTIFICATE_ADVICE = {
    9: "Check this device's clock.",
    10: "Check this device's clock. If it is right, the hub's operator must renew the certificate.",
    **dict.fromkeys((62, 64), "Use the host name that the certificate was made for."),
}


def backoff_s(failures: int) -> float:
    """A random wait under a ceiling that doubles, so that a fleet does not come back all at once."""
    return random.uniform(0.1, min(MAX_BACKOFF_S, 0.5 * 2 ** min(failures, 10)))


class _Session(Client):
    """One connection. Its network thread only queues events, so it never dies or misses a keepalive."""

    def __init__(self, client_id: str) -> None:
        super().__init__(CallbackAPIVersion.VERSION2, client_id, reconnect_on_failure=False)
        self.events: queue.Queue[Callable[[], None] | None] = queue.Queue(MAX_WAITING_MESSAGES)
        self.newest: MQTTMessageInfo | None = None
        self.max_inflight_messages = 0

    def loop_forever(self, timeout: float = 1.0, retry_first_connection: bool = False) -> MQTTErrorCode:
        try:
            return super().loop_forever(timeout, retry_first_connection)
        finally:
            self.events.put(None)


class Link:
    """Stays connected while its `with` block runs, and never blocks the caller.

    The callbacks run one at a time on the link's own thread. They may be slow, and may raise.
    """

    def __init__(
        self,
        broker: Broker,
        client_id: str,
        subscriptions: Sequence[str],
        on_message: Callable[[str, bytes], None],
        on_connect: Callable[[], None] = lambda: None,
    ) -> None:
        self.broker = broker
        self.connected = False
        self.last_error: str | None = None
        self._client_id = client_id
        self._subscriptions = subscriptions
        self._on_message = on_message
        self._on_connect = on_connect
        self._tls = broker.tls_context()
        self._session: _Session | None = None
        self._refusal: str | None = None
        self._tried = threading.Event()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._keep_connected, name="link", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        if session := self._session:
            if session.newest and session.is_connected():
                with suppress(RuntimeError, ValueError):  # paho's words for "it was never sent"
                    session.newest.wait_for_publish(CLOSE_S)
            session.disconnect()
        self._thread.join(CLOSE_S)

    def publish(self, topic: str, payload: bytes, retain: bool = False) -> bool:
        """Hand a message to the broker. While offline, drop it and return False."""
        session = self._session
        if session is None or not session.is_connected():
            return False
        session.newest = sent = session.publish(topic, payload, qos=1, retain=retain)
        return sent.rc == MQTTErrorCode.MQTT_ERR_SUCCESS

    def wait_connected(self, timeout_s: float) -> None:
        """Wait for the first attempt to end, and raise its reason unless the link is up."""
        self._tried.wait(timeout_s)
        if not self.connected:
            raise LinkError(
                self.last_error
                or f"The broker at {self.broker.url} did not answer in {timeout_s:g} s. Check the address."
            )

    def _keep_connected(self) -> None:
        failures = 0
        while not self._closing.is_set():
            try:
                session = self._open()
            except OSError as error:
                self._report(_explain(error, self.broker))
                failures += 1
            else:
                opened_s = time.monotonic()
                was_connected = self._serve(session)
                failures = 0 if was_connected and time.monotonic() - opened_s > STEADY_S else failures + 1
            self._closing.wait(backoff_s(failures))

    def _open(self) -> _Session:
        session = _Session(self._client_id)
        if self._tls:
            session.tls_set_context(self._tls)
        if self.broker.username:
            session.username_pw_set(self.broker.username, self.broker.password)
        put = session.events.put
        session.on_connect = lambda _c, _u, _flags, reason, _p: put(partial(self._accepted, session, reason))
        session.on_subscribe = lambda _c, _u, _id, reasons, _p: put(partial(self._ready, session, reasons))
        session.on_message = lambda _c, _u, message: put(partial(self._received, message))
        # Small messages otherwise wait 40 ms for the acknowledgement of the one before.
        session.on_socket_open = lambda _c, _u, opened: _send_at_once(opened)
        session.connect(self.broker.host, self.broker.port, KEEPALIVE_S)
        session.loop_start()
        return session

    def _serve(self, session: _Session) -> bool:
        """Run the session's events until it ends. Returns whether the broker ever accepted it."""
        self._session, self._refusal = session, None
        if self._closing.is_set():
            session.disconnect()
        while event := session.events.get():
            try:
                if not self._closing.is_set():
                    event()
            except Exception:
                log.exception("A message from %s could not be handled; carrying on.", self.broker.url)
        was_connected, self.connected, self._session = self.connected, False, None
        self._report(self._refusal or _explain_closing(self.broker, self._client_id, was_connected))
        return was_connected

    def _accepted(self, session: _Session, reason: ReasonCode) -> None:
        if reason.is_failure:
            self._refusal = (
                f"The broker at {self.broker.url} refused the connection ({reason}). "
                "Check the bundle, or the user name and password."
            )
        elif self._subscriptions:
            session.subscribe([(topic, 1) for topic in self._subscriptions])
        else:
            self._ready(session, [])

    def _ready(self, session: _Session, reasons: Sequence[ReasonCode]) -> None:
        if any(reason.is_failure for reason in reasons):
            self._refusal = (
                f"The broker at {self.broker.url} does not let {self._client_id} read "
                f"{' and '.join(self._subscriptions)}. Check its access rules."
            )
            session.disconnect()
            return
        log.info("Connected to %s.", self.broker.url)
        self.connected, self.last_error = True, None
        self._tried.set()
        self._on_connect()

    def _received(self, message: MQTTMessage) -> None:
        # amqtt hands retained messages to clients that never asked for them.
        if any(topic_matches_sub(wanted, message.topic) for wanted in self._subscriptions):
            self._on_message(message.topic, bytes(message.payload))

    def _report(self, problem: str) -> None:
        if problem != self.last_error and not self._closing.is_set():
            self.last_error = problem
            log.warning("%s", problem)
        self._tried.set()


def _send_at_once(opened: object) -> None:
    assert isinstance(opened, socket.socket)
    opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def _explain(error: OSError, broker: Broker) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        advice = _CERTIFICATE_ADVICE.get(
            error.verify_code, "Check that the bundle comes from this hub, and the hub's --ca-file."
        )
        cause = error.verify_message.rstrip(".")
        return f"The certificate of the broker at {broker.url} is not trusted ({cause}). {advice}"
    if isinstance(error, ssl.SSLError):
        return (
            f"TLS with the broker at {broker.url} failed ({error.reason or 'connection closed'}). "
            "Check that this port speaks TLS and that the bundle is current."
        )
    return (
        f"Cannot reach the broker at {broker.url} ({error.strerror or 'no answer'}). "
        "Check that it is running, the address and the network."
    )


def _explain_closing(broker: Broker, client_id: str, was_connected: bool) -> str:
    if was_connected:
        return (
            f"Lost the broker at {broker.url}. "
            f"If this keeps happening, check that no other device runs as {client_id}."
        )
    # Under TLS 1.3 the broker judges our certificate after the handshake has returned.
    advice = (
        "It needs a certificate that is neither revoked nor expired: ask the hub's operator for a bundle."
        if broker.tls
        else "Check that this port speaks MQTT without TLS. "
        "A hub's embedded broker serves only its own account."
    )
    return f"The broker at {broker.url} hung up without accepting {client_id}. {advice}"

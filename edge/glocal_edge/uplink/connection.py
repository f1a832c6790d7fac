"""A conversation with the hub, held over MQTT on a thread of its own."""

import logging
import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Final, Self

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from glocal.errors import GlocalError, LinkError
from glocal.methods import Method
from glocal.wire import topics
from glocal.wire.broker import Broker
from glocal.wire.link import Link
from glocal_edge.uplink.conversation import Conversation
from glocal_edge.uplink.state import UplinkState

log = logging.getLogger(__name__)

MIN_REST_S: Final = 0.05
REST_AFTER_FAULT_S: Final = 1.0
MAX_REST_S: Final = 5.0
"""Between looks at the state, for changes of which nobody has told `poke`."""

SILENCE_S: Final = 10.0
MAX_WAITING: Final = 64


class Uplink:
    """Keeps the hub and `state` in step while its `with` block runs. Only `settle` blocks."""

    def __init__(
        self, broker: Broker, name: str, hub_key: Ed25519PublicKey, method: Method, state: UplinkState
    ) -> None:
        self._name = topics.check_name(name)
        self._conversation = Conversation(name, hub_key, method, state)
        self._events: queue.Queue[Callable[[], None]] = queue.Queue(MAX_WAITING)
        self._link = Link(
            broker,
            name,
            [topics.MODEL, topics.down(name)],
            on_message=lambda _, payload: self._post(partial(self._hear, payload)),
            on_connect=lambda: self._post(self._conversation.restart),
        )
        self._waiters: list[tuple[int, threading.Event]] = []
        self._asked_s: float | None = None
        self._fault: str | None = None
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._converse, name="uplink", daemon=True)

    def __enter__(self) -> Self:
        self._link.__enter__()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self.poke()
        self._thread.join()
        self._link.__exit__()

    @property
    def connected(self) -> bool:
        """Whether the hub itself has answered on the present connection."""
        return self._link.connected and self._conversation.receipt is not None and not self._is_silent()

    @property
    def problem(self) -> str | None:
        """What is wrong now, with its remedy."""
        if not self._link.connected:
            return self._link.last_error
        if self._is_silent():
            return self._fault or self._silence()
        return self._conversation.refusal or self._conversation.model_problem

    @property
    def is_training(self) -> bool:
        """Whether the hub has the upload, and has yet to train on it."""
        receipt = self._conversation.receipt
        return receipt is not None and receipt.training

    def poke(self) -> None:
        """Have the state looked at now, because it has changed."""
        with suppress(queue.Full):
            self._events.put_nowait(lambda: None)

    def settle(self, timeout_s: float) -> None:
        """Make a round trip, and wait until the hub has the outbox or the withdrawal and we its release.

        Raises `LinkError` with the cause if time runs out, or if the hub refuses the outbox.
        """
        settled, answers = threading.Event(), self._conversation.answers
        self._post(partial(self._ask, settled))
        if not settled.wait(timeout_s):
            busy = (
                f"The hub answers, but has not finished in {timeout_s:g} s. Try again, or see the hub's log."
            )
            waiting = busy if self._conversation.answers > answers else self._silence()
            raise LinkError(self._link.last_error or self._fault or waiting)
        if refusal := self._conversation.refusal:
            raise LinkError(f"The hub refused the upload. {refusal}")

    def _post(self, event: Callable[[], None]) -> None:
        while not self._closing.is_set():
            with suppress(queue.Full):
                self._events.put(event, timeout=MIN_REST_S)
                return

    def _converse(self) -> None:
        while not self._closing.is_set():
            with suppress(queue.Empty):
                self._attempt(self._events.get(timeout=self._rest_s()))
            self._attempt(self._speak)

    def _rest_s(self) -> float:
        if not self._link.connected:
            return MAX_REST_S
        least_s = REST_AFTER_FAULT_S if self._fault else MIN_REST_S
        return max(least_s, min(self._conversation.due_at_s - time.monotonic(), MAX_REST_S))

    def _attempt(self, step: Callable[[], None]) -> None:
        """Whatever a step could not do, the protocol asks for again."""
        try:
            step()
        except Exception as error:
            if str(error) != self._fault:
                self._fault = str(error)
                log.warning("%s", error, exc_info=not isinstance(error, GlocalError))

    def _ask(self, settled: threading.Event) -> None:
        self._waiters.append((self._conversation.answers, settled))
        self._conversation.greet(time.monotonic())

    def _hear(self, payload: bytes) -> None:
        answers = self._conversation.answers
        self._conversation.hear(payload, time.monotonic())
        if self._conversation.answers > answers:
            self._asked_s = self._fault = None

    def _speak(self) -> None:
        self._conversation.recall_if_due(time.monotonic())
        if not self._link.connected:
            self._asked_s = None
            return
        if payload := self._conversation.speak(time.monotonic()):
            self._link.publish(topics.up(self._name), payload)
            self._asked_s = self._asked_s or time.monotonic()
        if self._waiters and self._conversation.is_settled():
            for answers, settled in self._waiters:
                if self._conversation.answers > answers:
                    settled.set()
            self._waiters = [waiter for waiter in self._waiters if not waiter[1].is_set()]

    def _is_silent(self) -> bool:
        asked_s = self._asked_s
        return asked_s is not None and time.monotonic() - asked_s > SILENCE_S

    def _silence(self) -> str:
        return (
            f"The hub does not answer through {self._link.broker.url}. "
            f"Check that `glocal-hub run` is running on that broker and that {self._name} is not revoked."
        )

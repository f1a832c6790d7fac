"""The gateway's half of the protocol, with no network and no clock of its own.

A gateway repeats whatever the hub's latest receipt shows to be missing, so a message that is lost, doubled
or late does no harm, and neither side needs to remember what it sent.
"""

import logging
import random
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Final

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from msgspec.structs import replace

from glocal.errors import StateError
from glocal.methods import Method
from glocal.wire.messages import (
    AnyRequest,
    Attachment,
    Health,
    Hello,
    Participation,
    Receipt,
    Release,
    Resupply,
    Resync,
    Upload,
    Withdraw,
    digest,
    encode,
)
from glocal.wire.signing import verify
from glocal_edge.uplink.releases import Releases
from glocal_edge.uplink.state import UplinkState

log = logging.getLogger(__name__)

HEARTBEAT_S: Final = 60.0
WHILE_TRAINING_S: Final = 10.0
"""The heartbeat while the hub trains on our upload, so that a wearer who is left out soon hears of it."""

FIRST_RETRY_S: Final = 2.0
MAX_RETRY_S: Final = 60.0
MAX_STORE_RETRY_S: Final = 600.0

NEWS_DELAY_S: Final = 0.1
"""Changes of the detector come in twos and threes, and one hello can tell of them all."""

SPREAD_S: Final = 1.0
"""A release reaches the whole fleet at once, so the answers to it are spread over this long."""

MAX_UNANSWERED: Final = 16


class Conversation:
    """Give it what arrives, and send what `speak` returns. Times are from any monotonic clock."""

    def __init__(self, name: str, hub_key: Ed25519PublicKey, method: Method, state: UplinkState) -> None:
        self.receipt: Receipt | None = None
        """The hub's latest answer on this connection."""

        self.answers = 0
        self._name = name
        self._hub_key = hub_key
        self._state = state
        self._participation = state.participation()
        self._releases = Releases(hub_key, method, state)
        self._releases.site = self._participation.site if self._participation else None
        self._unanswered: OrderedDict[str, AnyRequest] = OrderedDict()
        self._refused: tuple[bytes, str] | None = None
        self._reported: Health | None = None
        self._hello_at_s = 0.0
        self._retry_at_s = 0.0
        self._attempts = 0
        self._store_at_s = 0.0
        self._store_failures = 0
        self._subject: object = None

    @property
    def refusal(self) -> str | None:
        """Why the hub refused the outbox, if it did."""
        return self._refused[1] if self._refused else None

    @property
    def model_problem(self) -> str | None:
        return self._releases.problem

    @property
    def due_at_s(self) -> float:
        """When `speak` next has work, unless the state changes or a message comes first."""
        speak_at_s = self._retry_at_s if self._subject else self._hello_at_s
        return min(speak_at_s, self._releases.recall_at_s or speak_at_s)

    def restart(self) -> None:
        """The link is new, so assume nothing of the hub."""
        self.receipt = self._refused = self._subject = None
        self._unanswered.clear()

    def greet(self, at_s: float) -> None:
        """Ask the hub where things stand by this time, and forget how long it has been silent."""
        self._hello_at_s = min(self._hello_at_s, at_s)
        self._retry_at_s = min(self._retry_at_s, at_s)

    def is_settled(self) -> bool:
        """Whether the hub has the outbox or the withdrawal and knows our model, and we have its release.

        A release that the disk has refused is not waited for.
        """
        if self.receipt is None or (not self._state.is_withdrawn() and self._has_news(self._health())):
            return False
        pending = self._pending_request(self.receipt)
        return pending is None or (isinstance(pending, Resync) and self._store_failures > 0)

    def recall_if_due(self, now_s: float) -> None:
        """Call this connected or not."""
        self._releases.recall_if_due(now_s)

    def speak(self, now_s: float) -> bytes | None:
        """The message to send now, if any."""
        request = self._next_request(now_s)
        if request is None:
            self._subject = None
            return None
        subject = request.contribution if isinstance(request, Upload) else type(request)
        if subject != self._subject:
            self._subject, self._attempts = subject, 0
            # The retained release is usually on its way already.
            can_wait = subject is Resync and not self._releases.needs_model
            self._retry_at_s = now_s + (random.uniform(1, 2) * SPREAD_S if can_wait else 0)
        if subject is Resync:
            self._retry_at_s = max(self._retry_at_s, self._store_at_s)
        if now_s < self._retry_at_s:
            return None
        self._retry_at_s = now_s + random.uniform(0.5, 1) * min(
            MAX_RETRY_S, FIRST_RETRY_S * 2**self._attempts
        )
        self._attempts = min(self._attempts + 1, 10)
        payload = encode(request)
        self._unanswered[digest(payload)] = request
        if len(self._unanswered) > MAX_UNANSWERED:
            self._unanswered.popitem(last=False)
        return payload

    def hear(self, payload: bytes, now_s: float) -> None:
        """Act on a message. Raises `InputError`, having changed nothing, if it is not the hub's own."""
        statement, signed = verify(payload, self._hub_key)
        if isinstance(statement, Release):
            # The hub repeats its release whenever it connects, and it may have been restored since we spoke.
            self.greet(now_s + random.uniform(0, SPREAD_S))
            with self._storing(now_s):
                self._releases.take_release(statement, signed, now_s, can_ask=self.receipt is not None)
        elif isinstance(statement, Attachment):
            with self._storing(now_s):
                self._releases.take_model(signed.model)
        elif statement.gateway == self._name and statement.answers in self._unanswered:
            self._hear_receipt(statement, now_s)

    @contextmanager
    def _storing(self, now_s: float) -> Iterator[None]:
        """A gateway with a read-only disk must not download its model over and over."""
        try:
            yield
        except StateError:
            self._store_at_s = now_s + min(FIRST_RETRY_S * 2**self._store_failures, MAX_STORE_RETRY_S)
            self._store_failures = min(self._store_failures + 1, 16)
            raise
        if not self._releases.needs_model:
            self._store_failures, self._store_at_s = 0, 0.0

    def _next_request(self, now_s: float) -> AnyRequest | None:
        # A withdrawal is said again at every heartbeat, for a hub that was restored from before it.
        greeting = Withdraw() if self._state.is_withdrawn() else self._hello(now_s)
        if self.receipt is None or now_s >= self._hello_at_s:
            return greeting
        return self._pending_request(self.receipt)

    def _hello(self, now_s: float) -> Hello:
        if self._has_news(health := self._health()):
            self._hello_at_s = min(self._hello_at_s, now_s + NEWS_DELAY_S)
        return Hello(health, self._participation)

    def _health(self) -> Health:
        health = self._state.health()
        return replace(health, problem=self.model_problem) if self.model_problem else health

    def _has_news(self, health: Health) -> bool:
        return self._reported is not None and _reported_at_once(self._reported) != _reported_at_once(health)

    def _pending_request(self, receipt: Receipt) -> AnyRequest | None:
        if self._state.is_withdrawn():
            if not receipt.withdrawn:
                return Withdraw()
        elif outbox := self._state.outbox():
            if self._refused and self._refused[0] != outbox:
                self._refused = None
            if digest(outbox) != receipt.upload and not self._refused:
                return Upload(receipt.sequence + 1, outbox)
        return self._release_request(receipt) if receipt.release else None

    def _release_request(self, receipt: Receipt) -> AnyRequest | None:
        held = self._releases.held
        if held is None or held.digest != receipt.release:
            return Resync(held.payload if held else None)
        if not receipt.lacks_model:
            return Resync(held.payload) if self._releases.needs_model else None
        model = self._state.hub_model() if self._releases.has_model else None
        return Resupply(model) if model else None

    def _hear_receipt(self, receipt: Receipt, now_s: float) -> None:
        request = self._unanswered[receipt.answers]
        if self.receipt and self.receipt.feature_set != receipt.feature_set:
            self._refused = None
        if receipt.refusal:
            log.warning("The hub refused a message. %s", receipt.refusal)
            if isinstance(request, Upload):
                self._refused = (request.contribution, receipt.refusal)
        if receipt.withdrawn:
            if not (self.receipt and self.receipt.withdrawn):
                self._state.confirm_withdrawal()
                log.info("The hub has erased the contribution of %s and will take no other.", self._name)
        else:
            self._state.acknowledge(receipt.upload, self.refusal)
            self._releases.check_stored_model()
        # Answers to earlier messages are now out of date.
        while self._unanswered.popitem(last=False)[0] != receipt.answers:
            pass
        if isinstance(request, Hello):
            self._reported, self._subject = request.health, None
        if isinstance(request, Hello | Withdraw):
            self._hello_at_s = now_s + random.uniform(0.75, 1) * HEARTBEAT_S
            # Only now: a restored hub does not know the site until a hello has shown it the voucher.
            self._note(receipt.participation)
        if receipt.training:
            self._hello_at_s = min(self._hello_at_s, now_s + WHILE_TRAINING_S)
        self.receipt = receipt
        self.answers += 1

    def _note(self, participation: Participation) -> None:
        self._participation, self._releases.site = participation, participation.site
        if participation != self._state.participation():
            with suppress(StateError):  # a gateway that cannot write still reports, and tries again
                self._state.note_participation(participation)


def _reported_at_once(health: Health) -> object:
    """A sensor's death is not among these, because its time may say something of the wearer."""
    started = {sensor.name for sensor in health.sensors if sensor.state != "waiting"}
    return (
        health.model,
        health.pinned,
        health.detector,
        health.live,
        health.can_record,
        health.damaged,
        started,
    )

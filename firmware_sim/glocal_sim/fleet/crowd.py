"""Many gateways' uploads over one connection, each repeated until the hub's signed receipt names it."""

import logging
import time
from collections.abc import Mapping
from typing import Self

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from glocal.wire import topics
from glocal.wire.broker import Broker
from glocal.wire.link import Link
from glocal.wire.messages import Receipt, Release, Upload, digest, encode
from glocal.wire.signing import verify

log = logging.getLogger(__name__)

SILENCE_S = 10.0
MAX_SILENCES = 6


class Crowd:
    def __init__(self, broker: Broker, hub_key: Ed25519PublicKey, uploads: Mapping[str, bytes]) -> None:
        self.release: Release | None = None
        self.resent = 0
        self._hub_key = hub_key
        self._uploads = uploads
        self._answered: set[str] = set()
        self._link = Link(broker, "glocal.crowd", [topics.MODEL, topics.down("+")], self._hear)

    def __enter__(self) -> Self:
        self._link.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self._link.__exit__()

    def upload(self) -> None:
        """Send all at once, as after an outage. Gives up if the hub stays silent."""
        waiting = list(self._uploads)
        for attempt in range(MAX_SILENCES):
            self.resent += len(waiting) if attempt else 0
            for name in waiting:
                self._link.publish(topics.up(name), encode(Upload(1, self._uploads[name])))
            self._listen()
            if not (waiting := [name for name in waiting if name not in self._answered]):
                return

    def _listen(self) -> None:
        heard, heard_s = len(self._answered), time.monotonic()
        while heard < len(self._uploads) and time.monotonic() - heard_s < SILENCE_S:
            time.sleep(0.02)
            if len(self._answered) > heard:
                heard, heard_s = len(self._answered), time.monotonic()

    def _hear(self, _: str, payload: bytes) -> None:
        statement = verify(payload, self._hub_key)[0]
        if isinstance(statement, Release):
            self.release = statement
        if not isinstance(statement, Receipt):
            return
        if statement.refusal:
            log.warning("The hub refused %s. %s", statement.gateway, statement.refusal)
            self._answered.add(statement.gateway)
        elif statement.upload == digest(self._uploads[statement.gateway]):
            self._answered.add(statement.gateway)

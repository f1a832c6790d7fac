"""Messages on their way from the link's thread to the hub's, within limits of rate and memory."""

import queue
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Final

from glocal.wire import topics
from glocal_hub.enrolment.records import is_revoked
from glocal_hub.intake import Addressed

MAX_BATCH: Final = 500
"""Messages to one commit, and the most that wait here. Past that the broker is held back."""

RATE_PERIOD_S: Final = 10.0
MAX_PER_PERIOD: Final = 100
"""From one gateway. The rest go unanswered, which a real gateway takes as a reason to slow down."""


class Inbox:
    def __init__(self, state: Path) -> None:
        self._state = state
        self._waiting: queue.Queue[tuple[str, bytes]] = queue.Queue(MAX_BATCH)
        self._closed = threading.Event()
        self._heard: Counter[str] = Counter()
        self._period = 0

    def put(self, topic: str, payload: bytes) -> None:
        if self._is_within_rate(topic):
            while not self._closed.is_set():
                with suppress(queue.Full):
                    self._waiting.put((topic, payload), timeout=0.1)
                    return

    def close(self) -> None:
        self._closed.set()

    def take(self, timeout_s: float) -> tuple[list[Addressed], list[bytes]]:
        """What has come from gateways that are not revoked, and what has come on the model's topic."""
        batch = []
        with suppress(queue.Empty):
            batch.append(self._waiting.get(timeout=timeout_s))
            while len(batch) < MAX_BATCH:
                batch.append(self._waiting.get_nowait())
        messages = [
            Addressed(name, payload)
            for topic, payload in batch
            if (name := topics.sender(topic)) and not is_revoked(self._state, name)
        ]
        return messages, [payload for topic, payload in batch if topic == topics.MODEL]

    def _is_within_rate(self, topic: str) -> bool:
        if (period := int(time.monotonic() // RATE_PERIOD_S)) != self._period:
            self._period = period
            self._heard.clear()
        self._heard[topic] += 1
        return self._heard[topic] <= MAX_PER_PERIOD

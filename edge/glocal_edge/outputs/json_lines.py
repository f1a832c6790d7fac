"""Decisions as JSON lines, written from a thread so that a slow reader delays nothing."""

import logging
import os
import threading
from collections import deque

import msgspec

log = logging.getLogger(__name__)

MAX_BACKLOG = 20_000
"""Nearly three hours of decisions. Past it the oldest are dropped, so the reader still gets the newest."""

CLOSE_S = 2.0


class Decision(msgspec.Struct, frozen=True, kw_only=True):
    version: int = 1
    time_s: float
    score: float | None
    detected: bool
    cue: bool
    """Whether it sounds: not when it is muted, too long or in the baseline period."""


class JsonLines:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._backlog: deque[bytes] = deque(maxlen=MAX_BACKLOG)
        self._closing = False
        self._news = threading.Event()
        self._thread = threading.Thread(target=self._drain, name="cue lines", daemon=True)
        self._thread.start()

    def write(self, time_s: float, score: float, detected: bool, cue: bool) -> None:
        # msgspec writes NaN as null.
        decision = Decision(
            time_s=round(float(time_s), 6), score=round(float(score), 6), detected=bool(detected), cue=cue
        )
        self._backlog.append(msgspec.json.encode(decision) + b"\n")
        self._news.set()

    def close(self) -> None:
        self._closing = True
        self._news.set()
        self._thread.join(CLOSE_S)

    def _drain(self) -> None:
        failing = False
        while not self._closing or self._backlog:
            self._news.wait()
            self._news.clear()
            try:
                self._send(b"".join(self._backlog.popleft() for _ in range(len(self._backlog))))
                failing = False
            except OSError as error:
                if not failing:
                    log.error("Cannot print decisions: %s. Detection goes on.", error.strerror)
                failing = True

    def _send(self, data: bytes) -> None:
        # Not sys.stdout: a thread that is stuck there holds a lock that the interpreter needs to exit.
        while data:
            data = data[os.write(self._descriptor, data) :]

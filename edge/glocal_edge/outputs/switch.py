"""Turns one output on and off from its own thread, so that a slow or failing output delays nothing."""

import logging
import threading
from collections.abc import Callable
from typing import Protocol

log = logging.getLogger(__name__)

LEASE_S = 3.0
"""An output goes off by itself if no decision renews it for this long, as when the detection loop hangs."""

CLOSE_S = 5.0


class Output(Protocol):
    def start(self) -> None: ...
    def renew(self) -> None: ...
    def stop(self) -> None: ...


class Switch:
    """An output that falls behind skips to the newest state: a late cue is no use."""

    def __init__(self, output: Output) -> None:
        self._output = output
        self._wanted = False
        self._closing = False
        self._news = threading.Event()
        self._thread = threading.Thread(target=self._follow, name="cue output", daemon=True)
        self._thread.start()

    def set(self, on: bool) -> None:
        if on or self._wanted:
            self._wanted = on
            self._news.set()

    def close(self) -> None:
        self._closing = True
        self._news.set()
        self._thread.join(CLOSE_S)

    def _follow(self) -> None:
        on = False
        while on or not self._closing:
            renewed = self._news.wait(LEASE_S if on else None)
            self._news.clear()
            wanted = renewed and self._wanted and not self._closing
            if wanted != on:
                on = wanted
                _attempt(self._output.start if on else self._output.stop)
            elif on:
                _attempt(self._output.renew)


def _attempt(action: Callable[[], None]) -> None:
    try:
        action()
    except Exception as error:  # whatever went wrong, the next cue gets a new try
        log.error("A cue output failed: %s", error)

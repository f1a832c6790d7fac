"""Tells systemd that the gateway is ready, alive and stopping, as sd_notify(3) describes."""

import os
import re
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

BEAT_EVERY_S = 1.0


@contextmanager
def supervised() -> Iterator[Callable[[], None]]:
    """Gives a function for the detection loop to call. If the calls stop, systemd restarts the gateway."""
    beat_due_s = 0.0

    def beat() -> None:
        nonlocal beat_due_s
        if time.monotonic() >= beat_due_s:
            beat_due_s = time.monotonic() + BEAT_EVERY_S
            _notify(b"WATCHDOG=1")

    _notify(b"READY=1")
    try:
        yield beat
    finally:
        _notify(b"STOPPING=1")


def _notify(message: bytes) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        # A supervisor that is busy or gone must not hold up detection.
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as supervisor:
            supervisor.sendto(message, socket.MSG_DONTWAIT, re.sub("^@", "\0", address))

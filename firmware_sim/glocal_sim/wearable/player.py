"""Sends a wearable's packets down a cable at the pace of the recording, or a multiple of it."""

import math
import time
from collections.abc import Iterable
from contextlib import ExitStack

import numpy as np

from glocal_sim.wearable.cables import Cable, Send
from glocal_sim.wearable.firmware import Burst


def play(bursts: Iterable[Burst], cable: Cable, speed: float = math.inf) -> int:
    """Returns the number of bytes sent."""
    sent_bytes = 0
    with ExitStack() as plugged:
        send = plugged.enter_context(cable())
        started_s = time.monotonic()
        for burst in bursts:
            if burst.replugged:
                plugged.close()
                _sleep_until(started_s + burst.due_s[0] / speed)
                send = plugged.enter_context(cable())
            _send_when_due(burst, send, started_s, speed)
            sent_bytes += sum(map(len, burst.packets))
    return sent_bytes


def _send_when_due(burst: Burst, send: Send, started_s: float, speed: float) -> None:
    due_s = started_s + burst.due_s / speed
    start = 0
    while start < len(due_s):
        _sleep_until(due_s[start])
        stop = int(np.searchsorted(due_s, time.monotonic(), side="right"))
        send(b"".join(burst.packets[start:stop]))
        start = stop


def _sleep_until(monotonic_s: float) -> None:
    time.sleep(max(monotonic_s - time.monotonic(), 0))

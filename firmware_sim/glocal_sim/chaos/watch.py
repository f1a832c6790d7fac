"""Streaming a wearer into a running gateway, and seeing whether its decisions ever stop."""

import itertools
import math
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace

import msgspec
import numpy as np

from glocal.features.windows import HOP_S
from glocal.signals.samples import RATE_HZ, Samples
from glocal.wire.lines import encode
from glocal_edge.outputs.json_lines import Decision
from glocal_sim.processes import Process

FEED_S = 0.1

SPEED = 30
"""Times real time, so that the gateway is often in the middle of storing samples."""

MAX_PAUSE_S = 5.0
"""A longer wait for a decision is a stop. It leaves room for a whole fleet that shares two cores."""


@dataclass
class Watch:
    """The decisions of one gateway, over all its lives."""

    decisions: int = 0
    longest_pause_s: float = 0.0
    stops: list[str] = field(default_factory=list)
    _newest: Decision | None = None
    _newest_s: float = 0.0

    @property
    def is_deciding(self) -> bool:
        return self._newest is not None

    def see(self, decision: Decision, now_s: float) -> None:
        if before := self._newest:
            self._waited(now_s)
            if not math.isclose(decision.time_s - before.time_s, HOP_S, abs_tol=0.01):
                self.stops.append(f"decisions jumped from {before.time_s} s to {decision.time_s} s")
            if decision.score is None and before.score is not None:
                self.stops.append(f"the score went blank at {decision.time_s} s")
        self.decisions += 1
        self._newest, self._newest_s = decision, now_s

    def end_life(self, now_s: float) -> None:
        if self._newest:
            self._waited(now_s)
        self._newest = None

    def _waited(self, now_s: float) -> None:
        pause_s = now_s - self._newest_s
        self.longest_pause_s = max(self.longest_pause_s, pause_s)
        if pause_s > MAX_PAUSE_S:
            self.stops.append(f"no decision came for {pause_s:.1f} s")


def attend(process: Process, walk: Samples, watch: Watch) -> None:
    """Feed the walk to the process over and over, and watch what it prints, until it ends."""
    assert process.stdout
    feeder = threading.Thread(target=_feed, args=(process, walk))
    feeder.start()
    decoder = msgspec.json.Decoder(Decision)
    for line in process.stdout:
        if line.endswith(b"\n"):
            watch.see(decoder.decode(line), time.monotonic())
    watch.end_life(time.monotonic())
    feeder.join()


def _feed(process: Process, walk: Samples) -> None:
    assert process.stdin
    step = round(SPEED * FEED_S * RATE_HZ)
    with suppress(BrokenPipeError):
        for start in itertools.count(step=step):
            rows = np.arange(start, start + step)
            process.stdin.write(encode(replace(walk[rows % len(walk)], time_s=rows / RATE_HZ)))
            process.stdin.flush()
            time.sleep(FEED_S)

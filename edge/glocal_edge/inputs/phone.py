"""A phone as a sensor: takes Sensor Logger's HTTP pushes from one phone, and puts them in order."""

import logging
import os
import threading
import time
from collections import deque
from contextlib import suppress
from http import HTTPStatus
from typing import Final

import msgspec
import numpy as np

from glocal.arrays import Ints
from glocal.wire.lines import Readings
from glocal_edge.inputs.sensor_logger import Accelerometer, Push, choose_accelerometer, parse_push
from glocal_edge.inputs.source import Delivery, Source
from glocal_edge.web import Reply, SecretServer, parse_address

log = logging.getLogger(__name__)

PUSHES_A_SECOND: Final = 50
BURST: Final = 1000
"""Pushes that may come at once, as when the phone's network is back."""

MAX_WAITING_SAMPLES: Final = 500_000

HOLD_S: Final = 2.0
"""How long pushes wait for an earlier one. Giving up on it would cost a whole window."""

CHOOSE_AFTER_S: Final = 1.0
"""The phone's sensors do not all start in the first push."""

CLOCK_STEP_S: Final = 60.0
"""A phone's clock that gains more than this on the host's between two pushes has been set."""

_TAKEN: Final = Reply(HTTPStatus.OK, b"OK")


class Phone(Source):
    def __init__(self, sensor: str, url: str) -> None:
        address = parse_address(url)
        self._sensor = sensor
        self._lock = threading.Lock()
        self._inbox: list[tuple[Push, float]] = []
        self._waiting_samples = 0
        self._allowance, self._allowance_s = float(BURST), time.monotonic()
        self._device: str | None = None
        self._refused_another = False
        self._session: Session | None = None
        self._ended_sessions: deque[str] = deque(maxlen=100)
        self._server = SecretServer(address, self._answer)
        self._news, self._announce = os.pipe()
        os.set_blocking(self._announce, False)
        self.name = self._server.origin
        self.problem = (
            f"No phone has pushed acceleration to {self.name} yet. In Sensor Logger, switch on HTTP Push "
            "with this address and its secret, and start recording."
        )

    def descriptors(self) -> list[int]:
        return [self._news]

    def take(self, readable: set[int]) -> Delivery | None:
        if self._news in readable:
            os.read(self._news, 4096)
        with self._lock:
            inbox, self._inbox, self._waiting_samples = self._inbox, [], 0
        for push, arrived_s in inbox:
            if push.session in self._ended_sessions:
                continue
            if self._session is None or push.session != self._session.name:
                self._ended_sessions += [self._session.name] if self._session else []
                self._session = Session(push.session, self._sensor)
            self._session.add(push, arrived_s)
        if self._session is None:
            return None
        delivery = self._session.release(time.monotonic())
        self.problem = self._session.problem
        return delivery

    def close(self) -> None:
        self._server.close()
        with self._lock:
            self._allowance = -np.inf  # so that a push under way does not write to the closed pipe
            os.close(self._news)
            os.close(self._announce)

    def _answer(self, method: str, rest: str, body: bytes) -> Reply:
        """Runs in the server's threads."""
        if method != "POST" or rest.partition("?")[0].strip("/"):
            return Reply(
                HTTPStatus.METHOD_NOT_ALLOWED, b"Give this address to Sensor Logger as its Push URL."
            )
        try:
            push = parse_push(body)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            self.garbled += 1
            self.garbled_by = f"What came to {self.name} is not a push from Sensor Logger. Check the app."
            return Reply(HTTPStatus.BAD_REQUEST, f"This is not a push from Sensor Logger: {error}".encode())
        with self._lock:
            return self._admit(push)

    def _admit(self, push: Push) -> Reply:
        if self._device is None and not push.series:
            return _TAKEN  # such as the app's test, which must not claim the input
        if self._device not in (None, push.device):
            return self._refuse_another() if push.series else _TAKEN
        now_s = time.monotonic()
        self._allowance = min(self._allowance + (now_s - self._allowance_s) * PUSHES_A_SECOND, BURST)
        self._allowance_s = now_s
        if self._allowance < 1 or self._waiting_samples > MAX_WAITING_SAMPLES:
            why = f"The limit is {PUSHES_A_SECOND} pushes a second. Choose a longer batch period."
            return Reply(HTTPStatus.TOO_MANY_REQUESTS, why.encode(), headers={"Retry-After": "1"})
        self._allowance -= 1
        self._device, self.garbled_by = push.device, None
        if push.battery_percent is not None:
            self.battery_percent = push.battery_percent
        if push.series or (self._session and push.session == self._session.name):
            self._inbox.append((push, now_s))
            self._waiting_samples += _size(push)
            with suppress(BlockingIOError):
                os.write(self._announce, b".")
        return _TAKEN

    def _refuse_another(self) -> Reply:
        why = f"Another phone is {self._sensor} already. To change phones, restart the gateway."
        if not self._refused_another:
            self._refused_another = True
            log.warning("A second phone pushed to %s, and was refused. %s", self.name, why)
        return Reply(HTTPStatus.CONFLICT, why.encode())


class Session:
    """One recording in the app. Its samples count from 0, so the phone's date does not matter."""

    def __init__(self, name: str, sensor: str) -> None:
        self.name = name
        self.problem: str | None = None
        self._sensor = sensor
        self._held: list[tuple[Push, float]] = []
        self._next = 0
        self._accelerometer: Accelerometer | None = None
        self._origin_ns = 0
        self._newest_ns: int | None = None
        self._newest_arrived_s = 0.0

    def add(self, push: Push, arrived_s: float) -> None:
        self._held.append((push, arrived_s))

    def release(self, now_s: float) -> Delivery | None:
        """The samples of the pushes that need wait for no other."""
        if not self._held:
            return None
        self._held.sort(key=lambda held: held[0].number)
        if self._accelerometer is None and not self._choose():
            return None
        parts, arrived_s = [], 0.0
        while self._held and not self._must_wait(now_s):
            push, pushed_s = self._held.pop(0)
            is_late, self._next = push.number < self._next, max(self._next, push.number + 1)
            if self._accelerometer and (series := self._accelerometer.read(push)):
                fresh = self._fresh(series.time_ns, pushed_s, is_late)
                counter_us = (series.time_ns[fresh:] - self._origin_ns + 500) // 1000
                if len(counter_us):
                    parts.append(Readings.unlabelled(self._sensor, counter_us, series.values[fresh:]))
                    arrived_s = max(arrived_s, pushed_s)
        if not parts:
            return None
        return Delivery(
            Readings.concatenate(parts), arrived_s, min(np.ptp(parts[-1].counter_us) / 1e6, HOLD_S)
        )

    def _must_wait(self, now_s: float) -> bool:
        if self._held[0][0].number <= self._next:
            return False
        since_s = min(arrived_s for _, arrived_s in self._held)
        return now_s - since_s < HOLD_S and sum(_size(push) for push, _ in self._held) < MAX_WAITING_SAMPLES

    def _choose(self) -> bool:
        pushes = [push for push, _ in self._held]
        times_ns = [series.time_ns for push in pushes for series in push.series.values()]
        span_ns = np.ptp(np.concatenate(times_ns)) if times_ns else 0
        if span_ns < CHOOSE_AFTER_S * 1e9 and len(pushes) < 100:
            return False
        self._accelerometer, self.problem = choose_accelerometer(pushes), None
        if self._accelerometer is None:
            self._held, self._next = [], pushes[-1].number + 1
            self.problem = (
                f"The phone for {self._sensor} sends no acceleration with gravity. In Sensor Logger, switch "
                "on both Accelerometer and Gravity, and start a new recording."
            )
        return self._accelerometer is not None

    def _fresh(self, time_ns: Ints, arrived_s: float, is_late: bool) -> int:
        """The first of a push's samples that is new. Follows a phone whose clock is set as it records."""
        if self._newest_ns is None:
            self._origin_ns = int(time_ns[0])
        elif not is_late:
            passed_s, step_s = arrived_s - self._newest_arrived_s, (int(time_ns[0]) - self._newest_ns) / 1e9
            if not -1 < step_s < passed_s + CLOCK_STEP_S:
                gap_s = max(passed_s - np.ptp(time_ns) / 1e9, 0.25)
                self._origin_ns += int(time_ns[0]) - self._newest_ns - round(gap_s * 1e9)
                self._newest_ns = None
        fresh = 0 if self._newest_ns is None else int(np.searchsorted(time_ns, self._newest_ns, "right"))
        if fresh < len(time_ns):
            self._newest_ns, self._newest_arrived_s = int(time_ns[-1]), arrived_s
        return fresh


def _size(push: Push) -> int:
    return 1 + sum(len(series.time_ns) for series in push.series.values())

"""The live input as the gateway sees it: samples at 64 Hz on one clock, and how the sensor is doing."""

import logging
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Annotated

import msgspec
import numpy as np

from glocal.errors import InputError
from glocal.signals.samples import Samples
from glocal.signals.sensors import V1_SENSORS
from glocal.wire.lines import LineReader
from glocal_edge.inputs.clock import DeviceClock
from glocal_edge.inputs.ports import Port, open_port
from glocal_edge.inputs.rate import LiveResampler

log = logging.getLogger(__name__)

SILENT_AFTER_S = 2.0
REPEAT_WARNING_S = 60.0


class InputSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    source: str = "-"
    """A serial device, tcp://HOST:PORT to listen on, or - for stdin."""

    baud: Annotated[int, msgspec.Meta(ge=9600, le=12_000_000)] = 115_200


@dataclass(frozen=True)
class InputHealth:
    source: str
    rate_hz: float | None
    sensors: tuple[str, ...]
    """Those in the newest line."""
    lines: int
    garbled: int
    gaps: int
    restarts: int
    problem: str | None
    """Why no samples are coming, with the remedy."""


class Input:
    def __init__(self, port: Port) -> None:
        self._port = port
        self._reader = LineReader()
        self._clock = DeviceClock()
        self._resampler = LiveResampler()
        self._newest = Samples.empty(V1_SENSORS)
        self._heard_s = time.monotonic()
        self._warned_s = -np.inf

    def read(self, timeout_s: float) -> Samples:
        """The next samples as soon as there are any, or none after the timeout. EOFError when stdin ends."""
        deadline_s = time.monotonic() + timeout_s
        while True:
            samples = self._receive(max(deadline_s - time.monotonic(), 0))
            if len(samples):
                return samples
            if time.monotonic() >= deadline_s:
                self._warn()
                return samples

    def time_at(self, monotonic_s: float) -> float | None:
        """The samples' clock at a time.monotonic() instant, or None before the first sample."""
        return self._clock.time_at(monotonic_s)

    def health(self) -> InputHealth:
        present = np.flatnonzero(np.isfinite(self._newest.accel_g).any(axis=(0, 2)))
        return InputHealth(
            source=self._port.name,
            rate_hz=self._resampler.rate_hz,
            sensors=tuple(V1_SENSORS[sensor] for sensor in present),
            lines=self._reader.lines,
            garbled=self._reader.garbled,
            gaps=self._clock.gaps,
            restarts=self._clock.restarts,
            problem=self._problem(),
        )

    def _receive(self, timeout_s: float) -> Samples:
        try:
            data = self._port.receive(timeout_s)
        except EOFError:
            if problem := self._resampler.problem or (not self._reader.lines and self._reader.problem):
                raise InputError(f"Cannot use {self._port.name}. {problem}") from None
            raise
        if not data or not len(readings := self._reader.push(data)):
            return Samples.empty(V1_SENSORS)
        samples = self._clock.stamp(readings, time.monotonic())
        if not len(samples):
            return samples
        self._newest, self._heard_s = samples[-1:], time.monotonic()
        return self._resampler.push(samples)

    def _problem(self) -> str | None:
        if self._port.problem:
            return self._port.problem
        if time.monotonic() - self._heard_s < SILENT_AFTER_S:
            return self._resampler.problem
        return self._reader.problem or (
            f"No new samples are coming from {self._port.name}. Check the sensor's power and its sketch."
        )

    def _warn(self) -> None:
        if time.monotonic() - self._warned_s > REPEAT_WARNING_S and (problem := self._problem()):
            self._warned_s = time.monotonic()
            log.warning("%s", problem)


@contextmanager
def open_input(settings: InputSettings) -> Iterator[Input]:
    with closing(open_port(settings.source, settings.baud)) as port:
        yield Input(port)

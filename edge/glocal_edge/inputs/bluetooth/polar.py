"""Polar sensors, such as the H10 and the Verity Sense.

From "Polar Measurement Data", version 1.0 of August 2024 (technical_documentation/online_measurement.pdf at
github.com/polarofficial/polar-ble-sdk). Where it is silent, on responses and units, from that SDK's source.
"""

import asyncio
import struct
from functools import cached_property
from typing import Final

import numpy as np

from glocal.arrays import Floats
from glocal.signals.samples import MIN_RATE_HZ
from glocal.wire.lines import Readings
from glocal_edge.inputs.bluetooth.protocol import PacketClock, Protocol, RefusedError

CONTROL_POINT: Final = "fb005c81-02e7-f387-1cad-8acd2d8df0c8"
DATA: Final = "fb005c82-02e7-f387-1cad-8acd2d8df0c8"

FASTEST_HZ: Final = 208
"""It sends when a packet is full, so a higher rate means a shorter wait."""

RANGE_G: Final = 8

_GET_SETTINGS, _START, _STOP = 1, 2, 3
_RESPONSE, _ACCELERATION, _COMPRESSED = 0xF0, 2, 0x80
_SUCCESS, _IN_CHARGER = 0, 13
_RATE, _RESOLUTION, _RANGE, _CHANNELS, _FACTOR = 0, 1, 2, 4, 5
_SETTING_FORMS: Final = {_RATE: "H", _RESOLUTION: "H", _RANGE: "H", 3: "i", _CHANNELS: "B", _FACTOR: "f"}


class Polar(Protocol):
    KIND = "Polar"
    SERVICE = "fb005c80-02e7-f387-1cad-8acd2d8df0c8"
    NAMES = ("polar ",)

    async def start(self) -> None:
        await self._client.start_notify(
            CONTROL_POINT, lambda _, data: self._responses.put_nowait(bytes(data))
        )
        await self._client.start_notify(DATA, self._gather)
        chosen = choose_settings(await self._request(_GET_SETTINGS))
        await self.stop()  # it may still be measuring for a gateway that was killed
        self.packets.clear()
        settings = b"".join(
            struct.pack(f"<BB{_SETTING_FORMS[kind]}", kind, 1, value) for kind, value in chosen.items()
        )
        self._factor = (await self._request(_START, settings)).get(_FACTOR, [1.0])[0]
        self._clock = PacketClock(chosen[_RATE], stamps_last=True)

    async def stop(self) -> None:
        await self._request(_STOP)

    def decode(self, packets: list[bytes]) -> Readings:
        """A frame is its kind of measurement, its last sample's nanoseconds, its own type and the samples."""
        stamps_us = []
        parts: list[Floats] = [np.empty((0, 3))]
        for packet in packets:
            try:
                kind, stamp_ns, frame_type = struct.unpack_from("<BQB", packet)
                if kind & 0x3F == _ACCELERATION:
                    parts.append(frame_mg(frame_type, packet[10:], self._factor))
                    stamps_us.append(stamp_ns // 1000)
            except (struct.error, ValueError):
                self._skip()
        counter_us = self._clock.counters_us(stamps_us, [len(part) for part in parts[1:]])
        self.batch_s = len(parts[-1]) * self._clock.period_us / 1e6
        return Readings.unlabelled(self._sensor, counter_us, np.concatenate(parts), 1000)

    @cached_property
    def _responses(self) -> asyncio.Queue[bytes]:
        return asyncio.Queue()

    async def _request(self, command: int, settings: bytes = b"") -> dict[int, list[float]]:
        """The settings in the response, which is 0xF0, the command, the measurement, a status and a flag."""
        await self._client.write_gatt_char(
            CONTROL_POINT, bytes([command, _ACCELERATION]) + settings, response=True
        )
        while (response := await self._responses.get())[:3] != bytes([_RESPONSE, command, _ACCELERATION]):
            pass
        status = response[3]
        if status == _IN_CHARGER:
            raise RefusedError("it does not measure while it charges. Take it off the charger")
        if status != _SUCCESS and command != _STOP:
            raise RefusedError(
                f"it answered with Polar's error {status}. End any other app's use of it, and restart it"
            )
        return parse_settings(response[5:])


def parse_settings(data: bytes) -> dict[int, list[float]]:
    """Each setting is its kind, a count, and that many values."""
    settings = {}
    while len(data) >= 2 and data[0] in _SETTING_FORMS:
        form = struct.Struct(f"<{data[1]}{_SETTING_FORMS[data[0]]}")
        settings[data[0]], data = list(form.unpack_from(data, 2)), data[2 + form.size :]
    return settings


def choose_settings(offered: dict[int, list[float]]) -> dict[int, float]:
    rates_hz = [rate_hz for rate_hz in offered.get(_RATE, []) if MIN_RATE_HZ <= rate_hz <= FASTEST_HZ]
    if not rates_hz:
        raise RefusedError(f"it offers no rate from {MIN_RATE_HZ} to {FASTEST_HZ} Hz. Use another sensor")
    wanted = {_RESOLUTION: 16, _RANGE: RANGE_G, _CHANNELS: 3}
    return {_RATE: max(rates_hz)} | {
        kind: min((abs(value - best), value) for value in offered[kind])[1]
        for kind, best in wanted.items()
        if offered.get(kind)
    }


def frame_mg(frame_type: int, content: bytes, factor: float) -> Floats:
    """One or more samples, (n, 3). ValueError or struct.error if the frame is of no known form."""
    if frame_type in (_COMPRESSED, _COMPRESSED | 1):
        # The factor of type 0 gives g, and that of type 1 mg.
        return _undo_deltas(content) * factor * (1000 if frame_type == _COMPRESSED else 1)
    if frame_type > 2 or not content:
        raise ValueError("unknown frame")
    width = frame_type + 1
    digits = np.frombuffer(content, np.uint8).reshape(-1, 3, width) @ 256.0 ** np.arange(width)
    return np.where(digits < 256**width / 2, digits, digits - 256**width)


def _undo_deltas(content: bytes) -> Floats:
    """A 16-bit sample, then blocks: a width in bits, a count, and that many differences, lowest bit first."""
    steps, at = list(struct.unpack_from("<3h", content)), 6
    while at < len(content):
        bits, count = struct.unpack_from("BB", content, at)
        start, at = at + 2, at + 2 + (3 * count * bits + 7) // 8
        if at > len(content) or bits > 32:
            raise ValueError("broken block")
        packed, sign = int.from_bytes(content[start:at], "little"), 1 << bits >> 1
        steps += [((packed >> place * bits) % (1 << bits) ^ sign) - sign for place in range(3 * count)]
    return np.array(steps, float).reshape(-1, 3).cumsum(axis=0)

"""Movella (Xsens) DOT sensors.

From "Movella DOT BLE Service Specification", revision C of July 2023: sections 2.2, 3.1, 3.3, 3.5 and 4.
"""

from typing import Final

import numpy as np

from glocal.wire.lines import Readings
from glocal_edge.inputs.bluetooth.protocol import Protocol
from glocal_edge.inputs.source import STANDARD_GRAVITY

_UUID: Final = "1517{}-4947-11e9-8646-d663bd873d93".format
DEVICE_CONTROL: Final = _UUID(1002)
MEASUREMENT_CONTROL: Final = _UUID(2001)
MEDIUM_PAYLOAD: Final = _UUID(2003)
BATTERY: Final = _UUID(3001)

RATE_HZ: Final = 60
"""The fastest at which it streams, and its default."""

_RATE_QUANTITIES = 21  # the smallest payload whose acceleration keeps gravity
_PAYLOAD = np.dtype([("time_us", "<u4"), ("acceleration", "<f4", 3), ("angular_velocity", "<f4", 3)])
_RATE_FIELD = slice(24, 26)
_VISIT_RATE = 1 << 4


class Dot(Protocol):
    KIND = "Movella DOT"
    SERVICE = _UUID(2000)
    NAMES = ("movella dot", "xsens dot")

    async def start(self) -> None:
        await self.stop()  # the rate cannot change while it measures
        settings = await self._client.read_gatt_char(DEVICE_CONTROL)
        if settings[_RATE_FIELD] != (rate := RATE_HZ.to_bytes(2, "little")):
            settings[0], settings[_RATE_FIELD] = _VISIT_RATE, rate
            await self._client.write_gatt_char(DEVICE_CONTROL, settings, response=True)
        await self._client.start_notify(MEDIUM_PAYLOAD, self._gather)
        await self._measure(True)

    async def stop(self) -> None:
        await self._measure(False)

    async def ask_battery(self) -> None:
        self._note_battery(await self._client.read_gatt_char(BATTERY))

    def decode(self, packets: list[bytes]) -> Readings:
        """A packet is one sample, padded with zeros."""
        sound = [packet[: _PAYLOAD.itemsize] for packet in packets if len(packet) >= _PAYLOAD.itemsize]
        if len(sound) < len(packets):
            self._skip(len(packets) - len(sound))
        rows = np.frombuffer(b"".join(sound), _PAYLOAD)
        return Readings.unlabelled(
            self._sensor, rows["time_us"].astype(np.int64), rows["acceleration"], STANDARD_GRAVITY
        )

    async def _measure(self, on: bool) -> None:
        await self._client.write_gatt_char(
            MEASUREMENT_CONTROL, bytes([1, on, _RATE_QUANTITIES]), response=True
        )

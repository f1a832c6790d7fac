"""Movesense sensors.

From "GATT SensorData Protocol specification" (GD-77, version 1) and the API reference for /Meas/Acc, both at
movesense.com/docs/esw. A command is a code, a reference of our choice and a path. Answers repeat the
reference.
"""

from functools import cached_property
from typing import Final

import numpy as np

from glocal.wire.lines import Readings
from glocal_edge.inputs.bluetooth.protocol import BATTERY_LEVEL, PacketClock, Protocol
from glocal_edge.inputs.source import STANDARD_GRAVITY

COMMANDS: Final = "34800001-7185-4d5d-b431-630e7050e8f0"
ANSWERS: Final = "34800002-7185-4d5d-b431-630e7050e8f0"
RATE_HZ: Final = 104

_SUBSCRIBE, _UNSUBSCRIBE, _GET = 1, 2, 4
_RESPONSE, _DATA = 1, 2
_ACCELERATION, _BATTERY = 41, 42  # our references


class Movesense(Protocol):
    KIND = "Movesense"
    SERVICE = "34802252-7185-4d5d-b431-630e7050e8f0"
    NAMES = ("movesense",)

    async def start(self) -> None:
        await self._client.start_notify(ANSWERS, self._sort)
        # The protocol does not promise that an answer arrives, so only data shows success.
        await self._command(_SUBSCRIBE, _ACCELERATION, f"/Meas/Acc/{RATE_HZ}")

    async def stop(self) -> None:
        await self._command(_UNSUBSCRIBE, _ACCELERATION)

    async def ask_battery(self) -> None:
        if self._client.services.get_characteristic(BATTERY_LEVEL):
            await super().ask_battery()
        else:
            await self._command(_GET, _BATTERY, "/System/Energy/Level")

    def decode(self, packets: list[bytes]) -> Readings:
        """The code, the reference, the first sample's milliseconds, then x, y, z as floats in m/s²."""
        sound = [packet for packet in packets if len(packet) >= 18 and len(packet) % 12 == 6]
        if len(sound) < len(packets):
            self._skip(len(packets) - len(sound))
        counts = [len(packet) // 12 for packet in sound]
        stamps_us = [1000 * int.from_bytes(packet[2:6], "little") for packet in sound]
        values = np.frombuffer(b"".join(packet[6:] for packet in sound), "<f4").reshape(-1, 3)
        self.batch_s = max(counts, default=0) / RATE_HZ
        return Readings.unlabelled(
            self._sensor, self._clock.counters_us(stamps_us, counts), values, STANDARD_GRAVITY
        )

    @cached_property
    def _clock(self) -> PacketClock:
        return PacketClock(RATE_HZ, stamps_last=False, resolution_us=1000)

    async def _command(self, code: int, reference: int, path: str = "") -> None:
        await self._client.write_gatt_char(COMMANDS, bytes([code, reference]) + path.encode(), response=True)

    def _sort(self, sender: object, packet: bytearray) -> None:
        if packet[:2] == bytes([_DATA, _ACCELERATION]):
            self._gather(sender, packet)
        elif packet[:4] == bytes([_RESPONSE, _BATTERY]) + (200).to_bytes(2, "little"):
            self._note_battery(packet[4:])

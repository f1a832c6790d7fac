"""Bluetooth sensors as their makers' documents describe them: their services, commands and packets.

They share no constant with the gateway's side, so that a slip in one shows against the other.
"""

import struct
from typing import ClassVar

import numpy as np

from glocal.arrays import Floats, Ints
from glocal.wire.lines import COUNTER_WRAP_US, Readings
from glocal_edge.inputs.source import STANDARD_GRAVITY
from glocal_sim.wearable.firmware import Firmware, batches

_BATTERY = {"0000180f-0000-1000-8000-00805f9b34fb": {"00002a19-0000-1000-8000-00805f9b34fb": ["read"]}}


class GattDevice(Firmware):
    NAME: ClassVar[str]
    SERVICES: ClassVar[dict[str, dict[str, list[str]]]]
    """Each service's characteristics, with what each allows."""

    ADVERTISED: ClassVar[tuple[str, ...]] = ()
    DATA: ClassVar[str]
    """The characteristic that notifies its samples."""

    BATCH: ClassVar[int]

    def __init__(self, battery_percent: int) -> None:
        self.battery_percent = battery_percent
        self.rate_hz: int | None = None
        """None if it sends at the recording's own rate."""

        self.measuring = False

    def read(self, characteristic: str) -> bytes:
        return bytes([self.battery_percent])

    def write(self, characteristic: str, value: bytes) -> list[tuple[str, bytes]]:
        """Obey a command. Returns the notifications that answer it."""
        return []

    def disconnect(self) -> None:
        self.measuring = False

    def pack(self, readings: Readings) -> tuple[Ints, list[bytes]]:
        parts = list(batches(readings, self.BATCH))
        return np.array([end for end, _, _ in parts], int), [self._packet(*part[1:]) for part in parts]

    def _packet(self, counter_us: Ints, accel_g: Floats) -> bytes:
        raise NotImplementedError


class Movesense(GattDevice):
    NAME = "Movesense 230000000001"
    DATA = "34800002-7185-4d5d-b431-630e7050e8f0"
    SERVICES: ClassVar = {
        "34802252-7185-4d5d-b431-630e7050e8f0": {
            "34800001-7185-4d5d-b431-630e7050e8f0": ["write"],
            DATA: ["notify"],
        }
    }
    BATCH = 8
    wrap_us = 1000 * 2**32

    def write(self, characteristic: str, value: bytes) -> list[tuple[str, bytes]]:
        code, reference, path = value[0], value[1], value[2:].decode()
        status, answer = 200, b""
        if code == 1 and path in ("/Meas/Acc/52", "/Meas/Acc/104", "/Meas/Acc/208"):
            self._reference, self.rate_hz, self.measuring = reference, int(path.rpartition("/")[2]), True
        elif code == 2:
            self.measuring = False
        elif code == 4 and path == "/System/Energy/Level":
            answer = bytes([self.battery_percent])
        else:
            status = 404
        return [(self.DATA, struct.pack("<BBH", 1, reference, status) + answer)]

    def _packet(self, counter_us: Ints, accel_g: Floats) -> bytes:
        head = struct.pack("<BBI", 2, self._reference, counter_us[0] // 1000 % 2**32)
        return head + (accel_g * STANDARD_GRAVITY).astype("<f4").tobytes()


class Dot(GattDevice):
    """It starts as if another program had left it at 30 Hz."""

    NAME = "Movella DOT"
    _UUID = "1517{:04x}-4947-11e9-8646-d663bd873d93".format
    DATA = _UUID(0x2003)
    SERVICES: ClassVar = {
        _UUID(0x1000): {_UUID(0x1002): ["read", "write"]},
        _UUID(0x2000): {_UUID(0x2001): ["read", "write"], DATA: ["notify"]},
        _UUID(0x3000): {_UUID(0x3001): ["read", "notify"]},
    }
    BATCH = 1
    _CONTROL = struct.Struct("<BBB4BB16sHB5x")

    def __init__(self, battery_percent: int) -> None:
        super().__init__(battery_percent)
        self.rate_hz = 30

    def read(self, characteristic: str) -> bytes:
        if characteristic == self._UUID(0x1002):
            return self._CONTROL.pack(
                0, 0, 0, 10, 0, 30, 0, len(self.NAME), self.NAME.encode(), self.rate_hz, 0
            )
        return bytes([self.battery_percent, 0])

    def write(self, characteristic: str, value: bytes) -> list[tuple[str, bytes]]:
        if characteristic == self._UUID(0x2001):
            self.measuring = value == bytes([1, 1, 21])
        elif value[0] & 0x10 and not self.measuring:
            self.rate_hz = self._CONTROL.unpack(value)[-2]
        return []

    def _packet(self, counter_us: Ints, accel_g: Floats) -> bytes:
        return struct.pack("<I3f24x", counter_us[0] % COUNTER_WRAP_US, *accel_g[0] * STANDARD_GRAVITY)


class PolarH10(GattDevice):
    """Like the real one, it measures on when it is disconnected."""

    NAME = "Polar H10 0A1B2C3D"
    _CONTROL_POINT = "fb005c81-02e7-f387-1cad-8acd2d8df0c8"
    DATA = "fb005c82-02e7-f387-1cad-8acd2d8df0c8"
    SERVICES: ClassVar = _BATTERY | {
        "fb005c80-02e7-f387-1cad-8acd2d8df0c8": {
            _CONTROL_POINT: ["read", "write", "indicate"],
            DATA: ["notify"],
        }
    }
    BATCH = 36
    RATES_HZ: ClassVar[tuple[int, ...]] = (25, 50, 100, 200)
    OTHER_SETTINGS = struct.pack("<BBH BB3H", 1, 1, 16, 2, 3, 2, 4, 8)
    STARTED = b""
    wrap_us = None
    _EPOCH_NS = 599_616_000 * 10**9  # 2019, where its clock starts

    def write(self, characteristic: str, value: bytes) -> list[tuple[str, bytes]]:
        command, status, answer = value[0], 0, b""
        if command == 1:
            answer = struct.pack(f"<BB{len(self.RATES_HZ)}H", 0, len(self.RATES_HZ), *self.RATES_HZ)
            answer += self.OTHER_SETTINGS
        elif self.measuring == (command == 2):
            status = 6
        elif command == 3:
            self.measuring = False
        elif value[2:4] == b"\0\1" and (rate_hz := int.from_bytes(value[4:6], "little")) in self.RATES_HZ:
            self.rate_hz, self.measuring, answer = rate_hz, True, self.STARTED
        else:
            status = 8
        return [(self._CONTROL_POINT, bytes([0xF0, command, value[1], status, 0]) + answer)]

    def disconnect(self) -> None:
        pass

    def _packet(self, counter_us: Ints, accel_g: Floats) -> bytes:
        return struct.pack("<BQ", 2, self._EPOCH_NS + 1000 * int(counter_us[-1])) + self._frame(accel_g)

    def _frame(self, accel_g: Floats) -> bytes:
        return b"\x01" + np.rint(accel_g * 1000).clip(-8000, 8000).astype("<i2").tobytes()


class PolarVeritySense(PolarH10):
    """Its frames are compressed, and in counts."""

    NAME = "Polar Sense 0A1B2C3D"
    BATCH = 48
    RATES_HZ = (52,)
    OTHER_SETTINGS = struct.pack("<BBH BBH BBB", 1, 1, 16, 2, 1, 8, 4, 1, 3)
    STARTED = struct.pack("<BBf", 5, 1, 1 / 4096)

    def _frame(self, accel_g: Floats) -> bytes:
        counts = np.rint(accel_g * 4096).clip(-32768, 32767).astype(np.int64)
        frame, steps = b"\x80" + counts[0].astype("<i2").tobytes(), np.diff(counts, axis=0)
        for start in range(0, len(steps), 16):
            block = steps[start : start + 16]
            width = int(np.abs(block).max()).bit_length() + 1
            bits = block.reshape(-1, 1) >> np.arange(width) & 1
            frame += bytes([width, len(block)]) + np.packbits(bits, bitorder="little").tobytes()
        return bytes(frame)


class UartBoard(GattDevice):
    """A board that runs the Bluetooth sketch."""

    NAME = "Glocal"
    DATA = "6e400003-b5a3-f393-e0a9-e50e24dcca9e"
    ADVERTISED = ("6e400001-b5a3-f393-e0a9-e50e24dcca9e",)
    SERVICES: ClassVar = _BATTERY | {ADVERTISED[0]: {DATA: ["notify"]}}
    BATCH = 4
    NOTIFICATION_BYTES = 128

    def __init__(self, battery_percent: int) -> None:
        super().__init__(battery_percent)
        self.measuring = True

    def disconnect(self) -> None:
        pass

    def pack(self, readings: Readings) -> tuple[Ints, list[bytes]]:
        """A few lines at a time, cut where a notification is full."""
        lines, size = Firmware.pack(self, readings)[1], self.NOTIFICATION_BYTES
        ends, packets = [], []
        for end, counter_us, _ in batches(readings, self.BATCH):
            text = b"".join(lines[end + 1 - len(counter_us) : end + 1])
            for start in range(0, len(text), size):
                ends.append(end)
                packets.append(text[start : start + size])
        return np.array(ends, int), packets


DEVICES: dict[str, type[GattDevice]] = {
    "movesense": Movesense,
    "dot": Dot,
    "polar-h10": PolarH10,
    "polar-verity": PolarVeritySense,
    "uart": UartBoard,
}

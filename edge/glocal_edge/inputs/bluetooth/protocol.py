"""What the makers' protocols have in common."""

from typing import TYPE_CHECKING, ClassVar, Final

import numpy as np

from glocal.arrays import Ints
from glocal.errors import LinkError
from glocal.wire.lines import COUNTER_WRAP_US, Readings

if TYPE_CHECKING:
    from bleak import BleakClient

BATTERY_LEVEL: Final = "00002a19-0000-1000-8000-00805f9b34fb"
"""The characteristic of Bluetooth's standard Battery Service."""


class RefusedError(LinkError):
    """A device will not send its acceleration. The message gives the remedy."""


class Protocol:
    """One connection to one device. Packets are only gathered as they come, and decoded in batches."""

    KIND: ClassVar[str]
    SERVICE: ClassVar[str]
    NAMES: ClassVar[tuple[str, ...]] = ()
    """How its advertised name begins, in lower case."""

    def __init__(self, client: "BleakClient", sensor: str) -> None:
        self.packets: list[bytes] = []
        self.received = 0
        self.garbled = 0
        self.garbled_by: str | None = None
        self.battery_percent: int | None = None
        self.batch_s = 0.0
        """How much signal its newest packet held."""

        self._client = client
        self._sensor = sensor

    async def start(self) -> None:
        """Make the device send acceleration with gravity."""
        raise NotImplementedError

    async def stop(self) -> None:
        """For a device that would otherwise measure on after it is disconnected."""

    async def ask_battery(self) -> None:
        if self._client.services.get_characteristic(BATTERY_LEVEL):
            self._note_battery(await self._client.read_gatt_char(BATTERY_LEVEL))

    def decode(self, packets: list[bytes]) -> Readings:
        """Packets that make no sense are counted and skipped."""
        raise NotImplementedError

    def _gather(self, _: object, packet: bytearray) -> None:
        self.received += 1
        self.packets.append(bytes(packet))

    def _note_battery(self, value: bytes | bytearray) -> None:
        if value and value[0] <= 100:
            self.battery_percent = value[0]

    def _skip(self, count: int = 1) -> None:
        self.garbled += count
        self.garbled_by = (
            f"The {self.KIND} for {self._sensor} sends packets of an unknown form. Update its firmware."
        )


class PacketClock:
    """Times the samples of packets that carry one timestamp each.

    An accelerometer's true rate is a few percent off its stated one, so the period is taken from the
    timestamps.
    """

    def __init__(self, rate_hz: float, *, stamps_last: bool, resolution_us: int = 0) -> None:
        """Timestamps that are rounded down to `resolution_us` only correct what the period predicts."""
        self.period_us = self._stated_us = 1e6 / rate_hz
        self._stamps_last = stamps_last
        self._resolution_us = resolution_us
        self._stamp_us = self._count = 0
        self._rounded_us = 0.0  # off the newest timestamp

    def counters_us(self, stamps_us: list[int], counts: list[int]) -> Ints:
        """For every sample of consecutive packets. They wrap at 32 bits, as a sensor line's counter may."""
        counters_us: list[float] = []
        for stamp_us, count in zip(stamps_us, counts, strict=True):
            if self._count:
                self._follow(
                    (stamp_us - self._stamp_us) % COUNTER_WRAP_US, count if self._stamps_last else self._count
                )
            self._stamp_us, self._count = stamp_us, count
            first_us = (
                stamp_us % COUNTER_WRAP_US
                + self._rounded_us
                - (count - 1) * self.period_us * self._stamps_last
            )
            counters_us += [first_us + self.period_us * at for at in range(count)]
        return np.rint(counters_us).astype(np.int64) % COUNTER_WRAP_US

    def _follow(self, step_us: int, periods: int) -> None:
        if abs(step_us / periods / self._stated_us - 1) > 0.1:  # a packet was lost
            return
        expected_us = self._rounded_us + periods * self.period_us - step_us
        self._rounded_us = min(max(expected_us, 0), self._resolution_us)
        self.period_us += (self._rounded_us - expected_us) / periods * (0.1 if self._resolution_us else 1)

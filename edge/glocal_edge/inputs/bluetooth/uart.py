"""Glocal's own sensor lines over Nordic's UART service, which is a stream of bytes cut into notifications.

The UUIDs are those of "Nordic UART Service (NUS)" in the nRF Connect SDK's documentation.
"""

from functools import cached_property
from typing import Final

from glocal.wire.lines import LineReader, Readings
from glocal_edge.inputs.bluetooth.protocol import Protocol

TRANSMIT: Final = "6e400003-b5a3-f393-e0a9-e50e24dcca9e"


class Uart(Protocol):
    KIND = "Nordic UART"
    SERVICE = "6e400001-b5a3-f393-e0a9-e50e24dcca9e"

    async def start(self) -> None:
        await self._client.start_notify(TRANSMIT, self._gather)

    def decode(self, packets: list[bytes]) -> Readings:
        readings = self._reader.push(b"".join(packets))
        self.garbled, self.garbled_by, self._reader.garbled = self._reader.garbled, self._reader.problem, 0
        return readings

    @cached_property
    def _reader(self) -> LineReader:
        return LineReader()

"""Plays each sensor of a recording as a Bluetooth device of its own."""

import asyncio
import heapq
import logging
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from glocal.signals.resampling import Resampler
from glocal.signals.samples import Samples
from glocal_sim.wearable.bluez import BlueZ, Peripheral, private_bus, simulated_bluez
from glocal_sim.wearable.cables import POLL_S
from glocal_sim.wearable.firmware import OUTAGE_S, Faults, rising, transmit
from glocal_sim.wearable.gatt import GattDevice

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Part:
    sensor: str
    device: GattDevice
    chunks: Iterable[Samples]


def broadcast(parts: Sequence[Part], rate_hz: float, faults: Faults, socket: Path, speed: float) -> None:
    """Starts once the gateway has made every device measure."""
    peripherals = [Peripheral(number, part.device) for number, part in enumerate(parts, 1)]

    def events(at: int) -> Iterator[tuple[float, int, bytes | None]]:
        part, own_faults = parts[at], replace(faults, seed=faults.seed + at)
        chunks: Iterable[Samples] = (chunk.with_sensors((part.sensor,)) for chunk in rising(part.chunks))
        if part.device.rate_hz and part.device.rate_hz != round(rate_hz):
            chunks = map(Resampler(rate_hz, part.device.rate_hz).push, chunks)
        sent_s = 0.0
        for burst in transmit(chunks, own_faults, part.device):
            for due_s, packet in zip(burst.due_s.tolist(), burst.packets, strict=True):
                if due_s - sent_s > 0.8 * OUTAGE_S:
                    yield sent_s, at, None
                yield (sent_s := due_s), at, packet
        yield sent_s, at, None

    async def serve(address: str) -> None:
        async with simulated_bluez(address, peripherals) as bluez:
            inputs = (
                f"--input {part.sensor}=ble://{each.address}"
                for part, each in zip(parts, peripherals, strict=True)
            )
            log.info("Waiting for: DBUS_SYSTEM_BUS_ADDRESS=%s glocal-edge run %s", address, " ".join(inputs))
            await _until_streaming(*peripherals)
            merged = heapq.merge(*map(events, range(len(parts))), key=lambda event: event[0])
            await _play(bluez, ((due_s, peripherals[at], packet) for due_s, at, packet in merged), speed)

    with private_bus(socket) as address:
        asyncio.run(serve(address))


async def _play(bluez: BlueZ, events: Iterable[tuple[float, Peripheral, bytes | None]], speed: float) -> None:
    """An event with no packet takes its device out of range, until its next packet."""
    started_s = time.monotonic()
    for due_s, peripheral, packet in events:
        await asyncio.sleep(max(started_s + due_s / speed - time.monotonic(), 0))
        if packet is None:
            peripheral.in_range = False
            bluez.disconnect(peripheral)
            continue
        if not peripheral.in_range:
            peripheral.in_range = True
            if speed > 1:  # the gateway cannot connect faster than in real time
                await _until_streaming(peripheral)
                started_s = time.monotonic() - due_s / speed
        await bluez.notify(peripheral, packet)
    await bluez.flush()


async def _until_streaming(*peripherals: Peripheral) -> None:
    while not all(each.is_streaming for each in peripherals):
        await asyncio.sleep(POLL_S)

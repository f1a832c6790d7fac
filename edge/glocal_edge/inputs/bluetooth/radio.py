"""Finds the configured sensors, connects to each, and does so again whenever one is lost.

bleak's event loop has no thread. The input runs it whenever it takes samples, just until it would block, so
notifications wait in the kernel while the gateway sleeps.
"""

import asyncio
import logging
import math
import re
import selectors
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Final

from bleak import BleakClient, BleakScanner
from bleak.backends.device import BLEDevice

from glocal.errors import InputError
from glocal_edge.inputs.bluetooth.devices import (
    BLUETOOTH_ERRORS,
    KINDS,
    PROTOCOLS,
    cause,
    release,
    unavailable,
)
from glocal_edge.inputs.bluetooth.protocol import Protocol, RefusedError
from glocal_edge.inputs.source import Delivery, Source

log = logging.getLogger(__name__)

SCAN_S: Final = 4.0
PAUSE_S: Final = 2.0
"""Between scans, and before another try. Scanning takes the radio's time from the sensors that work."""

CONNECT_S: Final = 20.0
STALLED_S: Final = 5.0
BATTERY_EVERY_S: Final = 60.0
CLOSE_S: Final = 3.0
TIMERS_EVERY_S: Final = 0.1
MAX_WAITING_PACKETS: Final = 20_000


class _Selector(selectors.EpollSelector):
    """Stops the event loop where it would block."""

    on_idle: Callable[[], None] | None = None

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if self.on_idle is None:
            return super().select(timeout)
        events = super().select(0)
        if not events and timeout != 0:
            self.on_idle()
        return events


class Radio:
    def __init__(self) -> None:
        self.connecting = False
        self._selector = _Selector()
        self._loop = asyncio.SelectorEventLoop(self._selector)
        self._selector.on_idle = self._loop.stop
        self._missing: dict[str, BluetoothSensor] = {}
        self._lost = asyncio.Event()
        self._tasks = {self._loop.create_task(self._find())}
        self._run_s = 0.0

    def add(self, sensor: str, url: str) -> "BluetoothSensor":
        address = url.removeprefix("ble://").upper()
        if not re.fullmatch(r"[0-9A-F]{2}(:[0-9A-F]{2}){5}", address):
            raise InputError(
                f"{url!r} is not a Bluetooth address such as ble://0C:8C:DC:12:34:56. "
                "`glocal-edge scan` lists the sensors that are near."
            )
        self._missing[address] = BluetoothSensor(self, sensor, address)
        return self._missing[address]

    def descriptor(self) -> int:
        return self._selector.fileno()

    def run(self, readable: set[int]) -> None:
        """Do all that bleak can do without waiting."""
        if self.descriptor() in readable or time.monotonic() >= self._run_s:
            readable.discard(self.descriptor())  # once is enough for all the sensors
            self._loop.run_forever()
            self._run_s = time.monotonic() + TIMERS_EVERY_S

    def close(self) -> None:
        """Stops the sensors, which would otherwise run their batteries flat."""
        self._selector.on_idle = None
        for tasks in (lambda: self._tasks, lambda: asyncio.all_tasks(self._loop)):  # ours first, then bleak's
            if running := set(tasks()):
                for task in running:
                    task.cancel()
                self._loop.run_until_complete(asyncio.wait(running, timeout=CLOSE_S))
        self._loop.close()

    async def _find(self) -> None:
        """BlueZ does one scan or one connection at a time, so one task does them for all."""
        with suppress(*BLUETOOTH_ERRORS):  # the scan will meet the same fault, and report it
            await asyncio.wait_for(release(set(self._missing)), CONNECT_S)
        while True:
            while not self._missing:
                self._lost.clear()
                await self._lost.wait()
            if device := await self._scan():
                await self._connect(self._missing.pop(device.address), device)
            else:
                await asyncio.sleep(PAUSE_S)

    async def _scan(self) -> BLEDevice | None:
        try:
            device = await BleakScanner.find_device_by_filter(
                lambda seen, _: seen.address in self._missing, SCAN_S
            )
        except Exception as error:  # BlueZ can fail in many ways, and may be back for the next scan
            for sensor in self._missing.values():
                sensor.problem = unavailable(error)
            return None
        if device is None:
            for sensor in self._missing.values():
                sensor.problem = (
                    f"Cannot find {sensor.title}. "
                    "Switch it on, bring it closer, and end any other app's use of it."
                )
        return device

    async def _connect(self, sensor: "BluetoothSensor", device: BLEDevice) -> None:
        started = asyncio.Event()
        task = asyncio.create_task(self._keep(sensor, device, started))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        self.connecting = True
        await started.wait()
        self.connecting = False

    async def _keep(self, sensor: "BluetoothSensor", device: BLEDevice, started: asyncio.Event) -> None:
        try:
            await sensor.stream(device, started.set)
        except Exception as error:  # whatever a device does, the others go on and it gets another try
            remedy = "" if isinstance(error, RefusedError) else ". Bring it closer, or restart it"
            sensor.problem = f"Cannot read {sensor.title}: {cause(error)}{remedy}."
            started.set()
            await asyncio.sleep(PAUSE_S)
        self._missing[device.address] = sensor
        self._lost.set()


class BluetoothSensor(Source):
    def __init__(self, radio: Radio, sensor: str, address: str) -> None:
        self.name = f"ble://{address}"
        self.title = f"{sensor} at {self.name}"
        self._radio = radio
        self._sensor = sensor
        self._protocol: Protocol | None = None

    def descriptors(self) -> list[int]:
        return [self._radio.descriptor()]

    def take(self, readable: set[int]) -> Delivery | None:
        self._radio.run(readable)
        # Connecting takes many exchanges, and each would wait for the gateway to wake.
        self.room = 0 if self._radio.connecting else math.inf
        if (protocol := self._protocol) is None:
            return None
        if protocol.battery_percent is not None:
            self.battery_percent = protocol.battery_percent
        if not protocol.packets:
            return None
        arrived_s, packets, protocol.packets = time.monotonic(), protocol.packets, []
        readings = protocol.decode(packets)
        self.garbled, protocol.garbled = self.garbled + protocol.garbled, 0
        self.garbled_by = None if len(readings) else protocol.garbled_by
        return Delivery(readings, arrived_s, protocol.batch_s) if len(readings) else None

    async def stream(self, device: BLEDevice, on_start: Callable[[], None]) -> None:
        """Until the connection ends or the device falls silent."""
        gone = asyncio.Event()
        async with BleakClient(device, lambda _: gone.set(), timeout=CONNECT_S) as client:
            kind = next((each for each in PROTOCOLS if client.services.get_service(each.SERVICE)), None)
            if kind is None:
                raise RefusedError(
                    f"it has none of these services: {KINDS}. Check the address with `glocal-edge scan`, and "
                    "the sensor's firmware"
                )
            protocol = kind(client, self._sensor)
            try:
                await asyncio.wait_for(protocol.start(), CONNECT_S)
                self._protocol, self.problem = protocol, None
                log.info("Connected to %s, a %s sensor.", self.title, kind.KIND)
                on_start()
                await self._watch(protocol, gone)
                if not protocol.received and not gone.is_set():
                    raise RefusedError("it connects, and sends no acceleration. Update its firmware")
            finally:
                if client.is_connected:
                    with suppress(*BLUETOOTH_ERRORS):
                        await asyncio.wait_for(protocol.stop(), CLOSE_S / 2)
        self.problem = f"Lost {self.title}. It rejoins by itself once it is on and near."

    async def _watch(self, protocol: Protocol, gone: asyncio.Event) -> None:
        battery_due_s, received = 0.0, -1
        while not gone.is_set() and protocol.received > received:
            received = protocol.received
            del protocol.packets[:-MAX_WAITING_PACKETS]
            if time.monotonic() >= battery_due_s:
                battery_due_s = time.monotonic() + BATTERY_EVERY_S
                with suppress(*BLUETOOTH_ERRORS):
                    await asyncio.wait_for(protocol.ask_battery(), STALLED_S)
            with suppress(TimeoutError):
                await asyncio.wait_for(gone.wait(), STALLED_S)

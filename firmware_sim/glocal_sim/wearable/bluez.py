"""A stand-in for BlueZ on a D-Bus of its own, so that real bleak can meet simulated sensors with no radio.

It has what bleak uses of org.bluez's Adapter1, Device1 and GattCharacteristic1.
"""

import asyncio
import shutil
import tempfile
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

from dbus_fast import Message, MessageType, Variant
from dbus_fast.aio import MessageBus

from glocal.errors import GlocalError, InputError
from glocal_sim.processes import running, wait_until
from glocal_sim.wearable.gatt import GattDevice

ADAPTER = "/org/bluez/hci0"
ADVERTISE_EVERY_S = 0.05

_DEVICE, _CHARACTERISTIC = "org.bluez.Device1", "org.bluez.GattCharacteristic1"
_SIGNATURES = {bool: "b", int: "n", str: "s", list: "as", bytes: "ay"}
_BUS_CONFIG = """<busconfig>
  <listen>{address}</listen>
  <auth>EXTERNAL</auth>
  <policy context="default"><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy>
</busconfig>"""


def bus_address(socket: Path) -> str:
    return f"unix:path={quote(str(socket.absolute()))}"


@contextmanager
def private_bus(socket: Path) -> Iterator[str]:
    """A D-Bus that only this user can join. Yields what DBUS_SYSTEM_BUS_ADDRESS must be."""
    if not (daemon := shutil.which("dbus-daemon")):
        raise GlocalError("Simulated Bluetooth needs dbus-daemon. On Debian or Ubuntu: sudo apt install dbus")
    if socket.exists() or not socket.absolute().parent.is_dir():
        raise InputError(f"Cannot make a bus at {socket}. Name a path that is new, in a folder that exists.")
    with tempfile.TemporaryDirectory() as folder:
        config, log = Path(folder, "bus.conf"), Path(folder, "log")
        config.write_text(_BUS_CONFIG.format(address=bus_address(socket)))
        with running([daemon, "--nofork", f"--config-file={config}"], log) as process:
            wait_until(socket.exists, "the bus", alive={process: log})
            yield bus_address(socket)


class Peripheral:
    """A device as BlueZ sees it."""

    def __init__(self, number: int, device: GattDevice) -> None:
        self.address = f"02:00:00:00:00:{number:02X}"
        self.path = f"{ADAPTER}/dev_{self.address.replace(':', '_')}"
        self.device = device
        self.in_range = True
        self.connected = False
        self.notifying: set[str] = set()
        self.paths: dict[str, str] = {}
        """Of its services and characteristics, by UUID."""

        for service, characteristics in device.SERVICES.items():
            self.paths[service] = f"{self.path}/service{len(self.paths) + 1:04x}"
            for characteristic in characteristics:
                self.paths[characteristic] = f"{self.paths[service]}/char{len(self.paths) + 1:04x}"

    @property
    def is_streaming(self) -> bool:
        return self.device.measuring and self.device.DATA in self.notifying

    def objects(self) -> Iterator[tuple[str, str, dict[str, Any]]]:
        """Each one's path, interface and properties."""
        names = {"Name": self.device.NAME, "Alias": self.device.NAME, "UUIDs": list(self.device.ADVERTISED)}
        state = {"Connected": self.connected, "ServicesResolved": self.connected, "Paired": False}
        yield self.path, _DEVICE, {"Address": self.address, "Adapter": ADAPTER, **names, **state}
        for service, characteristics in self.device.SERVICES.items():
            yield self.paths[service], "org.bluez.GattService1", {"UUID": service, "Device": self.path}
            for uuid, flags in characteristics.items():
                yield (
                    self.paths[uuid],
                    _CHARACTERISTIC,
                    {"UUID": uuid, "Service": self.paths[service], "Flags": flags},
                )


class BlueZ:
    def __init__(self, bus: MessageBus, peripherals: Sequence[Peripheral]) -> None:
        self._bus = bus
        self._peripherals = peripherals
        self._scanning: set[str] = set()
        self._clients: set[str] = set()
        self._sent = 0
        bus.add_message_handler(self._answer)

    async def notify(self, peripheral: Peripheral, packet: bytes) -> None:
        """The packet is lost if nobody has asked for it."""
        if peripheral.is_streaming:
            await self._change(peripheral.paths[peripheral.device.DATA], _CHARACTERISTIC, Value=packet)
            self._sent += 1
            if self._sent % 32 == 0:  # dbus-fast gives up its connection if the socket is ever full
                await self._ping("org.freedesktop.DBus")

    def disconnect(self, peripheral: Peripheral) -> None:
        if peripheral.connected:
            peripheral.connected, peripheral.notifying = False, set()
            peripheral.device.disconnect()
            self._change(peripheral.path, _DEVICE, ServicesResolved=False, Connected=False)

    async def flush(self) -> None:
        """Return when every client has read all that was sent."""
        for client in list(self._clients):
            await self._ping(client)

    async def advertise(self) -> None:
        while True:
            await asyncio.sleep(ADVERTISE_EVERY_S)
            for number, peripheral in enumerate(self._peripherals):
                if self._scanning and peripheral.in_range and not peripheral.connected:
                    await self._change(peripheral.path, _DEVICE, RSSI=-50 - 5 * number)

    async def _ping(self, name: str) -> None:
        await self._bus.call(Message(name, "/", "org.freedesktop.DBus.Peer", "Ping"))

    def _answer(self, call: Message) -> Message | None:
        if call.message_type != MessageType.METHOD_CALL:
            return None
        for peripheral in self._peripherals:
            if str(call.path).startswith(peripheral.path):
                return self._answer_for(peripheral, call)
        if call.member == "GetManagedObjects":
            objects = [(ADAPTER, "org.bluez.Adapter1", {"Powered": True, "Roles": ["central"]})]
            objects += [each for peripheral in self._peripherals for each in peripheral.objects()]
            tree = {path: {interface: _variants(properties)} for path, interface, properties in objects}
            return Message.new_method_return(call, "a{oa{sa{sv}}}", [tree])
        if call.member == "StartDiscovery":
            if call.sender in self._scanning:
                return Message.new_error(call, "org.bluez.Error.InProgress", "Operation already in progress")
            self._scanning.add(str(call.sender))
            self._clients.add(str(call.sender))
        elif call.member == "StopDiscovery":
            self._scanning.discard(str(call.sender))
        return Message.new_method_return(call)

    def _answer_for(self, peripheral: Peripheral, call: Message) -> Message:
        uuid = next((uuid for uuid, path in peripheral.paths.items() if path == call.path), "")
        if call.member == "Disconnect":
            self.disconnect(peripheral)
        elif call.member == "Connect" and peripheral.in_range:
            peripheral.connected = True
            self._change(peripheral.path, _DEVICE, Connected=True, ServicesResolved=True)
        elif not peripheral.connected:
            return Message.new_error(call, "org.bluez.Error.Failed", "Not connected")
        elif call.member == "ReadValue":
            return Message.new_method_return(call, "ay", [peripheral.device.read(uuid)])
        elif call.member == "WriteValue":
            for source, value in peripheral.device.write(uuid, bytes(call.body[0])):
                if source in peripheral.notifying:
                    self._change(peripheral.paths[source], _CHARACTERISTIC, Value=value)
        elif call.member == "StartNotify":
            peripheral.notifying.add(uuid)
        elif call.member == "StopNotify":
            peripheral.notifying.discard(uuid)
        return Message.new_method_return(call)

    def _change(self, path: str, interface: str, **properties: Any) -> asyncio.Future[None]:
        body = [interface, _variants(properties), []]
        signal = Message.new_signal(
            path, "org.freedesktop.DBus.Properties", "PropertiesChanged", "sa{sv}as", body
        )
        return self._bus.send(signal)


def _variants(properties: dict[str, Any]) -> dict[str, Variant]:
    return {
        name: Variant("o" if name in ("Adapter", "Device", "Service") else _SIGNATURES[type(value)], value)
        for name, value in properties.items()
    }


@asynccontextmanager
async def simulated_bluez(address: str, peripherals: Sequence[Peripheral]) -> AsyncIterator[BlueZ]:
    bus = await MessageBus(bus_address=address).connect()
    bluez = BlueZ(bus, peripherals)
    await bus.request_name("org.bluez")
    advertising = asyncio.create_task(bluez.advertise())
    try:
        yield bluez
    finally:
        advertising.cancel()
        bus.disconnect()

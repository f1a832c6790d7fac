"""Which devices are understood, and finding those that are near."""

from dataclasses import dataclass
from typing import Final

from bleak import BleakScanner
from bleak.exc import BleakError
from dbus_fast import BusType, Message, MessageType
from dbus_fast.aio import MessageBus
from dbus_fast.errors import DBusFastError

from glocal.errors import LinkError
from glocal_edge.inputs.bluetooth.dot import Dot
from glocal_edge.inputs.bluetooth.movesense import Movesense
from glocal_edge.inputs.bluetooth.polar import Polar
from glocal_edge.inputs.bluetooth.uart import Uart

PROTOCOLS: Final = (Movesense, Dot, Polar, Uart)
KINDS: Final = ", ".join(protocol.KIND for protocol in PROTOCOLS)

BLUETOOTH_ERRORS: Final = (BleakError, DBusFastError, OSError, EOFError)


@dataclass(frozen=True)
class Nearby:
    address: str
    name: str
    kind: str | None
    """None if it does not advertise as a device that is understood."""

    signal_dbm: int


async def scan(seconds: float) -> list[Nearby]:
    """The strongest first."""
    try:
        found = await BleakScanner.discover(seconds, return_adv=True)
    except BLUETOOTH_ERRORS as error:
        raise LinkError(unavailable(error)) from None
    nearby = []
    for device, advert in found.values():
        name = advert.local_name or device.name or ""
        kinds = (
            protocol.KIND
            for protocol in PROTOCOLS
            if protocol.SERVICE in advert.service_uuids or name.lower().startswith(protocol.NAMES)
        )
        nearby.append(Nearby(device.address, name, next(kinds, None), advert.rssi))
    return sorted(nearby, key=lambda each: -each.signal_dbm)


def unavailable(error: BaseException) -> str:
    return (
        f"Cannot use Bluetooth ({cause(error)}). Install BlueZ, add this user to the bluetooth group, and "
        "run: sudo rfkill unblock bluetooth; sudo systemctl start bluetooth; bluetoothctl power on"
    )


def cause(error: BaseException) -> str:
    text = error.args[0] if len(error.args) == 2 and isinstance(error, BleakError) else error
    return str(text).rstrip(".") or "it took too long"


async def release(addresses: set[str]) -> None:
    """BlueZ keeps a killed program's connections, and a sensor that is connected cannot be found again."""
    bus = await MessageBus(bus_type=BusType.SYSTEM).connect()
    try:
        reply = await bus.call(
            Message("org.bluez", "/", "org.freedesktop.DBus.ObjectManager", "GetManagedObjects")
        )
        objects = reply.body[0] if reply.message_type == MessageType.METHOD_RETURN else {}
        for path, interfaces in objects.items():
            device = interfaces.get("org.bluez.Device1")
            if device and device["Address"].value in addresses and device["Connected"].value:
                await bus.call(Message("org.bluez", path, "org.bluez.Device1", "Disconnect"))
    finally:
        bus.disconnect()

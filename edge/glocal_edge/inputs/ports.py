"""Sensor lines from stdin, a TCP listener or a serial device."""

import errno
import os
import socket
import termios
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import serial

from glocal.errors import InputError, LinkError
from glocal.wire.lines import LineReader
from glocal_edge.inputs.source import Delivery, Source

READ_BYTES = 256 * 1024
"""The most that is taken at once, so that a flood cannot hold up the detection loop."""

REPLACE_AFTER_S = 1.0


class Port(Source):
    BUFFER_BYTES = 32_000
    """What the kernel surely holds for us without making the sender wait."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._reader = LineReader()
        self._bytes = 0

    def take(self, readable: set[int]) -> Delivery | None:
        if not (data := self._receive(readable)):
            return None
        arrived_s, reader = time.monotonic(), self._reader
        readings = reader.push(data)
        self._bytes += len(data)
        self.room = self.BUFFER_BYTES * reader.lines / self._bytes
        self.garbled, self.garbled_by = reader.garbled, reader.problem
        return Delivery(readings, arrived_s) if len(readings) else None

    def _receive(self, readable: set[int]) -> bytes:
        raise NotImplementedError


def open_port(address: str, baud: int) -> Port:
    if address == "-":
        return StandardInput("stdin")
    if address.startswith("tcp://"):
        return TcpListener(address)
    path = Path(address)
    if path.is_char_device() or (path.is_absolute() and address.isprintable() and not path.exists()):
        return SerialDevice(address, baud)
    shown = address.partition("://")[0] + "://..." if "://" in address else address  # it may hold a secret
    raise InputError(
        f"The input {shown!r} is not a serial device such as /dev/ttyACM0, tcp://HOST:PORT, ble://ADDRESS, "
        "http://HOST:PORT/SECRET or - for stdin. To play a recording, run: "
        "glocal-sim replay FILE | glocal-edge run --input - ..."
    )


class StandardInput(Port):
    def descriptors(self) -> list[int]:
        return [0]

    def _receive(self, readable: set[int]) -> bytes:
        if 0 not in readable:
            return b""
        if data := os.read(0, READ_BYTES):
            return data
        raise EOFError


class TcpListener(Port):
    """Hears one sender at a time.

    A wearable that reboots leaves its old connection open, so a silent sender gives way to a new one. A
    sender that is talking does not: a second one cannot mix its samples in.
    """

    def __init__(self, url: str) -> None:
        host, port = tcp_address(url)
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            self._server = socket.create_server((host, port), family=family)
        except OSError as error:
            raise LinkError(
                f"Cannot listen on {url}: {error.strerror}. Choose a free port on an address of this device."
            ) from None
        shown_host = f"[{host}]" if family == socket.AF_INET6 else host
        super().__init__(f"tcp://{shown_host}:{self._server.getsockname()[1]}")
        self._sender: socket.socket | None = None
        self._heard_s = 0.0
        self._hang_up()

    def descriptors(self) -> list[int]:
        listening = [self._sender.fileno()] if self._sender else []
        if not self._sender or time.monotonic() - self._heard_s > REPLACE_AFTER_S:
            listening.append(self._server.fileno())
        return listening

    def close(self) -> None:
        self._hang_up()
        self._server.close()

    def _receive(self, readable: set[int]) -> bytes:
        try:
            if self._sender and self._sender.fileno() in readable:
                self._heard_s = time.monotonic()
                if data := self._sender.recv(READ_BYTES):
                    return data
                self._hang_up()
            elif self._server.fileno() in readable:
                self._hang_up()
                self._sender, _ = self._server.accept()
                self._heard_s, self.problem = time.monotonic(), None
        except OSError:
            self._hang_up()
        return b""

    def _hang_up(self) -> None:
        if self._sender:
            self._sender.close()
        self._sender = None
        self.problem = f"No sensor is connected to {self.name}. Switch it on and check its network."


def tcp_address(url: str) -> tuple[str, int]:
    try:
        parts = urlsplit(url)
        if parts.port is not None:
            return parts.hostname or "127.0.0.1", parts.port
    except ValueError:
        pass
    raise InputError(f"The address {url!r} needs a port from 0 to 65535, as in tcp://127.0.0.1:7000.")


class SerialDevice(Port):
    """Opens the device whenever it is there, so that a cable can be pulled and put back."""

    BUFFER_BYTES = 3000  # a terminal holds 4,096, and then stops a USB board in the middle of its loop

    def __init__(self, path: str, baud: int) -> None:
        super().__init__(path)
        # Exclusive, because two readers would each get half of the lines.
        self._device = serial.Serial(baudrate=baud, timeout=0, exclusive=True)
        self._device.port = path
        self._open()

    def descriptors(self) -> list[int]:
        return [self._device.fileno()] if self._device.is_open else []

    def close(self) -> None:
        self._device.close()

    def _receive(self, readable: set[int]) -> bytes:
        if not self._device.is_open:
            self._open()
        elif self._device.fileno() in readable:
            with suppress(OSError):
                if data := os.read(self._device.fileno(), READ_BYTES):
                    return data
            self._device.close()  # readable and empty: the cable is out
        return b""

    def _open(self) -> None:
        try:
            self._device.open()
        except (OSError, ValueError, termios.error) as error:
            code = getattr(error, "errno", None) or 0
            remedy = _REMEDIES.get(code, f"{error}. Check that it is a serial port and takes this baud rate")
            self.problem = f"Cannot open {self.name}: {remedy}."
        else:
            self.problem = None


_REMEDIES = {
    errno.ENOENT: "it is not there. Plug the sensor in, and look for its name in /dev/serial/by-id",
    errno.EACCES: "permission denied. Add this user to the dialout group",
    errno.EAGAIN: "another program is reading it. Stop that program",
}

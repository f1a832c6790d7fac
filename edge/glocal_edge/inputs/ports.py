"""Where the bytes come from: stdin, a TCP listener or a serial device."""

import errno
import os
import select
import socket
import termios
import time
from pathlib import Path
from typing import Protocol
from urllib.parse import urlsplit

import serial

from glocal.errors import InputError, LinkError

READ_BYTES = 256 * 1024
"""The most that is taken at once, so that a flood cannot hold up the detection loop."""

RETRY_S = 0.2
REPLACE_AFTER_S = 1.0


class Port(Protocol):
    name: str
    problem: str | None
    """Why nothing can arrive at present, with the remedy."""

    def receive(self, timeout_s: float) -> bytes:
        """What has arrived, which may be nothing even before the timeout. EOFError if no more can come."""

    def close(self) -> None: ...


def open_port(source: str, baud: int) -> Port:
    if source == "-":
        return StandardInput()
    if source.startswith("tcp://"):
        return TcpListener(source)
    path = Path(source)
    if path.is_char_device() or (path.is_absolute() and source.isprintable() and not path.exists()):
        return SerialDevice(source, baud)
    raise InputError(
        f"The input {source!r} is not a serial device such as /dev/ttyACM0, nor tcp://HOST:PORT, nor - for "
        "stdin. To play a recording, run: glocal-sim replay FILE | glocal-edge run --input - ..."
    )


def _readable(descriptor: int, timeout_s: float) -> bool:
    return bool(select.select([descriptor], [], [], timeout_s)[0])


class StandardInput:
    name = "stdin"
    problem: str | None = None

    def receive(self, timeout_s: float) -> bytes:
        if not _readable(0, timeout_s):
            return b""
        if data := os.read(0, READ_BYTES):
            return data
        raise EOFError

    def close(self) -> None:
        """Stdin belongs to the process."""


class TcpListener:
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
        self.name = f"tcp://{shown_host}:{self._server.getsockname()[1]}"
        self.problem: str | None = None
        self._sender: socket.socket | None = None
        self._heard_s = 0.0
        self._hang_up()

    def receive(self, timeout_s: float) -> bytes:
        listening = [self._sender] if self._sender else []
        if not self._sender or time.monotonic() - self._heard_s > REPLACE_AFTER_S:
            listening.append(self._server)
        ready = select.select(listening, [], [], min(timeout_s, RETRY_S))[0]
        try:
            if self._sender and self._sender in ready:
                self._heard_s = time.monotonic()
                if data := self._sender.recv(READ_BYTES):
                    return data
                self._hang_up()
            elif ready:
                self._hang_up()
                self._sender, _ = self._server.accept()
                self._heard_s, self.problem = time.monotonic(), None
        except OSError:
            self._hang_up()
        return b""

    def close(self) -> None:
        self._hang_up()
        self._server.close()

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


class SerialDevice:
    """Opens the device whenever it is there, so that a cable can be pulled and put back."""

    def __init__(self, path: str, baud: int) -> None:
        self.name = path
        self.problem: str | None = None
        # Exclusive, because two readers would each get half of the lines.
        self._device = serial.Serial(baudrate=baud, timeout=0, exclusive=True)
        self._device.port = path
        self._open()

    def receive(self, timeout_s: float) -> bytes:
        if self._device.is_open or self._open():
            try:
                return self._device.read(READ_BYTES) if _readable(self._device.fileno(), timeout_s) else b""
            except OSError:
                self._device.close()
        time.sleep(min(timeout_s, RETRY_S))
        return b""

    def close(self) -> None:
        self._device.close()

    def _open(self) -> bool:
        try:
            self._device.open()
        except (OSError, ValueError, termios.error) as error:
            code = getattr(error, "errno", None) or 0
            remedy = _REMEDIES.get(code, f"{error}. Check that it is a serial port and takes this baud rate")
            self.problem = f"Cannot open {self.name}: {remedy}."
            return False
        self.problem = None
        return True


_REMEDIES = {
    errno.ENOENT: "it is not there. Plug the sensor in, and look for its name in /dev/serial/by-id",
    errno.EACCES: "permission denied. Add this user to the dialout group",
    errno.EAGAIN: "another program is reading it. Stop that program",
}

"""The ways from a simulated wearable to a gateway. Entering a cable plugs it in, and leaving pulls it."""

import fcntl
import logging
import os
import select
import socket
import sys
import termios
import time
import tty
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, TypeAlias

from glocal.errors import InputError, LinkError
from glocal_edge.inputs.ports import tcp_address

log = logging.getLogger(__name__)

Send: TypeAlias = Callable[[bytes], object]
Cable: TypeAlias = Callable[[], AbstractContextManager[Send]]

PATIENCE_S = 10.0
POLL_S = 0.05
SETTLE_S = 0.25


def cable_to(destination: str) -> Cable:
    if destination == "-":
        return partial(pipe, sys.stdout.buffer)
    if destination.startswith("tcp://"):
        return partial(tcp, destination)
    if "://" in destination:
        raise InputError(
            f"Cannot play lines to {destination!r}. Give tcp://HOST:PORT, a path, or - for stdout; or choose "
            "another device with --as."
        )
    return partial(pseudo_terminal, Path(destination))


@contextmanager
def pipe(stream: IO[bytes]) -> Iterator[Send]:
    def send(data: bytes) -> None:
        stream.write(data)
        stream.flush()

    yield send


@contextmanager
def tcp(url: str) -> Iterator[Send]:
    with _connect(url) as connection:
        connection.settimeout(None)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        try:
            yield connection.sendall
        except ConnectionError:
            raise LinkError(f"The gateway at {url} hung up. Look at its log, and start it again.") from None


def _connect(url: str) -> socket.socket:
    deadline_s = time.monotonic() + PATIENCE_S
    while True:
        try:
            return socket.create_connection(tcp_address(url), PATIENCE_S)
        except OSError as error:
            if time.monotonic() > deadline_s:
                raise LinkError(
                    f"Cannot reach {url}: {error.strerror or error}. Start `glocal-edge run --input {url}`."
                ) from None
            time.sleep(POLL_S)


@contextmanager
def pseudo_terminal(link: Path) -> Iterator[Send]:
    """A serial device at the path, which starts sending when a program opens it."""
    ours, theirs = os.openpty()
    tty.setraw(theirs)
    device = os.ttyname(theirs)
    os.close(theirs)
    with os.fdopen(ours, "wb") as stream, pipe(stream) as send:
        try:
            link.symlink_to(device)
        except OSError as error:
            raise InputError(
                f"Cannot make a serial device at {link}: {error.strerror}. Name a path that is new."
            ) from None
        try:
            log.info("Waiting for a gateway to open %s", link.absolute())
            _wait_for_reader(ours)
            yield send
            _wait_until_read(device)
        finally:
            link.unlink(missing_ok=True)


def _wait_for_reader(descriptor: int) -> None:
    hang_up = select.poll()
    hang_up.register(descriptor, select.POLLHUP)
    while hang_up.poll(0):
        time.sleep(POLL_S)
    time.sleep(SETTLE_S)  # a serial library empties the port just after it opens it


def _wait_until_read(device: str) -> None:
    """Closing a pseudo-terminal throws away what its reader has not taken yet."""
    deadline_s = time.monotonic() + PATIENCE_S
    descriptor = os.open(device, os.O_RDONLY | os.O_NOCTTY)
    time.sleep(POLL_S)
    while any(fcntl.ioctl(descriptor, termios.FIONREAD, bytes(4))) and time.monotonic() < deadline_s:
        time.sleep(POLL_S)
    os.close(descriptor)

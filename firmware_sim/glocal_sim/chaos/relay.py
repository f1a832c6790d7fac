"""A bad network between one client and the broker: it cuts, repeats and reorders whole MQTT messages."""

import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from io import BufferedReader
from typing import Self

PUBLISH = 3
SUBSCRIBE = 8
SUBACK = 9


def read_packet(stream: BufferedReader) -> bytes:
    """One MQTT packet: a type byte, a length in base 128, and that many bytes. Empty at the end."""
    header, length, shift = stream.read(1), 0, 0
    while digit := stream.read(1):
        header += digit
        length, shift = length | (digit[0] & 0x7F) << shift, shift + 7
        if digit[0] < 0x80:
            body = stream.read(length)
            return header + body if len(body) == length else b""
    return b""


def payload_of(packet: bytes) -> bytes:
    """Of an MQTT 3.1.1 PUBLISH: what follows the topic and, above QoS 0, the packet's number."""
    start = next(index for index in range(1, 5) if packet[index] < 0x80) + 1
    topic_bytes = int.from_bytes(packet[start : start + 2])
    return packet[start + 2 + topic_bytes + (2 if packet[0] & 0b110 else 0) :]


class Direction:
    """The messages that travel one way."""

    def __init__(self) -> None:
        self.history: list[bytes] = []
        self.held: list[bytes] | None = None
        self.on_message: Callable[[bytes], None] = lambda payload: None
        self._receiver: socket.socket | None = None
        self._lock = threading.Lock()

    def carry(self, packet: bytes, receiver: socket.socket) -> None:
        kind = packet[0] >> 4
        with self._lock:
            if kind == PUBLISH:
                self.on_message(payload_of(packet))
                if self.held is not None:
                    self.held.append(packet)
                    return
                self.history.append(packet)
            receiver.sendall(packet)
            if kind in (SUBSCRIBE, SUBACK):  # the handshake is over, so messages may be put in
                self._receiver = receiver

    def inject(self, packets: list[bytes]) -> bool:
        """Whether there was a connection to send them on."""
        with self._lock, suppress(OSError):
            if self._receiver:
                self._receiver.sendall(b"".join(packets))
                return True
        return False

    @contextmanager
    def holding(self) -> Iterator[list[bytes]]:
        """Keep messages back, in the list. Those that the caller does not inject are lost."""
        self.held = []
        try:
            yield self.held
        finally:
            with self._lock:
                self.held = None


class Relay:
    """Listens on loopback, and passes each connection on to the broker's port there."""

    def __init__(self, broker_port: int) -> None:
        self.up, self.down = Direction(), Direction()
        self._broker_port = broker_port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._open: set[socket.socket] = set()
        self._is_cut = False
        self.url = f"mqtt://127.0.0.1:{self._listener.getsockname()[1]}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        _hang_up(self._listener)
        self._listener.close()
        self.drop()

    @property
    def is_connected(self) -> bool:
        return bool(self._open)

    def drop(self) -> None:
        for connection in list(self._open):
            _hang_up(connection)

    @contextmanager
    def cut(self) -> Iterator[None]:
        """Lose every packet without a word, as a dead radio does, and at the end the connection too."""
        self._is_cut = True
        try:
            yield
        finally:
            self.drop()
            self._is_cut = False

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=(self._listener.accept()[0],), daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with client, suppress(OSError), socket.create_connection(("127.0.0.1", self._broker_port)) as broker:
            self._open.add(client)
            answers = threading.Thread(target=self._pump, args=(broker, client, self.down), daemon=True)
            answers.start()
            self._pump(client, broker, self.up)
            answers.join()
            self._open.remove(client)

    def _pump(self, sender: socket.socket, receiver: socket.socket, direction: Direction) -> None:
        with suppress(OSError), sender.makefile("rb") as stream:
            receiver.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while packet := read_packet(stream):
                if not self._is_cut:
                    direction.carry(packet, receiver)
        _hang_up(sender)
        _hang_up(receiver)


def _hang_up(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)

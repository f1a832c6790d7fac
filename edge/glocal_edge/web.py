"""An HTTP server that answers only under a secret path, for the phone's input and the live page."""

import hmac
import re
import secrets
import socket
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, Final, TypeAlias
from urllib.parse import urlsplit

from glocal.errors import InputError, LinkError

LOOPBACK: Final = "127.0.0.1"
MAX_CONNECTIONS: Final = 16
MAX_BODY_BYTES: Final = 1_000_000

_SECRET: Final = re.compile(r"[A-Za-z0-9._~-]{16,200}")
_HEADERS: Final = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class Address:
    host: str
    port: int
    secret: str = field(repr=False)


@dataclass(frozen=True)
class Reply:
    status: HTTPStatus
    body: bytes
    kind: str = "text/plain"
    headers: Mapping[str, str] = field(default_factory=dict)


Answer: TypeAlias = Callable[[str, str, bytes], Reply]
"""Takes a request's method, what follows the secret in its path, and its body."""


def new_secret() -> str:
    return secrets.token_hex(10)


def parse_address(url: str) -> Address:
    """Read http://HOST:PORT/SECRET. With no host it is loopback. No message repeats the secret."""
    host = port = None
    with suppress(ValueError):
        parts = urlsplit(url)
        host, port = parts.hostname or LOOPBACK, parts.port
    if host is None or port is None or not host.isascii():
        raise InputError(f"That http address needs a port, as in http://{LOOPBACK}:8000/{new_secret()}")
    secret = parts.path.strip("/")
    if not _SECRET.fullmatch(secret) or parts.query or parts.fragment:
        raise InputError(
            "An http address must end with a secret of 16 to 200 letters, digits, - or _, as in "
            f"{_origin(host, port)}/{new_secret()}"
        )
    return Address(host, port, secret)


def _origin(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class SecretServer(ThreadingTCPServer):
    """Serves from its own threads, which sleep until somebody connects."""

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = MAX_CONNECTIONS

    def __init__(self, address: Address, answer: Answer) -> None:
        self.address_family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
        self.secret = address.secret
        self.answer = answer
        self.trusted: dict[socket.socket, bool] = {}
        """The open connections, oldest first, and whether each has shown the secret."""

        self._closed = False
        try:
            super().__init__((address.host, address.port), _Handler)
        except OSError as error:
            raise LinkError(
                f"Cannot listen on {_origin(address.host, address.port)}: {error.strerror}. "
                "Choose a free port on an address of this device."
            ) from None
        self.origin = _origin(address.host, self.server_address[1])
        threading.Thread(target=self._accept, name="http", daemon=True).start()

    def close(self) -> None:
        self._closed = True
        for connection in [self.socket, *self.trusted]:
            _hang_up(connection)
        self.server_close()

    def verify_request(self, request: Any, client_address: Any) -> bool:
        """When full, a stranger's connection gives way, so that idle ones cannot lock the phone out."""
        connections = self.trusted.copy()
        if len(connections) >= MAX_CONNECTIONS:
            oldest = min(connections, key=connections.__getitem__)
            self.trusted.pop(oldest, None)
            _hang_up(oldest)
        self.trusted[request] = False
        return True

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            with suppress(OSError):  # the other side has gone
                super().finish_request(request, client_address)
        finally:
            self.trusted.pop(request, None)

    def _accept(self) -> None:
        with suppress(OSError, ValueError):  # the socket has been closed
            while not self._closed:
                self.handle_request()


def _hang_up(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    server: SecretServer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = 10

    def do_GET(self) -> None:
        secret, rest = re.split(r"(?=[/?])|$", self.path[1:], maxsplit=1)
        length = self.headers.get("Content-Length", "0")
        if not hmac.compare_digest(secret.encode(), self.server.secret.encode()):
            self._refuse(HTTPStatus.NOT_FOUND, "There is no such page.")
        elif "Transfer-Encoding" in self.headers or not re.fullmatch("[0-9]{1,18}", length):
            self._refuse(HTTPStatus.LENGTH_REQUIRED, "Send a Content-Length.")
        elif int(length) > MAX_BODY_BYTES:
            self._refuse(
                HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
                f"The limit is {MAX_BODY_BYTES:,} bytes. Send shorter batches, with no camera or microphone.",
            )
        else:
            self.server.trusted[self.request] = True
            self._send(self.server.answer(self.command, rest, self.rfile.read(int(length))))

    do_POST = do_GET  # noqa: N815

    def log_message(self, format: str, *args: object) -> None:
        """A request's line holds the secret."""

    def _refuse(self, status: HTTPStatus, why: str) -> None:
        self._send(Reply(status, why.encode(), headers={"Connection": "close"}))
        # Closing with a body unread resets the connection, and the sender would not see why.
        self.connection.shutdown(socket.SHUT_WR)
        self.connection.settimeout(1)
        for _ in range(1000):
            if not self.connection.recv(65_536):
                break

    def _send(self, reply: Reply) -> None:
        self.send_response(reply.status)
        self.send_header("Content-Type", f"{reply.kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(reply.body)))
        for name, value in {**_HEADERS, **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.body)

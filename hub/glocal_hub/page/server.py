"""Serves the page's files, the status that it polls, and /metrics. No request changes anything."""

import ipaddress
import logging
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from importlib.resources import files
from pathlib import Path
from socketserver import ThreadingTCPServer
from typing import Any, Final
from urllib.parse import urlsplit

import msgspec

from glocal.errors import InputError, StateError
from glocal.wire.broker import is_loopback
from glocal_hub.status import FleetStatus, fleet_status
from glocal_hub.store import open_store

log = logging.getLogger(__name__)

LOOPBACK: Final = "127.0.0.1"
DEFAULT_ADDRESS: Final = f"{LOOPBACK}:8470"
MAX_CONNECTIONS: Final = 32

_HERE: Final = files("glocal_hub.page")
_FILES: Final = {
    "/": (_HERE / "index.html", "text/html"),
    "/base.css": (files("glocal.reports") / "templates/base.css", "text/css"),
    "/page.css": (_HERE / "page.css", "text/css"),
    "/page.js": (_HERE / "page.js", "text/javascript"),
}
_HEADERS: Final = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def parse_address(text: str) -> tuple[str, int] | None:
    """Read `[HOST:]PORT`, or `off`."""
    if text == "off":
        return None
    host, _, port = text.rpartition(":")
    if not (port.isascii() and port.isdigit() and len(port) <= 5 and int(port) <= 65535 and host.isascii()):
        raise InputError(f"--page {text!r} is not an address. Write PORT, HOST:PORT or off.")
    return host.strip("[]") or LOOPBACK, int(port)


@contextmanager
def fleet_page(state: Path, address: tuple[str, int]) -> Iterator[str | None]:
    """Yields the page's URL, or None if it cannot be served: the fleet matters more than its page."""
    server = _listen(state, *address)
    if server is None:
        yield None
        return
    host = address[0]
    url = f"http://{f'[{host}]' if ':' in host else host}:{server.server_address[1]}/"
    log.info("The fleet page is at %s", url)
    if not is_loopback(host):
        log.warning("The page has no password: whoever can reach it sees the gateways' names and health.")
    with server:
        threading.Thread(target=server.serve_forever, args=(0.1,), name="page", daemon=True).start()
        try:
            yield url
        finally:
            server.shutdown()


class _Server(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True

    def __init__(self, state: Path, host: str, port: int) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.state = state
        self.host = host
        # One reader at a time bounds the memory and the time that open tabs take from the hub.
        self.reading = threading.Lock()
        self._places = threading.Semaphore(MAX_CONNECTIONS)
        super().__init__((host, port), _Handler)

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._places.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            with suppress(OSError):  # the browser has gone
                super().finish_request(request, client_address)
        finally:
            self._places.release()


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        if not self._is_addressed_to_us():
            self._send(HTTPStatus.MISDIRECTED_REQUEST, b"Open this page by the address that the hub logs.")
        elif path in _FILES:
            file, kind = _FILES[path]
            self._send(HTTPStatus.OK, file.read_bytes(), kind)
        elif path == "/status.json":
            self._send_status(msgspec.json.encode, "application/json")
        elif path == "/metrics":
            from glocal_hub.page import metrics  # most hubs are never scraped

            self._send_status(metrics.exposition, metrics.CONTENT_TYPE)
        else:
            self._send(HTTPStatus.NOT_FOUND, b"There is no such page.")

    def log_message(self, format: str, *args: object) -> None:
        """A line for every poll would bury the hub's own log."""

    def _is_addressed_to_us(self) -> bool:
        """Another site can point its own name at this address, and then read the page through a browser."""
        try:
            host = urlsplit(f"//{self.headers.get('Host', '')}").hostname or ""
            if host not in ("localhost", self.server.host.lower()):
                ipaddress.ip_address(host)
        except ValueError:
            return False
        return True

    def _send_status(self, render: Callable[[FleetStatus], bytes], kind: str) -> None:
        try:
            with self.server.reading, open_store(self.server.state) as db:
                body = render(fleet_status(db))
        except StateError as error:
            self._send(HTTPStatus.SERVICE_UNAVAILABLE, str(error).encode())
        else:
            self._send(HTTPStatus.OK, body, kind)

    def _send(self, status: HTTPStatus, body: bytes, kind: str = "text/plain") -> None:
        self.send_response(status)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        for name, value in _HEADERS.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


def _listen(state: Path, host: str, port: int) -> _Server | None:
    """On that port, or else on any free one."""
    for choice in (port, 0):
        try:
            return _Server(state, host, choice)
        except OSError as error:
            log.warning(
                "The fleet page cannot listen on %s:%d (%s). Check --page.", host, choice, error.strerror
            )
    return None

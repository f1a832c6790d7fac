"""Serves the live page. Trying the cue is the only thing that a request can do."""

import logging
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http import HTTPStatus
from importlib.resources import files
from typing import Final

import msgspec

from glocal.errors import LinkError
from glocal_edge.page.view import view_of
from glocal_edge.service.loop import Loop
from glocal_edge.web import Address, Reply, SecretServer, new_secret, parse_address

log = logging.getLogger(__name__)

_HERE: Final = files("glocal_edge.page")
_FILES: Final = {
    "": (_HERE / "index.html", "text/html"),
    "base.css": (files("glocal") / "reports/templates/base.css", "text/css"),
    "page.css": (_HERE / "page.css", "text/css"),
    "page.js": (_HERE / "page.js", "text/javascript"),
}


def page_address(text: str) -> Address:
    """Read PORT or HOST:PORT, which get a new secret, or http://HOST:PORT/SECRET."""
    place, _, secret = text.removeprefix("http://").partition("/")
    return parse_address(f"http://{place if ':' in place else f':{place}'}/{secret or new_secret()}")


@contextmanager
def live_page(address: Address, loop: Loop) -> Iterator[None]:
    one_at_a_time = threading.Lock()  # so that many browsers cannot crowd out detection

    def answer(method: str, rest: str, _: bytes) -> Reply:
        name = rest.partition("?")[0].lstrip("/")
        if (method, name) == ("POST", "try"):
            loop.cue.try_out()
            return Reply(HTTPStatus.OK, b"OK")
        if (method, name) == ("GET", "view.json"):
            with one_at_a_time:
                return Reply(HTTPStatus.OK, msgspec.json.encode(view_of(loop)), "application/json")
        if method == "GET" and name in _FILES:
            file, kind = _FILES[name]
            return Reply(HTTPStatus.OK, file.read_bytes().replace(b"{secret}", address.secret.encode()), kind)
        return Reply(HTTPStatus.NOT_FOUND, b"There is no such page.")

    try:
        server = SecretServer(address, answer)
    except LinkError as error:
        log.error("There is no live page. %s Detection goes on.", error)
        yield
        return
    with closing(server):
        log.info("The live page is at %s/%s/", server.origin, address.secret)
        if address.host in ("0.0.0.0", "::"):
            log.info("On another device, put this one's name or IP address in place of %s.", address.host)
        yield

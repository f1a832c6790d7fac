"""Where an MQTT broker is, and how to prove who we are to it."""

import ipaddress
import os
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from glocal.errors import InputError

PASSWORD_VARIABLE = "GLOCAL_BROKER_PASSWORD"
DEFAULT_PORTS = {"mqtt": 1883, "mqtts": 8883}


@dataclass(frozen=True)
class Broker:
    """A broker's address and our credentials. One without TLS cannot be made, except on loopback."""

    host: str
    port: int
    tls: bool
    authority: str | None = field(default=None, repr=False)
    """The PEM certificates that may vouch for the broker; by default, those that the system trusts."""
    identity: Path | None = None
    """A file that holds our certificate and its key."""
    username: str | None = None
    password: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not self.tls and not is_loopback(self.host):
            raise InputError(
                f"{self.url} has no TLS, which is allowed only on loopback. "
                "Use mqtts://, or a bundle from 'glocal-hub enroll'."
            )

    @property
    def url(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'mqtts' if self.tls else 'mqtt'}://{host}:{self.port}"

    def tls_context(self) -> ssl.SSLContext | None:
        """A context that checks the broker's certificate and host name, or None without TLS."""
        if not self.tls:
            return None
        context = ssl.create_default_context(cadata=self.authority)
        # Python 3.13 turns this on. It refuses an authority with no key-usage extension, as the recipe in
        # mosquitto-tls(7) makes, and adds nothing to the checks of the chain, the dates and the host name.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if self.identity:
            # Without a password OpenSSL would ask the terminal about an encrypted key.
            context.load_cert_chain(self.identity, password="")
        return context


def is_loopback(host: str) -> bool:
    """Decided without a name look-up, whose answer could change before we connect."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def parse_broker(url: str) -> Broker:
    """Read `mqtt[s]://[USER@]HOST[:PORT]`. A user's password comes from the environment."""
    # What stands before an @ may be a password, and must not reach a log.
    shown = url if "@" not in url else f"...@{url.rpartition('@')[2]}"
    malformed = InputError(
        f"{shown!r} is not a broker's URL. Write mqtts://HOST:PORT, or mqtt://127.0.0.1:PORT on this machine."
    )
    try:
        parts = urlsplit(url)
        host, port = parts.hostname or "", parts.port
        host.encode("idna")
    except ValueError:
        raise malformed from None
    if parts.scheme not in DEFAULT_PORTS or not host or port == 0:
        raise malformed
    if parts.path.strip("/") or parts.query or parts.fragment or not host.isprintable():
        raise malformed
    if parts.password is not None:
        raise InputError(
            f"The URL {shown!r} holds a password, which other users can read in the process list. "
            f"Write mqtts://USER@HOST and set {PASSWORD_VARIABLE}, or use a bundle."
        )
    return Broker(
        host,
        port or DEFAULT_PORTS[parts.scheme],
        tls=parts.scheme == "mqtts",
        username=unquote(parts.username) if parts.username else None,
        password=os.environ.get(PASSWORD_VARIABLE) if parts.username else None,
    )

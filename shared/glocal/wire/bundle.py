"""The one file that lets a gateway join a fleet.

A bundle is TOML. OpenSSL skips what stands between PEM blocks, so it reads the certificate and its key
straight from the bundle, and the key is never copied to a temporary file.
"""

import base64
import json
import shlex
import ssl
import stat
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from glocal.errors import InputError
from glocal.wire.broker import Broker, parse_broker

FORMAT = 1
MAX_BUNDLE_BYTES = 1_000_000


@dataclass(frozen=True)
class Bundle:
    name: str
    broker: Broker
    hub_key: Ed25519PublicKey
    """Verifies the hub's models."""


class _Header(msgspec.Struct):
    format: int


class BundleFile(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """A bundle's fields, in the order in which they are written."""

    format: int = FORMAT
    name: str
    broker: str
    hub_key: bytes
    identity: str | None = None
    """A PEM certificate and its key. OpenSSL takes the file's first certificate for ours."""
    authority: str | None = None
    username: str | None = None
    password: str | None = None

    def to_bytes(self) -> bytes:
        fields = msgspec.structs.asdict(self) | {"hub_key": base64.b64encode(self.hub_key).decode()}
        lines = ["# A Glocal bundle. It holds a secret: let only its owner read it."]
        for key, value in fields.items():
            if value is not None:
                is_pem = key in ("identity", "authority")
                text = f"'''\n{value}'''" if is_pem else json.dumps(value, ensure_ascii=False)
                lines.append(f"{key} = {text}")
        return "\n".join([*lines, ""]).encode()


def read_bundle(path: Path) -> Bundle:
    """Read a bundle and check all of it, so that a damaged one fails here and not on connecting."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BUNDLE_BYTES + 1)
    except OSError as error:
        raise InputError(
            f"Cannot read the bundle {path} ({error.strerror}). 'glocal-hub enroll NAME' writes one."
        ) from None
    try:
        bundle = _decode(data, path)
    except InputError:
        raise
    except (msgspec.DecodeError, ValueError, TypeError, RecursionError, ssl.SSLError) as error:
        # A parser's own words could quote the secret.
        cause = "its key or a certificate" if isinstance(error, ssl.SSLError) else "its text"
        raise InputError(
            f"{path} is not a whole Glocal bundle: {cause} cannot be read. "
            "Copy the file that 'glocal-hub enroll' wrote again."
        ) from None
    if path.stat().st_mode & (stat.S_IROTH | stat.S_IWOTH):
        raise InputError(
            f"The bundle {path} holds a secret, but every user of this machine can open it. "
            f"Run: chmod 600 {shlex.quote(str(path))}"
        )
    return bundle


def _decode(data: bytes, path: Path) -> Bundle:
    if len(data) > MAX_BUNDLE_BYTES:
        raise InputError(f"{path} is over {MAX_BUNDLE_BYTES:,} bytes, so it is not a bundle. Check the path.")
    text = data.decode("utf-8-sig")
    if (version := msgspec.toml.decode(text, type=_Header).format) > FORMAT:
        raise InputError(f"The bundle {path} has format {version}, newer than {FORMAT}. Upgrade Glocal.")
    fields = msgspec.toml.decode(text, type=BundleFile)
    # Both kinds end in a field that they need, so that a copy cut short is never taken for a whole one.
    if not (fields.password or (fields.identity and fields.authority)):
        raise ValueError("no credentials")
    broker = replace(
        parse_broker(fields.broker),
        authority=fields.authority,
        identity=path.resolve() if fields.identity else None,
        username=fields.username,
        password=fields.password,
    )
    broker.tls_context()
    return Bundle(fields.name, broker, Ed25519PublicKey.from_public_bytes(fields.hub_key))

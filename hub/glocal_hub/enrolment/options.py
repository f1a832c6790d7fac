"""The command-line options that `init`, `enroll` and `renew` share, and what those commands print."""

import re
import shlex
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import BinaryIO

import click
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from glocal.errors import InputError
from glocal.wire.broker import Broker, parse_broker
from glocal.wire.bundle import MAX_BUNDLE_BYTES
from glocal_hub.enrolment.members import Login

MAX_PASSWORD_BYTES = 4096

host_option = click.option(
    "--host", help="The name or address by which gateways reach this machine. Opens the port to the network."
)
port_option = click.option("--port", type=click.IntRange(1, 65535), help="The broker's port.")
username_option = click.option("--username", help="The account on a site's broker, if not the holder's name.")
password_option = click.option(
    "--password-file", type=click.File("rb"), help="That account's password; - reads it from stdin."
)
authority_option = click.option(
    "--ca-file",
    type=click.File("rb"),
    help="The authority of a site's broker, if the system does not trust it.",
)
out_option = click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), help="The bundle.  [default: NAME.bundle]"
)


def read_login(username: str | None, password_file: BinaryIO | None) -> Login | None:
    if password_file is None:
        if username:
            raise click.UsageError("--username needs --password-file.")
        return None
    data = password_file.read(MAX_PASSWORD_BYTES + 1)
    password = data.decode("utf-8-sig", errors="surrogateescape").rstrip("\r\n")
    if not password or not password.isprintable() or len(data) > MAX_PASSWORD_BYTES:
        raise InputError("--password-file must hold the password alone, as one line of UTF-8 text.")
    if username and not username.isprintable():
        raise InputError(f"The user name {username!r} holds a control character. Type it again.")
    return Login(username, password)


def moved(broker: Broker, host: str | None, port: int | None) -> Broker:
    """The broker at another host or port, checked as a gateway will check it."""
    if host is not None and (
        host in ("0.0.0.0", "::") or not re.fullmatch(r"[\w.-]+|[\da-fA-F]*:.*:[\da-fA-F]*", host)
    ):
        raise InputError(
            f"Gateways cannot connect to {host!r}. Give --host this machine's name or address alone, "
            "such as hub.example.org."
        )
    return parse_broker(replace(broker, host=host or broker.host, port=port or broker.port).url)


def trusting(broker: Broker, ca_file: BinaryIO | None) -> Broker:
    """The broker, vouched for by the file's certificates. Nothing else in that file gets into a bundle."""
    if ca_file is None:
        return broker
    data = ca_file.read(MAX_BUNDLE_BYTES // 2)
    try:
        is_pem = b"-----BEGIN" in data
        found = x509.load_pem_x509_certificates(data) if is_pem else [x509.load_der_x509_certificate(data)]
    except ValueError:
        raise InputError(
            "--ca-file holds no certificate. Ask the site for its authority's PEM file."
        ) from None
    return replace(broker, authority=b"".join(each.public_bytes(Encoding.PEM) for each in found).decode())


def quoted(path: Path) -> str:
    return shlex.quote(str(path))


def validity(expires: date | None) -> str:
    return f", valid until {expires}" if expires else ""


def bundle_written(name: str, out: Path, expires: date | None) -> str:
    return (
        f"Wrote {out} for {name}{validity(expires)}. It holds a secret: move it to the device, "
        f"keep no copy, and run there:\n  glocal-edge run --bundle {quoted(Path(out.name))} --state DIR"
    )

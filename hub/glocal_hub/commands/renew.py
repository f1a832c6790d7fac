"""`glocal-hub renew`"""

from pathlib import Path
from typing import BinaryIO

import click

from glocal.wire.broker import parse_broker
from glocal_hub.enrolment import members, options, records
from glocal_hub.options import state_option


@click.command("renew")
@click.argument("name", required=False)
@state_option
@options.out_option
@options.host_option
@options.port_option
@options.username_option
@options.password_option
@options.authority_option
def command(
    name: str | None,
    state: Path,
    out: Path | None,
    host: str | None,
    port: int | None,
    username: str | None,
    password_file: BinaryIO | None,
    ca_file: BinaryIO | None,
) -> None:
    """Write a new bundle for gateway NAME or, with no name, renew the hub and its broker.

    With no name it also writes the broker's configuration again, as a folder that has moved needs.

    \b
    Example:
      glocal-hub renew --state hub
      glocal-hub renew P01 --state hub
    """
    login = options.read_login(username, password_file)
    if name is not None:
        if host or port or ca_file:
            raise click.UsageError("--host, --port and --ca-file are the whole fleet's. Leave out NAME.")
        out = out or Path(f"{name}.bundle")
        click.echo(options.bundle_written(name, out, members.renew(state, name, out, login)))
        return

    known = records.read_setup(state)
    if out:
        raise click.UsageError("--out is for a gateway's bundle. Give its NAME.")
    if ca_file and known.own_broker:
        raise click.UsageError("--ca-file is for a site's broker, and this fleet has its own authority.")
    broker = options.trusting(options.moved(parse_broker(known.broker), host, port), ca_file)
    expires = members.renew_hub(state, broker, login)
    restart = "Mosquitto and the hub" if known.own_broker else "the hub"
    click.echo(f"Renewed the hub for {broker.url}{options.validity(expires)}. Restart {restart}.")
    if (broker.url != known.broker or ca_file) and records.enrolled_names(state):
        click.echo(
            f"Each gateway now needs a new bundle: glocal-hub renew NAME --state {options.quoted(state)}"
        )

"""`glocal-hub enroll`"""

from pathlib import Path
from typing import BinaryIO

import click

from glocal_hub import sites
from glocal_hub.enrolment import members, options, records
from glocal_hub.options import state_option
from glocal_hub.store import open_store


@click.command("enroll")
@click.argument("name")
@state_option
@click.option("--site", help="The wearer's hospital or study centre. Each gets a model of its own.")
@options.out_option
@options.username_option
@options.password_option
def command(
    name: str,
    state: Path,
    site: str | None,
    out: Path | None,
    username: str | None,
    password_file: BinaryIO | None,
) -> None:
    """Write the bundle that lets one gateway join. Neither hub nor broker needs a restart.

    The broker and the hub see NAME, so use a study code and not the wearer's name.

    \b
    Example:
      glocal-hub enroll P01 --state hub
      glocal-hub enroll P02 --site Leuven --state hub
    """
    out = out or Path(f"{name}.bundle")
    login = options.read_login(username, password_file)
    if site is None:
        expires = members.enroll(state, name, out, login)
    else:
        records.read_setup(state)
        records.require_owner(state)
        # Neither happens unless both do.
        with open_store(state, create=True) as db, db.transaction():
            sites.assign(db, name, sites.spelling(db, site))
            expires = members.enroll(state, name, out, login)
    click.echo(options.bundle_written(name, out, expires))

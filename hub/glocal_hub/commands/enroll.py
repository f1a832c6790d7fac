"""`glocal-hub enroll`"""

from pathlib import Path
from typing import BinaryIO

import click

from glocal_hub.enrolment import members, options
from glocal_hub.options import state_option


@click.command("enroll")
@click.argument("name")
@state_option
@options.out_option
@options.username_option
@options.password_option
def command(
    name: str, state: Path, out: Path | None, username: str | None, password_file: BinaryIO | None
) -> None:
    """Write the bundle that lets one gateway join. Neither hub nor broker needs a restart.

    The broker and the hub see NAME, so use a study code and not the wearer's name.

    \b
    Example:
      glocal-hub enroll P01 --state hub
    """
    out = out or Path(f"{name}.bundle")
    expires = members.enroll(state, name, out, options.read_login(username, password_file))
    click.echo(options.bundle_written(name, out, expires))

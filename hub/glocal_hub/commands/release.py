"""`glocal-hub release`"""

from pathlib import Path

import click

from glocal.wire.signing import read_signing_key
from glocal_hub import holds
from glocal_hub.announcement import await_publication
from glocal_hub.options import state_option
from glocal_hub.store import open_store


@click.command("release")
@state_option
def command(state: Path) -> None:
    """End a hold: release the newest model, and each new one from now on.

    \b
    Example:
      glocal-hub release --state hub
    """
    with open_store(state) as db:
        holds.release(db, read_signing_key(state))
        click.echo(f"There is no hold now. {await_publication(db)}")

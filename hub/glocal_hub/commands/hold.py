"""`glocal-hub hold`"""

from contextlib import suppress
from pathlib import Path

import click

from glocal.errors import LinkError
from glocal.wire.signing import read_signing_key
from glocal_hub import holds
from glocal_hub.announcement import await_publication, describe
from glocal_hub.options import state_option
from glocal_hub.store import open_store, standing


@click.command("hold")
@state_option
def command(state: Path) -> None:
    """Keep the fleet on its models, and stage new ones until `glocal-hub release`.

    Only a withdrawal by one of a model's contributors replaces that model.

    \b
    Example:
      glocal-hub hold --state hub
    """
    with open_store(state) as db:
        holds.hold(db, read_signing_key(state))
        click.echo(
            f"Holding {describe(standing(db).released)}. New models are staged until 'glocal-hub release'."
        )
        if not standing(db).broker_problem:
            with suppress(LinkError):  # the hold stands, and the fleet hears of it later
                await_publication(db)

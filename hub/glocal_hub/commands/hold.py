"""`glocal-hub hold`"""

from pathlib import Path

import click

from glocal_hub import releases
from glocal_hub.options import state_option
from glocal_hub.store import open_store, standing


@click.command("hold")
@state_option
def command(state: Path) -> None:
    """Keep the fleet on its model, and stage new ones until `glocal-hub release`.

    Only a withdrawal by one of that model's contributors replaces it.

    \b
    Example:
      glocal-hub hold --state hub
    """
    with open_store(state) as db:
        releases.hold(db)
        version = standing(db).version
    held = f"Holding model {version}." if version else "Holding, with no model released."
    click.echo(f"{held} New models are staged until 'glocal-hub release'.")

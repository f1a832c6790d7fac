"""`glocal-hub rollback`"""

from pathlib import Path

import click

from glocal.wire.signing import read_signing_key
from glocal_hub import holds, sites
from glocal_hub.announcement import await_publication
from glocal_hub.options import state_option
from glocal_hub.store import open_store


@click.command("rollback")
@click.argument("model", metavar="[VERSION]", required=False)
@state_option
@click.option("--site", help="Move only this site. The others are held where they are.")
def command(model: str | None, state: Path, site: str | None) -> None:
    """Return the fleet to a model and hold it there.

    VERSION is one that `glocal-hub models` lists, or its start. By default it is the models that the fleet
    had before these. A site's model moves only that site; the whole fleet's moves every site to its model
    of that time.

    \b
    Example:
      glocal-hub rollback 3fa9 --state hub
    """
    with open_store(state) as db:
        holds.roll_back(db, read_signing_key(state), model, None if site is None else sites.find(db, site))
        click.echo(f"{await_publication(db)} It is held until 'glocal-hub release'.")

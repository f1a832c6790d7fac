"""`glocal-hub trust`"""

from pathlib import Path

import click

from glocal.wire.topics import check_name
from glocal_hub import sites
from glocal_hub.options import state_option
from glocal_hub.store import open_store


@click.command("trust")
@click.argument("name")
@state_option
@click.option("--off", is_flag=True, help="Let screening judge this wearer again.")
def command(name: str, state: Path, off: bool) -> None:
    """Overrule screening: train on this wearer's vectors even if they look faulty.

    Check their labels and sensors first. A model that validation shows to be broken is still not released.

    \b
    Example:
      glocal-hub trust P07 --state hub
    """
    with open_store(state) as db:
        sites.trust(db, check_name(name), not off)
    verdict = "judges" if off else "never leaves out"
    click.echo(f"From the next training on, screening {verdict} {name}.")

"""`glocal-hub revoke`"""

from pathlib import Path

import click

from glocal.wire.broker import parse_broker
from glocal_hub.enrolment import members, mosquitto, options, records
from glocal_hub.options import state_option


@click.command("revoke")
@click.argument("name")
@state_option
@click.option("--force", is_flag=True, help="Revoke a name that this folder has no record of.")
def command(name: str, state: Path, force: bool) -> None:
    """Shut a gateway out at once and for good, even while it is connected.

    What it has sent stays in the model until `glocal-hub forget`.

    \b
    Example:
      glocal-hub revoke P01 --state hub
    """
    members.revoke(state, name, force)
    known = records.read_setup(state)
    if not known.own_broker:
        effect = (
            f"The hub ignores it, but it can read new models until you close its account on {known.broker}."
        )
    elif mosquitto.reload(state, parse_broker(known.broker)):
        effect = "It can no longer send or receive."
    else:
        effect = "The broker is not running, and will refuse it when it starts."
    click.echo(f"Revoked {name}. {effect}")
    click.echo(f"To withdraw what it has sent: glocal-hub forget {name} --state {options.quoted(state)}")

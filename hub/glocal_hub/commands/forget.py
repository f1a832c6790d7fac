"""`glocal-hub forget`"""

import sys
from pathlib import Path

import click

from glocal.errors import InputError
from glocal.programs.database import Database
from glocal.programs.folders import is_served
from glocal.wire.signing import read_signing_key
from glocal.wire.topics import check_name
from glocal_hub import adoption, withdrawal
from glocal_hub.announcement import await_publication
from glocal_hub.options import state_option
from glocal_hub.status import fleet_status
from glocal_hub.store import open_store, standing


@click.command("forget")
@click.argument("name")
@state_option
@click.option("--yes", is_flag=True, help="Do not ask first at a terminal.")
def command(name: str, state: Path, yes: bool) -> None:
    """Withdraw a wearer: erase their contribution and every model that it shaped.

    This overrides holds and pins, and cannot be undone: the name can never contribute again. The recordings
    on the device stay there until `glocal-edge forget`.

    \b
    Example:
      glocal-hub forget P01 --state hub
    """
    with open_store(state) as db:
        key = read_signing_key(state)
        if withdrawal.progress(db, key, check_name(name)) is None:
            _confirm(db, name, ask=not yes and sys.stdin.isatty())
            withdrawal.withdraw(db, key, name)
        if is_served(state):
            await_publication(db)
        while standing(db).is_recalling:  # no hub is running to do the rest
            from glocal_hub.training import retrain

            adoption.adopt(db, key, retrain(db))
        withdrawal.finish(db)
        click.echo(
            f"Erased the contribution of {name} and every model that it shaped. {await_publication(db)}"
        )


def _confirm(db: Database, name: str, ask: bool) -> None:
    if all(gateway.name != name for gateway in fleet_status(db).gateways):
        raise InputError(f"The hub knows no gateway {name}. 'glocal-hub status' lists the names.")
    if ask:
        click.confirm(f"Withdraw {name} for good?", abort=True, err=True)

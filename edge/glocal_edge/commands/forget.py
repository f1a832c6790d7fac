"""`glocal-edge forget`"""

import sys

import click

from glocal.errors import LinkError, StateError
from glocal.programs.console import json_option, print_result
from glocal.programs.database import Database, UnwritableError
from glocal.programs.folders import is_served
from glocal.programs.salvage import Salvage
from glocal_edge.config import LINK_FLAGS, Config, config_options
from glocal_edge.hub_link import read_link, round_trip
from glocal_edge.store.exchange import read_exchange
from glocal_edge.store.folder import forget, open_or_salvage, open_store
from glocal_edge.store.wearer import read_wearer

_LATER = "Keep the folder: the hub is told when `run` or `forget` next reaches it."
_NO_HUB = "This folder names no hub, so nobody was withdrawn from one."
_NAME_LOST = (
    "The folder was too damaged to tell its name at a hub, so nobody was withdrawn. "
    "If it used one, run `glocal-hub forget NAME` there."
)


@click.command("forget")
@config_options(*LINK_FLAGS)
@click.option("--yes", is_flag=True, help="Do not ask first at a terminal.")
@json_option
def command(config: Config, yes: bool, as_json: bool) -> None:
    """Erase the wearer's recordings, labels, episodes and models, and withdraw their contribution.

    This cannot be undone. It works beside the service, and offline: the hub is then told later. Only the
    name under which this folder has used its hub is withdrawn.

    \b
    Example:
      glocal-edge forget --state wearer --bundle p01.bundle
    """
    with open_or_salvage(config.folder, _identity) as (db, (name, forgotten)):
        name_is_lost = isinstance(db, Salvage) and "exchange" not in db.salvaged
        if config.has_link and name:
            _check_identity(db, config)
        if sys.stdin.isatty() and not (yes or forgotten):
            whom = f"withdraw {name} from the hub" if name else "withdraw nobody from a hub"
            click.confirm(f"Erase all data in {config.folder}, and {whom}, for good?", abort=True, err=True)
        forget(db)

    if name:
        pending, outcome = _withdraw(config)
    else:
        pending, outcome = name_is_lost, _NAME_LOST if name_is_lost else _NO_HUB
    result = {"erased": True, "withdrawal_pending": pending}
    print_result(result, f"The wearer's data is erased from {config.folder}.\n{outcome}", as_json)


def _identity(db: Database) -> tuple[str | None, bool]:
    """The name that the folder has used at its hub, and whether it is erased already."""
    return read_exchange(db).name, read_wearer(db).forgotten


def _withdraw(config: Config) -> tuple[bool, str]:
    """Whether the hub has still to be told, and the outcome in words."""
    served = is_served(config.folder)
    problem = "The running service has no link to it." if served else "No hub is configured here."
    with open_store(config.folder) as db:
        try:
            round_trip(db, config)
        except (LinkError, UnwritableError) as error:
            problem = str(error)
        exchange = read_exchange(db)
    if exchange.withdrawn:
        return False, f"The hub has erased the contribution of {exchange.name}."
    return True, f"The hub has not been told yet. {problem} {_LATER}"


def _check_identity(db: Database, config: Config) -> None:
    """Either the folder or the bundle is the wrong one, so neither wearer may be erased."""
    link, known = read_link(config), read_exchange(db)
    if link.name not in ("", known.name):
        given = f"not {link.name}'s"
    elif link.hub_key.public_bytes_raw() != known.hub_key:
        given = "at another hub"
    else:
        return
    raise StateError(
        f"{config.folder} is {known.name}'s, {given}, so nothing was erased or withdrawn. "
        "Check --state, and give the bundle that this folder has used."
    )

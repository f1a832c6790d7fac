"""`glocal-edge forget`"""

import sys

import click

from glocal.errors import LinkError, StateError
from glocal.programs.console import json_option, print_result
from glocal.programs.database import Database, UnwritableError
from glocal_edge.config import LINK_FLAGS, Config, config_options
from glocal_edge.hub_link import read_link, round_trip
from glocal_edge.store.exchange import read_exchange
from glocal_edge.store.folder import forget, open_store
from glocal_edge.store.wearer import read_wearer

_LATER = "Keep the folder: the hub is told when `run` or `forget` next reaches it."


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
    with open_store(config.folder) as db:
        name = read_exchange(db).name
        if config.has_link and name:
            _check_identity(db, config)
        if sys.stdin.isatty() and not (yes or read_wearer(db).forgotten):
            whose = f"and withdraw {name} from the hub" if name else "which has never used a hub"
            click.confirm(f"Erase all data in {config.folder}, {whose}, for good?", abort=True, err=True)
        forget(db)
        problem = "No hub is configured here."
        try:
            if read_exchange(db).name:
                round_trip(db, config)
        except (LinkError, UnwritableError) as error:
            problem = str(error)
        exchange = read_exchange(db)

    if exchange.withdrawn:
        outcome = f"The hub has erased the contribution of {exchange.name}."
    elif exchange.name is None:
        outcome = "This folder never used a hub, so nobody was withdrawn from one."
    else:
        outcome = f"The hub has not been told yet. {problem} {_LATER}"
    result = {"erased": True, "withdrawal_pending": exchange.name is not None and not exchange.withdrawn}
    print_result(result, f"The wearer's data is erased from {config.folder}.\n{outcome}", as_json)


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

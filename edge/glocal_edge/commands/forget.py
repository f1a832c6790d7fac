"""`glocal-edge forget`"""

import sys

import click

from glocal.errors import LinkError
from glocal.programs.console import json_option, print_result
from glocal_edge.config import LINK_FLAGS, Config, config_options
from glocal_edge.hub_link import read_link, round_trip
from glocal_edge.store.erasure import forget
from glocal_edge.store.exchange import claim_name, read_exchange
from glocal_edge.store.folder import open_store
from glocal_edge.store.wearer import read_wearer

_LATER = "Keep the folder: the hub is told when `run` or `forget` next reaches it."


@click.command("forget")
@config_options(*LINK_FLAGS)
@click.option("--yes", is_flag=True, help="Do not ask first at a terminal.")
@json_option
def command(config: Config, yes: bool, as_json: bool) -> None:
    """Erase the wearer's recordings, labels, episodes and models, and withdraw their contribution.

    This cannot be undone. It works beside the service, and offline: the hub is then told later.

    \b
    Example:
      glocal-edge forget --state wearer --bundle p01.bundle
    """
    with open_store(config.folder) as db:
        if config.has_link:
            link = read_link(config)  # a wrong bundle stops us before anything is erased
            claim_name(db, link.name, link.hub_key.public_bytes_raw())
        if sys.stdin.isatty() and not (yes or read_wearer(db).forgotten):
            click.confirm(
                f"Erase all of the wearer's data in {config.folder}, for good?", abort=True, err=True
            )
        forget(db)
        try:
            round_trip(db, config)
            problem = "No hub is configured here."
        except LinkError as error:
            problem = str(error)
        exchange = read_exchange(db)

    if exchange.withdrawn:
        outcome = f"The hub has erased the contribution of {exchange.name}."
    elif exchange.name is None:
        outcome = "This folder never used a hub, so there is nothing to withdraw."
    else:
        outcome = f"The hub has not been told yet. {problem} {_LATER}"
    result = {"erased": True, "withdrawal_pending": exchange.name is not None and not exchange.withdrawn}
    print_result(result, f"The wearer's data is erased from {config.folder}.\n{outcome}", as_json)

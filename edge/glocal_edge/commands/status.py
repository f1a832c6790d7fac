"""`glocal-edge status`"""

import click
import msgspec

from glocal.programs.console import json_option, print_result
from glocal_edge.config import Config, config_options
from glocal_edge.status import describe_status, read_status
from glocal_edge.store.folder import open_store


@click.command("status")
@config_options()
@json_option
def command(config: Config, as_json: bool) -> None:
    """Show the service, the model, the outbox, the store, and its recordings and sync marks.

    \b
    Example:
      glocal-edge status --state wearer
    """
    with open_store(config.folder) as db:
        status = read_status(db)
    print_result(msgspec.to_builtins(status), describe_status(status), as_json)

"""`glocal-edge doctor`"""

import sys
from dataclasses import asdict

import click

from glocal.programs.console import json_option, print_result, table
from glocal_edge.checks import run_checks
from glocal_edge.config import LINK_FLAGS, Config, config_options


@click.command("doctor")
@config_options("input", *LINK_FLAGS)
@json_option
def command(config: Config, as_json: bool) -> None:
    """Check the sensors, the pins, every stored block, the clock, a round trip to the hub, and the model.

    Beside the service it asks the service, and takes neither its sensor nor its broker session. Exits with
    1 if a check fails.

    \b
    Example:
      glocal-edge doctor --config gateway.toml
    """
    checks = list(run_checks(config))
    healthy = all(check.verdict != "failed" for check in checks)
    text = table((check.name, check.verdict, check.detail) for check in checks)
    print_result({"healthy": healthy, "checks": list(map(asdict, checks))}, text, as_json)
    sys.exit(0 if healthy else 1)

"""`glocal-edge pin`"""

from dataclasses import asdict

import click

from glocal.errors import StateError
from glocal.programs.console import json_option, print_result
from glocal.programs.folders import is_served
from glocal_edge.config import Config, config_options
from glocal_edge.learning.retrain import retrain
from glocal_edge.store.folder import open_store
from glocal_edge.store.models import pin, unpin
from glocal_edge.store.wearer import read_wearer, require_present
from glocal_edge.summary import describe_model, summarise_model


@click.command("pin")
@config_options("sensitivity")
@click.option("--off", is_flag=True, help="Follow the newest model and labels again.")
@json_option
def command(config: Config, off: bool, as_json: bool) -> None:
    """Fix the wearer's model, correction and sensitivity, as a trial needs.

    The gateway goes on learning and uploading. Only --off ends a pin, or the withdrawal of a wearer who
    shaped the model.

    \b
    Example:
      glocal-edge pin --state wearer
      glocal-edge pin --state wearer --off
    """
    with open_store(config.folder) as db:
        present = require_present(db).sensitivity
        if off:
            unpin(db)
            retrain(db)
        elif config.sensitivity not in (None, present) and is_served(config.folder):
            raise StateError(
                f"The service is running at sensitivity {present}, not {config.sensitivity}. "
                "Stop it, pin, and start it again."
            )
        else:
            pin(db, present if config.sensitivity is None else config.sensitivity)
        model, sensitivity = summarise_model(db), read_wearer(db).sensitivity
    result = {"model": model and asdict(model), "sensitivity": sensitivity}
    print_result(result, f"Sensitivity {sensitivity}, model {describe_model(model)}.", as_json)

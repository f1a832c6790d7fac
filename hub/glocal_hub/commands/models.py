"""`glocal-hub models`"""

from pathlib import Path

import click
import msgspec

from glocal.errors import StateError
from glocal.programs.console import json_option, print_result, table
from glocal.programs.database import Database
from glocal_hub import history
from glocal_hub.options import state_option
from glocal_hub.status import ModelStatus, model_statuses
from glocal_hub.store import open_store

NAMES_SHOWN = 8


@click.command("models")
@state_option
@json_option
def command(state: Path, as_json: bool) -> None:
    """List the models that the hub keeps, newest first, with their contributors.

    \b
    Example:
      glocal-hub models --state hub
    """
    with open_store(state) as db, db.transaction(write=False):
        models = [(model, _contributors(db, model)) for model in model_statuses(db)]
    header = ("version", "for", "stage", "trained", "bytes", "validation AUC", "contributors")
    print_result(
        {"models": [msgspec.to_builtins(model) | {"contributors": names} for model, names in models]},
        table([header, *(_row(*pair) for pair in models)]) if models else "The hub has trained no model yet.",
        as_json,
    )


def _contributors(db: Database, model: ModelStatus) -> list[str]:
    try:
        return history.contributors(db, model.version)
    except StateError:  # the row says that it is damaged
        return []


def _row(model: ModelStatus, names: list[str]) -> tuple[object, ...]:
    more = f" and {len(names) - NAMES_SHOWN:,} more (see --json)" if len(names) > NAMES_SHOWN else ""
    auc = "-" if model.validation_auc is None else f"{model.validation_auc:.3f}"
    return (
        model.version,
        model.site or "the fleet",
        model.stage + (", damaged" if model.damaged else ""),
        model.trained,
        model.size_bytes,
        auc,
        ", ".join(names[:NAMES_SHOWN]) + more or "unknown",
    )

"""`glocal-hub export`"""

from pathlib import Path

import click

from glocal.errors import StateError
from glocal.models.runtime import write_onnx
from glocal_hub import history
from glocal_hub.options import state_option
from glocal_hub.store import open_store, standing


@click.command("export")
@state_option
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), required=True, help="The ONNX file to write."
)
@click.option("--model", metavar="VERSION", help="A version or its start.  [default: the released model]")
def command(state: Path, out: Path, model: str | None) -> None:
    """Write a model as an ONNX file. A later withdrawal cannot reach that copy.

    \b
    Example:
      glocal-hub export --state hub --out model.onnx
    """
    with open_store(state) as db, db.transaction(write=False):
        version = standing(db).version if model is None else history.find(db, model)
        if version is None:
            raise StateError(
                "The hub has released no model. 'glocal-hub status' says what it is waiting for."
            )
        onnx = history.onnx(db, version)
    write_onnx(out, onnx)
    click.echo(f"Wrote model {version} to {out} ({len(onnx):,} bytes).")

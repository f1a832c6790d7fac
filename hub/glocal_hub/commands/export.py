"""`glocal-hub export`"""

from pathlib import Path

import click

from glocal.errors import StateError
from glocal.models.runtime import write_onnx
from glocal_hub import history, sites
from glocal_hub.options import state_option
from glocal_hub.store import model_for, open_store, standing


@click.command("export")
@state_option
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), required=True, help="The ONNX file to write."
)
@click.option("--model", metavar="VERSION", help="A version or its start.  [default: the released model]")
@click.option("--site", help="The model that is released for this site.  [default: the whole fleet's]")
def command(state: Path, out: Path, model: str | None, site: str | None) -> None:
    """Write a model as an ONNX file. A later withdrawal cannot reach that copy.

    \b
    Example:
      glocal-hub export --state hub --out model.onnx
    """
    if model is not None and site is not None:
        raise click.UsageError("Give --model or --site, not both.")
    with open_store(state) as db, db.transaction(write=False):
        released, site = standing(db).released, None if site is None else sites.find(db, site)
        version = model_for(released, site) if model is None else history.find(db, model)
        if version is None:
            raise StateError(
                "The hub has released no model. 'glocal-hub status' says what it is waiting for."
            )
        onnx, trained_for = history.onnx(db, version), history.trained_for(db, released)
    write_onnx(out, onnx)
    click.echo(f"Wrote model {version} to {out} ({len(onnx):,} bytes).")
    if site is not None and trained_for.get(site) != site:
        click.echo(f"It was trained for {trained_for.get(site) or 'the whole fleet'}, not for {site} alone.")
    elif model is None and site is None and set(released.values()) != {version}:
        click.echo("It is the whole fleet's. Sites have models of their own, which --site writes.")

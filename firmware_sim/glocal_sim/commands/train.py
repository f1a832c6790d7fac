"""`glocal-sim train`"""

from pathlib import Path

import click

from glocal.methods import METHODS
from glocal.models.export import export_onnx
from glocal.models.runtime import write_onnx
from glocal.programs.console import json_option, print_result, table
from glocal.recordings import Recording
from glocal.training.pool import train_pool
from glocal_sim.evaluation.contenders import CONTENDERS
from glocal_sim.evaluation.run import shares_of
from glocal_sim.options import data_argument, jobs_option, method_option


@click.command("train")
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), required=True, help="The ONNX file to write."
)
@method_option
@jobs_option
@json_option
@data_argument
def command(recordings: list[Recording], out: Path, method: str, jobs: int | None, as_json: bool) -> None:
    """Train as one gateway a patient and the hub would, with no broker.

    DATA is recordings, folders, Daphnet's zip or a study's manifest.

    \b
    Example:
      glocal-sim train study/ --out model.onnx
    """
    pool = shares_of(recordings, CONTENDERS[method], jobs or -1)
    fit = train_pool(pool, METHODS[method])
    model = export_onnx(fit.model)
    write_onnx(out, model)

    left_out = {
        name: "too little labelled time with a working sensor" for name in pool if not len(pool[name])
    }
    left_out |= fit.suspects
    info = fit.model.info
    result = {
        "version": info.version,
        "model_bytes": len(model),
        "sensors": info.sensors,
        "contributors": fit.contributors,
        "left_out": left_out,
        "uplink_bytes": CONTENDERS[method].uplink_bytes(pool),
    }
    rows = [
        ("Model", f"{out}, version {info.version}, {len(model):,} bytes"),
        ("Sensors", ", ".join(info.sensors)),
        ("Contributors", ", ".join(fit.contributors)),
        *(("Left out", f"{name}: {reason}") for name, reason in left_out.items()),
    ]
    print_result(result, table(rows), as_json)

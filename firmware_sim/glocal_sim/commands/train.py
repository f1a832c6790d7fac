"""`glocal-sim train`"""

import logging
from collections.abc import Callable, Iterable
from pathlib import Path

import click
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from glocal.methods import METHODS
from glocal.methods.contribution import Contribution
from glocal.models.export import export_onnx
from glocal.models.runtime import write_onnx
from glocal.programs.console import json_option, print_result, progress, table
from glocal.recordings import Recording
from glocal.study import Patient, train_study
from glocal.wire.vectors import pack_contribution
from glocal_sim.options import data_argument, jobs_option, method_option

log = logging.getLogger(__name__)


@click.command("train")
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), required=True, help="The ONNX file to write."
)
@click.option("--site", help="Train the model of this site, from the manifest's site column.")
@method_option
@jobs_option
@json_option
@data_argument
def command(
    recordings: list[Recording], out: Path, site: str | None, method: str, jobs: int | None, as_json: bool
) -> None:
    """Train as one gateway a patient and the hub would, with no broker.

    DATA is recordings, folders, Daphnet's zip or a study's manifest.

    \b
    Example:
      glocal-sim train study/ --out model.onnx
    """

    def in_parallel(
        work: Callable[[Patient], Contribution], patients: list[Patient]
    ) -> Iterable[Contribution]:
        workers = Parallel((jobs or -1) if len(patients) > 1 else 1, return_as="generator")
        return progress(workers(map(delayed(work), patients)), "Reading", total=len(patients))

    with threadpool_limits(1):
        trained = train_study(recordings, METHODS[method], site, in_parallel)
    fit, left_out = trained.fit, trained.left_out
    model = export_onnx(fit.model)
    write_onnx(out, model)
    for advice in trained.advice:
        log.warning("%s", advice)

    info = fit.model.info
    result = {
        "version": info.version,
        "model_bytes": len(model),
        "sensors": info.sensors,
        "contributors": fit.contributors,
        "left_out": left_out,
        "uplink_bytes": {
            name: len(pack_contribution(own, METHODS[method])) for name, own in trained.pool.items()
        },
        "site": site,
        "borrowed": fit.borrowed,
    }
    rows = [
        ("Model", f"{out}, version {info.version}, {len(model):,} bytes"),
        ("Sensors", ", ".join(info.sensors)),
        *([("Site", f"{site}; the other sites together weigh {fit.borrowed:.0%} as much")] if site else []),
        ("Contributors", ", ".join(fit.contributors)),
        *(("Left out", f"{name}: {reason}") for name, reason in left_out.items()),
    ]
    print_result(result, table(rows), as_json)

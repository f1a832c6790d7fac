"""`glocal-sim demo`"""

import logging
import signal
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from glocal.methods import METHODS
from glocal.models.runtime import write_onnx
from glocal.programs.console import json_option, print_result
from glocal.recordings import ReadOptions, Recording, describe_patients, find_recordings
from glocal.recordings.labels import Tiers, tier_options
from glocal.recordings.options import read_options
from glocal_sim.daphnet import CREDIT, stored_daphnet
from glocal_sim.demo.loop import run_demo
from glocal_sim.demo.results import describe, summarise
from glocal_sim.options import jobs_option, method_option
from glocal_sim.reports.demo import demo_study
from glocal_sim.reports.page import write_study
from glocal_sim.synthetic import synthetic_wearer, write_recording

log = logging.getLogger(__name__)

SYNTHETIC_WEARERS = 5
SYNTHETIC_MINUTES = 12
SYNTHETIC_NOTE = (
    "These wearers are synthetic, so the figures say nothing about patients. "
    "For real ones, run: glocal-sim fetch"
)


@click.command()
@click.argument("data", nargs=-1, type=click.Path(path_type=Path))
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="out",
    show_default=True,
    metavar="DIR",
    help="Where to write report.html, model.onnx, summary.json and the logs.",
)
@method_option
@click.option(
    "--broker", metavar="URL", help="Use this broker, on which no other hub runs, and not an embedded one."
)
@jobs_option
@read_options
@tier_options
@json_option
def command(
    data: tuple[Path, ...],
    out: Path,
    method: str,
    broker: str | None,
    jobs: int | None,
    options: ReadOptions,
    tiers: Tiers,
    as_json: bool,
) -> None:
    """Run a broker, a hub and one gateway a patient as real processes, and score the model that they make.

    Each gateway learns from the first three quarters of its patient's labelled time. A new gateway gets the
    hub's model and is sent the rest. With no DATA, this uses Daphnet if `glocal-sim fetch` has stored it, and
    otherwise synthetic wearers.

    \b
    Example:
      glocal-sim demo recordings/ --out out
    """
    # SIGTERM then unwinds as Ctrl-C does, which stops the processes and removes their stores.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if not data and (daphnet := stored_daphnet()):
        log.info(CREDIT)
        data = (daphnet,)
    with TemporaryDirectory(prefix="glocal-wearers-") as folder:
        recordings = find_recordings(data, options, tiers) if data else _synthetic(Path(folder))
        log.info("%s", describe_patients(recordings) if data else SYNTHETIC_NOTE)
        results = run_demo(
            recordings, METHODS[method], out / "logs", broker=broker, jobs=jobs, synthetic=not data
        )
        summary = summarise(results)
        write_onnx(out / "model.onnx", results.onnx)
        write_study(out, demo_study(results), summary)
    print_result(summary, describe(results) + ("" if data else f"\n\n{SYNTHETIC_NOTE}"), as_json)
    log.info("Wrote model.onnx, summary.json and the report: open %s", out / "report.html")


def _synthetic(folder: Path) -> list[Recording]:
    for seed in range(1, SYNTHETIC_WEARERS + 1):
        write_recording(folder / f"synthetic{seed}.csv", synthetic_wearer(seed, SYNTHETIC_MINUTES))
    return find_recordings([folder])

"""`glocal-sim chaos`"""

import sys
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from glocal.errors import GlocalError, InputError
from glocal.programs.console import json_option, print_result, table
from glocal_sim.chaos.run import MIN_FAULTS, Outcome, run_chaos
from glocal_sim.options import seed_option
from glocal_sim.processes import require_mosquitto


@click.command("chaos")
@click.option(
    "--faults",
    type=click.IntRange(MIN_FAULTS, 2000),
    default=200,
    show_default=True,
    help="How many to inject.",
)
@click.option(
    "--gateways",
    type=click.IntRange(1, 32),
    default=4,
    show_default=True,
    help="How many run, each as a process.",
)
@seed_option
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Keep every process's state and log in this new folder.",
)
@json_option
def command(faults: int, gateways: int, seed: int, out: Path | None, as_json: bool) -> None:
    """Run Mosquitto, a hub and gateways of synthetic wearers on loopback, under a schedule of faults.

    Exits with 1 if anything accepted is lost, the fleet does not converge, or detection ever stops.

    \b
    Example:
      glocal-sim chaos --seed 3 --json
    """
    if sys.platform != "linux":
        raise GlocalError("chaos needs Linux, where it can fill the disk of a single process.")
    require_mosquitto()
    if out and out.exists() and any(out.iterdir()):
        raise InputError(f"{out} is not empty, and chaos wipes folders. Give --out a new one.")
    with ExitStack() as stack:
        folder = out or Path(stack.enter_context(TemporaryDirectory(prefix="glocal-chaos-")))
        outcome = run_chaos(folder.resolve(), faults, gateways, seed)
    print_result({**asdict(outcome), "synthetic": True}, _describe(outcome), as_json)
    if outcome.findings:
        advice = f"The logs are in {out}." if out else "Run it again with --out DIR to keep the logs."
        raise GlocalError(f"The fleet did not come through. {advice}")


def _describe(outcome: Outcome) -> str:
    kinds = [(f"  {kind.replace('_', ' ')}", count) for kind, count in outcome.faults_by_kind.items()]
    traffic = (
        f"{outcome.visits_learnt} visits learnt, {outcome.uploads_acknowledged} uploads acknowledged, "
        f"{outcome.models_released} models released"
    )
    detection = f"{outcome.decisions:,} decisions, at most {outcome.longest_pause_s} s apart"
    return table(
        [
            ("Gateways", f"{outcome.gateways} (synthetic)"),
            ("Faults", f"{outcome.faults} in {outcome.duration_s:.0f} s"),
            *kinds,
            ("Kills at a write", outcome.kills_at_a_write),
            ("Meanwhile", traffic),
            ("Lost", outcome.lost),
            ("Converged", f"{outcome.settle_s} s after the last fault" if outcome.converged else "no"),
            ("Detection stops", f"{outcome.detection_stops} in {detection}"),
            *(("Finding", finding) for finding in outcome.findings),
        ]
    )

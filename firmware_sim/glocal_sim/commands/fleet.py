"""`glocal-sim fleet`"""

from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from glocal.errors import GlocalError
from glocal.methods import METHODS
from glocal.programs.console import json_option, print_result, progress, table
from glocal.wire.vectors import pack_contribution
from glocal_hub.intake import MAX_GATEWAYS
from glocal_sim.fleet.load import run_load
from glocal_sim.fleet.population import population
from glocal_sim.options import method_option, seed_option
from glocal_sim.processes import require_mosquitto


@click.command("fleet")
@click.option(
    "--gateways",
    type=click.IntRange(1, MAX_GATEWAYS),
    default=1000,
    show_default=True,
    help="How many upload.",
)
@method_option
@seed_option
@json_option
def command(gateways: int, method: str, seed: int, as_json: bool) -> None:
    """Send many synthetic gateways' uploads at once, through Mosquitto on loopback, into a real hub.

    Exits with 1 if an upload is lost or no model comes of them.

    \b
    Example:
      glocal-sim fleet --gateways 10000 --json
    """
    require_mosquitto()
    chosen = METHODS[method]
    wearers = progress(population(gateways, chosen, seed), "Synthetic wearers", gateways, "wearer")
    uploads = {name: pack_contribution(contribution, chosen) for name, contribution in wearers}
    with TemporaryDirectory(prefix="glocal-fleet-") as folder:
        load = run_load(uploads, chosen, Path(folder))
    rows = [
        ("Gateways", f"{load.gateways:,} (synthetic), of which {load.contributors:,} shaped the model"),
        ("Lost uploads", f"{load.lost:,}"),
        ("All acknowledged in", f"{load.upload_s} s, with {load.resent:,} sent again"),
        ("Retraining", f"{load.retrain_s} s"),
        ("Model released", f"{load.release_s} s after the last acknowledgement"),
        ("Hub's peak memory", f"{load.hub_peak_mb:,.0f} MB"),
    ]
    print_result({**asdict(load), "synthetic": True}, table(rows), as_json)
    if load.lost or load.problem:
        raise GlocalError(load.problem or f"The hub lost {load.lost:,} uploads.")

"""`glocal-sim everyday`"""

import logging
from pathlib import Path

import click

from glocal.errors import InputError
from glocal.everyday.shipped import FILE_NAME, pack_windows
from glocal.programs.folders import write_atomically
from glocal.recordings import find_recordings
from glocal.signals.sensors import PLACES
from glocal_sim.everyday.building import DAYS, build_windows
from glocal_sim.everyday.motionsense import CREDIT, read_trials

log = logging.getLogger(__name__)


@click.command("everyday")
@click.argument("motionsense", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    default=FILE_NAME,
    show_default=True,
    help="The file to write.",
)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Draws other days.")
@click.option(
    "--days",
    type=click.IntRange(1, 10 * DAYS),
    default=DAYS,
    show_default=True,
    help="How many short stretches of a day to generate for each place.",
)
def command(motionsense: Path, out: Path, seed: int, days: int) -> None:
    """Rebuild the windows of everyday life that Glocal ships, and that every model learns from.

    They come from generated signals and from MOTIONSENSE, a folder of its trials: see docs/everyday.md. To
    teach a model your own wearers' everyday life, use `glocal-edge learn --no-freezes` instead.

    \b
    Example:
      glocal-sim everyday motionsense/ --out shared/glocal/everyday/windows.npz
    """
    if out.suffix != ".npz":
        raise InputError(f"--out is {out}. Give a name that ends in .npz.")
    trials = read_trials(find_recordings([motionsense]))
    by_place = {}
    for place in PLACES:
        by_place[place] = build_windows(place, trials, seed, days)
        log.info("%s: %s windows", place, f"{len(by_place[place]):,}")
    out.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(out, pack_windows(by_place), mode=0o666)
    log.info(CREDIT)
    click.echo(out)

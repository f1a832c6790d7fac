"""`glocal-sim reproduce`"""

import json
import logging
from pathlib import Path

import click

from glocal.programs.console import json_option, print_result
from glocal.recordings import describe_patients, find_recordings
from glocal_sim.daphnet import stored_daphnet

log = logging.getLogger(__name__)

SPLITS, QUICK_SPLITS = 10, 3
QUICK_ROWS = 1250


@click.command("reproduce")
@click.option("--daphnet", type=Path, metavar="PATH", help="Daphnet's folder or zip.  [default: from fetch]")
@click.option("--pima", type=Path, metavar="FILE", help="The Pima Indians Diabetes CSV.")
@click.option(
    "--out", type=Path, metavar="DIR", default="out/paper", show_default=True, help="For the files."
)
@click.option(
    "--quick", is_flag=True, help=f"{QUICK_SPLITS} splits of at most {QUICK_ROWS:,} rows: under a minute."
)
@click.option(
    "--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="For the splits and the synthetic set."
)
@json_option
def command(
    daphnet: Path | None, pima: Path | None, out: Path, quick: bool, seed: int, as_json: bool
) -> None:
    """Run the experiments of the GLocal-LS-SVM paper, which take about a quarter of an hour.

    Writes tables.md, results.json and three plots. A data set that is not given is left out.

    \b
    Example:
      glocal-sim reproduce --quick
      glocal-sim reproduce --daphnet daphnet.zip --pima pima.csv --out out/paper
    """
    # These take a second to import, which --help need not wait for.
    from glocal_sim.paper import datasets, plots, tables
    from glocal_sim.paper.experiment import run_experiment

    chosen, left_out = [datasets.synthetic(seed), datasets.breast_cancer()], []
    if pima:
        chosen.append(datasets.pima(pima))
    else:
        left_out.append("Pima is left out: give its CSV with --pima FILE.")
    if daphnet := daphnet or stored_daphnet():
        recordings = find_recordings([daphnet])
        log.info("%s", describe_patients(recordings))
        chosen.append(datasets.daphnet(recordings))
    else:
        left_out.append("Daphnet is left out: run `glocal-sim fetch`, or give it with --daphnet PATH.")
    for message in left_out:
        log.warning("%s", message)

    # A folder that cannot be written should fail now, and not after the experiments.
    out.mkdir(parents=True, exist_ok=True)
    (out / "tables.md").touch()
    splits = QUICK_SPLITS if quick else SPLITS
    experiments = [
        run_experiment(data.thinned(QUICK_ROWS) if quick else data, splits, seed) for data in chosen
    ]

    by_name = {experiment.dataset.name: tables.as_data(experiment) for experiment in experiments}
    result = {"version": 1, "splits": splits, "seed": seed, "datasets": by_name, "left_out": left_out}
    notes = [f"{message}\n" for message in left_out]
    text = "\n".join([tables.PREFACE.format(splits=splits), *notes, *map(tables.as_markdown, experiments)])
    (out / "tables.md").write_text(text, "utf-8")
    (out / "results.json").write_text(json.dumps(result, indent=2))
    for name, figure in plots.figures(experiments[0]).items():
        figure.savefig(out / name)
    print_result(result, text, as_json)
    log.info("The tables and plots are in %s.", out)

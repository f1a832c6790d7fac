"""`glocal-sim analyse`"""

import logging
from collections.abc import Sequence
from pathlib import Path

import click

from glocal.errors import InputError
from glocal.models.runtime import read_onnx
from glocal.programs.console import json_option, print_result, printable, table
from glocal.programs.folders import write_atomically
from glocal.recordings import ReadOptions, describe_patients, find_recordings
from glocal.recordings.labels import Tiers, tier_options
from glocal.recordings.options import read_options
from glocal_sim.analysis.study import analyse_study, prepare_folder
from glocal_sim.analysis.tables import agreement_table, grouped_tables
from glocal_sim.analysis.trials import Failure
from glocal_sim.options import jobs_option
from glocal_sim.reports.analysis import analysis_page

log = logging.getLogger(__name__)


@click.command("analyse")
@click.argument("data", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--model",
    type=click.Path(path_type=Path),
    required=True,
    metavar="FILE",
    help="An ONNX model, from `glocal-sim train` or `glocal-hub export`.",
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    metavar="DIR",
    help="Write the tables, an .eaf for each recording, and report.html here.",
)
@jobs_option
@json_option
@read_options
@tier_options
def command(
    data: tuple[Path, ...],
    model: Path,
    out: Path,
    jobs: int | None,
    as_json: bool,
    options: ReadOptions,
    tiers: Tiers,
) -> None:
    """Find episodes of freezing and percent time frozen, with hindsight.

    DATA is recordings, folders or a study's manifest. Where it has labels, the report says how well the two
    agree. A file that cannot be read is listed, the others' results are written, and the exit code is 3.

    \b
    Example:
      glocal-sim analyse study/ --model model.onnx --out outcomes
    """
    scorer = read_onnx(model)
    if scorer.info.gate is None:
        log.warning("%s may take rest for freezing. Train it again, by the default method.", model)
    unread: list[Failure] = []
    recordings = find_recordings(
        data, options, tiers, lambda place, error: unread.append(Failure(place, str(error)))
    )
    if not recordings:
        raise InputError(_causes(unread))
    log.info("%s", describe_patients(recordings))
    prepare_folder(out)

    study = analyse_study(recordings, unread, scorer, out, jobs or -1)
    study.write_tables(out)
    write_atomically(out / "report.html", analysis_page(study))
    for note in study.notes:
        log.warning("%s", note)
    log.info("Wrote trials.csv, episodes.csv, review.csv and the report: open %s", out / "report.html")
    tables = {**grouped_tables(study.trials), **agreement_table(study)}
    print_result(
        study.as_json(), "\n\n".join(f"{title}\n{table(rows)}" for title, rows in tables.items()), as_json
    )
    if study.failures:
        raise InputError(f"{len(study.failures)} could not be analysed:\n{_causes(study.failures)}")


def _causes(failures: Sequence[Failure]) -> str:
    return "\n".join(printable(failure.cause) for failure in failures)

"""`glocal-edge learn`"""

from dataclasses import asdict
from pathlib import Path

import click

from glocal.errors import InputError
from glocal.programs.console import json_option, print_result, progress, table
from glocal.recordings import ReadOptions, Recording, describe_patients, find_recordings
from glocal.recordings.finding import labelled
from glocal.recordings.labels import Tiers, label_file_options, no_freezes_option
from glocal.recordings.options import read_options
from glocal_edge.config import Config, config_options
from glocal_edge.learning.intake import Learnt, add_files
from glocal_edge.learning.retrain import retrain
from glocal_edge.store.folder import open_store
from glocal_edge.summary import counted, duration, learning_rows, summarise_learning


@click.command("learn")
@click.argument("paths", metavar="RECORDING...", nargs=-1, required=True, type=click.Path(path_type=Path))
@config_options("method")
@label_file_options
@no_freezes_option
@read_options
@click.option("--patient", metavar="NAME", help="Take only this patient's, of a study's folder or manifest.")
@click.option("--same-wearer", is_flag=True, help="Accept files whose names suggest another patient.")
@json_option
def command(
    paths: tuple[Path, ...],
    config: Config,
    labels: tuple[Path, ...],
    tiers: Tiers,
    no_freezes: bool,
    options: ReadOptions,
    patient: str | None,
    same_wearer: bool,
    as_json: bool,
) -> None:
    """Add one wearer's labelled recordings, retrain, and queue the upload. Needs no network.

    A recording that was learnt before, under any name, is replaced and so counts once.

    \b
    Example:
      glocal-edge learn S02R01.txt S02R02.txt --state wearer
      glocal-edge learn manifest.csv --patient P01 --state P01
      glocal-edge learn visit.csv --sensor ankle --labels visit-elan.txt --state wearer
      glocal-edge learn bus-ride.csv --no-freezes --state wearer
    """
    folder = config.folder
    recordings = find_recordings(paths, options, tiers)
    if patient is not None:
        recordings = _of_patient(recordings, patient)
    if labels and len(recordings) > 1:
        raise click.UsageError(
            f"--labels is for one recording, and there are {len(recordings)}. "
            "Learn them one by one, or list them in a manifest."
        )
    recordings = [labelled(recording, labels, tiers, no_freezes) for recording in recordings]

    with open_store(folder, create=True) as db:
        learnt = add_files(db, progress(recordings, "Reading", unit="file"), config, same_wearer=same_wearer)
        retrain(db)
        learning = summarise_learning(db, tuple(sensor for each in learnt for sensor in each.sensors))
    result = {"recordings": list(map(asdict, learnt)), **asdict(learning)}
    print_result(result, table([*map(_row, learnt), *learning_rows(learning)]), as_json)


def _of_patient(recordings: list[Recording], patient: str) -> list[Recording]:
    if own := [recording for recording in recordings if recording.patient.casefold() == patient.casefold()]:
        return own
    raise InputError(
        f"No recording is from patient {patient!r}. Check --patient. {describe_patients(recordings)}"
    )


def _row(learnt: Learnt) -> tuple[str, str]:
    frozen = f"{duration(learnt.frozen_s)} frozen in {counted(learnt.episodes, 'episode')}"
    times = f"{duration(learnt.labelled_s)} labelled, {frozen}"
    return "Replaced" if learnt.replaced else "Added", f"{learnt.name} ({', '.join(learnt.sensors)}): {times}"

"""`glocal-edge label`"""

from dataclasses import asdict
from pathlib import Path

import click

from glocal.programs.console import json_option, print_result, table
from glocal.recordings.labels import Tiers, label_file_options, read_label_files
from glocal_edge.config import Config, config_options
from glocal_edge.learning.labelling import Applied, Placement, apply_labels, remove_labels
from glocal_edge.learning.retrain import retrain
from glocal_edge.store.folder import open_store
from glocal_edge.summary import counted, duration, learning_rows, summarise_learning

_ID = click.IntRange(1, 2**53)
_SECONDS = click.FloatRange(-1e10, 1e10)


@click.command("label")
@click.argument("path", metavar="[LABELS]", required=False, type=click.Path(path_type=Path))
@config_options()
@label_file_options
@click.option("--flash", type=_SECONDS, multiple=True, metavar="S", help="When the video shows the sync LED.")
@click.option("--mark", type=_ID, multiple=True, metavar="ID", help="The sync mark of each --flash.")
@click.option("--recording", type=_ID, metavar="ID", help="The recording, if there are several.")
@click.option("--offset", type=_SECONDS, default=0.0, metavar="S", help="Add this to the labels' times.")
@click.option("--clear", is_flag=True, help="Remove all of the recording's labels.")
@json_option
def command(
    path: Path | None,
    config: Config,
    labels: tuple[Path, ...],
    tiers: Tiers,
    flash: tuple[float, ...],
    mark: tuple[int, ...],
    recording: int | None,
    offset: float,
    clear: bool,
    as_json: bool,
) -> None:
    """Apply label intervals from a video to what the gateway recorded, and retrain.

    One --flash gives the offset between the clocks, and two give the drift too. The labels replace earlier
    ones for the same time. `status` lists the recordings and sync marks.

    \b
    Example:
      glocal-edge label visit.txt --state wearer --flash 12.48 --flash 1805.2
      glocal-edge label visit.csv --state wearer --recording 3 --offset 95
    """
    if [bool(path), bool(labels), clear].count(True) != 1:
        raise click.UsageError("Give one file of labels, a --labels for each rater, or --clear.")
    if mark and not flash:
        raise click.UsageError("Give each --mark a --flash: its time in the video, in seconds.")
    with open_store(config.folder) as db:
        intervals = None if clear else read_label_files([path] if path else labels, tiers).agreed
        if intervals is not None:
            applied = apply_labels(db, intervals, Placement(recording, flash, mark, offset))
            change, rows = asdict(applied), _rows(applied)
        else:
            cleared = remove_labels(db, recording)
            change, rows = {"recording": cleared}, [("Cleared", f"recording {cleared}")]
        retrain(db)
        learning = summarise_learning(db)
    print_result({"applied": change, **asdict(learning)}, table([*rows, *learning_rows(learning)]), as_json)


def _rows(applied: Applied) -> list[tuple[str, str]]:
    place = f"recording {applied.recording}, from {applied.start_s:.1f} to {applied.end_s:.1f} s"
    frozen = f"{duration(applied.frozen_s)} frozen in {counted(applied.episodes, 'episode')}"
    rows = [("Applied", f"{duration(applied.labelled_s)}, {frozen}, to {place}")]
    if applied.missed_s >= 1:
        rows.append(("Missed", f"{duration(applied.missed_s)}, for which the store has no samples"))
    return rows

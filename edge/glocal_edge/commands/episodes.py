"""`glocal-edge episodes`"""

import sys

import click

from glocal.programs.console import json_option, print_result
from glocal.programs.database import Database
from glocal.reports.spreadsheet import write_csv
from glocal_edge.clock import utc_text
from glocal_edge.config import Config, config_options
from glocal_edge.store.decisions import Episode, list_detector_changes, list_episodes
from glocal_edge.store.folder import open_store

COLUMNS = (
    "start_utc",
    "duration_s",
    "clock_synchronised",
    "model_version",
    "cue_sounded",
    "recording",
    "time_s",
)


@click.command("episodes")
@config_options()
@click.option(
    "--offline", is_flag=True, help="The episodes that `report` counts, which no sensitivity changes."
)
@json_option
def command(config: Config, offline: bool, as_json: bool) -> None:
    """Print the freezes that the service detected, as CSV, oldest first.

    By default these are the live cue's, which start late, linger and depend on its sensitivity. To measure
    freezing, pass --offline.

    \b
    Example:
      glocal-edge episodes --state wearer > cues.csv
      glocal-edge episodes --state wearer --offline > episodes.csv
    """
    with open_store(config.folder) as db:
        rows = _offline_rows(db) if offline else [_row(*logged) for logged in list_episodes(db)]
    columns = (*COLUMNS, "confidence") if offline else COLUMNS
    if as_json:
        print_result([dict(zip(columns, row, strict=True)) for row in rows], "", as_json)
    else:
        write_csv(sys.stdout, columns, rows)


def _row(recording: int, episode: Episode) -> tuple[object, ...]:
    return (
        utc_text(episode.utc),
        round(episode.end_s - episode.start_s, 3),
        int(episode.clock_synchronised),
        episode.model_version,
        int(episode.sounded),
        recording,
        round(episode.start_s, 3),
    )


def _offline_rows(db: Database) -> list[tuple[object, ...]]:
    from glocal_edge.report.history import read_histories  # which the plain log does not need

    changes = list_detector_changes(db)
    rows: list[tuple[object, ...]] = []
    for history in read_histories(db):
        recording = history.recording.id
        own = [change for change in changes if change.recording == recording]
        for start_s, length_s, confidence, cued in history.listed():
            time_s = start_s - history.shift_s
            models = [change.model_version for change in own if change.start_s <= time_s + length_s]
            rows.append(
                (
                    utc_text(start_s) if history.dated else None,
                    round(length_s, 3),
                    int(history.dated and not history.doubtful),
                    models[-1] if models else None,
                    int(cued),
                    recording,
                    round(time_s, 3),
                    round(confidence, 2),
                )
            )
    return rows

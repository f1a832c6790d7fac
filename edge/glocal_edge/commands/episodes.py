"""`glocal-edge episodes`"""

import sys

import click

from glocal.programs.console import json_option, print_result
from glocal.reports.spreadsheet import write_csv
from glocal_edge.clock import utc_text
from glocal_edge.config import Config, config_options
from glocal_edge.store.decisions import Episode, list_episodes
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
@json_option
def command(config: Config, as_json: bool) -> None:
    """Print the freezes that the service detected, as CSV, oldest first.

    \b
    Example:
      glocal-edge episodes --state wearer > episodes.csv
    """
    with open_store(config.folder) as db:
        rows = [_row(recording, episode) for recording, episode in list_episodes(db)]
    if as_json:
        print_result([dict(zip(COLUMNS, row, strict=True)) for row in rows], "", as_json)
    else:
        write_csv(sys.stdout, COLUMNS, rows)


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

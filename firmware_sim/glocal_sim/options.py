"""The options that several of the simulator's commands take."""

import functools
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from glocal.methods import DEFAULT, METHODS
from glocal.recordings import ReadOptions, describe_patients, find_recordings
from glocal.recordings.labels import Tiers, tier_options
from glocal.recordings.options import read_options

log = logging.getLogger(__name__)

method_option = click.option(
    "--method",
    type=click.Choice(list(METHODS)),
    default=DEFAULT.name,
    show_default=True,
    help="Glocal's own method, or the paper's, which sends single windows.",
)
seed_option = click.option(
    "--seed", type=click.IntRange(0), default=0, show_default=True, help="Fixes all that is random."
)
jobs_option = click.option(
    "--jobs", type=click.IntRange(1), help="How many processes work at once.  [default: one a core]"
)


def data_argument(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command DATA and the flags for reading it, which reach it as `recordings`."""

    @click.argument("data", nargs=-1, required=True, type=click.Path(path_type=Path))
    @read_options
    @tier_options
    @functools.wraps(command)
    def with_recordings(data: tuple[Path, ...], options: ReadOptions, tiers: Tiers, **flags: Any) -> None:
        recordings = find_recordings(data, options, tiers)
        log.info("%s", describe_patients(recordings))
        command(recordings=recordings, **flags)

    return with_recordings

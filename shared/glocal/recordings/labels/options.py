"""The flags of the commands that take labels."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from glocal.recordings.labels.tiers import Tiers


def label_file_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a click command `--labels`, which reaches it as `labels: tuple[Path, ...]`, and the tier flags."""
    return click.option(
        "--labels",
        type=click.Path(path_type=Path),
        multiple=True,
        metavar="FILE",
        help="Intervals as a table (start_s,end_s,label), or from ELAN or BORIS. Repeat it for each rater.",
    )(tier_options(command))


no_freezes_option = click.option(
    "--no-freezes", is_flag=True, help="All of these recordings was reviewed, and holds no freeze."
)


def tier_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a click command the tier flags, which reach it as `tiers: Tiers`."""

    @click.option("--frozen-tier", multiple=True, metavar="NAME", help="A tier that marks freezes.")
    @click.option("--reviewed-tier", multiple=True, metavar="NAME", help="A tier that marks reviewed time.")
    @click.option("--uncertain-tier", multiple=True, metavar="NAME", help="A tier that marks doubtful time.")
    @click.option("--ignored-tier", multiple=True, metavar="NAME", help="A tier about something else.")
    @functools.wraps(command)
    def with_tiers(*context: click.Context, **flags: Any) -> None:
        tiers = Tiers(*(flags.pop(f"{meaning}_tier") for meaning in vars(Tiers())))
        command(*context, tiers=tiers, **flags)

    return with_tiers

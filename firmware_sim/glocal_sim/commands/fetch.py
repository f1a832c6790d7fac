"""`glocal-sim fetch`"""

import logging

import click

from glocal.recordings import describe_patients, find_recordings
from glocal_sim.daphnet import CREDIT, URL, daphnet_path, fetch_daphnet, stored_daphnet

log = logging.getLogger(__name__)


@click.command("fetch")
@click.option("--url", default=URL, show_default=True, help="Where to get the zip.")
@click.option("--force", is_flag=True, help="Download it even if it is stored already.")
def command(url: str, force: bool) -> None:
    """Download the Daphnet recordings and print where they are kept.

    `demo` uses them from then on. They go to $XDG_DATA_HOME/glocal, or else ~/.local/share/glocal.

    \b
    Example:
      glocal-sim evaluate "$(glocal-sim fetch)"
    """
    path = daphnet_path()
    if stored_daphnet() and not force:
        log.info("Daphnet is stored already. --force downloads it again.")
    else:
        log.info("Downloading %s", url)
        fetch_daphnet(url, path)
    log.info("%s\n%s", describe_patients(find_recordings([path])), CREDIT)
    click.echo(path)

"""`glocal-sim replay`"""

import math
import signal
from pathlib import Path

import click

from glocal.errors import InputError
from glocal.recordings import ReadOptions, open_recording
from glocal.recordings.options import read_options
from glocal_sim.wearable.cables import cable_to
from glocal_sim.wearable.firmware import OUTAGE_S, Faults, transmit, without_labels
from glocal_sim.wearable.player import play

MIN_SPEED = 0.001
SHARE = click.FloatRange(0, 1)
SECONDS = click.FloatRange(0, 1e9)


@click.command()
@click.argument("recording", type=click.Path(path_type=Path))
@click.option(
    "--to",
    default="-",
    help="- for stdout (the default), tcp://HOST:PORT, or a path at which to make a serial device.",
)
@click.option(
    "--speed",
    type=click.FloatRange(0),
    default=1.0,
    show_default=True,
    help="Times real time; 0 is as fast as the gateway reads.",
)
@click.option("--no-labels", is_flag=True, help="Send no labels, like a real wearable.")
@click.option(
    "--jitter",
    "jitter_ms",
    type=click.FloatRange(0),
    default=0.0,
    metavar="MS",
    help="Stamp each sample up to this late.",
)
@click.option(
    "--drift",
    "drift_ppm",
    type=click.FloatRange(-1e5, 1e5),
    default=0.0,
    metavar="PPM",
    help="Run the clock fast or slow.",
)
@click.option("--drop", type=SHARE, default=0.0, metavar="SHARE", help="Lose this share of the lines.")
@click.option("--garble", type=SHARE, default=0.0, metavar="SHARE", help="Damage this share of the lines.")
@click.option(
    "--reboot-at",
    type=SECONDS,
    multiple=True,
    metavar="S",
    help=f"Fall silent for {OUTAGE_S:g} s and restart the counter. Repeatable.",
)
@click.option(
    "--unplug-at",
    type=SECONDS,
    multiple=True,
    metavar="S",
    help=f"Pull the cable for {OUTAGE_S:g} s. Repeatable.",
)
@click.option("--wrap-at", type=SECONDS, metavar="S", help="Use a 32-bit counter that wraps at this time.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Fixes the random faults.")
@read_options
def command(
    recording: Path,
    to: str,
    speed: float,
    no_labels: bool,
    jitter_ms: float,
    drift_ppm: float,
    drop: float,
    garble: float,
    reboot_at: tuple[float, ...],
    unplug_at: tuple[float, ...],
    wrap_at: float | None,
    seed: int,
    options: ReadOptions,
) -> None:
    """Play a recording as a wearable would send it, with any of a real one's faults.

    Times are seconds from the recording's first sample. The gateway learns from the labels that it is sent.

    \b
    Example:
      glocal-sim replay S01R02.txt --speed 10 | glocal-edge run --state wearer
      glocal-sim replay S01R02.txt --to /tmp/sensor --garble 0.01 --unplug-at 30
    """
    numbers = [speed, jitter_ms, drift_ppm, drop, garble, *reboot_at, *unplug_at, wrap_at or 0]
    if any(map(math.isnan, numbers)):
        raise click.UsageError("nan is not a value for any option.")
    if 0 < speed < MIN_SPEED:
        raise click.BadParameter(
            f"{speed:g} is under {MIN_SPEED}. Give 0 for no waiting.", param_hint="--speed"
        )
    source = open_recording(recording, options)
    if jitter_ms * source.rate_hz >= 1000:
        raise InputError(
            f"A jitter of {jitter_ms:g} ms would reorder samples at {source.rate_hz:.0f} Hz. "
            f"Give less than {1000 / source.rate_hz:.1f}."
        )
    faults = Faults(jitter_ms, drift_ppm, drop, garble, reboot_at, unplug_at, wrap_at, seed)
    chunks = map(without_labels, source.chunks()) if no_labels else source.chunks()
    # SIGTERM then unwinds as Ctrl-C does, which removes the serial device.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    play(transmit(chunks, faults), cable_to(to), speed or math.inf)

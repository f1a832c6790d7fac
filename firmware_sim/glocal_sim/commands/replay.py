"""`glocal-sim replay`"""

import math
import signal
from collections.abc import Iterator
from functools import partial
from itertools import cycle
from pathlib import Path

import click

from glocal.errors import InputError
from glocal.recordings import ReadOptions, open_recording
from glocal.recordings.options import read_options
from glocal.signals.samples import Samples
from glocal.signals.sensors import Sensors, check_sensors
from glocal_sim.wearable.cables import cable_to
from glocal_sim.wearable.firmware import OUTAGE_S, Faults, transmit, without_labels
from glocal_sim.wearable.player import play

PHONES = ("android", "iphone")
BLUETOOTH = ("movesense", "dot", "polar-h10", "polar-verity", "uart")

MIN_SPEED = 0.001
SHARE = click.FloatRange(0, 1)
SECONDS = click.FloatRange(0, 1e9)


@click.command()
@click.argument("recording", type=click.Path(path_type=Path))
@click.option(
    "--as",
    "kinds",
    type=click.Choice(["lines", *PHONES, *BLUETOOTH]),
    multiple=True,
    help="The device; by default, a board that sends lines. Bluetooth makes a device of each sensor: "
    "repeat this for different ones.",
)
@click.option(
    "--to",
    default="-",
    help="For lines: - for stdout (the default), tcp://HOST:PORT, or a path at which to make a serial "
    "device. For a phone: the gateway's http address. For Bluetooth: a path at which to make a D-Bus.",
)
@click.option("--only", metavar="SENSOR", multiple=True, help="Play only this sensor. Repeatable.")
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
@click.option("--drop", type=SHARE, default=0.0, metavar="SHARE", help="Lose this share of the packets.")
@click.option("--garble", type=SHARE, default=0.0, metavar="SHARE", help="Damage this share of the packets.")
@click.option(
    "--reorder", type=SHARE, default=0.0, metavar="SHARE", help="Delay this share of a phone's pushes."
)
@click.option(
    "--burst",
    "burst_ms",
    type=click.FloatRange(0, 2000),
    default=0.0,
    metavar="MS",
    help="Deliver only this often.",
)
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
    help=f"Pull the cable, or go out of range, for {OUTAGE_S:g} s. Repeatable.",
)
@click.option("--wrap-at", type=SECONDS, metavar="S", help="Use a 32-bit counter that wraps at this time.")
@click.option(
    "--battery", type=click.IntRange(0, 100), default=80, metavar="PERCENT", help="Of Bluetooth devices."
)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Fixes the random faults.")
@read_options
def command(
    recording: Path,
    kinds: tuple[str, ...],
    to: str,
    only: tuple[str, ...],
    speed: float,
    no_labels: bool,
    jitter_ms: float,
    drift_ppm: float,
    drop: float,
    garble: float,
    reorder: float,
    burst_ms: float,
    reboot_at: tuple[float, ...],
    unplug_at: tuple[float, ...],
    wrap_at: float | None,
    battery: int,
    seed: int,
    options: ReadOptions,
) -> None:
    """Play a recording as a wearable would send it, with any of a real one's faults.

    Times are seconds from the recording's first sample. The gateway learns from the labels that it is sent.

    \b
    Example:
      glocal-sim replay S01R02.txt --speed 10 | glocal-edge run --state wearer
      glocal-sim replay S01R02.txt --to /tmp/sensor --garble 0.01 --unplug-at 30
      glocal-sim replay S01R02.txt --as movesense --to /tmp/bus
      glocal-sim replay S01R02.txt --as iphone --only ankle --to http://127.0.0.1:8000/SECRET
    """
    numbers = [
        speed,
        jitter_ms,
        drift_ppm,
        drop,
        garble,
        reorder,
        burst_ms,
        *reboot_at,
        *unplug_at,
        wrap_at or 0,
    ]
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
    faults = Faults(
        jitter_ms, drift_ppm, drop, garble, reboot_at, unplug_at, wrap_at, burst_ms, reorder, seed
    )
    kinds, sensors, speed = kinds or ("lines",), check_sensors(only or source.sensors), speed or math.inf
    _check_choices(kinds, to, sensors, source.sensors, faults)

    def chunks() -> Iterator[Samples]:
        chosen = (chunk.with_sensors(sensors) for chunk in source.chunks())
        return map(without_labels, chosen) if no_labels else chosen

    # SIGTERM then unwinds as Ctrl-C does, which removes the serial device or the bus.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if kinds[0] in BLUETOOTH:
        from glocal_sim.wearable.gatt import DEVICES
        from glocal_sim.wearable.radio import Part, broadcast

        parts = [
            Part(sensor, DEVICES[kind](battery), chunks()) for sensor, kind in zip(sensors, cycle(kinds))
        ]
        broadcast(parts, source.rate_hz, faults, Path(to), speed)
    elif kinds[0] in PHONES:
        from glocal_sim.wearable.phone import PhoneFirmware, http

        play(transmit(chunks(), faults, PhoneFirmware(kinds[0], source.rate_hz)), partial(http, to), speed)
    else:
        play(transmit(chunks(), faults), cable_to(to), speed)


def _check_choices(
    kinds: tuple[str, ...], to: str, sensors: Sensors, recorded: Sensors, faults: Faults
) -> None:
    if absent := [sensor for sensor in sensors if sensor not in recorded]:
        raise InputError(f"The recording has no {absent[0]}. Choose --only among: {', '.join(recorded)}.")
    if len(kinds) > 1 and (len(kinds) > len(sensors) or not set(kinds) <= set(BLUETOOTH)):
        raise click.UsageError("Repeat --as only for Bluetooth devices, at most once for each sensor.")
    if kinds[0] in BLUETOOTH and (to == "-" or "://" in to):
        raise click.UsageError(
            "Bluetooth devices need --to PATH, at which to make their bus, such as /tmp/bus."
        )
    if kinds[0] in PHONES and not to.startswith("http://"):
        raise click.UsageError("A phone needs --to http://HOST:PORT/SECRET, as the gateway's --input has it.")
    if kinds[0] in PHONES and len(sensors) > 1:
        raise click.UsageError(f"A phone is one sensor. Choose it with --only: {', '.join(sensors)}.")
    if faults.reorder and kinds[0] not in PHONES:
        raise click.UsageError("Only a phone's pushes can overtake each other. Leave out --reorder.")

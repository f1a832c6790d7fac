"""`glocal-edge scan`"""

import asyncio
import math
from dataclasses import asdict

import click

from glocal.programs.console import json_option, missing_extra, print_result, printable, table

SUGGESTED = (
    "left_ankle",
    "right_ankle",
    "trunk",
    "left_thigh",
    "right_thigh",
    "left_wrist",
    "right_wrist",
    "chest",
)


@click.command("scan")
@click.option(
    "--seconds", type=click.FloatRange(0.1, 300), default=5.0, show_default=True, help="How long to listen."
)
@click.option(
    "--all", "show_all", is_flag=True, help="Also list devices that do not advertise as a known sensor."
)
@json_option
def command(seconds: float, show_all: bool, as_json: bool) -> None:
    """List the Bluetooth sensors that are near, strongest first, and print the lines for the configuration.

    A sensor that is connected, to a running gateway or to an app, does not show.

    \b
    Example:
      glocal-edge scan
    """
    if math.isnan(seconds):
        raise click.BadParameter("nan is not a time.", param_hint="--seconds")
    try:
        from glocal_edge.inputs.bluetooth.devices import KINDS, scan
    except ModuleNotFoundError as error:
        raise missing_extra(error, "ble") from None
    heard = asyncio.run(scan(seconds))
    shown = [each for each in heard if each.kind or show_all]
    rows = [(each.address, each.kind or "unknown", each.name, f"{each.signal_dbm} dBm") for each in shown]
    sections = [table([("Address", "kind", "name", "signal"), *rows])] if rows else []
    if sensors := [each for each in heard if each.kind]:
        lines = [
            f'  "{place}=ble://{each.address}",  # {printable(each.name) or each.kind}'
            for place, each in zip(SUGGESTED, sensors, strict=False)
        ]
        note = (
            "# The places are guesses. Change each to where that sensor is worn, and delete other people's."
        )
        sections.append("\n".join([note, "[input]", "source = [", *lines, "]"]))
    else:
        sections.append(
            f"No sensor of a known kind is near ({KINDS}). Wake it, and end any app's use of it. "
            f"--all lists the {len(heard)} other devices that were heard."
        )
    print_result({"devices": list(map(asdict, shown))}, "\n\n".join(sections), as_json)

"""What a user can say about a recording where the file does not."""

import functools
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import click

from glocal.errors import InputError
from glocal.programs.console import Program
from glocal.recordings.names import PER_G, sensor_named, unit_named
from glocal.signals.samples import MAX_RATE_HZ
from glocal.signals.sensors import PLACES, check_sensors


@dataclass(frozen=True)
class ReadOptions:
    sensor: str | None = None
    """Where a file's one unnamed sensor was worn, or which of its named sensors to read."""

    rate_hz: float | None = None
    unit: str | None = None

    columns: str | None = None
    """`X,Y,Z` or `TIME,X,Y,Z` by name or by number from 1, or text that one accelerometer's names share."""

    subject: str | None = None
    """Whose rows to read, in a table with a subject column."""

    def __post_init__(self) -> None:
        if self.sensor is not None:
            object.__setattr__(self, "sensor", _sensor(self.sensor))
        if self.rate_hz is not None and not 0.001 <= self.rate_hz <= MAX_RATE_HZ:
            raise InputError(f"{self.rate_hz:g} is not a rate. Give samples a second, up to {MAX_RATE_HZ}.")
        if self.unit is not None and unit_named(self.unit) is None:
            raise InputError(f"{self.unit!r} is not a unit of acceleration. Use one of: {', '.join(PER_G)}.")


def _sensor(text: str) -> str:
    return check_sensors([sensor_named(text) or text])[0]


def _check_sensor_flag(_context: click.Context, _flag: click.Parameter, text: str | None) -> str | None:
    try:
        return text and _sensor(text)
    except InputError as error:
        raise click.BadParameter(str(error)) from None


def option(name: str, value: str | float | None = None) -> str:
    """An option as the user would write it: `--sensor ankle` in a command, `sensor="ankle"` in Python."""
    context = click.get_current_context(silent=True)
    if context is None or not isinstance(context.find_root().command, Program):
        if value is None:
            return f"`{name}=`"
        return f"{name}={json.dumps(value, ensure_ascii=False) if isinstance(value, str) else value}"
    flag = f"--{name.replace('_', '-')}"
    if value is None or value is True:
        return flag
    return f"{flag} '{value}'" if set(str(value)) & set(" ^") else f"{flag} {value}"


def read_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a click command the reading flags, which reach it as `options: ReadOptions`."""

    @click.option(
        "--sensor",
        metavar="SENSOR",
        callback=_check_sensor_flag,
        help="Where a file's one unnamed sensor was worn, or which of its sensors to read: "
        f"{', '.join(PLACES)}, and on a limb a side if you wish, as in left_ankle.",
    )
    @click.option("--rate", type=float, metavar="HZ", help="Samples a second, where the file leaves doubt.")
    @click.option("--unit", metavar=f"[{'|'.join(PER_G)}]", help="The unit, in place of the file's own.")
    @click.option(
        "--columns",
        metavar="[TIME,]X,Y,Z",
        help="Columns by name or by number from 1, or text that one accelerometer's names share.",
    )
    @click.option("--subject", metavar="ID", help="Whose rows to read, in a table with a subject column.")
    @functools.wraps(command)
    def with_options(*context: click.Context, **flags: Any) -> None:
        options = ReadOptions(*(flags.pop(name) for name in ("sensor", "rate", "unit", "columns", "subject")))
        command(*context, options=options, **flags)

    return with_options

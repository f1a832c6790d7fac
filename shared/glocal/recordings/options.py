"""What a user can say about a recording where the file does not."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import click

from glocal.errors import InputError
from glocal.recordings.units import PER_G, unit_named
from glocal.signals.samples import MAX_RATE_HZ
from glocal.signals.sensors import V1_SENSORS


@dataclass(frozen=True)
class ReadOptions:
    sensor: str | None = None
    """Where a file's one unnamed sensor was worn, or which of its named sensors to read."""

    rate_hz: float | None = None
    unit: str | None = None

    columns: str | None = None
    """`X,Y,Z` or `TIME,X,Y,Z` by name or by number from 1, or text that one accelerometer's names share."""

    def __post_init__(self) -> None:
        if self.sensor not in (None, *V1_SENSORS):
            raise InputError(f"{self.sensor!r} is not a sensor. Use one of: {', '.join(V1_SENSORS)}.")
        if self.rate_hz is not None and not 0.001 <= self.rate_hz <= MAX_RATE_HZ:
            raise InputError(f"{self.rate_hz:g} is not a rate. Give samples a second, up to {MAX_RATE_HZ}.")
        if self.unit is not None and unit_named(self.unit) is None:
            raise InputError(f"{self.unit!r} is not a unit of acceleration. Use one of: {', '.join(PER_G)}.")


def read_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a click command the reading flags, which reach it as `options: ReadOptions`."""

    @click.option(
        "--sensor",
        type=click.Choice(V1_SENSORS, case_sensitive=False),
        help="Where a file's one unnamed sensor was worn, or which of its sensors to read.",
    )
    @click.option("--rate", type=float, metavar="HZ", help="Samples a second, where the file does not say.")
    @click.option("--unit", metavar=f"[{'|'.join(PER_G)}]", help="The unit, in place of the file's own.")
    @click.option(
        "--columns",
        metavar="[TIME,]X,Y,Z",
        help="Columns by name or by number from 1, or text that one accelerometer's names share.",
    )
    @functools.wraps(command)
    def with_options(*context: click.Context, **flags: Any) -> None:
        options = ReadOptions(*(flags.pop(name) for name in ("sensor", "rate", "unit", "columns")))
        command(*context, options=options, **flags)

    return with_options

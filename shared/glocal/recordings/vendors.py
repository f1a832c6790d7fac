"""What some devices and data sets leave unsaid in their tables. To add one, add an entry to `VENDORS`."""

import re
from dataclasses import dataclass, replace

DAPHNET_NAME = re.compile(r"(S\d\d)R\d\d", re.IGNORECASE)
COHORTS = ("tDCS FOG", "DeFOG")


@dataclass(frozen=True)
class Vendor:
    """Columns are named in lower case without punctuation; with no header, by their number from 1."""

    name: str

    # A table is this vendor's if all of these hold that are given.
    has: tuple[str, ...] = ()
    width: int | None = None
    file_name: str = ""
    notes: str = ""
    first_row: str = ""
    """Patterns. The first row's cells are joined by blanks."""

    shows_unit: bool = False
    """Gravity is of the size that `unit` gives it."""

    # What is then known.
    axes: tuple[tuple[str, str, str, str], ...] = ()
    """Each sensor and its x, y and z. If there are none, the header names them."""

    unit: str | None = None
    time: str | None = None
    ticks_per_s: float | None = None
    rate_hz: float | None = None
    marks: tuple[str, ...] = ()
    gates: tuple[str, ...] = ()
    no_freeze: int = 0
    """As in `LabelColumns`."""

    refusal: str = ""
    """Why it cannot be used, and what to do."""

    is_recording: bool = True
    """If not, a search of its folder passes over it."""


_COUNTS = (
    "holds activity counts summed over epochs, not raw acceleration, so it cannot show a freeze. "
    "Export the raw samples from the device's software."
)
_DAPHNET = Vendor(
    "Daphnet",
    width=11,
    axes=(("ankle", "2", "3", "4"), ("thigh", "5", "6", "7"), ("trunk", "8", "9", "10")),
    unit="mg",
    time="1",
    ticks_per_s=1000,
    marks=("11",),
    no_freeze=1,
)
_TDCS = Vendor(
    "tDCS FOG",
    has=("time", "accv", "accml", "accap"),
    axes=(("trunk", "accap", "accv", "accml"),),
    unit="m/s^2",
    time="time",
    rate_hz=128,
    marks=("starthesitation", "turn", "walking", "event"),
)
_DEFOG = replace(_TDCS, name="DeFOG", unit="g", rate_hz=100, gates=("valid", "task"))
_SENSOR_LOGGER = Vendor("Sensor Logger", has=("time", "secondselapsed", "x", "y", "z"))

VENDORS = (
    Vendor("ActiGraph epochs", notes=r"Epoch Period \(hh:mm:ss\) (?!00:00:00)[\d:]+", refusal=_COUNTS),
    Vendor("ActiGraph epochs", has=("axis1", "axis2", "axis3", "steps"), refusal=_COUNTS),
    replace(_DAPHNET, file_name=DAPHNET_NAME.pattern),
    replace(_DAPHNET, first_row=r"(-?\d+ ){10}[012]$"),
    replace(_DEFOG, has=(*_TDCS.has, "valid")),
    replace(_DEFOG, has=(*_TDCS.has, "task")),
    *(replace(_TDCS, has=(*_TDCS.has, mark)) for mark in _TDCS.marks),
    # Their unlabelled files have one header, and differ only in the size of gravity.
    replace(_DEFOG, shows_unit=True),
    _TDCS,
    # The app saves every instrument under one header, and its smoothed gravity would pass for raw.
    replace(
        _SENSOR_LOGGER,
        file_name="gravity|gyroscope|magnetometer",
        refusal="holds the phone's gravity, gyroscope or magnetometer, not raw acceleration. "
        "Use TotalAcceleration.csv, or the app's whole zip.",
        is_recording=False,
    ),
    # An iPhone saves this one in g, unless it is set to standardise.
    replace(_SENSOR_LOGGER, file_name="accelerometeruncalibrated"),
    replace(_SENSOR_LOGGER, unit="m/s^2"),
)
"""The first that fits is taken."""

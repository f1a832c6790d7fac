"""What a table is, and the little that a known format leaves unsaid in its files."""

import re
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from glocal.errors import InputError
from glocal.recordings.clock import head_of, time_field
from glocal.recordings.columns import (
    Accelerometer,
    LabelColumns,
    accelerometer_at,
    ambiguity,
    chosen_columns,
    indices_named,
    named_accelerometers,
)
from glocal.recordings.options import ReadOptions
from glocal.recordings.source import NotARecordingError
from glocal.recordings.text.cells import Field, read_columns
from glocal.recordings.text.layout import Layout
from glocal.recordings.text.times import is_time
from glocal.recordings.units import GRAVITY_TOLERANCE
from glocal.signals.sensors import V1_SENSORS

DAPHNET_NAME = re.compile(r"(S\d\d)R\d\d", re.IGNORECASE)
DAPHNET_COLUMNS = 11
COHORTS = ("tDCS FOG", "DeFOG")

_EPOCH = re.compile(r"Epoch Period \(hh:mm:ss\) (?!00:00:00)([\d:]+)")


@dataclass(frozen=True)
class Format:
    name: str
    accelerometers: list[Accelerometer]
    labels: LabelColumns
    time_column: int | None = None
    """None leaves it to the header."""

    ticks_per_s: float | None = None


def recognise(layout: Layout, options: ReadOptions) -> Format:
    _refuse_counts(layout)
    chosen = chosen_columns(layout, options.columns)
    if not layout.names and _is_daphnet(layout):
        found = _daphnet()
    elif len(indices_named(layout, "time", "accv", "accml", "accap")) == 4:
        found = _cohort(layout, options)
    elif layout.names:
        accelerometers = [] if chosen else named_accelerometers(layout, options)
        found = _with_header(layout, accelerometers)
    else:
        found = _without_header(layout, chosen)
    if chosen:
        known = [each for each in found.accelerometers if each.indices == chosen[-3:]]
        found = replace(found, accelerometers=known or [accelerometer_at(layout, chosen[-3:])])
    return replace(found, time_column=chosen[0]) if len(chosen) == 4 else found


def _refuse_counts(layout: Layout) -> None:
    if _EPOCH.search(layout.notes) or len(indices_named(layout, "axis1", "axis2", "axis3", "steps")) == 4:
        raise InputError(
            f"{layout.source} holds activity counts summed over epochs, not raw acceleration, so it cannot "
            "show a freeze. Export the raw samples from the device's software."
        )


def _is_daphnet(layout: Layout) -> bool:
    named = DAPHNET_NAME.match(layout.source.plain_name.stem)
    whole = all(cell.lstrip("-").isdecimal() for cell in layout.first_row)
    alike = whole and layout.first_row[-1] in ("0", "1", "2")
    return layout.width == DAPHNET_COLUMNS and bool(named or alike)


def _daphnet() -> Format:
    found = [
        Accelerometer(tuple(range(3 * at + 1, 3 * at + 4)), name, "mg") for at, name in enumerate(V1_SENSORS)
    ]
    return Format("Daphnet", found, LabelColumns((10,), no_freeze=1), time_column=0, ticks_per_s=1000)


def _cohort(layout: Layout, options: ReadOptions) -> Format:
    """tDCS FOG and DeFOG. Their unlabelled files have one header, and differ only in the size of gravity."""
    indices = sum((indices_named(layout, name) for name in ("accap", "accv", "accml")), ())
    marks = indices_named(layout, "starthesitation", "turn", "walking", "event")
    gates = indices_named(layout, "valid", "task")
    is_defog = bool(gates) or (not marks and _typical_size(layout, indices) < 3)
    name, unit, rate_hz = ("DeFOG", "g", 100) if is_defog else ("tDCS FOG", "m/s^2", 128)
    found = [Accelerometer(indices, "trunk", unit)]
    time_column = indices_named(layout, "time")[0]
    return Format(name, found, LabelColumns(marks, gates), time_column, options.rate_hz or rate_hz)


def _with_header(layout: Layout, accelerometers: list[Accelerometer]) -> Format:
    labels = LabelColumns(indices_named(layout, "freeze") or indices_named(layout, "fog"))
    if len(indices_named(layout, "time", "secondselapsed", "x", "y", "z")) == 5:
        # This app saves every instrument under one header, and its smoothed gravity would pass for raw.
        if (instrument := layout.source.plain_name.stem.lower()) in ("gravity", "gyroscope", "magnetometer"):
            raise NotARecordingError(
                f"{layout.source} holds the phone's {instrument}, not raw acceleration. "
                "Use TotalAcceleration.csv."
            )
        return Format("Sensor Logger", [replace(each, unit="m/s^2") for each in accelerometers], labels)
    own = indices_named(layout, "times") and all(each.sensor for each in accelerometers)
    return Format("Glocal CSV" if own else "table with a header", accelerometers, labels)


def _without_header(layout: Layout, chosen: tuple[int, ...]) -> Format:
    """Any counter and time, which rise, and then x, y and z."""
    if not chosen and layout.first_row[0][:1].isalpha() and layout.first_row[0].lower() != "nan":
        raise NotARecordingError(
            f"{layout.source} has no header, and its rows start with text. "
            "If it is a recording, pass --columns TIME,X,Y,Z by number."
        )
    first = 0
    while len(chosen) < 4 and first < min(2, layout.width - 3, *chosen) and _rises(layout, first):
        first += 1
    found = [Accelerometer((at, at + 1, at + 2)) for at in range(first, layout.width - 2, 3)]
    if not chosen and len(found) > 1:
        sizes = [_typical_size(layout, each.indices) for each in found]
        low, high = sizes[0] / GRAVITY_TOLERANCE, sizes[0] * GRAVITY_TOLERANCE
        alike = [each for each, size in zip(found, sizes, strict=True) if low < size < high]
        if len(alike) > 1:
            raise ambiguity(layout, alike)
    return Format("table with no header", found[:1], LabelColumns(), first - 1 if first else None)


def _rises(layout: Layout, index: int) -> bool:
    if is_time(layout.first_row[index]):
        return True
    steps = np.diff(head_of(layout, replace(time_field(layout, index), may_be_empty=True)))
    return bool(np.count_nonzero(steps > 0) > 20 * np.count_nonzero(steps < 0))


def _typical_size(layout: Layout, indices: tuple[int, ...]) -> float:
    """The median length of these columns' vectors at the head of the file; 0 if they are not numbers."""
    try:
        with closing(read_columns(layout, [Field(at, "a number") for at in indices])) as blocks:
            return float(np.median(np.linalg.norm(np.nan_to_num(next(blocks)), axis=0)))
    except InputError:
        return 0.0

"""The exports of Sensor Logger and phyphox: a zip or folder with a CSV for each instrument."""

import csv
import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from itertools import islice
from pathlib import PurePath
from typing import Any

import numpy as np

from glocal.arrays import Floats
from glocal.errors import InputError
from glocal.recordings.formats.text.layout import read_layout
from glocal.recordings.names import axis_of
from glocal.recordings.source import NotARecordingError, Source, zip_members
from glocal.recordings.table import Blocks, Field, Table

log = logging.getLogger(__name__)

SUFFIXES = (".zip",)

_SENSOR_LOGGER = ("TotalAcceleration.csv", "AccelerometerUncalibrated.csv", "Accelerometer.csv")
"""The best first. The last lacks gravity, and is all that an iPhone saves by default beside Gravity.csv."""

_TELLTALES = {*_SENSOR_LOGGER[:2], "Metadata.csv", "Annotation.csv", "Gravity.csv", "Linear Acceleration.csv"}
_PHYPHOX_NOTES = ("device.csv", "time.csv")
_INSTRUMENT = re.compile(r"(?!Manifest|Label)[^\W\d_a-z][^\d_.]*\.csv")
"""The apps name files in words that begin with a capital. A user's own files beside them are left alone."""


def with_exports_as_one(sources: list[Source]) -> list[Source]:
    """Each export's files are replaced by one of them, marked as this format's."""
    folders: dict[PurePath, dict[str, Source]] = defaultdict(dict)
    for source in sources:
        folders[source.location.parent][source.location.name] = source
    kept, companions = [], set()
    for folder, files in folders.items():
        notes = [each for name, each in folders.get(folder / "meta", {}).items() if name in _PHYPHOX_NOTES]
        own = [each for name, each in files.items() if _INSTRUMENT.fullmatch(name)]
        logged = [files[name] for name in _SENSOR_LOGGER if name in files]
        if (notes and own) or (logged and not _TELLTALES.isdisjoint(files) and len(own) > 1):
            log.info("%s is a phone app's export. Of its files, only the acceleration is read.", folder)
            kept.append(replace((logged or own)[0], format="phones"))
            companions |= {*own, *notes}
    return [each for each in sources if each not in companions] + kept


def open_tables(source: Source) -> list[Table]:
    if not source.format:
        exports = [each for each in with_exports_as_one(zip_members(source.path)) if each.format]
        if len(exports) != 1:
            raise InputError(
                f"{source} is not one export of Sensor Logger or phyphox. Name a file within it."
            )
        source = exports[0]
    listing = (
        zip_members(source.path) if source.member else list(map(Source, source.path.parent.glob("*.csv")))
    )
    files = {
        each.location.name: each
        for each in listing
        if each.location.parent == source.location.parent and _INSTRUMENT.fullmatch(each.location.name)
    }
    folder = source.location.parent if source.member else source.path.resolve().parent
    name = folder.stem if folder == source.path else folder.name
    if _is_sensor_logger(source):
        return [replace(_sensor_logger(source, files), name=name)]
    pauses = _pauses(source.beside("meta/time.csv"))
    tables = []
    for each in files.values():
        with suppress(InputError):  # an instrument that recorded nothing, or has no three axes
            table = replace(
                read_layout(each), name=name, part=each.plain_name.stem, format="phyphox", simultaneous=True
            )
            tables.append(
                _Unpaused(**_described(table), table=table, pauses=pauses) if len(pauses) > 1 else table
            )
    if not tables:
        raise NotARecordingError(f"{folder} holds no acceleration. Record with 'Acceleration with g'.")
    return list(tables)


def _is_sensor_logger(source: Source) -> bool:
    with source.binary() as raw:
        head = raw.read(1 << 10)
    return b"seconds_elapsed" in head or (source.location.name in _SENSOR_LOGGER[:2])


def _sensor_logger(source: Source, files: dict[str, Source]) -> Table:
    for name in (name for name in _SENSOR_LOGGER if name in files):
        with files[name].binary() as raw:
            if raw.read(1 << 10).count(b"\n") < 2:
                continue  # switched on, but the phone lacks it
        table = read_layout(files[name])
        if name != _SENSOR_LOGGER[-1]:
            return table
        if "Gravity.csv" in files:
            return _WithGravity(
                **_described(table), movement=table, gravity=read_layout(files["Gravity.csv"])
            )
    raise InputError(
        f"{source.location.parent} holds no acceleration with gravity. "
        "In Sensor Logger, switch on Gravity or the uncalibrated accelerometer, and record again."
    )


def _described(table: Table) -> dict[str, Any]:
    return {field.name: getattr(table, field.name) for field in fields(Table)}


@dataclass(frozen=True, kw_only=True, eq=False)
class _WithGravity(Table):
    """The phone splits each sample into movement and gravity, with the same time. This adds them again."""

    movement: Table
    gravity: Table

    def blocks(self, fields: Sequence[Field], start: int = 0) -> Blocks:
        wanted = [*fields, Field(0, "a time", limit=1e19)]
        axes = [at for at, field in enumerate(fields) if axis_of(self.names[field.index])]
        if self.gravity.names != self.names:
            raise InputError(f"{self.gravity} has other columns than {self}. Export the recording again.")
        coming = self.gravity.blocks(wanted)
        held: Floats = np.empty((len(wanted), 0))
        for block in self.movement.blocks(wanted, start):
            while (
                not (held.size and held[-1, -1] >= block[-1, -1]) and (more := next(coming, None)) is not None
            ):
                held = np.append(held[:, max(np.searchsorted(held[-1], block[-1, 0]) - 1, 0) :], more, axis=1)
            for at in axes:
                block[at] += np.interp(block[-1], held[-1], held[at], left=np.nan, right=np.nan)
            yield block[:-1]


@dataclass(frozen=True, kw_only=True, eq=False)
class _Unpaused(Table):
    """phyphox's clock stands still while it is paused. This puts the pauses back, as gaps."""

    table: Table
    pauses: Floats
    """For each start: the experiment's time, and how long it has been paused by then."""

    def blocks(self, fields: Sequence[Field], start: int = 0) -> Blocks:
        for block in self.table.blocks(fields, start):
            for time_s in (row for row, field in zip(block, fields, strict=True) if field.index == 0):
                time_s += self.pauses[np.searchsorted(self.pauses[1:, 0], time_s, side="right"), 1]
            yield block


def _pauses(source: Source) -> Floats:
    try:
        with source.open() as stream:
            lines = list(islice(stream, 10_000))
    except (InputError, KeyError):
        return np.zeros((1, 2))
    separator = next((each for each in "\t;" if each in "".join(lines[:1])), ",")
    try:
        starts = [row[1:3] for row in csv.reader(lines, delimiter=separator) if row[:1] == ["START"]]
        experiment_s, system_s = (
            np.array([[float(cell.replace(",", ".")) for cell in row] for row in starts]).reshape(-1, 2).T
        )
    except (ValueError, csv.Error):
        raise InputError(f"{source} is damaged, so pauses cannot be placed. Export it again.") from None
    paused_s = system_s - experiment_s
    return np.column_stack([experiment_s, paused_s - paused_s[:1]])

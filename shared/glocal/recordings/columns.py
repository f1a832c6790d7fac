"""Which columns of a table hold acceleration and labels."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from glocal.arrays import Floats, Ints
from glocal.errors import InputError
from glocal.recordings.headerless import guess_columns
from glocal.recordings.names import axis_of, exactness, sensor_of, unit_named, without_axis, words
from glocal.recordings.options import ReadOptions, option
from glocal.recordings.rows import Rows
from glocal.recordings.source import NotARecordingError
from glocal.recordings.table import Field, Table
from glocal.recordings.units import SAMPLE_ROWS, unit_shown
from glocal.recordings.vendors import VENDORS, Vendor
from glocal.signals.samples import FREEZE, NO_FREEZE, UNKNOWN
from glocal.signals.sensors import place_of

log = logging.getLogger(__name__)

LABEL_NAMES = ("freeze", "fog", "freezing", "freezingeventflag")

_ACCELERATION = re.compile(r"\b(a|acc\w*|acel\w*|accél\w*|beschl\w*|g ?f|force)\b")
_WITHOUT_GRAVITY = re.compile(r"\b(lin|linear\w*|user|free|body|dynamic)\b")
_SOMETHING_ELSE = re.compile(
    r"\b(gyr\w*|mag\w*|grav\w*|rot\w*|ang\w*|quat\w*|orient\w*|euler|pos\w*|vel\w*|deg\w*|rad|dps|[uµμ]t|gauss"
    r"|time|bias)\b"
)
_OTHER_INSTRUMENT = re.compile(r"\b(gyro?|gyroscope|magn?|magnetometer|gravity|orientation|quaternions?)\b")
"""In the name of a sheet or a file, which may as well be `Post` or `Angela`."""


class NoSuchColumnsError(InputError):
    """The user's choice of columns fits nothing in this table, though it may in another of the file."""


@dataclass(frozen=True)
class Accelerometer:
    indices: tuple[int, ...]
    """The columns of x, y and z."""

    sensor: str | None = None
    unit: str | None = None

    def fields(self) -> tuple[Field, ...]:
        return tuple(Field(index, "an acceleration") for index in self.indices)


@dataclass(frozen=True)
class LabelColumns:
    marks: tuple[int, ...] = ()
    """A freeze in any of these is a freeze."""

    gates: tuple[int, ...] = ()
    """The label is unknown unless all of these are true."""

    no_freeze: int = 0
    """The code for no freeze. A freeze is one more, and anything less is unknown."""

    def fields(self) -> list[Field]:
        codes = tuple(range(self.no_freeze + 2))
        expected = f"a label ({self.no_freeze + 1} for a freeze, {self.no_freeze} for none, or empty)"
        marks = [Field(index, expected, codes=codes) for index in self.marks]
        return marks + [Field(index, "true or false", codes=(0, 1)) for index in self.gates]

    def decode(self, columns: Floats) -> Ints:
        """Labels from the values of `fields`."""
        label = np.full(columns.shape[1], UNKNOWN, np.int8)
        if self.marks:
            marks, gates = columns[: len(self.marks)], columns[len(self.marks) :]
            label[(marks == self.no_freeze).all(axis=0)] = NO_FREEZE
            label[(marks == self.no_freeze + 1).any(axis=0)] = FREEZE
            label[(gates != 1).any(axis=0)] = UNKNOWN
        return label


@dataclass(frozen=True)
class Columns:
    format: str
    accelerometers: tuple[Accelerometer, ...]
    labels: LabelColumns = LabelColumns()

    time: int | None = None
    ticks_per_s: float | None = None
    rate_hz: float | None = None
    """What is known of the clock. None leaves it to the evidence."""


def find_columns(rows: Rows, options: ReadOptions) -> Columns:
    """At most one accelerometer for each sensor; one whose place is not known only if it is alone."""
    table = rows.table
    vendor = next((each for each in VENDORS if _is_from(each, rows)), Vendor(""))
    if vendor.refusal:
        raise (InputError if vendor.is_recording else NotARecordingError)(f"{table} {vendor.refusal}")
    chosen = _chosen(table, options.columns)
    time = chosen[0] if len(chosen) == 4 else next(iter(_indices(table, vendor.time)), None)

    found = [
        Accelerometer(sum((_indices(table, name) for name in axes), ()), at) for at, *axes in vendor.axes
    ]
    if not table.names and not found:
        time, indices = guess_columns(rows, chosen)
        found = [_at(rows, indices)]
    if chosen:
        found = [each for each in found if each.indices == chosen[-3:]] or [_at(rows, chosen[-3:])]
    found = [replace(each, unit=vendor.unit or each.unit) for each in found or _named(rows, options)]

    marks = _indices(table, *vendor.marks) or next(
        filter(None, (_indices(table, n) for n in LABEL_NAMES)), ()
    )
    labels = LabelColumns(marks, _indices(table, *vendor.gates), vendor.no_freeze)
    own = _indices(table, "times") and all(each.sensor for each in found)
    plain = "Glocal CSV" if own else f"table with {'a' if table.names else 'no'} header"
    return Columns(
        table.format or vendor.name or plain, tuple(found), labels, time, vendor.ticks_per_s, vendor.rate_hz
    )


def axis_fields(accelerometers: Iterable[Accelerometer]) -> list[Field]:
    return [field for each in accelerometers for field in each.fields()]


def holds_gravity(rows: Rows, accelerometer: Accelerometer) -> str | None:
    """The unit in which the head of these columns shows gravity, if any."""
    try:
        return unit_shown(rows.head(accelerometer.fields(), SAMPLE_ROWS))
    except InputError:
        return None


def serves(sensor: str | None, wanted: str | None) -> bool:
    """Whether a sensor is the one asked for. A place stands for both its sides."""
    return sensor is not None and wanted in (sensor, place_of(sensor))


def _indices(table: Table, *wanted: str | None) -> tuple[int, ...]:
    """The columns with any of these names, whatever their case and punctuation."""
    return tuple(at for at in range(table.width) if "".join(words(table.name_of(at))) in wanted)


def _is_from(vendor: Vendor, rows: Rows) -> bool:
    table = rows.table
    if not (
        all(_indices(table, name) for name in vendor.has)
        and (vendor.width is None or (vendor.width == table.width and not table.names))
        and re.match(vendor.file_name, table.source.plain_name.stem, re.IGNORECASE)
        and re.search(vendor.notes, table.notes)
        and re.match(vendor.first_row, " ".join(table.first_row))
    ):
        return False
    axes = _indices(table, *vendor.axes[0][1:]) if vendor.shows_unit else ()
    return not axes or holds_gravity(rows, Accelerometer(axes)) == vendor.unit


def _chosen(table: Table, choice: str | None) -> tuple[int, ...]:
    """The columns that the user lists; none if the choice is absent or is a piece of a name."""
    entries = [entry.strip().casefold() for entry in (choice or "").split(",")]
    if len(entries) == 1:
        return ()
    known = {str(at + 1): at for at in range(table.width)}
    known |= {name.casefold(): at for at, name in enumerate(table.names)}
    indices = tuple(known[entry] for entry in entries if entry in known)
    if len(entries) not in (3, 4) or len(set(indices)) != len(entries):
        raise NoSuchColumnsError(
            f"{option('columns', choice)} does not name three or four different columns of {table}. "
            f"Give X,Y,Z or TIME,X,Y,Z from: {_listing(table)}."
        )
    return indices


def _at(rows: Rows, indices: tuple[int, ...]) -> Accelerometer:
    name = rows.table.names[indices[0]] if rows.table.names else ""
    unit = unit_named(name) or unit_named(rows.table.unit_of(indices[0]))
    return Accelerometer(indices, sensor_of(name) or sensor_of(rows.part), unit)


def _named(rows: Rows, options: ReadOptions) -> list[Accelerometer]:
    """The accelerometers that the header names."""
    table = rows.table
    ranks: dict[Accelerometer, int] = {}
    for description, indices in _instruments(table).items():
        if (options.columns or "").casefold() in f"{rows.part} {table.names[indices[0]]}".casefold():
            found = _at(rows, indices)
            ranks[found] = (
                0 if _OTHER_INSTRUMENT.search(" ".join(words(rows.part))) else _rank(description, found)
            )
    if not (best := max(ranks.values(), default=0)):
        raise (NoSuchColumnsError if options.columns else NotARecordingError)(
            f"{table} has no columns named as raw acceleration in x, y and z"
            f"{f' that match {options.columns!r}' if options.columns else ''}. "
            f"If it holds some, pass {option('columns', 'X,Y,Z')} from: {_listing(table)}."
        )
    candidates = [found for found, rank in ranks.items() if rank == best]
    # One sensor's columns may be named less fully than another's.
    others = {found.sensor for found in ranks} - {found.sensor for found in candidates} - {None}
    candidates += [
        each for each, rank in ranks.items() if rank and each.sensor in others and holds_gravity(rows, each)
    ]
    placed = [found for found in candidates if found.sensor]
    kept = [found for found in placed if serves(found.sensor, options.sensor)] or placed or candidates
    for found in candidates if placed else ():
        if not found.sensor:
            name = table.names[found.indices[0]]
            log.warning("%s: left out %r, whose place on the body is not known.", table, name)
    sensors = dict.fromkeys(found.sensor for found in kept)
    return [_one_of(rows, [found for found in kept if found.sensor == sensor]) for sensor in sensors]


def _one_of(rows: Rows, rivals: list[Accelerometer]) -> Accelerometer:
    """Of several at one place: the only one that holds gravity, or else the one most exactly named."""
    if len(rivals) > 1:
        rivals = [each for each in rivals if holds_gravity(rows, each)] or rivals
    names = [rows.table.names[each.indices[0]] for each in rivals]
    scores = list(map(exactness, names))
    if scores.count(max(scores)) == 1:
        return rivals[scores.index(max(scores))]
    choices = [
        f"{option('columns', ','.join(str(at + 1) for at in each.indices))} for {name!r}"
        for each, name in zip(rivals, names, strict=True)
    ]
    raise InputError(f"{rows} holds {len(choices)} accelerometers. Pass {', or '.join(choices)}.")


def _instruments(table: Table) -> dict[str, tuple[int, ...]]:
    """Each set of x, y and z columns, by the words that their names and units share."""
    groups: dict[str, dict[str, int]] = defaultdict(dict)
    for at, name in enumerate(table.names):
        if axis := axis_of(name):
            description = " ".join(without_axis(name))
            while axis in groups[description]:
                description += " again"
            groups[description][axis] = at
    complete: dict[str, tuple[int, ...]] = {}
    for description, axes in groups.items():
        first = min(axes.values())
        if len(axes) == 3:
            complete[" ".join([description, *words(table.unit_of(first))])] = axes["x"], axes["y"], axes["z"]
        elif sensor_of(description) and unit_named(table.names[first]):
            raise InputError(
                f"{table} has {table.names[first]!r} but not all of x, y and z to match it. "
                f"Correct the header, or pass {option('columns')}."
            )
    return complete


def _rank(description: str, found: Accelerometer) -> int:
    """How surely this is raw acceleration; 0 if it is another quantity."""
    if _SOMETHING_ELSE.search(description) and not re.search(r"\b(with|including) grav", description):
        return 0
    if description == "m":
        return 0  # A magnetic field, which is often scaled to a length of 1.
    if _WITHOUT_GRAVITY.search(description):
        return 1
    # In `gx, gy, gz` beside `ax, ay, az`, g is the gyroscope and names no unit.
    return 3 if found.unit or _ACCELERATION.search(description) else 2


def _listing(table: Table) -> str:
    names = [repr(name[:40]) for name in table.names[:40] if name]
    return ", ".join(names) or f"1 to {table.width}"

"""Cutting a table by the columns that name each row's subject, visit, trial or sensor."""

import math

import numpy as np

from glocal.arrays import Floats
from glocal.errors import InputError
from glocal.recordings.names import sensor_of, words
from glocal.recordings.rows import Rows, changed_rows
from glocal.recordings.table import Field, Table, number

MAX_COLUMNS = 2000
MAX_GROUPS = 10_000

_KEYS = {
    "subject": (
        *("subject", "subj", "participant", "patient", "person", "user", "id", "pid"),
        *("proband", "teilnehmer", "sujet", "sujeto", "paciente", "participante", "soggetto", "paziente"),
    ),
    "visit": ("visit", "session"),
    "trial": ("trial", "run", "recording"),
    "sensor": (
        "sensor",
        "device",
        "imu",
        "node",
        "mac",
        "macaddress",
        "location",
        "position",
        "placement",
        "type",
    ),
}
_KEY_ENDINGS = ("", "id", "no", "nr", "num", "number", "code", "name", "type")
_KEY_OF = {name + ending: key for key, names in _KEYS.items() for name in names for ending in _KEY_ENDINGS}
_KEY_OF["taskid"] = "trial"

_MAYBE_SUBJECT = ("user", "username", "id", "pid")
"""These may as well name the operator or the device, so they count only if they tell rows apart."""


def split_rows(table: Table) -> list[Rows]:
    """The rows of each sensor that a column names, and of each trial in a table of several subjects."""
    if table.width > MAX_COLUMNS:
        raise InputError(f"{table} has over {MAX_COLUMNS} columns. Give each sample a row, and not a column.")
    columns = _key_columns(table)
    if not columns:
        return [Rows(table)]
    names = {key: _Names() for key in columns}
    fields = {key: Field(at, f"a {key}", names[key]) for key, at in columns.items()}
    spans = _spans(table, list(fields.values()))
    # One person's sessions stay one recording, as they are in a table that does not name the person.
    if "subject" in names and len(names["subject"].numbers) == 1:
        is_doubtful = "".join(words(table.names[columns["subject"]])) in _MAYBE_SUBJECT
        if unused := {"visit", "trial", "subject" if is_doubtful else ""} & set(fields):
            fields = {key: field for key, field in fields.items() if key not in unused}
            if not fields:
                return [Rows(table)]
            spans = _spans(table, list(fields.values()))
    texts = {key: list(names[key].numbers) for key in fields}
    return [
        Rows(
            table,
            start=start,
            stop=stop,
            keys=() if count == stop - start else tuple(zip(fields.values(), values, strict=True)),
            **{key: texts[key][int(value)] for key, value in zip(fields, values, strict=True)},  # type: ignore[arg-type]
        )
        for values, (start, stop, count) in spans.items()
    ]


class _Names:
    """Numbers the different texts of a column as they come."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}

    def __call__(self, text: str) -> float:
        return self.numbers.setdefault(text.strip(), len(self.numbers)) if _is_filled(text) else math.nan


def _is_filled(text: str) -> bool:
    try:
        return not math.isnan(number(text))
    except ValueError:
        return True


def _key_columns(table: Table) -> dict[str, int]:
    found: dict[str, int] = {}
    plain = ["".join(words(name)) for name in table.names]
    for at in sorted(range(len(plain)), key=lambda at: plain[at] in _MAYBE_SUBJECT):
        key, cell = _KEY_OF.get(plain[at]), table.first_row[at]
        if key and _is_filled(cell) and (key not in found or sensor_of(cell)) and _is_key(table, at, key):
            found[key] = at
    return found if "subject" in found else {key: at for key, at in found.items() if key == "sensor"}


def _is_key(table: Table, index: int, key: str) -> bool:
    """Whether a column's cells bear out its name."""
    name, cell = words(table.names[index])[0], table.first_row[index]
    if name in ("location", "position", "placement") and not sensor_of(cell):
        return False  # It may as well be a room.
    if name == "type" and not cell.lower().startswith(("acc", "gyr", "mag")):
        return False
    if key != "sensor" and name not in ("id", "pid"):
        return True
    # It may also number the rows or packets, or be what some other sensor measures.
    different = len(np.unique(Rows(table).head([Field(index, "", _Names())], 256)))
    return different <= (16 if key == "sensor" else 1)


def _spans(table: Table, fields: list[Field]) -> dict[tuple[float, ...], tuple[int, int, int]]:
    """For each combination of values: its first row, the row after its last, and how many rows have it."""
    spans: dict[tuple[float, ...], tuple[int, int, int]] = {}
    first = 0
    above: Floats = np.zeros((len(fields), 1))
    for block in table.blocks(fields):
        # An empty cell means the same as the one above it.
        block = np.append(above, block, axis=1)
        source = np.maximum.accumulate(np.where(np.isnan(block), 0, np.arange(block.shape[1])), axis=1)
        block = np.take_along_axis(block, source, axis=1)[:, 1:]
        starts = np.flatnonzero(changed_rows(block))
        stops = np.append(starts[1:], block.shape[1])
        for values, start, stop in zip(
            map(tuple, block.T[starts].tolist()), starts.tolist(), stops.tolist(), strict=True
        ):
            earliest, _, count = spans.get(values, (first + start, 0, 0))
            spans[values] = earliest, first + stop, count + stop - start
        if len(spans) > MAX_GROUPS:
            listing = ", ".join(repr(table.name_of(field.index)) for field in fields)
            raise InputError(
                f"{table} is cut by {listing} into over {MAX_GROUPS} parts. Split or rename them."
            )
        first, above = first + block.shape[1], block[:, -1:]
    return spans

"""The shape of a table of numbers: its separator, the notes and names above it, and where its rows start."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import accumulate

from glocal.errors import InputError
from glocal.recordings.names import axis_of
from glocal.recordings.source import NotARecordingError, Source, check_text
from glocal.recordings.text.times import is_time

SEPARATORS = ("\t", ";", ",", "|", " ")
"""In order of preference: a table with semicolons may also hold decimal commas, and any may hold spaces."""

NUMBER = re.compile(r"[-+\u2212]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_DECIMAL_COMMA = re.compile(r"[-+\u2212]?(0,\d+|\d{4,},\d+|\d+,(\d{1,2}|\d{4,}))([eE][-+]?\d+)?")
"""A comma that cannot be a separator of thousands."""

MAX_NOTE_ROWS = 200
MAX_HEADER_ROWS = 4
SAMPLED_ROWS = 9


@dataclass(frozen=True)
class Layout:
    source: Source
    separator: str
    """A space stands for any run of blanks."""

    decimal_comma: bool
    notes: str
    """The text above the header."""

    names: tuple[str, ...]
    """One a column, or none at all."""

    units: tuple[str, ...]
    """For each name, what is written between it and the numbers."""

    skip_lines: int
    first_row: tuple[str, ...]

    @property
    def width(self) -> int:
        return len(self.first_row)

    def name_of(self, index: int) -> str:
        """A column's name, or else its number from 1."""
        return self.names[index] if self.names else str(index + 1)


def split(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    """The cells of each line. A stray quote never swallows the next line."""
    for line in lines:
        if separator == " ":
            yield line.split()
        elif '"' in line:
            bounded = line[: csv.field_size_limit()]
            yield next(csv.reader([bounded], delimiter=separator, skipinitialspace=True))
        else:
            yield line.split(separator)


def read_layout(source: Source) -> Layout:
    with closing(source.blocks()) as blocks:
        head = next(blocks, "")
    check_text(source, head)
    lines = head.split("\n")
    separator, width = _shape(source, lines)
    above, first_row = _rows_above_table(lines, separator, width)

    filled = [number for number, row in enumerate(above) if any(row)][-MAX_HEADER_ROWS:]
    names, units = _header([above[number] for number in filled])
    if names and (any(names[width:]) or any(first_row[len(names) :])):
        raise InputError(f"{source} names {len(names)} columns, but its rows have {width}. Export it again.")

    body = "\n".join(lines[len(above) :])
    decimal_comma = (separator != "," or '"' in body) and any(
        _DECIMAL_COMMA.fullmatch(cell.strip())
        for row in split([line for line in body.split("\n") if "," in line], separator)
        for cell in row
    )
    notes = "\n".join(lines[: filled[-1] if names else len(above)])
    padding = ("",) * width
    names, units = ((names + padding)[:width], (units + padding)[:width]) if names else ((), ())
    return Layout(source, separator, decimal_comma, notes, names, units, len(above), tuple(first_row))


def _rows_above_table(lines: list[str], separator: str, width: int) -> tuple[list[list[str]], list[str]]:
    """The notes and the header, and the first whole row below them."""
    above: list[list[str]] = []
    # Numbers above a line that names the axes are notes, such as a calibration.
    header = next((number for number, line in enumerate(lines[:MAX_NOTE_ROWS]) if _names_axes(line)), -1)
    for cells in split(lines, separator):
        row = [cell.strip() for cell in cells]
        if len(above) > header and len(row) == width and _is_data(row):
            break
        above.append(row)
    # A damaged first row belongs to the table, where it is reported, and not to the notes.
    while above and _is_data(above[-1]):
        del above[-1]
    return above, (row + [""] * width)[:width]


def _names_axes(line: str) -> bool:
    return "z" in line.lower() and {"x", "y", "z"} <= set(map(axis_of, re.split(r"[,;\t]", line)))


def _shape(source: Source, lines: list[str]) -> tuple[str, int]:
    """The separator and the number of columns, judged low in the head, where the notes have ended."""
    sample = [line for line in lines[-200:] if line.strip(" \t,;")][-SAMPLED_ROWS:]
    for separator in SEPARATORS:
        rows = [[cell.strip() for cell in cells] for cells in split(sample, separator)]
        widths = Counter(len(row) for row in rows if len(row) >= 3 and _is_data(row))
        if widths and 2 * widths.total() >= len(rows) - MAX_HEADER_ROWS:
            return separator, widths.most_common(1)[0][0]
    if any(map(_names_axes, lines[:MAX_NOTE_ROWS])):
        raise InputError(f"{source} has a header but no rows of plain numbers. Export it again.")
    raise NotARecordingError(
        f"{source} is not a recording: it holds no table with three columns of numbers. "
        "Export raw acceleration as CSV."
    )


def _is_data(row: list[str]) -> bool:
    numbers = sum(bool(NUMBER.fullmatch(cell)) or is_time(cell) for cell in row)
    words = sum(cell.lower() not in ("", "nan", "na", "null") for cell in row) - numbers
    return numbers >= 3 or numbers > words


def _header(rows: list[list[str]]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The names and the units, from the rows just above the numbers."""
    full = [at for at, row in enumerate(rows) if sum(map(bool, row)) >= 3]
    if not full:
        return (), ()
    position = max(full, key=lambda at: (sum(axis_of(cell) is not None for cell in rows[at]), at))
    names = rows[position]
    padded = [(row + [""] * len(names))[: len(names)] for row in rows]
    if position and len(set(filter(None, names))) < sum(map(bool, names)):
        # Repeated names are told apart by the row above, whose merged cells are saved as blanks.
        groups: Iterator[str] = accumulate(padded[position - 1], lambda left, cell: cell or left)
        names = [f"{group} {name}".strip() for group, name in zip(groups, names, strict=True)]
    units = (" ".join(row[at] for row in padded[position + 1 :]) for at in range(len(names)))
    return tuple(names), tuple(units)

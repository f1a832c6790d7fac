"""Small tables of text that people write: manifests, labels and metadata."""

import csv
import io
import math
from collections.abc import Callable
from dataclasses import dataclass

from glocal.errors import InputError
from glocal.recordings.names import words
from glocal.recordings.source import Source, check_text
from glocal.recordings.table import NUMBER

MAX_SHEET_CHARS = 16 << 20
MAX_TITLE_ROWS = 30
SEPARATORS = ("\t", ";", ",")


@dataclass(frozen=True)
class Row:
    place: str
    """The file and the line, for messages."""

    cells: list[str]


def read_text(source: Source) -> str:
    with source.open() as stream:
        text = stream.read(MAX_SHEET_CHARS + 1)
    check_text(source, text)
    if len(text) > MAX_SHEET_CHARS:
        raise InputError(f"{source} is over the limit of {MAX_SHEET_CHARS >> 20} MB. Is it the right file?")
    return text


def rows_of(source: Source, text: str, separator: str) -> list[Row]:
    """The rows that hold anything, with their cells stripped."""
    if "\ufffd" in text:
        raise InputError(f"{source} is not UTF-8 text. Save it as CSV in UTF-8.")
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        rows = [Row(f"{source}, line {reader.line_num}", [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise InputError(f"{source}, line {reader.line_num}: {error}. Save it again as CSV.") from None
    for row in rows:
        if any(separator in cell.partition("\n")[2] for cell in row.cells):
            raise InputError(f"{row.place}: a quote runs over the rows up to here. Close or remove it.")
    return [row for row in rows if any(row.cells)]


def decimal(cell: str) -> float | None:
    """A number as it is typed, with a point or a comma; None if it is not one, or is beyond any clock."""
    value = float(cell.replace(",", ".").replace("\u2212", "-")) if NUMBER.fullmatch(cell) else math.inf
    return value if abs(value) < 1e10 else None


def key(name: str) -> str:
    """A column's name, whatever its case and punctuation."""
    return " ".join(words(name))


def find_header(text: str, is_header: Callable[[list[str]], bool]) -> tuple[str, int] | None:
    """The separator, and the number of rows with content above the header. The test is given keys."""
    lines = text[: 1 << 16].split("\n")[:MAX_TITLE_ROWS]
    for separator in SEPARATORS:
        filled = (line for line in lines if line.strip(f' \t"{separator}'))
        for above, line in enumerate(filled):
            if is_header([key(cell) for cell in line.split(separator)]):
                return separator, above
    return None


def read_sheet(source: Source, text: str, is_header: Callable[[list[str]], bool]) -> list[Row] | None:
    """The header and the rows below it, padded to its width; None if there is no such header."""
    found = find_header(text, is_header)
    if found is None:
        return None
    separator, above = found
    rows = rows_of(source, text, separator)[above:]
    if not rows:
        return None
    width = len(rows[0].cells)
    for row in rows:
        if any(row.cells[width:]):
            raise InputError(
                f"{row.place}: more cells than the header's {width}. Quote any that hold {separator!r}."
            )
    return [Row(row.place, (row.cells + [""] * width)[:width]) for row in rows]

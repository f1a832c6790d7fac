"""Small tables that people write, as text or in a workbook: manifests, labels and metadata."""

import csv
import io
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from glocal.errors import InputError
from glocal.recordings.formats import workbook
from glocal.recordings.names import words
from glocal.recordings.source import Source, check_text
from glocal.recordings.table import NUMBER

MAX_SHEET_CHARS = 16 << 20
MAX_PROBED_BYTES = 2 << 20
"""A workbook can only be read whole, so a larger one is taken for a recording unseen."""

MAX_TITLE_ROWS = 100
HEAD_CHARS = 1 << 14
SEPARATORS = ("\t", ";", ",", "|")

HeaderTest: TypeAlias = Callable[[list[str]], bool]
"""Whether a row's cells are the header that is looked for."""


@dataclass(frozen=True)
class Row:
    place: str
    """The file and the line, for messages."""

    cells: list[str]


@dataclass(frozen=True)
class Sheet:
    """The rows that hold anything, with their cells stripped."""

    above: list[Row]
    header: Row | None

    rows: list[Row]
    """Those below the header, padded to its width; with no header, all of them as they are."""


def key(name: str) -> str:
    """A column's name, whatever its case and punctuation."""
    return " ".join(words(name))


def decimal(cell: str) -> float | None:
    """A number as it is typed, with a point or a comma; None if it is not one, or is beyond any clock."""
    value = float(cell.replace(",", ".").replace("\u2212", "-")) if NUMBER.fullmatch(cell) else math.inf
    return value if abs(value) < 1e13 else None


def refuse_thousands(rows: list[Row], columns: Sequence[int], *, in_ms: bool = False) -> None:
    """`1,200` is a number of thousands if other numbers are written `12.5`, and may be if they are `950`."""
    cells = {row.cells[at]: row for row in rows for at in columns if NUMBER.fullmatch(row.cells[at])}
    hundreds = any(re.fullmatch(r"\d{3}", cell) for cell in cells)
    for mark, other in ((",", "."), (".", ",")):
        marked = [cell for cell in cells if mark in cell]
        grouped = marked and all(re.fullmatch(r"[1-9]\d{0,2}.\d{3}", cell) for cell in marked)
        follows_hundreds = hundreds and (in_ms or all(cell[1] == "," for cell in marked))
        if grouped and (follows_hundreds or any(other in cell for cell in cells)):
            raise InputError(
                f"{cells[marked[0]].place}: the {mark!r} in {marked[0]!r} may set off thousands or decimals. "
                "Save the numbers with no separator of thousands."
            )


def is_workbook(source: Source) -> bool:
    return source.plain_name.suffix.lower() in workbook.SUFFIXES


def has_header(source: Source, is_header: HeaderTest, hint: str) -> bool:
    """`hint` is a pattern that any such header holds. It spares most recordings a closer look."""
    if is_workbook(source):
        small = source.member or not source.path.exists() or source.path.stat().st_size <= MAX_PROBED_BYTES
        return bool(small) and any(
            is_header(cells) for rows in workbook.sheets(source).values() for cells in rows[:MAX_TITLE_ROWS]
        )
    with source.open() as stream:
        head = stream.read(HEAD_CHARS)
    return bool(re.search(hint, head.lower()) and _header_separator(head, is_header))


def read_sheet(source: Source, is_header: HeaderTest) -> Sheet:
    if is_workbook(source):
        return _only_worksheet(source, is_header)
    text = read_text(source)
    separator = _header_separator(text, is_header) or _commonest_separator(text)
    return _split(_text_rows(source, text, separator), is_header)


def read_text(source: Source) -> str:
    with source.open() as stream:
        text = stream.read(MAX_SHEET_CHARS + 1)
    check_text(source, text)
    if len(text) > MAX_SHEET_CHARS:
        raise InputError(f"{source} is over the limit of {MAX_SHEET_CHARS >> 20} MB. Is it the right file?")
    if "\ufffd" in text:
        raise InputError(f"{source} is not UTF-8 text. Save it again in UTF-8.")
    return text


def _only_worksheet(source: Source, is_header: HeaderTest) -> Sheet:
    """Beside the one with the header, a workbook may have sheets about other things."""
    sheets = {name: _split(rows, is_header) for name, rows in _worksheets(source).items() if rows}
    sheets = {name: sheet for name, sheet in sheets.items() if sheet.header} or sheets
    if not sheets:
        raise InputError(f"{source} is empty. Export or copy it again.")
    if len(sheets) > 1:
        raise InputError(
            f"{source} has {len(sheets)} sheets that could be meant: {', '.join(map(repr, sheets))}. "
            "Save the right one as a file of its own."
        )
    return next(iter(sheets.values()))


def _worksheets(source: Source) -> dict[str, list[Row]]:
    return {
        name: _filled([Row(f"{source}, sheet {name!r}, row {at}", cells) for at, cells in enumerate(rows, 1)])
        for name, rows in workbook.sheets(source).items()
    }


def _header_separator(text: str, is_header: HeaderTest) -> str | None:
    lines = text[:HEAD_CHARS].split("\n")[:MAX_TITLE_ROWS]
    for separator in SEPARATORS:
        if any(is_header([cell.strip(' "') for cell in line.split(separator)]) for line in lines):
            return separator
    return None


def _commonest_separator(text: str) -> str:
    """The first that most lines have. A comma comes late, because it may be a decimal one."""
    lines = [line for line in text[:HEAD_CHARS].split("\n") if line.strip()]
    return next((each for each in SEPARATORS if 2 * sum(each in line for line in lines) >= len(lines)), "\t")


def _text_rows(source: Source, text: str, separator: str) -> list[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        rows = [Row(f"{source}, line {reader.line_num}", cells) for cells in reader if cells]
    except csv.Error as error:
        raise InputError(f"{source}, line {reader.line_num}: {error}. Save it again as CSV.") from None
    for row in rows:
        if any(separator in cell.partition("\n")[2] for cell in row.cells):
            raise InputError(f"{row.place}: a quote runs over the rows up to here. Close or remove it.")
    return _filled(rows)


def _filled(rows: list[Row]) -> list[Row]:
    stripped = (Row(row.place, [cell.strip() for cell in row.cells]) for row in rows)
    return [row for row in stripped if any(row.cells)]


def _split(rows: list[Row], is_header: HeaderTest) -> Sheet:
    at = next((at for at, row in enumerate(rows[:MAX_TITLE_ROWS]) if is_header(row.cells)), None)
    if at is None:
        return Sheet([], None, rows)
    width = len(rows[at].cells)
    for row in rows[at:]:
        if any(row.cells[width:]):
            raise InputError(
                f"{row.place}: more cells than the header's {width}. Quote any that hold the separator."
            )
    padded = [Row(row.place, (row.cells + [""] * width)[:width]) for row in rows[at + 1 :]]
    return Sheet(rows[:at], rows[at], padded)

"""The shape of a table of text: its separator, what stands above it, and where its rows start."""

import re
from collections import Counter
from itertools import islice

from glocal.errors import InputError
from glocal.recordings.formats.text.cells import BLANKS, FIRST_BLOCK_CHARS, TextTable, read_lines, split
from glocal.recordings.formats.text.header import MAX_HEADER_ROWS, read_header
from glocal.recordings.names import axis_of
from glocal.recordings.source import NotARecordingError, Source, check_text
from glocal.recordings.table import NUMBER
from glocal.recordings.times import is_time

SEPARATORS = ("\t", ";", ",", "|", BLANKS)
"""In order of preference: a table with semicolons may also hold decimal commas, and any may hold spaces."""

_DECIMAL_COMMA = re.compile(r"[-+\u2212]?(0,\d+|\d{4,},\d+|\d+,(\d{1,2}|\d{4,}))([eE][-+]?\d+)?")
"""A comma that cannot be a separator of thousands."""

MAX_NOTE_ROWS = 200
SAMPLED_ROWS = 9


def read_layout(source: Source) -> TextTable:
    with source.open() as stream:
        head = read_lines(source, stream, FIRST_BLOCK_CHARS)
    check_text(source, head)
    lines = head.split("\n")
    # Numbers above a line that names the axes are notes, such as a calibration.
    header = next((number for number, line in enumerate(lines[:MAX_NOTE_ROWS]) if _names_axes(line)), -1)
    separator, width = _shape(source, lines, header)
    above, first_row = _rows_above_table(lines, header, separator, width)

    filled = [number for number, row in enumerate(above) if any(row)][-MAX_HEADER_ROWS:]
    names, units = read_header([above[number] for number in filled])
    # LabVIEW and others name a last column for comments, and write its cell only where there is one.
    unfilled = [name for name in names[width:] if not re.fullmatch(r"(?i)(comments?|notes?|markers?)?", name)]
    if names and (unfilled or any(first_row[len(names) :])):
        raise InputError(f"{source} names {len(names)} columns, but its rows have {width}. Export it again.")

    body = "\n".join(lines[len(above) :])
    decimal_comma = (separator != "," or '"' in body) and any(
        _DECIMAL_COMMA.fullmatch(cell.strip())
        for row in split([line for line in body.split("\n") if "," in line], separator)
        for cell in row
    )
    padding = ("",) * width
    return TextTable(
        source=source,
        first_row=tuple(first_row),
        names=(names + padding)[:width] if names else (),
        units=(units + padding)[:width] if names else (),
        notes="\n".join(lines[: filled[-1] if names else len(above)]),
        separator=separator,
        decimal_comma=decimal_comma,
        skip_lines=len(above),
    )


def _rows_above_table(
    lines: list[str], header: int, separator: str, width: int
) -> tuple[list[list[str]], list[str]]:
    """The notes and the header, and the first whole row below them."""
    above: list[list[str]] = []
    for cells in split(lines, separator):
        row = [cell.strip() for cell in cells]
        if len(above) > header and len(row) == width and _is_data(row):
            break
        above.append(row)
    # A damaged first row belongs to the table, where it is reported, and not to the notes.
    while len(above) > header + 1 and _is_data(above[-1]):
        del above[-1]
    return above, (row + [""] * width)[:width]


def _names_axes(line: str) -> bool:
    return "z" in line.lower() and {"x", "y", "z"} <= set(map(axis_of, re.split(r"[,;\t| ]", line)))


def _shape(source: Source, lines: list[str], header: int) -> tuple[str, int]:
    """The separator and the number of columns, judged low in the head, where the notes have ended."""
    sample = list(islice((line for line in reversed(lines) if line.strip(" \t,;")), SAMPLED_ROWS))
    for separator in SEPARATORS:
        rows = [[cell.strip() for cell in cells] for cells in split(sample, separator)]
        widths = Counter(len(row) for row in rows if len(row) >= 3 and _is_data(row))
        if widths and 2 * widths.total() >= len(rows) - 4:
            width = widths.most_common(1)[0][0]
            # Where single blanks part the cells, a run of them is some empty cells.
            single = len(sample[0].split(" "))
            if separator == BLANKS and header >= 0 and width < single == len(lines[header].split(" ")):
                return (" ", single) if "  " not in lines[header] else (separator, width)
            return separator, width
    if header >= 0:
        raise InputError(f"{source} has a header but no rows of plain numbers. Export it again.")
    raise NotARecordingError(
        f"{source} is not a recording: it holds no table with three columns of numbers. "
        "Export raw acceleration as CSV."
    )


def _is_data(row: list[str]) -> bool:
    numbers = sum(bool(NUMBER.fullmatch(cell)) or is_time(cell) for cell in row)
    words = sum(cell.lower() not in ("", "nan", "na", "null") for cell in row) - numbers
    return numbers >= 3 or numbers > words

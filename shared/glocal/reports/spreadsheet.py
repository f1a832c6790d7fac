"""CSV that is safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable
from itertools import chain
from typing import TextIO

FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?")


def write_csv(stream: TextIO, header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """Write a table. `None` is an empty cell, and text that would run as a formula gains an apostrophe."""
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerows([_inert(cell) for cell in row] for row in chain([header], rows))


def csv_bytes(header: Iterable[str], rows: Iterable[Iterable[object]]) -> bytes:
    stream = io.StringIO()
    write_csv(stream, header, rows)
    return stream.getvalue().encode(errors="backslashreplace")  # a file's name need not be UTF-8


def _inert(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    # The csv module leaves a bare carriage return unquoted, and a spreadsheet would start a new row at it.
    text = cell.replace("\r\n", "\n").replace("\r", "\n")
    return f"'{text}" if FORMULA.match(text) and not NUMBER.fullmatch(text) else text

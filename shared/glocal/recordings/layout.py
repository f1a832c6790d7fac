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
from glocal.recordings.times import is_time

SEPARATORS = ("\t", ";", ",", "|", " ")
"""In order of preference: a table with semicolons may also hold decimal commas, and any may hold spaces."""

NUMBER = re.compile(r"[-+\u2212]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
MAX_HEADER_ROWS = 4
SAMPLED_ROWS = 9


@dataclass(frozen=True)
class Layout:
    source: Source
    separator: str
    """A space stands for any run of blanks."""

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
        return self.names[index] if index < len(self.names) else str(index + 1)


def split(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    """The cells of each line. A stray quote never swallows the next line."""
    for line in lines:
        if separator == " ":
            yield line.split()
        elif '"' in line:
            yield next(
                csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True)
            )
        else:
            yield line.split(separator)


def read_layout(source: Source) -> Layout:
    with closing(source.blocks()) as blocks:
        head = next(blocks, "")
    check_text(source, head)
    lines = head.split("\n")
    separator, width = _shape(source, lines)

    above: list[list[str]] = []
    for cells in split(lines, separator):
        row = [cell.strip() for cell in cells]
        if len(row) == width and _is_data(row):
            break
        above.append(row)
    # A damaged first row belongs to the table, where it is reported, and not to the notes.
    start = len(above)
    while start and _is_data(above[start - 1]):
        start -= 1

    filled = [number for number in range(start) if any(above[number])][-MAX_HEADER_ROWS:]
    while filled and sum(map(bool, above[filled[0]])) < 3:
        del filled[0]
    names, units = _header([above[number] for number in filled])
    notes = "\n".join(lines[: filled[-1] if names else start])
    if names and not (len(names) <= width + 1 or names[width:] == ("",) * (len(names) - width)):
        raise InputError(f"{source} names {len(names)} columns, but its rows have {width}. Export it again.")
    if names and any(row[len(names) :]):
        raise InputError(f"{source} names {len(names)} columns, but its rows have {width}. Export it again.")
    return Layout(source, separator, notes, names, units, start, tuple(row))


def _shape(source: Source, lines: list[str]) -> tuple[str, int]:
    """The separator and the number of columns, judged low in the head, where the notes have ended."""
    sample = [line for line in lines[-200:] if line.strip(" \t,;")][-SAMPLED_ROWS:]
    for separator in SEPARATORS:
        rows = [[cell.strip() for cell in cells] for cells in split(sample, separator)]
        widths = Counter(len(row) for row in rows if len(row) >= 3 and _is_data(row))
        if widths and 2 * widths.total() >= len(rows) - MAX_HEADER_ROWS:
            return separator, widths.most_common(1)[0][0]
    if any({"x", "y", "z"} <= set(map(axis_of, re.split(r"[,;\t]", line))) for line in lines[:200]):
        raise InputError(f"{source} has a header but no rows of numbers. Export it again.")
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
    if not rows:
        return (), ()
    axes = [sum(axis_of(cell) is not None for cell in row) for row in rows]
    position = max(range(len(rows)), key=lambda at: (axes[at], at))
    names = rows[position]
    if sum(map(bool, names)) < 3:
        return (), ()
    padded = [(row + [""] * len(names))[: len(names)] for row in rows]
    if position and len(set(filter(None, names))) < sum(map(bool, names)):
        # Repeated names are told apart by the row above, whose merged cells are saved as blanks.
        groups = accumulate(padded[position - 1], lambda left, cell: cell or left)
        names = [f"{group} {name}".strip() for group, name in zip(groups, names, strict=True)]
    return tuple(names), tuple(
        " ".join(row[at] for row in padded[position + 1 :]) for at in range(len(names))
    )

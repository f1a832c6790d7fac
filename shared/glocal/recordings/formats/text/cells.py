"""The chosen columns of a table of text as numbers, a block at a time.

NumPy reads each block. Only one that it rejects is read line by line, to pass over blank lines and notes, or
to name the cell at fault.
"""

import csv
import dataclasses
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import TextIO

import numpy as np

from glocal.arrays import Floats
from glocal.errors import InputError
from glocal.recordings.source import NotARecordingError, Source
from glocal.recordings.table import NUMBER, Blocks, Field, Table, number
from glocal.recordings.times import WrittenTimes

log = logging.getLogger(__name__)

BLANKS = ""
"""As a separator, any run of blanks."""

MAX_LINE_CHARS = 1 << 16
FIRST_BLOCK_CHARS = 1 << 15
BLOCK_CHARS = 1 << 19
FIRST_ROWS = 640
MAX_CELL_CHARS = 64

MAX_BLANK_CHARS = 1 << 25
"""Beyond those that stand between rows. A spreadsheet may save a million empty rows below its table."""


@dataclass(frozen=True, kw_only=True, eq=False)
class TextTable(Table):
    separator: str
    decimal_comma: bool
    skip_lines: int

    bookmarks: dict[int, tuple[int, int]] = dataclasses.field(default_factory=dict)
    """For rows at which a block has begun, the stream's position and the line's number."""

    def blocks(self, fields: Sequence[Field], start: int = 0) -> Blocks:
        # Rows from the middle are one subject's of many, and may be few.
        return self._blocks_from(fields, start, 4 * FIRST_BLOCK_CHARS if start else BLOCK_CHARS)

    def first_blocks(self, fields: Sequence[Field], start: int = 0) -> Blocks:
        head = {} if start or any(field.parse is not number for field in fields) else _first_block(self)
        if all(field.index in head and field.allows(head[field.index]).all() for field in fields):
            yield np.array([head[field.index] for field in fields])
            start = len(head[fields[0].index])
        yield from self._blocks_from(fields, start, FIRST_BLOCK_CHARS * (4 if start else 1))

    def _blocks_from(self, fields: Sequence[Field], start: int, size: int) -> Blocks:
        row = max((row for row in self.bookmarks if row <= start), default=0) if start else 0
        with self.source.open() as stream:
            if row:
                stream.seek(self.bookmarks[row][0])
            for _ in range(0 if row else self.skip_lines):
                stream.readline()
            line = self.bookmarks[row][1] if row else self.skip_lines + 1
            earlier, blank_chars = "", 0
            while block := read_lines(self.source, stream, size):
                text = block if block.endswith("\n") else self._with_last_line(fields, earlier, block)
                columns, lines = self._read(fields, text, line)
                # Text that is mostly blank lines counts whole.
                blank_chars += len(text) if lines > 8 * columns.shape[1] else 0
                if blank_chars > MAX_BLANK_CHARS:
                    raise InputError(
                        f"{self} has over {MAX_BLANK_CHARS >> 20} MB of blank lines by line {line}. "
                        "Delete them, or export it again."
                    )
                first, row, line = row, row + columns.shape[1], line + lines
                self.bookmarks[row] = stream.tell(), line
                size, earlier = min(4 * size, BLOCK_CHARS), block
                if row > max(start, first):
                    yield columns[:, max(start - first, 0) :]
        if not row:
            raise InputError(f"{self} has no whole row of numbers. Export or copy it again.")

    def _read(self, fields: Sequence[Field], text: str, first_line: int) -> tuple[Floats, int]:
        """The values, and the number of lines."""
        if not text.strip(f' \t\n"{self.separator}'):
            return np.empty((len(fields), 0)), text.count("\n")
        columns = self._read_quickly(fields, text)
        if columns is None:
            return self._read_carefully(fields, text, first_line), text.count("\n")
        return columns, columns.shape[1]

    def _read_quickly(self, fields: Sequence[Field], text: str) -> Floats | None:
        """A row for every line, or None if the text needs care."""
        if self.decimal_comma and self.separator != ",":
            text = text.replace(",", ".")
        columns = self._load(fields, text)
        if columns is None and self.separator:
            columns = self._load(fields, _with_nan_for_empty(text, self.separator))
        if columns is None or not all(
            field.allows(row).all() for field, row in zip(fields, columns, strict=True)
        ):
            return None
        # A row of bare separators is a blank line, not a sample.
        blank = np.isnan(columns[0]).any() and re.search(rf'^[ \t"{self.separator}]*\n', text, re.MULTILINE)
        return None if blank else columns

    def _load(self, fields: Sequence[Field], text: str) -> Floats | None:
        # NumPy reads integers much faster than floats.
        whole = "." not in text and not text.encode().translate(
            None, f"0123456789- \n{self.separator}".encode()
        )
        kinds = {
            field.index: "i8" if whole and field.parse is number else self._kind(field) for field in fields
        }
        # Every column has a type, so that a row of another width is rejected.
        dtype = np.dtype([(str(at), kinds.get(at, "U1")) for at in range(self.width)])
        lines = text.split("\n")[:-1]
        try:
            table = np.loadtxt(
                lines, dtype, delimiter=self.separator or None, comments=None, quotechar='"', ndmin=1
            )
        except ValueError:
            return None
        if len(table) != len(lines):
            return None
        return np.array([field.read_all(table[str(field.index)]) for field in fields])

    def _kind(self, field: Field) -> str:
        cell = self.first_row[field.index]
        if field.parse is number:
            return "f8" if not cell or NUMBER.fullmatch(cell) or not field.codes else "U8"
        return f"{'S' if isinstance(field.parse, WrittenTimes) else 'U'}{MAX_CELL_CHARS}"

    def _read_carefully(self, fields: Sequence[Field], text: str, first_line: int) -> Floats:
        # A row may lack columns that nobody reads, but not end in one that is read: that cell may be cut.
        shortest = min(self.width, max(field.index for field in fields) + 2)
        filled = {at: line for at, line in enumerate(text.split("\n"), first_line) if line}
        rows, line_numbers = [], []
        for line_number, row in zip(filled, split(filled.values(), self.separator), strict=True):
            if not "".join(row).strip() or (row[0].startswith("#") and len(row) != self.width):
                continue
            if len(row) < shortest or "".join(row[self.width :]).strip():
                raise InputError(
                    f"{self}, line {line_number}: {len(row)} of {self.width} columns, so the file is "
                    "cut short or damaged there. Copy it again, or delete that line."
                )
            rows.append(row)
            line_numbers.append(line_number)

        columns = np.empty((len(fields), len(rows)))
        for field, column in zip(fields, columns, strict=True):
            cells = (row[field.index] for row in rows)
            column[:] = [field.read(cell.replace(",", ".") if self.decimal_comma else cell) for cell in cells]
            for bad in np.flatnonzero(~field.allows(column))[:1]:
                raise InputError(
                    f"{self}, line {line_numbers[bad]}, column {field.index + 1}: "
                    f"{rows[bad][field.index][:40]!r} is not {field.expected}. "
                    "Correct it, or delete that line."
                )
        return columns

    def _with_last_line(self, fields: Sequence[Field], earlier: str, block: str) -> str:
        """A file that lacks its last line end may be whole, or cut in the middle of its last number."""
        *before, last = split((earlier + block).rsplit("\n", 50)[-50:], self.separator)
        before = before or [list(self.first_row)]
        at_risk = any(
            field.index == len(last) - 1 and field.parse is number and not field.codes for field in fields
        )
        if len(last) != self.width or not at_risk or not "".join(last).strip():
            return block + "\n"
        usual = {_decimals(row[-1]) for row in before if len(row) == self.width and row[-1].strip()}
        if _decimals(last[-1]) >= max(usual | {1}):
            return block + "\n"
        if len(usual) == 1 and usual != {0} and last[-1].strip():
            raise InputError(
                f"{self} is cut short in its last number, {last[-1][:40]!r}. "
                "Copy it again, or delete its last line."
            )
        _warn_of_last_line(self.source)
        return block[: block.rfind("\n") + 1]


@lru_cache(maxsize=1)
def _first_block(table: TextTable) -> dict[int, Floats]:
    """Its columns of numbers, which opening a file asks for several times; none if it needs care."""
    fields = [
        Field(at, "", limit=np.inf) for at, cell in enumerate(table.first_row) if NUMBER.fullmatch(cell)
    ]
    with table.source.open() as stream:
        for _ in range(table.skip_lines):
            stream.readline()
        row_chars = len(" ".join(table.first_row)) + 4
        text = read_lines(table.source, stream, min(FIRST_ROWS * row_chars, BLOCK_CHARS))
        is_whole = fields and text.endswith("\n") and text.strip()
        columns = table._read_quickly(fields, text) if is_whole else None
        if columns is None:
            return {}
        table.bookmarks[columns.shape[1]] = stream.tell(), table.skip_lines + 1 + columns.shape[1]
    return {field.index: column for field, column in zip(fields, columns, strict=True)}


def read_lines(source: Source, stream: TextIO, size: int) -> str:
    """About `size` characters, up to the end of a line."""
    block = stream.read(size)
    rest = stream.readline(MAX_LINE_CHARS)
    if len(rest) == MAX_LINE_CHARS:
        raise NotARecordingError(
            f"{source} has a line of over {MAX_LINE_CHARS} characters. Export it as CSV."
        )
    return block + rest


def split(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    """The cells of each line. A stray quote never swallows the next line."""
    for line in lines:
        if separator in (BLANKS, " ") or '"' not in line:
            yield line.split(separator or None)
        else:
            bounded = line[: csv.field_size_limit()]
            yield next(csv.reader([bounded], delimiter=separator, skipinitialspace=True))


def _with_nan_for_empty(text: str, separator: str) -> str:
    text = "\n" + text.replace(f"{separator} ", separator) if separator != " " else "\n" + text
    # Twice for cells between separators, since neighbours share one.
    for left, right in ((separator, separator), (separator, separator), (separator, "\n"), ("\n", separator)):
        text = text.replace(left + right, f"{left}nan{right}")
    return text[1:]


@cache
def _warn_of_last_line(source: Source) -> None:
    """Once, though a short file is read several times."""
    log.warning("%s: left out the last line, which has no line end and may be cut short.", source)


def _decimals(cell: str) -> int:
    return len(cell.strip().replace(",", ".").partition(".")[2])

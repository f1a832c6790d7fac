"""What every kind of file is opened as: a table of columns, read as numbers a block at a time."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from glocal.arrays import Bools, Floats
from glocal.errors import InputError
from glocal.recordings.source import Source
from glocal.recordings.times import WrittenTimes

NUMBER = re.compile(r"[-+\u2212]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
BLOCK_ROWS = 1 << 16

_WORDS = {
    **dict.fromkeys(("", "na", "n/a", "#n/a", "null", "none"), math.nan),
    **dict.fromkeys(("true", "yes"), 1.0),
    **dict.fromkeys(("false", "no"), 0.0),
}

Blocks: TypeAlias = Generator[Floats, None, None]
"""Arrays of shape (fields, rows), none empty."""

Column: TypeAlias = NDArray[Any]
Loader: TypeAlias = Callable[[list[int], int], Iterator[tuple[int, Sequence[Column]]]]
"""Given columns and a row, yields those columns in blocks, each with the number of its first row.

It may begin before the row. It must pickle, as a `partial` of a plain function does.
"""


def number(text: str) -> float:
    text = text.strip().lower()
    return _WORDS[text] if text in _WORDS else float(text.replace("\u2212", "-"))


@dataclass(frozen=True)
class Field:
    """A column, and what its cells may hold."""

    index: int
    expected: str
    parse: Callable[[str], float] = number
    limit: float = 1e9
    codes: tuple[int, ...] = ()
    """If there are any, the only values allowed."""

    may_be_empty: bool = True

    def allows(self, values: Floats) -> Bools:
        fits = np.equal.outer(self.codes, values).any(axis=0) if self.codes else np.abs(values) <= self.limit
        return np.asarray(fits | np.isnan(values) if self.may_be_empty else fits)

    def read(self, cell: str) -> float:
        """Infinity, which no field allows, stands for a cell that cannot be read."""
        try:
            return self.parse(cell)
        except ValueError:
            return math.inf

    def read_all(self, cells: Column) -> Floats:
        """A column of any type as numbers. Dates become Unix seconds."""
        if cells.dtype.kind in "Mm":
            since = cells - np.datetime64(0, "s") if cells.dtype.kind == "M" else cells
            return np.asarray(since / np.timedelta64(1, "s"))
        if cells.dtype.kind in "biuf" and self.parse is number:
            return cells.astype(np.float64, copy=False)
        if isinstance(self.parse, WrittenTimes):
            try:
                return self.parse.many(cells.astype(np.bytes_))
            except ValueError:
                pass
        # Names and labels change seldom, so each run of them is read once.
        cells = cells.astype(str) if cells.dtype.kind == "O" else cells
        fresh = np.append(True, cells[1:] != cells[:-1])
        values = np.array([self.read(as_text(cell)) for cell in cells[fresh].tolist()])
        return np.asarray(values[np.cumsum(fresh) - 1])


@dataclass(frozen=True, kw_only=True, eq=False)
class Table(ABC):
    source: Source
    first_row: tuple[str, ...]
    """As text, which shows the kind of each column."""

    names: tuple[str, ...] = ()
    """One a column, or none at all."""

    units: tuple[str, ...] = ()
    """For each name, what is written between it and the numbers; or nothing at all."""

    notes: str = ""
    """The text above the header."""

    format: str = ""
    """The name of a device's own format. Other tables are told by their columns."""

    name: str = ""
    """The recording's, if that is not the file's."""

    part: str = ""
    """The sheet, variable or sensor, in a file of several tables."""

    simultaneous: bool = False
    """Whether the file's tables were recorded together. Otherwise each may be a trial of its own."""

    rate_hz: float | None = None
    """Set where the format fixes the rate, so that rows need no clock."""

    wall_s: float | None = None
    """For such rows, the date and time of the first, as Unix seconds in the device's zone."""

    zone_s: float | None = None
    """How far the zone of its dates is ahead of UTC, if the format tells."""

    def __str__(self) -> str:
        return f"{self.source} ({self.part})" if self.part else str(self.source)

    @property
    def width(self) -> int:
        return len(self.first_row)

    def name_of(self, index: int) -> str:
        """A column's name, or else its number from 1."""
        return self.names[index] if self.names else str(index + 1)

    def unit_of(self, index: int) -> str:
        return self.units[index] if self.units else ""

    @abstractmethod
    def blocks(self, fields: Sequence[Field], start: int = 0) -> Blocks:
        """The fields' values from row `start` on. A value that its field does not allow is an error."""

    def first_blocks(self, fields: Sequence[Field], start: int = 0) -> Blocks:
        """The same, for a reader that is likely to stop after a few hundred rows."""
        return self.blocks(fields, start)


@dataclass(frozen=True, kw_only=True, eq=False)
class ArrayTable(Table):
    """A table whose columns come from a library as arrays."""

    load: Loader

    def blocks(self, fields: Sequence[Field], start: int = 0) -> Blocks:
        for first, columns in self.load([field.index for field in fields], start):
            for at in range(max(start - first, 0), len(columns[0]), BLOCK_ROWS):
                parts = [column[at : at + BLOCK_ROWS] for column in columns]
                yield np.array([self._read(*each, first + at) for each in zip(fields, parts, strict=True)])

    def _read(self, field: Field, cells: Column, first_row: int) -> Floats:
        values = field.read_all(cells)
        for bad in np.flatnonzero(~field.allows(values))[:1]:
            raise InputError(
                f"{self}, row {first_row + bad + 1}, column {self.name_of(field.index)}: "
                f"{as_text(cells[bad])[:40]!r} is not {field.expected}. Correct it, or delete that row."
            )
        return values


def array_table(source: Source, width: int, load: Loader, **described: Any) -> ArrayTable:
    """A table of `width` columns. The keywords are those of `Table`."""
    for _, columns in load(list(range(width)), 0):
        if len(columns[0]):
            first_row = tuple(as_text(column[0]) for column in columns)
            return ArrayTable(source=source, first_row=first_row, load=load, **described)
    raise InputError(f"{source} holds no samples. Export or copy it again.")


def in_memory(
    columns: Sequence[Column], indices: list[int], start: int
) -> Iterator[tuple[int, Sequence[Column]]]:
    """With its columns bound, the `Loader` of a table that is held whole."""
    yield 0, [columns[at] for at in indices]


def at_least(rows: int, blocks: Iterator[Floats]) -> Iterator[Floats]:
    """The same rows in blocks of this many or more, as far as they last. A wide table's blocks are short."""
    held: list[Floats] = []
    for block in blocks:
        held.append(block)
        if sum(each.shape[1] for each in held) >= rows:
            yield np.concatenate(held, axis=1) if len(held) > 1 else block
            held = []
    if held:
        yield np.concatenate(held, axis=1)


def as_text(cell: object) -> str:
    """A cell as a text file would hold it."""
    if isinstance(cell, np.timedelta64):
        cell = cell / np.timedelta64(1, "s")
    if isinstance(cell, np.datetime64):
        cell = cell.astype("M8[us]")
    if isinstance(cell, float | np.floating):
        return "" if math.isnan(cell) else repr(float(cell)).removesuffix(".0")
    return "" if cell is None else str(cell)

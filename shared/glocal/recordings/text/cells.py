"""The chosen columns of a table as numbers, a block at a time."""

import logging
import math
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from glocal.arrays import Bools, Floats
from glocal.errors import InputError
from glocal.recordings.source import Source
from glocal.recordings.text.layout import NUMBER, Layout, split

log = logging.getLogger(__name__)

_WORDS = {
    **dict.fromkeys(("", "na", "n/a", "#n/a", "null", "none"), math.nan),
    "true": 1.0,
    "false": 0.0,
}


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
        fits = np.isin(values, self.codes) if self.codes else np.abs(values) <= self.limit
        return fits | np.isnan(values) if self.may_be_empty else fits


def read_columns(layout: Layout, fields: Sequence[Field]) -> Generator[Floats, None, None]:
    """One block or more, of shape (fields, rows), none empty."""
    line_number = layout.skip_lines + 1
    earlier, any_rows = "", False
    for block in layout.source.blocks(layout.skip_lines):
        text = block if block.endswith("\n") else _end_last_line(layout, fields, earlier, block)
        columns = _read_quickly(layout, fields, text) if text.strip() else None
        if columns is None:
            columns = _read_carefully(layout, fields, text, line_number)
            line_number += text.count("\n")
        else:
            line_number += columns.shape[1]
        earlier, any_rows = block, any_rows or bool(columns.size)
        if columns.size:
            yield columns
    if not any_rows:
        raise InputError(f"{layout.source} has no whole row of numbers. Export or copy it again.")


def _read_quickly(layout: Layout, fields: Sequence[Field], text: str) -> Floats | None:
    """A row for every line, or None if the text needs care."""
    if layout.decimal_comma and layout.separator != ",":
        text = text.replace(",", ".")
    table = _read_mixed(layout, fields, text.split("\n")[:-1])
    # A row of bare separators is a blank line, not a sample.
    if table is None or np.isnan(table[np.isnan(table[:, 0])]).all(axis=1).any():
        return None
    columns = table.T[[field.index for field in fields]]
    return (
        columns if all(field.allows(row).all() for field, row in zip(fields, columns, strict=True)) else None
    )


def _read_mixed(layout: Layout, fields: Sequence[Field], lines: list[str]) -> Floats | None:
    """Exponents, quotes, dates and words. Columns of text that nobody reads come out as NaN."""
    parsers = {field.index: field.parse for field in fields}
    worded = [at for at, cell in enumerate(layout.first_row) if not NUMBER.fullmatch(cell)]
    converters: dict[int | str, Callable[[str], float]] = {
        at: parsers.get(at, lambda _: math.nan) for at in worded
    }
    delimiter = layout.separator.strip(" ") or None
    try:
        table = np.loadtxt(
            lines, delimiter=delimiter, comments=None, quotechar='"', converters=converters, ndmin=2
        )
    except ValueError:
        return None
    return table if table.shape == (len(lines), layout.width) else None


def _read_carefully(layout: Layout, fields: Sequence[Field], text: str, first_line: int) -> Floats:
    # A row may lack columns that nobody reads, but not end in one that is read: that cell may be cut.
    shortest = min(layout.width, max(field.index for field in fields) + 2)
    rows, line_numbers = [], []
    for line_number, row in enumerate(split(text.split("\n"), layout.separator), first_line):
        if not "".join(row).strip() or (row[0].startswith("#") and len(row) != layout.width):
            continue
        if len(row) < shortest or "".join(row[layout.width :]).strip():
            raise InputError(
                f"{layout.source}, line {line_number}: {len(row)} of {layout.width} columns, so the file is "
                "cut short or damaged there. Copy it again, or delete that line."
            )
        rows.append(row)
        line_numbers.append(line_number)

    columns = np.empty((len(fields), len(rows)))
    for field, column in zip(fields, columns, strict=True):
        column[:] = [_parse(field, row[field.index], layout.decimal_comma) for row in rows]
        for bad in np.flatnonzero(~field.allows(column))[:1]:
            raise InputError(
                f"{layout.source}, line {line_numbers[bad]}, column {field.index + 1}: "
                f"{rows[bad][field.index][:40]!r} is not {field.expected}. Correct it, or delete that line."
            )
    return columns


def _parse(field: Field, cell: str, decimal_comma: bool) -> float:
    """Infinity, which no field allows, stands for a cell that cannot be read."""
    try:
        return field.parse(cell.replace(",", ".") if decimal_comma else cell)
    except ValueError:
        return math.inf


def _end_last_line(layout: Layout, fields: Sequence[Field], earlier: str, block: str) -> str:
    """A file that lacks its last line end may be whole, or cut in the middle of its last number."""
    *before, last = split((earlier + block).split("\n")[-50:], layout.separator)
    at_risk = any(field.index == len(last) - 1 and not field.codes for field in fields)
    if len(last) != layout.width or not at_risk or not "".join(last).strip():
        return block + "\n"
    usual = {_decimals(row[-1]) for row in before if len(row) == layout.width and row[-1].strip()}
    if _decimals(last[-1]) >= max(usual | {1}):
        return block + "\n"
    if len(usual) == 1 and usual != {0} and last[-1].strip():
        raise InputError(
            f"{layout.source} is cut short in its last number, {last[-1][:40]!r}. "
            "Copy it again, or delete its last line."
        )
    _warn_of_last_line(layout.source)
    return block[: block.rfind("\n") + 1]


@cache
def _warn_of_last_line(source: Source) -> None:
    """Once, though a short file is read several times."""
    log.warning("%s: left out the last line, which has no line end and may be cut short.", source)


def _decimals(cell: str) -> int:
    return len(cell.strip().replace(",", ".").partition(".")[2])

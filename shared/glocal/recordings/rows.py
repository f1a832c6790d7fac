"""Which rows of a table are samples of one recording.

A table may hold several people, one sensor below another, or rows in which a slow sensor has nothing new.
"""

import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from glocal.arrays import Bools, Floats
from glocal.recordings.table import Blocks, Field, Table

ROW = Field(-1, "a row's number")
"""Not a column: the rows, counted from 0."""


@dataclass(frozen=True)
class Repeats:
    """How an accelerometer fills rows in which it has no new reading."""

    axes: tuple[Field, ...]

    rows_per_reading: float = 1.0
    held: bool = False
    """It repeats its last reading. Otherwise its cells are empty, or zero."""


@dataclass(frozen=True)
class Rows:
    table: Table
    subject: str = ""
    visit: str = ""
    trial: str = ""
    sensor: str = ""
    """What a sensor column says of these rows."""

    start: int = 0
    stop: float = math.inf
    keys: tuple[tuple[Field, float], ...] = ()
    """Where other rows lie between `start` and `stop`, the values that tell these apart."""

    repeats: Repeats | None = None

    def __str__(self) -> str:
        return str(self.table)

    @property
    def part(self) -> str:
        return f"{self.table.part} {self.sensor}".strip()

    def blocks(self, fields: Sequence[Field], *, briefly: bool = False) -> Blocks:
        """`briefly` says that the reader is likely to stop after a few hundred rows."""
        if self.repeats is None:
            return self._selected(fields, briefly)
        # Padding empties a channel's own time too.
        padded = [replace(field, may_be_empty=True) for field in fields]
        return self._new_readings(
            self._selected([*padded, *self.repeats.axes], briefly), fields, self.repeats
        )

    def head(self, fields: Sequence[Field], length: int) -> Floats:
        """The first rows, as (fields, at most `length`)."""
        head: Floats = np.empty((len(fields), 0))
        with closing(self.blocks(fields, briefly=True)) as blocks:
            while head.shape[1] < length and (block := next(blocks, None)) is not None:
                head = np.append(head, block[:, :length], axis=1)
        return head[:, :length]

    def _selected(self, fields: Sequence[Field], briefly: bool) -> Blocks:
        wanted = [field for field in fields if field != ROW] + [field for field, _ in self.keys]
        left, counted = self.stop - self.start, 0
        read = self.table.first_blocks if briefly else self.table.blocks
        with closing(read(wanted, self.start)) as blocks:
            while left > 0 and (block := next(blocks, None)) is not None:
                block, left = block[:, : int(min(left, block.shape[1]))], left - block.shape[1]
                if self.keys:
                    values = np.array([[value] for _, value in self.keys])
                    block = block[: -len(values), (block[-len(values) :] == values).all(axis=0)]
                if ROW in fields:
                    block = np.insert(block, fields.index(ROW), counted + np.arange(block.shape[1]), axis=0)
                counted += block.shape[1]
                if block.size:
                    yield block

    def _new_readings(self, blocks: Blocks, fields: Sequence[Field], repeats: Repeats) -> Blocks:
        required = [at for at, field in enumerate(fields) if not field.may_be_empty]
        width = len(repeats.axes)
        last, age = np.full((width, 1), np.nan), 0
        for block in blocks:
            axes = block[-width:]
            keep = np.nan_to_num(axes).any(axis=0)
            if repeats.held:
                ages = _ages(changed_rows(np.append(last, axes, axis=1))[1:], age)
                last, age = axes[:, -1:], ages[-1]
                # A reading that lasts much longer than usual is a still or dead sensor's, and counts again.
                due = ages // repeats.rows_per_reading > (ages - 1) // repeats.rows_per_reading
                keep = (ages == 0) | (due & (ages >= 2 * repeats.rows_per_reading))
            keep &= ~np.isnan(block[required]).any(axis=0)
            if keep.any():
                yield block[:-width, keep]


def changed_rows(columns: Floats) -> Bools:
    """Whether each row differs from the one above it. The first does."""
    return np.append(True, (columns[:, 1:] != columns[:, :-1]).any(axis=0))


def _ages(changed: Bools, before: int) -> Floats:
    """How many rows ago each row's reading was new, given the age of the row before."""
    rows = np.arange(len(changed))
    return np.asarray(rows - np.maximum.accumulate(np.where(changed, rows, -1 - before)))

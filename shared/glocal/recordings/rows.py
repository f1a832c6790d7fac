"""Which rows of a table are samples of one recording.

A table may hold several people, one sensor below another, or rows in which a slow sensor has nothing new.
"""

import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from glocal.arrays import Bools, Floats, runs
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

    def blocks(self, fields: Sequence[Field]) -> Blocks:
        if self.repeats is None:
            return self._selected(fields)
        # Padding empties a channel's own time too.
        padded = [replace(field, may_be_empty=True) for field in fields]
        return self._new_readings(self._selected([*padded, *self.repeats.axes]), fields, self.repeats)

    def head(self, fields: Sequence[Field], length: int) -> Floats:
        """The first rows, as (fields, at most `length`)."""
        head: Floats = np.empty((len(fields), 0))
        with closing(self.blocks(fields)) as blocks:
            while head.shape[1] < length and (block := next(blocks, None)) is not None:
                head = np.append(head, block[:, :length], axis=1)
        return head[:, :length]

    def _selected(self, fields: Sequence[Field]) -> Blocks:
        wanted = [field for field in fields if field != ROW] + [field for field, _ in self.keys]
        left, counted = self.stop - self.start, 0
        with closing(self.table.blocks(wanted, self.start)) as blocks:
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


def keeps_up(head: Floats) -> bool:
    """Whether (3, n) readings are ever new in 32 rows running, as those of a slower sensor never are."""
    starts, stops = runs(np.asarray((np.abs(np.diff(head)) > 0).any(axis=0))).T
    return bool((stops - starts >= 32).any())


def find_repeats(axes: tuple[Field, ...], head: Floats) -> Repeats | None:
    """Whether an accelerometer is slower than its rows, from its (3, n) readings at the head of the table."""
    filled = np.flatnonzero(~np.isnan(head).all(axis=0))
    spacing = np.diff(filled)
    if len(spacing) >= 20 and np.mean(spacing > 1) > 0.25:
        return Repeats(axes, float(spacing[spacing <= 4 * np.median(spacing)].mean()))

    # A coarse sensor repeats itself at rest, so only readings between two large changes are evidence.
    change = np.nan_to_num(np.abs(np.diff(head))).max(axis=0, initial=0)
    changes = np.flatnonzero(change)
    largest = np.nan_to_num(np.abs(head)).max(axis=0, initial=0)
    saturated = np.mean(largest == largest.max(initial=0)) > 0.25 if len(changes) else False
    if saturated or len(changes) < 20 or len(changes) > 0.9 * len(change):
        return None
    sizes = np.abs(np.diff(head)[:, changes])
    large = change[changes] >= 2.5 * sizes[sizes > 0].min()
    lasted = np.diff(changes)[large[1:] & large[:-1]]
    if len(lasted) < 20 or np.mean(lasted > 1) < 0.15:
        return None
    return Repeats(axes, float(lasted[lasted <= 4 * np.median(lasted)].mean()), held=True)


def changed_rows(columns: Floats) -> Bools:
    """Whether each row differs from the one above it. The first does."""
    return np.append(True, (columns[:, 1:] != columns[:, :-1]).any(axis=0))


def _ages(changed: Bools, before: int) -> Floats:
    """How many rows ago each row's reading was new, given the age of the row before."""
    rows = np.arange(len(changed))
    return np.asarray(rows - np.maximum.accumulate(np.where(changed, rows, -1 - before)))

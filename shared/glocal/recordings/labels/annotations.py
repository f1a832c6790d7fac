"""What every kind of label file comes down to: stretches of time, each on a named tier."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import median_low

from glocal.errors import InputError
from glocal.recordings.sheets import Row, decimal
from glocal.recordings.table import NUMBER

FORMS = "Use a table with the header start_s,end_s,label, or a file from ELAN or BORIS."

CLOCK = re.compile(r"(?:(\d{1,4}):)?(\d{1,3}):([0-5]\d(?:[.,]\d+)?)")


@dataclass(frozen=True)
class Annotation:
    place: str
    """The file and the line, for messages."""

    start_s: float
    end_s: float
    """NaN if the file does not say."""

    tier: str | None
    """None in a file that is only a list of freezes."""

    value: str = ""
    rater: str = ""

    def __post_init__(self) -> None:
        if self.end_s < self.start_s:
            raise InputError(
                f"{self.place}: it ends at {self.end_s:g}, before its start at {self.start_s:g}. Correct it."
            )


@dataclass(frozen=True)
class LabelFile:
    annotations: list[Annotation]

    tiers: dict[str, str] = field(default_factory=dict)
    """Those that the file declares, empty or not, each with its rater if it names one."""

    offsets_s: dict[str, float] = field(default_factory=dict)
    """In a file that Glocal wrote: what was added to the times of each recording file, by its name."""


def is_time(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell) or CLOCK.fullmatch(cell))


def seconds(row: Row, column: int, ticks_per_s: int = 1) -> float:
    cell = row.cells[column]
    if clock := CLOCK.fullmatch(cell):
        return 3600 * int(clock[1] or 0) + 60 * int(clock[2]) + float(clock[3].replace(",", "."))
    ticks = decimal(cell)
    if ticks is None:
        raise InputError(f"{row.place}: {cell[:40]!r} is not a time. Write seconds, or h:mm:ss.sss.")
    return ticks / ticks_per_s


def refuse_thousands(rows: list[Row], columns: Sequence[int], *, in_ms: bool = False) -> None:
    """`1,200` is a number of thousands if other times are written `12.5`, and may be if they are `950`."""
    cells = {row.cells[at]: row for row in rows for at in columns if NUMBER.fullmatch(row.cells[at])}
    hundreds = any(re.fullmatch(r"\d{3}", cell) for cell in cells)
    for mark, other in ((",", "."), (".", ",")):
        marked = [cell for cell in cells if mark in cell]
        grouped = marked and all(re.fullmatch(r"[1-9]\d{0,2}.\d{3}", cell) for cell in marked)
        follows_hundreds = hundreds and (in_ms or all(cell[1] == "," for cell in marked))
        if grouped and (follows_hundreds or any(other in cell for cell in cells)):
            raise InputError(
                f"{cells[marked[0]].place}: the {mark!r} in {marked[0]!r} may set off thousands or decimals. "
                "Save the times with no separator of thousands."
            )


def in_elans_unit(annotations: list[Annotation]) -> list[Annotation]:
    """ELAN's times with no stated unit: whole numbers are milliseconds, unless the annotations are too short.

    Seconds are whole only by chance or by hand, and few annotations last a hundred of those.
    """
    lengths = [each.end_s - each.start_s for each in annotations if each.end_s > each.start_s]
    whole = all(length.is_integer() for length in lengths)
    if whole and lengths and median_low(lengths) >= 100 and max(lengths) >= 1000:
        return [replace(each, start_s=each.start_s / 1000, end_s=each.end_s / 1000) for each in annotations]
    return annotations


def has_length(annotation: Annotation) -> bool:
    return not math.isnan(annotation.start_s) and annotation.end_s > annotation.start_s

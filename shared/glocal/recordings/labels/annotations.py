"""What every kind of label file comes down to: stretches of time, each on a named tier."""

import math
import re
from dataclasses import dataclass, field, replace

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


def in_elans_unit(annotations: list[Annotation]) -> list[Annotation]:
    """ELAN's times with no stated unit: whole numbers are milliseconds, unless the annotations are too short.

    Seconds are whole only by chance or by hand, and few annotations last a hundred of those.
    """
    lengths = sorted(each.end_s - each.start_s for each in annotations if each.end_s > each.start_s)
    whole = all(length.is_integer() for length in lengths)
    if whole and lengths and lengths[(len(lengths) - 1) // 2] >= 100 and lengths[-1] >= 1000:
        return [replace(each, start_s=each.start_s / 1000, end_s=each.end_s / 1000) for each in annotations]
    return annotations


def has_length(annotation: Annotation) -> bool:
    return not math.isnan(annotation.start_s) and annotation.end_s > annotation.start_s

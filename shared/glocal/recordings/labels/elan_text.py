"""ELAN's export with no header, also after a spreadsheet has saved it.

A row holds a tier, a participant and an annotator, if asked for; the begin, the end and perhaps the duration,
each in up to four forms; and the annotation's text. Any of these can be a number, so the layout is the one
that the rows bear out.
"""

import re
from dataclasses import dataclass
from itertools import dropwhile, product

from glocal.errors import InputError
from glocal.recordings.labels.annotations import (
    CLOCK,
    FORMS,
    Annotation,
    LabelFile,
    in_elans_unit,
    is_time,
    seconds,
)
from glocal.recordings.sheets import Row, decimal, refuse_thousands

SAMPLED_ROWS = 200
TOLERANCE = 0.0021
"""Each of three times is rounded to a millisecond."""

_FRAMES = re.compile(r"\d+:\d\d:\d\d[:;]\d\d")


@dataclass(frozen=True)
class _Layout:
    begin: int
    forms: int
    has_duration: bool

    @property
    def end(self) -> int:
        return self.begin + self.forms

    @property
    def text(self) -> int:
        return self.end + self.forms * (1 + self.has_duration)

    def has_length(self, row: Row) -> bool:
        return seconds(row, self.begin) < seconds(row, self.end)

    def fits(self, row: Row) -> bool:
        cells = row.cells[self.begin : self.text]
        if len(row.cells) < self.text or not all(map(_is_readable, cells[:: self.forms])):
            return False
        if len({bool(CLOCK.fullmatch(cell)) for cell in cells[:: self.forms]}) > 1:
            return False
        begin, end = seconds(row, self.begin), seconds(row, self.end)
        if self.has_duration and abs(end - begin - seconds(row, self.end + self.forms)) > TOLERANCE:
            return False
        restated = ((at, at + form) for at in (self.begin, self.end) for form in range(1, self.forms))
        return begin <= end and all(_restates(row, *pair) for pair in restated)


# A row that fits a layout with more times also fits one with fewer, so those with more are tried first.
# Later begins come first too, or a numbered participant would be taken for the begin.
_LAYOUTS = [
    _Layout(begin, forms, has_duration)
    for forms, has_duration, begin in product((4, 3, 2, 1), (True, False), (3, 2, 1, 0))
]


def read_rows(rows: list[Row]) -> LabelFile:
    rows = [row for row in rows if not row.cells[0].startswith("#") or sum(map(is_time, row.cells)) > 1]
    rows = list(dropwhile(lambda row: sum(map(bool, row.cells)) < 3, rows)) or rows[:1]
    if not rows:
        return LabelFile([])
    if len({re.split(r"[/\\]", cell)[-1] for row in rows for cell in row.cells if cell.endswith(".eaf")}) > 1:
        raise InputError(f"{rows[0].place} begins an export of several ELAN files. Export each on its own.")
    if not any(map(is_time, rows[0].cells)):
        if any(map(_FRAMES.fullmatch, rows[0].cells)):
            raise InputError(
                f"{rows[0].place} counts frames, at a rate that it does not give. Export seconds."
            )
        raise InputError(f"{rows[0].place} is not a label, nor a header with a start and an end. {FORMS}")
    layout = _layout(rows[:SAMPLED_ROWS])
    for row in rows:
        if not layout.fits(row):
            raise InputError(
                f"{row.place} is cut short, or its times are damaged or disagree. Export it again."
            )
    refuse_thousands(rows, (layout.begin, layout.end))
    found = [_annotation(row, layout) for row in rows]
    # ELAN writes seconds with decimals, so whole numbers after a tier's name may be milliseconds.
    whole = layout.begin > 0 and all(row.cells[layout.end].isdecimal() for row in rows)
    return LabelFile(in_elans_unit(found) if whole else found)


def _layout(rows: list[Row]) -> _Layout:
    """The first that fits most rows, so that a damaged row is reported and changes nothing."""
    for layout in _LAYOUTS:
        fitting = list(filter(layout.fits, rows))
        if 2 * len(fitting) > len(rows) and any(map(layout.has_length, fitting)):
            return layout
    raise InputError(f"{rows[0].place} is not a label with a begin and a later end. {FORMS}")


def _annotation(row: Row, layout: _Layout) -> Annotation:
    text = row.cells[layout.text] if len(row.cells) > layout.text else ""
    if layout.begin == 0 and (not text or is_time(text)):
        raise InputError(f"{row.place} names no tier. {FORMS}")
    if is_time(text) and not layout.has_duration and not re.fullmatch(r"-?\d{1,2}(\.0)?", text):
        raise InputError(f"{row.place}: its begin, end and duration disagree. Export the file again.")
    tier, value = (row.cells[0], text) if layout.begin else (text, "")
    return Annotation(row.place, seconds(row, layout.begin), seconds(row, layout.end), tier, value)


def _is_readable(cell: str) -> bool:
    return bool(CLOCK.fullmatch(cell)) or decimal(cell) is not None


def _restates(row: Row, first: int, other: int) -> bool:
    """Whether a cell is the same time in another form: seconds, milliseconds or frames."""
    if _FRAMES.fullmatch(row.cells[other]):
        return True
    stated = decimal(row.cells[other])
    if stated is None:
        return False
    as_seconds = CLOCK.fullmatch(row.cells[first]) and abs(seconds(row, first) - stated) < 0.01
    return bool(as_seconds) or abs(seconds(row, first) - stated / 1000) < TOLERANCE

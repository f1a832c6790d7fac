"""The rows of a label file: CSV intervals, or ELAN's tab-delimited export."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import dropwhile

from glocal.errors import InputError
from glocal.recordings.source import Source
from glocal.recordings.text.sheets import SEPARATORS, Row, decimal, key, read_sheet, read_text, rows_of
from glocal.recordings.text.times import undated_seconds

_START = re.compile(r"(start|begin|onset|from)\b")
_END = re.compile(r"(end|stop|offset|to)\b")
_DURATION = re.compile(r"duration\b")
_TIERS = ("tier", "label", "freeze", "fog", "frozen", "type", "event", "class", "state", "annotation")
_VALUES = ("annotation", "value", "label")
_OWNERS = ("patient", "subject", "file", "recording", "visit")
_FORMS = (
    "Use CSV with the header start_s,end_s,label, or ELAN's tab-delimited export with begin and end times."
)

_CLOCK = re.compile(r"(\d{1,4}:)?\d\d?:\d\d([.,]\d+)?")
_ELAN_TIMES = ((_CLOCK, 1), (re.compile(r"\d+[.,]\d+"), 1), (re.compile(r"\d+"), 1000))
"""Each way that ELAN can be asked to write a time, with its ticks a second."""


@dataclass(frozen=True)
class Annotation:
    start_s: float
    end_s: float
    tier: str | None
    """None in a file that is only a list of freezes."""

    value: str = ""


def read_annotations(source: Source) -> list[Annotation]:
    text = read_text(source)
    sheet = read_sheet(source, text, _is_header)
    found = list(_with_header(sheet[0], sheet[1:]) if sheet else _without_header(source, text))
    if not found:
        raise InputError(f"{source} holds no intervals. {_FORMS}")
    return found


def _without_header(source: Source, text: str) -> Iterator[Annotation]:
    """ELAN's export, also after a spreadsheet has saved it with other separators."""
    separator = next((each for each in SEPARATORS if each in text), "\t")
    rows = [row for row in rows_of(source, text, separator) if not row.cells[0].startswith("#")]
    rows = list(dropwhile(lambda row: not any(row.cells[1:]), rows))
    if len({cell for row in rows for cell in row.cells if cell.endswith(".eaf") and "/" not in cell}) > 1:
        raise InputError(f"{source} is an export of several ELAN files. Export one for each recording.")
    for row in rows:
        # An editor may strip the tab before an empty annotation, but no more.
        if len(row.cells) < len(rows[0].cells) - 1:
            raise InputError(
                f"{row.place} has fewer cells than the first row, so it is cut short. Export it again."
            )
        yield _elan_row(row)


def _is_header(keys: list[str]) -> bool:
    ends = any(_END.match(name) or _DURATION.match(name) for name in keys)
    return ends and any(map(_START.match, keys))


def _with_header(header: Row, rows: list[Row]) -> Iterator[Annotation]:
    keys = [key(name) for name in header.cells]
    starts, ends, durations = (
        [at for at, name in enumerate(keys) if pattern.match(name)] for pattern in (_START, _END, _DURATION)
    )
    others = [at for at, name in enumerate(keys) if name and at not in starts + ends + durations]
    tier = next((keys.index(name) for name in _TIERS if name in keys), None)
    value = next((keys.index(name) for name in _VALUES if name in keys and keys.index(name) != tier), None)
    column_per_tier = keys[starts[0]].startswith("begin time") and "tier" not in keys and bool(others)
    if tier is None and others and not column_per_tier:
        raise InputError(f"{header.place}: no column is named 'label'. Give that name to the one that is.")

    for at in others:
        if keys[at] in _OWNERS and len({row.cells[at] for row in rows} - {""}) > 1:
            raise InputError(
                f"{header.place}: {header.cells[at]!r} varies. Keep one file for each recording."
            )

    for row in rows:
        start_s = _seconds(row, starts[0], _ticks_per_s(header, starts[0]))
        last = (ends or durations)[0]
        end_s = _seconds(row, last, _ticks_per_s(header, last)) + (0 if ends else start_s)
        _check_order(row, start_s, end_s)
        if column_per_tier and keys[others[0]] != "label":
            yield from (
                Annotation(start_s, end_s, header.cells[at], row.cells[at]) for at in others if row.cells[at]
            )
        else:
            name = None if tier is None else row.cells[tier]
            yield Annotation(start_s, end_s, name, "" if value is None else row.cells[value])


def _ticks_per_s(header: Row, column: int) -> int:
    described = key(header.cells[column]).split()
    if {"frame", "frames", "sample", "samples", "pal", "ntsc", "min", "minutes"} & set(described):
        raise InputError(f"{header.place}: {header.cells[column]!r} is not in seconds. Export seconds.")
    return 1000 if {"ms", "msec", "milliseconds"} & set(described) and "ss" not in described else 1


def _elan_row(row: Row) -> Annotation:
    """Tier, participant if any, the begin, end and duration in each chosen form, and the annotation."""
    for form, ticks_per_s in _ELAN_TIMES:
        # Whole milliseconds look like a numbered participant, whose column is the second.
        first = 1 if ticks_per_s == 1 else 2
        times = [at for at in range(first, len(row.cells)) if form.fullmatch(row.cells[at])]
        if len(times) >= 2:
            start_s, end_s = (_seconds(row, at, ticks_per_s) for at in times[:2])
            _check_order(row, start_s, end_s)
            value = "" if re.fullmatch(r"[\d:.,]*", row.cells[-1]) else row.cells[-1]
            return Annotation(start_s, end_s, row.cells[0], value)
    raise InputError(f"{row.place} is not a label. {_FORMS}")


def _seconds(row: Row, column: int, ticks_per_s: int) -> float:
    cell = row.cells[column]
    if _CLOCK.fullmatch(cell):
        return undated_seconds(cell)
    ticks = decimal(cell)
    if ticks is None:
        raise InputError(f"{row.place}: {cell[:40]!r} is not a time. Write seconds, or h:mm:ss.sss.")
    return ticks / ticks_per_s


def _check_order(row: Row, start_s: float, end_s: float) -> None:
    if end_s < start_s:
        raise InputError(
            f"{row.place}: it ends at {end_s:g} s, before its start at {start_s:g} s. Correct it."
        )

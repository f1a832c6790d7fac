"""Label tables with a header: a study's own, ELAN's with a column for each tier, FOGtool's and BORIS's."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from glocal.errors import InputError
from glocal.recordings.labels.annotations import (
    Annotation,
    LabelFile,
    in_elans_unit,
    is_time,
    seconds,
)
from glocal.recordings.labels.boris import EVENT_KINDS, NO_MODIFIER, NO_SUBJECT, paired_events
from glocal.recordings.sheets import Row, Sheet, key, refuse_thousands

_ROLES = (
    "start|begin|onset|from|beginn|anfang|d[eé]but|in[ií]cio|inizio",
    "end|stop|offset|to|ende|einde?|fine?|fim",
    "duration|dauer|duur|dur[eé]e|duraci[oó]n|durata",
)
_MILLISECONDS = {"ms", "msec", "millis", "milliseconds"}
_SECONDS = {"s", "sec", "secs", "seconds", "ss"}
_OTHER_UNITS = {"frame", "frames", "sample", "samples", "index", "pal", "ntsc", "ff", "min", "minutes", "us"}
_TIME_WORDS = "|".join({"time", "in", "hh", "h", "mm", "m", "50", *_MILLISECONDS, *_SECONDS, *_OTHER_UNITS})
_TIME_COLUMNS = (
    r"(?:{})(?: time)? (?:hh mm ss m?s|ss msec|msec|pal|ntsc)\b.*",
    r"(?:{})(?: ?time\b.*|(?<=duration)\b.*)",
    rf"(?:(?:fog|freeze|episode|event|t) )?(?:{{}})(?:time)?(?: (?:{_TIME_WORDS}))*",
    r"(?:{})\b.*",
)
"""From the surest to the loosest: `End Time - ss.msec`, `End time`, `FoG end (s)` and `End of the freeze`."""

_ELAN_FORM = re.compile(r"(.+?) - (hh:mm:ss\.ms|ss\.msec|msec)")

_TIERS = (
    *("tier", "label", "behavior", "behaviour", "freeze", "fog", "frozen"),
    *("type", "event", "class", "state", "trial type", "annotation"),
)
_VALUES = ("annotation", "value", "modifiers", "modifier 1", "label", "freeze", "fog", "frozen", "certainty")
_RATERS = ("rater", "annotator", "observer", "coder", "scorer")
_WHOSE = re.compile(
    r"(patient|subject|participant|file|recording|visit|session|video|observation)( ?(id|name|path))?"
)
_EMPTY = ("", "na", "n/a", "nan")


@dataclass(frozen=True)
class _Columns:
    start: int
    last: int
    """That of the end, or else of the duration."""

    last_is_duration: bool
    times: frozenset[int]
    """Those of the start, the end and the duration, in every form."""


def is_header(cells: list[str]) -> bool:
    keys = _keys(cells)
    return not any(map(is_time, cells)) and (_lists_events(keys) or _time_columns(keys) is not None)


def read_table(sheet: Sheet, header: Row) -> LabelFile:
    keys = _keys(header.cells)
    rows = [row for row in sheet.rows if row.cells != header.cells]
    _refuse_several_recordings(header, keys, rows)
    if "behavior" in keys:
        rows = [
            replace(row, cells=["" if cell == NO_MODIFIER else cell for cell in row.cells]) for row in rows
        ]
    columns = _time_columns(keys)
    if columns is None or _lists_events(keys):
        return LabelFile(_events(keys, rows))
    for row in sheet.above:
        if sum(is_time(cell) for at, cell in enumerate(row.cells) if at in columns.times) > 1:
            raise InputError(f"{row.place} is a label above the header. Move the header to the top.")

    refuse_thousands(rows, (columns.start, columns.last), in_ms=_ticks_per_s(header, columns.start) > 1)
    spans = [_span(header, columns, row, _first(keys, _RATERS)) for row in rows]
    elans = "tier" in keys or re.match("begin ?time", keys[columns.start])
    unitless = re.fullmatch("(begin|start) ?time", keys[columns.start])
    if elans and unitless and not any(":" in row.cells[columns.start] for row in rows):
        spans = in_elans_unit(spans)
    others = [
        at
        for at, name in enumerate(keys)
        if header.cells[at] and at not in columns.times and name not in _RATERS and not _WHOSE.fullmatch(name)
    ]
    if elans and others and "tier" not in keys and keys[others[0]] != "label":
        return _with_a_column_for_each_tier({at: header.cells[at] for at in others}, rows, spans)

    tier = _first(keys, _TIERS)
    value = _first(keys, tuple(name for name in _VALUES if tier is None or name != keys[tier]))
    unnamed = [at for at, name in enumerate(header.cells) if not name and at]  # the first may number the rows
    if tier is None and (others or any(_cell(row, at) for row in rows for at in unnamed)):
        raise InputError(f"{header.place}: no column is named 'label'. Give that name to the one that is.")
    return LabelFile(
        [
            replace(span, tier=None if tier is None else row.cells[tier], value=_cell(row, value))
            for span, row in zip(spans, rows, strict=True)
        ]
    )


def _refuse_several_recordings(header: Row, keys: list[str], rows: list[Row]) -> None:
    for at, name in enumerate(keys):
        if _WHOSE.fullmatch(name) and len({row.cells[at] for row in rows} - {"", NO_SUBJECT}) > 1:
            raise InputError(
                f"{header.place}: {header.cells[at]!r} varies. Keep one file for each recording."
            )


def _keys(cells: list[str]) -> list[str]:
    """ELAN names its columns in the user's language, but always gives them in one order."""
    forms = [_ELAN_FORM.fullmatch(cell) for cell in cells]
    names = list(dict.fromkeys(form[1] for form in forms if form))
    if len(names) in (2, 3) and not any(name.lower().startswith(("begin ", "end ")) for name in names):
        english = dict(zip(names, ("begin time", "end time", "duration"), strict=False))
        cells = [f"{english[f[1]]} {f[2]}" if f else cell for f, cell in zip(forms, cells, strict=True)]
    return [key(cell.replace("FoG", "fog")) for cell in cells]


def _lists_events(keys: list[str]) -> bool:
    return {"time", "behavior"} <= set(keys) and not set(EVENT_KINDS).isdisjoint(keys)


def _time_columns(keys: list[str]) -> _Columns | None:
    """`Start (s)` is a time. `Start hesitation` is one only if nothing better can be."""
    for pattern in _TIME_COLUMNS:
        start, end, duration = (
            sorted(
                (at for at, name in enumerate(keys) if re.fullmatch(pattern.format(role), name)),
                key=lambda at: not _OTHER_UNITS.isdisjoint(keys[at].split()),
            )
            for role in _ROLES
        )
        if start and (end or duration):
            return _Columns(start[0], (end or duration)[0], not end, frozenset(start + end + duration))
    return None


def _span(header: Row, columns: _Columns, row: Row, rater: int | None) -> Annotation:
    start_s = seconds(row, columns.start, _ticks_per_s(header, columns.start))
    end_s = math.nan
    if _cell(row, columns.last):
        last_s = seconds(row, columns.last, _ticks_per_s(header, columns.last))
        end_s = last_s + (start_s if columns.last_is_duration else 0)
    return Annotation(row.place, start_s, end_s, None, rater=_cell(row, rater))


def _ticks_per_s(header: Row, column: int) -> int:
    """ELAN's `ss.msec` is seconds, and its `hh:mm:ss:ff` is frames."""
    described = set(key(header.cells[column]).split())
    if described & _OTHER_UNITS and not described & _SECONDS - {"ss"}:
        raise InputError(f"{header.place}: {header.cells[column]!r} is not in seconds. Export seconds.")
    return 1000 if described & _MILLISECONDS and "ss" not in described else 1


def _with_a_column_for_each_tier(
    tiers: dict[int, str], rows: list[Row], spans: list[Annotation]
) -> LabelFile:
    """ELAN writes nothing for an annotation with no text, or only repeats the text of those around it."""
    found = []
    latest: dict[int, Annotation] = {}
    for span, row in sorted(zip(spans, rows, strict=True), key=lambda p: (p[0].start_s, -p[0].end_s)):
        filled = [at for at in tiers if _cell(row, at) or len(tiers) == 1]
        own = [at for at in filled if at not in latest or not _repeats(span, row.cells[at], latest[at])]
        if not own:
            raise InputError(
                f"{row.place} is an annotation with no text, so its tier cannot be told. Use ELAN's own "
                ".eaf file, or export without a separate column for each tier."
            )
        for at in own:
            latest[at] = replace(span, tier=tiers[at], value=row.cells[at])
            found.append(latest[at])
    return LabelFile(found, dict.fromkeys(tiers.values(), ""))


def _repeats(span: Annotation, value: str, around: Annotation) -> bool:
    """Whether a cell only repeats the text of a longer annotation on its tier."""
    same_time = (span.start_s, span.end_s) == (around.start_s, around.end_s)
    return value == around.value and span.end_s <= around.end_s and not same_time


def _events(keys: list[str], rows: list[Row]) -> list[Annotation]:
    def events() -> Iterator[tuple[str, Annotation]]:
        for row in rows:
            time_s = seconds(row, keys.index("time"))
            tier, value = row.cells[keys.index("behavior")], _cell(row, _first(keys, _VALUES))
            yield _cell(row, _first(keys, EVENT_KINDS)), Annotation(row.place, time_s, time_s, tier, value)

    return paired_events(events())


def _first(keys: list[str], names: tuple[str, ...]) -> int | None:
    return next((keys.index(name) for name in names if name in keys), None)


def _cell(row: Row, column: int | None) -> str:
    return "" if column is None or row.cells[column].lower() in _EMPTY else row.cells[column]

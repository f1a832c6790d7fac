"""The columns of a table that may be its clock, and what their names and first readings say of them."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from glocal.arrays import Floats
from glocal.errors import InputError
from glocal.recordings.names import axis_of, unit_named, words
from glocal.recordings.pace import Pace, median, pace_of, sampling_rate
from glocal.recordings.rows import Rows
from glocal.recordings.table import NUMBER, Field, Table
from glocal.recordings.timeline import Clock, closed_jumps, is_wild
from glocal.recordings.times import DAY_S, WrittenTimes, is_date, is_time, stated_zone_s
from glocal.signals.samples import MAX_RATE_HZ

HEAD_ROWS = 513
"""The rate comes from these, so that it does not depend on where a recording ends."""

LONG_HEAD_ROWS = 8192
"""For a clock that ticks less often than the samples come."""

MAX_UNNAMED = 8
"""Where no name speaks of time, this many columns are tried."""

UNIX_S = (9.4e8, 4.2e9)
"""From late 1999 to 2103. Below that lie clocks that count from 2000, as Polar's do."""

_PREFIXES = {
    "": 1.0,
    "m": 1e3,
    "milli": 1e3,
    "u": 1e6,
    "µ": 1e6,
    "μ": 1e6,
    "micro": 1e6,
    "n": 1e9,
    "nano": 1e9,
}
_TICKS_PER_S = {
    prefix + second: ticks
    for prefix, ticks in _PREFIXES.items()
    for second in ("s", "sec", "secs", "second", "seconds")
} | dict.fromkeys(("min", "minutes"), 1 / 60)
USUAL_TICKS = (1.0, 1e3, 1e6, 1e9)
_TICKS_BY_NAME = {"sample time fine": (1e4, 1e6)}
"""Xsens counts tenths of a millisecond, and Movella DOT microseconds."""

_DAY_COUNTS = (25_569, 719_529)
"""Excel and MATLAB count days. These are their numbers for 1 January 1970."""

_TIME_NAMES = (
    re.compile(r".*\belapsed\b.*"),
    re.compile(
        r".*(time|\b(epoch?|unix|utc|date|zeit|tiempo|temps|tempo|tijd|tid|aika|czas|время|时间|時間|時刻)\b).*"
        r"|ts?( \w+)?|sec(ond)?s?|ms|millis|micros"
    ),
)
"""The best first."""

_PART_OF_A_DATE = re.compile(r"(utc|time) (year|month|day|hour|minute|second|nano|valid|zone|offset)")
_IN_BRACKETS = re.compile(r"[(\[](\w+)[)\]]\s*$")
_COUNTER_NAME = re.compile(
    r"(packet|sample|frame|seq|sequence)? ?(counter|count|index|number|no|nr)?|samples|n"
)
_STATED_RATE = re.compile(
    r"(?:\bat (?=[\d.]+ ?Hz)"
    r"|(?:(?:^[#/ ]{0,4}|sampl\w{1,3}|update|output|data|measurement|abtast)[ _]?(?:rate|freq)"
    r"|(?:\bodr|.chantillonnage|muestreo|campionamento|amostragem)\b)[^\d\n]{0,16}"
    r"|^[#/% ]{0,4}fs ?[=:,] ?)"
    r"(\d+(?:\.\d+|,\d+(?= ?Hz))?)(?: ?Hz|[,; \t]*$)",
    re.IGNORECASE | re.MULTILINE,
)


@dataclass(frozen=True)
class Candidate:
    field: Field
    day: Field | None
    head: Floats
    """Its first readings, without wild cells and wraps."""

    pace: Pace

    ticks_per_s: float | None
    """If the file leaves no doubt of it."""

    is_counter: bool

    @property
    def rate_hz(self) -> float | None:
        return self.ticks_per_s and self.ticks_per_s * self.pace.per_tick


def channel_time(table: Table, index: int) -> int | None:
    """The time column of the channel at `index`, in a table that gives each channel or sensor its own."""
    followed = [
        (at, {word for word in words(name) if "time" in word or word in _TICKS_PER_S})
        for at, (name, following) in enumerate(pairwise(table.names))
        if _is_time_name(name)
        and not _is_time_name(following)
        and (axis_of(following) or unit_named(following) or "(" in following)
    ]
    alike = [at for at, kind in followed if kind == followed[0][1]]
    return max((at for at in alike if at < index), default=None) if len(alike) > 1 else None


def channel_rate(table: Table, index: int) -> float | None:
    """The rate that is written below a column's name, or in it."""
    found = re.search(r"(\d+(?:[.,]\d+)?) ?Hz", table.unit_of(index))
    return (float(found[1].replace(",", ".")) or None) if found else None


def time_field(table: Table, index: int) -> Field:
    cell = table.first_row[index]
    field = Field(index, "a time", limit=1e19, may_be_empty=False)
    return replace(field, parse=WrittenTimes(cell)) if is_time(cell) else field


def clock_columns(table: Table, first_axis: int) -> tuple[list[int], bool]:
    """The columns that may be the clock, the likeliest first, and whether anything says that they are."""
    names = [" ".join(words(name)) for name in table.names]
    found = [at for pattern in _TIME_NAMES for at, name in enumerate(names) if pattern.fullmatch(name)]
    found += [
        at for at, name in enumerate(table.names) if _ends_in_unit_of_time(f"{name} {table.unit_of(at)}")
    ]
    found += [at for at, cell in enumerate(table.first_row) if is_time(cell)]
    found += [at for at, name in enumerate(names) if name and _COUNTER_NAME.fullmatch(name)]
    # A column of dates alone, or of a zone's name, is no clock.
    found = [at for at in dict.fromkeys(found) if not (names and _PART_OF_A_DATE.fullmatch(names[at]))]
    if found := [at for at in found if _may_be_read(table, at)]:
        return found, True
    unnamed = [at for at, name in enumerate(table.names) if at < min(first_axis, 2) or not axis_of(name)]
    return [at for at in unnamed if NUMBER.fullmatch(table.first_row[at])][:MAX_UNNAMED], False


def _is_time_name(name: str) -> bool:
    return _ends_in_unit_of_time(name) or bool(_TIME_NAMES[-1].fullmatch(" ".join(words(name))))


def _ends_in_unit_of_time(name: str) -> bool:
    found = _IN_BRACKETS.search(name)
    return bool(found and found[1].lower() in _TICKS_PER_S)


def _may_be_read(table: Table, index: int) -> bool:
    """Judged on several rows, so that a damaged first cell is reported, and does not hide the column."""

    def is_readable(text: str) -> float:
        return float(bool(NUMBER.fullmatch(text.strip()) or is_time(text)))

    if is_readable(table.first_row[index]):
        return True
    return bool(Rows(table).head([Field(index, "a time", is_readable)], 9).mean() > 0.5)


def read_candidates(
    rows: Rows, indices: list[int], named: bool, ticks_per_s: float | None
) -> list[Candidate]:
    """The likeliest column must be whole. Others that cannot be read are no clocks."""
    required = [at for at in indices[:1] if named or at < 2]
    found = [_candidate(rows, at, ticks_per_s) for at in required]
    for at in indices[len(required) :]:
        with suppress(InputError):
            found.append(_candidate(rows, at, ticks_per_s))
    return list(filter(None, found))


def _candidate(rows: Rows, index: int, ticks_per_s: float | None) -> Candidate | None:
    """None if the column does not rise."""
    table, field = rows.table, time_field(rows.table, index)
    written = field.parse if isinstance(field.parse, WrittenTimes) else None
    day = None
    if written and not written.date:
        dates = [at for at, cell in enumerate(table.first_row) if is_date(cell) and not cell.isdecimal()]
        day = next((Field(at, "a date", WrittenTimes(table.first_row[at]), 1e19) for at in dates), None)

    for length in (HEAD_ROWS, LONG_HEAD_ROWS):
        head = rows.head([field, *filter(None, [day])], length).sum(axis=0)
        rises = np.diff(head)[np.diff(head) > 0]
        if len(rises) > 0.9 * len(head) and rises.max() < 20 * median(rises):
            break
    if not len(rises):
        return None
    step = median(rises)
    head = head[~is_wild(head, step)]
    rough = Clock(1 / step, field, day=day, resolution_s=step, local=bool(written and not written.has_zone))
    head[1:] += closed_jumps(head, rough)

    name = " ".join(words(table.name_of(index)))
    is_counter = bool(_COUNTER_NAME.fullmatch(name)) and not written and not (head % 1).any()
    # Whole first, or `mSecs` would be read as seconds.
    label = f"{table.name_of(index)} {table.unit_of(index)}"
    described = (*words(label.lower()), *words(label))
    stated = next((_TICKS_PER_S[word] for word in described if word in _TICKS_PER_S), None)
    ticks_per_s = 1.0 if written else ticks_per_s or stated or _calendar_ticks(head)
    pace = pace_of(head, ticks_per_s, HEAD_ROWS)
    if pace is None:
        return None
    likely = [ticks for ticks in _TICKS_BY_NAME.get(name, ()) if 10 < ticks * pace.per_tick < MAX_RATE_HZ]
    return Candidate(field, day, head, pace, ticks_per_s or next(iter(likely), None), is_counter)


def _calendar_ticks(head: Floats) -> float | None:
    """The ticks of a clock whose readings are dates: Unix time, or a count of days."""
    per_tick = sampling_rate(head, gap=0.0) or 0.0
    # Microseconds since boot pass through the range of Unix seconds, but with steps of hours.
    if (ticks := _unix_ticks_per_s(head[0])) and per_tick * ticks > 0.01:
        return ticks
    return 1 / DAY_S if _day_count(head[0]) and per_tick > DAY_S / 2 else None


def _unix_ticks_per_s(reading: float) -> float | None:
    return next((ticks for ticks in USUAL_TICKS if UNIX_S[0] < reading / ticks < UNIX_S[1]), None)


def _day_count(reading: float) -> int | None:
    return next((days for days in _DAY_COUNTS if UNIX_S[0] < (reading - days) * DAY_S < UNIX_S[1]), None)


def guessed_ticks(candidate: Candidate) -> float | None:
    """Units of time are a thousand apart, so only one gives a likely rate. A step of 1 may count samples."""
    per_tick = candidate.pace.per_tick
    counts = (0, 1) if candidate.pace.steady else (0, 1, 2)
    step = candidate.pace.burst or median(np.diff(candidate.head))
    if step in counts and not (candidate.head % 1).any():
        return None
    return next((t for t in USUAL_TICKS if 2 < per_tick * t < (MAX_RATE_HZ if t == 1 else 900)), None)


def counts_samples(table: Table, candidate: Candidate) -> bool:
    """A counter may miss some samples, but not skip as a number does that is shared with other packets."""
    shared = " ".join(words(table.name_of(candidate.field.index))) == "packet number"
    steps = np.diff(candidate.head)
    steps = steps[steps != 0]
    return bool(np.mean(np.abs(steps / median(steps) - 1) > 0.25) < (0.02 if shared else 0.3))


def counts_packets(table: Table, candidate: Candidate) -> bool:
    """Whether a counter is the device's own. An index or a sample number may only number the rows."""
    name = words(table.name_of(candidate.field.index))
    return candidate.is_counter and bool({"packet", "counter", "seq", "sequence"} & set(name))


def tells_time_of_day(table: Table, candidate: Candidate) -> bool:
    return isinstance(candidate.field.parse, WrittenTimes) or bool(first_date(table, candidate, None))


def first_date(
    table: Table, candidate: Candidate, first_s: float | None
) -> tuple[float, float | None] | None:
    """The first sample's date as Unix seconds in its own zone, and how far that zone is ahead of UTC."""
    if candidate.ticks_per_s is None:
        return None
    first_s = float(candidate.head[0] / candidate.ticks_per_s) if first_s is None else first_s
    zone_s = stated_zone_s(table.notes) if table.zone_s is None else table.zone_s
    written = (candidate.day or candidate.field).parse
    if isinstance(written, WrittenTimes):
        # 01/02 still aligns a file with others of the same day, but is no date to show.
        zone_s = 0.0 if written.has_zone else zone_s
        return (first_s, None if written.is_ambiguous else zone_s) if written.date else None
    if candidate.ticks_per_s == 1 / DAY_S:
        return first_s - DAY_S * (_day_count(candidate.head[0]) or 0), zone_s
    return (first_s, 0.0) if UNIX_S[0] < first_s < UNIX_S[1] else None


def unreadable_time(table: Table) -> str | None:
    """Such a column may hold gaps, so only the user may say that rows are to be counted instead."""
    for name, cell in zip(table.names, table.first_row, strict=False):
        if name.lower().startswith("time") and cell and not (NUMBER.fullmatch(cell) or is_time(cell)):
            return f": {cell[:40]!r} in column {name!r} is not a number or a time with seconds"
    return None


def stated_rate(table: Table) -> float | None:
    rates = {float(rate.replace(",", ".")) for rate in _STATED_RATE.findall(table.notes)}
    return (rates.pop() or None) if len(rates) == 1 else None

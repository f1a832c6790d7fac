"""Choosing a table's clock on evidence.

Every column that may be a clock is tried on the head of the table. A steady time wins over a jittery one,
that over a coarse or late one, and any of them over a counter. With none, rows are counted.
"""

import math
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from glocal.arrays import Floats
from glocal.errors import InputError
from glocal.recordings.columns import Columns
from glocal.recordings.names import axis_of, unit_named, words
from glocal.recordings.options import option
from glocal.recordings.pace import RATE_TOLERANCE, Pace, pace_of, sampling_rate, tidy
from glocal.recordings.rows import ROW, Rows
from glocal.recordings.table import NUMBER, Field, Table
from glocal.recordings.timeline import Clock, closed_jumps, evenly_spaced, is_wild
from glocal.recordings.times import DAY_S, WrittenTimes, is_date, is_time, stated_zone_s
from glocal.signals.samples import MAX_RATE_HZ

HEAD_ROWS = 513
"""The rate comes from these, so that it does not depend on where a recording ends."""

LONG_HEAD_ROWS = 8192
"""For a clock that ticks less often than the samples come."""

UNIX_S = (9.4e8, 4.2e9)
"""From late 1999 to 2103. Below that lie clocks that count from 2000, as Polar's do."""

_TICKS_PER_S = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "millisecond", "milliseconds"), 1e3),
    **dict.fromkeys(("us", "µs", "μs", "usec", "micros", "microsecond", "microseconds"), 1e6),
    **dict.fromkeys(("ns", "nanos", "nanosecond", "nanoseconds"), 1e9),
    **dict.fromkeys(("min", "minutes"), 1 / 60),
}
_USUAL_TICKS = (1.0, 1e3, 1e6, 1e9)
_OTHER_TICKS = (1e2, 1e4, 1e5, 1e7, 1024.0, 32768.0, 1 / 60)
_TICKS_BY_NAME = {"sample time fine": (1e4, 1e6)}
"""Xsens counts tenths of a millisecond, and Movella DOT microseconds."""

_DAY_COUNTS = (25_569, 719_529)
"""Excel and MATLAB count days. These are their numbers for 1 January 1970."""

_TIME_NAMES = (
    re.compile(r".*\belapsed\b.*"),
    re.compile(
        r".*(time|\b(epoch?|unix|utc|date|zeit|tiempo|temps|tempo|tijd)\b).*"
        r"|ts?( \w+)?|sec(ond)?s?|ms|millis|micros"
    ),
)
"""The best first."""

_PART_OF_A_DATE = re.compile(r"(utc|time) (year|month|day|hour|minute|second|nano|valid|zone|offset)")
_UNIT_OF_TIME = re.compile(rf"[(\[]({'|'.join(_TICKS_PER_S)})[)\]]\s*$", re.IGNORECASE)
_COUNTER_NAME = re.compile(r"(packet|sample|frame)? ?(counter|count|index|number|no|nr)?|samples|n")
_STATED_RATE = re.compile(
    r"(?:\bat (?=[\d.]+ ?Hz)"
    r"|(?:^[#/ ]{0,4}|sampl\w{1,3}|update|output|data|measurement)[ _]?(?:rate|freq)[^\d\n]{0,16})"
    r"(\d+(?:\.\d+|,\d+(?= ?Hz))?)(?: ?Hz|[,; \t]*$)",
    re.IGNORECASE | re.MULTILINE,
)


@dataclass(frozen=True)
class _Candidate:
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


def find_clock(rows: Rows, columns: Columns, given_hz: float | None) -> Clock:
    """The clock of some accelerometers that share one. `given_hz` is the user's word."""
    table, first_axis = rows.table, columns.accelerometers[0].indices[0]
    per_row = 1 / rows.repeats.rows_per_reading if rows.repeats else 1.0
    if table.rate_hz:
        clock = Clock(tidy(table.rate_hz * per_row), ROW, table.rate_hz, wall_s=table.wall_s)
        return _agreeing(rows, clock, given_hz)

    known = channel_time(table, first_axis) if columns.time is None else columns.time
    indices, named = _clock_columns(table, first_axis) if known is None else ([known], True)
    candidates = _candidates(rows, indices, columns.ticks_per_s)
    candidates = [each for each in candidates if named or (np.diff(each.head) > 0).all()]
    row_hz = given_hz or channel_rate(table, first_axis) or columns.rate_hz or _stated_rate(table)

    # The time within a stride or a second starts again and again, and gives way to a column that does not.
    rising = [
        each for each in candidates if np.count_nonzero(np.diff(each.head) * each.pace.per_tick < -5) < 2
    ]
    if any(row_hz or not each.is_counter for each in rising):
        candidates = rising
    times = [each for each in candidates if not each.is_counter]
    known_hz = row_hz or next(filter(None, (each.rate_hz for each in times)), None)
    usable = [(each, read) for each in times if (read := _read_time(each, known_hz, per_row, named))]
    if usable:
        best, clock = _best(rows, usable, row_hz)
        if (
            best.pace.doubt
            and not clock.resolution_s
            and row_hz
            and 0.6 < clock.rate_hz / row_hz < 1 - RATE_TOLERANCE
        ):
            # Losses make an uneven clock look slow, and it still says where they were.
            clock = replace(clock, rate_hz=row_hz)
        if not (row_hz and _is_overruled(rows, best, clock, row_hz, given_hz, per_row)):
            return _placed(table, _agreeing(rows, clock, given_hz, per_row), best, usable[0], candidates)
    elif named and not candidates:
        _refuse_stuck_clock(rows, indices, row_hz)

    if row_hz is None:
        raise InputError(f"{rows}{_doubt(table, candidates)}. Pass {option('rate')}.")
    for each in candidates if named else ():
        if _counts_samples(table, each):
            clock = _clock(each, row_hz * per_row / each.pace.per_tick)
            return _placed(table, clock, each, (each, clock), candidates)
    return Clock(tidy(row_hz * per_row), ROW, row_hz)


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


def _clock_columns(table: Table, first_axis: int) -> tuple[list[int], bool]:
    """The columns that may be the clock, the likeliest first, and whether anything says that they are."""
    names = [" ".join(words(name)) for name in table.names]
    found = [at for pattern in _TIME_NAMES for at, name in enumerate(names) if pattern.fullmatch(name)]
    found += [
        at for at, name in enumerate(table.names) if _UNIT_OF_TIME.search(f"{name} {table.unit_of(at)}")
    ]
    found += [at for at, cell in enumerate(table.first_row) if is_time(cell)]
    found += [at for at, name in enumerate(names) if name and _COUNTER_NAME.fullmatch(name)]
    # A column of dates alone, or of a zone's name, is no clock.
    found = [at for at in dict.fromkeys(found) if not (names and _PART_OF_A_DATE.fullmatch(names[at]))]
    cells = table.first_row
    unreadable = [
        at for at in found if cells[at] and not is_date(cells[at]) and names and names[at].startswith("time")
    ]
    if found := [at for at in found if _may_be_read(table, at)] or unreadable[:1]:
        return found, True
    return [
        at for at in range(min(first_axis, 2, len(names))) if NUMBER.fullmatch(table.first_row[at])
    ], False


def _is_time_name(name: str) -> bool:
    return bool(_UNIT_OF_TIME.search(name) or _TIME_NAMES[-1].fullmatch(" ".join(words(name))))


def _may_be_read(table: Table, index: int) -> bool:
    """Judged on several rows, so that a damaged first cell is reported, and does not hide the column."""

    def is_readable(text: str) -> float:
        return float(bool(NUMBER.fullmatch(text.strip()) or is_time(text)))

    if is_readable(table.first_row[index]):
        return True
    return bool(Rows(table).head([Field(index, "a time", is_readable)], 9).mean() > 0.5)


def _candidates(rows: Rows, indices: list[int], ticks_per_s: float | None) -> list[_Candidate]:
    """The likeliest column must be whole. Others that cannot be read are no clocks."""
    found = [_candidate(rows, at, ticks_per_s) for at in indices[:1]]
    for at in indices[1:]:
        with suppress(InputError):
            found.append(_candidate(rows, at, ticks_per_s))
    return list(filter(None, found))


def _candidate(rows: Rows, index: int, ticks_per_s: float | None) -> _Candidate | None:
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
        if len(rises) > 0.9 * len(head) and rises.max() < 20 * np.median(rises):
            break
    if not len(rises):
        return None
    step = float(np.median(rises))
    head = head[~is_wild(head, step)]
    rough = Clock(1 / step, field, day=day, resolution_s=step, local=bool(written and not written.has_zone))
    head[1:] += closed_jumps(head, rough)

    name = " ".join(words(table.name_of(index)))
    is_counter = bool(_COUNTER_NAME.fullmatch(name)) and not written and not (head % 1).any()
    described = words(f"{name} {table.unit_of(index)}")
    stated = next((_TICKS_PER_S[word] for word in described if word in _TICKS_PER_S), None)
    ticks_per_s = 1.0 if written else ticks_per_s or stated or _calendar_ticks(head)
    pace = pace_of(head, ticks_per_s, HEAD_ROWS)
    if pace is None:
        return None
    likely = [ticks for ticks in _TICKS_BY_NAME.get(name, ()) if 10 < ticks * pace.per_tick < MAX_RATE_HZ]
    return _Candidate(field, day, head, pace, ticks_per_s or next(iter(likely), None), is_counter)


def _calendar_ticks(head: Floats) -> float | None:
    """The ticks of a clock whose readings are dates: Unix time, or a count of days."""
    per_tick = sampling_rate(head, gap=0.0) or 0.0
    # Microseconds since boot pass through the range of Unix seconds, but with steps of hours.
    if (ticks := _unix_ticks_per_s(head[0])) and per_tick * ticks > 0.01:
        return ticks
    return 1 / DAY_S if _day_count(head[0]) and per_tick > DAY_S / 2 else None


def _unix_ticks_per_s(reading: float) -> float | None:
    return next((ticks for ticks in _USUAL_TICKS if UNIX_S[0] < reading / ticks < UNIX_S[1]), None)


def _day_count(reading: float) -> int | None:
    return next((days for days in _DAY_COUNTS if UNIX_S[0] < (reading - days) * DAY_S < UNIX_S[1]), None)


def _guessed_ticks(candidate: _Candidate) -> float | None:
    """Units of time are a thousand apart, so only one gives a likely rate. A step of 1 may count samples."""
    per_tick = candidate.pace.per_tick
    counts = (0, 1) if candidate.pace.steady else (0, 1, 2)
    if np.median(np.diff(candidate.head)) in counts and not (candidate.head % 1).any():
        return None
    return next((t for t in _USUAL_TICKS if 2 < per_tick * t < (MAX_RATE_HZ if t == 1 else 900)), None)


def _read_time(candidate: _Candidate, known_hz: float | None, per_row: float, named: bool) -> Clock | None:
    """The column as a time, if its unit is stated, fits a rate that is known, or is the only likely one."""
    rate_hz = candidate.rate_hz
    if candidate.ticks_per_s and (not known_hz or 1 < (rate_hz or 0) <= MAX_RATE_HZ):
        return _clock(candidate, candidate.ticks_per_s)
    if known_hz is None:
        ticks_per_s = _guessed_ticks(candidate)
        return _clock(candidate, ticks_per_s) if ticks_per_s and (named or ticks_per_s == 1) else None
    clocks = (_clock(candidate, ticks) for ticks in _USUAL_TICKS + _OTHER_TICKS)
    fitting = next((clock for clock in clocks if _agrees(clock, known_hz, per_row)), None)
    if fitting is None and named and candidate.pace.steady and (ticks_per_s := _guessed_ticks(candidate)):
        return _clock(candidate, ticks_per_s)
    return fitting


def _clock(candidate: _Candidate, ticks_per_s: float) -> Clock:
    pace, parse = candidate.pace, candidate.field.parse
    local = not parse.has_zone if isinstance(parse, WrittenTimes) else ticks_per_s == 1 / DAY_S
    return Clock(
        tidy(pace.per_tick * ticks_per_s),
        candidate.field,
        ticks_per_s,
        day=candidate.day,
        resolution_s=pace.resolution / ticks_per_s,
        burst_s=pace.burst / ticks_per_s,
        local=local,
    )


def _best(
    rows: Rows, usable: list[tuple[_Candidate, Clock]], row_hz: float | None
) -> tuple[_Candidate, Clock]:
    agreeing = [pair for pair in usable if row_hz and _agrees(pair[1], row_hz)]
    likely = agreeing or [pair for pair in usable if 1 < pair[1].rate_hz <= MAX_RATE_HZ] or usable
    best, clock = min(likely, key=lambda pair: (pair[0].pace.doubt, pair[0].ticks_per_s is None))
    for other, rival in likely:
        if other.pace.steady and other.ticks_per_s and not _agrees(rival, clock.rate_hz):
            first, second = (rows.table.name_of(each.field.index) for each in (best, other))
            raise InputError(
                f"{rows}: column {first!r} gives {clock.rate_hz:g} Hz, and {second!r} {rival.rate_hz:g} Hz. "
                f"Pass {option('rate')} to say which is right."
            )
    return best, clock


def _agrees(clock: Clock, rate_hz: float, per_row: float = 1.0) -> bool:
    """A rate that is stated for a slow sensor may be its own, or that of the rows."""
    return any(math.isclose(clock.rate_hz, rate_hz * share, rel_tol=RATE_TOLERANCE) for share in (1, per_row))


def _is_overruled(
    rows: Rows, candidate: _Candidate, clock: Clock, row_hz: float, given_hz: float | None, per_row: float
) -> bool:
    """The user's rate wins over a clock that is late, absurd, or at odds with the file's own note."""
    if _agrees(clock, row_hz, per_row):
        return False
    contradicted = candidate.ticks_per_s is None and row_hz == _stated_rate(rows.table)
    if contradicted and not given_hz:
        raise InputError(
            f"{rows} states {row_hz:g} Hz, which its clock gives in no usual unit of time. "
            f"Pass {option('rate')} to say what the rate is."
        )
    return bool(given_hz) and (contradicted or clock.burst_s > 0 or not 1 < clock.rate_hz <= MAX_RATE_HZ)


def _agreeing(rows: Rows, clock: Clock, given_hz: float | None, per_row: float = 1.0) -> Clock:
    if given_hz and not _agrees(clock, given_hz, per_row):
        raise InputError(
            f"{rows}: its clock gives {clock.rate_hz:g} Hz, not {given_hz:g}. Leave out {option('rate')}."
        )
    return clock


def _counts_samples(table: Table, candidate: _Candidate) -> bool:
    """A counter may miss some samples, but not skip as a number does that is shared with other packets."""
    shared = " ".join(words(table.name_of(candidate.field.index))) == "packet number"
    steps = np.diff(candidate.head)
    steps = steps[steps != 0]
    return bool(np.mean(np.abs(steps / np.median(steps) - 1) > 0.25) < (0.02 if shared else 0.3))


def _placed(
    table: Table, clock: Clock, chosen: _Candidate, origin: tuple[_Candidate, Clock], others: list[_Candidate]
) -> Clock:
    """With its time 0, and the date then. Labels follow the first time column, whichever gives the steps."""
    first_s = _first_s(chosen, clock)
    is_dated = origin[1].local or isinstance(origin[0].field.parse, WrittenTimes)
    start_s = 0.0 if is_dated or origin[0].head[0] == 0 else _first_s(*origin)
    if origin[0] is not chosen and start_s:
        start_s = origin[0].head[0] / origin[1].ticks_per_s
    clock = replace(clock, zero=(first_s - start_s) * clock.ticks_per_s)
    if UNIX_S[0] < start_s < UNIX_S[1]:
        return replace(clock, wall_s=0.0, zone_s=0.0)
    dates = [date for each in others if (date := _date(table, each, first_s if each is chosen else None))]
    if not dates:
        return clock
    wall_s, zone_s = min(dates, key=lambda date: date[1] is None)
    return replace(clock, wall_s=round(wall_s - start_s, 5), zone_s=zone_s)


def _first_s(candidate: _Candidate, clock: Clock) -> float:
    time_s = candidate.head / clock.ticks_per_s
    return float((evenly_spaced(clock, time_s) if clock.burst_s or clock.resolution_s else time_s)[0])


def _date(table: Table, candidate: _Candidate, first_s: float | None) -> tuple[float, float | None] | None:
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


def _refuse_stuck_clock(rows: Rows, indices: list[int], row_hz: float | None) -> None:
    """A column that never changes may be left aside if the rate is known, unlike one that falls."""
    if row_hz is None or any(np.ptp(rows.head([time_field(rows.table, at)], HEAD_ROWS)) for at in indices):
        raise InputError(
            f"{rows}: time does not advance in column {indices[0] + 1}. "
            "A recording needs two rows or more, oldest first."
        )


def _doubt(table: Table, candidates: list[_Candidate]) -> str:
    if not candidates:
        return " has no time column and states no rate"
    first, name = candidates[0], table.name_of(candidates[0].field.index)
    if first.is_counter and not _counts_samples(table, first):
        return f": column {name!r} skips numbers unevenly, so it is no clock, and no rate is stated"
    return f": column {name!r} rises by {1 / first.pace.per_tick:.4g} a row, in no clear unit of time"


def _stated_rate(table: Table) -> float | None:
    rates = {float(rate.replace(",", ".")) for rate in _STATED_RATE.findall(table.notes)}
    return (rates.pop() or None) if len(rates) == 1 else None

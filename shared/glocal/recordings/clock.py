"""Choosing a table's clock on evidence.

Every column that may be a clock is tried on the head of the table. A steady time wins over a jittery one,
that over a coarse or late one, and any of them over a counter. With none, rows are counted.
"""

import math
from dataclasses import replace

import numpy as np

from glocal.errors import InputError
from glocal.recordings.columns import Columns
from glocal.recordings.options import option
from glocal.recordings.pace import RATE_TOLERANCE, median, tidy
from glocal.recordings.rows import ROW, Rows
from glocal.recordings.table import Table
from glocal.recordings.time_columns import (
    HEAD_ROWS,
    UNIX_S,
    USUAL_TICKS,
    Candidate,
    channel_rate,
    channel_time,
    clock_columns,
    counts_packets,
    counts_samples,
    first_date,
    guessed_ticks,
    read_candidates,
    stated_rate,
    tells_time_of_day,
    time_field,
    unreadable_time,
)
from glocal.recordings.timeline import LATEST_S, Clock, Witness, evenly_spaced
from glocal.recordings.times import DAY_S, WrittenTimes
from glocal.signals.samples import MAX_RATE_HZ

_OTHER_TICKS = (1e2, 1e4, 1e5, 1e7, 32768.0)
"""Ticks a second that are believed only where they fit a known rate."""


def find_clock(rows: Rows, columns: Columns, given_hz: float | None) -> Clock:
    """The clock of some accelerometers that share one. `given_hz` is the rate that the user gave."""
    table, first_axis = rows.table, columns.accelerometers[0].indices[0]
    # Readings per row, which is under 1 for a sensor that is slower than its table.
    per_row = 1 / rows.repeats.rows_per_reading if rows.repeats else 1.0
    if table.rate_hz:
        clock = Clock(tidy(table.rate_hz * per_row), ROW, table.rate_hz, wall_s=table.wall_s)
        return _agreeing(rows, clock, given_hz)

    row_hz = given_hz or channel_rate(table, first_axis) or columns.rate_hz or stated_rate(table)
    known = channel_time(table, first_axis) if columns.time is None else columns.time
    indices, named = clock_columns(table, first_axis) if known is None else ([known], True)
    candidates = _rising(read_candidates(rows, indices, named, columns.ticks_per_s), named, row_hz)

    if timed := _by_time(rows, candidates, named, row_hz, given_hz, per_row):
        return timed
    if named and not candidates:
        _refuse_stuck_clock(rows, indices, row_hz)

    if row_hz is None or (not given_hz and not candidates and unreadable_time(table)):
        raise InputError(f"{rows}{_doubt(table, candidates)}. Pass {option('rate')}.")
    for each in candidates if named else ():
        if counts_samples(table, each):
            clock = _clock(each, row_hz * per_row / each.pace.per_tick)
            return _placed(table, clock, each, (each, clock), candidates)
    return Clock(tidy(row_hz * per_row), ROW, row_hz)


def _by_time(
    rows: Rows,
    candidates: list[Candidate],
    named: bool,
    row_hz: float | None,
    given_hz: float | None,
    per_row: float,
) -> Clock | None:
    """The clock of the best time column; None if there is none, or the user's rate overrules it."""
    times = [each for each in candidates if not each.is_counter]
    known_hz = row_hz or next(filter(None, (each.rate_hz for each in times)), None)
    usable = [(each, read) for each in times if (read := _read_time(each, known_hz, per_row, named))]
    if not usable:
        return None
    best, clock = _best(rows, usable, row_hz)
    trusted_hz = row_hz if clock.burst_s else given_hz
    if trusted_hz and best.pace.doubt and 0.6 < clock.rate_hz / trusted_hz < 1 - RATE_TOLERANCE:
        # Losses make an uneven clock look slow, and it still says where they were.
        clock = replace(clock, rate_hz=trusted_hz)
    if row_hz and _is_overruled(rows, best, clock, row_hz, given_hz, per_row):
        return None
    origin = next(
        (each, own) for each, own in usable if each is best or each.pace.doubt or _agrees(own, clock.rate_hz)
    )
    clock = replace(
        _agreeing(rows, clock, given_hz, per_row), witness=_witness(rows.table, best, candidates, usable)
    )
    return _placed(rows.table, clock, best, origin, candidates)


def _rising(candidates: list[Candidate], named: bool, row_hz: float | None) -> list[Candidate]:
    """Those that rise as a clock does."""
    if not named:
        # A distance rises too, but less evenly, and seldom stands first.
        steps = [(each, np.diff(each.head)) for each in candidates]
        return [
            each
            for each, step in steps
            if step.min() > 0 and (each.field.index < 2 or step.min() > 0.85 * median(step))
        ]
    # The time within a stride starts again and again, and gives way to a column that does not.
    rising = [each for each in candidates if np.sum(np.diff(each.head) * each.pace.per_tick < -5) < 2]
    return rising if any(row_hz or not each.is_counter for each in rising) else candidates


def _read_time(candidate: Candidate, known_hz: float | None, per_row: float, named: bool) -> Clock | None:
    """The column as a time, if its unit is stated, fits a rate that is known, or is the only likely one."""
    if candidate.ticks_per_s:
        return _clock(candidate, candidate.ticks_per_s)
    if known_hz is None:
        ticks_per_s = guessed_ticks(candidate)
        return _clock(candidate, ticks_per_s) if ticks_per_s and (named or ticks_per_s == 1) else None
    if median(np.diff(candidate.head)) == 1:
        return None  # It counts samples, which at 104 Hz are not hundredths of a second.
    clocks = (_clock(candidate, ticks) for ticks in USUAL_TICKS + _OTHER_TICKS)
    fitting = next((clock for clock in clocks if _agrees(clock, known_hz, per_row)), None)
    if fitting is None and named and candidate.pace.steady and (ticks_per_s := guessed_ticks(candidate)):
        return _clock(candidate, ticks_per_s)
    return fitting


def _clock(candidate: Candidate, ticks_per_s: float) -> Clock:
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


def _best(rows: Rows, usable: list[tuple[Candidate, Clock]], row_hz: float | None) -> tuple[Candidate, Clock]:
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


def _witness(
    table: Table, chosen: Candidate, candidates: list[Candidate], usable: list[tuple[Candidate, Clock]]
) -> Witness | None:
    """Only a clock that tells the time of day is ever set, and only one that does not can show it."""
    if not tells_time_of_day(table, chosen):
        return None
    others = [each for each, _ in usable if not tells_time_of_day(table, each)]
    others += [each for each in candidates if counts_packets(table, each)]
    return Witness(others[0].field, others[0].pace.per_tick) if others else None


def _agrees(clock: Clock, rate_hz: float, per_row: float = 1.0) -> bool:
    """A rate that is stated for a slow sensor may be its own, or that of the rows."""
    return any(math.isclose(clock.rate_hz, rate_hz * share, rel_tol=RATE_TOLERANCE) for share in (1, per_row))


def _is_overruled(
    rows: Rows, candidate: Candidate, clock: Clock, row_hz: float, given_hz: float | None, per_row: float
) -> bool:
    """The user's rate wins over a clock that is late, absurd, or in a unit that was badly guessed."""
    if _agrees(clock, row_hz, per_row):
        return False
    contradicted = candidate.ticks_per_s is None and row_hz == stated_rate(rows.table)
    if contradicted and not given_hz:
        raise InputError(
            f"{rows} states {row_hz:g} Hz, which its clock gives in no usual unit of time. "
            f"Pass {option('rate')} to say what the rate is."
        )
    # Ticks that were only guessed to be milliseconds, and then give a rate that no device is set to.
    unlikely = (
        candidate.ticks_per_s is None and clock.ticks_per_s > 1 and clock.rate_hz % 2.5 and clock.rate_hz % 4
    )
    # A header may name the wrong unit, but dates a second apart are epochs, whatever the device's rate.
    absurd = not tells_time_of_day(rows.table, candidate) and not 1 < clock.rate_hz <= MAX_RATE_HZ
    return bool(given_hz and (contradicted or unlikely or absurd or clock.burst_s))


def _agreeing(rows: Rows, clock: Clock, given_hz: float | None, per_row: float = 1.0) -> Clock:
    if given_hz and not _agrees(clock, given_hz, per_row):
        raise InputError(
            f"{rows}: its clock gives {clock.rate_hz:g} Hz, not {given_hz:g}. Leave out {option('rate')}."
        )
    return clock


def _placed(
    table: Table, clock: Clock, chosen: Candidate, origin: tuple[Candidate, Clock], others: list[Candidate]
) -> Clock:
    """The clock with its time 0 set, and the date at that time if the table has one.

    `chosen` gives the steps, but labels follow the first time column, so `origin` says where time starts.
    """
    first_s = _first_s(chosen, clock)
    is_dated = origin[1].local or isinstance(origin[0].field.parse, WrittenTimes)
    start_s = 0.0 if is_dated or origin[0].head[0] == 0 else _first_s(*origin)
    start_s = start_s if abs(start_s) < LATEST_S else 0.0
    if origin[0] is not chosen and start_s:
        start_s = origin[0].head[0] / origin[1].ticks_per_s
    clock = replace(clock, zero=(first_s - start_s) * clock.ticks_per_s)
    if UNIX_S[0] < start_s < UNIX_S[1]:
        return replace(clock, wall_s=0.0, zone_s=0.0)
    dates = [
        date for each in others if (date := first_date(table, each, first_s if each is chosen else None))
    ]
    if not dates:
        return clock
    wall_s, zone_s = min(dates, key=lambda date: date[1] is None)
    return replace(clock, wall_s=round(wall_s - start_s, 5), zone_s=zone_s)


def _first_s(candidate: Candidate, clock: Clock) -> float:
    time_s = candidate.head / clock.ticks_per_s
    return float((evenly_spaced(clock, time_s) if clock.burst_s or clock.resolution_s else time_s)[0])


def _refuse_stuck_clock(rows: Rows, indices: list[int], row_hz: float | None) -> None:
    """A column that never changes may be left aside if the rate is known, unlike one that falls."""
    if row_hz is None or any(np.ptp(rows.head([time_field(rows.table, at)], HEAD_ROWS)) for at in indices):
        raise InputError(
            f"{rows}: time does not advance in column {indices[0] + 1}. "
            "A recording needs two rows or more, oldest first."
        )


def _doubt(table: Table, candidates: list[Candidate]) -> str:
    if not candidates:
        return unreadable_time(table) or " has no time column and states no rate"
    first, name = candidates[0], table.name_of(candidates[0].field.index)
    if first.is_counter and not counts_samples(table, first):
        return f": column {name!r} skips numbers unevenly, so it is no clock, and no rate is stated"
    return f": column {name!r} rises by {1 / first.pace.per_tick:.4g} a row, in no clear unit of time"

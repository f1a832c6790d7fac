"""When each row of a table was sampled."""

import math
import re
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, replace

import numpy as np

from glocal.arrays import Floats
from glocal.errors import InputError
from glocal.recordings.names import words
from glocal.recordings.text.cells import Field, number, read_columns
from glocal.recordings.text.layout import NUMBER, Layout
from glocal.recordings.text.times import (
    DATED,
    UNDATED,
    dated_seconds,
    is_time,
    stated_zone_s,
    undated_seconds,
)
from glocal.signals.samples import MAX_GAP_S, MAX_RATE_HZ, MIN_RATE_HZ

HEAD_ROWS = 513
"""The rate comes from these, so that it does not depend on where a recording ends."""

RATE_TOLERANCE = 0.05
"""How far a device's true rate may be from the one that it was set to."""

SLOWEST_HZ = MIN_RATE_HZ * (1 - RATE_TOLERANCE)
DAY_S = 86_400
UNIX_S = (6e8, 4.2e9)
"""From 1989 to 2103."""

_TICKS_PER_S = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "millisecond", "milliseconds"), 1e3),
    **dict.fromkeys(("us", "µs", "μs", "usec", "micros", "microsecond", "microseconds"), 1e6),
    **dict.fromkeys(("ns", "nanos", "nanosecond", "nanoseconds"), 1e9),
}
_NAMES = [
    re.compile(r".*\belapsed\b.*"),
    re.compile(r".*(time|\bepoch?\b|\bunix\b|\butc\b|\bdate\b).*|ts?( \w+)?|sec(ond)?s?|ms|millis|micros"),
    re.compile(r"(packet |sample )?(counter|index|number|no)|samples?|frame|n"),
]
"""Names for a clock, the best first."""

_STATED_RATE = re.compile(
    r"(?:\bat (?=[\d.]+ ?Hz)"
    r"|(?:^[#/ ]{0,4}|sampl\w{1,3}|update|data|measurement)[ _]?(?:rate|freq)[^\d\n]{0,16})"
    r"(\d+(?:\.\d+)?)(?: ?Hz|[,; \t]*$)",
    re.IGNORECASE | re.MULTILINE,
)


@dataclass(frozen=True)
class Clock:
    rate_hz: float
    field: Field | None = None
    """With no column, rows are counted."""

    ticks_per_s: float = 1.0
    zero: float = 0.0
    """The reading at time 0."""

    coarse: bool = False
    """Many rows share each reading."""

    wall_s: float | None = None
    """The date and time at time 0 as Unix seconds, if the file has dates, in whatever zone they are in."""

    zone_s: float | None = None
    """How far that zone is ahead of UTC, if the file tells."""


class Timeline:
    """Turns a clock's readings into seconds, block after block."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._rows = 0
        self._latest_s = -math.inf

    def seconds(self, readings: Floats) -> Floats:
        clock = self._clock
        counted_s = np.arange(self._rows, self._rows + len(readings)) / clock.rate_hz
        self._rows += len(readings)
        if clock.field is None:
            return counted_s
        time_s = (readings - clock.zero) / clock.ticks_per_s
        if clock.field.parse is undated_seconds:
            steps_s = np.diff(time_s, prepend=max(self._latest_s, time_s[0]))
            time_s += DAY_S * np.cumsum(np.maximum(np.round(-steps_s / DAY_S), 0))
        if clock.field.parse is not number:
            time_s = time_s.round(6)
        if clock.coarse:
            lead_s = np.maximum(time_s - counted_s, self._latest_s + 1 / clock.rate_hz - counted_s[0])
            time_s = counted_s + np.maximum.accumulate(lead_s)
        self._latest_s = time_s[-1]
        return time_s


def sampling_rate(time: Floats, gap: float = MAX_GAP_S) -> float | None:
    """Samples per unit of elapsed time, leaving out gaps; None if time does not advance."""
    steps = np.diff(time)
    if np.count_nonzero(steps > 0) <= np.count_nonzero(steps < 0):
        return None
    usual = np.sort(steps[steps > 0])[(np.count_nonzero(steps > 0) - 1) // 2]
    steps = steps[steps >= 0]
    # On a steady clock a long step is a lost sample. On a jittery one, short steps make up for it.
    steady = np.count_nonzero(steps < 0.7 * usual) <= 0.02 * len(steps)
    steps = steps[steps <= (1.6 * usual if steady else max(gap, 5 * usual))]
    return len(steps) / float(steps.sum())


def find_clock(layout: Layout, column: int | None, rate_hz: float | None, ticks_per_s: float | None) -> Clock:
    """The clock in the given column or else in the best one named as a time, or else a count of rows."""
    candidates = _named_clocks(layout) if column is None else [column]
    backwards = False
    for index in candidates:
        field = time_field(layout, index)
        head = head_of(layout, field)
        if sampling_rate(head):
            clock = _read_clock(layout, field, head, rate_hz, ticks_per_s)
            return _dated(layout, clock, candidates, first_s=float(head[0] - clock.zero) / clock.ticks_per_s)
        backwards = backwards or bool(np.ptp(head))
    rate_hz = rate_hz or _stated_rate(layout)
    if backwards or (candidates and rate_hz is None):
        raise InputError(
            f"{layout.source}: time does not advance in column {candidates[0] + 1}. "
            "A recording needs two rows or more, oldest first."
        )
    if rate_hz is None:
        raise InputError(f"{layout.source} has no time column and states no rate. Pass --rate.")
    return Clock(rate_hz)


def _dated(layout: Layout, clock: Clock, candidates: list[int], first_s: float) -> Clock:
    """The clock with the date of its time 0, from the first row's Unix time or else its written date."""
    if UNIX_S[0] < first_s < UNIX_S[1]:
        return replace(clock, wall_s=0.0, zone_s=0.0)
    cells = [layout.first_row[index] for index in candidates]
    for reading in (float(cell) for cell in cells if re.fullmatch(r"[0-9]+(\.[0-9]+)?", cell)):
        if reading != first_s * clock.ticks_per_s and (ticks_per_s := _unix_ticks_per_s(reading)):
            return replace(clock, wall_s=reading / ticks_per_s - first_s, zone_s=0.0)
    for date in filter(None, map(DATED.fullmatch, cells)):
        zone_s = 0.0 if date["zone"] else stated_zone_s(layout.notes)
        with suppress(ValueError):
            return replace(clock, wall_s=dated_seconds(date[0]) - first_s, zone_s=zone_s)
    return clock


def time_field(layout: Layout, index: int) -> Field:
    cell = layout.first_row[index]
    parse: Callable[[str], float] = number
    if DATED.fullmatch(cell):
        parse = dated_seconds
    elif UNDATED.fullmatch(cell):
        parse = undated_seconds
    return Field(index, "a time", parse, limit=1e19, may_be_empty=False)


def head_of(layout: Layout, field: Field) -> Floats:
    head = np.empty(0)
    with closing(read_columns(layout, [field])) as blocks:
        while len(head) < HEAD_ROWS and (block := next(blocks, None)) is not None:
            head = np.append(head, block[0])
    return head[:HEAD_ROWS]


def _named_clocks(layout: Layout) -> list[int]:
    names = [" ".join(words(name)) for name in layout.names]
    found = [at for pattern in _NAMES for at, name in enumerate(names) if pattern.fullmatch(name)]
    # A column of dates alone, or of a zone's name, is no clock; a clock in any language is.
    cells = layout.first_row
    written = [at for at, cell in enumerate(cells) if is_time(cell)]
    usable = [at for at in found if at in written or NUMBER.fullmatch(cells[at])]
    return list(dict.fromkeys(usable + written)) or [at for at in found if "time" in names[at]][:1]


def _read_clock(
    layout: Layout, field: Field, head: Floats, given_hz: float | None, ticks_per_s: float | None
) -> Clock:
    written = field.parse is not number
    ticks_per_s = ticks_per_s or (1.0 if written else _stated_ticks(layout, field.index))
    ticks_per_s = ticks_per_s or _guess_ticks(layout, field, head, given_hz)
    measured_hz = sampling_rate(head / ticks_per_s) or 0.0
    clock = Clock(_tidy(measured_hz), field, ticks_per_s, zero=float(head[0]) if written else 0.0)

    distinct = np.unique(head)
    if len(distinct) < 0.75 * len(head) and (sampling_rate(distinct / ticks_per_s) or 0.0) < SLOWEST_HZ:
        rate_hz = given_hz or _stated_rate(layout)
        if rate_hz is None:
            raise InputError(
                f"{layout.source}: many rows share each time, which hides the rate. Pass --rate."
            )
        return replace(clock, rate_hz=rate_hz, coarse=True)
    if given_hz and not math.isclose(given_hz, measured_hz, rel_tol=RATE_TOLERANCE):
        raise InputError(
            f"{layout.source}: its clock gives {clock.rate_hz:g} Hz, not {given_hz:g}. Leave out --rate."
        )
    return clock


def _stated_ticks(layout: Layout, index: int) -> float | None:
    described = words(f"{layout.names[index]} {layout.units[index]}") if layout.names else ()
    return next((_TICKS_PER_S[word] for word in described if word in _TICKS_PER_S), None)


def _unix_ticks_per_s(reading: float) -> float | None:
    return next((ticks for ticks in (1.0, 1e3, 1e6, 1e9) if UNIX_S[0] < reading / ticks < UNIX_S[1]), None)


def _guess_ticks(layout: Layout, field: Field, head: Floats, given_hz: float | None) -> float:
    """Units of time are a thousand apart, so only one gives a likely rate. A step of 1 may count samples."""
    per_tick = sampling_rate(head, gap=0.0) or 0.0
    # Microseconds since boot pass through the range of Unix seconds, but with steps of hours.
    if (unix_ticks := _unix_ticks_per_s(head[0])) and per_tick * unix_ticks > 0.01:
        return unix_ticks
    for ticks, fastest_hz in ((1.0, MAX_RATE_HZ), (1e3, 900), (1e6, 900), (1e9, 900)):
        if 2 < per_tick * ticks < fastest_hz:
            return ticks
    rate_hz = given_hz or _stated_rate(layout)
    if rate_hz is None:
        raise InputError(
            f"{layout.source}: column {field.index + 1} rises by {1 / per_tick:.4g} a row, in no clear unit "
            "of time. Pass --rate."
        )
    return rate_hz / per_tick


def _stated_rate(layout: Layout) -> float | None:
    rates = {float(rate) for rate in _STATED_RATE.findall(layout.notes)}
    return (rates.pop() or None) if len(rates) == 1 else None


def _tidy(rate_hz: float) -> float:
    """Times rounded to a millisecond make 64 Hz read as 63.99."""
    whole = float(round(rate_hz))
    return whole if math.isclose(rate_hz, whole, rel_tol=1e-3) else float(f"{rate_hz:.4g}")

"""From a clock's readings to the time of each sample.

Each step mends one habit of real clocks: a wild cell, a counter that wraps, local time that jumps an hour,
and readings that many samples share. A step back that none of them explains is left for all to see.
"""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from glocal.arrays import Bools, Floats
from glocal.errors import InputError
from glocal.recordings.rows import ROW, Rows
from glocal.recordings.table import Field, at_least
from glocal.recordings.times import DAY_S, WrittenTimes
from glocal.signals.samples import MAX_GAP_S

log = logging.getLogger(__name__)

HOUR_S = 3600
LATEST_S = 1e10
WRAPS = tuple(2.0**bits for bits in (8, 16, 24, 31, 32))

WILD_STEPS = 40
"""A reading is wild if it lies this many usual steps from those around it."""

WILD_REACH = 8
"""Rows on each side that judge a reading, and so the longest run of wild ones that is noticed."""

LONGEST_STALL_S = 10.0
"""Samples that arrive this late, and all at once, are still put in their places."""


class Witness(NamedTuple):
    """A second clock or a counter, which runs on unmoved when the first is set."""

    field: Field
    samples_per_tick: float


@dataclass(frozen=True)
class Clock:
    rate_hz: float
    field: Field = ROW
    ticks_per_s: float = 1.0
    zero: float = 0.0
    """The reading at time 0."""

    day: Field | None = None
    """A column of dates, whose seconds are added to those of a time of day."""

    resolution_s: float = 0.0
    """If not 0, readings are rounded down to this, and are too coarse to be the samples' times."""

    burst_s: float = 0.0
    """If not 0, samples come in bursts this far apart, and readings say when they arrived."""

    local: bool = False
    """Readings are a time of day with no zone, so they may follow daylight saving."""

    wall_s: float | None = None
    """The date and time at time 0 as Unix seconds, if the file has dates, in whatever zone they are in."""

    zone_s: float | None = None
    """How far that zone is ahead of UTC, if the file tells."""

    witness: Witness | None = None

    @property
    def step(self) -> float:
        """Ticks from one reading to the next."""
        return self.ticks_per_s * max(1 / self.rate_hz, self.resolution_s)


def timed_blocks(rows: Rows, clock: Clock, fields: list[Field]) -> Iterator[Floats]:
    """Blocks of the fields' values, with each sample's time in seconds as a last row."""
    blocks: Iterator[Floats] = rows.blocks([*fields, clock.field, *filter(None, [clock.day])])
    if clock.day:
        blocks = (np.vstack([block[:-2], block[-2] + block[-1]]) for block in blocks)
    if clock.field == ROW:
        return (_with_times(block, (block[-1] - clock.zero) / clock.ticks_per_s) for block in blocks)
    blocks = _with_neighbours(blocks, WILD_REACH, partial(_mark_wild, rows, clock.step))
    blocks = _in_seconds(rows, clock, blocks)
    if clock.burst_s or clock.resolution_s:
        blocks = _with_neighbours(
            blocks, round(2 * LONGEST_STALL_S * clock.rate_hz), partial(_spaced_if_steady, rows, clock)
        )
    return _never_slightly_back(blocks)


def is_wild(readings: Floats, step: float) -> Bools:
    """Which readings are far from the median of those around them. A gap makes none so, as all still rise."""
    limit, steps = WILD_STEPS * step, np.diff(readings)
    wild = np.zeros(len(readings), bool)
    if len(readings) > 2 * WILD_REACH and steps.min() < -limit:
        around = sliding_window_view(np.pad(readings, WILD_REACH, "reflect"), 2 * WILD_REACH + 1)
        wild = np.abs(readings - np.median(around, axis=1)) > limit
    if len(readings) > 2 * WILD_REACH:
        # At either end, a lone sample beyond a long gap is of no use even if its time is true.
        wild[[0, -1]] |= (steps[[0, -1]] > 10 * limit) & ~wild[[1, -2]]
    return wild


def closed_jumps(readings: Floats, clock: Clock) -> Floats:
    """What to add to each reading after the first, to undo wraps, midnight and daylight saving."""
    steps = np.diff(readings)
    added = np.zeros(len(steps))
    for at in np.flatnonzero((steps < 0) | (steps > max(39 * clock.ticks_per_s, 2 * clock.step))):
        before, step = readings[at], steps[at]
        if clock.local or isinstance(clock.field.parse, WrittenTimes):
            added[at] = clock.ticks_per_s * _calendar_jump_s(
                clock, *(np.array([before, step]) / clock.ticks_per_s)
            )
        elif step < 0:
            added[at] = _wrap(before, step, clock.step)
        else:
            added[at] = -clock.ticks_per_s * _skipped_digits_s(
                *np.array([before, step, clock.step]) / clock.ticks_per_s
            )
    return np.cumsum(added)


def evenly_spaced(clock: Clock, time_s: Floats) -> Floats:
    """Exact times from a coarse or late clock.

    Samples are taken at a steady rate, so each one's time is its number divided by the rate, plus a lag that
    grows where samples are lost. The clock only has to give that lag.
    """
    spaced_s = []
    for stretch_s in _stretches(time_s, clock):
        counted_s = np.arange(len(stretch_s)) / clock.rate_hz
        lag_s: Floats = stretch_s - counted_s
        if clock.burst_s:
            # Delay only ever adds, so the sample that was least delayed tells the truth.
            lag_s = -_recent_maximum(-lag_s[::-1], _reach(clock))[::-1]
            _doubt_late_bursts(lag_s, clock)
        else:
            _lag_partial_ticks(lag_s, stretch_s, clock)
            lag_s = _recent_maximum(lag_s, _reach(clock))
        spaced_s.append(counted_s + lag_s)
    return np.concatenate(spaced_s)


def _spaced_if_steady(rows: Rows, clock: Clock, time_s: Floats) -> Floats:
    """As `evenly_spaced`, but refuses a rate that rises: its samples come ever earlier than expected."""
    reach = round(clock.rate_hz * max(3 * clock.resolution_s, 3 * clock.burst_s, 3))
    for stretch_s in _stretches(time_s, clock):
        least_lag_s = -_recent_maximum(np.arange(len(stretch_s)) / clock.rate_hz - stretch_s, 2 * reach)
        gained_s = least_lag_s[reach:-reach] - least_lag_s[2 * reach :]
        if (gained_s > 0.1 * reach / clock.rate_hz + clock.burst_s).any():
            raise InputError(
                f"{rows}: its rate rises from {clock.rate_hz:g} Hz by "
                f"{stretch_s[2 * reach + gained_s.argmax()]:.0f} s, and its clock is too coarse "
                "to follow that. Split it where the rate changes."
            )
    return evenly_spaced(clock, time_s)


def _stretches(time_s: Floats, clock: Clock) -> list[Floats]:
    """Cut wherever the clock steps back."""
    return np.split(time_s, np.flatnonzero(np.diff(time_s) < -MAX_GAP_S - clock.resolution_s) + 1)


def _reach(clock: Clock) -> int:
    return round(clock.rate_hz * (LONGEST_STALL_S if clock.burst_s else max(1.5 * clock.resolution_s, 0.5)))


def _doubt_late_bursts(lag_s: Floats, clock: Clock) -> None:
    """The last burst before a gap or the end has none after it to show that it was only late."""
    rises = np.flatnonzero(np.diff(lag_s) > 1 / clock.rate_hz) + 1
    for start, stop in pairwise([*rises, len(lag_s)]):
        bursts = (stop - start) / clock.rate_hz / clock.burst_s
        # A full one that is a whole interval late follows a lost one. A short one may have waited to fill.
        if bursts < 1.5 and lag_s[start] - lag_s[start - 1] < max(0.9, 1.4 - bursts) * clock.burst_s:
            lag_s[start:stop] = lag_s[start - 1]


def _lag_partial_ticks(lag_s: Floats, time_s: Floats, clock: Clock) -> None:
    """Recording begins, or resumes, part-way through a second: its first rows lag as the next second's do."""
    ticks = np.append(0, np.flatnonzero(np.diff(time_s)) + 1)
    follows = np.append(False, np.diff(time_s[ticks]) < 1.5 * clock.resolution_s)
    if clock.resolution_s * clock.rate_hz > 2:
        partial_ticks = np.flatnonzero(~follows[:-1] & follows[1:])
        lag_s[ticks[partial_ticks]] = lag_s[ticks[partial_ticks + 1]]


def _recent_maximum(values: Floats, length: int) -> Floats:
    """The largest of each value and about `length` before it, by doubling the reach."""
    values, reach = values.copy(), 1
    while reach < min(length, len(values)):
        shift = min(reach, length - reach)
        values[shift:] = np.maximum(values[shift:], values[:-shift])
        reach += shift
    return values


def _wrap(before: float, step: float, usual: float) -> float:
    """The period of a counter that has just wrapped, or else 0."""
    for period in WRAPS:
        longest = min(max(200 * usual, period / 256), period / 8)
        if before % 1 == 0 and before < period and 0 < step + period <= longest and period > 20 * usual:
            return period
        # Once it is saved as seconds, only a wrap with no gap in it can be told from a new trial.
        for period_s in (period / 1e3, period / 1e6):
            if 20 * usual < before < period_s and 0 < step + period_s <= 2.5 * usual:
                return period_s
    return 0.0


def _skipped_digits_s(before_s: float, step_s: float, usual_s: float) -> float:
    """A time of day saved as a plain number goes from 103059.99 to 103100, and from 105959.99 to 110000."""
    if usual_s < MAX_GAP_S and 10_000 < before_s < 240_000 and (before_s + step_s) % 100 <= 1.5 * usual_s:
        return next((skipped for skipped in (40, 4040) if 0 < step_s - skipped <= 1.5 * usual_s), 0)
    return 0


def _calendar_jump_s(clock: Clock, before_s: float, step_s: float) -> float:
    undated = isinstance(clock.field.parse, WrittenTimes) and not (clock.field.parse.date or clock.day)
    midnight_s = DAY_S if undated and step_s < -DAY_S / 2 else 0
    step_s += midnight_s
    slack_s = MAX_GAP_S + clock.resolution_s + 1.5 * clock.burst_s
    if clock.local and -slack_s < step_s + HOUR_S < 60:
        return midnight_s + HOUR_S
    if clock.local and abs(step_s - HOUR_S) < slack_s:
        # By day, an hour that is missing from one full hour to the next is a pause by the timetable.
        after_s = (before_s + step_s + slack_s) % DAY_S
        if after_s < 5 * HOUR_S or after_s % HOUR_S > 2 * slack_s:
            return midnight_s - HOUR_S
    return midnight_s


def _with_neighbours(
    blocks: Iterator[Floats], reach: int, mend: Callable[[Floats], Floats]
) -> Iterator[Floats]:
    """Mend the times, which are the blocks' last row, so that each sees `reach` rows or more each way."""
    done: Floats = np.empty(0)
    blocks = at_least(reach, blocks)
    held = next(blocks, None)
    while held is not None:
        coming = next(blocks, None)
        around = np.concatenate([done, held[-1], [] if coming is None else coming[-1, :reach]])
        mended = mend(around)[len(done) : len(done) + held.shape[1]]
        done = held[-1, -2 * reach :].copy()
        yield _with_times(held, mended)
        held = coming


def _mark_wild(rows: Rows, step: float, readings: Floats) -> Floats:
    wild = is_wild(readings, step)
    if not wild.any():
        return readings
    _warn_of_wild(str(rows))
    return np.where(wild, np.nan, readings)


@cache
def _warn_of_wild(name: str) -> None:
    """Once, though a file may be read several times."""
    log.warning("%s: left out rows whose time is far from that of the rows around them.", name)


def _in_seconds(rows: Rows, clock: Clock, blocks: Iterator[Floats]) -> Iterator[Floats]:
    last: Floats = np.empty(0)
    added = 0.0
    for block in blocks:
        if np.isnan(block[-1]).any():
            block = block[:, ~np.isnan(block[-1])]
        if not block.size:
            continue
        readings = block[-1]
        jumps = added + closed_jumps(np.append(last if len(last) else readings[0], readings), clock)
        last, added = readings[-1:].copy(), jumps[-1]
        time_s = (readings - clock.zero + jumps) / clock.ticks_per_s
        if np.abs(time_s).max() > LATEST_S:
            raise InputError(
                f"{rows}: {readings[np.abs(time_s).argmax()]:g} in column "
                f"{rows.table.name_of(clock.field.index)} is no time. Correct it, or delete those rows."
            )
        # Unix seconds have too few digits left for exact steps. Adding 0 turns -0 into 0.
        yield _with_times(block, time_s.round(6) + 0.0 if clock.zero else time_s)


def _never_slightly_back(blocks: Iterator[Floats]) -> Iterator[Floats]:
    """Jitter can put a sample before the one above it, which is no reason to start the detector again."""
    latest_s = -np.inf
    for block in blocks:
        time_s = np.append(latest_s, block[-1])
        steps_s = np.diff(time_s)
        if steps_s.min() < 0:
            for start, stop in pairwise([0, *np.flatnonzero(steps_s < -MAX_GAP_S) + 1, len(time_s)]):
                time_s[start:stop] = np.maximum.accumulate(time_s[start:stop])
        latest_s = time_s[-1]
        yield _with_times(block, time_s[1:])


def _with_times(block: Floats, time_s: Floats) -> Floats:
    block[-1] = time_s
    return block

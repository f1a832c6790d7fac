"""Sensors that are slower than the rows of their table, from its start or for a stretch of it."""

import numpy as np

from glocal.arrays import Floats, runs
from glocal.recordings.columns import Accelerometer, axis_fields
from glocal.recordings.pace import SLOWEST_HZ, median
from glocal.recordings.rows import Repeats, Rows
from glocal.recordings.table import Field

STEPS_JUDGED = 64
HELD_S = 16.0
"""Readings that are held for less are a radio link's stutter, as in Daphnet, and no new rate."""


def slower_than_rows(rows: Rows, accelerometers: tuple[Accelerometer, ...]) -> list[Repeats | None]:
    """For each accelerometer, how it fills the rows between its readings; None if it has one in every row."""
    # A short look clears nearly every sensor. One that is still or dead at first needs a longer one.
    doubted = list(accelerometers)
    for length in (512, 2048, 16_384):
        heads = rows.head(axis_fields(doubted), length).reshape(len(doubted), 3, -1)
        left = {each: head for each, head in zip(doubted, heads, strict=True) if not _keeps_up(head)}
        if not (doubted := list(left)) or heads.shape[2] < length:
            break
    return [_find_repeats(each.fields(), left[each]) if each in left else None for each in accelerometers]


def blank_slow_stretches(accel_g: Floats, time_s: Floats, rate_hz: float) -> None:
    """Where new readings come too slowly part-way, by the clock or as held ones, the signal is missing."""
    slow = np.diff(time_s) > 1 / SLOWEST_HZ
    if np.count_nonzero(slow) > 0.75 * STEPS_JUDGED:
        shares = np.add.reduceat(slow, np.arange(0, len(slow), STEPS_JUDGED), dtype=int) / STEPS_JUDGED
        accel_g[1:][np.repeat(shares > 0.75, STEPS_JUDGED)[: len(slow)]] = np.nan

    stretches = int(len(time_s) / (HELD_S * rate_hz))
    for stretch in np.array_split(accel_g, stretches) if stretches else ():
        for readings in stretch.transpose(1, 2, 0):
            if _is_held_too_long(readings, rate_hz):
                readings[:] = np.nan


def _is_held_too_long(readings: Floats, rate_hz: float) -> bool:
    # One axis that changes often enough clears nearly every stretch, at little cost.
    if np.count_nonzero(readings[0, 1:] != readings[0, :-1]) * rate_hz >= SLOWEST_HZ * readings.shape[1]:
        return False
    repeats = None if _keeps_up(readings) else _find_repeats((), readings)
    return bool(repeats and repeats.held and rate_hz / repeats.rows_per_reading < SLOWEST_HZ)


def _keeps_up(head: Floats) -> bool:
    """Whether (3, n) readings are ever new in 32 rows running, as those of a slower sensor never are."""
    starts, stops = runs(np.asarray((np.abs(np.diff(head)) > 0).any(axis=0))).T
    return bool((stops - starts >= 32).any())


def _find_repeats(axes: tuple[Field, ...], head: Floats) -> Repeats | None:
    """Whether an accelerometer is slower than its rows, from its (3, n) readings at the head of the table."""
    filled = np.flatnonzero(~np.isnan(head).all(axis=0))
    spacing = np.diff(filled)
    if len(spacing) >= 20 and np.mean(spacing > 1) > 0.25:
        return Repeats(axes, float(spacing[spacing <= 4 * median(spacing)].mean()))

    # A coarse sensor repeats itself at rest, so only readings between two large changes are evidence.
    change = np.nan_to_num(np.abs(np.diff(head))).max(axis=0, initial=0)
    changes = np.flatnonzero(change)
    largest = np.nan_to_num(np.abs(head)).max(axis=0, initial=0)
    saturated = np.mean(largest == largest.max(initial=0)) > 0.25 if len(changes) else False
    if saturated or len(changes) < 20 or len(changes) > 0.9 * len(change):
        return None
    sizes = np.abs(np.diff(head)[:, changes])
    large = change[changes] >= 2.5 * sizes[sizes > 0].min()
    lasted = np.diff(changes)[large[1:] & large[:-1]]
    if len(lasted) < 20 or np.mean(lasted > 1) < 0.15:
        return None
    return Repeats(axes, float(lasted[lasted <= 4 * median(lasted)].mean()), held=True)

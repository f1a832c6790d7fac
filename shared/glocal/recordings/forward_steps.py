"""Telling a clock that was set forward from a gap, where labels depend on it.

Both look alike in the time column. But after a gap the labels are still in place, and after the clock was set
they are early by the size of the step. So labels are refused where there is any sign of the second.
"""

from collections.abc import Iterator

import numpy as np

from glocal.arrays import Floats
from glocal.errors import InputError
from glocal.recordings.options import option
from glocal.recordings.rows import Rows
from glocal.recordings.table import Field, at_least
from glocal.recordings.timeline import LONGEST_STALL_S, Clock, timed_blocks

MIN_STEP_S = 1.0
SAME_END_S = 0.25
"""Labels that end this near the end of the samples were made to cover them."""


def blocks_for_labels(rows: Rows, clock: Clock, fields: list[Field], labels_end_s: float) -> Iterator[Floats]:
    """As `timed_blocks`, but refuses labels that reach past a step forward which is likely no gap."""
    # Its cells may be empty, and then say nothing.
    witness = [Field(clock.witness.field.index, "a number", limit=1e19)] if clock.witness else []
    stall = round(LONGEST_STALL_S * clock.rate_hz)
    longest_s, longest_from_s = 0.0, 0.0
    last: Floats = np.empty((2, 0))
    for block in at_least(stall, timed_blocks(rows, clock, [*fields, *witness])):
        counted, time_s = np.append(last, block[-2:], axis=1)
        last, steps_s = block[-2:, -1:], np.diff(time_s)
        for at in np.flatnonzero((steps_s > MIN_STEP_S) & (time_s[:-1] < labels_end_s - SAME_END_S)):
            longest_s, longest_from_s = max((longest_s, longest_from_s), (steps_s[at], time_s[at]))
            if clock.witness:
                counted_s = counted[at : at + stall] * clock.witness.samples_per_tick / clock.rate_hz
                if _stays_ahead(time_s[at : at + stall], counted_s):
                    raise _disputed(rows, clock, clock.witness.field, time_s[at], steps_s[at])
        yield np.delete(block, -2, axis=0) if witness else block
    if longest_s and abs(last[-1, 0] - longest_s - labels_end_s) < SAME_END_S:
        raise InputError(
            f"{_step(rows, longest_from_s, longest_s)}, and its labels end just that much before it does. So "
            "the clock was likely set, and labels after that cannot be placed. Split the file there, and "
            "label each part. If it is a true gap, let the labels reach the end, as uncertain if need be."
        )


def _stays_ahead(time_s: Floats, counted_s: Floats) -> bool:
    """Whether the clock gains on its witness in the first step, for good. Late samples soon catch up."""
    gained_s = (time_s[1:] - time_s[0]) - (counted_s[1:] - counted_s[0])
    return bool(0 <= counted_s[1] - counted_s[0] < MIN_STEP_S / 2 and gained_s.min() > MIN_STEP_S / 2)


def _disputed(rows: Rows, clock: Clock, witness: Field, from_s: float, step_s: float) -> InputError:
    time, other = rows.table.name_of(clock.field.index), rows.table.name_of(witness.index)
    return InputError(
        f"{_step(rows, from_s, step_s)} while column {other!r} runs on, so labels after that cannot be "
        f"placed. Name the column that they follow, {time!r} or {other!r}, "
        f"in {option('columns', 'TIME,X,Y,Z')}."
    )


def _step(rows: Rows, from_s: float, step_s: float) -> str:
    return f"The clock of {rows} steps forward by {step_s:.1f} s at {from_s:.1f} s"

"""Which columns hold the time and the acceleration, in a table that does not name them."""

import numpy as np

from glocal.errors import InputError
from glocal.recordings.options import option
from glocal.recordings.rows import Rows
from glocal.recordings.source import NotARecordingError
from glocal.recordings.table import NUMBER, Field
from glocal.recordings.times import is_date, is_time
from glocal.recordings.units import SAMPLE_ROWS, unit_shown


def guess_columns(rows: Rows, chosen: tuple[int, ...]) -> tuple[int | None, tuple[int, ...]]:
    """The time and the accelerometer: any counter and time, which rise, and then x, y and z."""
    table = rows.table
    if len(chosen) == 4:
        return chosen[0], chosen[1:]
    if not chosen and table.first_row[0][:1].isalpha() and table.first_row[0].lower() != "nan":
        raise NotARecordingError(
            f"{table} has no header, and its rows start with text. "
            f"If it is a recording, pass {option('columns', 'TIME,X,Y,Z')} by number."
        )
    first = 0
    while first < min(2, table.width - 3, *chosen) and _rises(rows, first):
        first += 1
    if not chosen and table.width - first > 3 and _has_rivals(rows, first):
        raise InputError(
            f"{table} has no header, and more than one set of its {table.width} columns may be acceleration. "
            f"Look up which are x, y and z, and pass their numbers from 1 as {option('columns', 'X,Y,Z')}."
        )
    return first - 1 if first else None, (first, first + 1, first + 2)


def _has_rivals(rows: Rows, first: int) -> bool:
    """Whether other columns than the three from `first` have as good a claim to be the accelerometer."""
    fields = [Field(at, "", _number_or_nan, limit=1e19) for at in range(first, rows.table.width)]
    head = rows.head(fields, SAMPLE_ROWS)
    # Labels, lights and thermometers take few values.
    varies = [len(np.unique(column)) > min(8, head.shape[1] // 8) for column in head]
    shown = [unit_shown(head[at : at + 3]) for at in range(len(head) - 2)]
    rivals = [at for at in range(1, len(shown)) if shown[at] and all(varies[at : at + 3])]
    if not shown[0] or (not all(varies[:3]) and any(at < 3 for at in rivals)):
        return bool(rivals)
    # An overlapping set holds gravity too wherever the upright axis is shared, so it counts only if the
    # columns do not come in threes.
    return any(shown[at] == shown[0] and (at >= 3 or len(head) % 3) for at in rivals)


def _number_or_nan(text: str) -> float:
    return float(text.replace(",", ".").replace("\u2212", "-")) if NUMBER.fullmatch(text.strip()) else np.nan


def _rises(rows: Rows, index: int) -> bool:
    cell = rows.table.first_row[index]
    if is_time(cell) or (is_date(cell) and not cell.isdecimal()):
        return True
    steps = np.diff(rows.head([Field(index, "a number", limit=1e19)], SAMPLE_ROWS)[0])
    return bool(np.count_nonzero(steps > 0) > 20 * np.count_nonzero(steps < 0))

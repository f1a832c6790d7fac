"""Which of a file's tables, rows and accelerometers belong together.

A file may hold several subjects, trials and sensors. Each recording is one trial, and its sensors are grouped
by the clock that they keep.
"""

import logging
from collections import defaultdict
from dataclasses import replace
from typing import TypeAlias

from glocal.errors import InputError
from glocal.recordings.columns import (
    Columns,
    NoSuchColumnsError,
    axis_fields,
    find_columns,
    holds_gravity,
    serves,
)
from glocal.recordings.names import sensor_named
from glocal.recordings.options import ReadOptions, option
from glocal.recordings.rows import Repeats, Rows
from glocal.recordings.slow_sensors import slower_than_rows
from glocal.recordings.source import NotARecordingError
from glocal.recordings.splitting import split_rows
from glocal.recordings.table import Table
from glocal.recordings.time_columns import channel_rate, channel_time
from glocal.signals.sensors import MAX_SENSORS, in_order, place_of

log = logging.getLogger(__name__)

_STAND_INS = ("foot", "chest", "wrist")
"""Few models know these places, so the user may have a lone sensor there read as one elsewhere."""

_Found: TypeAlias = tuple[Rows, Columns]


def group_signals(tables: list[Table], options: ReadOptions) -> tuple[list[_Found], bool]:
    """The rows and columns of each track, and whether the file holds several recordings."""
    parts = [rows for table in tables for rows in split_rows(table)]
    trials: dict[tuple[str, str, str], list[_Found]] = defaultdict(list)
    for rows, columns in _with_columns(_of_subject(parts, options.subject), options):
        trials[rows.subject, rows.visit, rows.trial].append((rows, columns))
    recordings = [recording for found in trials.values() for recording in _recordings(found)]
    worn = [found for recording in recordings for found in _worn_at(recording, options.sensor)]
    several = len(recordings) > 1 or len({rows.subject for rows in parts}) > 1
    return [found for rows, columns in worn for found in _by_clock(rows, columns)], several


def _of_subject(parts: list[Rows], wanted: str | None) -> list[Rows]:
    if wanted is None or not any(rows.subject for rows in parts):
        return parts
    kept = [rows for rows in parts if wanted in (rows.subject, trial_name(rows))]
    if not kept:
        present = ", ".join(list(dict.fromkeys(repr(rows.subject[:40]) for rows in parts))[:40])
        raise InputError(
            f"{parts[0]} has no subject {wanted!r}. Pass {option('subject')} with one of: {present}."
        )
    return kept


def trial_name(rows: Rows) -> str:
    return "_".join(filter(None, (rows.subject, rows.visit, rows.trial)))


def _with_columns(parts: list[Rows], options: ReadOptions) -> list[_Found]:
    """A file's other sheets, instruments and variables are passed over."""
    found, errors = [], []
    for rows in parts:
        try:
            found.append((rows, find_columns(rows, options)))
        except (NotARecordingError, NoSuchColumnsError) as error:
            errors.append((rows, error))
    if not found:
        raise errors[0][1]
    for rows, reason in errors:
        if not (rows.table.simultaneous or rows.sensor):
            log.warning("Skipped: %s", reason)
    return found


def _recordings(found: list[_Found]) -> list[list[_Found]]:
    """Tables of different sensors are one recording. Otherwise sheets and variables are a trial each."""
    if len(found) > 1:
        raw = [pair for pair in found if any(holds_gravity(pair[0], each) for each in pair[1].accelerometers)]
        for rows, columns in found if raw else ():
            if (rows, columns) not in raw and (
                columns.accelerometers[0].sensor or not rows.table.simultaneous
            ):
                log.warning("Skipped: %s holds no raw acceleration.", rows)
        found = raw or found[:1]
    if len(found) == 1:
        return [found]
    together = all(rows.table.simultaneous or rows.sensor for rows, _ in found)
    placed = [pair for pair in found if pair[1].accelerometers[0].sensor] if together else found
    sensors = [each.sensor for _, columns in placed for each in columns.accelerometers]
    distinct = all(sensors) and len(set(sensors)) == len(sensors) > 0
    if distinct and (together or all(sensor_named(rows.part) for rows, _ in found)):
        for rows, _ in (pair for pair in found if pair not in placed):
            log.warning(
                "%s: left out %r, whose place on the body is not known.", rows.table.source, rows.part
            )
        return [placed]
    if together:
        choices = ", or ".join(option("columns", rows.part) for rows, _ in found[:20])
        raise InputError(f"{found[0][0].table.source} holds {len(found)} accelerometers. Pass {choices}.")
    return [[(replace(rows, trial=f"{rows.trial} {rows.part}".strip()), columns)] for rows, columns in found]


def _worn_at(found: list[_Found], sensor: str | None) -> list[_Found]:
    """The user's sensor chooses among named accelerometers, or names one that lacks a place or a side."""
    present = [each.sensor for _, columns in found for each in columns.accelerometers]
    source = found[0][0].table.source
    if sensor is None:
        named = in_order(filter(None, present))
        if len(named) > MAX_SENSORS:
            extra = ", ".join(named[MAX_SENSORS:])
            log.warning("%s: left out %s, past the limit of %d sensors.", source, extra, MAX_SENSORS)
        names = {each: each for each in present if each not in named[MAX_SENSORS:]}
    else:
        names = {each: each for each in present if serves(each, sensor)}
        names = names or {each: sensor for each in present if each in (place_of(sensor), None)}
        if not names and len(present) == 1 and place_of(str(present[0])) in _STAND_INS:
            log.warning("%s: its %s sensor is read as %s.", source, present[0], sensor)
            names = {present[0]: sensor}
    if not names:
        raise InputError(
            f"{source} has no {sensor} sensor, only: {', '.join(map(str, present))}. "
            f"Leave out {option('sensor')}."
        )
    kept = []
    for rows, columns in found:
        worn = (
            replace(each, sensor=names[each.sensor])
            for each in columns.accelerometers
            if each.sensor in names
        )
        kept.append((rows, replace(columns, accelerometers=tuple(worn))))
    return [(rows, columns) for rows, columns in kept if columns.accelerometers]


def _by_clock(rows: Rows, columns: Columns) -> list[_Found]:
    """Accelerometers part company if they have times or rates of their own, or are slower than the rows."""
    slower = slower_than_rows(rows, columns.accelerometers)
    found = []
    sharing = defaultdict(list)
    for each, repeats in zip(columns.accelerometers, slower, strict=True):
        if repeats:
            found.append((replace(rows, repeats=repeats), replace(columns, accelerometers=(each,))))
        else:
            first = each.indices[0]
            sharing[channel_rate(rows.table, first), channel_time(rows.table, first)].append(each)
    for own_clock, group in sharing.items():
        # Channels with clocks of their own end in different rows, and the shorter ones are padded.
        padding = None if own_clock == (None, None) else Repeats(tuple(axis_fields(group)))
        found.append((replace(rows, repeats=padding), replace(columns, accelerometers=tuple(group))))
    return found

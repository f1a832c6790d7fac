"""The sensors of a file that share a clock, understood well enough to read."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from glocal.arrays import Floats
from glocal.errors import InputError
from glocal.recordings.clock import channel_rate, channel_time, find_clock
from glocal.recordings.columns import (
    Accelerometer,
    Columns,
    LabelColumns,
    NoSuchColumnsError,
    find_columns,
    holds_gravity,
    serves,
)
from glocal.recordings.formats import open_tables
from glocal.recordings.names import PER_G, sensor_named, unit_named
from glocal.recordings.options import ReadOptions, option
from glocal.recordings.pace import SLOWEST_HZ
from glocal.recordings.rows import Repeats, Rows, find_repeats, split_rows
from glocal.recordings.source import NotARecordingError, Source
from glocal.recordings.table import Field, Table
from glocal.recordings.timeline import Clock, timed_blocks
from glocal.recordings.units import other_unit, settle_units
from glocal.signals.samples import MAX_RATE_HZ, MIN_RATE_HZ, Samples
from glocal.signals.sensors import MAX_SENSORS, PLACES, SENSORS, Sensors, in_order, place_of

log = logging.getLogger(__name__)

UNNAMED = "unnamed"
"""Stands for the sensor of a track that can only be described."""

_Found: TypeAlias = tuple[Rows, Columns]


@dataclass(frozen=True)
class Track:
    rows: Rows
    name: str
    format: str
    clock: Clock
    accelerometers: tuple[Accelerometer, ...]
    labels: LabelColumns
    objections: tuple[str, ...]
    """Why nothing can be detected in it, each with its remedy."""

    shift_s: float = 0.0
    """Added to the file's own times."""

    @property
    def source(self) -> Source:
        return self.rows.table.source

    @property
    def sensors(self) -> Sensors:
        return in_order(each.sensor for each in self.accelerometers if each.sensor)

    @property
    def subject(self) -> str:
        return self.rows.subject

    @property
    def visit(self) -> str:
        return self.rows.visit

    @property
    def trial(self) -> str:
        return self.rows.trial

    @property
    def identity(self) -> object:
        """Equal for two tracks of the very same signal."""
        rows, columns = self.rows, self.accelerometers[0].indices
        return self.source.path.resolve(), self.source.member, rows.part, rows.start, columns

    def checked(self) -> "Track":
        """Itself, if it is fit for detection."""
        if self.objections:
            raise InputError(f"{self.rows} cannot be used: {self.objections[0]}")
        if not self.sensors:
            raise InputError(f"{self.rows} does not say where its sensor was worn. {naming_advice()}")
        return self

    def chunks(self) -> Iterator[Samples]:
        """In g. An unknown unit is left as it is."""
        ordered = sorted(self.accelerometers, key=lambda each: SENSORS.index(each.sensor or SENSORS[0]))
        axes = _axis_fields(ordered)
        for block in timed_blocks(self.rows, self.clock, [*axes, *self.labels.fields()]):
            time_s = block[-1] + self.shift_s
            accel_g = np.empty((len(time_s), len(ordered), 3), np.float32)
            for at, each in enumerate(ordered):
                self._check_unit(block[3 * at : 3 * at + 3], each.unit, block[-1])
                accel_g[:, at] = (block[3 * at : 3 * at + 3] / PER_G[each.unit or "g"]).T
            if not self.objections:
                _blank_slow_stretches(accel_g, time_s)
            label = self.labels.decode(block[len(axes) : -1])
            yield Samples(time_s, accel_g, label, sensors=self.sensors or (UNNAMED,))

    def _check_unit(self, axes: Floats, unit: str | None, time_s: Floats) -> None:
        if unit and not self.objections and (other := other_unit(axes, unit, self.clock.rate_hz)):
            raise InputError(
                f"{self.rows} begins in {unit}, but by {time_s[other[0]]:.0f} s gravity reads as in "
                f"{other[1]}. Split it where its unit changes."
            )


def naming_advice() -> str:
    return f"Pass {option('sensor', 'ankle')}, or {', '.join(list(PLACES)[1:])}, or a side as in left_ankle."


def open_tracks(source: Source, options: ReadOptions) -> list[Track]:
    """Read the head of a file. Tracks with the same subject, visit and trial are one recording.

    Data that can be described but not used gives a track with objections.
    """
    return tracks_of(open_tables(source), options)


def tracks_of(tables: list[Table], options: ReadOptions) -> list[Track]:
    parts = [rows for table in tables for rows in split_rows(table)]
    trials: dict[tuple[str, str, str], list[_Found]] = defaultdict(list)
    for rows, columns in _with_columns(_of_subject(parts, options.subject), options):
        trials[rows.subject, rows.visit, rows.trial].append((rows, columns))
    recordings = [recording for found in trials.values() for recording in _recordings(found)]
    several = len(recordings) > 1 or len({rows.subject for rows in parts}) > 1
    return [
        _track(rows, columns, options, several)
        for recording in recordings
        for found in _worn_at(recording, options.sensor)
        for rows, columns in _by_clock(*found)
    ]


def _of_subject(parts: list[Rows], wanted: str | None) -> list[Rows]:
    if wanted is None or not any(rows.subject for rows in parts):
        return parts
    kept = [rows for rows in parts if wanted in (rows.subject, _trial_name(rows))]
    if not kept:
        present = ", ".join(list(dict.fromkeys(repr(rows.subject[:40]) for rows in parts))[:40])
        raise InputError(
            f"{parts[0]} has no subject {wanted!r}. Pass {option('subject')} with one of: {present}."
        )
    return kept


def _trial_name(rows: Rows) -> str:
    return "_".join(filter(None, (rows.subject, rows.visit, rows.trial)))


def _with_columns(parts: list[Rows], options: ReadOptions) -> list[_Found]:
    """A file's other sheets, instruments and variables are passed over."""
    found, errors = [], []
    for rows in parts:
        try:
            found.append((rows, find_columns(rows, options)))
        except (NotARecordingError, NoSuchColumnsError) as error:
            errors.append(error)
    if not found:
        raise errors[0]
    return found


def _recordings(found: list[_Found]) -> list[list[_Found]]:
    """Tables of different sensors are one recording. Otherwise sheets and variables are a trial each."""
    if len(found) > 1:
        raw = [pair for pair in found if any(holds_gravity(pair[0], each) for each in pair[1].accelerometers)]
        for rows, columns in found if raw else ():
            if (rows, columns) not in raw and not rows.table.simultaneous:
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
            log.warning(
                "%s: left out %s, past the limit of %d sensors.",
                source,
                ", ".join(named[MAX_SENSORS:]),
                MAX_SENSORS,
            )
        names = {each: each for each in present if each not in named[MAX_SENSORS:]}
    else:
        names = {each: each for each in present if serves(each, sensor)}
        names = names or {each: sensor for each in present if each in (place_of(sensor), None)}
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
    heads = _moving_head(rows, _axis_fields(columns.accelerometers)).reshape(
        len(columns.accelerometers), 3, -1
    )
    found = []
    sharing = defaultdict(list)
    for each, head in zip(columns.accelerometers, heads, strict=True):
        if repeats := find_repeats(each.fields(), head):
            found.append((replace(rows, repeats=repeats), replace(columns, accelerometers=(each,))))
        else:
            sharing[
                channel_rate(rows.table, each.indices[0]), channel_time(rows.table, each.indices[0])
            ].append(each)
    for own_clock, group in sharing.items():
        # Channels with clocks of their own end in different rows, and the shorter ones are padded.
        padding = None if own_clock == (None, None) else Repeats(tuple(_axis_fields(group)))
        found.append((replace(rows, repeats=padding), replace(columns, accelerometers=tuple(group))))
    return found


def _moving_head(rows: Rows, fields: list[Field]) -> Floats:
    """Enough rows to show whether readings repeat, which is few if nearly every one is new."""
    head = rows.head(fields, 256)
    changes = (np.abs(np.diff(head)) > 0).reshape(len(fields) // 3, 3, -1).any(axis=1)
    return head if (changes.sum(axis=1) > 0.9 * 255).all() else rows.head(fields, 1 << 14)


def _track(rows: Rows, columns: Columns, options: ReadOptions, one_of_several: bool) -> Track:
    clock = find_clock(rows, columns, options.rate_hz)
    stated = [unit_named(options.unit) if options.unit else each.unit for each in columns.accelerometers]
    with closing(rows.blocks(_axis_fields(columns.accelerometers))) as blocks:
        units, unit_objection = settle_units(blocks, stated, clock.rate_hz)
    accelerometers = tuple(
        replace(each, unit=unit) for each, unit in zip(columns.accelerometers, units, strict=True)
    )
    objections = tuple(filter(None, (_rate_objection(rows, clock.rate_hz), unit_objection)))
    name = rows.table.name or rows.table.source.plain_name.stem
    name += f"_{_trial_name(rows)}" if one_of_several else ""
    return Track(rows, name, columns.format, clock, accelerometers, columns.labels, objections)


def _axis_fields(accelerometers: Iterable[Accelerometer]) -> list[Field]:
    return [field for each in accelerometers for field in each.fields()]


def _rate_objection(rows: Rows, rate_hz: float) -> str | None:
    if rate_hz < SLOWEST_HZ:
        per_reading = rows.repeats.rows_per_reading if rows.repeats else 1
        cause = f"it has a new reading only every {per_reading:.2g} rows, and " if per_reading > 1 else ""
        return (
            f"{cause}its rate of {rate_hz:g} Hz is too slow for the freeze band, which is measured up to "
            f"16 Hz. Record at {MIN_RATE_HZ} Hz or more."
        )
    if rate_hz > MAX_RATE_HZ:
        return f"its rate of {rate_hz:g} Hz is over the limit of {MAX_RATE_HZ} Hz. Check its unit of time."
    return None


def _blank_slow_stretches(accel_g: Floats, time_s: Floats, length: int = 64) -> None:
    """Where the rate falls too low part-way, the signal counts as missing."""
    slow = np.diff(time_s) > 1 / SLOWEST_HZ
    if np.count_nonzero(slow) > 0.75 * length:
        starts = np.arange(0, len(slow), length)
        shares = np.add.reduceat(slow, starts, dtype=int) / length
        accel_g[1:][np.repeat(shares > 0.75, length)[: len(slow)]] = np.nan

"""The sensors of a file that share a clock, understood well enough to read."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from glocal.arrays import Floats
from glocal.errors import InputError
from glocal.recordings.clock import find_clock
from glocal.recordings.columns import Accelerometer, Columns, LabelColumns, axis_fields
from glocal.recordings.formats import open_tables
from glocal.recordings.forward_steps import blocks_for_labels
from glocal.recordings.grouping import group_signals, trial_name
from glocal.recordings.names import PER_G, unit_named
from glocal.recordings.options import ReadOptions, option
from glocal.recordings.pace import SLOWEST_HZ
from glocal.recordings.rows import Rows
from glocal.recordings.slow_sensors import blank_slow_stretches
from glocal.recordings.source import Source
from glocal.recordings.table import Table, at_least
from glocal.recordings.timeline import Clock, timed_blocks
from glocal.recordings.units import other_unit, settle_units
from glocal.signals.gravity import WINDOW_S
from glocal.signals.samples import MAX_RATE_HZ, MIN_RATE_HZ, Samples
from glocal.signals.sensors import PLACES, SENSORS, Sensors, in_order

UNNAMED = "unnamed"
"""Stands for the sensor of a track that can only be described."""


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

    labels_end_s: float | None = None
    """Where labels from another file end, if there are any. Up to there the clock must be beyond doubt."""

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
        axes = axis_fields(ordered)
        fields = [*axes, *self.labels.fields()]
        if self.labels_end_s is None:
            blocks = timed_blocks(self.rows, self.clock, fields)
        else:
            blocks = blocks_for_labels(self.rows, self.clock, fields, self.labels_end_s - self.shift_s)
        for block in at_least(round(8 * WINDOW_S * self.clock.rate_hz), blocks):
            time_s = block[-1] + self.shift_s
            accel_g = np.empty((len(time_s), len(ordered), 3), np.float32)
            for at, each in enumerate(ordered):
                self._check_unit(block[3 * at : 3 * at + 3], each.unit, block[-1])
                accel_g[:, at] = (block[3 * at : 3 * at + 3] / PER_G[each.unit or "g"]).T
            if not self.objections:
                blank_slow_stretches(accel_g, time_s, self.clock.rate_hz)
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
    found, several = group_signals(tables, options)
    return [_track(rows, columns, options, several) for rows, columns in found]


def _track(rows: Rows, columns: Columns, options: ReadOptions, one_of_several: bool) -> Track:
    clock = find_clock(rows, columns, options.rate_hz)
    stated = [unit_named(options.unit) if options.unit else each.unit for each in columns.accelerometers]
    with closing(rows.blocks(axis_fields(columns.accelerometers), briefly=True)) as blocks:
        units, unit_objection = settle_units(
            at_least(round(2 * WINDOW_S * clock.rate_hz), blocks), stated, clock.rate_hz
        )
    accelerometers = tuple(
        replace(each, unit=unit) for each, unit in zip(columns.accelerometers, units, strict=True)
    )
    objections = tuple(filter(None, (_rate_objection(rows, clock.rate_hz), unit_objection)))
    name = rows.table.name or rows.table.source.plain_name.stem
    name += f"_{trial_name(rows)}" if one_of_several else ""
    return Track(rows, name, columns.format, clock, accelerometers, columns.labels, objections)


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

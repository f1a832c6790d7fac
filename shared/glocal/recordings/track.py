"""One file of acceleration, understood well enough to read."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from glocal.errors import InputError
from glocal.recordings.clock import SLOWEST_HZ, Clock, Timeline, find_clock
from glocal.recordings.columns import Accelerometer, LabelColumns, worn_at
from glocal.recordings.options import ReadOptions
from glocal.recordings.source import Source
from glocal.recordings.text.cells import Field, read_columns
from glocal.recordings.text.layout import Layout, read_layout
from glocal.recordings.units import PER_G, settle_units, unit_named
from glocal.recordings.vendors import recognise
from glocal.signals.samples import MAX_RATE_HZ, MIN_RATE_HZ, Samples
from glocal.signals.sensors import V1_SENSORS, in_order


@dataclass(frozen=True)
class Track:
    layout: Layout
    format: str
    clock: Clock
    accelerometers: tuple[Accelerometer, ...]
    labels: LabelColumns
    objections: tuple[str, ...]
    """Why nothing can be detected in it, each with its remedy."""

    shift_s: float = 0.0
    """Added to the file's own times."""

    subject: str = ""
    visit: str = ""
    trial: str = ""

    @property
    def source(self) -> Source:
        return self.layout.source

    @property
    def name(self) -> str:
        return self.source.plain_name.stem

    @property
    def sensors(self) -> tuple[str, ...]:
        return tuple(each.sensor for each in self.accelerometers if each.sensor)

    @property
    def identity(self) -> object:
        return self.source.path.resolve(), self.source.member, self.accelerometers[0].indices

    def checked(self) -> "Track":
        """Itself, if it is fit for detection."""
        source = self.layout.source
        if self.objections:
            raise InputError(f"{source} cannot be used: {self.objections[0]}")
        if not self.accelerometers[0].sensor:
            raise InputError(
                f"{source} does not say where its sensor was worn. Pass --sensor {'|'.join(V1_SENSORS)}."
            )
        return self

    def chunks(self) -> Iterator[Samples]:
        """A sensor that has no name yet takes the first place, and an unknown unit is left as it is."""
        axes = _axis_fields(self.accelerometers)
        fields = [*axes, *self.labels.fields(), self.clock.field or axes[0]]
        timeline = Timeline(self.clock)
        for columns in read_columns(self.layout, fields):
            sensors = in_order(self.sensors) or ("unnamed",)
            accel_g = np.full((columns.shape[1], len(sensors), 3), np.nan, np.float32)
            for at, found in enumerate(self.accelerometers):
                place = sensors.index(found.sensor or "unnamed")
                accel_g[:, place] = (columns[3 * at : 3 * at + 3] / PER_G[found.unit or "g"]).T
            label = self.labels.decode(columns[len(axes) : -1])
            yield Samples(timeline.seconds(columns[-1]) + self.shift_s, accel_g, label, sensors=sensors)


def open_tracks(source: Source, options: ReadOptions) -> list[Track]:
    return [open_track(source, options)]


def open_track(source: Source, options: ReadOptions) -> Track:
    """Read the head of a file. Data that can be described but not used gives a track with objections."""
    layout = read_layout(source)
    found = recognise(layout, options)
    accelerometers = tuple(worn_at(layout, found.accelerometers, options.sensor))
    clock = find_clock(layout, found.time_column, options.rate_hz, found.ticks_per_s)

    stated = [unit_named(options.unit) if options.unit else each.unit for each in accelerometers]
    with closing(read_columns(layout, _axis_fields(accelerometers))) as blocks:
        by_sensor = (columns.T.reshape(-1, len(stated), 3) for columns in blocks)
        units, unit_objection = settle_units(by_sensor, stated, clock.rate_hz)
    accelerometers = tuple(replace(each, unit=unit) for each, unit in zip(accelerometers, units, strict=True))
    objections = tuple(filter(None, (_rate_objection(clock.rate_hz), unit_objection)))
    return Track(layout, found.name, clock, accelerometers, found.labels, objections)


def _axis_fields(accelerometers: tuple[Accelerometer, ...]) -> list[Field]:
    return [Field(index, "an acceleration") for each in accelerometers for index in each.indices]


def _rate_objection(rate_hz: float) -> str | None:
    if rate_hz < SLOWEST_HZ:
        return (
            f"its rate of {rate_hz:g} Hz is too slow for the freeze band, which is measured up to 16 Hz. "
            f"Record at {MIN_RATE_HZ} Hz or more."
        )
    if rate_hz > MAX_RATE_HZ:
        return f"its rate of {rate_hz:g} Hz is over the limit of {MAX_RATE_HZ} Hz. Check its unit of time."
    return None

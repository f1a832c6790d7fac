"""Tables in which some columns hold one entry for each named sensor."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from glocal.arrays import Bools, Ints, Table
from glocal.signals.sensors import V1_SENSORS, Sensors, in_order


@dataclass(frozen=True, eq=False)
class SensorTable(Table):
    BY_SENSOR: ClassVar[dict[str, float]]
    """The columns whose second axis is the sensor, and what each holds for a sensor that is absent."""

    sensors: Sensors = field(default=V1_SENSORS, kw_only=True)

    def __len__(self) -> int:
        return len(getattr(self, next(iter(self.BY_SENSOR))))

    def __getitem__(self, rows: slice | Ints | Bools) -> Self:
        return type(self)(*(column[rows] for column in self._columns().values()), sensors=self.sensors)

    def with_sensors(self, sensors: Sensors) -> Self:
        """The same rows for exactly these sensors. Those that the table lacks are absent throughout."""
        if sensors == self.sensors:
            return self
        shared = [sensor for sensor in sensors if sensor in self.sensors]
        source, target = ([names.index(sensor) for sensor in shared] for names in (self.sensors, sensors))
        columns = self._columns()
        for name, absent in self.BY_SENSOR.items():
            old = columns[name]
            columns[name] = np.full((len(old), len(sensors), *old.shape[2:]), absent, old.dtype)
            columns[name][:, target] = old[:, source]
        return type(self)(*columns.values(), sensors=sensors)

    @classmethod
    def concatenate(cls, parts: Iterable[Self]) -> Self:
        """The rows of one or more tables, in order, with every sensor that any of them has."""
        parts = list(parts)
        layouts = {part.sensors for part in parts} - {()}
        sensors = layouts.pop() if len(layouts) == 1 else in_order(name for own in layouts for name in own)
        columns = zip(*(part.with_sensors(sensors)._columns().values() for part in parts), strict=True)
        return cls(*map(np.concatenate, columns), sensors=sensors)

    def _columns(self) -> dict[str, NDArray[Any]]:
        return {name: column for name, column in vars(self).items() if name != "sensors"}

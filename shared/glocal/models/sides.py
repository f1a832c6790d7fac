"""From a wearer's sensors to a model's places. Both sides of the body share their place's head."""

from collections.abc import Callable
from functools import cache
from typing import Protocol, TypeAlias

from glocal.arrays import Bools, Floats, namespace
from glocal.signals.sensors import SIDES, Sensors

ScorePlaces: TypeAlias = Callable[[Floats, Bools], Floats]
"""From features (n, places, k) and which places work (n, places) to a result for each of the n rows."""


class BySensor(Protocol):
    """Windows or support vectors."""

    @property
    def sensors(self) -> Sensors: ...

    @property
    def features(self) -> Floats: ...

    @property
    def working(self) -> Bools: ...


def mean_over_sides(score: ScorePlaces, rows: BySensor, places: tuple[str, ...]) -> Floats:
    first, *others = (score(*side) for side in by_side(rows, places))
    return (first + others[0]) / 2 if others else first


def by_side(rows: BySensor, places: tuple[str, ...]) -> list[tuple[Floats, Bools]]:
    """The features and working flags of these places: once, or for each side if a place has two sensors.

    Where a side's own sensor is not working, the other side's stands in.
    """
    if rows.sensors == places:
        return [(rows.features, rows.working)]
    xp = namespace(rows.features)
    sides = []
    for side in _preferences(rows.sensors, places):
        features, working = zip(*(_first_working(rows, columns) for columns in side), strict=True)
        sides.append((xp.stack(features, axis=1), xp.stack(working, axis=1)))
    return sides


@cache
def _preferences(sensors: Sensors, places: tuple[str, ...]) -> list[list[list[int]]]:
    """For each side that differs and each place, the columns of its sensors, the most wanted first."""
    left, right = (
        [
            [sensors.index(name) for name in (f"{own}_{place}", place, f"{other}_{place}") if name in sensors]
            for place in places
        ]
        for own, other in (SIDES, SIDES[::-1])
    )
    return [left] if left == right else [left, right]


def _first_working(rows: BySensor, columns: list[int]) -> tuple[Floats, Bools]:
    xp = namespace(rows.features)
    if not columns:
        n, _, k = rows.features.shape
        return xp.zeros((n, k), dtype=rows.features.dtype), xp.zeros((n,), dtype=xp.bool)
    features, working = rows.features[:, columns[0], :], rows.working[:, columns[0]]
    for column in columns[1:]:
        features = xp.where(working[:, None], features, rows.features[:, column, :])
        working = working | rows.working[:, column]
    return features, working

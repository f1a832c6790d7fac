"""Where sensors are worn. A sensor is a place and, on a limb, optionally a side: `left_ankle`."""

from collections.abc import Iterable
from typing import Final, TypeAlias

from glocal.errors import InputError

Sensors: TypeAlias = tuple[str, ...]

SIDES: Final = ("left", "right")

PLACES: Final[dict[str, tuple[str, ...]]] = {
    "ankle": SIDES,
    "foot": SIDES,
    "thigh": SIDES,
    "trunk": (),
    "chest": (),
    "wrist": SIDES,
}
"""Each place and the sides that it has. Formats store names, so the order here is only that of display."""

MAX_SENSORS: Final = 8

_PLACE_OF: Final = {
    sensor: place
    for place, sides in PLACES.items()
    for sensor in (place, *(f"{side}_{place}" for side in sides))
}
SENSORS: Final[Sensors] = tuple(_PLACE_OF)
"""Every name that a sensor can have."""

V1_SENSORS: Final[Sensors] = ("ankle", "thigh", "trunk")
"""The three fixed slots of the version 1 formats."""


def place_of(sensor: str) -> str:
    return _PLACE_OF[sensor]


def in_order(sensors: Iterable[str]) -> Sensors:
    """Each of these sensors once, in the order of `SENSORS`."""
    return tuple(sorted(set(sensors), key=SENSORS.index))


def places_of(sensors: Iterable[str]) -> tuple[str, ...]:
    return in_order(map(place_of, sensors))


def check_sensors(names: Iterable[str]) -> Sensors:
    """The names as they are, if one wearer can have them all at once."""
    names = tuple(names)
    for name in names:
        if name not in _PLACE_OF:
            raise InputError(
                f"{name[:40]!r} is not a sensor. Name a place ({', '.join(PLACES)}), "
                "and on a limb a side if you wish, as in left_ankle."
            )
        if names.count(name) > 1:
            raise InputError(f"The sensor {name} is named twice. Give each its own place or side.")
    if len(names) > MAX_SENSORS:
        raise InputError(f"There are {len(names)} sensors, and the limit is {MAX_SENSORS}. Leave some out.")
    return names

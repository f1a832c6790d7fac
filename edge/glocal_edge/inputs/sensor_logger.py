"""What the Sensor Logger app pushes, and the acceleration in it.

From its maker's PUSHING.md, UNITS.md and CROSSPLATFORM.md at github.com/tszheichoi/awesome-sensor-logger.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Final

import msgspec
import numpy as np

from glocal.arrays import Floats, Ints
from glocal_edge.inputs.source import STANDARD_GRAVITY

TOTAL: Final = "totalacceleration"
"""Android only, in m/s²."""

UNCALIBRATED: Final = "accelerometeruncalibrated"
"""With gravity. In m/s², but in g on an iPhone unless it is set to standardise its units."""

LINEAR: Final = "accelerometer"
GRAVITY: Final = "gravity"

_Name = Annotated[str, msgspec.Meta(max_length=200)]


class _Reading(msgspec.Struct, gc=False):
    name: str
    time: Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)] | Annotated[float, msgspec.Meta(ge=0, le=9e18)] = 0
    values: msgspec.Raw = msgspec.Raw(b"null")


class _Message(msgspec.Struct, rename="camel"):
    payload: list[_Reading]
    message_id: int = 0
    session_id: _Name = ""
    device_id: _Name = ""


class _Axes(msgspec.Struct, gc=False):
    x: float | None
    y: float | None
    z: float | None


class _Battery(msgspec.Struct, rename="camel"):
    battery_level: float = -1


_decode_message = msgspec.json.Decoder(_Message, strict=False).decode
_decode_axes = msgspec.json.Decoder(_Axes, strict=False).decode


@dataclass(frozen=True)
class Series:
    time_ns: Ints
    """Since 1970 by the phone's clock, in order."""

    values: Floats


@dataclass(frozen=True)
class Push:
    number: int
    session: str
    device: str
    series: Mapping[str, Series]
    """Those that bear on acceleration, by name."""

    battery_percent: int | None


def parse_push(body: bytes) -> Push:
    """Raises msgspec.DecodeError, UnicodeDecodeError or RecursionError."""
    message, battery_percent = _decode_message(body), None
    readings = defaultdict(list)
    for reading in message.payload:
        name = reading.name.lower()
        if name in (TOTAL, UNCALIBRATED, LINEAR, GRAVITY):
            axes = _decode_axes(reading.values)
            readings[name].append((int(reading.time), (axes.x, axes.y, axes.z)))
        elif name == "battery":
            level = msgspec.json.decode(reading.values, type=_Battery).battery_level
            battery_percent = round(100 * level) if 0 <= level <= 1 else None
    series = {}
    for name, rows in readings.items():
        time_ns, values = zip(*sorted(rows, key=lambda row: row[0]), strict=True)
        series[name] = Series(np.array(time_ns, np.int64), np.array(values, float).clip(-1e9, 1e9))
    return Push(message.message_id, message.session_id, message.device_id, series, battery_percent)


class Accelerometer:
    """Acceleration with gravity, from the best series that a recording's first pushes hold."""

    def __init__(self, name: str, per_g: float) -> None:
        self._name = name
        self._per_g = per_g
        self._gravity: Series | None = None

    def read(self, push: Push) -> Series | None:
        """In g."""
        before = self._gravity
        self._gravity = gravity = push.series.get(GRAVITY, before)
        if (series := push.series.get(self._name)) is None:
            return None
        values = series.values
        if self._name == LINEAR:
            if gravity is None:
                return None
            # The two are measured together, but a batch may end between them.
            values = (
                values + gravity.values[np.searchsorted(gravity.time_ns, series.time_ns, "right").clip(1) - 1]
            )
        return Series(series.time_ns, values / self._per_g)


def choose_accelerometer(pushes: list[Push]) -> Accelerometer | None:
    names = {name for push in pushes for name in push.series}
    if TOTAL in names:
        return Accelerometer(TOTAL, STANDARD_GRAVITY)
    if UNCALIBRATED in names:
        values = np.concatenate(
            [push.series[UNCALIBRATED].values for push in pushes if UNCALIBRATED in push.series]
        )
        in_g = np.mean(np.linalg.norm(values, axis=1) > 4) < 0.5
        return Accelerometer(UNCALIBRATED, 1.0 if in_g else STANDARD_GRAVITY)
    return Accelerometer(LINEAR, STANDARD_GRAVITY) if {LINEAR, GRAVITY} <= names else None

"""The lines that a wearable sends, one for each sample.

    G2,<counter_us>,<sensor>,<x>,<y>,<z>,<sensor>,<x>,<y>,<z>,...,<label>*<checksum>

Acceleration is in whole mg. A sensor that has no reading leaves its three fields empty, and so does an
unknown label. The checksum is the CRC-32 of everything before the star, in hexadecimal.

Format 1 starts with G1, names no sensors, and always has fields for the ankle, the thigh and the trunk.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress, groupby
from string import ascii_lowercase
from typing import ClassVar, Final, Self
from zlib import crc32

import numpy as np

from glocal.arrays import Floats, Ints
from glocal.errors import InputError
from glocal.signals.samples import UNKNOWN, Samples
from glocal.signals.sensors import V1_SENSORS, Sensors, check_sensors
from glocal.signals.tables import SensorTable

VERSION: Final = 2
MAX_LINE_BYTES: Final = 384
MAX_MG: Final = 999_999
COUNTER_WRAP_US: Final = 2**32
"""Where a microcontroller's 32-bit counter returns to 0. A wider counter may run on, to 16 digits."""

_EMPTY = -9_999_999
_AXES = rb"(?>,-?+\d{1,6}+,-?+\d{1,6}+,-?+\d{1,6}+|,,,)"
_NAME = rb",[a-z_]{1,12}+"
# Not anchored to the start of a line, so that a sound line survives noise before it.
_LINE = re.compile(
    rb"(G(?:2,\d{1,16}+(?:%b%b){1,8},[012]?|1,\d{1,16}+%b{3},[01]?))\*([0-9A-Fa-f]{1,8})\r?\n"
    % (_NAME, _AXES, _AXES)
)
_ANY_VERSION = re.compile(rb"(G(\d{1,3}),.*)\*([0-9A-Fa-f]{1,8})")
_NUMBERS = bytes.maketrans(b",", b" ")
_LETTERS = b"G_" + ascii_lowercase.encode()
_ALL_BUT_NAMES = b"G0123456789-"


@dataclass(frozen=True, eq=False)
class Readings(SensorTable):
    """What a live sensor sends: samples on its own counter, which may wrap or restart."""

    BY_SENSOR: ClassVar = {"accel_g": np.nan}

    counter_us: Ints
    accel_g: Floats
    label: Ints

    @classmethod
    def empty(cls) -> Self:
        return cls(np.empty(0, np.int64), np.empty((0, 0, 3), np.float32), np.empty(0, np.int8), sensors=())

    @classmethod
    def unlabelled(cls, sensor: str, counter_us: Ints, values: Floats, per_g: float = 1.0) -> Self:
        """From one sensor's (n, 3) values. One that no line could hold counts as missing."""
        with np.errstate(invalid="ignore"):  # a device's bytes can be a signalling NaN
            accel_g = np.where(np.abs(values) <= MAX_MG / 1000 * per_g, values / per_g, np.nan).astype(
                np.float32
            )
        return cls(counter_us, accel_g[:, None], np.full(len(accel_g), UNKNOWN, np.int8), sensors=(sensor,))


def encode(samples: Samples) -> bytes:
    """The lines for samples whose times are not negative."""
    counter_us = np.rint(samples.time_s * 1e6).astype(np.int64)
    return b"".join(
        encode_lines(Readings(counter_us, samples.accel_g, samples.label, sensors=samples.sensors))
    )


def encode_lines(readings: Readings) -> list[bytes]:
    if not len(readings):
        return []
    accel_mg = np.rint(readings.accel_g * 1000)
    sendable = (np.abs(accel_mg) <= MAX_MG).all(axis=2, keepdims=True)
    columns = [
        readings.counter_us,
        np.where(sendable, accel_mg, _EMPTY).astype(np.int64).reshape(len(readings), -1),
    ]
    form = b"G2,%d," + b"".join(sensor.encode() + b",%d,%d,%d," for sensor in readings.sensors)
    if (known := readings.label != UNKNOWN).any():
        columns.append(np.where(known, readings.label.astype(np.int64), _EMPTY))
        form += b"%d"
    fields = np.column_stack(columns)
    text = b"\n".join([form] * len(readings)) % tuple(fields.ravel().tolist())
    bodies = (text.replace(b"%d" % _EMPTY, b"") if fields.min() == _EMPTY else text).split(b"\n")
    return [b"%b*%08X\n" % (body, crc32(body)) for body in bodies]


def decode(data: bytes) -> Readings:
    """The sound lines among the data. All others are skipped."""
    bodies = [body for body, checksum in _LINE.findall(data) if crc32(body) == int(checksum, 16)]
    parts = []
    for layout, run in _runs_alike(bodies):
        try:
            parts.append(_decode_alike(b",".join([*run, b""]), _sensors_named(layout)))
        except InputError:
            continue
    return parts[0] if len(parts) == 1 else Readings.concatenate([Readings.empty(), *parts])


def _runs_alike(bodies: list[bytes]) -> Iterator[tuple[bytes, list[bytes]]]:
    """Consecutive lines with the same names and commas, which is nearly always all of them."""
    start = 0
    for layout, alike in groupby(b"\n".join([*bodies, b""]).translate(None, _ALL_BUT_NAMES).splitlines()):
        stop = start + len(list(alike))
        yield layout, bodies[start:stop]
        start = stop


@lru_cache(maxsize=16)
def _sensors_named(line: bytes) -> Sensors:
    return check_sensors(name[1:].decode() for name in re.findall(rb",[A-Za-z_][^,]*", line))


def _decode_alike(text: bytes, named: Sensors) -> Readings:
    """Lines that all name these sensors, or none if they are in format 1. A comma follows each."""
    sensors = named or V1_SENSORS
    # Twice, because neighbouring empty fields share a comma.
    text = text.replace(b",,", b",%d," % _EMPTY).replace(b",,", b",%d," % _EMPTY)
    fields = np.fromstring(text.translate(_NUMBERS, _LETTERS), np.int64, sep=" ")
    fields = fields.reshape(-1, 3 * len(sensors) + 3)[:, 1:]
    accel_mg = fields[:, 1:-1].reshape(-1, len(sensors), 3)
    accel_g, missing = (accel_mg / 1000).astype(np.float32), accel_mg == _EMPTY
    accel_g[missing] = np.nan
    if not named:  # format 1 cannot tell a sensor that has failed from one that is not worn
        worn = ~missing[:, :, 0].all(axis=0)
        accel_g, sensors = accel_g[:, worn], tuple(compress(sensors, worn))
    return Readings(
        fields[:, 0], accel_g, np.maximum(fields[:, -1], UNKNOWN).astype(np.int8), sensors=sensors
    )


def diagnose(line: bytes) -> str:
    """Why a line was skipped, and the remedy."""
    line = line[-MAX_LINE_BYTES:].strip()
    shown = ascii(line.decode("latin-1"))
    parts = _ANY_VERSION.fullmatch(line)
    if parts is None:
        return (
            f"{shown} is not a sensor line, which reads G2,...*CHECKSUM. Check the baud rate and the sketch. "
            "To send a recording, use `glocal-sim replay`."
        )
    body, version, checksum = parts.groups()
    if int(version) > VERSION:
        return f"{shown} is in line format {int(version)}, and this release reads {VERSION}. Upgrade Glocal."
    if crc32(body) != int(checksum, 16):
        return f"{shown} should have the checksum {crc32(body):08X}. Check the cable and the sketch."
    if int(version) == 1:
        fields = "G1, microseconds, nine accelerations in whole mg (empty for an absent sensor)"
    else:
        fields = "G2, microseconds, each sensor's name with its x, y and z in whole mg,"
        try:
            _sensors_named(body if body.isascii() else b"")
        except InputError as error:
            return f"In {shown}: {error}"
    return (
        f"{shown} does not have the fields of a sensor line: {fields} and a label (0, 1 or empty). "
        "Correct the sketch."
    )


class LineReader:
    """Decodes a stream that arrives in pieces of any size, in bounded memory."""

    def __init__(self) -> None:
        self.lines = 0
        self.garbled = 0
        self.problem: str | None = None
        """What is wrong with the newest data, if none of it is a sound line."""
        self._unfinished = b""

    def push(self, data: bytes) -> Readings:
        whole, newline, rest = (self._unfinished + data).rpartition(b"\n")
        self._unfinished = rest[-MAX_LINE_BYTES:]
        readings = decode(whole + newline)
        self.lines += len(readings)
        self.garbled += whole.count(b"\n") + len(newline) - len(readings)
        if len(readings):
            self.problem = None
        elif whole.strip():
            self.problem = diagnose(whole.rstrip().rpartition(b"\n")[2])
        elif len(rest) > MAX_LINE_BYTES:
            self.problem = diagnose(rest)
        return readings

"""The lines that a wearable sends, one for each sample.

    G1,<counter_us>,<ankle x,y,z>,<thigh x,y,z>,<trunk x,y,z>,<label>*<checksum>

Acceleration is in whole mg. A sensor that is absent leaves its three fields empty, and so does an unknown
label. The checksum is the CRC-32 of everything before the star, in hexadecimal.
"""

import re
from dataclasses import dataclass
from typing import Final
from zlib import crc32

import msgspec
import numpy as np

from glocal.arrays import Floats, Ints, Table
from glocal.signals.samples import UNKNOWN, Samples
from glocal.signals.sensors import V1_SENSORS

VERSION: Final = 1
MAX_LINE_BYTES: Final = 128
MAX_MG: Final = 999_999
COUNTER_WRAP_US: Final = 2**32
"""Where a microcontroller's 32-bit counter returns to 0. A wider counter may run on, to 16 digits."""

_FIELDS = 1 + 3 * len(V1_SENSORS) + 1
_EMPTY = -9_999_999
_PREFIX = b"G%d," % VERSION
_SENSOR = rb"(?:,,,|,-?\d{1,6},-?\d{1,6},-?\d{1,6})"
# Not anchored to the start of a line, so that a sound line survives noise before it.
_LINE = re.compile(rb"(%b\d{1,16}%b,[01]?)\*([0-9A-Fa-f]{1,8})\r?\n" % (_PREFIX, _SENSOR * len(V1_SENSORS)))
_ANY_VERSION = re.compile(rb"(G(\d{1,3}),.*)\*([0-9A-Fa-f]{1,8})")


@dataclass(frozen=True, eq=False)
class Readings(Table):
    """What lines hold: samples on the sender's counter, which may wrap or restart."""

    counter_us: Ints
    accel_g: Floats
    label: Ints


def readings_of(samples: Samples) -> Readings:
    return Readings(np.rint(samples.time_s * 1e6).astype(np.int64), samples.accel_g, samples.label)


def encode(samples: Samples) -> bytes:
    """The lines for samples whose times are not negative."""
    return b"".join(encode_lines(readings_of(samples)))


def encode_lines(readings: Readings) -> list[bytes]:
    if not len(readings):
        return []
    accel_mg = np.rint(readings.accel_g * 1000)
    sendable = (np.abs(accel_mg) <= MAX_MG).all(axis=2, keepdims=True)
    fields = np.empty((len(readings), _FIELDS), np.int64)
    fields[:, 0] = readings.counter_us
    fields[:, 1:-1] = np.where(sendable, accel_mg, _EMPTY).reshape(len(readings), -1)
    fields[:, -1] = np.where(readings.label == UNKNOWN, _EMPTY, readings.label.astype(np.int64))
    # A JSON array of rows is already commas and integers, and is written faster than any format string.
    rows = msgspec.json.encode(fields.tolist())[2:-2].replace(b"%d" % _EMPTY, b"")
    bodies = (_PREFIX + rows.replace(b"],[", b"\n" + _PREFIX)).split(b"\n")
    return [b"%b*%08X\n" % (body, crc32(body)) for body in bodies]


def decode(data: bytes) -> Readings:
    """The sound lines among the data. All others are skipped."""
    bodies = [body for body, checksum in _LINE.findall(data) if crc32(body) == int(checksum, 16)]
    text = b",".join([*bodies, b""]).replace(_PREFIX, b"")
    # Twice, because neighbouring empty fields share a comma.
    text = text.replace(b",,", b",%d," % _EMPTY).replace(b",,", b",%d," % _EMPTY)
    fields = np.fromstring(text[:-1], np.int64, sep=",").reshape(-1, _FIELDS)
    accel_mg, label = fields[:, 1:-1].reshape(-1, len(V1_SENSORS), 3), fields[:, -1]
    return Readings(
        counter_us=fields[:, 0],
        accel_g=np.where(accel_mg == _EMPTY, np.nan, accel_mg / 1000).astype(np.float32),
        label=np.where(label == _EMPTY, UNKNOWN, label).astype(np.int8),
    )


def diagnose(line: bytes) -> str:
    """Why a line was skipped, and the remedy."""
    line = line[-MAX_LINE_BYTES:].strip()
    shown = ascii(line.decode("latin-1"))
    parts = _ANY_VERSION.fullmatch(line)
    if parts is None:
        return (
            f"{shown} is not a sensor line, which reads G1,...*CHECKSUM. Check the baud rate and the sketch. "
            "To send a recording, use `glocal-sim replay`."
        )
    body, version, checksum = parts.groups()
    if int(version) > VERSION:
        return f"{shown} is in line format {int(version)}, and this release reads {VERSION}. Upgrade Glocal."
    if crc32(body) != int(checksum, 16):
        return f"{shown} should have the checksum {crc32(body):08X}. Check the cable and the sketch."
    return (
        f"{shown} does not have the fields of a sensor line: G1, microseconds, nine accelerations "
        "in whole mg (empty for an absent sensor) and a label (0, 1 or empty). Correct the sketch."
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

"""ActiGraph's .gt3x, as github.com/actigraph/GT3X-File-Format specifies it.

The device writes one record for each second that it is awake, so its idle sleep is a gap. No library serves:
actfast passes over the records of the GT9X Link, and pygt3x cannot be installed on Python 3.13.
"""

import logging
import struct
import zipfile
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import islice
from typing import IO

import numpy as np

from glocal.arrays import Ints
from glocal.errors import InputError
from glocal.recordings.formats import read_as, unpacked
from glocal.recordings.source import Source
from glocal.recordings.table import Column, Table, array_table
from glocal.recordings.times import stated_zone_s

log = logging.getLogger(__name__)

SUFFIXES = (".gt3x",)

ACTIVITY, ACTIVITY2 = 0x00, 0x1A
SECONDS_AT_ONCE = 600

MAX_IDLE_BYTES = 1 << 26
"""Read without meeting a sample. A month asleep leaves under 2 MB of other records."""

_KIND = "an ActiGraph file"
_HEADER = struct.Struct("<BBIH")
"""A separator, the record's type, local Unix seconds, and the size of what follows."""

_SEPARATOR = 0x1E
_PER_G_BY_SERIAL = {"NEO": 341.0, "CLE": 341.0, "MOS": 256.0}
"""For devices that do not state their scale."""


def open_tables(source: Source) -> list[Table]:
    with read_as(source, _KIND), zipfile.ZipFile(unpacked(source)) as archive:
        if "activity.bin" in archive.namelist():
            raise InputError(
                f"{source} is in the format of firmware before 3.0. Export it as raw CSV in ActiLife."
            )
        notes = archive.open("info.txt").read(1 << 16).decode("utf-8-sig", errors="replace")
        info = {
            key.strip(): value.strip()
            for key, _, value in (line.partition(":") for line in notes.splitlines())
        }
        stated = info.get("Acceleration Scale", "").replace(",", ".")
        per_g = float(stated or _PER_G_BY_SERIAL[info["Serial Number"][:3]])
        load = partial(_load, source, int(info["Sample Rate"]), per_g)
    names = ("time", "x (g)", "y (g)", "z (g)")
    return [
        array_table(source, len(names), load, names=names, format="ActiGraph", zone_s=stated_zone_s(notes))
    ]


def _load(
    source: Source, rate_hz: int, per_g: float, indices: list[int], start: int
) -> Iterator[tuple[int, Sequence[Column]]]:
    first = 0
    with read_as(source, _KIND), zipfile.ZipFile(source.path) as archive, archive.open("log.bin") as stream:
        seconds = _seconds(source, stream)
        while block := list(islice(seconds, SECONDS_AT_ONCE)):
            lengths = [len(counts) for _, counts in block]
            within = np.arange(sum(lengths)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
            time_ns = np.repeat([second * 10**9 for second, _ in block], lengths) + within * 10**9 // rate_hz
            columns = [time_ns.astype("M8[ns]"), *(np.concatenate([counts for _, counts in block]) / per_g).T]
            yield first, [columns[at] for at in indices]
            first += len(time_ns)


def _seconds(source: Source, stream: IO[bytes]) -> Iterator[tuple[int, Ints]]:
    """Each second's time, and its (n, 3) counts."""
    sampled_at = 0
    while header := stream.read(_HEADER.size):
        if stream.tell() - sampled_at > MAX_IDLE_BYTES:
            raise ValueError(f"over {MAX_IDLE_BYTES >> 20} MB hold no sample")
        # Zeros may stand between records.
        if not any(header):
            stream.read(len(ahead := stream.peek(1 << 16)) - len(ahead.lstrip(b"\0")))  # type: ignore[attr-defined]
            continue
        header = header.lstrip(b"\0")
        header += stream.read(_HEADER.size - len(header))
        if len(header) < _HEADER.size:
            return
        separator, kind, second, size = _HEADER.unpack(header)
        if separator != _SEPARATOR:
            raise ValueError(f"no record begins at byte {stream.tell() - _HEADER.size}")
        body = stream.read(size + 1)
        # A record of one byte marks a cable being plugged in.
        if kind not in (ACTIVITY, ACTIVITY2) or size < 5:
            continue
        if len(body) <= size or np.bitwise_xor.reduce(np.frombuffer(header + body, np.uint8)) != 0xFF:
            _warn_of_damage(source)
            continue
        sampled_at = stream.tell()
        yield (
            second,
            _twelve_bit(body[:-1])
            if kind == ACTIVITY
            else np.frombuffer(body, "<i2", size // 6 * 3).reshape(-1, 3),
        )


def _twelve_bit(payload: bytes) -> Ints:
    """Values of three nibbles in two's complement, in the order y, x, z."""
    octets = np.frombuffer(payload, np.uint8).astype(np.int16)
    nibbles = np.column_stack([octets >> 4, octets & 15]).ravel()
    values = nibbles[: len(nibbles) // 9 * 9].reshape(-1, 3, 3) @ np.array([256, 16, 1], np.int16)
    return np.asarray((values ^ 2048) - 2048)[:, [1, 0, 2]]


@cache
def _warn_of_damage(source: Source) -> None:
    log.warning("%s: left out seconds that are damaged.", source)

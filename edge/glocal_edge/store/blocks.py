"""Samples as compact blocks. Packing loses nothing, so the store gives the same features as the source."""

import struct
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Final, Literal, Self, TypeAlias, TypeVar

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from glocal.arrays import Floats, Ints
from glocal.signals.intervals import Intervals
from glocal.signals.samples import RATE_HZ, UNKNOWN, Samples
from glocal.signals.sensors import V1_SENSORS, Sensors

BLOCK_S: Final = 60
STEP_S: Final = 1 / RATE_HZ
TOLERANCE_S: Final = 1e-5
"""Times this close are equal: far above a float64's rounding, and far below a step."""

MAX_TIME_S: Final = 1e10
"""Past this (the year 2286 in Unix seconds) a float64's rounding nears `TOLERANCE_S`."""

Quantity: TypeAlias = Literal["acceleration_g"]
QUANTITY: Final[Quantity] = "acceleration_g"
"""Named in each block, so that a gyroscope's can be stored beside them."""

T = TypeVar("T")

_MAGIC = b"G2"
_HEADER_BYTES = len(_MAGIC) + 4
_BLOCK = BLOCK_S * RATE_HZ
_MISSING_MG = np.iinfo(np.int16).min
_MG_PER_G = np.float32(1000)


@dataclass(frozen=True)
class Block:
    """Up to a minute of samples, or of decisions, with no gap."""

    start_s: float
    end_s: float
    """One step after the last sample, or the time of the last decision."""

    data: bytes
    """b"G2", a CRC-32 of the two times and the content, then the content as MessagePack."""

    @classmethod
    def of(cls, start_s: float, end_s: float, content: tuple[object, ...]) -> Self:
        encoded = msgspec.msgpack.encode(content)
        return cls(start_s, end_s, _header(start_s, end_s, encoded) + encoded)

    @property
    def is_format_1(self) -> bool:
        """Its only check is that of its zlib stream."""
        return bool(self.data) and not self.data.startswith(_MAGIC)

    def content(self, kind: type[T]) -> T:
        header, encoded = self.data[:_HEADER_BYTES], self.data[_HEADER_BYTES:]
        if header != _header(self.start_s, self.end_s, encoded):
            raise ValueError("The checksum does not match.")
        return msgspec.msgpack.decode(encoded, type=kind)


def _header(start_s: float, end_s: float, encoded: bytes) -> bytes:
    # SQLite gives -0.0 back as 0.0, and so does adding 0.
    return _MAGIC + struct.pack(
        "<I", zlib.crc32(encoded, zlib.crc32(struct.pack("<2d", start_s + 0, end_s + 0)))
    )


def whole_blocks(chunks: Iterable[Samples]) -> Iterator[Samples]:
    """The same samples, cut at every gap and after every minute."""
    rest = Samples.empty()
    for chunk in chunks:
        samples = Samples.concatenate([rest, chunk])
        gaps = np.flatnonzero(np.abs(np.diff(samples.time_s) - STEP_S) > TOLERANCE_S) + 1
        starts = [
            start
            for first, stop in pairwise([0, *gaps, len(samples)])
            for start in range(first, stop, _BLOCK)
        ]
        yield from (samples[start:stop] for start, stop in pairwise(starts))
        rest = samples[starts[-1] :] if starts else rest
    if len(rest):
        yield rest


def labels_of(samples: Samples) -> Intervals:
    """Those of one of `whole_blocks`. The last reaches to the block's end, where the next block's begin."""
    labels = Intervals.from_samples(samples)
    last_s = samples.time_s[-1]
    return replace(labels, end_s=np.where(labels.end_s > last_s, last_s + STEP_S, labels.end_s))


def rounded_to_mg(samples: Samples) -> Samples:
    """Halves the size of a block. The error is a hundredth of the features' noise floor in power."""
    return replace(samples, accel_g=np.rint(samples.accel_g * _MG_PER_G) / _MG_PER_G)


def pack(samples: Samples) -> Block:
    """One of `whole_blocks`, as steps in whole milli-g where that is exact, and as float32 otherwise."""
    accel_g = samples.accel_g.reshape(len(samples), -1).T.astype("<f4", order="C")
    accel_mg = np.nan_to_num(np.rint(accel_g.clip(-32, 32) * _MG_PER_G), nan=_MISSING_MG).astype("<i2")
    exact = np.array_equal(_in_g(accel_mg), accel_g, equal_nan=True)
    values = np.diff(accel_mg, prepend=np.int16(0)) if exact else accel_g
    # High bytes change slowly and low bytes are noise, so they compress better apart.
    planes = values.view(np.uint8).reshape(-1, values.itemsize).T
    packer = zlib.compressobj(strategy=zlib.Z_RLE)
    content = (QUANTITY, samples.sensors, values.itemsize, packer.compress(planes.tobytes()) + packer.flush())
    return Block.of(float(samples.time_s[0]), float(samples.time_s[-1] + STEP_S), content)


def unpack(block: Block) -> Samples:
    """The samples, with no labels. Raises `ValueError` or `zlib.error` if the block is damaged."""
    if block.is_format_1:
        sensors, width, packed = V1_SENSORS, block.data[0], block.data[1:]
    else:
        _, sensors, width, packed = block.content(tuple[Quantity, Sensors, int, bytes])
    count = round((block.end_s - block.start_s) * RATE_HZ)
    planes = np.frombuffer(zlib.decompress(packed), np.uint8).reshape(width, 3 * len(sensors), count)
    values = np.stack(list(planes), axis=-1).view("<i2" if width == 2 else "<f4")[..., 0]
    accel_g = _in_g(values.cumsum(axis=1, dtype=np.int16)) if width == 2 else values
    accel_g = np.ascontiguousarray(accel_g.T).reshape(count, len(sensors), 3)
    time_s = block.start_s + np.arange(count) * STEP_S
    samples = Samples(time_s, accel_g, np.full(count, UNKNOWN, np.int8), sensors=sensors)
    if block.is_format_1:  # it filled the slots of absent sensors with NaN
        return samples.with_sensors(sensors_where(sensors, ~np.isnan(accel_g).all(axis=(0, 2))))
    return samples


def sensors_where(sensors: Sensors, chosen: ArrayLike) -> Sensors:
    return tuple(sensors[place] for place in np.flatnonzero(chosen))


def _in_g(accel_mg: Ints) -> Floats:
    accel_g: Floats = accel_mg / _MG_PER_G
    accel_g[accel_mg == _MISSING_MG] = np.nan
    return accel_g

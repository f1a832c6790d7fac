"""Samples as compact blocks. Packing loses nothing, so the store gives the same features as the source."""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Final

import numpy as np

from glocal.arrays import Floats, Ints
from glocal.recordings.intervals import Intervals
from glocal.signals.samples import RATE_HZ, Samples
from glocal.signals.sensors import V1_SENSORS

BLOCK_S: Final = 60
STEP_S: Final = 1 / RATE_HZ
TOLERANCE_S: Final = 1e-5
"""Far above the rounding of a float64 time, and far below a step."""

_BLOCK = BLOCK_S * RATE_HZ
_MISSING_MG = np.iinfo(np.int16).min
_MG_PER_G = np.float32(1000)


@dataclass(frozen=True)
class Block:
    """Up to a minute of samples with no gap."""

    start_s: float
    end_s: float
    """One step after the last sample."""

    data: bytes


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
    data = bytes([values.itemsize]) + packer.compress(planes.tobytes()) + packer.flush()
    return Block(float(samples.time_s[0]), float(samples.time_s[-1] + STEP_S), data)


def unpack(block: Block) -> tuple[Floats, Floats]:
    """The times (n,) and the acceleration in g (n, 3, 3)."""
    width = block.data[0]
    planes = np.frombuffer(zlib.decompress(block.data[1:]), np.uint8).reshape(width, -1)
    values = (
        np.stack(list(planes), axis=1).view("<i2" if width == 2 else "<f4").reshape(3 * len(V1_SENSORS), -1)
    )
    accel_g = _in_g(values.cumsum(axis=1, dtype=np.int16)) if width == 2 else values
    time_s = block.start_s + np.arange(accel_g.shape[1]) * STEP_S
    return time_s, np.ascontiguousarray(accel_g.T).reshape(-1, len(V1_SENSORS), 3)


def _in_g(accel_mg: Ints) -> Floats:
    accel_g: Floats = accel_mg / _MG_PER_G
    accel_g[accel_mg == _MISSING_MG] = np.nan
    return accel_g

"""A contribution as bytes: what a gateway queues, sends and has acknowledged, and what the hub stores."""

import zlib
from typing import Final

import numpy as np
from msgspec.structs import replace

from glocal.errors import InputError
from glocal.methods import Method
from glocal.methods.contribution import Contribution
from glocal.signals.samples import EVERYDAY, FREEZE, NO_FREEZE
from glocal.signals.sensors import check_sensors
from glocal.wire.messages import Vectors, decode, encode

_COUNT: Final = np.dtype("<u4")


def pack_contribution(contribution: Contribution, method: Method) -> bytes:
    working = contribution.working
    vectors = Vectors(
        feature_set=method.feature_set,
        working=np.packbits(working, axis=1, bitorder="little").tobytes(),
        label=contribution.label.astype(np.uint8).tobytes(),
        count=contribution.count.astype(_COUNT).tobytes(),
        features=contribution.features[working].astype(_feature_type(method)).tobytes(),
        sensors=contribution.sensors,
    )
    return encode(replace(vectors, checksum=_checksum(vectors)))


def unpack_contribution(data: bytes, method: Method) -> Contribution:
    """Read a contribution, refusing any that `method` could not have made."""
    vectors = decode(data, Vectors)
    if vectors.checksum not in (None, _checksum(vectors)):
        raise InputError("The upload was damaged on the gateway. Run `glocal-edge doctor` there.")
    if vectors.feature_set != method.feature_set:
        raise InputError(
            f"The upload has {vectors.feature_set} features, and the hub trains on {method.feature_set}. "
            f"Use --method {method.name} and the hub's release of Glocal."
        )
    sensors, rows = check_sensors(vectors.sensors), len(vectors.label)
    _require(rows <= method.max_vectors, f"has {rows} vectors, and the limit is {method.max_vectors}")
    _require(
        len(vectors.working) == rows and len(vectors.count) == rows * _COUNT.itemsize,
        "has columns of different lengths",
    )
    _require(set(vectors.label) <= {NO_FREEZE, FREEZE, EVERYDAY}, "has an unknown label")
    _require(
        all(0 < mask < 2 ** len(sensors) for mask in set(vectors.working)),
        "has a vector with no sensor, or with an unknown one",
    )
    count = np.frombuffer(vectors.count, _COUNT).astype(np.int64)
    _require(
        count.min(initial=method.min_count) >= method.min_count,
        f"has a vector that stands for fewer than {method.min_count} windows",
    )

    masks = np.frombuffer(vectors.working, np.uint8)[:, None]
    working = np.unpackbits(masks, axis=1, count=len(sensors), bitorder="little").astype(bool)
    expected = np.count_nonzero(working) * method.features_per_sensor * _feature_type(method).itemsize
    _require(len(vectors.features) == expected, f"has {len(vectors.features)} feature bytes, not {expected}")
    values = np.frombuffer(vectors.features, _feature_type(method))
    _require(bool(np.isfinite(values).all()), "has a feature that is not finite")
    values = values.astype(np.float32)
    low, high = method.feature_range
    _require(
        bool(((low <= values) & (values <= high)).all()),
        f"has a feature outside {low:g} to {high:g}, as a wrong unit would give",
    )
    features = np.zeros((rows, len(sensors), method.features_per_sensor), np.float32)
    features[working] = values.reshape(-1, method.features_per_sensor)
    return Contribution(features, working, np.frombuffer(vectors.label, np.int8), count, sensors=sensors)


def _checksum(vectors: Vectors) -> int:
    names = " ".join((vectors.feature_set, *vectors.sensors)).encode()
    return zlib.crc32(b"".join((names, vectors.working, vectors.label, vectors.count, vectors.features)))


def _feature_type(method: Method) -> np.dtype[np.floating]:
    return np.dtype(method.wire_dtype).newbyteorder("<")


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise InputError(f"The upload {fault}. Check the gateway's recordings and software.")

"""The model in NumPy.

One model serves every set of working sensors. It is made of *heads*, each an LS-SVM on some of the sensors,
and a window's score is the mean of the heads that its working sensors can feed.
"""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Final, Self

import numpy as np

from glocal.arrays import Bools, Floats
from glocal.features.windows import Windows
from glocal.lssvm.kernels import Machine
from glocal.methods import Method, method_of
from glocal.models.scorer import CueRule, ModelInfo
from glocal.models.storage import pack, unpack
from glocal.samples import SENSOR_BITS, SENSORS

SENSOR_SETS: Final[Bools] = (np.arange(1 << len(SENSORS))[:, None] & SENSOR_BITS) > 0
"""Row `working @ SENSOR_BITS` of this table is `working`."""


@dataclass(frozen=True, eq=False)
class Head:
    sensors: tuple[int, ...]
    """Places in `SENSORS`."""

    shift: Floats
    scale: Floats
    machine: Machine
    """It takes `(features - shift) * scale`. Its centres are float16 numbers."""

    def score(self, features: Floats) -> Floats:
        """From the features of this head's sensors, side by side."""
        return self.machine.decide((features - self.shift) * self.scale)


def columns_of(features: Floats, sensors: tuple[int, ...]) -> Floats:
    """The features (n, 3, k) of some sensors, side by side."""
    return features[:, sensors].reshape(len(features), len(sensors) * features.shape[2])


def mixing(heads: list[tuple[int, ...]]) -> Floats:
    """The weight of each head for each of `SENSOR_SETS`: equal among the widest that the set can feed."""
    width = np.column_stack([SENSOR_SETS[:, sensors].all(axis=1) * len(sensors) for sensors in heads])
    used = (width > 0) & (width == width.max(axis=1, keepdims=True))
    return np.asarray(used / used.sum(axis=1, keepdims=True).clip(min=1), np.float32)


@dataclass(frozen=True, eq=False)
class Heads:
    members: tuple[Head, ...]

    @cached_property
    def mix(self) -> Floats:
        return mixing([head.sensors for head in self.members])

    def score(self, windows: Windows) -> Floats:
        """0 where no head can be fed."""
        scores = [head.score(columns_of(windows.features, head.sensors)) for head in self.members]
        return np.asarray((self.mix[windows.working @ SENSOR_BITS].T * scores).sum(axis=0), np.float32)


@dataclass(frozen=True, eq=False)
class Model:
    feature_set: str
    heads: Heads
    thresholds: Floats
    """Taken off the score, for each of `SENSOR_SETS`. NaN for a set that feeds no head."""

    cue: CueRule

    @cached_property
    def info(self) -> ModelInfo:
        version = hashlib.sha256(self.to_bytes()).hexdigest()[:12]
        sensors = sorted({sensor for head in self.heads.members for sensor in head.sensors})
        return ModelInfo(version, self.feature_set, tuple(SENSORS[sensor] for sensor in sensors), self.cue)

    @property
    def method(self) -> Method:
        return method_of(self.feature_set)

    def score(self, windows: Windows) -> Floats:
        return self.heads.score(windows) - self.thresholds[windows.working @ SENSOR_BITS]

    def to_bytes(self) -> bytes:
        return pack(self)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return unpack(data, cls)

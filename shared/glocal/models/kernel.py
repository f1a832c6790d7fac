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
from glocal.lssvm.kernels import Machine, chunks
from glocal.methods import Method, method_of
from glocal.models.scorer import CueRule, ModelInfo
from glocal.models.storage import pack, unpack
from glocal.signals.samples import SENSOR_BITS
from glocal.signals.sensors import V1_SENSORS

SENSOR_SETS: Final[Bools] = (np.arange(1 << len(V1_SENSORS))[:, None] & SENSOR_BITS) > 0
"""Row `working @ SENSOR_BITS` of this table is `working`."""


@dataclass(frozen=True, eq=False)
class Head:
    sensors: tuple[int, ...]
    """Places in `V1_SENSORS`."""

    shift: Floats
    scale: Floats
    machine: Machine
    """It takes `(features - shift) * scale`, its sensors side by side. Its centres are float16 numbers."""

    def centres_as_features(self) -> Floats:
        """(centres, 3, k), as windows hold them: 0 for the other sensors."""
        own = self.machine.centres / self.scale.astype(np.float64) + self.shift
        features = np.zeros((len(own), len(V1_SENSORS), len(self.shift) // len(self.sensors)))
        features[:, self.sensors] = own.reshape(len(own), len(self.sensors), -1)
        return features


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
        by_square, by_feature, constant, alpha, bias = self._side_by_side
        sets = windows.working @ SENSOR_BITS
        scores = bias[sets]
        for rows in chunks(len(sets), len(constant)):
            x = windows.features[rows].reshape(-1, len(by_feature)).astype(np.float64)
            scores[rows] += np.vecdot(
                np.exp((x * x) @ by_square + x @ by_feature + constant), alpha[sets[rows]]
            )
        return scores

    @cached_property
    def _side_by_side(self) -> tuple[Floats, ...]:
        """Every centre's exponent as a polynomial in the features, and each set's alpha and bias.

        One window through each head in turn costs three times as much, and a gateway does that all day.
        """
        weights, centres = [], []
        for head in self.members:
            centre = head.centres_as_features()
            weight = np.zeros_like(centre)
            by_column = head.machine.kernel.gamma * head.scale.astype(np.float64) ** 2
            weight[:, head.sensors] = by_column.reshape(len(head.sensors), -1)
            weights.append(weight.reshape(len(centre), -1))
            centres.append(centre.reshape(len(centre), -1))
        w, c = np.concatenate(weights).T, np.concatenate(centres).T
        machines = [head.machine for head in self.members]
        alpha = np.hstack([np.outer(mix, one.alpha) for mix, one in zip(self.mix.T, machines, strict=True)])
        bias = (self.mix @ [one.bias for one in machines]).astype(np.float32)
        return -w, 2 * w * c, -(w * c * c).sum(axis=0), alpha, bias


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
        return ModelInfo(version, self.feature_set, tuple(V1_SENSORS[sensor] for sensor in sensors), self.cue)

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

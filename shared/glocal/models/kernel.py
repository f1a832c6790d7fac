"""The model in NumPy.

One model serves every set of working sensors. It has a *head* for each set that it had data for: an LS-SVM
that sees only those sensors. The heads share their centres, and a window's score is a weighted mean of the
heads whose sensors all work.
"""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Final, Self

import numpy as np

from glocal.arrays import Bools, Floats, Ints
from glocal.features.windows import Windows
from glocal.lssvm.kernels import chunks
from glocal.methods import Method, method_of
from glocal.models.scorer import CueRule, ModelInfo
from glocal.models.storage import pack, unpack
from glocal.samples import SENSORS

SENSOR_BITS: Final = 1 << np.arange(len(SENSORS))
SENSOR_SETS: Final[Bools] = (np.arange(1 << len(SENSORS))[:, None] & SENSOR_BITS) > 0
"""Row `working @ SENSOR_BITS` of this table is `working`."""


@dataclass(frozen=True, eq=False)
class Heads:
    """For s sensors, k features a sensor, m centres and h heads."""

    sensors: Ints
    """(s,) the places in `SENSORS` of the sensors that any head sees."""
    shift: Floats
    scale: Floats
    """(s, k) each: `(features - shift) * scale` is in the unit of the centres."""
    centres: Ints
    """(m, s, k) int8."""
    gamma: Floats
    """(s, h) each head's RBF width, and 0 for the sensors that it does not see."""
    alpha: Floats
    """(m, h)"""
    mix: Floats
    """(8, h) the weight of each head, for each of `SENSOR_SETS`."""
    bias: Floats
    """(8,) for each of `SENSOR_SETS`; NaN for one that no head serves."""

    def score(self, features: Floats, working: Bools) -> Floats:
        centres = self.centres.transpose(1, 2, 0).astype(np.float32)
        norms = np.square(centres).sum(axis=1, keepdims=True)
        sets = working @ SENSOR_BITS
        scores = self.bias[sets]
        for rows in chunks(len(features), self.alpha.size):
            x = ((features[rows, self.sensors] - self.shift) * self.scale).transpose(1, 0, 2)
            distances = np.square(x).sum(axis=2, keepdims=True) + norms - 2 * x @ centres
            kernel = np.exp(np.tensordot(-self.gamma, distances, axes=(0, 0)))
            scores[rows] += np.einsum("hnm,mh,nh->n", kernel, self.alpha, self.mix[sets[rows]])
        return scores


@dataclass(frozen=True, eq=False)
class Model:
    feature_set: str
    heads: Heads
    cue: CueRule

    @cached_property
    def info(self) -> ModelInfo:
        version = hashlib.sha256(self.to_bytes()).hexdigest()[:12]
        return ModelInfo(version, self.feature_set, tuple(SENSORS[i] for i in self.heads.sensors), self.cue)

    @property
    def method(self) -> Method:
        return method_of(self.feature_set)

    def score(self, windows: Windows) -> Floats:
        return self.heads.score(windows.features, windows.working)

    def to_bytes(self) -> bytes:
        return pack((self.feature_set, self.heads, self.cue))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls(*unpack(data, tuple[str, Heads, CueRule]))

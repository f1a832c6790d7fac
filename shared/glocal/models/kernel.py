"""The one description of a model. Its scoring is on the array API: NumPy runs it, and ONNX is traced from it.

One model serves every set of working sensors. It is made of *heads*, each an LS-SVM on one place or more,
and a window's score is the mean of the heads that its working sensors can feed. Beside each, an
*everyday head* tells freezes from the rest of life.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from glocal.arrays import Bools, Floats, Ints, constant, namespace
from glocal.features.windows import Windows
from glocal.lssvm.kernels import Machine, rbf
from glocal.models.scorer import MODEL_FORMAT, CueRule, GateRule, ModelInfo
from glocal.models.sides import mean_over_sides
from glocal.models.storage import pack, unpack, version_of
from glocal.signals.sensors import V1_SENSORS, in_order

if TYPE_CHECKING:
    from glocal.methods import Method


@dataclass(frozen=True, eq=False)
class Head:
    places: tuple[str, ...]
    shift: Floats
    scale: Floats
    machine: Machine
    """It takes `(features - shift) * scale`, its places side by side. Its centres are float16 numbers."""

    def score(self, x: Floats) -> Floats:
        """(n, 1), from the features of its places side by side."""
        # A matrix product with one column would round differently in a batch and in a live stream.
        terms = self._kernel(x) * constant(self.machine.alpha, x)
        scores: Floats = namespace(x).sum(terms, axis=1, keepdims=True) + float(self.machine.bias)
        return scores

    def outputs(self, x: Floats) -> Floats:
        """(n, outputs), for a machine that has several."""
        outputs: Floats = self._kernel(x) @ constant(self.machine.alpha, x) + constant(self.machine.bias, x)
        return outputs

    def _kernel(self, x: Floats) -> Floats:
        x = x - constant(self.shift, x)
        if (self.scale != 1).any():
            x = x * constant(self.scale, x)
        return rbf(x, self.machine.centres, self.machine.kernel.gamma)

    @property
    def centres(self) -> Floats:
        """As features: (centres, places, k)."""
        centres: Floats = self.machine.centres / self.scale.astype(np.float64) + self.shift
        return centres.reshape(len(centres), len(self.places), -1)


@dataclass(frozen=True, eq=False)
class Heads:
    members: tuple[Head, ...]

    @cached_property
    def places(self) -> tuple[str, ...]:
        return in_order(place for head in self.members for place in head.places)

    @cached_property
    def sets(self) -> Bools:
        """Every set of these places. Row `set_numbers(working)` is `working`."""
        return (np.arange(2 ** len(self.places))[:, None] & 2 ** np.arange(len(self.places))) > 0

    @cached_property
    def mix(self) -> Floats:
        """The weight of each head for each of `sets`: equal among the widest that the set can feed."""
        needs = np.array([np.isin(self.places, head.places) for head in self.members])
        width = (self.sets[:, None] >= needs).all(axis=2) * needs.sum(axis=1)
        used = (width > 0) & (width == width.max(axis=1, keepdims=True))
        return np.asarray(used / used.sum(axis=1, keepdims=True).clip(min=1), np.float32)

    def set_numbers(self, working: Bools) -> Ints:
        xp = namespace(working)
        bits = xp.asarray(2 ** np.arange(len(self.places)), dtype=xp.int64)
        numbers: Ints = xp.sum(xp.astype(working, xp.int64) * bits, axis=1)
        return numbers

    def score(self, windows: Windows) -> Floats:
        """0 where no head can be fed."""
        return mean_over_sides(self.score_places, windows, self.places)

    def score_places(self, features: Floats, working: Bools) -> Floats:
        xp = namespace(features)
        inputs, mix = self.inputs(features, working)
        scores = [head.score(x) for head, x in zip(self.members, inputs, strict=True)]
        mixed: Floats = xp.sum(xp.concat(scores, axis=1) * mix, axis=1)
        return mixed

    def inputs(self, features: Floats, working: Bools) -> tuple[list[Floats], Floats]:
        """The features that each head takes, and the heads' weights (n, heads)."""
        xp = namespace(features)
        features = xp.where(xp.expand_dims(working, axis=2), features, 0.0)
        if xp is np:  # large coefficients of opposite sign cancel
            features = features.astype(np.float64)
        by_place = {place: features[:, column, :] for column, place in enumerate(self.places)}
        inputs = [xp.concat([by_place[place] for place in head.places], axis=1) for head in self.members]
        return inputs, xp.take(constant(self.mix, features), self.set_numbers(working), axis=0)

    @classmethod
    def from_v1(cls, stored: "V1Heads") -> "Heads":
        return cls(
            tuple(
                Head(tuple(V1_SENSORS[slot] for slot in head.sensors), head.shift, head.scale, head.machine)
                for head in stored.members
            )
        )


@dataclass(frozen=True, eq=False)
class Everyday:
    """A model's knowledge of everyday life."""

    heads: tuple[Head, ...]
    """One beside each of the model's heads. Its outputs are likeness to a freeze, and stepping."""

    gate: GateRule


@dataclass(frozen=True, eq=False)
class Model:
    feature_set: str
    heads: Heads
    thresholds: Floats
    """Taken off the score, for each of the heads' `sets`. NaN for a set that feeds no head."""

    cue: CueRule
    v1_version: str | None = None
    """The version of a model that was stored in format 1, by which its correction knows it."""

    everyday: Everyday | None = None

    @cached_property
    def info(self) -> ModelInfo:
        version, format_ = (self.v1_version, 1) if self.v1_version else (version_of(pack(self)), MODEL_FORMAT)
        gate = self.everyday.gate if self.everyday else None
        return ModelInfo(version, self.feature_set, self.heads.places, self.cue, format_, gate)

    @property
    def method(self) -> "Method":
        from glocal.methods import method_of  # methods make models, and so import this module

        return method_of(self.feature_set)

    def score(self, windows: Windows) -> Floats:
        return mean_over_sides(self.score_places, windows, self.heads.places)

    def score_places(self, features: Floats, working: Bools) -> Floats:
        """From features (n, places, k) and working flags (n, places), in the order of `info.sensors`."""
        scores = self.heads.score_places(features, working)
        sets = self.heads.set_numbers(working)
        lowered: Floats = scores - namespace(scores).take(constant(self.thresholds, scores), sets, axis=0)
        return lowered

    def assess(self, windows: Windows) -> Floats:
        return mean_over_sides(self.assess_places, windows, self.heads.places)

    def assess_places(self, features: Floats, working: Bools) -> Floats:
        return side_by_side(self.score_places(features, working), self.everyday_places(features, working))

    def everyday_places(self, features: Floats, working: Bools) -> Floats:
        """(n, 2): likeness to a freeze, and stepping. 0 where no head can be fed."""
        assert self.everyday is not None
        xp = namespace(features)
        inputs, mix = self.heads.inputs(features, working)
        first, *others = (
            head.outputs(x) * xp.expand_dims(mix[:, column], axis=1)
            for column, (head, x) in enumerate(zip(self.everyday.heads, inputs, strict=True))
        )
        mixed: Floats = sum(others, start=first)
        return mixed

    def to_bytes(self) -> bytes:
        return pack(self)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Model":
        stored: Any = unpack(data, cls, _V1Model)
        if isinstance(stored, cls):
            return stored
        heads = Heads.from_v1(stored.heads)
        sets = heads.sets @ [2 ** V1_SENSORS.index(place) for place in heads.places]
        return cls(stored.feature_set, heads, stored.thresholds[sets], stored.cue, version_of(data))


def side_by_side(scores: Floats, everyday: Floats) -> Floats:
    """The columns of `EverydayScorer.assess`."""
    xp = namespace(scores)
    columns: Floats = xp.concat([scores[:, None], everyday], axis=1)
    return columns


@dataclass(frozen=True)
class _V1Head:
    sensors: tuple[int, ...]
    shift: Floats
    scale: Floats
    machine: Machine


@dataclass(frozen=True)
class V1Heads:
    """Heads as format 1 stored them, which numbered the places in `V1_SENSORS`."""

    members: tuple[_V1Head, ...]


@dataclass(frozen=True)
class _V1Model:
    feature_set: str
    heads: V1Heads
    thresholds: Floats
    cue: CueRule

"""What one wearer's own labels add to a model. It never leaves their gateway."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from glocal.arrays import Floats, constant, namespace
from glocal.features.windows import Windows
from glocal.models.kernel import Heads, Model, V1Heads
from glocal.models.scorer import EverydayScorer, ModelInfo, Scorer
from glocal.models.storage import pack, unpack
from glocal.signals.sensors import Sensors, place_of


@dataclass(frozen=True, eq=False)
class Correction:
    model_version: str
    """The one model that this corrects."""

    reason: str
    """What validation found, in words."""

    heads: Heads | None = None
    """Their score is added to the model's."""

    threshold: float = 0.0
    """The log odds at which this wearer's cue comes on."""

    own: Model | None = None
    """The model of this wearer's labels alone, if anything uses it."""

    own_share: dict[str, float] = field(default_factory=dict)
    """By sensor, how much of its score comes from `own`: 0 for none, 1 for all, and between for a blend."""

    choices: dict[str, str] = field(default_factory=dict)
    """By sensor, which model scores it and why, in words."""

    own_everyday: bool = False
    """Whether likeness and stepping come from `own` alone, wherever it has a head for a working sensor."""

    @property
    def active(self) -> bool:
        return self.heads is not None or self.own is not None or self.threshold != 0

    def share_of(self, sensor: str) -> float:
        """A sensor that has no labels of its own follows another at its place."""
        alike = (share for name, share in self.own_share.items() if place_of(name) == place_of(sensor))
        return self.own_share.get(sensor, next(alike, 0.0))

    def unscored(self, model: ModelInfo, sensors: Sensors) -> Sensors:
        """Those of these sensors that neither the model nor the wearer's own has a head for."""
        return tuple(name for name in sensors if not model.has_head_for(name) and not self.share_of(name))

    def score(self, model: Scorer, windows: Windows) -> Floats:
        """The wearer's scores: the model's, corrected, and mixed with those of their own model."""
        return self._mixed(lambda scorer, rows: scorer.score(rows)[:, None], model, windows)[:, 0]

    def assess(self, model: EverydayScorer, windows: Windows) -> Floats:
        """The same scores, beside likeness and stepping from the same mix, or from `own`."""
        outputs = self._mixed(lambda scorer, rows: scorer.assess(rows), model, windows)
        if self.own is None or not self.own_everyday:
            return outputs
        xp, own = namespace(outputs), self.own.assess(windows)
        kept = xp.isnan(own[:, :1]) | xp.asarray(np.array([True, False, False]))
        replaced: Floats = xp.where(kept, outputs, own)
        return replaced

    def _mixed(self, columns: Callable[[Any, Windows], Floats], model: Scorer, windows: Windows) -> Floats:
        """`columns` gives a model's outputs (n, outputs), of which the first is its score."""
        if self.own is None or not any(self.own_share.values()):
            return self._corrected(columns(model, windows), windows)
        own_share = np.array([self.share_of(sensor) for sensor in windows.sensors])
        given_share = (1 - own_share) * [model.info.has_head_for(sensor) for sensor in windows.sensors]
        (given, given_weight), (own, own_weight) = (
            _using(windows, given_share),
            _using(windows, own_share),
        )
        xp = namespace(windows.features)
        given_part = xp.where(
            given_weight > 0, given_weight * self._corrected(columns(model, given), given), 0.0
        )
        own_part = xp.where(own_weight > 0, own_weight * columns(self.own, own), 0.0)
        weight = given_weight + own_weight
        scores: Floats = (given_part + own_part) / xp.where(weight > 0, weight, np.nan)
        return scores

    def _corrected(self, outputs: Floats, windows: Windows) -> Floats:
        if self.heads is None:
            return outputs
        first_only: Floats = constant(np.arange(outputs.shape[1]) == 0, outputs)
        return outputs + self.heads.score(windows)[:, None] * first_only

    def to_bytes(self) -> bytes:
        return pack(self)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Correction":
        stored: Any = unpack(data, cls, _V1Correction)
        if isinstance(stored, cls):
            return stored
        heads = Heads.from_v1(stored.heads) if stored.heads else None
        return cls(stored.model_version, stored.reason, heads, stored.threshold)


def _using(windows: Windows, share: Floats) -> tuple[Windows, Floats]:
    """The windows with only the sensors that have a share, and the sum of the shares of those that work."""
    xp = namespace(windows.features)
    weight = xp.astype(windows.working, windows.features.dtype) * constant(share, windows.features)
    return replace(windows, working=weight > 0), xp.sum(weight, axis=1, keepdims=True)


@dataclass(frozen=True)
class _V1Correction:
    model_version: str
    reason: str
    heads: V1Heads | None
    threshold: float

"""What a method does: it summarises a wearer, screens and fits a fleet, and personalises a model."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from glocal.arrays import Floats, Ints
from glocal.features.feature_set import FeatureSet
from glocal.features.windows import Windows
from glocal.methods.contribution import MAX_TOTAL_COUNT, Contribution, as_vectors
from glocal.methods.pool import Fit, NotEnoughDataError
from glocal.models.correction import Correction
from glocal.models.kernel import Model
from glocal.models.scorer import Scorer
from glocal.signals.samples import EVERYDAY

SENSORS_A_VECTOR = 3
"""With more sensors than this there are fewer vectors, so that an upload grows no larger."""

EVERYDAY_SHARE = 0.25
"""Beside labelled trials, everyday life gets no more of the vectors than this, however long it lasts."""


class Fitter(Protocol):
    def __call__(self, members: Sequence[Contribution], say: Floats | None = None, /) -> Fit:
        """The model of these gateways' vectors. `say` multiplies each gateway's weight."""


@dataclass(frozen=True, eq=False)
class Method:
    """Gateways and their hub must use the same one."""

    name: str
    features: FeatureSet
    feature_range: tuple[float, float]
    wire_dtype: type[np.floating[Any]]
    max_vectors: int
    min_count: int
    """The fewest windows that one support vector may stand for."""

    choose: Callable[[Windows, int, int], Contribution]
    """Support vectors, from windows with the same working sensors, a budget and the number of a draw."""

    screen: Callable[[Mapping[str, Contribution], Collection[str]], dict[str, str]]
    """The gateways of one site to leave out and why, but for those that the operator vouches for."""

    fit: Fitter

    personalise: Callable[[Scorer, Windows], Correction]
    """The best detector for one wearer, from a model and their labelled windows in time order."""

    shortfall: Callable[[Collection[Contribution]], str | None]
    """How much more must be labelled before a model of these vectors may cue, or None if it may."""

    @property
    def feature_set(self) -> str:
        return self.features.name

    @property
    def features_per_sensor(self) -> int:
        return len(self.features)

    def summarise(self, windows: Windows, draw: int = 0) -> Contribution:
        """A wearer's support vectors, exactly as the hub will read them. `draw` varies what is random."""
        everyday = windows.label == EVERYDAY
        share = np.ones(len(windows)) / max(len(windows), 1)
        if everyday.any() and not everyday.all():
            taken = min(everyday.mean(), EVERYDAY_SHARE)
            share = np.where(everyday, taken / everyday.sum(), (1 - taken) / (~everyday).sum())
        # Windows are averaged only with those of the same kind and the same working sensors.
        groups = 2 * (windows.working @ 2 ** np.arange(len(windows.sensors))) + everyday
        parts = [as_vectors(windows[:0])]
        for group in np.unique(groups):
            own = windows if (groups == group).all() else windows[groups == group]
            room = min(1, SENSORS_A_VECTOR / max(own.working[0].sum(), 1))
            if budget := int(self.max_vectors * room * share[groups == group].sum() + 1e-6):
                parts.append(self.choose(own, budget, draw))
        vectors = Contribution.concatenate(parts)
        sent = vectors.features.clip(*self.feature_range).astype(self.wire_dtype)
        return replace(vectors, features=sent.astype(np.float32), count=self._coarsen(vectors.count))

    def local_model(self, vectors: Contribution) -> Model | None:
        """The model of one wearer alone, or None if it would be too thinly taught to cue."""
        try:
            return None if self.shortfall([vectors]) else self.fit([vectors]).model
        except NotEnoughDataError:
            return None

    def _coarsen(self, counts: Ints) -> Ints:
        """Scaled to within the limit on their sum, and rounded down to the least times a power of root 2."""
        room = MAX_TOTAL_COUNT - self.min_count * len(counts)
        ratio = np.maximum(counts * room / max(room, counts.sum()) / self.min_count, 1)
        return np.asarray(self.min_count * 2 ** (np.floor(2 * np.log2(ratio)) / 2), np.int64)

    def __repr__(self) -> str:
        return f"Method({self.name!r})"

"""A baseline: the freeze index with a power threshold, after Bächlin et al., IEEE TITB 14(2), 2010."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from glocal.arrays import Floats
from glocal.features.feature_set import FeatureSet, Memory
from glocal.features.windows import WINDOW_S, Windows
from glocal.methods import DEFAULT, Method
from glocal.methods.default.fitting import CUE
from glocal.methods.pool import NotEnoughDataError
from glocal.models.scorer import ModelInfo
from glocal.signals.samples import FREEZE
from glocal.signals.sensors import PLACES, in_order

_EDGES = (np.array([0.5, 3, 8]) * WINDOW_S).astype(int)
_STILL = -3.0
"""The score of a window with too little power to be a freeze."""


def _describe(window_g: Floats, age: Floats, memory: Memory) -> tuple[Floats, Memory]:
    """The logs of the index (3-8 Hz over 0.5-3 Hz) and of the power in both, summed over the axes."""
    power = np.square(np.abs(np.fft.rfft(window_g))).sum(axis=2) + 1e-9
    locomotor, freeze = np.add.reduceat(power[..., : _EDGES[-1]], _EDGES[:-1], axis=-1).transpose(2, 0, 1)
    return np.stack([np.log(freeze / locomotor), np.log(freeze + locomotor)], axis=-1), memory


_FEATURES = FeatureSet("freeze-index-1", {"bands": ("log_index", "log_power")}, _describe)
FREEZE_INDEX = replace(DEFAULT, name="freeze-index", features=_FEATURES)


@dataclass(frozen=True)
class FreezeIndex:
    """Uses the ankle, or else the lowest sensor that works. Its cue has the default's filter."""

    index_threshold: float
    power_threshold: float
    method: Method = FREEZE_INDEX
    info: ModelInfo = ModelInfo("0" * 12, FREEZE_INDEX.feature_set, tuple(PLACES), CUE)  # noqa: RUF009

    def score(self, windows: Windows) -> Floats:
        index, power = _lowest_sensor(windows)
        scores = np.where(power > self.power_threshold, index - self.index_threshold, _STILL)
        return np.where(windows.working.any(axis=1), scores, np.nan)


def fit_freeze_index(patients: Mapping[str, Windows]) -> FreezeIndex:
    """The two thresholds with the greatest sensitivity plus specificity."""
    if len({frozen for windows in patients.values() for frozen in np.unique(windows.label == FREEZE)}) < 2:
        raise NotEnoughDataError("The freeze index needs time labelled as frozen and time labelled as not.")
    windows = Windows.concatenate(patients.values())
    frozen = windows.label == FREEZE
    weight = np.where(frozen, 1 / frozen.sum(), -1 / (~frozen).sum())
    index, power = _lowest_sensor(windows)
    indices, powers = np.quantile([index, power], np.linspace(0, 1, 41), axis=1).T
    gain = (weight * (index > indices[:, None])) @ (power > powers[:, None]).T
    row, column = np.unravel_index(gain.argmax(), gain.shape)
    return FreezeIndex(float(indices[row]), float(powers[column]))


def _lowest_sensor(windows: Windows) -> tuple[Floats, Floats]:
    """The index and the power."""
    windows = windows.with_sensors(in_order(windows.sensors))
    features = windows.features[np.arange(len(windows)), windows.working.argmax(axis=1)]
    return features[:, _FEATURES.column("log_index")], features[:, _FEATURES.column("log_power")]

"""A baseline: the freeze index with a power threshold, after Bächlin et al., IEEE TITB 14(2), 2010."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from glocal.arrays import Floats, Ints
from glocal.features.windows import HOP, WINDOW, WINDOW_S, Windows, framed
from glocal.methods import DEFAULT, Method
from glocal.models.scorer import ModelInfo
from glocal.signals.samples import FREEZE
from glocal.signals.sensors import V1_SENSORS
from glocal.training.pool import DEFAULT_CUE, NotEnoughDataError

_EDGES = (np.array([0.5, 3, 8]) * WINDOW_S).astype(int)
_STILL = -3.0
"""The score of a window with too little power to be a freeze."""


class _Bands:
    """The logs of the index (3-8 Hz over 0.5-3 Hz) and of the power in both, summed over the axes."""

    def __call__(self, accel_g: Floats, age: Ints) -> Floats:
        power = np.square(np.abs(np.fft.rfft(framed(accel_g, WINDOW, HOP)))).sum(axis=2) + 1e-9
        locomotor, freeze = np.add.reduceat(power[..., : _EDGES[-1]], _EDGES[:-1], axis=-1).transpose(2, 0, 1)
        return np.stack([np.log(freeze / locomotor), np.log(freeze + locomotor)], axis=-1)


FREEZE_INDEX = replace(
    DEFAULT, name="freeze-index", feature_set="freeze-index-1", extractor=_Bands, features_per_sensor=2
)


@dataclass(frozen=True)
class FreezeIndex:
    """Uses the ankle, or else the lowest sensor that works. Its cue has the default's filter."""

    index_threshold: float
    power_threshold: float
    method: Method = FREEZE_INDEX
    info: ModelInfo = ModelInfo("0" * 12, FREEZE_INDEX.feature_set, V1_SENSORS, DEFAULT_CUE)  # noqa: RUF009

    def score(self, windows: Windows) -> Floats:
        index, power = _lowest_sensor(windows)
        scores = np.where(power > self.power_threshold, index - self.index_threshold, _STILL)
        return np.where(windows.working.any(axis=1), scores, np.nan)


def fit_freeze_index(patients: Mapping[str, Windows]) -> FreezeIndex:
    """The two thresholds with the greatest sensitivity plus specificity."""
    labels = {int(label) for windows in patients.values() for label in np.unique(windows.label)}
    if len(labels) < 2:
        raise NotEnoughDataError("The freeze index needs time labelled as frozen and time labelled as not.")
    windows = Windows.concatenate(patients.values())
    frozen = windows.label == FREEZE
    weight = np.where(frozen, 1 / frozen.sum(), -1 / (~frozen).sum())
    features = _lowest_sensor(windows)
    indices, powers = np.quantile(features, np.linspace(0, 1, 41), axis=1).T
    gain = (weight * (features[0] > indices[:, None])) @ (features[1] > powers[:, None]).T
    row, column = np.unravel_index(gain.argmax(), gain.shape)
    return FreezeIndex(float(indices[row]), float(powers[column]))


def _lowest_sensor(windows: Windows) -> Floats:
    return np.transpose(windows.features[np.arange(len(windows)), windows.working.argmax(axis=1)])

"""The paper's twelve statistics of each channel."""

from typing import Final

import numpy as np

from glocal.arrays import Floats, Ints
from glocal.features.feature_set import FeatureSet
from glocal.features.windows import HOPS_PER_WINDOW

FEATURES_PER_SENSOR = 3 * 12


class Statistics:
    """Interquartile range, kurtosis, RMS, variance, mean, standard deviation, skewness, minimum, median,
    maximum, mean crossings and zero crossings, in g, axis by axis."""

    def __init__(self, sensors: int) -> None:
        """They have no memory."""

    def __call__(self, accel_g: Floats, age: Ints) -> Floats:
        x = accel_g
        mean = x.mean(axis=-1)
        centred = x - mean[..., None]
        square = centred * centred
        variance = square.mean(axis=-1)
        spread = np.maximum(variance, 1e-12)
        low, lower, median, upper, high = np.quantile(x, [0, 0.25, 0.5, 0.75, 1], axis=-1)
        columns = [
            upper - lower,
            (square * square).mean(axis=-1) / spread**2,
            np.sqrt(variance + mean**2),
            variance,
            mean,
            np.sqrt(variance),
            (square * centred).mean(axis=-1) / spread**1.5,
            low,
            median,
            high,
            np.diff(centred > 0).sum(axis=-1),
            np.diff(x > 0).sum(axis=-1),
        ]
        return np.stack(columns, axis=-1).reshape(*age.shape, FEATURES_PER_SENSOR)


_NAMES = (
    *("interquartile_range", "kurtosis", "rms", "variance", "mean", "standard_deviation", "skewness"),
    *("minimum", "median", "maximum", "mean_crossings", "zero_crossings"),
)

STATISTICS: Final = FeatureSet(
    name="statistics-1",
    groups={axis: tuple(f"{axis}_{name}" for name in _NAMES) for axis in "xyz"},
    describe=lambda window_g, age, memory: (Statistics(0)(window_g, age), memory),
    training_step=HOPS_PER_WINDOW,  # the paper's windows do not overlap
)

"""The paper's twelve statistics of each axis, in g."""

from typing import Final

from glocal.arrays import Bools, Floats
from glocal.features.feature_set import FeatureSet, Memory
from glocal.features.portable import namespace
from glocal.features.windows import HOPS_PER_WINDOW

_NAMES = (
    *("interquartile_range", "kurtosis", "rms", "variance", "mean", "standard_deviation", "skewness"),
    *("minimum", "median", "maximum", "mean_crossings", "zero_crossings"),
)


def describe(window_g: Floats, age: Floats, memory: Memory) -> tuple[Floats, Memory]:
    xp = namespace(window_g)
    mean = xp.mean(window_g, axis=-1)
    centred = window_g - mean[..., None]
    square = centred * centred
    variance = xp.mean(square, axis=-1)
    spread = xp.maximum(variance, 1e-12)
    ordered = xp.sort(window_g, stable=False)
    statistics = {
        "interquartile_range": _quantile(ordered, 0.75) - _quantile(ordered, 0.25),
        "kurtosis": xp.mean(square * square, axis=-1) / (spread * spread),
        "rms": xp.sqrt(variance + mean * mean),
        "variance": variance,
        "mean": mean,
        "standard_deviation": xp.sqrt(variance),
        "skewness": xp.mean(square * centred, axis=-1) / (spread * xp.sqrt(spread)),
        "minimum": ordered[..., 0],
        "median": _quantile(ordered, 0.5),
        "maximum": ordered[..., -1],
        "mean_crossings": _changes(centred > 0),
        "zero_crossings": _changes(window_g > 0),
    }
    by_axis = xp.stack([statistics[name] for name in _NAMES], axis=-1)
    return xp.reshape(by_axis, (*age.shape, len(STATISTICS))), memory


STATISTICS: Final = FeatureSet(
    name="statistics-1",
    groups={axis: tuple(f"{axis}_{name}" for name in _NAMES) for axis in "xyz"},
    describe=describe,
    training_step=HOPS_PER_WINDOW,  # the paper's windows do not overlap
)


def _quantile(ordered: Floats, share: float) -> Floats:
    place, beyond = divmod(share * (ordered.shape[-1] - 1), 1)
    quantile: Floats = ordered[..., int(place)] * (1 - beyond) + ordered[..., int(place) + 1] * beyond
    return quantile


def _changes(above: Bools) -> Floats:
    xp = namespace(above)
    return xp.sum(xp.astype(above[..., 1:] != above[..., :-1], xp.float32), axis=-1)

"""The two methods: the default, and GLocal-LS-SVM as it was published."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Final, Protocol

import numpy as np

from glocal.arrays import Floats, Ints
from glocal.errors import InputError
from glocal.features import spectral, statistics


class Extractor(Protocol):
    """Computes the features of one unbroken stretch of signal, and may remember its earlier windows."""

    def __call__(self, accel_g: Floats, age: Ints) -> Floats:
        """Features (n, sensors, k) of the n windows in a signal (sensors, axes, samples), a hop apart.

        `age` (n, sensors) counts the windows in a row, up to this one, in which each sensor has worked.
        """


@dataclass(frozen=True)
class Method:
    """What gateways and their hub must agree on."""

    name: str
    feature_set: str
    """Names the definition of the features. Any change to them needs a new name."""
    extractor: Callable[[int], Extractor]
    features_per_sensor: int
    feature_range: tuple[float, float]
    wire_dtype: type[np.floating[Any]]
    max_vectors: int
    min_count: int
    """The fewest windows that one support vector may stand for."""


DEFAULT: Final = Method(
    name="default",
    feature_set="spectral-1",
    extractor=spectral.Spectral,
    features_per_sensor=spectral.FEATURES_PER_SENSOR,
    feature_range=(-64.0, 64.0),
    wire_dtype=np.float16,
    max_vectors=64,
    min_count=5,
)
PAPER: Final = Method(
    name="paper",
    feature_set="statistics-1",
    extractor=statistics.Statistics,
    features_per_sensor=statistics.FEATURES_PER_SENSOR,
    feature_range=(-1e4, 1e4),
    wire_dtype=np.float32,
    max_vectors=128,
    min_count=1,
)
METHODS: Final = {method.name: method for method in (DEFAULT, PAPER)}


def method_of(feature_set: str) -> Method:
    """The method that a model was trained by."""
    for method in METHODS.values():
        if method.feature_set == feature_set:
            return method
    raise InputError(
        f"The model takes the features {feature_set!r}, which this release of Glocal does not compute. "
        "Run the same release on the hub and the gateways, and train the model again."
    )

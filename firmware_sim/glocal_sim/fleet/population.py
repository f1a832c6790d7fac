"""Any number of distinct synthetic contributions, for the cost of training a few."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from glocal.arrays import Floats
from glocal.features.stream import labelled_windows
from glocal.methods import Method
from glocal.methods.contribution import Contribution
from glocal_sim.synthetic import USUAL_SENSORS, synthetic_wearer

FOUNDERS = 24
MINUTES = 20

KITS = (*[USUAL_SENSORS] * 4, ("ankle",), ("trunk",))
"""The sensors that founders wear, in turn."""

BETWEEN_WEARERS = 0.7
WITHIN_WEARER = 0.15


def population(size: int, method: Method, seed: int) -> Iterator[tuple[str, Contribution]]:
    """Named contributions. The founders come from synthetic recordings through a gateway's own training.

    Each of the rest is a founder's, moved as far as wearers differ, with every vector moved a little more.
    """
    founders = [_founder(seed * FOUNDERS + index, method) for index in range(min(size, FOUNDERS))]
    differences = _differences(founders)
    rng = np.random.default_rng(seed)
    for index in range(size):
        founder = founders[index % FOUNDERS]
        contribution = founder if index < FOUNDERS else _varied(founder, differences, method, rng)
        yield f"synthetic-{index:05}", contribution


def _founder(seed: int, method: Method) -> Contribution:
    samples = synthetic_wearer(seed, MINUTES, KITS[seed % len(KITS)])
    return method.summarise(labelled_windows([samples], method))


def _differences(founders: Sequence[Contribution]) -> Floats:
    """How each fully equipped founder's mean vector differs from the others', shape (founders, 3, k)."""
    means = np.array([each.features.mean(axis=0) for each in founders if each.sensors == USUAL_SENSORS])
    differences: Floats = means - means.mean(axis=0)
    return differences


def _varied(
    founder: Contribution, differences: Floats, method: Method, rng: np.random.Generator
) -> Contribution:
    # Mixing the founders' differences, unlike independent noise, keeps the features' correlations.
    shift = np.tensordot(rng.normal(0, BETWEEN_WEARERS, len(differences)), differences, 1)
    columns = [USUAL_SENSORS.index(sensor) for sensor in founder.sensors]
    features = founder.features + shift[columns] / np.sqrt(len(differences))
    features += WITHIN_WEARER * (rng.permutation(founder.features) - founder.features)
    features = np.where(founder.working[:, :, None], features.clip(*method.feature_range), 0)
    return replace(founder, features=features.astype(np.float32))

"""Finding the gateways whose vectors would spoil the model.

The limits lie between what honest patients of two cohorts reach and what faulty uploads made from them do.
Most comparisons are with the fleet's median, so they take a majority to be sound.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from glocal.arrays import Floats
from glocal.detection.quality import auc
from glocal.features.spectral import is_noise
from glocal.lssvm.kernels import squared_distances
from glocal.signals.samples import FREEZE
from glocal.signals.sensors import V1_SENSORS
from glocal.training.contribution import MAX_TOTAL_COUNT, Contribution
from glocal.training.votes import Votes

MIN_GATEWAYS = 4
REFERENCES = 7
FAR = 1.6
"""From a gateway's vectors to the fleet's, in times the fleet's median. Honest wearers reach 1.33."""

APART = (1.2, 1.8)
"""That, and the distance back. A wearer who only rests is far one way; noise or a wrong unit, both."""

USUAL_DISTANCE = 5.0
"""What separates two patients. A fleet that is more alike is held to no stricter standard."""

REVERSED_AUC = 0.25
CHANCE_AUC = 0.7
"""Honest wearers' vectors reach 0.87 or more, and random labels up to 0.69."""

MIN_VECTORS_A_CLASS = 4


def find_implausible(pool: Mapping[str, Contribution]) -> dict[str, str]:
    """Those with counts that no gateway sends, or with movement unlike anyone else's."""
    suspects = {
        name: f"inflated weights: its counts add up to {total:,}, above the limit of {MAX_TOTAL_COUNT:,}"
        for name, vectors in pool.items()
        if (total := int(vectors.count.sum())) > MAX_TOTAL_COUNT
    }
    for place, sensor in enumerate(V1_SENSORS):
        names = [
            name for name, vectors in pool.items() if name not in suspects and vectors.working[:, place].any()
        ]
        for name in names:
            if is_noise(pool[name].features[pool[name].working[:, place], place]).all():
                suspects[name] = f"its {sensor} signal is all noise: check that sensor and its cable"
        if len(names := [name for name in names if name not in suspects]) < MIN_GATEWAYS:
            continue
        distances = _distances_to_fleet([pool[name] for name in names], place)
        usual = np.maximum(np.median(distances, axis=0), USUAL_DISTANCE)
        for name, ratios in zip(names, distances / usual, strict=True):
            if ratios[0] > FAR or (ratios > APART).all():
                suspects[name] = (
                    f"its {sensor} features are {ratios.max():.1f} times as far from the fleet's as usual: "
                    "check that sensor, its unit and where it is worn"
                )
    return suspects


def find_disagreeing(names: Sequence[str], votes: Votes, held_out: Floats) -> dict[str, str]:
    """Those whose labels go against the other gateways' model or, if there are none, have no bearing on it.

    Reversed labels drag down everyone else's agreement, so the rest are judged once those are gone.
    """
    if len(names) < MIN_GATEWAYS:
        return {}
    agreement, fewest = np.full(len(names), np.nan), np.zeros(len(names))
    scored, held_out = votes[~np.isnan(held_out)], held_out[~np.isnan(held_out)]
    for gateway, (start, stop) in enumerate(
        pairwise(np.searchsorted(scored.gateway, np.arange(len(names) + 1)))
    ):
        frozen, score, weight = (
            scored.label[start:stop] == FREEZE,
            held_out[start:stop],
            scored.weight[start:stop],
        )
        fewest[gateway] = min(frozen.sum(), (~frozen).sum())
        if fewest[gateway]:
            agreement[gateway] = auc(frozen, score, weight)
        elif frozen.sum() >= MIN_VECTORS_A_CLASS:  # a wearer who never freezes, reversed
            agreement[gateway] = np.average(score > 0, weights=weight)
    judged = ~np.isnan(agreement)
    if judged.sum() < MIN_GATEWAYS - 1:
        return {}
    usual = np.median(agreement[judged])
    found, fault = agreement < min(REVERSED_AUC, usual - 0.2), "look reversed"
    if not found.any():
        found, fault = (
            (agreement < min(CHANCE_AUC, usual - 0.2)) & (fewest >= MIN_VECTORS_A_CLASS),
            "look random",
        )
    return {
        names[gateway]: f"its labels {fault} (agreement with the fleet {agreement[gateway]:.2f}, usually "
        f"{usual:.2f}): check the labels, their offset and the sensor"
        for gateway in np.flatnonzero(found).tolist()
    }


def _distances_to_fleet(pool: Sequence[Contribution], sensor: int) -> Floats:
    """Mean distances to the nearest vector, from each gateway to another and back: the median over a few."""
    own = [vectors[vectors.working[:, sensor]] for vectors in pool[:: -(-len(pool) // (4 * REFERENCES))]]
    # A gateway with few vectors covers little of how people move, and makes a poor reference.
    references = sorted(own, key=len, reverse=True)[:REFERENCES]
    theirs = Contribution.concatenate(references)
    their_x, starts = (
        theirs.features[:, sensor].astype(np.float32),
        np.cumsum([0, *map(len, references[:-1])]),
    )
    their_totals = np.add.reduceat(theirs.count, starts)
    distances = []
    for vectors in pool:
        rows = vectors.working[:, sensor]
        apart = np.sqrt(squared_distances(vectors.features[rows, sensor].astype(np.float32), their_x).clip(0))
        there = vectors.count[rows] @ np.minimum.reduceat(apart, starts, axis=1) / vectors.count[rows].sum()
        back = np.add.reduceat(theirs.count * apart.min(axis=0), starts) / their_totals
        distances.append([there, back])
    # A reference is at no distance from itself, which the upper median passes over.
    return np.asarray(np.quantile(distances, 0.5, axis=2, method="higher"))

"""Finding the gateways whose vectors would spoil the model.

The limits lie between what honest patients of two cohorts reach and what faulty uploads made from them do.
Most comparisons are with the fleet's median, so they take a majority to be sound.
"""

from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise

import numpy as np

from glocal.arrays import Floats, Ints
from glocal.detection.quality import auc
from glocal.features.spectral import is_noise
from glocal.lssvm.kernels import squared_distances
from glocal.methods.contribution import MAX_TOTAL_COUNT, Contribution
from glocal.methods.default.fitting import fit_freeze_heads, weighed_pool
from glocal.methods.method import Screening
from glocal.methods.pool import Pool, head_inputs, mean_of_heads
from glocal.signals.samples import FREEZE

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


def screen(pool: Mapping[str, Contribution], sites: Mapping[str, str], trusted: Collection[str]) -> Screening:
    suspects = {name: why for name, why in find_implausible(pool).items() if name not in trusted}
    for _ in range(2):
        names = [name for name in pool if name not in suspects]
        if len(names) < MIN_GATEWAYS:
            break
        votes = weighed_pool([pool[name] for name in names])
        found = find_disagreeing(names, votes, mean_of_heads(fit_freeze_heads(votes)[1]))
        if not (found := {name: why for name, why in found.items() if name not in trusted}):
            break
        suspects |= found
    return Screening(suspects)


def find_implausible(pool: Mapping[str, Contribution]) -> dict[str, str]:
    """Those with counts that no gateway sends, or with movement unlike anyone else's."""
    suspects = {
        name: f"inflated weights: its counts add up to {total:,}, above the limit of {MAX_TOTAL_COUNT:,}"
        for name, vectors in pool.items()
        if (total := int(vectors.count.sum())) > MAX_TOTAL_COUNT
    }
    for sensor in Pool.of(list(pool.values())).places:
        rows = {
            name: head_inputs(vectors, (sensor,)) for name, vectors in pool.items() if name not in suspects
        }
        names = [name for name in rows if len(rows[name][1])]
        for name in names:
            if is_noise(rows[name][0]).all():
                suspects[name] = f"its {sensor} signal is all noise: check that sensor and its cable"
        if len(names := [name for name in names if name not in suspects]) < MIN_GATEWAYS:
            continue
        distances = _distances_to_fleet([(rows[name][0], pool[name].count[rows[name][1]]) for name in names])
        usual = np.maximum(np.median(distances, axis=0), USUAL_DISTANCE)
        for name, ratios in zip(names, distances / usual, strict=True):
            if ratios[0] > FAR or (ratios > APART).all():
                suspects[name] = (
                    f"its {sensor} features are {ratios.max():.1f} times as far from the fleet's as usual: "
                    "check that sensor, its unit and where it is worn"
                )
    return suspects


def find_disagreeing(names: Sequence[str], votes: Pool, held_out: Floats) -> dict[str, str]:
    """Those whose labels go against the other gateways' model or, if there are none, have no bearing on it.

    Reversed labels drag down everyone else's agreement, so the rest are judged once those are gone.
    """
    if len(names) < MIN_GATEWAYS:
        return {}
    agreement, fewest = np.full(len(names), np.nan), np.zeros(len(names))
    seen = ~np.isnan(held_out)
    scored, held_out = Pool((), votes.gateway[seen], votes.label[seen], votes.weight[seen]), held_out[seen]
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


def _distances_to_fleet(pool: Sequence[tuple[Floats, Ints]]) -> Floats:
    """Mean distances to the nearest vector, from each gateway to another and back: the median over a few."""
    # A gateway with few vectors covers little of how people move, and makes a poor reference.
    some = pool[:: -(-len(pool) // (4 * REFERENCES))]
    xs, counts = zip(*sorted(some, key=lambda own: -len(own[0]))[:REFERENCES], strict=True)
    their_x, their_count = np.concatenate(xs, dtype=np.float32), np.concatenate(counts)
    starts = np.cumsum([0, *map(len, xs[:-1])])
    their_totals = np.add.reduceat(their_count, starts)
    distances = []
    for x, count in pool:
        apart = np.sqrt(squared_distances(x.astype(np.float32), their_x).clip(0))
        there = count @ np.minimum.reduceat(apart, starts, axis=1) / count.sum()
        back = np.add.reduceat(their_count * apart.min(axis=0), starts) / their_totals
        distances.append([there, back])
    # A reference is at no distance from itself, which the upper median passes over.
    return np.asarray(np.quantile(distances, 0.5, axis=2, method="higher"))

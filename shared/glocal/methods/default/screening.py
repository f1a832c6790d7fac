"""Finding the gateways of a site whose vectors would spoil its model.

A patient may differ from all the others, and a fleet of two has no majority. So a gateway is suspect only if
it stands out *and* a fault explains how. The limits lie between what honest patients of three cohorts reach
and what faulty uploads made from them do.
"""

from collections.abc import Collection, Mapping
from typing import TypeAlias

import numpy as np

from glocal.arrays import Floats
from glocal.detection.quality import auc
from glocal.features.spectral import SPECTRAL
from glocal.methods.contribution import MAX_TOTAL_COUNT, Contribution
from glocal.methods.default.fitting import fit_freeze_heads, weighed_pool
from glocal.methods.default.signal_faults import find_signal_faults
from glocal.methods.pool import NotEnoughDataError, fewest_in_a_class, mean_of_heads
from glocal.signals.samples import EVERYDAY, FREEZE

Gateways: TypeAlias = Mapping[str, Contribution]

CONTRARY_SIGNS, DOUBTFUL_SIGNS, CLEAR_SIGNS = 0.25, 0.55, 0.75
"""AUCs of the textbook signs. Honest wearers have 0.78 in the middle and 0.46 at the least."""

MOSTLY_FROZEN = 0.7
"""Most reversed wearers seem frozen for over this share. The few honest ones who are show clear signs."""

REVERSED_AUC, REVERSED_ACCURACY, CHANCE_AUC = 0.3, 0.5, 0.65
"""Of the other gateways' model. Honest wearers with enough vectors reach an AUC of 0.83 or more."""

MIN_VECTORS_REVERSED, MIN_VECTORS_RANDOM = 4, 10
"""Of each class. A few seconds of freezing can look like anything, and weigh next to nothing."""

MIN_GATEWAYS_RANDOM = 3
MAX_WITNESSES = 200

_STEPS, _TREMBLING = ("0.5_1.5", "1.5_3"), ("3_5", "5_8")


def screen(pool: Gateways, trusted: Collection[str]) -> dict[str, str]:
    suspects: dict[str, str] = {}
    for find in (_find_inflated, find_signal_faults, _find_reversed, _find_random):
        suspects |= {name: why for name, why in find(pool).items() if name not in trusted}
        pool = {name: own for name in pool if name not in suspects and len(own := _trials(pool[name]))}
    return suspects


def textbook_auc(vectors: Contribution) -> float:
    """How well the known signs tell a wearer's freezes: steps that shrink, and trembling at 3 to 8 Hz."""

    def columns(quantity: str, bands: tuple[str, ...]) -> list[Floats]:
        return [vectors.features[..., SPECTRAL.column(f"{quantity}_{band}_hz")] for band in bands]

    stepping, trembling = (
        np.logaddexp(*columns("power", bands), dtype="f4") for bands in (_STEPS, _TREMBLING)
    )
    signs = trembling - stepping - sum(columns("power_change", _STEPS)) / 4
    mean = (signs * vectors.working).sum(axis=1) / vectors.working.sum(axis=1)
    return auc(vectors.label == FREEZE, mean, vectors.count.astype(float))


def _trials(vectors: Contribution) -> Contribution:
    everyday = vectors.label == EVERYDAY
    return vectors[~everyday] if everyday.any() else vectors


def _find_inflated(pool: Gateways) -> dict[str, str]:
    return {
        name: f"inflated weights: its counts add up to {total:,}, above the limit of {MAX_TOTAL_COUNT:,}"
        for name, vectors in pool.items()
        if (total := int(vectors.count.sum())) > MAX_TOTAL_COUNT
    }


def _find_reversed(pool: Gateways) -> dict[str, str]:
    """Gateways that the textbook signs put in doubt are judged by a model of those that they do not."""
    signs = {name: textbook_auc(vectors) for name, vectors in pool.items() if FREEZE in vectors.label}
    doubted = {
        name
        for name in signs
        if not signs[name] >= (CLEAR_SIGNS if _is_mostly_frozen(pool[name]) else DOUBTFUL_SIGNS)
    }
    if signs and len(doubted) == len(signs):  # someone has to be the witness
        best = max(signs, key=lambda name: np.nan_to_num(signs[name]) - _is_mostly_frozen(pool[name]))
        doubted -= {best} if signs[best] > 0.5 and not _is_mostly_frozen(pool[best]) else set()
    if len(pool) < 2 or not doubted:
        return {}
    witnesses = [vectors for name, vectors in pool.items() if name not in doubted]
    try:
        heads = fit_freeze_heads(weighed_pool(witnesses[:: max(1, len(witnesses) // MAX_WITNESSES)]))[0]
    except NotEnoughDataError:  # nobody else freezes, so the signs alone must tell
        return {
            name: _mislabelled("reversed", "its freezes are more like steps than the rest is")
            for name in sorted(doubted)
            if signs[name] < CONTRARY_SIGNS or (signs[name] < 0.5 and _is_mostly_frozen(pool[name]))
        }
    found = {}
    for name in sorted(doubted):
        scores = heads.score(pool[name].as_windows())
        vectors, scores = pool[name][scores != 0], scores[scores != 0]  # 0 where no head can be fed
        frozen, weight = vectors.label == FREEZE, vectors.count.astype(float)
        if not len(vectors) or (frozen.sum() < MIN_VECTORS_REVERSED and not signs[name] < CONTRARY_SIGNS):
            continue
        agreement, accuracy = auc(frozen, scores, weight), np.average((scores > 0) == frozen, weights=weight)
        if agreement < REVERSED_AUC and fewest_in_a_class(vectors.label) >= MIN_VECTORS_REVERSED:
            found[name] = _mislabelled("reversed", f"the others' model has an AUC of {agreement:.2f} on them")
        elif accuracy < REVERSED_ACCURACY and (signs[name] < 0.5 or _is_mostly_frozen(vectors)):
            found[name] = _mislabelled("reversed", f"the others' model agrees with {accuracy:.0%} of them")
    return found


def _is_mostly_frozen(vectors: Contribution) -> bool:
    return bool(np.average(vectors.label == FREEZE, weights=vectors.count) > MOSTLY_FROZEN)


def _find_random(pool: Gateways) -> dict[str, str]:
    """Those whose labels have no bearing on the others' model, although the others' labels do."""
    judged = [name for name in pool if fewest_in_a_class(pool[name].label) >= MIN_VECTORS_RANDOM]
    unclear = {name for name in judged if textbook_auc(pool[name]) < CLEAR_SIGNS}
    if len(judged) < MIN_GATEWAYS_RANDOM or not unclear:
        return {}
    votes = weighed_pool(list(pool.values()))
    try:
        held_out = mean_of_heads(fit_freeze_heads(votes)[1])
    except NotEnoughDataError:
        return {}
    by_gateway = dict(zip(pool, np.split(held_out, np.flatnonzero(np.diff(votes.gateway)) + 1), strict=True))
    agreement = {}
    for name in judged:
        seen = ~np.isnan(by_gateway[name])
        agreement[name] = auc(
            pool[name].label[seen] == FREEZE, by_gateway[name][seen], 1.0 * pool[name].count[seen]
        )
    usual = np.median(np.nan_to_num(list(agreement.values())))
    return {
        name: _mislabelled(
            "random", f"the others' model has an AUC of {value:.2f} on them, usually {usual:.2f}"
        )
        for name, value in agreement.items()
        if name in unclear and value < min(CHANCE_AUC, usual - 0.2)
    }


def _mislabelled(fault: str, evidence: str) -> str:
    return f"its labels look {fault} ({evidence}): check the labels, their offset and the sensor"

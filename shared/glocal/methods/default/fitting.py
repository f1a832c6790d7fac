"""From support vectors to a model: heads for each place, and a threshold for each set of places."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from glocal.arrays import Floats
from glocal.everyday.fitting import with_everyday
from glocal.features.spectral import SPECTRAL
from glocal.features.windows import HOP_S
from glocal.lssvm.sampling import balanced
from glocal.methods.contribution import Contribution
from glocal.methods.heads import Recipe
from glocal.methods.pool import Fit, Pool, fit_heads
from glocal.models.kernel import Heads, Model
from glocal.models.scorer import CueRule
from glocal.signals.samples import EVERYDAY, FREEZE, NO_FREEZE

# Averages are cleaner than the windows that the model will score, so validation on them picks too large a C
# (it cost 0.015 AUC on both cohorts). The width follows the pool's spread, and C stays as it is.
RECIPE = Recipe(48, lambda y, weight: balanced(y, weight) / weight.sum(), fixed=(0.2, 1500.0), blend=8)
CUE = CueRule(gain=2.0, start=0.05, stop=0.15, release=1.5)

TEMPERING = 0.6
"""A gateway's say in a class grows as this power of its windows, since they repeat one another."""

MAX_SAY = 4.0
"""No gateway has more than this many times the median gateway's say in a class."""

NEEDLESS_SHARE = 0.12
"""The threshold lets through this share of unseen gateways' non-frozen windows, before the cue's filter."""

USUAL_THRESHOLD = 0.05
USUAL_THRESHOLD_GATEWAYS = 6
"""A small pool says little, so the usual threshold counts as much as this many gateways."""

GATE_ALLOWANCE = 0.01
"""Even in a laboratory the gate stops some cues, false and true. A threshold this much lower makes up."""

NEEDED_S = {FREEZE: 10, NO_FREEZE: 90}
"""With 20 s of no freeze, models cued up to 77% of normal time; with 5 s of freezing, they seldom cue."""

WINDOWS_A_COUNT = 2**0.25
"""Counts are rounded down to powers of root 2, and so fall short by this on average."""


def fit(members: Sequence[Contribution], say: Floats | None = None) -> Fit:
    pool = weighed_pool(members, say)
    heads, held_out = fit_freeze_heads(pool)
    # Gateways that only lend their vectors say nothing of how often the model's own wearers are cued.
    own = held_out if say is None else np.where(say[pool.gateway, None] < say.max(), np.nan, held_out)
    thresholds = np.array([_threshold(pool, own, mix) for mix in heads.mix], np.float32)
    model = Model(SPECTRAL.name, heads, thresholds - np.float32(GATE_ALLOWANCE), CUE)
    return Fit(with_everyday(model, pool), pool, held_out)


def fit_freeze_heads(pool: Pool) -> tuple[Heads, Floats]:
    """The heads that tell a freeze from the rest of a trial, and the held-out scores (vectors, heads)."""
    trials = replace(pool, weight=pool.weight * (pool.label != EVERYDAY))
    return fit_heads(trials, [(place,) for place in pool.places], RECIPE)


def shortfall(members: Collection[Contribution]) -> str | None:
    pool = Pool.of(list(members))
    lacking = []
    moving = "walking, turning and standing in recordings that also hold freezes"
    for label, what in ((FREEZE, "freezing"), (NO_FREEZE, moving)):
        labelled_s = pool.weight[pool.label == label].sum() * WINDOWS_A_COUNT * HOP_S
        if labelled_s < NEEDED_S[label]:
            lacking.append(f"{5 * math.ceil((NEEDED_S[label] - labelled_s) / 5)} s more of {what}")
    return (
        f"too little is labelled for a model to cue: label about {', and '.join(lacking)}"
        if lacking
        else None
    )


def weighed_pool(members: Sequence[Contribution], say: Floats | None = None) -> Pool:
    pool = Pool.of(members)
    for label in np.unique(pool.label):
        rows = pool.label == label
        gateway = np.unique(pool.gateway[rows], return_inverse=True)[1]
        windows = np.bincount(gateway, pool.weight[rows])
        tempered = windows**TEMPERING
        pool.weight[rows] *= (np.minimum(tempered, MAX_SAY * np.median(tempered)) / windows)[gateway]
    return pool if say is None else replace(pool, weight=pool.weight * say[pool.gateway])


def _threshold(pool: Pool, held_out: Floats, mix: Floats) -> float:
    """For one set of places, from the held-out scores of the non-frozen vectors that have them all."""
    if not mix.any():
        return np.nan
    scores = held_out[:, mix > 0] @ mix[mix > 0]
    rows = (pool.label == NO_FREEZE) & ~np.isnan(scores)
    gateways = len(np.unique(pool.gateway[rows]))
    if gateways < 3:
        return USUAL_THRESHOLD
    found = np.quantile(scores[rows], 1 - NEEDLESS_SHARE, weights=pool.weight[rows], method="inverted_cdf")
    # Where most labelled time is rest, that share would cue through ordinary walking.
    step = np.clip(found - USUAL_THRESHOLD, -0.3, 0.5)
    return float(USUAL_THRESHOLD + step * gateways / (gateways + USUAL_THRESHOLD_GATEWAYS))

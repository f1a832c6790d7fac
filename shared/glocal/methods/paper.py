"""GLocal-LS-SVM as it was published: single windows that survive pruning, and one LS-SVM on their pool."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Final

import numpy as np

from glocal.arrays import Floats
from glocal.features.statistics import STATISTICS
from glocal.features.windows import Windows
from glocal.lssvm.pruning import prune
from glocal.lssvm.tuning import tune
from glocal.methods.contribution import Contribution, as_vectors
from glocal.methods.heads import Recipe, signs
from glocal.methods.method import Method, Screening
from glocal.methods.pool import Fit, Pool, fit_heads, mean_of_heads
from glocal.models.correction import Correction
from glocal.models.kernel import Model
from glocal.models.scorer import CueRule

MAX_ROWS = 800
RECIPE = Recipe(96, lambda y, weight: weight, fixed=None)
CUE = CueRule(gain=2.0, start=0.5, stop=0.5, release=0.0)  # no memory: each window by itself


def _pruned(windows: Windows, budget: int, _draw: int) -> Contribution:
    windows = windows[:: -(-len(windows) // MAX_ROWS)]
    x, y, weight = windows.features.reshape(len(windows), -1), signs(windows.label), np.ones(len(windows))
    x = (x - x.mean(axis=0)) / (x.std(axis=0) + 1e-6)
    tuned = tune(x, y, weight)
    return as_vectors(windows[prune(x, y, weight, tuned.kernel, tuned.C, budget)])


def _fit(members: Sequence[Contribution], say: Floats | None = None) -> Fit:
    """A head on all the places together, and one on each for when another sensor fails."""
    pool = Pool.of(members)
    if say is not None:
        pool = replace(pool, weight=pool.weight * say[pool.gateway])
    wanted = [(place,) for place in pool.places] + ([pool.places] if len(pool.places) > 1 else [])
    # Past three places the heads shrink, so that the model still fits in one message.
    recipe = replace(RECIPE, centres=RECIPE.centres * 3 // max(3, len(pool.places)))
    heads, held_out = fit_heads(pool, wanted, recipe)
    thresholds = np.where(heads.mix.any(axis=1), 0, np.nan).astype(np.float32)
    widest = np.where(np.isnan(held_out[:, -1]), mean_of_heads(held_out), held_out[:, -1])
    return Fit(Model(STATISTICS.name, heads, thresholds, CUE), pool, widest)


PAPER: Final = Method(
    name="paper",
    features=STATISTICS,
    feature_range=(-1e4, 1e4),
    wire_dtype=np.float32,
    max_vectors=128,
    min_count=1,
    choose=_pruned,
    screen=lambda pool, sites, trusted: Screening(),
    fit=_fit,
    personalise=lambda model, _: Correction(model.info.version, "the published method has no correction"),
    shortfall=lambda members: None,
)

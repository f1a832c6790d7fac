"""GLocal-LS-SVM as it was published: single windows that survive pruning, and one LS-SVM on their pool."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Final

import numpy as np

from glocal.arrays import Floats
from glocal.features.statistics import STATISTICS
from glocal.features.windows import Windows
from glocal.lssvm.kernels import Kernel, typical_gamma
from glocal.lssvm.pruning import survivors
from glocal.lssvm.rows import Rows
from glocal.lssvm.search import Search
from glocal.methods.contribution import Contribution, as_vectors
from glocal.methods.heads import Recipe, signs
from glocal.methods.method import Method
from glocal.methods.pool import Fit, Pool, fit_heads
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
    search = Search(Kernel(typical_gamma(x, weight)), tunes_gamma=True, C=None)
    return as_vectors(windows[survivors(Rows(x, y, weight, np.arange(len(x))), search, budget)])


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
    return Fit(Model(STATISTICS.name, heads, thresholds, CUE), pool, held_out)


PAPER: Final = Method(
    name="paper",
    features=STATISTICS,
    feature_range=(-1e4, 1e4),
    wire_dtype=np.float32,
    max_vectors=128,
    min_count=1,
    choose=_pruned,
    screen=lambda pool, trusted: {},
    fit=_fit,
    personalise=lambda model, _: Correction(model.info.version, "the published method has no correction"),
    shortfall=lambda members: None,
)

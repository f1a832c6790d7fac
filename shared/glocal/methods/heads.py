"""Fitting one head of a model, and validating it on folds that it did not see."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from glocal.arrays import Floats, Ints, Table
from glocal.lssvm.centres import fit_on_centres
from glocal.lssvm.kernels import Kernel, Machine, squared_distances, typical_gamma
from glocal.lssvm.sampling import bounded_sample
from glocal.lssvm.selection import select_forward
from glocal.lssvm.tuning import tune
from glocal.models.kernel import Head
from glocal.signals.samples import FREEZE

SAMPLE_ROWS = 4096
"""What is only estimated (scales, centres, validation fits) is estimated from this many rows."""

TUNING_ROWS = 800


@dataclass(frozen=True, eq=False)
class Examples(Table):
    x: Floats

    y: Floats
    """-1 or +1."""

    target: Floats
    """What to fit: y itself, or what a model still lacks of it."""

    weight: Floats
    fold: Ints

    def sample(self, limit: int = SAMPLE_ROWS) -> "Examples":
        rows, weight = bounded_sample(self.y, self.weight, limit)
        return replace(self[rows], weight=weight)


@dataclass(frozen=True)
class Recipe:
    centres: int

    weigh: Callable[[Floats, Floats], Floats]
    """From y and the weights of the rows at hand to the weights of the fit."""

    fixed: tuple[float, float] | None
    """Gamma times the total variance, and C, for features in one unit. None standardises and tunes."""

    blend: int = 1
    """Each centre is the mean of up to this many examples, so that the model repeats no one's vector."""

    candidates: int = 512
    """Centres are chosen among this many examples. The time grows as its square."""


def fit_head(places: tuple[str, ...], examples: Examples, recipe: Recipe) -> tuple[Head, Floats]:
    """The head, and each example's score from a fit without its fold (NaN if there is only one fold)."""
    sample = examples.sample()
    shift = _to_float16(sample.x.mean(axis=0))  # float32 distances cancel badly far from the origin
    scale = np.ones_like(shift) if recipe.fixed else _to_float16(1 / (sample.x.std(axis=0) + 1e-3))
    examples, sample = (replace(rows, x=(rows.x - shift) * scale) for rows in (examples, sample))

    weight = recipe.weigh(sample.y, sample.weight)
    if recipe.fixed:
        kernel, C = Kernel(recipe.fixed[0] * typical_gamma(sample.x, weight)), recipe.fixed[1]
    else:
        few = sample.sample(TUNING_ROWS)
        tuned = tune(few.x, few.y, recipe.weigh(few.y, few.weight), blocks=few.fold)
        kernel, C = tuned.kernel, tuned.C
    precise = sample.x.astype(np.float64)  # in float32, each processor would choose other centres
    chosen = sample.x[
        select_forward(precise, sample.y, weight, kernel, C, recipe.centres, max_candidates=recipe.candidates)
    ]
    centres = _to_float16(_blended(chosen, sample.x, min(recipe.blend, -(-len(sample) // recipe.centres))))

    def fit(rows: Examples) -> Machine:
        return fit_on_centres(rows.x, rows.target, recipe.weigh(rows.y, rows.weight), centres, kernel, C)

    held_out = np.full(len(examples), np.nan)
    for fold in np.unique(examples.fold):
        if len(others := sample[sample.fold != fold]):
            held_out[examples.fold == fold] = fit(others).decide(examples.x[examples.fold == fold])
    return Head(places, shift, scale, fit(examples)), held_out


def signs(label: Ints) -> Floats:
    return np.where(label == FREEZE, 1.0, -1.0)


def _blended(centres: Floats, x: Floats, count: int) -> Floats:
    if count == 1:
        return centres
    nearest = np.argsort(squared_distances(centres, x), kind="stable")[:, :count]
    return np.asarray(x[nearest].mean(axis=1))


def _to_float16(values: Floats) -> Floats:
    """Rounded as the model's file stores them, so that the fit sees what will be scored."""
    limit = np.finfo(np.float16).max
    return values.clip(-limit, limit).astype(np.float16).astype(np.float32)

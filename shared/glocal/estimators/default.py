"""The default GLocal-LS-SVM: parts choose centres by forward selection, and all the rows fit them.

1. A pilot on a sample sets the kernel and C for the local fits.
2. Each part ranks its rows by forward selection, and the best of every part are pooled.
3. With rows to spare for validation, the best few centres are moved, and the others join them if that pays.
4. Every row adds to one system, whose size is the number of centres.
"""

from dataclasses import dataclass, replace
from functools import cache, partial, reduce
from math import ceil
from operator import add

import numpy as np

from glocal.arrays import Floats
from glocal.estimators.layers import Fit, Layers, pooled
from glocal.lssvm.centres import Moments, moments, solve_moments
from glocal.lssvm.holdout import Validated, tune_on_holdout
from glocal.lssvm.kernels import Kernel
from glocal.lssvm.merging import assign, owned_weight
from glocal.lssvm.refinement import refine
from glocal.lssvm.rows import Rows, held_out_fifth
from glocal.lssvm.sampling import class_numbers
from glocal.lssvm.search import BLIND, Search, guessing_loss, leave_one_out
from glocal.lssvm.selection import select_forward
from glocal.lssvm.tuning import Tuned

# A fifth of fewer rows than these, or of fewer outside the largest class, validates too noisily.
MIN_ROWS_FOR_HOLDOUT, MIN_MINORITY_FOR_HOLDOUT = 2000, 250
PILOT_ROWS, PILOT_CENTRES = 1024, 64
PART_ROWS = 2048
MIN_KEPT_A_PART, MIN_CANDIDATES = 16, 64
MAX_TRAIN_ROWS, MAX_HELD_ROWS = 40_000, 8192
MIN_MOVED = 64
# The share of the loss of guessing that four times the centres must save to be worth their time.
MIN_GAIN_OF_GROWTH = 0.01
# From here on, moving all the centres adds little to the time of the whole fit.
MIN_ROWS_TO_MOVE_ALL = 30_000
ROWS_A_JOB = 32_768


def fit_default(rows: Rows, search: Search, layers: Layers, budget: int | None) -> Fit:
    sizes = np.bincount(class_numbers(rows.y))
    budget = min(budget or default_budget(len(rows), rows.x.shape[1], len(sizes)), layers.max_rows)
    if len(rows) >= MIN_ROWS_FOR_HOLDOUT and len(rows) - sizes.max() >= MIN_MINORITY_FOR_HOLDOUT:
        return _fit_with_holdout(rows, search, layers, budget)
    held = rows.sample(max(MIN_ROWS_FOR_HOLDOUT, 8 * budget))
    tuned = leave_one_out(held, search, budget)
    support = _select(rows, tuned, layers, budget)
    machine = solve_moments(_moments(rows, support.x, tuned.kernel, layers), support.x, tuned.kernel, tuned.C)
    return Fit(machine, tuned.C, support, held, tuned.scores)


def default_budget(rows: int, features: int, classes: int) -> int:
    """More centres for more rows and classes, and always enough to span the columns, up to 1,024."""
    for_rows = max(256, min(2.5 * rows**0.5, 512) * (classes - 1) ** (1 / 3))
    return int(min(1024, max(64, min(for_rows, rows / 2), 1.5 * features)))


@dataclass(frozen=True, eq=False)
class _Candidate:
    centres: Floats
    scale: Floats
    tuned: Validated


def _fit_with_holdout(rows: Rows, search: Search, layers: Layers, budget: int) -> Fit:
    is_held = held_out_fifth(rows)
    train, held = rows[~is_held], rows[is_held].sample(MAX_HELD_ROWS)
    pilot = leave_one_out(train.sample(PILOT_ROWS), search, min(PILOT_CENTRES, budget))
    support = _select(train, pilot, layers, budget)
    train = train.sample(MAX_TRAIN_ROWS)
    steps = int(np.clip(0.3 * len(rows) ** 0.5, 32, 128))

    def validated(centres: Floats, scale: Floats, C: float, kernel: Kernel) -> Validated:
        values = search.values_of_c(train)
        return tune_on_holdout(train.scaled(scale), held.scaled(scale), centres * scale, kernel, values, C)

    def moved(old: _Candidate, steps: int) -> _Candidate:
        kernel, C = old.tuned.kernel, old.tuned.C
        if kernel.name != "rbf":
            return old
        scaled = train.scaled(old.scale), old.centres * old.scale
        centres, scale = refine(*scaled, kernel, C, steps, rescale=search.tunes_gamma)
        centres, scale = centres / old.scale, scale * old.scale
        new = _Candidate(centres, scale, validated(centres, scale, C, kernel))
        return new if new.tuned.loss < old.tuned.loss else old

    few, ones = support.x[: max(MIN_MOVED, min(budget // 4, 160))], np.ones(rows.x.shape[1], rows.x.dtype)
    best = moved(_Candidate(few, ones, validated(few, ones, pilot.C, pilot.kernel)), steps)

    centres = np.concatenate([best.centres, support.x[len(few) :]])
    best_for = cache(partial(validated, centres, best.scale, best.tuned.C))
    guessing = guessing_loss(held)
    enough = best.tuned.loss - MIN_GAIN_OF_GROWTH * guessing
    if best_for(best.tuned.kernel).loss < enough or best.tuned.loss > BLIND * guessing:
        # More centres never call for a wider kernel.
        tuned = search.over_width(best_for, best.tuned.kernel, held, hasty=True)
        best = _Candidate(centres, best.scale, tuned)
        if len(rows) >= MIN_ROWS_TO_MOVE_ALL:
            best = moved(best, steps // 4)

    centres, kernel, C = best.centres * best.scale, best.tuned.kernel, best.tuned.C
    if len(train) + is_held.sum() == len(rows):
        sums = best.tuned.sums + _moments(rows[is_held].scaled(best.scale), centres, kernel, layers)
    else:
        sums = _moments(rows.scaled(best.scale), centres, kernel, layers)
    machine = solve_moments(sums, centres, kernel, C)
    return Fit(machine, C, support[: len(centres)], held, best.tuned.scores, best.scale)


def _select(rows: Rows, tuned: Tuned, layers: Layers, budget: int) -> Rows:
    """Up to `budget` rows, so ordered that any number of the first is a fair share of each part's best."""
    while True:
        keep = partial(_ranked, kernel=tuned.kernel, C=tuned.C, share=budget / len(rows))
        kept = layers.add(rows, PART_ROWS, keep)
        rows = pooled(kept)
        if len(rows) <= 2 * budget or len(kept) == 1:
            turn = np.concatenate([(np.arange(len(part)) + 0.5) / part.weight.sum() for part in kept])
            return Rows.concatenate(kept)[np.argsort(turn, kind="stable")[:budget]]


def _ranked(part: Rows, kernel: Kernel, C: float, share: float) -> Rows:
    """The part's best rows, best first, each weighing as much as the rows of its class nearest to it."""
    count = max(ceil(share * len(part)), MIN_KEPT_A_PART)
    candidates = max(MIN_CANDIDATES, 2 * count)
    sample = part.sample(8 * candidates)
    chosen = sample[
        select_forward(*sample.arrays, kernel, C, count, max_rows=len(sample), max_candidates=candidates)
    ]
    label, chosen_label = np.split(class_numbers(np.concatenate([sample.y, chosen.y])), [len(sample)])
    owner = assign(sample.x, label, chosen.x, chosen_label)
    # A chosen row with a twin may own no row, and weights must be positive.
    weight = np.maximum(owned_weight(sample.weight, owner, len(chosen)), chosen.weight)
    return replace(chosen, weight=weight * (part.weight.sum() / weight.sum()))


def _moments(rows: Rows, centres: Floats, kernel: Kernel, layers: Layers) -> Moments:
    jobs = np.array_split(np.arange(len(rows)), ceil(len(rows) / ROWS_A_JOB))
    return reduce(add, layers.map(lambda job: moments(*job.arrays, centres, kernel), rows, jobs))

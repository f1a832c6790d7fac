"""GLocal-LS-SVM as published: tune, fit and prune each part, then fit the survivors exactly."""

from functools import partial

from glocal.estimators.layers import Fit, Layers, pooled
from glocal.lssvm.exact import fit
from glocal.lssvm.holdout import tune_on_holdout
from glocal.lssvm.pruning import survivors
from glocal.lssvm.rows import Rows
from glocal.lssvm.sampling import bounded_sample
from glocal.lssvm.search import Search

PART_ROWS = 256
HELD_ROWS = 4096


def fit_published(rows: Rows, search: Search, layers: Layers, budget: int | None) -> Fit:
    limit = min(budget or layers.max_rows, layers.max_rows)
    pool = pooled(layers.add(rows, PART_ROWS, partial(_survivors, search=search, share=1.0)))
    while len(pool) > limit:
        before = len(pool)
        # Pruning may stop at once, so further layers must be told how far to go.
        keep = partial(_survivors, search=search, share=max(limit / before, 0.25))
        pool = pooled(layers.add(pool, PART_ROWS, keep))
        if len(pool) == before:  # each part is down to a row a class
            pool = pool[bounded_sample(pool.y, pool.weight, limit)[0]]
    # The pool is the borderline rows. Where classes overlap, tuning on it alone concludes that nothing can be
    # learnt. Most of this sample is outside it.
    held = rows.sample(HELD_ROWS)
    values = search.values_of_c(pool)
    best_for = partial(tune_on_holdout, pool, held, pool.x, C_values=values, C_start=values[len(values) // 2])
    tuned = search.over_width(best_for, search.kernel, held)
    machine = fit(*pool.arrays, tuned.kernel, tuned.C)
    return Fit(machine, tuned.C, pool, held, machine.decide(held.x), keeps_bias=True)


def _survivors(part: Rows, search: Search, share: float) -> Rows:
    return part[survivors(part, search, max(1, int(share * len(part))))]

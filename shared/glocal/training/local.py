"""A gateway's training: from its labelled windows to the support vectors that it shares."""

import numpy as np

from glocal.features.windows import Windows
from glocal.lssvm.kernels import Kernel, typical_gamma
from glocal.lssvm.merging import assign, merge
from glocal.lssvm.pruning import prune
from glocal.lssvm.sampling import balanced, bounded_sample
from glocal.lssvm.selection import select_forward
from glocal.methods import PAPER, Method
from glocal.models.kernel import SENSOR_BITS, Model
from glocal.training.contribution import Contribution
from glocal.training.pool import NotEnoughDataError, train_pool


def contribute(windows: Windows, method: Method) -> Contribution:
    parts = [Contribution(windows.features[:0], windows.working[:0], windows.label[:0], np.zeros(0, int))]
    sets = windows.working @ SENSOR_BITS
    for number in np.unique(sets):
        part = windows[sets == number]
        budget = method.max_vectors * len(part) // len(windows)
        if budget < 1:
            continue
        x, y = part.features.reshape(len(part), -1), 2.0 * part.label - 1
        weight = balanced(y)
        if method is PAPER:
            rows = bounded_sample(y, weight, 600)[0]
            z = (x[rows] - x.mean(axis=0)) / (x.std(axis=0) + 1e-6)
            ones = np.ones(len(rows))
            kept = part[rows[prune(z, y[rows], ones, Kernel(typical_gamma(z, ones)), 10.0, budget)]]
            parts.append(Contribution(kept.features, kept.working, kept.label, np.ones(len(kept), int)))
            continue
        chosen = select_forward(x, y, weight, Kernel(typical_gamma(x, weight)), 1.0, budget)
        owner = assign(x, y, x[chosen], y[chosen])
        counts = np.bincount(owner[owner >= 0], minlength=len(chosen))
        private = np.random.default_rng(x[-64:].view(np.uint32).ravel()).uniform(0.5, 1.5, len(x))
        means = merge(x, private, owner, len(chosen))[0].astype(np.float16).astype(np.float32)
        kept = part[chosen]
        merged = Contribution(means.reshape(kept.features.shape), kept.working, kept.label, counts // 5 * 5)
        parts.append(merged[counts >= method.min_count])
    return Contribution.concatenate(parts)


def local_model(contribution: Contribution, method: Method) -> Model | None:
    try:
        return train_pool({"local": contribution}, method).model
    except NotEnoughDataError:
        return None

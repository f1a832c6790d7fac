"""A gateway's training: from its labelled windows to the support vectors that it shares."""

import hashlib
from dataclasses import replace

import numpy as np

from glocal.arrays import Floats, Ints
from glocal.features.windows import Windows
from glocal.lssvm.kernels import Kernel, typical_gamma
from glocal.lssvm.merging import UNASSIGNED, assign, merge
from glocal.lssvm.pruning import prune
from glocal.lssvm.sampling import balanced, bounded_sample
from glocal.lssvm.selection import select_forward
from glocal.lssvm.tuning import tune
from glocal.methods import PAPER, Method
from glocal.models.kernel import Model
from glocal.signals.samples import SENSOR_BITS
from glocal.training.contribution import MAX_TOTAL_COUNT, Contribution
from glocal.training.heads import signs
from glocal.training.pool import NotEnoughDataError, train_pool

# A loose fit chooses typical windows. A tight one chooses the borderline and the mislabelled.
SELECTION_WIDTH = 0.5
SELECTION_C = 30.0
PAPER_MAX_ROWS = 800


def contribute(windows: Windows, method: Method) -> Contribution:
    """The support vectors, exactly as the hub will read them. Each set of working sensors has its share."""
    choose = _pruned if method is PAPER else _merged
    parts = [as_vectors(windows[:0])]
    sets = windows.working @ SENSOR_BITS
    for number, size in zip(*np.unique(sets, return_counts=True), strict=True):
        if budget := method.max_vectors * int(size) // len(windows):
            parts.append(choose(windows if size == len(windows) else windows[sets == number], budget, method))
    vectors = Contribution.concatenate(parts)
    sent = vectors.features.clip(*method.feature_range).astype(method.wire_dtype)
    return replace(vectors, features=sent.astype(np.float32), count=_coarsen(vectors.count, method.min_count))


def local_model(contribution: Contribution, method: Method) -> Model | None:
    """What the gateway detects with until it has a global model. None without both classes."""
    try:
        return train_pool({"local": contribution}, method).model
    except NotEnoughDataError:
        return None


def _pruned(windows: Windows, budget: int, _method: Method) -> Contribution:
    """As published: the windows that survive pruning, as they are."""
    windows = windows[:: -(-len(windows) // PAPER_MAX_ROWS)]
    x, y, weight = windows.features.reshape(len(windows), -1), signs(windows.label), np.ones(len(windows))
    x = (x - x.mean(axis=0)) / (x.std(axis=0) + 1e-6)
    tuned = tune(x, y, weight)
    return as_vectors(windows[prune(x, y, weight, tuned.kernel, tuned.C, budget)])


def _merged(windows: Windows, budget: int, method: Method) -> Contribution:
    """Averages of the windows around those that forward selection chooses."""
    x, y = windows.features.reshape(len(windows), -1), signs(windows.label)
    rows, weight = bounded_sample(y, balanced(y) / len(y), 2048)
    kernel = Kernel(SELECTION_WIDTH * typical_gamma(x[rows], weight))
    chosen = rows[select_forward(x[rows], y[rows], weight, kernel, SELECTION_C, budget)]
    # Every class gets a centre, even one too rare for selection to notice.
    chosen = np.append(np.unique(y, return_index=True)[1], chosen)
    chosen = chosen[np.sort(np.unique(chosen, return_index=True)[1])][:budget]

    private = _private_weights(windows)
    means, counts = _average(x, y, private, x[chosen], y[chosen])
    kept = _largest(counts, y[chosen], method.min_count)
    chosen = chosen[kept]
    means, counts = _average(x, y, private, means[kept], y[chosen])

    vectors = as_vectors(windows[chosen])
    vectors = replace(vectors, features=means.reshape(vectors.features.shape), count=counts)
    return vectors[counts >= method.min_count]


def _largest(counts: Ints, y: Floats, least: int) -> Ints:
    """The centres that stay, while the rest hand over their windows. Each class keeps enough for its size."""
    kept = []
    for own in (np.flatnonzero(y == sign) for sign in np.unique(y)):
        number = max(1, (counts[own] >= least).sum(), counts[own].sum() // (2 * least))
        kept.append(own[np.argsort(-counts[own], kind="stable")[:number]])
    return np.sort(np.concatenate(kept))


def _average(x: Floats, y: Floats, weight: Floats, centres: Floats, centre_y: Floats) -> tuple[Floats, Ints]:
    owner = assign(x, y, centres, centre_y)
    counts = np.bincount(owner[owner != UNASSIGNED], minlength=len(centres))
    return merge(x, weight, owner, len(centres))[0].astype(np.float32), counts


def _private_weights(windows: Windows) -> Floats:
    """Weights that only the gateway can know, and that any change to its windows draws afresh.

    With plain means, count times mean, subtracted between two uploads, gives back the window that was added.
    """
    digest = hashlib.sha256(np.ascontiguousarray(windows.features).data)
    digest.update(windows.label.tobytes())
    return np.random.default_rng(int.from_bytes(digest.digest())).uniform(0.5, 1.5, len(windows))


def _coarsen(counts: Ints, least: int) -> Ints:
    """Scaled to stay within the limit on their sum, then rounded down to `least` times a power of root 2."""
    room = MAX_TOTAL_COUNT - least * len(counts)
    ratio = np.maximum(counts * room / max(room, counts.sum()) / least, 1)
    return np.asarray(least * 2 ** (np.floor(2 * np.log2(ratio)) / 2), np.int64)


def as_vectors(windows: Windows) -> Contribution:
    """Each window as a support vector of its own."""
    return Contribution(windows.features, windows.working, windows.label, np.ones(len(windows), np.int64))

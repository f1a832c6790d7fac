"""A gateway's support vectors: private averages of its labelled windows."""

import hashlib
from dataclasses import replace
from typing import Final

import numpy as np

from glocal.arrays import Floats, Ints
from glocal.features.spectral import SPECTRAL
from glocal.features.windows import Windows
from glocal.lssvm.kernels import Kernel, typical_gamma
from glocal.lssvm.merging import UNASSIGNED, assign, merge
from glocal.lssvm.sampling import balanced, bounded_sample
from glocal.lssvm.selection import select_forward
from glocal.methods.contribution import Contribution, as_vectors
from glocal.methods.heads import signs

MIN_COUNT: Final = 5
"""The fewest windows that one support vector may stand for."""

# A loose fit chooses typical windows. A tight one chooses the borderline and the mislabelled.
SELECTION_WIDTH = 0.5
SELECTION_C = 30.0


def averages(windows: Windows, budget: int, draw: int) -> Contribution:
    """Averages of the windows around those that forward selection chooses."""
    x, y = windows.features.reshape(len(windows), -1), signs(windows.label)
    rows, weight = bounded_sample(y, balanced(y) / len(y), 2048)
    sample = x[rows].astype(np.float64)  # in float32, each processor's rounding would choose other windows
    kernel = Kernel(SELECTION_WIDTH * typical_gamma(sample, weight))
    chosen = rows[select_forward(sample, y[rows], weight, kernel, SELECTION_C, budget)]
    # Every class gets a centre, even one too rare for selection to notice.
    chosen = np.append(np.unique(y, return_index=True)[1], chosen)
    chosen = chosen[np.sort(np.unique(chosen, return_index=True)[1])][:budget]

    private = _private_weights(windows, draw)
    means, counts = _average(x, y, private, x[chosen], y[chosen])
    kept = _largest(counts, y[chosen], MIN_COUNT)
    chosen = chosen[kept]
    means, counts = _average(x, y, private, means[kept], y[chosen])

    vectors = as_vectors(windows[chosen])
    vectors = replace(vectors, features=means.reshape(vectors.features.shape), count=counts)
    return vectors[counts >= MIN_COUNT]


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


def _private_weights(windows: Windows, draw: int) -> Floats:
    """Weights that only the gateway can know, and that any change to its windows draws afresh.

    With plain means, count times mean, subtracted between two uploads, gives back the window that was added.
    """
    # The features' last bits differ by processor. Rounded sums of the band powers do not, but for one
    # in some hundreds, and yet no upload tells them.
    power = windows.features[..., SPECTRAL.columns("power")].sum(axis=1, dtype=np.float64)
    sums = np.rint([half.sum(axis=0) / 2 for half in np.array_split(power, 2)]).astype("<i8")
    digest = hashlib.sha256(sums.tobytes() + windows.label.tobytes()).digest()
    return np.random.default_rng([draw, int.from_bytes(digest)]).uniform(0.5, 1.5, len(windows))

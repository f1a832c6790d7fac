"""Class balance, and samples that bound the work on many rows."""

import numpy as np

from glocal.arrays import Floats, Ints


def class_numbers(y: Floats) -> Ints:
    """Each row's class, counted from 0 over the classes that occur."""
    labels = y if y.ndim == 1 else y.argmax(axis=1)
    return np.unique(labels, return_inverse=True)[1]


def balanced(y: Floats, weight: Floats | None = None) -> Floats:
    """The weights, scaled so that every class has the same total and the sum stays as it was."""
    classes = class_numbers(y)
    weight = np.ones(len(y)) if weight is None else weight
    totals = np.bincount(classes, weight)
    factors: Floats = totals.mean() / totals
    return weight * factors[classes]


def bounded_sample(y: Floats, weight: Floats, limit: int) -> tuple[Ints, Floats]:
    """At most `limit` rows in rising order, and weights that give each class its former total.

    The classes get equal shares as far as their sizes allow, and at least one row each even past the limit.
    Within a class the rows are evenly spaced, so a sample of a recording covers all of it.
    """
    classes = class_numbers(y)
    sizes = np.bincount(classes)
    taken = np.zeros(len(y), bool)
    for done, number in enumerate(np.argsort(sizes, kind="stable")):
        share = max(1, min(sizes[number], limit // (len(sizes) - done)))
        places = (2 * np.arange(share) + 1) * sizes[number] // (2 * share)
        taken[np.flatnonzero(classes == number)[places]] = True
        limit -= share
    rows = np.flatnonzero(taken)
    growth = np.bincount(classes, weight) / np.bincount(classes[rows], weight[rows])
    return rows, weight[rows] * growth[classes[rows]]

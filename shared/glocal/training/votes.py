"""How much each support vector in the pool counts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from glocal.arrays import Bools, Floats, Ints, Table
from glocal.signals.sensors import V1_SENSORS
from glocal.training.contribution import Contribution

TEMPERING = 0.6
"""A gateway's say in a class grows as this power of its windows, since they repeat one another."""

MAX_SAY = 4.0
"""No gateway has more than this many times the median gateway's say in a class."""


@dataclass(frozen=True, eq=False)
class Votes(Table):
    """The pool's vectors without their features, which are too many to copy."""

    gateway: Ints
    working: Bools
    label: Ints
    weight: Floats


def count_votes(pool: Sequence[Contribution], tempered: bool) -> Votes:
    parts = [Votes(np.full(len(v), i), v.working, v.label, v.count.astype(float)) for i, v in enumerate(pool)]
    nobody = Votes(np.empty(0, int), np.empty((0, len(V1_SENSORS)), bool), np.empty(0, np.int8), np.empty(0))
    votes = Votes.concatenate([nobody, *parts])
    if tempered:
        for label in np.unique(votes.label):
            rows = votes.label == label
            gateway = np.unique(votes.gateway[rows], return_inverse=True)[1]
            windows = np.bincount(gateway, votes.weight[rows])
            say = windows**TEMPERING
            votes.weight[rows] *= (np.minimum(say, MAX_SAY * np.median(say)) / windows)[gateway]
    return votes

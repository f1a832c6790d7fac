"""Telling, from support vectors alone, a gateway whose sensor gives noise or reads in the wrong unit."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np

from glocal.arrays import Floats, Ints
from glocal.features.spectral import SPECTRAL, is_noise
from glocal.lssvm.kernels import squared_distances
from glocal.methods.contribution import Contribution
from glocal.methods.pool import Pool, head_inputs
from glocal.signals.samples import FREEZE

Movement: TypeAlias = tuple[Floats, Ints]
"""One gateway's non-frozen vectors at one place, and their counts."""

MIN_GATEWAYS = 3
MIN_VECTORS = 10
REFERENCES = 7

FAR = 1.4
"""From a gateway's vectors to the fleet's, in times the fleet's median. Some honest wearers reach 3."""

EXPLAINED = 0.7
"""A change of unit leaves less than this of a faulty gateway's distance, and more of an honest one's."""

USUAL_DISTANCE = 5.0
"""What separates two patients. A fleet that is more alike is held to no stricter standard."""

_GAINS = (9.81, 1 / 9.81)  # m/s² taken for g, and the reverse
_LOG_FLOOR = np.log(10)  # of a still sensor's powers
_POWERS = np.r_[tuple(SPECTRAL.columns(group) for group in ("power", "newest_power", "mean_power"))]


def find_signal_faults(pool: Mapping[str, Contribution]) -> dict[str, str]:
    suspects: dict[str, str] = {}
    for place in Pool.of(list(pool.values())).places:
        movements = {}
        for name, vectors in pool.items():
            x, row = head_inputs(vectors, (place,))
            if name in suspects or not len(x):
                continue
            if is_noise(x).all():
                suspects[name] = f"its {place} signal is all noise: check that sensor and its cable"
            # A wearer who is frozen nearly throughout is as quiet as a sensor that reads too little.
            elif (free := vectors.label[row] != FREEZE).sum() >= MIN_VECTORS:
                movements[name] = x[free], vectors.count[row[free]]
        if len(movements) >= MIN_GATEWAYS:
            suspects |= _find_wrong_units(movements, place)
    return suspects


def _find_wrong_units(movements: Mapping[str, Movement], place: str) -> dict[str, str]:
    # A gateway with few vectors covers little of how people move, and makes a poor reference.
    some = list(movements)[:: -(-len(movements) // (4 * REFERENCES))]
    references = sorted(some, key=lambda name: -len(movements[name][0]))[:REFERENCES]
    distances = _distances(list(movements.values()), [movements[name] for name in references])
    far, found = FAR * max(float(np.median(distances)), USUAL_DISTANCE), {}
    for (name, (x, count)), distance in zip(movements.items(), distances, strict=True):
        if distance > far:
            others = [movements[other] for other in references if other != name]
            before, *after = _distances([(_amplified(x, gain), count) for gain in (1, *_GAINS)], others)
            if min(after) < EXPLAINED * before:
                size = "large" if _GAINS[np.argmin(after)] < 1 else "small"
                found[name] = f"its {place} signal is about ten times too {size}: check that sensor's unit"
    return found


def _amplified(x: Floats, gain: float) -> Floats:
    """The features of a signal that many times as large, but for those of its shape."""
    x = x.astype(np.float32)
    x[:, _POWERS] = np.maximum(x[:, _POWERS] + 2 * np.log(gain), _LOG_FLOOR)
    return x


def _distances(movements: Sequence[Movement], references: Sequence[Movement]) -> Floats:
    """The mean distance to the nearest vector, to a reference and back: the median over the references."""
    xs, counts = zip(*references, strict=True)
    their_x, their_count = np.concatenate(xs, dtype=np.float32), np.concatenate(counts)
    starts = np.cumsum([0, *map(len, xs[:-1])])
    their_totals = np.add.reduceat(their_count, starts)
    distances = []
    for x, count in movements:
        apart = np.sqrt(squared_distances(x.astype(np.float32), their_x).clip(0))
        there = count @ np.minimum.reduceat(apart, starts, axis=1) / count.sum()
        back = np.add.reduceat(their_count * apart.min(axis=0), starts) / their_totals
        distances.append(np.sqrt(there * back))
    # A reference is at no distance from itself, which the upper median passes over.
    return np.asarray(np.quantile(distances, 0.5, axis=1, method="higher"))

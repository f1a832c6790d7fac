"""Running means over a sensor's recent windows."""

from itertools import accumulate, pairwise

import numpy as np

from glocal.arrays import Floats
from glocal.features.portable import as_float32, namespace
from glocal.features.windows import HOP_S

_ONE = as_float32(1)


def share_of_newest(age: Floats) -> Floats:
    """The newest window's share in a plain mean over a sensor's unbroken run. 1 forgets the past."""
    xp = namespace(age)
    return _ONE / xp.maximum(age[..., None], xp.asarray(_ONE))


class RunningMeans:
    """Exponential means of several quantities, each given as (its columns, its time constant in seconds).

    Each starts as a plain mean over the sensor's unbroken run of windows, so it has no bias.
    """

    def __init__(self, *quantities: tuple[int, float]) -> None:
        columns, time_constants_s = zip(*quantities, strict=True)
        self.size: int = sum(columns)
        self._parts = [slice(*ends) for ends in pairwise(accumulate(columns, initial=0))]
        self._least_share = as_float32(-np.expm1(-HOP_S / np.repeat(time_constants_s, columns)))

    def follow(self, values: list[Floats], plain_share: Floats, means: Floats) -> tuple[list[Floats], Floats]:
        """Each quantity's mean after each window, and all the means (sensors, size) after the last.

        Values and their means are (n, sensors, 1, columns). `plain_share` is from `share_of_newest`.
        """
        xp = namespace(means)
        share = xp.maximum(plain_share, xp.asarray(self._least_share))
        added, kept = share * _joined(values, axis=-1)[..., 0, :], _ONE - share
        rows: list[Floats] = []
        # A loop, so that rounding is the same however the stream is cut.
        for row in range(share.shape[0]):
            means = added[row, ...] + kept[row, ...] * means
            rows.append(means[None, ...])
        history = _joined(rows, axis=0)
        return [history[..., None, part] for part in self._parts], means


def _joined(parts: list[Floats], axis: int) -> Floats:
    return parts[0] if len(parts) == 1 else namespace(parts[0]).concat(parts, axis=axis)

"""Running means over a sensor's recent windows."""

import numpy as np

from glocal.arrays import Bools, Floats, Ints
from glocal.features.windows import HOP_S


def share_of_newest(age: Ints) -> Floats:
    """The newest window's share in a plain mean over a sensor's unbroken run. 1 forgets the past."""
    return 1 / np.maximum(age, 1, dtype=np.float32)[..., None]


class Memory:
    """Exponential means with a time constant for each column. Each starts as a plain mean, with no bias."""

    def __init__(self, time_constants_s: list[float], sensors: int) -> None:
        self._rates = np.asarray(-np.expm1(-HOP_S / np.array(time_constants_s)), np.float32)
        self._means = np.zeros((sensors, len(time_constants_s)), np.float32)

    def follow(self, values: Floats, share: Floats, sensors: Bools | slice) -> Floats:
        """The means after each row of values (n, chosen sensors, columns)."""
        rates = np.maximum(share, self._rates)
        means = rates * values
        previous, kept = self._means[sensors], 1 - rates
        # A loop, so that rounding is the same however the stream is cut.
        for row in range(len(means)):
            previous = np.add(means[row], kept[row] * previous, out=means[row])
        self._means[sensors] = previous
        return means

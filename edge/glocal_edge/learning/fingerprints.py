"""Recognising a recording that was learnt before."""

import hashlib

import numpy as np

from glocal.signals.samples import Samples
from glocal.signals.sensors import V1_SENSORS


class Fingerprints:
    """A digest for each sensor of whether its axes rise or fall from sample to sample.

    That survives another file name, format, clock or label, and a corrected --unit, --rate or --sensor.
    """

    def __init__(self) -> None:
        self._digests = [hashlib.sha256() for _ in V1_SENSORS]
        self._moved = np.zeros(len(V1_SENSORS), bool)
        self._last_g = Samples.empty(V1_SENSORS).accel_g

    def update(self, samples: Samples) -> Samples:
        """Take in the next samples, and pass them on."""
        accel_g = np.concatenate([self._last_g, samples.accel_g])
        self._last_g = accel_g[-1:]
        turns = (accel_g[1:] > accel_g[:-1]).astype(np.int8) - (accel_g[1:] < accel_g[:-1])
        for sensor, digest in enumerate(self._digests):
            digest.update(turns[:, sensor].tobytes())
            self._moved[sensor] |= turns[:, sensor].any()
        return samples

    def found(self) -> frozenset[str]:
        """Without those of dead or absent sensors, which all look alike."""
        return frozenset(self._digests[sensor].hexdigest()[:32] for sensor in np.flatnonzero(self._moved))

"""The cue rule: smoothing, then a threshold with hysteresis."""

import math
from typing import Final

import numpy as np

from glocal.arrays import Bools, Floats
from glocal.errors import InputError
from glocal.models.scorer import CueRule

SENSITIVITIES: Final = range(-5, 6)
SENSITIVITY_STEP: Final = 0.1


def threshold_for(sensitivity: int) -> float:
    if sensitivity not in SENSITIVITIES:
        raise InputError(
            f"The sensitivity is {sensitivity}. Give a whole number from -5 to 5; 0 is the default."
        )
    return -sensitivity * SENSITIVITY_STEP


def smooth(scores: Floats, rule: CueRule, previous: float = math.nan) -> Floats:
    """An exponential mean, which starts afresh after an unknown score."""
    smoothed = []
    for score in scores.tolist():
        previous = score if math.isnan(previous) else score + rule.memory * (previous - score)
        smoothed.append(previous)
    return np.array(smoothed)


def switch(smoothed: Floats, rule: CueRule, threshold: float, previous: bool = False) -> Bools:
    """Whether the cue is on at each decision. An unknown score turns it off."""
    on = np.concatenate([[previous], smoothed > threshold])
    settled = on | np.concatenate([[True], ~(smoothed >= threshold - rule.release)])
    return np.asarray(on[np.maximum.accumulate(settled * np.arange(len(on)))[1:]])

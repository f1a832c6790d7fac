"""The cue rule: a two-state forward filter over the windows' scores, then a threshold with hysteresis."""

import math
from typing import Final

import numpy as np

from glocal.arrays import Bools, Floats
from glocal.errors import InputError
from glocal.models.correction import Correction
from glocal.models.scorer import CueRule

SENSITIVITIES: Final = range(-5, 6)
SENSITIVITY_STEP: Final = 0.4


def threshold_for(sensitivity: int, correction: Correction | None = None) -> float:
    """The log odds above which the cue comes on."""
    if sensitivity not in SENSITIVITIES:
        raise InputError(
            f"The sensitivity is {sensitivity}. Give a whole number from -5 to 5; 0 is the default."
        )
    return (correction.threshold if correction else 0.0) - sensitivity * SENSITIVITY_STEP


def follow(scores: Floats, rule: CueRule, previous: float = math.nan) -> Floats:
    """The log odds of a freeze, given the scores up to each. After an unknown score it starts afresh."""
    log_odds = []
    for score in scores.tolist():
        frozen = 0 if math.isnan(previous) else (1 + math.tanh(previous / 2)) / 2
        expected = frozen * (1 - rule.stop) + (1 - frozen) * rule.start
        previous = math.log(expected / (1 - expected)) + rule.gain * score
        log_odds.append(previous)
    return np.array(log_odds)


def switch(log_odds: Floats, rule: CueRule, threshold: float, previous: bool = False) -> Bools:
    """Whether the cue is on at each decision. An unknown score turns it off."""
    cue = []
    for value in log_odds.tolist():
        previous = value > threshold - rule.release * previous
        cue.append(previous)
    return np.array(cue, bool)

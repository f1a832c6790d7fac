"""The cue rule: a two-state forward filter over the windows' scores, then a threshold with hysteresis.

The gate of everyday life can keep the cue off. It leaves the log odds as they are.
"""

import math
from types import SimpleNamespace
from typing import Any, Final, NamedTuple

import numpy as np

from glocal.arrays import Bools, Floats
from glocal.errors import InputError
from glocal.everyday.gate import GateState, advance
from glocal.models.correction import Correction
from glocal.models.scorer import CueRule, ModelInfo

SENSITIVITIES: Final = range(-5, 6)
SENSITIVITY_STEP: Final = 0.4


def threshold_for(sensitivity: int, correction: Correction | None = None) -> float:
    """The log odds above which the cue comes on."""
    if sensitivity not in SENSITIVITIES:
        raise InputError(
            f"The sensitivity is {sensitivity}. Give a whole number from -5 to 5; 0 is the default."
        )
    return (correction.threshold if correction else 0.0) - sensitivity * SENSITIVITY_STEP


class Evidence(NamedTuple):
    """What windows say, each by itself: numbers for one window, or arrays for several."""

    score: Any
    """Higher for a freeze. NaN if unknown."""

    likeness: Any
    stepping: Any
    """What the gate takes. They are never NaN, and are 0 for a model that has no gate."""


class CueState(NamedTuple):
    """All zeros is a fresh start."""

    frozen: Any = 0.0
    """The chance of a freeze."""

    cue: Any = 0.0
    """1 while the cue is on."""

    everyday: Any = 0.0
    """1 while knowledge of everyday life rules out a cue."""

    freezing: Any = 0.0
    """The cue at the usual threshold. The gate follows this, so that no setting changes what it rules out."""

    on_foot: Any = 0.0
    likeness: Any = 0.0
    reserve: Any = 0.0
    """The gate's own."""


NUMBERS: Final = SimpleNamespace(
    where=lambda condition, a, b: a if condition else b, isnan=math.isnan, log=math.log, tanh=math.tanh
)
"""The array API as far as `step` uses it, for plain numbers."""


def step(
    xp: Any, info: ModelInfo, threshold: float, evidence: Evidence, state: CueState
) -> tuple[Any, CueState]:
    """One decision: the log odds of a freeze, and the next state. An unknown score starts it afresh.

    It has no branch on values, so that it traces to ONNX.
    """
    log_odds, frozen = _filtered(xp, info.cue, evidence.score, state.frozen)
    on = _passes(info.cue, threshold, log_odds, state.cue)
    if info.gate is None:
        return log_odds, CueState(frozen, xp.where(on, 1.0, 0.0))
    is_open, gate = advance(xp, info.gate, *evidence[1:], state.freezing, GateState(*state[4:]))
    freezing = _passes(info.cue, 0.0, log_odds, state.freezing)
    known, allowed = xp.where(xp.isnan(log_odds), 0.0, 1.0), xp.where(is_open, 1.0, 0.0)
    return log_odds, CueState(
        frozen,
        xp.where(on, allowed, 0.0),
        known * (1 - allowed),
        xp.where(freezing, allowed, 0.0),
        known * gate.on_foot,
        known * gate.likeness,
        known * gate.reserve,
    )


def follow(scores: Floats, rule: CueRule) -> Floats:
    """The log odds of a freeze, given the scores up to each."""
    every, frozen = [], 0.0
    for score in scores.tolist():
        log_odds, frozen = _filtered(NUMBERS, rule, score, frozen)
        every.append(log_odds)
    return np.array(every)


def switch(log_odds: Floats, rule: CueRule, threshold: float, everyday: Bools | None = None) -> Bools:
    """The cue at any threshold, from decisions' scores and where everyday life ruled it out."""
    cue, on = [], False
    for value in (log_odds if everyday is None else np.where(everyday, np.nan, log_odds)).tolist():
        on = _passes(rule, threshold, value, on)
        cue.append(on)
    return np.array(cue, bool)


def _filtered(xp: Any, rule: CueRule, score: Any, frozen: Any) -> tuple[Any, Any]:
    """The log odds of a freeze, and its chance, from its chance at the decision before."""
    expected = frozen * (1 - rule.stop) + (1 - frozen) * rule.start
    log_odds = xp.log(expected / (1 - expected)) + rule.gain * score
    return log_odds, xp.where(xp.isnan(log_odds), 0.0, (1 + xp.tanh(log_odds / 2)) / 2)


def _passes(rule: CueRule, threshold: float, log_odds: Any, was_on: Any) -> Any:
    return log_odds > threshold - rule.release * was_on

"""The best detector for one wearer: a model corrected by their labels, their own model, or a blend."""

from dataclasses import replace

import numpy as np

from glocal.arrays import Bools, Floats
from glocal.detection.cue import SENSITIVITY_STEP, follow, switch
from glocal.detection.quality import caught, false_cues
from glocal.everyday.personal import with_own_everyday
from glocal.features.windows import HOP_S, Windows
from glocal.lssvm.tuning import margin_loss
from glocal.methods.default.choice import choose_models
from glocal.methods.heads import Examples, Recipe, fit_head, signs
from glocal.methods.pool import head_inputs, mean_by_row, mean_of_heads
from glocal.models.correction import Correction
from glocal.models.kernel import Head, Heads
from glocal.models.scorer import CueRule, Scorer
from glocal.signals.samples import FREEZE
from glocal.signals.sensors import places_of

MIN_WINDOWS = 120
MIN_WINDOWS_A_HEAD = 40
BLOCKS = 4
STRENGTHS = (0.0, 0.25, 0.5)
"""Shares of the fitted residual to try. One visit's labels do not hold in full for the next."""

MIN_GAIN = 0.05
CLASS_SHARES = np.array([0.6, 0.4])
"""Not frozen, and frozen. With equal shares, corrections buy catches with needless cues."""

# The cost of a threshold, counted in false cues.
MISS_COST = 3.0
NEEDLESS_COST_PER_S = 0.15
STEP_COST = 2.0


def _weigh(y: Floats, weight: Floats) -> Floats:
    """Each class has its share, unless it has only a few seconds."""
    frozen = (y > 0).astype(int)
    return np.asarray(weight * (weight.sum() * CLASS_SHARES / (np.bincount(frozen, weight, 2) + 10))[frozen])


RECIPE = Recipe(24, _weigh, fixed=(0.5, 0.06), candidates=160)


def personalise(model: Scorer, windows: Windows) -> Correction:
    """Validated on blocks of the windows, which come in time order. What would do harm is left out."""
    if model.info.format == 1:  # it keeps the cues that release 0.1.0 gave with it
        return correct(model, windows)
    choice = choose_models(model, windows)
    if choice.own_share:
        rows = ~np.isnan(choice.held_out)
        threshold = _best_threshold(windows.label[rows] == FREEZE, choice.held_out[rows], model.info.cue)
        reason = "the wearer's own model takes part"
        correction = Correction(
            model.info.version, reason, None, threshold, choice.own, choice.own_share, choice.reasons
        )
    else:
        correction = replace(correct(model, windows), choices=choice.reasons)
    if choice.own is None or set(choice.own_share.values()) == {1}:
        return correction
    return with_own_everyday(model, correction, choice.own, windows)


def correct(model: Scorer, windows: Windows) -> Correction:
    """Small heads on what the model gets wrong, and the wearer's threshold."""
    version, scores = model.info.version, model.score(windows)
    if np.isnan(scores).any():
        windows, scores = windows[~np.isnan(scores)], scores[~np.isnan(scores)]
    if len(windows) < MIN_WINDOWS:
        return Correction(version, "less than a minute is labelled")

    y, frozen = signs(windows.label), windows.label == FREEZE
    heads, change = _fit_residuals(windows, y, y - scores)
    # With one class, validation cannot see the harm done to the other.
    strengths = STRENGTHS if frozen.any() and not frozen.all() else STRENGTHS[:2]
    weight = _weigh(y, np.ones(len(y)))
    losses = np.array([margin_loss(y, scores + strength * change, weight) for strength in strengths])
    gain = 1 - losses.min() / losses[0] if losses[0] else 0.0
    strength = strengths[losses.argmin()] if gain > MIN_GAIN else 0.0

    threshold = _best_threshold(frozen, scores + strength * change, model.info.cue)
    if not strength:
        reason = "validation on the wearer's labels found no gain"
        return Correction(
            version, f"{reason} but from another threshold" if threshold else reason, None, threshold
        )
    scaled = Heads(tuple(_scaled(head, strength) for head in heads.members))
    return Correction(version, f"the error on held-out labels is {gain:.0%} lower", scaled, threshold)


def _fit_residuals(windows: Windows, y: Floats, residual: Floats) -> tuple[Heads, Floats]:
    """A head for each place, and what they add to each window's score when its block is held out."""
    block = np.arange(len(y)) * BLOCKS // len(y)
    members, held_out = [], []
    for place in places_of(windows.sensors):
        x, row = head_inputs(windows, (place,))
        if len(row) >= MIN_WINDOWS_A_HEAD:
            examples = Examples(x, y[row], residual[row], 1 / np.bincount(row)[row], block[row])
            head, scores = fit_head((place,), examples, RECIPE)
            members.append(head)
            held_out.append(mean_by_row(np.nan_to_num(scores), row, len(y)))
    change = np.nan_to_num(mean_of_heads(np.column_stack(held_out))) if members else np.zeros(len(y))
    return Heads(tuple(members)), change


def _best_threshold(frozen: Bools, scores: Floats, rule: CueRule) -> float:
    """The cheapest for this wearer. It moves as far as the evidence pays for, and not without a freeze."""
    if not frozen.any() or frozen.all():
        return 0.0
    log_odds = follow(scores, rule)

    def cost(steps: int) -> float:
        cue = switch(log_odds, rule, steps * SENSITIVITY_STEP)
        missed, needless_s = (~caught(frozen, cue)).sum(), (cue & ~frozen).sum() * HOP_S
        mistakes = MISS_COST * missed + false_cues(frozen, cue) + NEEDLESS_COST_PER_S * needless_s
        return float(mistakes + STEP_COST * abs(steps))

    return min(range(-3, 4), key=cost) * SENSITIVITY_STEP


def _scaled(head: Head, factor: float) -> Head:
    machine = head.machine
    return replace(head, machine=replace(machine, alpha=factor * machine.alpha, bias=factor * machine.bias))

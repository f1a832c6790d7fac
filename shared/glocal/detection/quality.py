"""How well scores and cues match the truth, on decisions half a second apart."""

from typing import Final

import numpy as np

from glocal.arrays import Bools, Floats, Ints, runs
from glocal.features.windows import HOP_S

NEAR_S: Final = 2.0
"""A run of the cue is false if it is further than this from every episode."""


def auc(frozen: Bools, score: Floats, weight: Floats | None = None) -> float:
    """The chance that a frozen decision outscores another. NaN scores rank lowest; NaN with one class."""
    weight = np.ones(len(score)) if weight is None else weight
    rank = np.unique(np.where(np.isnan(score), -np.inf, score), return_inverse=True)[1]
    positive, negative = np.bincount(rank, weight * frozen), np.bincount(rank, weight * ~frozen)
    pairs = positive.sum() * negative.sum()
    return float(positive @ (negative.cumsum() - negative / 2) / pairs) if pairs else np.nan


def caught(frozen: Bools, cue: Bools) -> Bools:
    """For each episode, whether the cue is on at some decision during it."""
    return _any_within(cue, runs(frozen))


def is_false(frozen: Bools, cue: Bools) -> Bools:
    """For each run of the cue, whether it is false."""
    reach = round(NEAR_S / HOP_S)
    widened = runs(cue) + np.array([-reach, reach])
    return ~_any_within(frozen, widened.clip(0, len(cue)))


def false_cues(frozen: Bools, cue: Bools) -> int:
    return int(is_false(frozen, cue).sum())


def delays_s(frozen: Bools, cue: Bools) -> Floats:
    """From onset to cue, for the caught episodes that began with the cue off."""
    onsets = runs(frozen)[caught(frozen, cue), 0]
    onsets = onsets[~np.append(False, cue)[onsets]]
    sounding = np.flatnonzero(cue)
    return np.asarray((sounding[np.searchsorted(sounding, onsets)] - onsets) * HOP_S)


def _any_within(mask: Bools, spans: Ints) -> Bools:
    seen = np.append(0, mask.cumsum())
    return np.asarray(seen[spans[:, 1]] > seen[spans[:, 0]])

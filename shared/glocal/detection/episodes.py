"""Episodes of freezing, found offline from the windows' scores.

The live cue knows only the past, so it starts late and lingers. Here the scores are smoothed both ways,
and an episode lasts for as long as they are high. The wearer's sensitivity setting plays no part.
"""

from dataclasses import dataclass
from typing import Final, Self

import numpy as np

from glocal.arrays import Bools, Floats, Ints, Table, runs
from glocal.features.windows import HOP_S
from glocal.models.scorer import CueRule
from glocal.signals.spans import NO_SPANS, Spans, lengths_s

SMOOTHING_S: Final = 0.75
"""The standard deviation of the Gaussian that smooths the scores."""

THRESHOLD: Final = 0.2
"""The smoothed score is above this in an episode. There, time found is about time rated."""

FLOOR: Final = -0.1
LONGEST_DIP_S: Final = 3.0
"""A dip in the score ends an episode only if it is this deep, or longer than this."""

_LOG_ODDS_A_POINT = 4.0
"""How fast the odds that a rater marks a moment as frozen rise with its smoothed score."""

_DOUBTFUL = 1 / 3
"""Above the chance at a score of 0, which is what hours of everyday life can be held down to."""

_FINDING_S = 5.0  # what it costs a rater to find a place in the video


@dataclass(frozen=True, eq=False)
class Stretches(Table):
    start_s: Floats
    end_s: Floats

    confidence: Floats
    """From 0 to 1, by how far its scores lie on our side of the threshold. It is not calibrated."""

    @classmethod
    def empty(cls) -> Self:
        return cls(np.empty(0), np.empty(0), np.empty(0))

    @property
    def spans(self) -> Spans:
        return np.column_stack([self.start_s, self.end_s])


@dataclass(frozen=True, eq=False)
class Findings:
    episodes: Stretches

    doubts: Stretches
    """Where an error is likeliest, inside episodes or outside. The best use of a rater's time first."""

    scored: Spans
    """Nothing is known about the rest of the time."""

    frozen: Bools
    """For each window, whether it lies in an episode."""

    @property
    def scored_s(self) -> float:
        return float(lengths_s(self.scored).sum())

    @property
    def frozen_s(self) -> float:
        return float(lengths_s(self.episodes.spans).sum())


def find_episodes(time_s: Floats, window_score: Floats) -> Findings:
    """From a `Detector`'s decisions, or a stored trace. No episode spans a gap or an unknown score."""
    episodes, doubts, scored = [Stretches.empty()], [Stretches.empty()], [NO_SPANS]
    frozen = np.zeros(len(time_s), bool)
    for start, stop in _unbroken(time_s, window_score):
        own_s, score = time_s[start:stop], _smoothed(window_score[start:stop])
        rows = _bridged(runs(score > THRESHOLD), LONGEST_DIP_S, score <= FLOOR)
        for first, last in rows + start:
            frozen[first:last] = True
        chance = (1 + np.tanh(_LOG_ODDS_A_POINT / 2 * (score - THRESHOLD))) / 2
        right = np.where(frozen[start:stop], chance, 1 - chance)
        episodes.append(_stretches(own_s, rows, right))
        rows = _bridged(runs(right < 1 - _DOUBTFUL), _FINDING_S / 2)
        doubts.append(_stretches(own_s, rows, right))
        scored.append(_spans(own_s, np.array([[0, stop - start]])))
    ranked = Stretches.concatenate(doubts)
    ranked = ranked[np.argsort(-review_yield(ranked), kind="stable")]
    return Findings(Stretches.concatenate(episodes), ranked, np.concatenate(scored), frozen)


def review_yield(doubts: Stretches) -> Floats:
    """The seconds of error that a rater can expect to mend for each second spent on a stretch."""
    length_s = lengths_s(doubts.spans)
    return np.asarray((1 - doubts.confidence) * length_s / (length_s + _FINDING_S))


def window_scores_of(log_odds: Floats, rule: CueRule) -> Floats:
    """Undo the cue's filter, for a trace that release 0.1.0 stored. It kept only the filtered score."""
    log_odds = log_odds.astype(float)
    frozen = np.nan_to_num((1 + np.tanh(np.append(np.nan, log_odds)[:-1] / 2)) / 2)
    expected = frozen * (1 - rule.stop) + (1 - frozen) * rule.start
    return np.asarray((log_odds - np.log(expected / (1 - expected))) / rule.gain)


def _unbroken(time_s: Floats, score: Floats) -> Ints:
    """The start and the stop of each run of scored windows that are a hop apart."""
    known, steps_s = ~np.isnan(score), np.diff(time_s)
    joined = known[:-1] & known[1:] & (steps_s > HOP_S * 0.75) & (steps_s < HOP_S * 1.25)
    starts, lasts = known & ~np.append(False, joined), known & ~np.append(joined, False)
    return np.column_stack([np.flatnonzero(starts), np.flatnonzero(lasts) + 1])


def _smoothed(score: Floats) -> Floats:
    reach = round(3 * SMOOTHING_S / HOP_S)
    weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) * HOP_S / SMOOTHING_S) ** 2)
    return np.convolve(np.pad(score, reach, "edge"), (weights / weights.sum()).astype(np.float32), "valid")


def _spans(time_s: Floats, rows: Ints) -> Spans:
    """Edges lie halfway between windows, but none is later than the newest sample."""
    edges_s = np.concatenate([time_s[:1] - HOP_S, time_s[:-1] + HOP_S / 2, time_s[-1:]])
    return edges_s[rows]


def _bridged(rows: Ints, gap_s: float, barred: Bools | None = None) -> Ints:
    """The runs, joined across each gap that is no longer than this and holds no barred row."""
    gaps = rows.ravel()[1:-1].reshape(-1, 2)
    closed = (gaps[:, 1] - gaps[:, 0]) * HOP_S <= gap_s
    if barred is not None:
        closed &= _within(barred, gaps) == 0
    return np.concatenate([rows.ravel()[:1], gaps[~closed].ravel(), rows.ravel()[-1:]]).reshape(-1, 2)


def _stretches(time_s: Floats, rows: Ints, right: Floats) -> Stretches:
    spans = _spans(time_s, rows)
    return Stretches(spans[:, 0], spans[:, 1], _within(right, rows) / (rows[:, 1] - rows[:, 0]))


def _within(values: Floats | Bools, rows: Ints) -> Floats:
    """The sum of the values over each run of rows."""
    return np.add.reduceat(np.append(values, np.float32(0)), rows.ravel())[::2].astype(float)

"""How well two raters agree about freezing. Either may be the detector."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Final

import numpy as np

from glocal.arrays import Floats, Ints, runs
from glocal.detection.quality import NEAR_S
from glocal.features.windows import HOP_S
from glocal.signals.intervals import Intervals
from glocal.signals.samples import FREEZE, UNKNOWN

MIN_PATIENTS: Final = 3
"""With fewer, there is no correlation and no interval."""


@dataclass(frozen=True)
class Tally:
    """Over the time that both have judged. The tallies of several recordings add up."""

    compared_s: float = 0.0
    rated_s: float = 0.0
    found_s: float = 0.0
    both_s: float = 0.0
    """Frozen according to the reference, to the other, and to both."""

    rated_episodes: int = 0
    found_episodes: int = 0

    rated_overlapped: int = 0
    found_overlapped: int = 0
    """The episodes of each that share some time with one of the other's."""

    matched: int = 0
    """Pairs of episodes that share more than half of the time that they cover together."""

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            *(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True))
        )


def tally(time_s: Floats, rated: Ints, found: Ints) -> Tally:
    """Compare two sets of labels, given every half second. Time that either leaves unknown does not count."""
    known = (rated != UNKNOWN) & (found != UNKNOWN)
    # A moment of dispute does not split an episode. A longer gap does.
    gaps = np.flatnonzero(np.abs(np.diff(time_s[known])) > NEAR_S + HOP_S) + 1
    one, other = (np.insert(labels[known] == FREEZE, gaps, False) for labels in (rated, found))
    ones, others, shared = runs(one), runs(other), runs(one & other)
    in_one, in_other = (np.searchsorted(own[:, 0], shared[:, 0], side="right") - 1 for own in (ones, others))
    together = np.diff(ones[in_one]) + np.diff(others[in_other]) - np.diff(shared)
    return Tally(
        HOP_S * int(known.sum()),
        HOP_S * int(one.sum()),
        HOP_S * int(other.sum()),
        HOP_S * int((one & other).sum()),
        len(ones),
        len(others),
        len(np.unique(in_one)),
        len(np.unique(in_other)),
        int((2 * np.diff(shared) > together).sum()),
    )


def tally_raters(time_s: Floats, raters: Mapping[str, Intervals]) -> Tally:
    """The second rater against the first, at these times. Empty with fewer than two."""
    if len(raters) < 2:
        return Tally()
    first, second, *_ = raters.values()
    return tally(time_s, first.label_at(time_s), second.label_at(time_s))


@dataclass(frozen=True)
class Agreement:
    figures: dict[str, float | None]
    """None where a figure is undefined."""

    intervals: dict[str, tuple[float, float]]
    """95%. For a bias, that of the mean difference; its limits of agreement are among the figures."""

    patients: dict[str, dict[str, float]]
    """Each one's `percent_frozen` and `episodes` as found, and the same as `rated_...`."""


def agreement(tallies: Mapping[str, Tally]) -> Agreement | None:
    """Over patients, for those who have any time to compare. The F1s pool all of their time."""
    patients = {
        name: {
            "rated_percent_frozen": 100 * own.rated_s / own.compared_s,
            "percent_frozen": 100 * own.found_s / own.compared_s,
            "rated_episodes": float(own.rated_episodes),
            "episodes": float(own.found_episodes),
        }
        for name, own in tallies.items()
        if own.compared_s
    }
    if not patients:
        return None
    figures, intervals = _pooled(sum(tallies.values(), Tally())), {}
    for outcome in ("percent_frozen", "episodes"):
        pairs = np.array([(own[f"rated_{outcome}"], own[outcome]) for own in patients.values()])
        bias, intervals[f"bias_{outcome}"], limits = bland_altman(pairs)
        correlation, intervals[f"icc_{outcome}"] = icc(pairs)
        figures |= {
            f"icc_{outcome}": correlation,
            f"bias_{outcome}": bias,
            f"lower_limit_{outcome}": limits[0],
            f"upper_limit_{outcome}": limits[1],
        }
    return Agreement(
        {name: value if math.isfinite(value) else None for name, value in figures.items()},
        {name: ends for name, ends in intervals.items() if np.isfinite(ends).all()},
        patients,
    )


@np.errstate(invalid="ignore", divide="ignore")
def icc(pairs: Floats) -> tuple[float, tuple[float, float]]:
    """ICC(2,1) of n subjects by two raters, (n, 2), and its 95% interval. NaN where they are undefined.

    This is absolute agreement of single ratings under two-way random effects (Shrout and Fleiss, 1979).
    """
    from scipy.special import fdtri  # a tenth of a second to import, and only the reports need it

    n = len(pairs)
    if n < MIN_PATIENTS:
        return math.nan, (math.nan, math.nan)
    # With two raters, the mean squares follow from the sums and the differences.
    difference = pairs[:, 1] - pairs[:, 0]
    subjects, error = pairs.sum(axis=1).var(ddof=1) / 2, difference.var(ddof=1) / 2
    raters = n * difference.mean() ** 2 / 2
    others = 2 * raters + (n - 2) * error
    value = n * (subjects - error) / (others + n * subjects)
    if not others and subjects:
        return 1.0, (1.0, 1.0)
    # Satterthwaite's degrees of freedom for the mixture of the raters' and the error's mean squares.
    a, b = 2 * value * raters, (n * (1 + value) - 2 * value) * error
    freedom = (a + b) ** 2 / (a**2 + b**2 / (n - 1))
    ends = subjects / fdtri(n - 1, freedom, 0.975), subjects * fdtri(freedom, n - 1, 0.975)
    low, high = (float(n * (end - error) / (others + n * end)) for end in ends)
    return float(value), (low, high)


def bland_altman(pairs: Floats) -> tuple[float, tuple[float, float], tuple[float, float]]:
    """The mean of the second rater less the first, its 95% interval, and the 95% limits of agreement."""
    from scipy.special import stdtrit

    difference = pairs[:, 1] - pairs[:, 0]
    bias, n = float(difference.mean()), len(pairs)
    spread = float(difference.std(ddof=1)) if n >= MIN_PATIENTS else math.nan
    margin = float(stdtrit(n - 1, 0.975)) * spread / math.sqrt(n)
    return bias, (bias - margin, bias + margin), (bias - 1.96 * spread, bias + 1.96 * spread)


def _pooled(total: Tally) -> dict[str, float]:
    def share(part: float, whole: float) -> float:
        return part / whole if whole else math.nan

    episodes = total.rated_episodes + total.found_episodes
    recall = total.rated_overlapped / max(total.rated_episodes, 1)
    precision = total.found_overlapped / max(total.found_episodes, 1)
    return {
        "f1_by_sample": share(2 * total.both_s, total.rated_s + total.found_s),
        "f1_by_episode": 2 * recall * precision / (recall + precision) if recall else share(0, episodes),
        "f1_by_matched_episode": share(2 * total.matched, episodes),
        "hours": total.compared_s / 3600,
    }

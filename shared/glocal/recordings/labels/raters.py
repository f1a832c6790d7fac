"""From annotations with a meaning to each rater's intervals, and from those to what the raters agree on."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, compress
from typing import Final

import numpy as np

from glocal.arrays import Bools, Floats, Ints
from glocal.errors import InputError
from glocal.recordings.labels.annotations import Annotation, LabelFile, has_length
from glocal.recordings.labels.tiers import FREEZES, UNNAMED, Tiers, Vocabulary, describe, how_to_name
from glocal.recordings.labels.wording import DETECTED, RATER, Meaning, plain
from glocal.signals.intervals import Intervals
from glocal.signals.samples import FREEZE, NO_FREEZE, UNKNOWN
from glocal.signals.spans import lengths_s, seconds_between

log = logging.getLogger(__name__)

USUAL_FREEZE_S: Final = (0.1, 900.0)
"""The median freeze of a file lies between these, unless its times are in another unit than was thought."""

MAX_RATERS: Final = 20

SLIVER_S: Final = 0.25
"""Two tiers drawn by hand over one freeze differ by this much."""

DOUBTED: Final = -2
"""A rater's "uncertain". Unlike time that they did not watch, it overrules another rater's opinion."""

_USED = (Meaning.FROZEN, Meaning.REVIEWED, Meaning.UNCERTAIN, Meaning.DETECTED, Meaning.SUPERSEDED)

_INITIALS = re.compile(r"[ _-]*\d+$|(^|[ _-]+)(?!(FOG|L|R)$)[A-Z]{1,3}$")
"""Or a number, at the end of a tier's name. L and R are more likely the legs."""

Marks = list[tuple[Annotation, Meaning]]


@dataclass(frozen=True)
class Rating:
    """One rater's work."""

    opinions: Intervals
    """`FREEZE`, `NO_FREEZE` or `DOUBTED`."""

    lists_only_freezes: bool

    @property
    def known(self) -> Intervals:
        return self.opinions[self.opinions.label != DOUBTED]

    def shifted(self, by_s: float) -> "Rating":
        return Rating(self.opinions.shifted(by_s), self.lists_only_freezes)


def ratings_in(name: str, file: LabelFile, tiers: Tiers) -> dict[str, Rating]:
    """By rater, or under "" if the file is one rater's."""
    file = _with_one_spelling(file)
    vocabulary = Vocabulary(file, tiers)
    marks = list(zip(file.annotations, vocabulary.meanings(), strict=True))
    _check_lengths(name, marks)
    ratings = {rater: _rating(own) for rater, own in _by_rater(file, vocabulary, marks).items()}
    _check_unnamed(name, marks, agreed(list(ratings.values())))
    if not any(len(rating.known) for rating in ratings.values()):
        if any(meaning is Meaning.DETECTED for _, meaning in marks) or DETECTED in file.tiers:
            raise InputError(
                f"{name} holds detections that nobody has reviewed. Correct them in ELAN, and mark the time "
                "that was watched on the tier 'reviewed'."
            )
        raise InputError(f"{name} marks no time as frozen or as reviewed. Fill in its labels.")
    if not any((rating.opinions.label == NO_FREEZE).any() for rating in ratings.values()):
        log.warning(
            "%s marks no time outside its freezes as reviewed, so that time stays unknown. "
            "Add intervals labelled 'reviewed', or name their tier.",
            name,
        )
    if any(meaning is Meaning.SUPERSEDED for _, meaning in marks):
        own = vocabulary.tiers_of_freezes[0]
        log.warning("%s: the freezes are those on %r. Other detections stay unknown.", name, own[:40])
    if blank := [each for each, _ in marks if each.tier == ""]:
        log.warning(
            "%s has no label, so its time stays unknown (rows like it: %d).", blank[0].place, len(blank)
        )
    return ratings


def agreed(ratings: Sequence[Rating]) -> Intervals:
    """Time that one rater doubts, or on which two differ, is unknown. What only one has watched is theirs.

    A bare list of freezes says nothing of what was watched, so it disputes every freeze that it lacks.
    """
    edges_s = np.unique(np.concatenate([(r.opinions.start_s, r.opinions.end_s) for r in ratings], axis=1))
    opinions = np.array([rating.opinions.label_at(edges_s[:-1]) for rating in ratings])
    bare = np.array([[rating.lists_only_freezes] for rating in ratings])
    frozen, walking = (opinions == FREEZE).any(axis=0), (opinions == NO_FREEZE).any(axis=0)
    denied = walking | (bare & (opinions == UNKNOWN)).any(axis=0)
    label = np.select(
        [(opinions == DOUBTED).any(axis=0), frozen & ~denied, walking & ~frozen],
        [UNKNOWN, FREEZE, NO_FREEZE],
        UNKNOWN,
    )
    return _joined(edges_s, label)


def _with_one_spelling(file: LabelFile) -> LabelFile:
    """`FOG` and `fog.` are one tier typed twice, unless the file declares its tiers."""
    names = dict.fromkeys(each.tier for each in file.annotations if each.tier)
    spelling = {plain(name): name for name in reversed(names)}
    if file.tiers or len(spelling) == len(names):
        return file
    respelt = [replace(each, tier=each.tier and spelling[plain(each.tier)]) for each in file.annotations]
    return replace(file, annotations=respelt)


def _by_rater(file: LabelFile, vocabulary: Vocabulary, marks: Marks) -> dict[str, Marks]:
    """Raters are told apart only if the freezes are theirs. What bears no name belongs to all of them."""
    freezes: dict[str, list[Annotation]] = {tier: [] for tier in vocabulary.tiers_of_freezes}
    for each, meaning in marks:
        if meaning in FREEZES:
            freezes.setdefault(each.tier or "", []).append(each)
    rivals = _rival_tiers(freezes)
    of_tier = {
        tier: _rater_of(tier, file) or (tier if tier in rivals else "")
        for tier in {*freezes, *(each.tier or "" for each, _ in marks)}
    }
    raters = [each.rater or of_tier[each.tier or ""] for each, _ in marks]
    named = {of_tier[tier] for tier in freezes}
    if any(each.rater for each, meaning in marks if meaning is Meaning.FROZEN):
        named |= {each.rater for each, meaning in marks if meaning in (Meaning.FROZEN, Meaning.REVIEWED)}
    named -= {""}
    if len(named) > MAX_RATERS:
        raise InputError(f"{marks[0][0].place}: there are over {MAX_RATERS} raters. Check their column.")
    if len(named) < 2:
        return {"": marks}
    return {
        rater: [mark for mark, own in zip(marks, raters, strict=True) if own == rater or own not in named]
        for rater in sorted(named)
    }


def _rater_of(tier: str, file: LabelFile) -> str:
    """The rater in a name such as `FOG_rater2`, or else the one that the file gives for the tier."""
    named = RATER.search(plain(tier))
    return named[0] if named else file.tiers.get(tier, "")


def _rival_tiers(freezes: dict[str, list[Annotation]]) -> set[str]:
    """Tiers such as `FOG_AB` and `FOG_CD` are two raters' if they overlap, which kinds of freeze do not."""
    alike = defaultdict(list)
    for tier in filter(_INITIALS.search, freezes):
        alike[_INITIALS.sub("", tier)].append(tier)
    rivals: set[str] = set()
    for tiers in alike.values():
        for pair in combinations(tiers[: MAX_RATERS + 1], 2):
            one, other = (_spans(freezes[tier]) for tier in pair)
            edges_s = np.unique(np.concatenate([one, other]))
            both = _covered(edges_s[:-1], one) & _covered(edges_s[:-1], other)
            if (np.diff(edges_s)[both] > SLIVER_S).any():
                rivals.update(tiers)
    return rivals


def _rating(marks: Marks) -> Rating:
    spans_s = {meaning: _spans(each for each, own in marks if own is meaning) for meaning in _USED}
    edges_s = np.unique(np.concatenate(list(spans_s.values())))
    frozen, reviewed, doubted, detected, superseded = (
        _covered(edges_s[:-1], spans_s[each]) for each in _USED
    )
    label = np.select(
        [doubted, frozen | (detected & reviewed), superseded & reviewed, reviewed],
        [DOUBTED, FREEZE, DOUBTED, NO_FREEZE],
        UNKNOWN,
    )
    return Rating(_joined(edges_s, label), lists_only_freezes=not reviewed.any())


def _check_lengths(name: str, marks: Marks) -> None:
    for each, meaning in marks:
        is_a_moment = each.end_s == each.start_s and meaning is not Meaning.FROZEN
        if meaning in _USED and not has_length(each) and not is_a_moment:
            raise InputError(
                f"{each.place}: {each.tier or 'a freeze'!r} has no length, so it would be lost. "
                "Give it a start and a later end, or delete it."
            )
    spans_s = _spans(each for each, meaning in marks if meaning is Meaning.FROZEN)
    if not len(spans_s):
        return
    starts_s, ends_s = np.sort(spans_s, axis=0).T
    if marks[0][0].tier is None and not marks[0][0].rater and (starts_s[1:] < ends_s[:-1]).any():
        raise InputError(f"{name} has intervals that overlap, so not all are freezes. Add a column 'label'.")
    usual_s = np.median(np.diff(spans_s))
    if not USUAL_FREEZE_S[0] <= usual_s <= USUAL_FREEZE_S[1]:
        unit, suffix = ("milliseconds", "ms") if usual_s > 1 else ("seconds", "s")
        raise InputError(
            f"The freezes of {name} would last about {usual_s:g} s each, so its times are in another unit. "
            f"If they are {unit}, name the columns start_{suffix} and end_{suffix}."
        )


def _check_unnamed(name: str, marks: Marks, labels: Intervals) -> None:
    """A tier that nobody named is left out, unless it may mark a freeze in time labelled as free of them."""
    walking = labels[labels.label == NO_FREEZE]
    suspects = [each for each, meaning in marks if meaning is Meaning.SUSPECT]
    spans_s = _spans(suspects)
    middles_s = spans_s[:, 0] + np.nan_to_num(lengths_s(spans_s)) / 2
    overlap_s = seconds_between(np.column_stack([walking.start_s, walking.end_s]), *spans_s.T)
    contradicts = (overlap_s > SLIVER_S) | (walking.label_at(middles_s) == NO_FREEZE)
    contrary = list(compress(suspects, contradicts))
    if contrary:
        raise InputError(
            f"{contrary[0].place}: {describe(contrary)} may mark freezes, in time that would count as "
            f"free of them. {how_to_name()}"
        )
    if left_out := [each for each, meaning in marks if meaning in UNNAMED]:
        log.warning("%s: left out %s.", name, describe(left_out))


def _spans(annotations: Iterable[Annotation]) -> Floats:
    return np.array([(each.start_s, each.end_s) for each in annotations]).reshape(-1, 2)


def _covered(time_s: Floats, spans_s: Floats) -> Bools:
    begun, ended = (np.searchsorted(np.sort(edge_s), time_s, side="right") for edge_s in spans_s.T)
    return begun > ended


def _joined(edges_s: Floats, label: Ints) -> Intervals:
    """The runs of one label between these edges, less those that are unknown."""
    first = np.flatnonzero(np.diff(label, prepend=DOUBTED - 1))
    ends_s = np.append(edges_s[first[1:]], edges_s[-1:])[: len(first)]
    runs = Intervals(edges_s[first], ends_s, label[first].astype(np.int8))
    return runs[runs.label != UNKNOWN]

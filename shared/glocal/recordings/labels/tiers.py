"""What each annotation means: by the names that the user gave, or else by those in common use."""

from collections import defaultdict
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from itertools import compress, filterfalse, pairwise

from glocal.errors import InputError
from glocal.recordings.labels.annotations import Annotation, LabelFile
from glocal.recordings.labels.wording import (
    ABOUT_FREEZING,
    DETECTED,
    DETECTED_TEXT,
    KIND_OF_FREEZE,
    NOTHING,
    OTHER_STATE,
    TEMPLATE,
    TO_CHECK,
    TRIGGER_OR_TYPE,
    WORDS,
    Meaning,
    match,
    plain,
    said,
    verdict,
    without_rater,
)
from glocal.recordings.options import option

UNNAMED = (Meaning.LEFT_OVER, Meaning.SUSPECT)
FREEZES = (Meaning.FROZEN, Meaning.DETECTED)

_SET_ASIDE = (Meaning.UNCERTAIN, Meaning.IGNORED)


@dataclass(frozen=True)
class Tiers:
    """The names of the tiers, or labels, with each meaning."""

    frozen: tuple[str, ...] = ()
    reviewed: tuple[str, ...] = ()
    uncertain: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()


class Vocabulary:
    """The meanings in one file."""

    def __init__(self, file: LabelFile, tiers: Tiers) -> None:
        self._file, self._tiers = file, tiers
        self._given = _given_meanings(tiers)
        self._by_tier: dict[str, list[Annotation]] = {tier: [] for tier in file.tiers}
        for each in file.annotations:
            self._by_tier.setdefault(each.tier or "", []).append(each)
        self._texts = {tier: {plain(each.value) for each in own} for tier, own in self._by_tier.items()}
        names = set(map(plain, self._by_tier))
        names |= {without_rater(name) for name in names}
        self._given_values = {name: meaning for name, meaning in self._given.items() if name not in names}

        self._of_tier = {tier: self._tier_meaning(tier) for tier in self._by_tier}
        self.tiers_of_freezes = [
            tier for tier, own in self._of_tier.items() if own in FREEZES and plain(tier) != DETECTED
        ]
        """Those that a rater made, which Glocal's own is not."""

        self._continuous = {
            tier for tier, own in self._of_tier.items() if own is Meaning.FROZEN and self._is_continuous(tier)
        }
        self._in_words = {
            tier for tier, own in self._texts.items() if all(match(WORDS, text) for text in own)
        }

    def meanings(self) -> list[Meaning]:
        """Those of the file's annotations. A file in which a freeze could be mistaken is refused."""
        for tier in filterfalse(_describes_freezes, self.tiers_of_freezes):
            self._check_states(tier)
        meaning_of = cache(self._meaning)
        found = [meaning_of(each.tier, each.value) for each in self._file.annotations]
        self._check_left_over(list(compress(self._file.annotations, (own in UNNAMED for own in found))))
        return found

    def _tier_meaning(self, tier: str) -> Meaning | None:
        """No name and no flag turns Glocal's own tiers, or a copy of its detections, into a rater's word."""
        name = plain(tier)
        meaning = self._named(name) if name else Meaning.UNCERTAIN
        if meaning in _SET_ASIDE:
            return meaning
        if any(text.startswith(plain(DETECTED_TEXT)) for text in self._texts[tier]):
            return Meaning.DETECTED
        return match(TEMPLATE, name) if name in (DETECTED, TO_CHECK) else meaning

    def _named(self, name: str) -> Meaning | None:
        bare = without_rater(name)
        if given := self._given.get(name) or self._given.get(bare):
            return given
        if kind := TRIGGER_OR_TYPE.fullmatch(bare):
            # These tiers come in pairs over the same freezes, so naming one names both.
            for twin in (f"{kind[1]} trigger", f"{kind[1]} type"):
                if self._given.get(twin, Meaning.IGNORED) is not Meaning.IGNORED:
                    return self._given[twin]
        usual = match(TEMPLATE, bare) or said(bare)
        replaced = usual in (Meaning.FROZEN, Meaning.REVIEWED) and usual in self._given.values()
        return None if replaced else usual

    def _meaning(self, tier: str | None, text: str) -> Meaning:
        if tier is None:
            return Meaning.FROZEN
        meaning, value = self._of_tier[tier], plain(text)
        if meaning in _SET_ASIDE:
            return meaning
        if meaning is Meaning.DETECTED:
            return self._in_tier_of_detections(tier, value)
        if value in self._given_values:
            return self._given_values[value]
        if meaning is Meaning.FROZEN:
            return self._in_tier_of_freezes(tier, value)
        if meaning is Meaning.REVIEWED:
            return self._in_reviewed_tier(tier, value)
        return self._in_unnamed_tier(tier, value)

    def _in_tier_of_freezes(self, tier: str, value: str) -> Meaning:
        """`no` or `unsure` is not a freeze, unless the tier's texts only describe its freezes."""
        if _describes_freezes(tier):
            return Meaning.FROZEN
        if tier in self._continuous and OTHER_STATE.fullmatch(value):
            return Meaning.REVIEWED
        return verdict(value) or Meaning.FROZEN

    def _in_tier_of_detections(self, tier: str, value: str) -> Meaning:
        meaning = self._given_values.get(value) or self._in_tier_of_freezes(tier, value)
        if meaning is not Meaning.FROZEN:
            return meaning
        superseded = plain(tier) == DETECTED and self.tiers_of_freezes
        return Meaning.SUPERSEDED if superseded else Meaning.DETECTED

    def _in_reviewed_tier(self, tier: str, value: str) -> Meaning:
        word = match(WORDS, value)
        if word is Meaning.FROZEN and not self.tiers_of_freezes:
            return Meaning.SUSPECT
        not_reviewed = plain(tier) == "reviewed" and value in ("no", "false")
        return Meaning.UNCERTAIN if word is Meaning.UNCERTAIN or not_reviewed else Meaning.REVIEWED

    def _in_unnamed_tier(self, tier: str, value: str) -> Meaning:
        name = plain(tier)
        if not self._tiers.frozen and tier in self._in_words:
            return match(WORDS, value) or Meaning.SUSPECT
        misspelt = get_close_matches(name, map(plain, self._tiers.frozen), 1, 0.6)
        suspect = misspelt or said(name) is Meaning.FROZEN or ABOUT_FREEZING.search(f"{name} {value}")
        denial = match(WORDS, value or name) is Meaning.REVIEWED
        return Meaning.SUSPECT if suspect and not denial else Meaning.LEFT_OVER

    def _is_continuous(self, tier: str) -> bool:
        """Whether one state follows another with no pause, so that they cannot all be freezes."""
        own = sorted(self._by_tier[tier], key=lambda each: each.start_s)
        changes = sum(abs(b.start_s - a.end_s) < 0.05 and a.value != b.value for a, b in pairwise(own))
        return changes >= max(2, len(own) / 2)

    def _check_states(self, tier: str) -> None:
        """A tier of freezes may hold a code for every state, so that not all of it is frozen."""
        texts = self._texts[tier] - self._given_values.keys()
        unknown = sorted(text for text in texts if not (verdict(text) or KIND_OF_FREEZE.fullmatch(text)))
        if tier in self._continuous:
            doubtful = [] if all(map(OTHER_STATE.fullmatch, unknown)) else sorted(texts)
        elif "0" in texts:
            doubtful = list(filter(str.isdecimal, unknown))
        else:
            # `walking` may be what set a freeze off, but beside `FOG` it may be the time between two.
            names_freezes = any(match(WORDS, text) is Meaning.FROZEN for text in texts)
            doubtful = list(filter((OTHER_STATE if names_freezes else NOTHING).fullmatch, unknown))
        if doubtful:
            raise InputError(
                f"{self._by_tier[tier][0].place}: the tier {tier!r} holds states that may not be freezes: "
                f"{_listing(doubtful)}. {how_to_name()}"
            )

    def _check_left_over(self, left_over: list[Annotation]) -> None:
        """Other tiers are left out only once the one that marks freezes is named and found.

        ELAN's export omits an empty tier, so a name that is absent is a slip only when another is left over.
        """
        values = set().union(*self._texts.values())
        absent = [
            name
            for name, meaning in self._given_values.items()
            if name not in values and meaning is not Meaning.IGNORED
        ]
        knows_freezes = self._tiers.frozen or any(map(_describes_freezes, self.tiers_of_freezes))
        if left_over and (absent or not knows_freezes):
            lacking = f"it has no tier {absent[0]!r}, and " if absent else ""
            raise InputError(
                f"{left_over[0].place}: {lacking}there are tiers or labels of unknown meaning: "
                f"{describe(left_over)}. {how_to_name()}"
            )


def describe(annotations: list[Annotation]) -> str:
    """Their tiers, each with the texts that it holds."""
    texts: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for each in annotations:
        texts[each.tier or ""][each.value] = None
    return ", ".join(
        repr(tier[:40]) + (f" (holding {_listing(held[:4])})" if (held := list(filter(None, own))) else "")
        for tier, own in list(texts.items())[:20]
    )


def how_to_name() -> str:
    *first, last = (option(f"{meaning}_tier") for meaning in vars(Tiers()))
    return f"Name them with {', '.join(first)} or {last}."


def _given_meanings(tiers: Tiers) -> dict[str, Meaning]:
    """A tier coded 0 and 1 may be named as both frozen and reviewed. Any other double naming is a slip."""
    given: dict[str, Meaning] = {}
    for role, names in vars(tiers).items():
        meaning = Meaning[role.upper()]
        for name in names:
            first = given.setdefault(plain(name), meaning)
            if meaning not in (first, Meaning.REVIEWED):
                raise InputError(
                    f"The tier {name!r} is named as {first.name.lower()} and as {role}. Keep one."
                )
    return given


def _listing(names: list[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:20])


def _describes_freezes(tier: str) -> bool:
    """Whether its texts are the triggers or the types of freezes."""
    return bool(TRIGGER_OR_TYPE.fullmatch(without_rater(plain(tier))))

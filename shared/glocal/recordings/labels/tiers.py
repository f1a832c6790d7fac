"""What each annotation means: by the names that the user gave, or else by those in common use."""

import re
from collections import defaultdict
from dataclasses import dataclass
from difflib import get_close_matches
from enum import Enum, auto
from functools import cache, lru_cache
from itertools import compress, filterfalse, pairwise

from glocal.errors import InputError
from glocal.recordings.labels.annotations import Annotation, LabelFile
from glocal.recordings.options import option

DETECTED = "detected"
DETECTED_TEXT = "Glocal's detection"
TO_CHECK = "to check"
"""The tiers that Glocal writes for a rater, and how the text of each detection starts."""


@dataclass(frozen=True)
class Tiers:
    """The names of the tiers, or labels, with each meaning."""

    frozen: tuple[str, ...] = ()
    reviewed: tuple[str, ...] = ()
    uncertain: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()


class Meaning(Enum):
    FROZEN = auto()
    REVIEWED = auto()
    UNCERTAIN = auto()
    IGNORED = auto()

    DETECTED = auto()
    """A freeze only where the time was reviewed."""

    LEFT_OVER = auto()
    """Nobody named it, and it seems to be about something else."""

    SUSPECT = auto()
    """Nobody named it, and it may be about freezing."""


UNNAMED = (Meaning.LEFT_OVER, Meaning.SUSPECT)

_FREEZE = r"(fog|freezes?|freezing( of gait)?|frozen)( (episode|event)s?)?"
_WORDS = {
    Meaning.FROZEN: _FREEZE,
    Meaning.REVIEWED: rf"reviewed|(no|non|not) ?{_FREEZE}",
    Meaning.UNCERTAIN: r"uncertain|unknown|unsure|unclear|doubt(ful)?|disputed|maybe|.*\?"
    r"|(possibl[ey]|probabl[ey])( .*)?|not (visible|sure|reviewed)|out of (view|frame|sight)",
}
_CODES = {
    Meaning.FROZEN: r"1|1[.,]0|true|yes|y",
    Meaning.REVIEWED: r"0|0[.,]0|false|no|n",
    Meaning.UNCERTAIN: r"-1|-1[.,]0",
}
_TEMPLATE = {
    Meaning.FROZEN: r"fog (agreed )?(trigger|type)",
    Meaning.REVIEWED: r"gait task",
    Meaning.UNCERTAIN: r"fog disagreed (trigger|type)",
    Meaning.IGNORED: rf"notes?|comments?|check (annotation|trigger|type)|{TO_CHECK}",
    Meaning.DETECTED: DETECTED,
}
"""The tiers of Gilat's template for ELAN, of FOGtool, which combines two raters' files, and of Glocal."""

_KIND_OF_FREEZE = re.compile(r"(fog(?: agreed| disagreed)?) (trigger|type)")
_ABOUT_FREEZING = re.compile(
    r"fog|freez|frozen|hesit|akine|trembl|shuffl|festin|block|doubt|certain|disagree"
)
_NOT_FREEZING = re.compile(r"none|normal.*|(walk|stand|sit|sitt|rest)(ing)?|gait")
_RATER = re.compile(r"\b(rater|annotator|coder|observer|scorer) ?(\d+|[a-z])\b|\br\d\b")


def rater_of(tier: str, file: LabelFile) -> str:
    """The rater in a name such as `FOG_rater2`, or else the one that the file gives for the tier."""
    named = _RATER.search(_plain(tier))
    return named[0] if named else file.tiers.get(tier, "")


class Vocabulary:
    """The meanings in one file."""

    def __init__(self, file: LabelFile, tiers: Tiers) -> None:
        self._file, self._tiers = file, tiers
        self._given = {
            _plain(name): Meaning[meaning.upper()] for meaning, names in vars(tiers).items() for name in names
        }
        self._by_tier: defaultdict[str, list[Annotation]] = defaultdict(list)
        for each in file.annotations:
            self._by_tier[each.tier or ""].append(each)
        names = {_plain(tier) for tier in (*self._by_tier, *file.tiers)}
        names |= {_without_rater(name) for name in names}
        self._given_values = {name: meaning for name, meaning in self._given.items() if name not in names}
        self._of_tier = {tier: self._tier_meaning(_plain(tier)) for tier in (*self._by_tier, *file.tiers)}
        self._coded_in_words = {
            tier
            for tier, own in self._by_tier.items()
            if all(_match(_WORDS, _plain(each.value)) for each in own)
        }
        self.tiers_of_freezes = [tier for tier, own in self._of_tier.items() if own is Meaning.FROZEN]

    def meanings(self) -> list[Meaning]:
        """Those of the file's annotations. A file in which a freeze could be mistaken is refused."""
        for tier in filterfalse(_describes_freezes, self.tiers_of_freezes):
            self._check_states(tier)
        meaning_of = cache(self._meaning)
        found = [meaning_of(each.tier, each.value) for each in self._file.annotations]
        self._check_left_over(list(compress(self._file.annotations, (own in UNNAMED for own in found))))
        return found

    def _tier_meaning(self, name: str) -> Meaning | None:
        if not name:
            return Meaning.UNCERTAIN
        bare = _without_rater(name)
        if name in (DETECTED, TO_CHECK) and self._given.get(name) is Meaning.FROZEN:
            return _match(_TEMPLATE, name)
        if given := self._given.get(name) or self._given.get(bare):
            return given
        if kind := _KIND_OF_FREEZE.fullmatch(bare):
            # These tiers come in pairs over the same freezes, so naming one names both.
            for twin in (f"{kind[1]} trigger", f"{kind[1]} type"):
                if self._given.get(twin, Meaning.IGNORED) is not Meaning.IGNORED:
                    return self._given[twin]
        usual = _match(_TEMPLATE, bare) or _said(bare)
        replaced = usual in (Meaning.FROZEN, Meaning.REVIEWED) and usual in self._given.values()
        return None if replaced else usual

    def _meaning(self, tier: str | None, text: str) -> Meaning:
        if tier is None:
            return Meaning.FROZEN
        meaning, value = self._of_tier[tier], _plain(text)
        if meaning in (Meaning.UNCERTAIN, Meaning.IGNORED):
            return meaning
        if value.startswith(_plain(DETECTED_TEXT)):
            return Meaning.DETECTED
        if value in self._given_values:
            return self._given_values[value]
        if meaning is Meaning.REVIEWED:
            return self._in_reviewed_tier(tier, value)
        if meaning is None:
            return self._in_unnamed_tier(tier, value)
        # "No" or "unsure" written in a tier of freezes is not a freeze, unless it describes the freeze.
        said = None if _describes_freezes(tier) else _said(value)
        return said if said in (Meaning.REVIEWED, Meaning.UNCERTAIN) else meaning

    def _in_reviewed_tier(self, tier: str, value: str) -> Meaning:
        said = _match(_WORDS, value)
        if said is Meaning.FROZEN and not self.tiers_of_freezes:
            return Meaning.SUSPECT
        not_reviewed = _plain(tier) == "reviewed" and value in ("no", "false")
        return Meaning.UNCERTAIN if said is Meaning.UNCERTAIN or not_reviewed else Meaning.REVIEWED

    def _in_unnamed_tier(self, tier: str, value: str) -> Meaning:
        name = _plain(tier)
        if tier in self._coded_in_words and not self._tiers.frozen:
            return _match(_WORDS, value) or Meaning.SUSPECT
        misspelt = get_close_matches(name, map(_plain, self._tiers.frozen), 1, 0.6)
        suspect = misspelt or _said(name) is Meaning.FROZEN or _ABOUT_FREEZING.search(f"{name} {value}")
        denial = _match(_WORDS, value or name) is Meaning.REVIEWED
        return Meaning.SUSPECT if suspect and not denial else Meaning.LEFT_OVER

    def _check_states(self, tier: str) -> None:
        """A tier of freezes may hold a code for every state, so that not all of it is frozen."""
        own = sorted(self._by_tier.get(tier, ()), key=lambda each: each.start_s)
        values = {_plain(each.value) for each in own} - self._given_values.keys()
        unknown = sorted(value for value in values if not (_said(value) or _ABOUT_FREEZING.search(value)))
        changes = sum(abs(b.start_s - a.end_s) < 0.05 and a.value != b.value for a, b in pairwise(own))
        if unknown and changes >= max(2, len(own) / 2):
            doubtful = sorted(values)
        elif "0" in values:
            doubtful = [value for value in unknown if value.isdecimal()]
        else:
            names_freezes = any(_match(_WORDS, value) is Meaning.FROZEN for value in values)
            doubtful = [value for value in unknown if names_freezes and _NOT_FREEZING.fullmatch(value)]
        if doubtful:
            raise InputError(
                f"{own[0].place}: the tier {tier!r} holds states that may not be freezes: "
                f"{_listing(doubtful)}. {how_to_name()}"
            )

    def _check_left_over(self, left_over: list[Annotation]) -> None:
        """Other tiers are left out only once the one that marks freezes is named and found.

        ELAN's export omits an empty tier, so a name that is absent is a slip only when another is left over.
        """
        values = {_plain(each.value) for each in self._file.annotations}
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


def _listing(names: list[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:20])


@lru_cache(maxsize=1024)
def _plain(name: str) -> str:
    return " ".join(re.sub(r"_|(?<=\w)-", " ", name.casefold().removesuffix(".")).split())


def _without_rater(name: str) -> str:
    return " ".join(_RATER.sub("", name).replace("()", "").split()) or name


def _describes_freezes(tier: str) -> bool:
    """Whether its texts are the triggers or the types of freezes."""
    return bool(_KIND_OF_FREEZE.fullmatch(_without_rater(_plain(tier))))


def _said(text: str) -> Meaning | None:
    return _match(_WORDS, text) or _match(_CODES, text)


def _match(patterns: dict[Meaning, str], name: str) -> Meaning | None:
    return next((meaning for meaning, pattern in patterns.items() if re.fullmatch(pattern, name)), None)

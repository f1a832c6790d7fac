"""What the names of tiers and the texts of annotations mean in common use."""

import re
from enum import Enum, auto
from functools import lru_cache

DETECTED = "detected"
DETECTED_TEXT = "Glocal's detection"
TO_CHECK = "to check"
"""The tiers that Glocal writes for a rater, and how the text of each detection starts."""


class Meaning(Enum):
    FROZEN = auto()
    REVIEWED = auto()
    UNCERTAIN = auto()
    IGNORED = auto()

    DETECTED = auto()
    """A freeze only where the time was reviewed."""

    SUPERSEDED = auto()
    """A detection that the rater did not vouch for, because they marked freezes on another tier."""

    LEFT_OVER = auto()
    """Nobody named it, and it seems to be about something else."""

    SUSPECT = auto()
    """Nobody named it, and it may be about freezing."""


_FREEZE = r"(fog|freezes?|freezing( of gait)?|frozen)( (episode|event)s?)?"
WORDS = {
    Meaning.FROZEN: _FREEZE,
    Meaning.REVIEWED: rf"reviewed|(no|non|not|not a|without|kein|geen|pas de|sans|sin|sem) ?{_FREEZE}",
    Meaning.UNCERTAIN: r"uncertain|unknown|unsure|unclear|doubt(ful)?|disputed|maybe|.*\?"
    r"|(possibl[ey]|probabl[ey])( .*)?|not (visible|sure|reviewed|yet)|out of (view|frame|sight)",
}
_CODES = {
    Meaning.FROZEN: r"1|1[.,]0|true|yes|y|ja|oui|s[iíì]|sim",
    Meaning.REVIEWED: r"0|0[.,]0|false|no|n|nein|nee|non|n[aã]o",
    Meaning.UNCERTAIN: r"-1|-1[.,]0",
}
_VERDICTS = {
    Meaning.FROZEN: r"present",
    Meaning.REVIEWED: r"absent|false (positive|alarm|detection)|fp|wrong|incorrect"
    r"|reject(ed)?|deleted?|removed?",
}
"""These mean something only when written in a tier of freezes."""

TEMPLATE = {
    Meaning.FROZEN: r"fog (agreed )?(trigger|type)",
    Meaning.REVIEWED: r"gait task",
    Meaning.UNCERTAIN: r"fog disagreed (trigger|type)",
    Meaning.IGNORED: rf"notes?|comments?|check (annotation|trigger|type)|{TO_CHECK}",
    Meaning.DETECTED: DETECTED,
}
"""The tiers of Gilat's template for ELAN, of FOGtool, which combines two raters' files, and of Glocal."""

TRIGGER_OR_TYPE = re.compile(r"(fog(?: agreed| disagreed)?) (trigger|type)")
KIND_OF_FREEZE = re.compile(r"(start )?hesitation|(complete |total )?akine\w+|trembl.*|shuffl.*|festin\w+")
ABOUT_FREEZING = re.compile(r"fog|freez|frozen|hesit|akine|trembl|shuffl|festin|block|doubt|certain|disagree")
NOTHING = re.compile(r"none|normal.*")
OTHER_STATE = re.compile(rf"{NOTHING.pattern}|(walk|stand|sit|sitt|rest)(ing)?|gait")
RATER = re.compile(r"\b(rater|annotator|coder|observer|scorer) ?(\d+|[a-z])\b|\br\d\b")

_DETECTION = re.compile(rf"{DETECTED_TEXT.casefold()}(, confidence \d\.\d\d)?[ ,;:-]*")


@lru_cache(maxsize=1024)
def plain(name: str) -> str:
    """The form in which names are compared, and which the functions below take."""
    return " ".join(re.sub(r"_|(?<=\w)-", " ", name.casefold().removesuffix(".")).split())


def match(patterns: dict[Meaning, str], text: str) -> Meaning | None:
    return next((meaning for meaning, pattern in patterns.items() if re.fullmatch(pattern, text)), None)


def said(text: str) -> Meaning | None:
    """By a word such as `unsure`, or a code such as `0`."""
    return match(WORDS, text) or match(_CODES, text)


def verdict(text: str) -> Meaning | None:
    """What a text in a tier of freezes says of its annotation, also if it was typed after Glocal's own."""
    own = _DETECTION.sub("", text)
    return said(own) or match(_VERDICTS, own)


def without_rater(name: str) -> str:
    return " ".join(RATER.sub("", name).replace("()", "").split()) or name

"""ELAN's own files."""

import math
from collections import Counter
from xml.etree.ElementTree import Element, ParseError, fromstring

import msgspec

from glocal.errors import InputError
from glocal.recordings.labels.annotations import Annotation, LabelFile
from glocal.recordings.sheets import MAX_SHEET_CHARS
from glocal.recordings.source import Source

CLOCK_PROPERTY = "glocal_clock"


class Clock(msgspec.Struct):
    """How the times in a file that Glocal wrote relate to its recording's. ELAN keeps it as a property."""

    zero_s: float
    """The recording's time at ELAN's time 0."""

    offsets_s: dict[str, float]
    format: int = 1


def read_eaf(source: Source) -> LabelFile:
    document = _parse(source)
    stored = document.findtext(f"HEADER/PROPERTY[@NAME='{CLOCK_PROPERTY}']")
    try:
        clock = msgspec.json.decode(stored, type=Clock) if stored else Clock(0.0, {})
        slots_s = {
            slot.get("TIME_SLOT_ID"): float(slot.get("TIME_VALUE", "nan")) / 1000 + clock.zero_s
            for slot in document.iter("TIME_SLOT")
        }
        spans_s = _spans(document, slots_s)
    except (ValueError, KeyError, msgspec.DecodeError) as error:
        raise InputError(f"{source} is damaged at {error}. Open it in ELAN, and save it again.") from None
    if clock.format != 1:
        raise InputError(f"{source} was written by a newer Glocal. Upgrade this one.")
    tiers = {tier.get("TIER_ID", ""): tier for tier in document.iter("TIER")}
    annotations = [
        Annotation(
            f"{source}, tier {name!r}, annotation {at}",
            *spans_s[each.get("ANNOTATION_ID")],
            name,
            each.findtext("ANNOTATION_VALUE", "").strip(),
        )
        for name, tier in tiers.items()
        for at, each in enumerate(tier.findall("ANNOTATION/*"), 1)
    ]
    raters = {name: tier.get("ANNOTATOR", "") for name, tier in tiers.items()}
    return LabelFile(annotations, raters, clock.offsets_s)


def _parse(source: Source) -> Element:
    with source.binary() as stream:
        data = stream.read(MAX_SHEET_CHARS + 1)
    if len(data) > MAX_SHEET_CHARS:
        raise InputError(f"{source} is over the limit of {MAX_SHEET_CHARS >> 20} MB. Is it the right file?")
    try:
        document = fromstring(data)
    except (ParseError, ValueError, LookupError) as error:
        raise InputError(f"{source} is not a whole ELAN file ({error}). Save it again from ELAN.") from None
    header = document.find("HEADER")
    if header is None or header.get("TIME_UNITS", "milliseconds") != "milliseconds":
        raise InputError(f"{source} is not an ELAN file in milliseconds. Save it again from ELAN.")
    return document


def _spans(document: Element, slots_s: dict[str | None, float]) -> dict[str | None, tuple[float, float]]:
    """By annotation. One on a dependent tier has its parent's time, unless it shares that with others."""
    spans_s = {
        each.get("ANNOTATION_ID"): (slots_s[each.get("TIME_SLOT_REF1")], slots_s[each.get("TIME_SLOT_REF2")])
        for each in document.iter("ALIGNABLE_ANNOTATION")
    }
    parents: dict[str | None, str | None] = {}
    for tier in document.iter("TIER"):
        own = {each.get("ANNOTATION_ID"): each.get("ANNOTATION_REF") for each in tier.iter("REF_ANNOTATION")}
        children = Counter(own.values())
        spans_s |= {child: (math.nan, math.nan) for child, parent in own.items() if children[parent] > 1}
        parents |= own
    for child in list(parents):
        line = [child]
        while line[-1] not in spans_s:
            line.append(parents.pop(line[-1]))
        spans_s |= dict.fromkeys(line, spans_s[line[-1]])
    return spans_s

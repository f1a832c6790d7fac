"""Detections as an ELAN file, for a rater to correct."""

import logging
import math
import zlib
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import msgspec

from glocal.arrays import Floats
from glocal.recordings.labels.eaf import CLOCK_PROPERTY, Clock
from glocal.recordings.labels.wording import DETECTED, DETECTED_TEXT, TO_CHECK
from glocal.recordings.recording import Recording
from glocal.signals.spans import Spans

log = logging.getLogger(__name__)

LONGEST_S = (2**31 - 1) / 1000
"""ELAN's files hold milliseconds in 32 bits, so a clock in Unix time does not fit."""

_TYPE = "default-lt"


def write_eaf(
    path: Path,
    recording: Recording,
    span_s: tuple[float, float],
    episodes: Spans,
    confidence: Floats,
    doubts: Spans,
) -> None:
    """Detections, and the stretches to check with the least certain first, on the video's clock.

    That is the recording's clock, to which a manifest has added its offset. `span_s` gives the first and
    the last sample. What came before the video began is left out. A file that somebody has saved
    from ELAN is never replaced.
    """
    if path.exists() and not _is_as_written(path.read_bytes()):
        log.warning("Kept %s, which was edited. Move it away to get the new detections.", path)
        return
    zero_s = math.floor(span_s[0]) if span_s[1] > LONGEST_S else 0
    offsets_s = {track.source.plain_name.name: track.shift_s for track in recording.tracks}
    document = Element(
        "ANNOTATION_DOCUMENT",
        {
            "AUTHOR": "Glocal",
            "DATE": datetime.now(UTC).isoformat(timespec="seconds"),
            "FORMAT": "3.0",
            "VERSION": "3.0",
            "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
            "xsi:noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd",
        },
    )
    header = SubElement(document, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    SubElement(header, "PROPERTY", NAME=CLOCK_PROPERTY).text = msgspec.json.encode(
        Clock(zero_s, offsets_s)
    ).decode()
    texts = {
        DETECTED: [f"{DETECTED_TEXT}, confidence {sure:.2f}" for sure in confidence],
        TO_CHECK: [f"check {rank} of {len(doubts)}" for rank in range(1, len(doubts) + 1)],
    }
    rows = [
        (tier, start_ms, end_ms, text)
        for tier, spans in ((DETECTED, episodes), (TO_CHECK, doubts))
        for start_ms, end_ms, text in _apart(spans - zero_s, texts[tier])
    ]
    SubElement(header, "PROPERTY", NAME="lastUsedAnnotationId").text = str(len(rows))
    _add_tiers(document, rows)
    indent(document)
    partial = path.with_name(f".{path.name}.partial")
    partial.touch(0o600)
    partial.write_bytes(_signed(tostring(document, "UTF-8", xml_declaration=True) + b"\n"))
    partial.replace(path)


def _signed(data: bytes) -> bytes:
    """With a checksum in a comment, which ELAN drops when it saves."""
    return data + b"<!-- %08x -->" % zlib.crc32(data)


def _is_as_written(data: bytes) -> bool:
    return data == _signed(data.rpartition(b"<!--")[0])


def _apart(spans_s: Spans, texts: list[str]) -> Iterator[tuple[int, int, str]]:
    """In milliseconds and in order. In ELAN, a tier's annotations never overlap, nor start before 0."""
    reached_ms = 0
    for (start_s, end_s), text in sorted(zip(spans_s.tolist(), texts, strict=True)):
        start_ms, end_ms = max(round(1000 * start_s), reached_ms), round(1000 * end_s)
        if end_ms > start_ms:
            reached_ms = end_ms
            yield start_ms, end_ms, text


def _add_tiers(document: Element, rows: list[tuple[str, int, int, str]]) -> None:
    order = SubElement(document, "TIME_ORDER")
    edges = sorted((row[side], at, side) for at, row in enumerate(rows) for side in (1, 2))
    slots = {(at, side): f"ts{number}" for number, (_, at, side) in enumerate(edges, 1)}
    for time_ms, at, side in edges:
        SubElement(order, "TIME_SLOT", TIME_SLOT_ID=slots[at, side], TIME_VALUE=str(time_ms))
    tiers = {
        name: SubElement(document, "TIER", LINGUISTIC_TYPE_REF=_TYPE, TIER_ID=name)
        for name in (DETECTED, "reviewed", "uncertain", TO_CHECK)
    }
    for at, (tier, _, _, text) in enumerate(rows):
        annotation = SubElement(
            SubElement(tiers[tier], "ANNOTATION"),
            "ALIGNABLE_ANNOTATION",
            ANNOTATION_ID=f"a{at + 1}",
            TIME_SLOT_REF1=slots[at, 1],
            TIME_SLOT_REF2=slots[at, 2],
        )
        SubElement(annotation, "ANNOTATION_VALUE").text = text
    SubElement(
        document,
        "LINGUISTIC_TYPE",
        GRAPHIC_REFERENCES="false",
        LINGUISTIC_TYPE_ID=_TYPE,
        TIME_ALIGNABLE="true",
    )

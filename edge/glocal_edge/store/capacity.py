"""The size cap. Unlabelled samples go first, oldest first; labelled ones only when nothing else is left."""

import logging
from dataclasses import dataclass

from glocal.programs.database import Database
from glocal_edge.store.blocks import BLOCK_S, TOLERANCE_S
from glocal_edge.store.labels import clear_labels
from glocal_edge.store.wearer import read_wearer

log = logging.getLogger(__name__)

MB = 1_000_000
TRACE_SHARE = 0.1
"""Of the cap: at the default, years of decisions."""

TYPICAL_BYTES_PER_S = 500
"""Three sensors, until the store has live samples to measure."""

_SLACK = 0.01  # of the cap, so that the blocks are ranked once in hours and not at every write

# The block before a labelled one counts as labelled, because the first windows reach back into it.
_BLOCKS = f"""
    SELECT recording, start_s, end_s, size, coalesce((
        SELECT labels.end_s > blocks.start_s + {TOLERANCE_S} FROM labels
        WHERE labels.recording = blocks.recording AND labels.start_s < blocks.end_s + {BLOCK_S}
        ORDER BY labels.start_s DESC LIMIT 1), 0) AS labelled
    FROM blocks"""


@dataclass(frozen=True)
class Capacity:
    used_bytes: int
    cap_bytes: int
    unlabelled_lasts_h: float
    """Hours of further recording after which a sample that has no label is dropped."""


def read_capacity(db: Database) -> Capacity:
    used_bytes, cap_bytes = db.used_bytes(), _cap_bytes(db)
    unlabelled_bytes = db.value(f"SELECT total(size) FROM ({_BLOCKS}) WHERE NOT labelled")
    bytes_per_s = db.value(
        """SELECT total(size) / total(end_s - start_s) FROM blocks
           WHERE recording IN (SELECT id FROM recordings WHERE fingerprints IS NULL)"""
    )
    room_bytes = max(0, cap_bytes - used_bytes + unlabelled_bytes)
    return Capacity(used_bytes, cap_bytes, room_bytes / (bytes_per_s or TYPICAL_BYTES_PER_S) / 3600)


def enforce_cap(db: Database) -> None:
    """Drop what is least needed until the store fits. SQLite reuses the freed pages."""
    cap_bytes = _cap_bytes(db)
    if db.used_bytes() <= cap_bytes:
        return
    db.rows(
        """DELETE FROM traces WHERE rowid IN (
               SELECT rowid
               FROM (SELECT rowid, sum(length(data)) OVER (ORDER BY rowid DESC) AS newer FROM traces)
               WHERE newer > ?)""",
        TRACE_SHARE * cap_bytes,
    )
    lost_s = 0.0
    for recording, start_s, end_s, _, labelled in db.rows(f"{_BLOCKS} ORDER BY labelled, recording, start_s"):
        if db.used_bytes() <= cap_bytes * (1 if labelled else 1 - _SLACK):
            break
        db.rows("DELETE FROM blocks WHERE recording = ? AND start_s = ?", recording, start_s)
        if labelled:
            clear_labels(db, recording, start_s, end_s)
            lost_s += end_s - start_s
    if lost_s:
        log.warning(
            "The store is full of labelled time, so its oldest %.0f s were dropped. Raise max_store_mb (%g).",
            lost_s,
            cap_bytes / MB,
        )


def _cap_bytes(db: Database) -> int:
    return round(read_wearer(db).max_store_mb * MB)

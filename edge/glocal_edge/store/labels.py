"""Label intervals, by recording. They never overlap, and cover only time whose samples are stored.

Each has a checksum. The time of one that the disk has damaged is unknown.
"""

import struct
import time
import zlib
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from glocal.programs.database import DamagedError, Database, UnwritableError
from glocal.signals.intervals import Intervals
from glocal.signals.samples import FREEZE, NO_FREEZE, UNKNOWN
from glocal_edge.store.blocks import TOLERANCE_S
from glocal_edge.store.damage import Damage, note_damage, warn_of


class LabelRow(NamedTuple):
    recording: int
    start_s: float
    end_s: float
    label: int
    edition: int
    """Numbers the label files that `label` applied. It is 0 for labels that came with the samples."""

    def checksum(self) -> int | None:
        """None if damage has left a value of another type."""
        with suppress(TypeError, struct.error):
            # SQLite gives -0.0 back as 0.0, and so does adding 0.
            return zlib.crc32(struct.pack("<q2d2q", *(value + 0 for value in self)))
        return None


def write_label(db: Database, row: LabelRow) -> None:
    db.rows("REPLACE INTO labels VALUES (?, ?, ?, ?, ?, ?)", *row, row.checksum())


def _sound_rows(db: Database, condition: str, *values: object) -> list[LabelRow]:
    stored = db.rows(f"SELECT * FROM labels WHERE {condition}", *values)
    return [LabelRow(*row[:-1]) for row in stored if _is_sound(row)]


def _is_sound(stored: tuple[Any, ...]) -> bool:
    return stored[-1] is not None and stored[-1] == LabelRow(*stored[:-1]).checksum()


def damaged_labels(db: Database) -> list[Damage]:
    """Their times cannot be trusted, so only their recordings are named."""
    recordings = {row[0] for row in db.stream("SELECT * FROM labels") if not _is_sound(row)}
    known = "SELECT id FROM recordings WHERE id = ?"
    return [Damage("labels", db.value(known, number), None, None, time.time()) for number in recordings]


def repair_labels(db: Database) -> None:
    """Drop any interval that the disk has damaged. Where that fails, `read_intervals` passes it over."""
    with suppress(DamagedError, UnwritableError):
        if not (found := damaged_labels(db)):
            return
        for damage in found:
            warn_of(damage)
        with db.transaction():
            for damage in damaged_labels(db):
                note_damage(db, damage)
            # A damaged key is out of order, so SQLite cannot find its row to delete it.
            sound = _sound_rows(db, "TRUE")
            db.rows("DELETE FROM labels")
            for row in sound:
                write_label(db, row)


def read_intervals(db: Database, recording: int) -> Intervals:
    rows = _sound_rows(db, "recording = ? ORDER BY start_s", recording)
    return _intervals([(row.start_s, row.end_s, row.label) for row in rows])


def labelled_seconds(db: Database) -> tuple[float, float]:
    """How much time is labelled, and how much of that is frozen."""
    labelled_s, frozen_s = db.rows(
        "SELECT total(end_s - start_s), total((end_s - start_s) * (label = ?)) FROM labels", FREEZE
    )[0]
    return labelled_s, frozen_s


def total_s(intervals: Intervals) -> float:
    return float((intervals.end_s - intervals.start_s).sum())


def count_episodes(intervals: Intervals) -> int:
    """Freezes with only a gap in the samples or in the labels between them count apart."""
    frozen = intervals[intervals.label == FREEZE]
    return len(frozen) - int((frozen.start_s[1:] - frozen.end_s[:-1] < TOLERANCE_S).sum())


def add_labels(db: Database, recording: int, intervals: Intervals, edition: int = 0) -> None:
    """Label time that has no labels. An interval that continues another is joined to it."""
    known = intervals[intervals.label != UNKNOWN]
    for start_s, end_s, label in zip(
        known.start_s.tolist(), known.end_s.tolist(), known.label.tolist(), strict=True
    ):
        row = LabelRow(recording, start_s, end_s, label, edition)
        for last in _sound_rows(
            db, "recording = ? AND start_s < ? ORDER BY start_s DESC LIMIT 1", recording, start_s
        ):
            if abs(last.end_s - start_s) < TOLERANCE_S and (last.label, last.edition) == (label, edition):
                row = last._replace(end_s=end_s)
        write_label(db, row)


def clear_labels(db: Database, recording: int, start_s: float = -np.inf, end_s: float = np.inf) -> None:
    """Make a span of time unknown, and keep the parts of intervals that stick out of it."""
    touching = "recording = ? AND end_s > ? AND start_s < ?"
    rows = _sound_rows(db, touching, recording, start_s, end_s)
    db.rows(f"DELETE FROM labels WHERE {touching}", recording, start_s, end_s)
    for row in rows:
        for part in (row._replace(end_s=start_s), row._replace(start_s=end_s)):
            if part.end_s - part.start_s > TOLERANCE_S:
                write_label(db, part)


def replace_labels(db: Database, recording: int, intervals: Intervals) -> Intervals:
    """Apply one label file, and return the part of it that fell on stored samples.

    It replaces all labels from its first interval to its last. An earlier file that covered mostly the same
    time is an older edition of it, and goes whole: the correction may have shortened what was reviewed.
    """
    start_s, end_s = float(intervals.start_s.min()), float(intervals.end_s.max())
    db.rows(
        """DELETE FROM labels WHERE recording = ?1 AND edition IN (
               SELECT edition FROM labels WHERE recording = ?1 AND edition > 0 GROUP BY edition
               HAVING min(max(end_s), ?3) - max(min(start_s), ?2) > (max(end_s) - min(start_s)) / 2)""",
        recording,
        start_s,
        end_s,
    )
    clear_labels(db, recording, start_s, end_s)
    applied = _on_stored_samples(db, recording, intervals)
    add_labels(db, recording, applied, db.value("SELECT coalesce(max(edition), 0) + 1 FROM labels"))
    return applied


def _on_stored_samples(db: Database, recording: int, intervals: Intervals) -> Intervals:
    stored = _intervals(
        db.rows(
            "SELECT start_s, end_s, ? FROM blocks WHERE recording = ? ORDER BY start_s", NO_FREEZE, recording
        )
    )
    edges_s = np.unique(np.concatenate([intervals.start_s, intervals.end_s, stored.start_s, stored.end_s]))
    middles_s = (edges_s[:-1] + edges_s[1:]) / 2
    pieces = Intervals(edges_s[:-1], edges_s[1:], intervals.label_at(middles_s))
    return pieces[(pieces.label != UNKNOWN) & (stored.label_at(middles_s) != UNKNOWN)]


def _intervals(rows: list[tuple[float, float, int]]) -> Intervals:
    start_s, end_s, label = np.array(rows, np.float64).reshape(-1, 3).T
    return Intervals(start_s, end_s, label.astype(np.int8))

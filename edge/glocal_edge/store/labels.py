"""Label intervals, by recording. They never overlap, and cover only time whose samples are stored."""

import numpy as np

from glocal.programs.database import Database
from glocal.signals.intervals import Intervals
from glocal.signals.samples import FREEZE, NO_FREEZE, UNKNOWN
from glocal_edge.store.blocks import TOLERANCE_S


def read_intervals(db: Database, recording: int) -> Intervals:
    return _intervals(
        db.rows("SELECT start_s, end_s, label FROM labels WHERE recording = ? ORDER BY start_s", recording)
    )


def labelled_seconds(db: Database) -> tuple[float, float]:
    """How much time is labelled, and how much of that is frozen."""
    labelled_s, frozen_s = db.rows(
        "SELECT total(end_s - start_s), total((end_s - start_s) * (label = ?)) FROM labels", FREEZE
    )[0]
    return labelled_s, frozen_s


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
        db.rows(
            f"""UPDATE labels SET end_s = ?3
                WHERE recording = ?1 AND abs(end_s - ?2) < {TOLERANCE_S} AND label = ?4 AND edition = ?5
                AND start_s = (SELECT max(start_s) FROM labels WHERE recording = ?1 AND start_s < ?2)""",
            *(row := (recording, start_s, end_s, label, edition)),
        )
        if not db.value("SELECT changes()"):
            db.rows("INSERT INTO labels VALUES (?, ?, ?, ?, ?)", *row)


def clear_labels(db: Database, recording: int, start_s: float = -np.inf, end_s: float = np.inf) -> None:
    """Make a span of time unknown, and keep the parts of intervals that stick out of it."""
    touching = "FROM labels WHERE recording = ? AND end_s > ? AND start_s < ?"
    rows = db.rows(f"SELECT start_s, end_s, label, edition {touching}", recording, start_s, end_s)
    db.rows(f"DELETE {touching}", recording, start_s, end_s)
    for old_start_s, old_end_s, *rest in rows:
        for first_s, last_s in ((old_start_s, start_s), (end_s, old_end_s)):
            if last_s - first_s > TOLERANCE_S:
                db.rows("INSERT INTO labels VALUES (?, ?, ?, ?, ?)", recording, first_s, last_s, *rest)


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

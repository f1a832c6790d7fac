"""Samples and sync marks, by recording and time."""

from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass, replace

import numpy as np

from glocal.programs.database import Database
from glocal.signals.intervals import Intervals
from glocal.signals.samples import Samples
from glocal_edge.store.blocks import TOLERANCE_S, Block, unpack
from glocal_edge.store.damage import Damage, Part, checked_blocks, sound_blocks
from glocal_edge.store.decisions import unpack_rows
from glocal_edge.store.labels import add_labels, damaged_labels, read_intervals


@dataclass(frozen=True)
class StoredRecording:
    """A learnt file, or one run of the service. Its times are on its own rising clock."""

    id: int
    name: str
    live: bool
    start_utc: float | None
    """Unix seconds at time 0, if known."""

    clock_synchronised: bool
    start_s: float
    end_s: float
    stored_s: float
    """How much of it the store still holds."""

    labelled_s: float


@dataclass(frozen=True)
class Mark:
    """A press of the sync button."""

    id: int
    recording: int
    time_s: float
    utc: float


def list_recordings(db: Database) -> list[StoredRecording]:
    """Every recording, in time order as far as that is known, and otherwise in the order of arrival."""
    rows = db.rows(
        """SELECT id, name, fingerprints IS NULL, start_utc, clock_synchronised,
                  coalesce(min(start_s), 0), coalesce(max(end_s), 0), total(end_s - start_s),
                  (SELECT total(end_s - start_s) FROM labels WHERE labels.recording = recordings.id)
           FROM recordings LEFT JOIN blocks ON blocks.recording = id GROUP BY id ORDER BY id"""
    )
    found = [
        StoredRecording(number, name, bool(live), start_utc, bool(synchronised), *times_s)
        for number, name, live, start_utc, synchronised, *times_s in rows
    ]
    if all(recording.clock_synchronised for recording in found):
        found.sort(key=lambda recording: (recording.start_utc or 0) + recording.start_s)
    return found


def add_live_recording(db: Database) -> int:
    db.rows("INSERT INTO recordings (name) VALUES ('live')")
    return int(db.value("SELECT last_insert_rowid()"))


def has_run_live(db: Database) -> bool:
    return bool(db.value("SELECT 1 FROM recordings WHERE fingerprints IS NULL"))


def find_copies(db: Database, fingerprints: Set[str]) -> list[int]:
    """The learnt files that share a sensor's signal with another."""
    rows = db.rows("SELECT id, fingerprints FROM recordings WHERE fingerprints NOTNULL ORDER BY id")
    return [recording for recording, stored in rows if not fingerprints.isdisjoint(stored.split())]


def add_file_recording(db: Database, name: str, fingerprints: Set[str]) -> int:
    """An empty recording, in the place of any earlier copy."""
    copies = find_copies(db, fingerprints)
    for recording in copies:
        for table in ("labels", "blocks", "damage"):
            db.rows(f"DELETE FROM {table} WHERE recording = ?", recording)
        db.rows("DELETE FROM recordings WHERE id = ?", recording)
    values = (min(copies, default=None), name, " ".join(sorted(fingerprints)))
    db.rows("INSERT INTO recordings (id, name, fingerprints) VALUES (?, ?, ?)", *values)
    return int(db.value("SELECT last_insert_rowid()"))


def set_clock(db: Database, recording: int, start_utc: float | None, *, synchronised: bool) -> None:
    db.rows(
        "UPDATE recordings SET start_utc = ?, clock_synchronised = ? WHERE id = ?",
        start_utc,
        synchronised,
        recording,
    )


def add_block(db: Database, recording: int, block: Block, labels: Intervals) -> None:
    values = (recording, block.start_s, block.end_s, len(block.data), block.data)
    db.rows("INSERT INTO blocks VALUES (?, ?, ?, ?, ?)", *values)
    add_labels(db, recording, labels)


def read_samples(
    db: Database, recording: int, start_s: float = -np.inf, end_s: float = np.inf
) -> Iterator[Samples]:
    """The labelled samples of every block that reaches into a span of time, in order."""
    intervals = read_intervals(db, recording)
    for samples in sound_blocks(db, "blocks", unpack, recording, start_s + TOLERANCE_S, end_s):
        yield replace(samples, label=intervals.label_at(samples.time_s + TOLERANCE_S))


def check_recordings(db: Database) -> list[Damage]:
    """Read every stored block of samples and of decisions, and every label. Damaged ones are set aside."""
    readers: dict[Part, Callable[[Block], object]] = {"blocks": unpack, "traces": unpack_rows}
    return damaged_labels(db) + [
        found
        for (recording,) in db.rows("SELECT id FROM recordings")
        for table, reader in readers.items()
        for found in checked_blocks(db, table, reader, recording, -np.inf, np.inf)
        if isinstance(found, Damage)
    ]


def add_mark(db: Database, recording: int, time_s: float, utc: float) -> None:
    db.rows("INSERT INTO marks (recording, time_s, utc) VALUES (?, ?, ?)", recording, time_s, utc)


def list_marks(db: Database) -> list[Mark]:
    return [Mark(*row) for row in db.rows("SELECT id, recording, time_s, utc FROM marks ORDER BY id")]

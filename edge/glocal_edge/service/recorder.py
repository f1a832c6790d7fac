"""Writing the journal to the store, about once a minute."""

import time
from dataclasses import dataclass

import numpy as np

from glocal.detection.detector import Decisions
from glocal.programs.database import Database
from glocal.signals.samples import RATE_HZ, UNKNOWN
from glocal_edge.clock import is_synchronised
from glocal_edge.service.journal import Batch, Journal
from glocal_edge.store.blocks import BLOCK_S, labels_of, pack, rounded_to_mg, whole_blocks
from glocal_edge.store.capacity import enforce_cap
from glocal_edge.store.diary import Trace, add_episode, add_trace, movement_mg
from glocal_edge.store.folder import require_headroom
from glocal_edge.store.recordings import add_block, add_live_recording, add_mark, set_clock
from glocal_edge.store.wearer import note_change, read_wearer

WRITE_EVERY_S = BLOCK_S - 1
"""Just under a block, so that a write makes one block and no stub of a second."""


@dataclass(frozen=True)
class _Recording:
    id: int
    clock_synchronised: bool


class Recorder:
    """One run of the service is one recording."""

    def __init__(self, db: Database, journal: Journal) -> None:
        self._db = db
        self._journal = journal
        self._unsaved = Batch()
        self._recording: _Recording | None = None

    def save(self, *, at_once: bool) -> float:
        """Write what is due, and return its labelled seconds. After a `StateError` it is tried again."""
        labelled_s = self._write() if self._unsaved else 0.0
        self._unsaved = self._journal.take(0 if at_once else WRITE_EVERY_S)
        return labelled_s + self._write() if self._unsaved else labelled_s

    def _write(self) -> float:
        db, batch, labelled = self._db, self._unsaved, 0
        with db.transaction():
            if read_wearer(db).forgotten:
                self._unsaved = Batch()
                return 0.0
            require_headroom(db.path.parent)
            recording = self._dated(batch)
            if batch.entries:
                labelled = _add_entries(db, recording.id, batch)
            for episode in batch.episodes:
                add_episode(db, recording.id, episode)
            for time_s, utc in batch.marks:
                add_mark(db, recording.id, time_s, utc)
            if labelled:
                note_change(db)
            enforce_cap(db)
        self._recording, self._unsaved = recording, Batch()
        return labelled / RATE_HZ

    def _dated(self, batch: Batch) -> _Recording:
        """The recording. Its date is corrected at every write, until the clock can be trusted."""
        recording = self._recording or _Recording(add_live_recording(self._db), clock_synchronised=False)
        if recording.clock_synchronised or not batch.entries:
            return recording
        oldest, synchronised = batch.entries[0], is_synchronised()
        start_utc = time.time() - batch.age_s - float(oldest.samples.time_s[0])
        set_clock(self._db, recording.id, start_utc, synchronised=synchronised)
        return _Recording(recording.id, synchronised)


def _add_entries(db: Database, recording: int, batch: Batch) -> int:
    """Returns how many of the samples have labels."""
    decisions = Decisions.concatenate(entry.decisions for entry in batch.entries)
    sounded = np.concatenate([entry.sounded for entry in batch.entries])
    labelled = 0
    for samples in whole_blocks(entry.samples for entry in batch.entries):
        add_block(db, recording, pack(rounded_to_mg(samples)), labels_of(samples))
        labelled += int((samples.label != UNKNOWN).sum())
        rows = (decisions.time_s >= samples.time_s[0]) & (decisions.time_s <= samples.time_s[-1])
        if made := decisions[rows]:
            moved_mg = np.full(len(made), movement_mg(samples))
            add_trace(
                db,
                recording,
                Trace(made.time_s, made.score, made.cue, sounded[rows], made.working, moved_mg),
            )
    return labelled

"""Writing the backlog to the store, about once a minute."""

import time
from dataclasses import dataclass, replace

import numpy as np

from glocal.detection.detector import Decisions
from glocal.detection.wear import movement_mg
from glocal.programs.database import Database
from glocal.signals.samples import RATE_HZ, UNKNOWN, Samples
from glocal_edge.clock import is_synchronised
from glocal_edge.service.backlog import Backlog, Batch
from glocal_edge.store.blocks import labels_of, pack, rounded_to_mg, whole_blocks
from glocal_edge.store.capacity import enforce_cap
from glocal_edge.store.decisions import (
    DetectorChange,
    Trace,
    add_detector_change,
    add_episode,
    add_trace,
)
from glocal_edge.store.folder import require_headroom
from glocal_edge.store.recordings import add_block, add_live_recording, add_mark, set_clock
from glocal_edge.store.wearer import note_change, read_wearer


@dataclass(frozen=True)
class _Recording:
    id: int
    clock_synchronised: bool = False
    detector: DetectorChange | None = None
    """The last that was stored."""


class Recorder:
    """One run of the service is one recording."""

    def __init__(self, db: Database, backlog: Backlog, sensitivity: int) -> None:
        self._db = db
        self._sensitivity = sensitivity
        self._backlog = backlog
        self._unsaved = Batch()
        self._recording: _Recording | None = None

    def save(self, after_s: float) -> float:
        """Write what has waited this long, and return its labelled seconds. A failed write is kept."""
        labelled_s = self._write() if self._unsaved else 0.0
        self._unsaved = self._backlog.take(after_s)
        return labelled_s + self._write() if self._unsaved else labelled_s

    def _write(self) -> float:
        db, batch, labelled = self._db, self._unsaved, 0
        with db.transaction():
            if read_wearer(db).forgotten:
                self._unsaved = Batch()
                return 0.0
            require_headroom(db.path.parent)
            recording = self._with_detectors(self._dated(batch), batch)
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
        recording = self._recording or _Recording(add_live_recording(self._db))
        if recording.clock_synchronised or not batch.entries:
            return recording
        oldest, synchronised = batch.entries[0], is_synchronised()
        start_utc = time.time() - batch.age_s - float(oldest.samples.time_s[0])
        set_clock(self._db, recording.id, start_utc, synchronised=synchronised)
        return replace(recording, clock_synchronised=synchronised)

    def _with_detectors(self, recording: _Recording, batch: Batch) -> _Recording:
        last = recording.detector
        for entry in batch.entries:
            version = entry.model_version or None
            if len(entry.decisions) and (last is None or last.model_version != version):
                last = DetectorChange(
                    recording.id, float(entry.decisions.time_s[0]), version, self._sensitivity
                )
                add_detector_change(self._db, last)
        return replace(recording, detector=last)


def _add_entries(db: Database, recording: int, batch: Batch) -> int:
    """Returns how many of the samples have labels."""
    decisions = Decisions.concatenate(entry.decisions for entry in batch.entries)
    sounded = np.concatenate([entry.sounded for entry in batch.entries])
    labelled = 0
    for samples in whole_blocks([Samples.concatenate(entry.samples for entry in batch.entries)]):
        add_block(db, recording, pack(rounded_to_mg(samples)), labels_of(samples))
        labelled += int((samples.label != UNKNOWN).sum())
        rows = (decisions.time_s >= samples.time_s[0]) & (decisions.time_s <= samples.time_s[-1])
        if made := decisions[rows]:
            moved_mg = np.full(len(made), movement_mg(samples))
            columns = (
                made.time_s,
                made.score,
                made.cue,
                sounded[rows],
                made.working,
                moved_mg,
                made.window_score,
            )
            add_trace(db, recording, Trace(*columns, sensors=made.sensors))
    return labelled

"""When to train, and the child process that does it."""

import os
import subprocess
import sys
import time
from contextlib import suppress

from glocal.errors import StateError
from glocal.programs.database import Database
from glocal_edge.store.models import awaits_correction
from glocal_edge.store.wearer import read_wearer

NICENESS = 10
RETRY_S = 10.0
MAX_RETRY_S = 600.0

MIN_BATCH_S = 60.0
"""Training starts early in a pause only with this much new labelled time.

With less, comparing two uploads would show the hub those few seconds.
"""


class Trainer:
    """Labels from the live input are trained on in batches. Any other change is trained on at once."""

    def __init__(self, db: Database, batch_s: float) -> None:
        self._db = db
        self._batch_s = batch_s
        self._child: subprocess.Popen[str] | None = None
        self._waiting_s = 0.0
        self._due_s = 0.0
        self._failure: str | None = None
        self._failures = 0
        self._retry_s = 0.0
        self._up_to_date = False

    @property
    def busy(self) -> bool:
        return self._child is not None

    def note_change(self) -> None:
        """The store has changed, so there may be something to train."""
        self._up_to_date = False

    def add_labels(self, labelled_s: float) -> None:
        if labelled_s and not self._waiting_s:
            self._due_s = time.monotonic() + self._batch_s
        self._waiting_s += labelled_s
        self._up_to_date &= not labelled_s

    def update(self, *, paused: bool, ended: bool) -> None:
        """Start the child or collect its result. After a failure, raises `StateError` until one succeeds."""
        if self._child and self._child.poll() is not None:
            self._collect(self._child)
        if not (self._child or self._up_to_date or self._db.unwritable) and time.monotonic() >= self._retry_s:
            self._start_if_due(paused=paused, ended=ended)
        if self._failure:
            raise StateError(self._failure)

    def close(self) -> None:
        """Training commits all or nothing, and the next start takes it up again."""
        if self._child:
            with self._child:
                self._child.kill()

    def _start_if_due(self, *, paused: bool, ended: bool) -> None:
        untrained = read_wearer(self._db).untrained
        is_due = time.monotonic() >= self._due_s or ended or (paused and self._waiting_s >= MIN_BATCH_S)
        if is_due or not untrained:
            self._waiting_s = self._due_s = 0.0
        if untrained and is_due:
            self._child = _start(self._db, "share")
        elif awaits_correction(self._db):
            self._child = _start(self._db, "correct")
        else:
            self._failure, self._failures, self._up_to_date = None, 0, not untrained

    def _collect(self, child: subprocess.Popen[str]) -> None:
        self._child = self._failure = None
        said = child.communicate()[0].strip()
        if child.returncode:
            self._retry_s = time.monotonic() + min(MAX_RETRY_S, RETRY_S * 2**self._failures)
            self._failures = min(self._failures + 1, 10)
            cause = said or f"Its process ended with status {child.returncode}. Check the log and the memory."
            self._failure = f"Training failed. {cause}"


def correct_now(db: Database) -> None:
    """Fit any correction that is due, and wait for it. If that fails, `Trainer` tries again and says why."""
    if awaits_correction(db):
        _start(db, "correct").communicate()


def _start(db: Database, job: str) -> subprocess.Popen[str]:
    child = subprocess.Popen(
        [sys.executable, "-P", "-m", "glocal_edge.learning", str(db.path.parent), job],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
    )
    with suppress(OSError):  # the service's own priority may be lower still
        os.setpriority(os.PRIO_PROCESS, child.pid, NICENESS)
    return child

"""The thread that does the service's disk work, and notices what other processes have changed."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Self

from glocal.errors import GlocalError, StateError
from glocal.programs.database import Database
from glocal_edge.service.journal import Journal
from glocal_edge.service.recorder import Recorder
from glocal_edge.service.trainer import Trainer
from glocal_edge.store.models import Choice, StoredModel, active_choice, read_model
from glocal_edge.store.wearer import note_change, read_wearer
from glocal_edge.summary import describe_model, summarise_model

log = logging.getLogger(__name__)

TURN_S = 0.1
RETRY_S = 2.0

PAUSE_S = 3.0
"""When the input has been silent this long, what it gave is stored without waiting for the minute."""


class Keeper:
    """None of its faults reaches detection. Each is logged once, shown in `problems` and tried again."""

    def __init__(self, db: Database, journal: Journal, batch_s: float) -> None:
        self.choice = Choice(None)
        """Replaced whole, so that a model and its correction change at the same decision."""

        self.problems: dict[str, str] = {}
        self.trainer = Trainer(db, batch_s)
        self.each_turn: Callable[[], None] = lambda: None
        self._db = db
        self._journal = journal
        self._recorder = Recorder(db, journal)
        self._active: StoredModel | None = None
        self._repaired = False
        self._retry_s: dict[str, float] = {}
        self._ended = False
        self._turns = 0
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._work, name="keeper")

    def __enter__(self) -> Self:
        self._attempt("model", self._follow_model)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._thread.join()
        self.trainer.close()
        self._ended = True
        self._retry_s.clear()
        self._attempt("store", self._save)

    def finish(self, is_stopping: Callable[[], bool]) -> None:
        """No more input will come. Wait until all of it is stored and trained on, or that has failed."""
        self._ended = True
        self._retry_s.clear()
        # The turn under way may have begun too early, so it takes the next to show that nothing is left.
        idle_since = self._turns
        while self._turns < idle_since + 2 and not is_stopping():
            time.sleep(TURN_S / 5)
            if self.trainer.busy:
                idle_since = self._turns

    def _work(self) -> None:
        while not self._closing.wait(TURN_S):
            self._attempt("store", self._save)
            self._attempt("training", lambda: self.trainer.tend(paused=self._is_paused(), ended=self._ended))
            self._attempt("model", self._follow_model)
            self._attempt("status", self.each_turn)
            self._turns += 1

    def _attempt(self, part: str, step: Callable[[], None]) -> None:
        if time.monotonic() < self._retry_s.get(part, 0):
            return
        try:
            step()
        except Exception as error:
            self._retry_s[part] = time.monotonic() + RETRY_S
            if self.problems.get(part) != str(error):
                self.problems = self.problems | {part: str(error)}
                if not self._ended:  # then the command itself ends with the message
                    log.error(
                        "%s Detection goes on.", error, exc_info=not isinstance(error, GlocalError | OSError)
                    )
        else:
            if part in self.problems:
                self.problems = {name: problem for name, problem in self.problems.items() if name != part}
                log.info("The %s works again.", part)

    def _is_paused(self) -> bool:
        return time.monotonic() - self._journal.heard_s > PAUSE_S

    def _save(self) -> None:
        self.trainer.add_labels(self._recorder.save(at_once=self._ended or self._is_paused()))

    def _follow_model(self) -> None:
        try:
            with self._db.transaction(write=False):
                active = read_model(self._db, "active")
                if active == self._active:
                    return
                choice, summary = active_choice(self._db), summarise_model(self._db)
        except StateError:
            # After an upgrade of the features, training makes a model that does load.
            if not self._repaired and read_wearer(self._db).revision:
                note_change(self._db)
                self._repaired = True
            raise
        self.choice, self._active = choice, active
        log.info("Model: %s.", describe_model(summary))

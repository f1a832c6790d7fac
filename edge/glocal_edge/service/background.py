"""The thread that does the service's disk work, and notices what other processes have changed."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Self

from glocal.errors import GlocalError, StateError
from glocal.programs.database import Database, UnwritableError
from glocal.signals.sensors import Sensors
from glocal_edge.service.backlog import WRITE_EVERY_S, Backlog
from glocal_edge.service.recorder import Recorder
from glocal_edge.service.startup import Setup
from glocal_edge.service.trainer import Trainer
from glocal_edge.store.models import Choice, StoredModel, active_model, choice_of, repair_models
from glocal_edge.store.wearer import note_change, read_wearer
from glocal_edge.summary import describe_model, describe_unscored, summarise_model

log = logging.getLogger(__name__)

MIN_REST_S = 0.1
MAX_REST_S = 2.0
REST_SHARE = 0.05
"""It sleeps for this share of the time since the store last changed, because changes come in bursts."""

RETRY_S = 2.0
RECHECK_S = 3600.0
"""The stored models are checked this often even if nothing has changed them."""

PAUSE_S = 3.0
"""When the input has been silent this long, what it gave is stored without waiting for the minute."""


class Background:
    """None of its faults reaches detection. Each is logged once, shown in `problems` and tried again."""

    def __init__(self, db: Database, backlog: Backlog, batch_s: float, setup: Setup) -> None:
        self.choice = Choice(None)
        """Replaced whole, so that a model and its correction change at the same decision."""

        self.unscored: Sensors = ()
        """The sensors that have worked, and for which the model has no head."""

        self.input_ended = False
        self.problems: dict[str, str] = {}
        self.trainer = Trainer(db, batch_s)
        self.each_turn: Callable[[bool], None] = lambda changed: None
        """Called after each turn, with whether another connection has changed the store."""

        self._db = db
        self._backlog = backlog
        self._recorder = Recorder(db, backlog, setup.sensitivity)
        self._unstored_model = setup.unstored_model
        self._active: StoredModel | None = None
        self._changed = self._model_is_stale = True
        self._unscored_for: tuple[StoredModel | None, Sensors] = (None, ())
        self._shortfall: str | None = None
        self._logged_unscored: set[str] = set()
        self._asked_to_retrain = self._change_noted = False
        self._recheck_s = 0.0
        self._retry_s: dict[str, float] = {}
        self._closing = False
        self._turns = 0
        self._thread = threading.Thread(target=self._work, name="background")

    def __enter__(self) -> Self:
        self._attempt("model", self._follow_model)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing = True
        self._backlog.urgent.set()
        self._thread.join()
        self.trainer.close()
        self.input_ended = True
        self._retry_s.clear()
        self._attempt("store", self._save)

    def note_change(self) -> None:
        """Have the store looked at now, and `each_turn` told."""
        self._change_noted = True
        self._backlog.urgent.set()

    def finish(self, is_stopping: Callable[[], bool]) -> None:
        """No more input will come. Wait until all of it is stored and trained on, or that has failed."""
        self.input_ended = True
        self._retry_s.clear()
        # The turn under way may have begun too early, so it takes the next to show that nothing is left.
        idle_since = self._turns
        while self._turns < idle_since + 2 and not is_stopping():
            self._backlog.urgent.set()
            time.sleep(MIN_REST_S / 5)
            if self.trainer.busy:
                idle_since = self._turns

    def _work(self) -> None:
        """An idle turn asks SQLite one question and reads no table, to spare the battery."""
        changed_s = time.monotonic()
        while not self._closing:
            self._attempt("store", self._save)
            self._attempt("database", self._look_for_change)
            changed, self._changed = self._changed, False
            self._attempt(
                "training", lambda: self.trainer.update(paused=self._is_paused(), ended=self.input_ended)
            )
            self._attempt("model", self._follow_model)
            self._attempt("status", partial(self.each_turn, changed))
            self._turns += 1
            if changed or self.trainer.busy:
                changed_s = time.monotonic()
            self._backlog.urgent.wait(
                min(MAX_REST_S, max(MIN_REST_S, REST_SHARE * (time.monotonic() - changed_s)))
            )
            self._backlog.urgent.clear()

    def _attempt(self, part: str, step: Callable[[], None]) -> None:
        if time.monotonic() < self._retry_s.get(part, 0):
            return
        try:
            step()
        except Exception as error:
            self._retry_s[part] = time.monotonic() + RETRY_S
            if self.problems.get(part) != str(error):
                self.problems = self.problems | {part: str(error)}
                if not self.input_ended:  # then the command itself ends with the message
                    log.error(
                        "%s Detection goes on.", error, exc_info=not isinstance(error, GlocalError | OSError)
                    )
        else:
            if part in self.problems:
                self.problems = {name: problem for name, problem in self.problems.items() if name != part}
                log.info("The %s works again.", part)

    def _is_paused(self) -> bool:
        return time.monotonic() - self._backlog.heard_s > PAUSE_S

    def _save(self) -> None:
        try:
            if self._db.unwritable:
                with self._db.transaction():  # says so at once, and notices when the disk is back
                    pass
            self.trainer.add_labels(
                self._recorder.save(0 if self.input_ended or self._is_paused() else WRITE_EVERY_S)
            )
        except UnwritableError as error:
            raise StateError(f"Cannot record: {error}") from error

    def _look_for_change(self) -> None:
        noted, self._change_noted = self._change_noted, False
        if self._db.has_changed() or noted or time.monotonic() > self._recheck_s:
            self._recheck_s = time.monotonic() + RECHECK_S
            self._changed = self._model_is_stale = True
            self.trainer.note_change()
            with suppress(StateError):
                self._db.reserve_log()  # a recall empties it

    def _follow_model(self) -> None:
        if self._model_is_stale:
            self._load_model()
            self._model_is_stale = False
        if self._unscored_for != (self._active, worked := self._backlog.worked):
            self._unscored_for = (self._active, worked)
            self.unscored = self._active.unscored(worked) if self._active else ()
            if new := tuple(sensor for sensor in self.unscored if sensor not in self._logged_unscored):
                self._logged_unscored.update(new)
                log.warning("Unscored: %s.", describe_unscored(new))

    def _say_shortfall(self, shortfall: str | None) -> None:
        if shortfall and shortfall != self._shortfall:
            log.warning("Nothing is cued: %s.", shortfall)
        self._shortfall = shortfall

    def _load_model(self) -> None:
        if repair_models(self._db):
            self._changed = True
            self.trainer.note_change()
        try:
            with self._db.transaction(write=False):
                active = self._unstored_model or active_model(self._db)
                self._say_shortfall(None if active else read_wearer(self._db).shortfall)
                if active == self._active:
                    return
                choice, summary = choice_of(self._db, active), summarise_model(self._db, active)
        except StateError:
            # After an upgrade of the features, training makes a model that does load.
            if not self._asked_to_retrain and read_wearer(self._db).revision:
                note_change(self._db)
                self.trainer.note_change()
                self._asked_to_retrain = True
            raise
        self.choice, self._active = choice, active
        log.info("Model: %s.", describe_model(summary))

"""The running hub: answer gateways, retrain, publish. The database says what is due, so a restart resumes."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Final

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from glocal.errors import StateError
from glocal.methods import Method
from glocal.programs.database import Database
from glocal.wire import topics
from glocal.wire.broker import Broker
from glocal.wire.link import Link
from glocal_hub import adoption, recovery, releases, withdrawal
from glocal_hub.announcement import describe
from glocal_hub.enrolment.records import HUB_NAME
from glocal_hub.inbox import Inbox
from glocal_hub.intake import Intake
from glocal_hub.store import FLEET, standing, update
from glocal_hub.trainer import Schedule, Trainer

log = logging.getLogger(__name__)

TICK_S: Final = 0.1
REST_AFTER_FAULT_S: Final = 2.0
CHECK_EVERY_S: Final = 600.0
"""For damage to the stored models."""

RETURN_S: Final = 90.0
"""Once the hub is back, a gateway that is alive has reconnected and spoken within this long."""

LISTEN_FIRST_S: Final = 0.5
"""Before publishing. A restored hub must first read the broker's retained release, which may be newer."""


class Service:
    def __init__(
        self, db: Database, key: Ed25519PrivateKey, method: Method, broker: Broker, schedule: Schedule
    ) -> None:
        state: Path = db.path.parent
        self._db = db
        self._key = key
        self._schedule = schedule
        self._intake = Intake(db, key, method)
        self._inbox = Inbox(state)
        self._trainer = Trainer(state)
        self._reconnected = threading.Event()
        self._link = Link(
            broker, HUB_NAME, [topics.MODEL, topics.EVERY_UP], self._inbox.put, self._reconnected.set
        )
        self._sent: int | None = None
        self._connected_s = self._checked_s = time.monotonic()
        self._faults: dict[str, float] = {}

    def run(self, stop: threading.Event) -> None:
        releases.mend(self._db, self._key)
        steps = (self._train, self._publish, self._finish_withdrawals, self._note_link, self._check_models)
        try:
            with self._trainer, self._link, closing(self._inbox):
                while not stop.is_set():
                    self._attempt(self._answer)
                    for step in steps:
                        if time.monotonic() >= self._faults.get(step.__name__, 0):
                            self._attempt(step)
        finally:
            self._attempt(self._note_offline)

    def _attempt(self, step: Callable[[], None]) -> None:
        """A full disk stops one step until there is room, and whatever that step missed comes due again."""
        try:
            step()
        except StateError as error:
            now_s = time.monotonic()
            if now_s > max(self._faults.values(), default=-float("inf")) + 60:
                log.error("%s", error)
            self._faults[step.__name__] = now_s + REST_AFTER_FAULT_S

    def _answer(self) -> None:
        messages, on_model_topic = self._inbox.take(TICK_S)
        for payload in on_model_topic:
            recovery.catch_up(self._db, self._key, payload)
        if messages:
            for gateway, reply in self._intake.answer(messages):
                self._link.publish(topics.down(gateway), reply)

    def _train(self) -> None:
        if outcome := self._trainer.collect():
            self._schedule.finished(time.monotonic())
            adoption.adopt(self._db, self._key, outcome)
            _log_outcome(outcome)
        now = standing(self._db)
        if now.needs_training and not self._trainer.is_busy:
            is_due = self._schedule.is_due(now.revision, time.monotonic())
            if is_due or now.is_recalling:
                self._trainer.start()

    def _publish(self) -> None:
        if self._reconnected.is_set():
            self._reconnected.clear()
            self._sent = None  # the broker may have lost it
            self._connected_s = time.monotonic()
        if self._connected_for_s() < LISTEN_FIRST_S:
            return
        now = standing(self._db)
        if now.number != self._sent:
            if now.is_recalling:
                return
            with self._db.transaction():
                releases.mend(self._db, self._key)
                now, release = standing(self._db), releases.broadcast(self._db, self._key)
            if release and self._link.publish(topics.MODEL, release, retain=True):
                self._sent = now.number
                log.info("Published release %d: %s.", now.number, describe(now.released))
        elif now.published != now.number:
            self._db.rows("UPDATE hub SET published = ?", now.number)

    def _finish_withdrawals(self) -> None:
        withdrawal.finish(self._db)

    def _note_link(self) -> None:
        now = standing(self._db)
        if (problem := self._link.last_error) != now.broker_problem:
            update(self._db, broker_problem=problem)
        if problem:
            self._note_offline()
        elif now.offline_utc and self._connected_for_s() > min(RETURN_S, now.silent_after_s):
            update(self._db, offline_utc=None)

    def _connected_for_s(self) -> float:
        is_steady = self._link.connected and not self._reconnected.is_set()
        return time.monotonic() - self._connected_s if is_steady else 0.0

    def _note_offline(self) -> None:
        if standing(self._db).offline_utc is None:
            update(self._db, offline_utc=time.time())

    def _check_models(self) -> None:
        if time.monotonic() > self._checked_s + CHECK_EVERY_S:
            releases.mend(self._db, self._key)
            self._checked_s = time.monotonic()


def _log_outcome(outcome: adoption.Outcome) -> None:
    for site, model in outcome.models.items():
        whose, count = "" if site == FLEET else f" for {site}", len(model.contributors)
        log.info(
            "Trained model %s%s on %d gateway(s) in %.1f s.", model.version, whose, count, outcome.retrain_s
        )
    for site, problem in outcome.problems.items():
        log.info("Training%s: %s", "" if site == FLEET else f" for {site}", problem)
    if outcome.suspects:
        log.warning("Left out %d suspect gateway(s); 'glocal-hub status' says why.", len(outcome.suspects))

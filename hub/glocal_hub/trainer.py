"""When to retrain, and the child process that does it while the hub goes on answering."""

import multiprocessing
import signal
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Final, Self

from glocal.errors import GlocalError
from glocal_hub.adoption import Outcome
from glocal_hub.store import FLEET, open_store

QUIET_S: Final = 1.0
"""Uploads come in bursts, and one model for the whole burst is better than one for its first upload."""


@dataclass
class Schedule:
    """Retrain once uploads pause or have waited `max_wait_s`, but leave `min_interval_s` between runs."""

    min_interval_s: float
    max_wait_s: float
    _revision: int | None = None
    _first_change_s: float | None = None
    _last_change_s: float = 0.0
    _rested_s: float = -float("inf")

    def is_due(self, revision: int, now_s: float) -> bool:
        """Ask this while that revision of the pool is untrained."""
        if revision != self._revision:
            self._revision, self._last_change_s = revision, now_s
        if self._first_change_s is None:
            self._first_change_s = now_s
        wanted_s = min(self._last_change_s + QUIET_S, self._first_change_s + self.max_wait_s)
        return now_s >= max(wanted_s, self._rested_s)

    def finished(self, now_s: float) -> None:
        self._first_change_s, self._rested_s = None, now_s + self.min_interval_s


class Trainer:
    """A process of its own cannot hold up an acknowledgement, and running out of memory kills only it."""

    def __init__(self, state: Path) -> None:
        self.is_busy = False
        self._state = state

    def __enter__(self) -> Self:
        self._spawn()
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()  # it only reads
        self._process.join()
        self._pipe.close()

    def start(self) -> None:
        if not self._process.is_alive():
            self.__exit__()
            self._spawn()
        self.is_busy = True
        with suppress(OSError):  # `collect` will find that it has died
            self._pipe.send(None)

    def collect(self) -> Outcome | None:
        """The outcome of the run, once there is one."""
        if not self.is_busy or not self._pipe.poll():
            return None
        self.is_busy = False
        try:
            outcome: Outcome = self._pipe.recv()
        except (EOFError, OSError):
            self._process.join()
            return _unfinished(
                f"The training process ended with status {self._process.exitcode}. "
                "Check the hub's log and its free memory."
            )
        return outcome

    def _spawn(self) -> None:
        context = multiprocessing.get_context("spawn")  # forking is unsafe beside threads
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_train_on_request, args=(self._state, theirs), daemon=True)
        self._process.start()
        theirs.close()


def _train_on_request(state: Path, pipe: Connection) -> None:
    """Ends when the hub does, however that ends, because the pipe closes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    from glocal_hub.training import retrain  # the hub itself never needs scikit-learn

    with suppress(EOFError, ConnectionError):
        while True:
            pipe.recv()
            try:
                with open_store(state) as db:
                    outcome = retrain(db)
            except GlocalError as error:
                outcome = _unfinished(str(error))
            pipe.send(outcome)


def _unfinished(problem: str) -> Outcome:
    """It names no revision, so the pool is tried again."""
    return Outcome(revision=0, problems={FLEET: problem})

"""What detection has seen and decided, in memory until the background thread takes it to the disk."""

import threading
import time
from collections import deque
from dataclasses import dataclass, field, replace

import numpy as np

from glocal.arrays import Bools
from glocal.detection.detector import Decisions
from glocal.features.windows import HOP_S
from glocal.signals.samples import RATE_HZ, Samples
from glocal.signals.sensors import Sensors, in_order
from glocal_edge.clock import is_synchronised
from glocal_edge.store.blocks import BLOCK_S, sensors_where
from glocal_edge.store.decisions import Episode

WRITE_EVERY_S = BLOCK_S - 1
"""Just under a block, so that a write makes one block, and not a tiny second one."""

MAX_WAITING_S = 1800
"""Of signal. If the disk is away for longer, the oldest is dropped."""

REPLAY_S = 60.0
"""An input that fills half the backlog in less than this is a replay, which can be made to wait."""

_NONE = np.zeros(0)
_NO_FLAGS = np.zeros(0, bool)
_NO_DECISIONS = Decisions(
    _NONE, _NONE, _NO_FLAGS, np.zeros((0, 0), bool), np.zeros(0, np.int8), _NONE, _NO_FLAGS, sensors=()
)


@dataclass(frozen=True)
class Entry:
    samples: Samples
    decisions: Decisions
    sounded: Bools
    model_version: str
    arrived_s: float = field(default_factory=time.monotonic)


@dataclass
class Batch:
    entries: deque[Entry] = field(default_factory=deque)
    episodes: list[Episode] = field(default_factory=list)
    marks: list[tuple[float, float]] = field(default_factory=list)
    """The time on the samples' clock, and in Unix seconds."""

    signal_s: float = 0.0

    def __bool__(self) -> bool:
        return bool(self.entries or self.episodes or self.marks)

    @property
    def age_s(self) -> float:
        return time.monotonic() - self.entries[0].arrived_s if self.entries else 0.0


class Backlog:
    """The detecting thread writes and the background thread takes. Neither holds the lock across any I/O."""

    def __init__(self) -> None:
        self.decisions = 0
        self.scored = 0
        self.working: Sensors = ()
        """The sensors that worked in the newest decision; none during a silence."""

        self.worked: Sensors = ()
        """Those that have worked at any time in this run."""

        self.worked_s: dict[str, float] = {}
        """When each of them last did, by the monotonic clock."""

        self.urgent = threading.Event()
        """Set when there is something for the background thread that should not wait for its next turn."""

        self.dropped_s = 0.0
        self.heard_s = time.monotonic()
        self._lock = threading.Lock()
        self._batch = Batch()
        self._undecided: list[Samples] = []
        self._episode: Episode | None = None

    def add(self, samples: Samples, decisions: Decisions, sounded: list[bool], model_version: str) -> None:
        self.heard_s = time.monotonic()
        self._undecided.append(samples)
        if len(decisions):
            self.decisions += len(decisions)
            self.scored += int(np.isfinite(decisions.score).sum())
            self.working = sensors_where(decisions.sensors, decisions.working[-1])
            self.worked_s.update(dict.fromkeys(self.working, self.heard_s))
            if self.worked != decisions.sensors:
                self.worked = in_order(
                    [*self.worked, *sensors_where(decisions.sensors, decisions.working.any(axis=0))]
                )
            self._follow_episodes(decisions, sounded, model_version)
        # A live input comes a sample at a time, and an entry for each would take ten times the memory.
        if len(decisions) or len(self._undecided) >= RATE_HZ:
            self._enter(decisions, np.array(sounded, bool), model_version)

    def interrupt(self) -> None:
        """The input fell silent or ended, and so does any episode."""
        self.working = ()
        self._end_episode()
        if self._undecided:
            self._enter(_NO_DECISIONS, np.zeros(0, bool), "")

    def mark(self, time_s: float, utc: float) -> None:
        with self._lock:
            self._batch.marks.append((time_s, utc))
        self.urgent.set()

    def is_outrun(self) -> bool:
        """Whether a replay is about to push out samples that the disk has had no time to take."""
        with self._lock:
            return self._batch.signal_s > MAX_WAITING_S / 2 and self._batch.age_s < REPLAY_S

    def take(self, after_s: float) -> Batch:
        """All that waits, if it holds a sync mark, or is this old or this long."""
        with self._lock:
            batch = self._batch
            if not batch.marks and max(batch.age_s, batch.signal_s) < after_s:
                return Batch()
            self._batch = Batch()
        return batch

    def _enter(self, decisions: Decisions, sounded: Bools, model_version: str) -> None:
        entry, self._undecided = (
            Entry(Samples.concatenate(self._undecided), decisions, sounded, model_version),
            [],
        )
        with self._lock:
            batch = self._batch
            while batch.signal_s > MAX_WAITING_S:
                oldest_s = len(batch.entries.popleft().samples) / RATE_HZ
                batch.signal_s -= oldest_s
                self.dropped_s += oldest_s
            batch.entries.append(entry)
            batch.signal_s += len(entry.samples) / RATE_HZ
        if batch.signal_s >= WRITE_EVERY_S:
            self.urgent.set()

    def _follow_episodes(self, decisions: Decisions, sounded: list[bool], model_version: str) -> None:
        for time_s, detected, sounds in zip(
            decisions.time_s.tolist(), decisions.cue.tolist(), sounded, strict=True
        ):
            if not detected:
                self._end_episode()
            elif self._episode is None:
                self._episode = Episode(
                    time_s, time_s + HOP_S, time.time(), is_synchronised(), model_version, sounds
                )
            else:
                self._episode = replace(
                    self._episode, end_s=time_s + HOP_S, sounded=self._episode.sounded or sounds
                )

    def _end_episode(self) -> None:
        if self._episode:
            with self._lock:
                self._batch.episodes.append(self._episode)
            self._episode = None

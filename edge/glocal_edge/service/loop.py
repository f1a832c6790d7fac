"""From sensor to cue. Nothing here waits for the disk, the network or training."""

import logging
import math
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from glocal.detection.detector import Decisions, Detector
from glocal.features.windows import HOP_S
from glocal.signals.samples import Samples
from glocal_edge.inputs import Input
from glocal_edge.outputs import Cue, SyncButton
from glocal_edge.service.background import Background
from glocal_edge.service.backlog import Backlog
from glocal_edge.store.models import Choice

log = logging.getLogger(__name__)

READ_S = 0.2
OUTRUN_S = 0.01
SILENCE_S = 1.0
"""A radio link delivers in bursts. After this long with nothing, the cue goes off."""

LOST_S = 5.0
"""Samples that come later than this start a new window, even if their own clock shows no gap."""


@dataclass
class Loop:
    sensor: Input
    detector: Detector
    cue: Cue
    button: SyncButton
    backlog: Backlog
    background: Background
    choice: Choice | None = None
    due_s: float = -math.inf
    """The time of the sample that will complete the next decision."""

    recent: deque[tuple[Samples, Decisions]] = field(default_factory=lambda: deque(maxlen=80))
    """Over half a minute, for the live page."""

    def run(self, is_stopping: Callable[[], bool], beat: Callable[[], None]) -> None:
        """Detect until told to stop, or until the input ends."""
        try:
            while not is_stopping():
                beat()
                if self.backlog.is_outrun() and "store" not in self.background.problems:
                    time.sleep(OUTRUN_S)
                elif samples := self.sensor.read(READ_S, self.due_s):
                    self._decide(samples)
                elif (silent_s := self.sensor.silent_s()) > SILENCE_S:
                    self._interrupt()
                    if silent_s > LOST_S:
                        self.detector.interrupt()
                self._take_marks()
        except EOFError:
            self._take_marks()
        finally:
            self._interrupt()

    def _decide(self, samples: Samples) -> None:
        choice = self.background.choice
        if choice is not self.choice:
            self.detector.use(choice.model, choice.correction)
            self.choice = choice
        decisions = self.detector.push(samples)
        columns = (decisions.time_s.tolist(), decisions.score.tolist(), decisions.cue.tolist())
        sounded = list(map(self.cue.update, *columns))
        if len(decisions):
            self.due_s = float(decisions.time_s[-1]) + HOP_S
        self.recent.append((samples, decisions))
        self.backlog.add(samples, decisions, sounded, choice.version or "")

    def _interrupt(self) -> None:
        self.cue.interrupt()
        self.backlog.interrupt()

    def _take_marks(self) -> None:
        for pressed_s in self.button.presses():
            time_s = self.sensor.time_at(pressed_s)
            if time_s is None:
                log.warning(
                    "A sync mark came before any sample, and was dropped. Press again once they come."
                )
            else:
                self.backlog.mark(time_s, time.time() - (time.monotonic() - pressed_s))

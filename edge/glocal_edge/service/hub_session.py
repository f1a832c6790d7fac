"""The service's dealings with the hub. Only a gateway that has one imports this, with MQTT and TLS."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from msgspec.structs import replace

from glocal.errors import LinkError
from glocal.programs.database import Database
from glocal.signals.sensors import MAX_SENSORS
from glocal.wire.bundle import Bundle
from glocal.wire.messages import Health, SensorHealth, SensorState
from glocal_edge.hub_link import open_uplink, settle
from glocal_edge.inputs import Input
from glocal_edge.inputs.health import SensorHealth as InputSensorHealth
from glocal_edge.service.background import Background
from glocal_edge.service.backlog import Backlog
from glocal_edge.store.exchange import read_exchange
from glocal_edge.store.folder import open_store
from glocal_edge.uplink.connection import Uplink

log = logging.getLogger(__name__)

DEAD_S = 10.0
"""A sensor is not dead until it has been out for this long. Any gap takes it out for a window."""

STDIN_OPEN_S = 3.0
"""A silent stdin is a live input once it has been open this long. `run </dev/null` only delivers."""


@dataclass(eq=False)
class ServiceHealth:
    """The part of a gateway's health that only its running service knows."""

    inputs: Input
    backlog: Backlog
    background: Background
    ended: bool = False
    _began_s: float = field(default_factory=time.monotonic)
    _heard_s: dict[str, float] = field(default_factory=dict)

    def add_to(self, health: Health) -> Health:
        inputs, problems = self.inputs.health(), self.background.problems
        stays_open = not self.background.input_ended and time.monotonic() - self._began_s > STDIN_OPEN_S
        started = inputs.source != "stdin" or inputs.lines > 0 or stays_open
        # Only the part is named: the message holds a path, which may hold the wearer's name.
        failing = " and ".join(part for part in problems if part != "store")
        return replace(
            health,
            sensors=() if self.ended else tuple(map(self._sensor, inputs.by_sensor[:MAX_SENSORS])),
            problem=f"Its {failing} failed. Run `glocal-edge doctor` on it." if failing else None,
            detector=health.detector if self.background.choice.model or not failing else "none",
            live=started and not self.ended,
            has_run_live=started or health.has_run_live,
            can_record=health.can_record and "store" not in problems,
        )

    def _sensor(self, sensor: InputSensorHealth) -> SensorHealth:
        name, now_s = sensor.sensor, time.monotonic()
        state: SensorState
        if sensor.wrong_scale:
            state = "wrong_scale"
        elif name in self.backlog.worked_s:
            state = "working" if now_s - self.backlog.worked_s[name] < DEAD_S else "dead"
        else:  # one that sends and has never worked is flat or stuck
            flat = sensor.heard and now_s - self._heard_s.setdefault(name, now_s) > DEAD_S
            state = "dead" if flat else "waiting"
        scored = name not in self.background.unscored
        return SensorHealth(name, state, scored, sensor.battery_percent, round(100 * sensor.lost_share))


class HubSession:
    def __init__(self, db: Database, uplink: Uplink, health: ServiceHealth, probe: int) -> None:
        self.uplink = uplink
        self.answer: tuple[int, str | None] = (probe, None)
        """The last probe that has ended, and why it failed if it did."""

        self._db = db
        self._health = health
        self._asked = probe
        self._prober: threading.Thread | None = None
        self._said: str | None = None
        self._saying = threading.Lock()

    def update(self, changed: bool) -> None:
        """From the background thread: log a change of the link, and start a round trip that is asked for."""
        if changed:
            self._asked = read_exchange(self._db).probe
            self.uplink.poke()
        if self.uplink.connected:
            self._say(logging.INFO, "Connected to the hub.")
        elif problem := self.uplink.problem:
            self._say(logging.WARNING, problem)
        if self._asked > self.answer[0] and not (self._prober and self._prober.is_alive()):
            self._prober = threading.Thread(
                target=self._answer, args=(self._asked,), name="probe", daemon=True
            )
            self._prober.start()

    def deliver(self, is_stopping: Callable[[], bool]) -> None:
        """At the end of the input: hand over the upload, or say that it is kept."""
        self._health.ended, folder = True, self._db.path.parent
        try:
            settle(self.uplink, is_stopping)
        except LinkError as error:
            if not self.uplink.connected:
                self._say(logging.WARNING, str(error))
            with open_store(folder) as db:
                if read_exchange(db).pending:
                    raise LinkError(
                        f"The upload was not delivered. It is kept in {folder} for the next run."
                    ) from None
        else:
            if self.uplink.is_training and not is_stopping():
                log.info(
                    "The hub has the upload, and has yet to train on it. "
                    "If it releases a new model, the next run fetches that."
                )

    def _say(self, level: int, news: str) -> None:
        with self._saying:
            if news != self._said:
                self._said = news
                log.log(level, "%s", news)

    def _answer(self, probe: int) -> None:
        try:
            settle(self.uplink)
            self.answer = (probe, None)
        except LinkError as error:
            self.answer = (probe, str(error))


@contextmanager
def open_hub_session(db: Database, link: Bundle, health: ServiceHealth, probe: int) -> Iterator[HubSession]:
    """`db` is the background thread's connection."""
    with open_uplink(db.path.parent, link, health.add_to) as uplink:
        yield HubSession(db, uplink, health, probe)

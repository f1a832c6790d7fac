"""The service's dealings with the hub. Only a gateway that has one imports this, with MQTT and TLS."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from glocal.errors import LinkError
from glocal.wire.bundle import Bundle
from glocal.wire.messages import Health, SensorHealth
from glocal_edge.hub_link import open_uplink, settle
from glocal_edge.service.background import Background
from glocal_edge.service.backlog import Backlog
from glocal_edge.store.exchange import read_exchange
from glocal_edge.store.folder import open_store
from glocal_edge.uplink.connection import Uplink

log = logging.getLogger(__name__)


class HubSession:
    def __init__(self, folder: Path, uplink: Uplink, probe: int) -> None:
        self.uplink = uplink
        self.answer: tuple[int, str | None] = (probe, None)
        """The last probe that has ended, and why it failed if it did."""

        self._folder = folder
        self._prober: threading.Thread | None = None
        self._said: str | None = None
        self._saying = threading.Lock()

    def tend(self, probe: int) -> None:
        """Log a change of the link, and start the round trip that another command has asked for."""
        if self.uplink.connected:
            self._say(logging.INFO, "Connected to the hub.")
        elif problem := self.uplink.problem:
            self._say(logging.WARNING, problem)
        if probe > self.answer[0] and not (self._prober and self._prober.is_alive()):
            self._prober = threading.Thread(target=self._answer, args=(probe,), name="probe", daemon=True)
            self._prober.start()

    def deliver(self, is_stopping: Callable[[], bool]) -> None:
        """At the end of the input: hand over the upload, or say that it is kept."""
        try:
            settle(self.uplink, is_stopping)
        except LinkError as error:
            if not self.uplink.connected:
                self._say(logging.WARNING, str(error))
            with open_store(self._folder) as db:
                if read_exchange(db).pending:
                    raise LinkError(
                        f"The upload was not delivered. It is kept in {self._folder} for the next run."
                    ) from None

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
def open_hub_session(
    folder: Path, link: Bundle, backlog: Backlog, background: Background, probe: int
) -> Iterator[HubSession]:
    def vitals(health: Health) -> Health:
        # Only the part is named: the message holds a path, which may hold the wearer's name.
        failing = " and ".join(background.problems)
        problem = f"Its {failing} failed. Run `glocal-edge doctor` on it." if failing else None
        sensors = tuple(SensorHealth(name, "working") for name in backlog.working)
        return replace(health, sensors=sensors, problem=problem)

    with open_uplink(folder, link, vitals) as uplink:
        yield HubSession(folder, uplink, probe)

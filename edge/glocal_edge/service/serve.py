"""Starting the service's parts, and ending them in order."""

import logging
import os
import signal
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from glocal.detection.detector import Detector
from glocal.errors import StateError
from glocal.programs.database import DamagedError, UnwritableError
from glocal.programs.folders import service_lock
from glocal_edge.config import Config
from glocal_edge.inputs import Input, open_input
from glocal_edge.outputs import open_cue, open_sync_button
from glocal_edge.service.background import Background
from glocal_edge.service.backlog import Backlog
from glocal_edge.service.heartbeat import Heartbeat, clear_heartbeat, write_heartbeat
from glocal_edge.service.loop import Loop
from glocal_edge.service.startup import prepare, read_model_file
from glocal_edge.store.folder import open_or_salvage
from glocal_edge.watchdog import supervised

if TYPE_CHECKING:
    from glocal_edge.service.hub_session import HubSession

log = logging.getLogger(__name__)


def serve(config: Config) -> None:
    """Run until SIGTERM, Ctrl-C or the end of stdin."""
    folder, is_stopping = config.folder, _stop_signals()
    if config.has_link:
        from glocal_edge.hub_link import read_link
        from glocal_edge.service.hub_session import ServiceHealth, open_hub_session

        link = read_link(config)

    if config.page is not None:
        from glocal_edge.page.server import live_page, page_address

        page = page_address(str(config.page))

    file = read_model_file(config.model)

    with ExitStack() as stack:
        stack.enter_context(service_lock(folder))
        clear_heartbeat(folder)
        stack.callback(clear_heartbeat, folder)
        db, setup = stack.enter_context(
            open_or_salvage(folder, partial(prepare, config=config, file=file), create=True)
        )
        db.limit_cache(kilobytes=256)  # what the service writes, it seldom reads again
        detector = Detector(setup.method, sensitivity=setup.sensitivity)

        sensor = stack.enter_context(open_input(config.input))
        button = stack.enter_context(open_sync_button(config.sync))
        signal.signal(signal.SIGUSR1, lambda *_: button.press())
        backlog = Backlog()
        background = stack.enter_context(Background(db, backlog, config.batch_s, setup))
        hub = None
        if config.has_link:
            health = ServiceHealth(sensor, backlog, background)
            try:
                hub = stack.enter_context(open_hub_session(db, link, health, setup.probe))
            except (DamagedError, UnwritableError) as error:
                log.error("The gateway cannot join its hub. %s Detection goes on.", error)

        with open_cue(config.cue) as cue, supervised() as beat:
            loop = Loop(sensor, detector, cue, button, backlog, background)
            background.each_turn = partial(_report, folder, sensor, backlog, background, hub)
            background.note_change()
            if config.page is not None:
                stack.enter_context(live_page(page, loop))
            log.info("Ready: reading %s.", sensor.health().source)
            loop.run(is_stopping, beat)

        background.finish(is_stopping)
        if hub:
            hub.deliver(is_stopping)
            background.finish(is_stopping)  # a model may have come with the answer
    _check_nothing_lost(background, backlog)


def _stop_signals() -> Callable[[], bool]:
    received = []
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda number, _: received.append(number))
    return lambda: bool(received)


def _report(
    folder: Path,
    sensor: Input,
    backlog: Backlog,
    background: Background,
    hub: "HubSession | None",
    changed: bool,
) -> None:
    link_problem, (probe, probe_problem) = None, (0, None)
    if hub:
        hub.update(changed)
        link_problem, (probe, probe_problem) = hub.uplink.problem, hub.answer
    heartbeat = Heartbeat(
        pid=os.getpid(),
        decisions=backlog.decisions,
        scored=backlog.scored,
        model=background.choice.version,
        working=backlog.working,
        input=sensor.health(),
        training=background.trainer.busy,
        unstored_s=backlog.dropped_s,
        linked=hub is not None,
        connected=hub is not None and hub.uplink.connected,
        problems=background.problems | ({"link": link_problem} if link_problem else {}),
        probe=probe,
        probe_problem=probe_problem,
    )
    write_heartbeat(folder, heartbeat)


def _check_nothing_lost(background: Background, backlog: Backlog) -> None:
    if problem := background.problems.get("store"):
        raise StateError(f"The last of the input was not stored. {problem}")
    if backlog.dropped_s:
        raise StateError(
            f"{backlog.dropped_s:.0f} s of the input were not stored. Check the disk's free space."
        )
    if problem := background.problems.get("training"):
        raise StateError(f"{problem} The labels are kept for the next run.")

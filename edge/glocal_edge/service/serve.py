"""Starting the service's parts, and ending them in order."""

import logging
import os
import signal
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING

from glocal.detection.detector import Detector
from glocal.errors import StateError
from glocal.programs.database import Database, service_lock
from glocal_edge.config import Config
from glocal_edge.inputs import open_input
from glocal_edge.outputs import open_cue, open_sync_button
from glocal_edge.service.heartbeat import Heartbeat, clear_heartbeat, write_heartbeat
from glocal_edge.service.journal import Journal
from glocal_edge.service.keeper import Keeper
from glocal_edge.service.loop import Loop
from glocal_edge.store.erasure import forget
from glocal_edge.store.exchange import read_exchange
from glocal_edge.store.folder import HEADROOM_BYTES, free_bytes, keep_reserve, open_store
from glocal_edge.store.wearer import configure, read_wearer, set_sensitivity
from glocal_edge.watchdog import supervised

if TYPE_CHECKING:
    from glocal_edge.service.liaison import Liaison

log = logging.getLogger(__name__)


def serve(config: Config) -> None:
    """Run until SIGTERM, Ctrl-C or the end of stdin."""
    folder, is_stopping = config.folder, _stop_signals()
    if config.has_link:
        from glocal_edge.hub_link import read_link
        from glocal_edge.service.liaison import open_liaison

        link = read_link(config)

    with ExitStack() as stack:
        stack.enter_context(service_lock(folder))
        db = stack.enter_context(open_store(folder, create=True))
        clear_heartbeat(folder)
        stack.callback(clear_heartbeat, folder)
        detector, probe = _prepare(db, config), read_exchange(db).probe

        sensor = stack.enter_context(open_input(config.input))
        button = stack.enter_context(open_sync_button(config.sync))
        signal.signal(signal.SIGUSR1, lambda *_: button.press())
        journal = Journal()
        keeper = stack.enter_context(Keeper(db, journal, config.batch_s))
        liaison = None
        if config.has_link:
            liaison = stack.enter_context(open_liaison(folder, link, journal, keeper, probe))

        with open_cue(config.cue) as cue, supervised() as beat:
            loop = Loop(sensor, detector, cue, button, journal, keeper)
            keeper.each_turn = partial(_report, db, loop, liaison)
            log.info("Ready: reading %s.", sensor.health().source)
            loop.run(is_stopping, beat)

        keeper.finish(is_stopping)
        if liaison:
            liaison.deliver(is_stopping)
            keeper.finish(is_stopping)  # a model may have come with the answer
    _check_nothing_lost(keeper, journal)


def _stop_signals() -> Callable[[], bool]:
    received = []
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda number, _: received.append(number))
    return lambda: bool(received)


def _prepare(db: Database, config: Config) -> Detector:
    if free_bytes(db.path.parent) > HEADROOM_BYTES:
        keep_reserve(db.path.parent)
    configure(db, config.method, config.max_store_mb, serving=True)
    wearer = read_wearer(db)
    if wearer.forgotten:
        forget(db)  # a power cut may have stopped it halfway
        log.warning("This wearer was forgotten. Nothing is stored or detected; the hub is told of it.")
        return Detector(wearer.method)
    default = wearer.sensitivity if wearer.pinned else 0
    sensitivity = wearer.allowed_sensitivity(default if config.sensitivity is None else config.sensitivity)
    set_sensitivity(db, sensitivity)
    return Detector(wearer.method, sensitivity=sensitivity)


def _report(db: Database, loop: Loop, liaison: "Liaison | None") -> None:
    journal, keeper = loop.journal, loop.keeper
    link_problem, (probe, probe_problem) = None, (0, None)
    if liaison:
        liaison.tend(read_exchange(db).probe)
        link_problem, (probe, probe_problem) = liaison.uplink.problem, liaison.answer
    heartbeat = Heartbeat(
        pid=os.getpid(),
        decisions=journal.decisions,
        scored=journal.scored,
        model=keeper.choice.version,
        working=journal.working,
        input=loop.sensor.health(),
        training=keeper.trainer.busy,
        unstored_s=journal.dropped_s,
        linked=liaison is not None,
        connected=liaison is not None and liaison.uplink.connected,
        problems=keeper.problems | ({"link": link_problem} if link_problem else {}),
        probe=probe,
        probe_problem=probe_problem,
    )
    write_heartbeat(db.path.parent, heartbeat)


def _check_nothing_lost(keeper: Keeper, journal: Journal) -> None:
    if problem := keeper.problems.get("store"):
        raise StateError(f"The last of the input was not stored. {problem}")
    if journal.dropped_s:
        raise StateError(
            f"{journal.dropped_s:.0f} s of the input were not stored. Check the disk's free space."
        )
    if problem := keeper.problems.get("training"):
        raise StateError(f"{problem} The labels are kept for the next run.")

"""Reaching the hub from a state folder, which has one broker session at a time."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

from glocal import __version__
from glocal.errors import InputError, LinkError
from glocal.programs.database import Database
from glocal.programs.folders import is_served, service_lock
from glocal.wire.broker import parse_broker
from glocal.wire.bundle import Bundle, read_bundle
from glocal.wire.messages import DetectorKind, Health
from glocal.wire.signing import read_hub_key
from glocal.wire.topics import check_name
from glocal_edge.config import Config
from glocal_edge.service.heartbeat import clear_heartbeat, read_heartbeat
from glocal_edge.store.capacity import MB
from glocal_edge.store.damage import RECENT_S, list_damage
from glocal_edge.store.exchange import StoredUplinkState, claim_name, request_probe
from glocal_edge.store.folder import HEADROOM_BYTES, free_bytes, open_store
from glocal_edge.store.models import StoredModel, active_model
from glocal_edge.store.recordings import has_run_live
from glocal_edge.store.wearer import read_wearer
from glocal_edge.uplink.connection import Uplink

GIVE_UP_S = 3.0
"""On a broker that cannot be reached."""

SETTLE_S = 60.0
"""For a hub that answers but is busy."""


def read_link(config: Config) -> Bundle:
    """Where the hub is and how to trust it. The name is empty if the state folder is to supply it."""
    if config.bundle:
        bundle = read_bundle(config.bundle)
        if config.hub_key or config.name not in (None, bundle.name):
            raise InputError(
                f"{config.bundle} names the gateway and the hub's key. Leave out --name and --hub-key."
            )
        if config.broker is None:
            return bundle
        moved = parse_broker(config.broker)
        return replace(bundle, broker=replace(bundle.broker, host=moved.host, port=moved.port))
    if config.broker is None or config.hub_key is None:
        raise InputError(
            "To reach a hub, give --bundle FILE, or --broker URL with --hub-key FILE. "
            "That file is hub.pub in the hub's state folder, and proves that a model is the hub's."
        )
    name = "" if config.name is None else check_name(config.name)
    return Bundle(name, parse_broker(config.broker), read_hub_key(config.hub_key))


@contextmanager
def open_uplink(folder: Path, link: Bundle, add_live_health: Callable[[Health], Health]) -> Iterator[Uplink]:
    """For the holder of the service lock. `add_live_health` adds what only a running service knows."""
    logging.getLogger("glocal.wire.link").setLevel(logging.ERROR)  # our callers say what is wrong, once
    with open_store(folder) as db:
        name = claim_name(db, link.name, link.hub_key.public_bytes_raw())
        method = read_wearer(db).method
        if db.unwritable:
            db.close()  # while it is open only to read, SQLite lets no other connection in this process write
        state = StoredUplinkState(
            lambda: open_store(folder) if db.unwritable else nullcontext(db),
            lambda opened: add_live_health(_stored_health(opened)),
        )
        with Uplink(link.broker, name, link.hub_key, method, state) as uplink:
            yield uplink


def settle(uplink: Uplink, is_stopping: Callable[[], bool] = lambda: False) -> None:
    """As `Uplink.settle`, but patient only while nothing is known to be wrong."""
    deadline_s = time.monotonic() + SETTLE_S
    while not is_stopping():
        try:
            return uplink.settle(GIVE_UP_S)
        except LinkError:
            if uplink.problem or time.monotonic() > deadline_s:
                raise
    return None


def round_trip(db: Database, config: Config) -> bool:
    """Settle with the hub, through the service if one runs. False if no hub is configured."""
    folder = db.path.parent
    if is_served(folder) and (answer := _ask_service(db)) is not None:
        return answer
    if not config.has_link:
        return False
    link = read_link(config)
    with service_lock(folder):
        clear_heartbeat(folder)
        with open_uplink(folder, link, lambda health: health) as uplink:
            settle(uplink)
    return True


def _ask_service(db: Database) -> bool | None:
    """None if the service ends first."""
    folder, probe = db.path.parent, request_probe(db)
    deadline_s = time.monotonic() + SETTLE_S + 2 * GIVE_UP_S
    while is_served(folder):
        heartbeat = read_heartbeat(folder)
        if heartbeat and not heartbeat.linked:
            return False
        if heartbeat and heartbeat.probe >= probe:
            if heartbeat.probe_problem:
                raise LinkError(heartbeat.probe_problem)
            return True
        if time.monotonic() > deadline_s:
            raise LinkError(f"The service on {folder} does not answer. Look at its log, and restart it.")
        time.sleep(0.1)
    return None


def _stored_health(db: Database) -> Health:
    active, free = active_model(db), free_bytes(db.path.parent)
    return Health(
        software=__version__,
        sensors=(),
        disk_free_mb=free // MB,
        model=active.version if active and active.kind == "global" else None,
        pinned=read_wearer(db).pinned,
        detector=_detector_kind(active),
        has_run_live=has_run_live(db),
        can_record=not db.unwritable and free >= HEADROOM_BYTES,
        damaged=len(list_damage(db, RECENT_S)),
    )


def _detector_kind(active: StoredModel | None) -> DetectorKind:
    if active is None:
        return "none"
    if active.kind != "global":
        return "own" if active.kind == "local" else "file"
    correction = active.load_correction()
    if correction is None or correction.own is None:
        return "hub"
    return "own" if all(correction.share_of(sensor) == 1 for sensor in correction.choices) else "blend"

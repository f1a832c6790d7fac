"""The checks behind `glocal-edge doctor`. Each failure says its remedy."""

import stat
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import compress
from typing import Literal, TypeAlias

from glocal.arrays import Bools
from glocal.errors import GlocalError
from glocal.features.stream import FeatureStream
from glocal.features.windows import HOPS_PER_WINDOW, WINDOW_S
from glocal.methods import DEFAULT
from glocal.signals.sensors import V1_SENSORS
from glocal_edge.clock import is_synchronised, utc_text
from glocal_edge.config import Config
from glocal_edge.hub_link import round_trip
from glocal_edge.inputs import InputHealth, open_input
from glocal_edge.service.heartbeat import read_heartbeat
from glocal_edge.store.capacity import MB, read_capacity
from glocal_edge.store.exchange import read_exchange
from glocal_edge.store.folder import DATABASE, free_bytes, open_store
from glocal_edge.store.models import active_choice
from glocal_edge.store.wearer import require_present
from glocal_edge.summary import describe_model, summarise_model

LISTEN_S = 10.0
MIN_FREE_MB = 50
MAX_GARBLED_SHARE = 0.05

Verdict: TypeAlias = Literal["ok", "skipped", "warning", "failed"]
Finding: TypeAlias = tuple[Verdict, str]


@dataclass(frozen=True)
class Check:
    name: str
    verdict: Verdict
    detail: str


def run_checks(config: Config) -> Iterator[Check]:
    working: list[str] = []
    yield _checked("sensor", lambda: _sensor(config, working))
    yield (state := _checked("state", lambda: _state(config)))
    yield _checked("clock", _clock)
    if state.verdict == "failed" and not (config.folder / DATABASE).exists():
        yield from (Check(name, "skipped", "It needs the state folder.") for name in ("broker", "model"))
    else:
        yield _checked("broker", lambda: _broker(config))
        yield _checked("model", lambda: _model(config, working))


def _checked(name: str, check: Callable[[], Finding]) -> Check:
    try:
        return Check(name, *check())
    except GlocalError as error:
        return Check(name, "failed", str(error))
    except OSError as error:
        return Check(name, "failed", f"{error}. Check the path and its permissions.")


def _sensor(config: Config, working: list[str]) -> Finding:
    """Also fills in the sensors that work."""
    if service := read_heartbeat(config.folder):
        health, found = service.input, service.working
    elif config.input.source == "-":
        return "skipped", "The input is stdin. Give --input to check a device."
    else:
        health, found = _listen(config)
    working += found
    if health.problem or not health.rate_hz:
        return "failed", health.problem or f"Too few samples came from {health.source}. Check the sensor."
    if faulty := [sensor for sensor in health.sensors if sensor not in working]:
        return "failed", (
            f"No sound signal from: {', '.join(faulty)}. Such a sensor is flat, stuck or has gaps, or began "
            f"under {WINDOW_S:g} s ago. Check its wiring and its unit."
        )
    if health.garbled > MAX_GARBLED_SHARE * health.lines:
        return "failed", f"{health.garbled:,} lines were garbled. Check the cable and input.baud."
    return "ok", f"{', '.join(working)} at {health.rate_hz:.0f} Hz from {health.source}."


def _listen(config: Config) -> tuple[InputHealth, tuple[str, ...]]:
    """Until a window and a half of signal has come, or it is clear that it will not."""
    stream, deadline_s = FeatureStream(DEFAULT), time.monotonic() + LISTEN_S
    working: list[Bools] = []
    with open_input(config.input) as sensor:
        while len(working) < 1.5 * HOPS_PER_WINDOW and time.monotonic() < deadline_s:
            working.extend(stream.push(sensor.read(0.5)).working)
        return sensor.health(), tuple(compress(V1_SENSORS, working[-1])) if working else ()


def _state(config: Config) -> Finding:
    folder = config.folder
    if not (folder / DATABASE).exists():
        return "failed", f"{folder} holds no gateway yet. Check --state; `run` or `learn` makes one."
    with open_store(folder) as db:
        if (damage := db.value("PRAGMA quick_check(1)")) != "ok":
            return "failed", f"{db.path} is damaged ({damage.splitlines()[-1]}). Restore it from a backup."
        with db.transaction():  # proves that it can be written
            require_present(db)
        capacity = read_capacity(db)
    service = read_heartbeat(folder)
    if problem := service and (service.problems.get("store") or service.problems.get("training")):
        return "failed", problem
    if (folder / DATABASE).stat().st_mode & (
        stat.S_IRWXG | stat.S_IRWXO
    ) and folder.stat().st_mode & stat.S_IXOTH:
        return "failed", f"Other users can read the wearer's data. Run chmod 700 on {folder}."
    if (free_mb := free_bytes(folder) / MB) < MIN_FREE_MB:
        return "failed", f"The disk has {free_mb:.0f} MB left, and recording stops near 0. Free some space."
    used = f"{capacity.used_bytes / MB:,.1f} of {capacity.cap_bytes / MB:,.0f} MB used"
    if capacity.cap_bytes - capacity.used_bytes > free_mb * MB:
        return "warning", f"{used}, but the disk has only {free_mb:,.0f} MB left. Lower max_store_mb."
    return "ok", f"Sound, {used}."


def _clock() -> Finding:
    now = utc_text(time.time())
    if is_synchronised():
        return "ok", f"Synchronised: {now}."
    return "warning", (
        f"It reads {now} and is not synchronised, so episodes may be dated wrongly. "
        "Connect a network and run: sudo timedatectl set-ntp true"
    )


def _broker(config: Config) -> Finding:
    with open_store(config.folder) as db:
        if not round_trip(db, config):
            return "skipped", "No hub is configured. Give --bundle to join a fleet."
        exchange = read_exchange(db)
    if exchange.withdrawn:
        return "warning", f"The hub has erased {exchange.name}. To contribute again, enrol under a new name."
    service = read_heartbeat(config.folder)
    if problem := service and service.problems.get("link"):
        return "failed", problem
    return "ok", f"The hub answered {exchange.name} with its signature."


def _model(config: Config, working: list[str]) -> Finding:
    with open_store(config.folder) as db:
        model, summary = active_choice(db).model, summarise_model(db)
    if model is None:
        return (
            "failed",
            "There is none, so nothing is detected. Run `glocal-edge learn`, or connect to a hub.",
        )
    if working and set(working).isdisjoint(model.info.sensors):
        return "failed", (
            f"It needs a sensor on the {' or '.join(model.info.sensors)}, and only these work: "
            f"{', '.join(working)}. Move the sensor, or learn from recordings of it."
        )
    return "ok", f"{describe_model(summary)}."

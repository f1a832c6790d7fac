"""The checks behind `glocal-edge doctor`. Each failure says its remedy."""

import stat
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias

from glocal.errors import GlocalError
from glocal.programs.database import Database, UnwritableError
from glocal.programs.folders import is_served
from glocal_edge.clock import is_synchronised, utc_text
from glocal_edge.config import Config
from glocal_edge.inputs.checks import judge, listen
from glocal_edge.outputs.pins import check_pins, describe_pins
from glocal_edge.service.heartbeat import read_heartbeat
from glocal_edge.store.capacity import MB, read_capacity
from glocal_edge.store.damage import RECENT_S, describe_damage, list_damage
from glocal_edge.store.exchange import read_exchange
from glocal_edge.store.folder import DATABASE, free_bytes, open_store
from glocal_edge.store.models import active_choice, has_damaged_model
from glocal_edge.store.recordings import check_recordings
from glocal_edge.store.wearer import require_present
from glocal_edge.summary import describe_model, describe_outdated, describe_unscored, summarise_learning

MIN_FREE_MB = 50
DAMAGE_FAILS_S = 86_400
"""For this long after it is found, lost data fails the check. Then it only warns."""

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
    if config.pins:
        yield _checked("pins", lambda: _pins(config))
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
    elif is_served(config.folder):
        return "skipped", "The service holds the sensor, and has not reported on it. Look at its log."
    elif all(address == "-" for _, address in config.input.named_sources()):
        return "skipped", "The input is stdin. Give --input to check a device."
    else:
        health, found = listen(config.input)
    working += found
    return judge(health, found)


def _pins(config: Config) -> Finding:
    """A running service holds them, which it could not if they did not work."""
    return "ok", (describe_pins if is_served(config.folder) else check_pins)(config.pins)


def _state(config: Config) -> Finding:
    folder = config.folder
    if not (folder / DATABASE).exists():
        return "failed", f"{folder} holds no gateway yet. Check --state; `run` or `learn` makes one."
    with open_store(folder) as db:
        findings = [*_damage(db), *_room(db)]
    # A failing disk can show in several ways at once.
    verdict = min((verdict for verdict, _ in findings), key=("failed", "warning", "ok").index)
    return verdict, " ".join(detail for own, detail in findings if own != "ok" or verdict == "ok")


def _damage(db: Database) -> Iterator[Finding]:
    with db.transaction(write=False):
        fault = db.value("PRAGMA integrity_check(1)")
    if fault != "ok":
        yield "failed", f"{db.path} is damaged ({fault.splitlines()[-1]}). Restore it from a backup."
    # A disk that takes no writes could not note what this reading found.
    noted = {damage.place: damage for damage in [*check_recordings(db), *list_damage(db)]}
    recent = [damage for damage in noted.values() if damage.age_s < RECENT_S]
    if recent:
        # A model can be replaced, but the wearer's data is lost.
        lost = any(damage.part != "models" and damage.age_s < DAMAGE_FAILS_S for damage in recent)
        detail = (
            f"Damaged and set aside: {describe_damage(recent)}. The rest is in use. The disk may be failing: "
            "copy the folder to a new one. `learn` or `label` with the same file restores it."
        )
        yield "failed" if lost else "warning", detail
    elif noted:
        yield "ok", f"No new damage in a week; earlier: {describe_damage(list(noted.values()))}."
    else:
        yield "ok", "Sound in every block."


def _room(db: Database) -> Iterator[Finding]:
    folder, service = db.path.parent, read_heartbeat(db.path.parent)
    try:
        with db.transaction():  # proves that it can be written
            require_present(db)
    except UnwritableError as error:
        yield "failed", str(error) if service else f"Cannot record: {error}"
        return
    if problem := service and (service.problems.get("store") or service.problems.get("training")):
        yield "failed", problem
    if db.path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO) and folder.stat().st_mode & stat.S_IXOTH:
        yield "failed", f"Other users can read the wearer's data. Run chmod 700 on {folder}."
    capacity, free_mb = read_capacity(db), free_bytes(folder) / MB
    used = f"{capacity.used_bytes / MB:,.1f} of {capacity.cap_bytes / MB:,.0f} MB used"
    if free_mb < MIN_FREE_MB:
        yield "failed", f"The disk has {free_mb:.0f} MB left, and recording stops near 0. Free some space."
    elif capacity.cap_bytes - capacity.used_bytes > free_mb * MB:
        yield "warning", f"{used}, but the disk has only {free_mb:,.0f} MB left. Lower max_store_mb."
    else:
        yield "ok", f"{used}."


def _clock() -> Finding:
    now = utc_text(time.time())
    if is_synchronised():
        return "ok", f"Synchronised: {now}."
    return "warning", (
        f"It reads {now} and is not synchronised, so episodes may be dated wrongly. "
        "Connect a network and run: sudo timedatectl set-ntp true"
    )


def _broker(config: Config) -> Finding:
    served = is_served(config.folder)
    if not (served or config.has_link):
        return "skipped", "No hub is configured. Give --bundle to join a fleet."
    from glocal_edge.hub_link import round_trip  # MQTT and TLS are slow to import

    with open_store(config.folder) as db:
        if served and db.unwritable:
            return "skipped", "The service holds the link, and cannot be asked through an unwritable folder."
        if not round_trip(db, config):
            return "skipped", "The running service has no link to a hub. Start it with --bundle for one."
        exchange = read_exchange(db)
    if exchange.withdrawn:
        return "warning", f"The hub has erased {exchange.name}. To contribute again, enrol under a new name."
    service = read_heartbeat(config.folder)
    if problem := service and service.problems.get("link"):
        return "failed", problem
    return "ok", f"The hub answered {exchange.name} with its signature."


def _model(config: Config, working: list[str]) -> Finding:
    with open_store(config.folder) as db:
        model, learning = active_choice(db).model, summarise_learning(db, tuple(working))
        found = [damage.part for damage in list_damage(db, RECENT_S)]
        damaged = "models" in found or has_damaged_model(db)
    note = "A stored model was damaged, and is not used. " if damaged else ""
    if model is None or learning.model is None:
        remedy = learning.shortfall or "run `glocal-edge learn`, or `run` with a hub or --model"
        return "failed", f"{note}There is none, so nothing is detected: {remedy}."
    if working and set(working) <= set(learning.unscored):
        return "failed", (
            f"It needs a sensor on the {' or '.join(model.info.sensors)}, and only these work: "
            f"{', '.join(working)}. Move the sensor, or learn from recordings of it."
        )
    doubts = [f" Unscored: {describe_unscored(learning.unscored)}."] if learning.unscored else []
    doubts += [f" {describe_outdated(learning.model)}"] if learning.model.outdated else []
    return "warning" if note or doubts else "ok", f"{note}{describe_model(learning.model)}.{''.join(doubts)}"

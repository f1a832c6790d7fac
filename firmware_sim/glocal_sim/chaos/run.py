"""One run: deal the faults, inject them side by side, wait for the fleet to settle, and audit it."""

import logging
import queue
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from random import Random
from typing import TypeVar

from glocal.programs.console import progress
from glocal_sim.chaos import audit
from glocal_sim.chaos.faults import (
    BROKER_FAULTS,
    GATEWAY_FAULTS,
    HUB_FAULTS,
    Fault,
    Setting,
    read_only_gateway_disk,
)
from glocal_sim.chaos.fleet import Fleet, started_fleet
from glocal_sim.chaos.nodes import can_mount_read_only
from glocal_sim.fleet.load import missing_uploads

log = logging.getLogger(__name__)

T = TypeVar("T")

MIN_FAULTS = 1 + len(HUB_FAULTS) + len(BROKER_FAULTS)
KINDS = len(GATEWAY_FAULTS) + len(HUB_FAULTS) + len(BROKER_FAULTS)
"""A run of this many faults has each kind once."""

HUB_SHARE = 0.12
BROKER_SHARE = 0.06

SETTLE_S = 180.0
"""Longer than the longest back-off and the longest heartbeat together."""


@dataclass(frozen=True)
class Outcome:
    seed: int
    gateways: int
    faults: int
    kills_at_a_write: int
    """Kills that were set off by seeing the victim's database change."""

    lost: int
    converged: bool
    detection_stops: int
    longest_pause_s: float
    decisions: int
    visits_learnt: int
    uploads_acknowledged: int
    models_released: int
    settle_s: float
    """From the end of the last fault until the fleet had converged, or was given up on."""

    duration_s: float
    faults_by_kind: dict[str, int]
    findings: list[str]


@dataclass(frozen=True)
class Step:
    kind: str
    inject: Callable[[], None]
    rest_s: float


def run_chaos(folder: Path, faults: int, gateways: int, seed: int) -> Outcome:
    started_s = time.monotonic()
    with started_fleet(folder, gateways, seed) as fleet:
        injected = _inject(_schedule(fleet, faults, Random(seed)))
        calm_s = time.monotonic()
        log.info("Waiting for the fleet to settle.")
        lost, behind = settle(fleet, folder / "reference", SETTLE_S)
        settled_s = time.monotonic()
    watches = [gateway.watch for gateway in fleet.gateways]
    stops = [f"{each.node.name}: {stop}" for each in fleet.gateways for stop in each.watch.stops]
    return Outcome(
        seed=seed,
        gateways=gateways,
        faults=injected.total(),
        kills_at_a_write=sum(node.kills_at_a_write for node in fleet.nodes),
        lost=len(lost),
        converged=not behind,
        detection_stops=len(stops),
        longest_pause_s=round(max(watch.longest_pause_s for watch in watches), 2),
        decisions=sum(watch.decisions for watch in watches),
        visits_learnt=sum(gateway.visits for gateway in fleet.gateways),
        uploads_acknowledged=len(fleet.hub.uploads),
        models_released=len(fleet.hub.models),
        settle_s=round(settled_s - calm_s, 1),
        duration_s=round(settled_s - started_s, 1),
        faults_by_kind=dict(sorted(injected.items())),
        findings=lost + behind + stops,
    )


def settle(fleet: Fleet, scratch: Path, timeout_s: float) -> tuple[list[str], list[str]]:
    """Wait until all is as it should be, or time is up. Returns what is lost, and who is behind."""
    states = {each.node.name: each.node.state for each in fleet.gateways}
    uploads = {
        each.node.name: audit.undisturbed_upload(scratch / each.node.name, each.accepted)
        for each in fleet.gateways
    }
    version = audit.pool_version(uploads)
    deadline_s = time.monotonic() + timeout_s
    while True:
        for node in fleet.nodes:
            node.require_alive()
        missing = missing_uploads(fleet.hub.node.state, uploads)
        behind = [name for name, state in states.items() if audit.active_version(state) != version]
        if not (missing or behind) or time.monotonic() > deadline_s:
            break
        time.sleep(0.5)
    lost = [f"{name}: the hub lacks its upload" for name in missing]
    lost += [f"{name}: the hub acknowledged an upload and lost it" for name in fleet.hub.broken_receipts]
    for gateway in fleet.gateways:
        visits = sorted({*gateway.lost, *audit.missing_visits(gateway.node.state, gateway.accepted)})
        lost += [f"{gateway.node.name}: its store lacks {visit}" for visit in visits]
    return lost, [f"{name}: it does not hold model {version}" for name in behind]


def _schedule(fleet: Fleet, faults: int, random: Random) -> list[list[Step]]:
    """A lane of faults for each process. The seed fixes each lane; how lanes interleave is up to timing."""
    for_hub = max(len(HUB_FAULTS), round(faults * HUB_SHARE))
    for_broker = max(len(BROKER_FAULTS), round(faults * BROKER_SHARE))
    kinds = list(GATEWAY_FAULTS)
    if not can_mount_read_only(fleet.hub.node.folder):
        log.warning("This system gives a user no mounts of their own, so no disk will turn read-only.")
        kinds.remove(read_only_gateway_disk)
    dealt = _deal(kinds, faults - for_hub - for_broker, random)

    def lane(target: T, chosen: Sequence[Fault[T]], rest_s: float) -> list[Step]:
        settings = [Setting(fleet, Random(random.random())) for _ in chosen]
        return [
            Step(fault.__name__, partial(fault, target, setting), random.uniform(0, 2 * rest_s))
            for fault, setting in zip(chosen, settings, strict=True)
        ]

    # Hub and broker rest longer, so that uploads and models do get through between their faults.
    return [
        lane(fleet.hub, _deal(HUB_FAULTS, for_hub, random), rest_s=3),
        lane(fleet.broker, _deal(BROKER_FAULTS, for_broker, random), rest_s=8),
        *(
            lane(gateway, dealt[index :: len(fleet.gateways)], rest_s=0.5)
            for index, gateway in enumerate(fleet.gateways)
        ),
    ]


def _deal(kinds: Sequence[T], count: int, random: Random) -> list[T]:
    """Every kind about equally often, in random order."""
    return random.sample([kinds[index % len(kinds)] for index in range(count)], count)


def _inject(lanes: Sequence[Sequence[Step]]) -> Counter[str]:
    """Run the lanes side by side, and count the faults that they completed."""
    done: queue.SimpleQueue[str | Exception] = queue.SimpleQueue()
    stop = threading.Event()

    def follow(lane: Sequence[Step]) -> None:
        try:
            for step in lane:
                if stop.wait(step.rest_s):
                    return
                step.inject()
                done.put(step.kind)
        except Exception as error:
            done.put(error)

    injected: Counter[str] = Counter()
    with ThreadPoolExecutor(len(lanes)) as pool:
        try:
            for lane in lanes:
                pool.submit(follow, lane)
            for _ in progress(range(sum(map(len, lanes))), "Faults", unit="fault"):
                if isinstance(result := done.get(), Exception):
                    raise result
                injected[result] += 1
        finally:
            stop.set()
    return injected

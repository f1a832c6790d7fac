"""The fleet of a run, and a record of all that it was told had been accepted."""

import subprocess
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from random import Random

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from glocal.errors import GlocalError
from glocal.signals.samples import Samples
from glocal.wire.messages import Receipt, Release
from glocal.wire.signing import HUB_KEY, ensure_signing_key, verify
from glocal_sim.chaos.nodes import Node, kill_family
from glocal_sim.chaos.relay import Relay
from glocal_sim.chaos.watch import Watch, attend
from glocal_sim.processes import (
    Process,
    configured_mosquitto,
    free_port,
    running,
    wait_until,
    write_open_config,
)
from glocal_sim.synthetic import synthetic_wearer, write_recording
from glocal_sim.wearable.firmware import without_labels

PATIENCE_S = 120.0
VISIT_MINUTES = 3

ENVIRONMENT = {
    # Python before 3.12.8 keeps a bytecode file that a full disk cut short, and then cannot import it.
    "PYTHONDONTWRITEBYTECODE": "1",
    "OPENBLAS_NUM_THREADS": "1",
}


@dataclass(frozen=True)
class Visit:
    path: Path
    samples: Samples


@dataclass
class Gateway:
    node: Node
    relay: Relay
    watch: Watch
    seeds: Random
    accepted: list[Visit] = field(default_factory=list)
    """Those for which `glocal-edge learn` succeeded."""

    backed_up: list[Visit] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)
    """Accepted visits that were already missing when the state folder was replaced."""

    visits: int = 0

    def next_visit(self) -> Visit:
        samples = synthetic_wearer(self.seeds.getrandbits(32), VISIT_MINUTES)
        self.visits += 1
        visit = Visit(self.node.folder / f"visit{self.visits}.csv", samples)
        write_recording(visit.path, samples)
        return visit

    def learning(self, visit: Visit) -> AbstractContextManager[Process]:
        return running(self.node.command("edge", "learn", visit.path), self.node.log, env=ENVIRONMENT)

    def learn(self, visit: Visit | None = None) -> None:
        visit = visit or self.next_visit()
        with self.learning(visit) as process:
            if status := process.wait():
                raise GlocalError(f"{self.node.name} could not learn {visit.path.name} (status {status}).")
        self.accepted.append(visit)


@dataclass
class Hub:
    node: Node
    relay: Relay
    key: Ed25519PublicKey
    acknowledged: dict[str, int] = field(default_factory=dict)
    """The highest upload of each gateway that a receipt has named."""

    broken_receipts: list[str] = field(default_factory=list)
    uploads: set[str] = field(default_factory=set)
    models: set[str] = field(default_factory=set)

    def overhear(self, payload: bytes) -> None:
        statement = verify(payload, self.key)[0]
        if isinstance(statement, Release):
            self.models.update(filter(None, [statement.version]))
        elif isinstance(statement, Receipt) and statement.upload:
            self.uploads.add(statement.upload)
            highest = self.acknowledged.get(statement.gateway, 0)
            self.acknowledged[statement.gateway] = max(highest, statement.sequence)


@dataclass(frozen=True)
class Fleet:
    broker: Node
    hub: Hub
    gateways: list[Gateway]

    @property
    def nodes(self) -> list[Node]:
        return [self.broker, self.hub.node, *(gateway.node for gateway in self.gateways)]


@contextmanager
def started_fleet(folder: Path, gateways: int, seed: int) -> Iterator[Fleet]:
    """A running fleet in which each gateway has learnt one visit, and everything has a first backup."""
    port = free_port()
    with ExitStack() as stack:
        broker = Node(folder / "broker", partial(_broker, port))
        relay = stack.enter_context(Relay(port))
        node = Node(folder / "hub", partial(_hub, relay))
        hub = Hub(node, relay, ensure_signing_key(node.state).public_key())
        relay.up.on_message = hub.overhear
        fleet = Fleet(broker, hub, [])
        for index in range(gateways):
            relay, watch = stack.enter_context(Relay(port)), Watch()
            walk = without_labels(synthetic_wearer(seed + index, VISIT_MINUTES))
            launch = partial(_gateway, relay, hub.node.state / HUB_KEY, walk, watch)
            gateway = Gateway(
                Node(folder / f"synthetic-{index}", launch), relay, watch, Random(f"{seed}/{index}")
            )
            gateway.learn()
            gateway.backed_up = gateway.accepted.copy()
            gateway.node.back_up()
            fleet.gateways.append(gateway)
        hub.node.back_up()
        for node in fleet.nodes:
            stack.callback(node.kill)
            node.start()
        yield fleet


def _broker(port: int, node: Node) -> AbstractContextManager[Process]:
    # With persistence a killed broker comes back with an old release, which is worse than with none.
    settings = f"persistence true\npersistence_location {node.state}/\nautosave_interval 1"
    return configured_mosquitto(write_open_config(node.state, port, settings), port, node.log)


@contextmanager
def _hub(relay: Relay, node: Node) -> Iterator[Process]:
    flags = ("--broker", relay.url, "--page", "off", "--min-interval", 1, "--max-wait", 2)
    with running(node.command("hub", "run", *flags), node.log, env=ENVIRONMENT) as process:
        wait_until(lambda: relay.is_connected, "the hub to connect", PATIENCE_S, {process: node.log})
        yield process


@contextmanager
def _gateway(relay: Relay, hub_key: Path, walk: Samples, watch: Watch, node: Node) -> Iterator[Process]:
    command = node.command("edge", "run", "--broker", relay.url, "--hub-key", hub_key, "--name", node.name)
    with running(command, node.log, subprocess.PIPE, subprocess.PIPE, ENVIRONMENT) as process:
        attendant = threading.Thread(target=attend, args=(process, walk, watch))
        attendant.start()
        try:
            wait_until(lambda: watch.is_deciding, f"{node.name} to detect", PATIENCE_S, {process: node.log})
            yield process
        finally:
            if process.poll() is None:
                kill_family(process)
            attendant.join()

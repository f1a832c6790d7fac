"""The faults. Each returns only when it has really happened, and has then been lifted."""

import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Final, TypeVar

from glocal_sim.chaos.audit import broken_receipts, missing_visits
from glocal_sim.chaos.cast import PATIENCE_S, Cast, Gateway, Hub
from glocal_sim.chaos.nodes import Node, kill_family, limit_files, wait_for_write
from glocal_sim.processes import wait_until

T = TypeVar("T")

DAY_S = 86_400
PROMPT_S = 4.0


@dataclass(frozen=True)
class Scene:
    cast: Cast
    random: Random

    def linger(self) -> None:
        time.sleep(self.random.uniform(0.3, 1.5))


def kill_gateway(gateway: Gateway, scene: Scene) -> None:
    """What it had committed is also what the next restore goes back to, half of the time."""
    _kill_while_writing(gateway.node)
    if scene.random.random() < 0.5:
        gateway.node.back_up()
        gateway.backed_up = gateway.accepted.copy()
    gateway.node.start()


def kill_learning(gateway: Gateway, scene: Scene) -> None:
    """The service is killed first, so that the next write is `learn`'s. The user then runs it again."""
    _kill(gateway.node)
    visit = gateway.next_visit()
    with gateway.learning(visit) as process:
        gateway.node.kills_at_a_write += wait_for_write(gateway.node.state, PATIENCE_S)
        time.sleep(scene.random.choice([0, 0.002, 0.01]))
        kill_family(process)
    gateway.node.start()
    gateway.learn(visit)


def restore_gateway(gateway: Gateway, scene: Scene) -> None:
    """What came after the backup is gone by the user's own act, so the ledger goes back too."""
    _retire(gateway)
    gateway.node.restore()
    gateway.accepted = gateway.backed_up.copy()
    gateway.node.start()


def reimage_gateway(gateway: Gateway, scene: Scene) -> None:
    _retire(gateway)
    shutil.rmtree(gateway.node.state)
    gateway.accepted = []
    gateway.node.start()
    gateway.learn()


def fill_gateway_disk(gateway: Gateway, scene: Scene) -> None:
    visit = gateway.next_visit()
    with gateway.node.disk_full() as limit, gateway.learning(visit) as process:
        limit_files(process, limit)
        claims_success = process.wait() == 0
        scene.linger()
    if claims_success:
        gateway.accepted.append(visit)
    else:
        gateway.learn(visit)


def kill_hub(hub: Hub, scene: Scene) -> None:
    _stop_hub(hub, scene)
    if scene.random.random() < 0.5:
        hub.node.back_up()
    hub.node.start()


def restore_hub(hub: Hub, scene: Scene) -> None:
    _stop_hub(hub, scene)
    hub.node.restore()
    hub.acknowledged.clear()
    hub.node.start()


def fill_hub_disk(hub: Hub, scene: Scene) -> None:
    with hub.node.disk_full():
        _prompt_traffic(scene.random.choice(scene.cast.gateways))
        time.sleep(1)
        scene.linger()


def kill_broker(broker: Node, scene: Scene) -> None:
    _kill_while_writing(broker)
    scene.linger()
    broker.start()


def wipe_broker(broker: Node, scene: Scene) -> None:
    _kill(broker)
    shutil.rmtree(broker.state)
    broker.start()


def jump_clock(client: Gateway | Hub, scene: Scene) -> None:
    client.node.set_clock(scene.random.uniform(-1, 1) * scene.random.choice([60, DAY_S, 3650 * DAY_S]))
    scene.linger()


def cut_link(client: Gateway | Hub, scene: Scene) -> None:
    wait_until(lambda: client.relay.is_connected, f"{client.node.name} to connect", PATIENCE_S)
    with client.relay.cut():
        _learn_something(client)
        scene.linger()


def duplicate_messages(client: Gateway | Hub, scene: Scene) -> None:
    """Deliver the newest message again, and with it two from any time since the start."""
    direction = scene.random.choice([client.relay.up, client.relay.down])
    sent = wait_until(lambda: direction.history, "a message to repeat", PATIENCE_S)
    again = [sent[-1], *scene.random.choices(sent, k=2)]
    wait_until(lambda: direction.inject(again), f"{client.node.name} to connect", PATIENCE_S)


def reorder_messages(client: Gateway | Hub, scene: Scene) -> None:
    direction = scene.random.choice([client.relay.up, client.relay.down])
    with direction.holding() as held:
        _learn_something(client)
        prompt_at_s = time.monotonic() + PROMPT_S

        def has_two() -> bool:
            nonlocal prompt_at_s
            if time.monotonic() > prompt_at_s and not held:
                _prompt_traffic(client if isinstance(client, Gateway) else scene.cast.gateways[0])
                prompt_at_s += 2 * PROMPT_S
            return len(held) > 1

        wait_until(has_two, "two messages to swap", PATIENCE_S)
    wait_until(lambda: direction.inject(held[::-1]), f"{client.node.name} to connect", PATIENCE_S)


Fault = Callable[[T, Scene], None]

_NETWORK_AND_CLOCK: Final = (jump_clock, cut_link, duplicate_messages, reorder_messages)
GATEWAY_FAULTS: Final[tuple[Fault[Gateway], ...]] = (
    kill_gateway,
    kill_learning,
    restore_gateway,
    reimage_gateway,
    fill_gateway_disk,
    *_NETWORK_AND_CLOCK,
)
HUB_FAULTS: Final[tuple[Fault[Hub], ...]] = (kill_hub, restore_hub, fill_hub_disk, *_NETWORK_AND_CLOCK)
BROKER_FAULTS: Final[tuple[Fault[Node], ...]] = (kill_broker, wipe_broker)


def _kill(node: Node) -> None:
    node.require_alive()
    node.kill()


def _kill_while_writing(node: Node) -> None:
    node.kills_at_a_write += wait_for_write(node.state)
    _kill(node)


def _retire(gateway: Gateway) -> None:
    """Audit a state folder that is about to be replaced, or that would hide what earlier faults lost."""
    _kill(gateway.node)
    gateway.lost += missing_visits(gateway.node.state, gateway.accepted)


def _stop_hub(hub: Hub, scene: Scene) -> None:
    _prompt_traffic(scene.random.choice(scene.cast.gateways))
    _kill_while_writing(hub.node)
    wait_until(lambda: not hub.relay.is_connected, "the hub's last receipts to pass")
    hub.broken_receipts += broken_receipts(hub.node.state, hub.acknowledged)


def _learn_something(client: Gateway | Hub) -> None:
    if isinstance(client, Gateway):
        client.learn()


def _prompt_traffic(gateway: Gateway) -> None:
    """A gateway that has to connect again greets the hub."""
    gateway.relay.drop()

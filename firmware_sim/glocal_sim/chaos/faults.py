"""The faults. Each returns only when it has really happened, and has then been lifted."""

import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Final, TypeVar

from glocal_sim.chaos.audit import broken_receipts, missing_visits
from glocal_sim.chaos.fleet import PATIENCE_S, Fleet, Gateway, Hub
from glocal_sim.chaos.nodes import Node, kill_family, limit_files, wait_for_write
from glocal_sim.processes import wait_until

T = TypeVar("T")

DAY_S = 86_400
PROMPT_S = 4.0


@dataclass(frozen=True)
class Setting:
    fleet: Fleet
    random: Random

    def linger(self) -> None:
        time.sleep(self.random.uniform(0.3, 1.5))


def kill_gateway(gateway: Gateway, setting: Setting) -> None:
    """What it had committed is also what the next restore goes back to, half of the time."""
    _kill_while_writing(gateway.node)
    if setting.random.random() < 0.5:
        gateway.node.back_up()
        gateway.backed_up = gateway.accepted.copy()
    gateway.node.start()


def kill_learning(gateway: Gateway, setting: Setting) -> None:
    """The service is killed first, so that the next write is `learn`'s. The user then runs it again."""
    _kill(gateway.node)
    visit = gateway.next_visit()
    with gateway.learning(visit) as process:
        gateway.node.kills_at_a_write += wait_for_write(gateway.node.state, PATIENCE_S)
        time.sleep(setting.random.choice([0, 0.002, 0.01]))
        kill_family(process)
    gateway.node.start()
    gateway.learn(visit)


def restore_gateway(gateway: Gateway, setting: Setting) -> None:
    """What came after the backup is gone by the user's own act, so the record goes back too."""
    _retire(gateway)
    gateway.node.restore()
    gateway.accepted = gateway.backed_up.copy()
    gateway.node.start()


def reimage_gateway(gateway: Gateway, setting: Setting) -> None:
    _retire(gateway)
    shutil.rmtree(gateway.node.state)
    gateway.accepted = []
    gateway.node.start()
    gateway.learn()


def fill_gateway_disk(gateway: Gateway, setting: Setting) -> None:
    visit = gateway.next_visit()
    with gateway.node.disk_full() as limit, gateway.learning(visit) as process:
        limit_files(process, limit)
        claims_success = process.wait() == 0
        setting.linger()
    if claims_success:
        gateway.accepted.append(visit)
    else:
        gateway.learn(visit)


def flip_gateway_model(gateway: Gateway, setting: Setting) -> None:
    _flip_bit(gateway.node, "models", "data", setting)


def flip_gateway_block(gateway: Gateway, setting: Setting) -> None:
    """Of unlabelled time. A labelled minute that is set aside would rightly change the upload."""
    table = setting.random.choice(["blocks", "traces"])
    _flip_bit(gateway.node, table, "data", setting, "recording NOT IN (SELECT recording FROM labels)")


def read_only_gateway_disk(gateway: Gateway, setting: Setting) -> None:
    """As after a reboot on a failing card. It must detect there, and `learn` must not claim success."""
    _kill(gateway.node)
    gateway.node.read_only = True
    gateway.node.start()
    visit = gateway.next_visit()
    with gateway.learning(visit) as process:
        if process.wait() == 0:
            gateway.accepted.append(visit)
    setting.linger()
    _kill(gateway.node)
    gateway.node.read_only = False
    gateway.node.start()


def flip_hub_model(hub: Hub, setting: Setting) -> None:
    _flip_bit(hub.node, "models", "onnx", setting)


def flip_hub_upload(hub: Hub, setting: Setting) -> None:
    _flip_bit(hub.node, "uploads", "contribution", setting)


def kill_hub(hub: Hub, setting: Setting) -> None:
    _stop_hub(hub, setting)
    if setting.random.random() < 0.5:
        hub.node.back_up()
    hub.node.start()


def restore_hub(hub: Hub, setting: Setting) -> None:
    _stop_hub(hub, setting)
    hub.node.restore()
    hub.acknowledged.clear()
    hub.node.start()


def fill_hub_disk(hub: Hub, setting: Setting) -> None:
    with hub.node.disk_full():
        _prompt_traffic(setting.random.choice(setting.fleet.gateways))
        time.sleep(1)
        setting.linger()


def kill_broker(broker: Node, setting: Setting) -> None:
    _kill_while_writing(broker)
    setting.linger()
    broker.start()


def wipe_broker(broker: Node, setting: Setting) -> None:
    _kill(broker)
    shutil.rmtree(broker.state)
    broker.start()


def jump_clock(client: Gateway | Hub, setting: Setting) -> None:
    client.node.set_clock(setting.random.uniform(-1, 1) * setting.random.choice([60, DAY_S, 3650 * DAY_S]))
    setting.linger()


def cut_link(client: Gateway | Hub, setting: Setting) -> None:
    wait_until(lambda: client.relay.is_connected, f"{client.node.name} to connect", PATIENCE_S)
    with client.relay.cut():
        _learn_something(client)
        setting.linger()


def duplicate_messages(client: Gateway | Hub, setting: Setting) -> None:
    """Deliver the newest message again, and with it two from any time since the start."""
    direction = setting.random.choice([client.relay.up, client.relay.down])
    sent = wait_until(lambda: direction.history, "a message to repeat", PATIENCE_S)
    again = [sent[-1], *setting.random.choices(sent, k=2)]
    wait_until(lambda: direction.inject(again), f"{client.node.name} to connect", PATIENCE_S)


def reorder_messages(client: Gateway | Hub, setting: Setting) -> None:
    direction = setting.random.choice([client.relay.up, client.relay.down])
    with direction.holding() as held:
        _learn_something(client)
        prompt_at_s = time.monotonic() + PROMPT_S

        def has_two() -> bool:
            nonlocal prompt_at_s
            if time.monotonic() > prompt_at_s and not held:
                _prompt_traffic(client if isinstance(client, Gateway) else setting.fleet.gateways[0])
                prompt_at_s += 2 * PROMPT_S
            return len(held) > 1

        wait_until(has_two, "two messages to swap", PATIENCE_S)
    wait_until(lambda: direction.inject(held[::-1]), f"{client.node.name} to connect", PATIENCE_S)


Fault = Callable[[T, Setting], None]

_NETWORK_AND_CLOCK: Final = (jump_clock, cut_link, duplicate_messages, reorder_messages)
GATEWAY_FAULTS: Final[tuple[Fault[Gateway], ...]] = (
    kill_gateway,
    kill_learning,
    restore_gateway,
    reimage_gateway,
    fill_gateway_disk,
    read_only_gateway_disk,
    flip_gateway_model,
    flip_gateway_block,
    *_NETWORK_AND_CLOCK,
)
HUB_FAULTS: Final[tuple[Fault[Hub], ...]] = (
    kill_hub,
    restore_hub,
    fill_hub_disk,
    flip_hub_model,
    flip_hub_upload,
    *_NETWORK_AND_CLOCK,
)
BROKER_FAULTS: Final[tuple[Fault[Node], ...]] = (kill_broker, wipe_broker)


def _kill(node: Node) -> None:
    node.require_alive()
    node.kill()


def _flip_bit(node: Node, table: str, column: str, setting: Setting, where: str = "1") -> None:
    """A node that has stored no such row yet runs on until it has."""

    def flipped() -> bool:
        _kill(node)
        done = node.flip_bit(table, column, setting.random, where)
        node.start()
        if not done:
            time.sleep(PROMPT_S)
        return done

    wait_until(flipped, f"{node.name} to store something in {table}", PATIENCE_S)


def _kill_while_writing(node: Node) -> None:
    node.kills_at_a_write += wait_for_write(node.state)
    _kill(node)


def _retire(gateway: Gateway) -> None:
    """Audit a state folder that is about to be replaced, or that would hide what earlier faults lost."""
    _kill(gateway.node)
    gateway.lost += missing_visits(gateway.node.state, gateway.accepted)


def _stop_hub(hub: Hub, setting: Setting) -> None:
    _prompt_traffic(setting.random.choice(setting.fleet.gateways))
    _kill_while_writing(hub.node)
    wait_until(lambda: not hub.relay.is_connected, "the hub's last receipts to pass")
    hub.broken_receipts += broken_receipts(hub.node.state, hub.acknowledged)


def _learn_something(client: Gateway | Hub) -> None:
    if isinstance(client, Gateway):
        client.learn()


def _prompt_traffic(gateway: Gateway) -> None:
    """A gateway that has to connect again greets the hub."""
    gateway.relay.drop()

"""A short run, and proof that each fault happens and that each verdict can be a bad one."""

import json
import subprocess
import sys
import time
from random import Random

import pytest

from glocal.wire.broker import parse_broker
from glocal_edge.outputs.json_lines import Decision
from glocal_edge.store.folder import open_store
from glocal_hub.store import open_store as open_hub_store
from glocal_sim.chaos import audit
from glocal_sim.chaos.faults import BROKER_FAULTS, GATEWAY_FAULTS, HUB_FAULTS, Setting, reimage_gateway
from glocal_sim.chaos.fleet import started_fleet
from glocal_sim.chaos.nodes import Node
from glocal_sim.chaos.relay import Relay
from glocal_sim.chaos.run import KINDS, SETTLE_S, settle
from glocal_sim.chaos.watch import MAX_PAUSE_S, Watch
from glocal_sim.processes import glocal_command, running, wait_until
from tests.brokers import listening, needs_mosquitto

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="chaos needs Linux")


@pytest.mark.slow
@needs_mosquitto
def test_a_fleet_comes_through_every_kind_of_fault(tmp_path):
    flags = ("--faults", KINDS, "--gateways", 2, "--out", tmp_path / "run", "--json")
    result = subprocess.run(glocal_command("sim", "chaos", *flags), capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    outcome = json.loads(result.stdout)
    assert [outcome[key] for key in ("faults", "lost", "converged", "detection_stops")] == [
        KINDS,
        0,
        True,
        0,
    ]
    assert set(outcome["faults_by_kind"]) == {
        fault.__name__ for fault in GATEWAY_FAULTS + HUB_FAULTS + BROKER_FAULTS
    }
    logs = "".join(log.read_text() for log in tmp_path.glob("run/*/log"))
    assert "free space" in logs
    assert "Cannot record" in logs
    assert "Traceback" not in logs


@pytest.mark.slow
@needs_mosquitto
def test_the_audit_finds_what_is_lost_and_who_is_behind(tmp_path):
    with started_fleet(tmp_path, gateways=1, seed=0) as fleet:
        [gateway] = fleet.gateways
        assert settle(fleet, tmp_path / "first", SETTLE_S) == ([], [])
        assert audit.broken_receipts(fleet.hub.node.state, fleet.hub.acknowledged) == []

        with gateway.relay.cut():
            gateway.learn()
            lost, behind = settle(fleet, tmp_path / "second", 0)
            assert lost == ["synthetic-0: the hub lacks its upload"]
            assert len(behind) == 1

            with open_store(gateway.node.state) as db:
                db.rows("UPDATE labels SET label = 0 WHERE recording = 1")
            assert "synthetic-0: its store lacks visit1.csv" in settle(fleet, tmp_path / "third", 0)[0]

            with open_hub_store(fleet.hub.node.state) as db:
                db.rows("UPDATE gateways SET sequence = sequence - 1")
            assert audit.broken_receipts(fleet.hub.node.state, fleet.hub.acknowledged) == ["synthetic-0"]

            reimage_gateway(gateway, Setting(fleet, Random(0)))
            assert "synthetic-0: its store lacks visit1.csv" in settle(fleet, tmp_path / "fourth", 0)[0]


@pytest.mark.parametrize(
    ("time_s", "score", "wait_s", "stops"),
    [(1.5, 0.2, 0.1, 0), (2.0, 0.2, 0.1, 1), (1.5, None, 0.1, 1), (1.5, 0.2, MAX_PAUSE_S + 1, 1)],
    ids=["steady", "skipped", "blank", "late"],
)
def test_a_stop_of_detection_is_seen(time_s, score, wait_s, stops):
    watch, first = Watch(), Decision(time_s=1.0, score=0.1, detected=False, cue=False)
    watch.see(first, 0)
    watch.see(Decision(time_s=time_s, score=score, detected=False, cue=False), wait_s)
    assert len(watch.stops) == stops


def test_a_gateway_that_hangs_until_it_is_killed_has_stopped():
    watch = Watch()
    watch.see(Decision(time_s=1.0, score=0.1, detected=False, cue=False), 0)
    watch.end_life(MAX_PAUSE_S + 1)
    assert watch.stops


def test_the_relay_reorders_repeats_and_loses_messages(mosquitto_url):
    with (
        Relay(parse_broker(mosquitto_url).port) as relay,
        listening(relay.url, "unused") as sender,
        listening(mosquitto_url, "t") as receiver,
    ):
        overheard, long = [], bytes(20_000)
        relay.up.on_message = overheard.append
        with relay.up.holding() as held:
            sender.link.publish("t", b"first")
            sender.link.publish("t", long)
            wait_until(lambda: len(held) == 2, "both to be held")
        assert relay.up.inject([*held[::-1], held[0]])
        with relay.cut():
            sender.link.publish("t", b"lost")
            wait_until(lambda: len(receiver.messages) == 3, "the three")
            time.sleep(0.2)
        wait_until(lambda: sender.link.publish("t", b"last") and receiver.messages[3:], "the link to mend")
    assert overheard[:2] == [b"first", long]
    assert [payload for _, payload in receiver.messages[:4]] == [long, b"first", b"first", b"last"]


def test_a_process_sees_its_clock_jump_and_its_disk_fill(tmp_path):
    script = f"""
import datetime, pathlib, time
from glocal_sim.chaos.clock import follow
follow(pathlib.Path({str(tmp_path / "clock")!r}))
while True:
    try:
        room = bool(pathlib.Path({str(tmp_path / "data")!r}).write_bytes(bytes(100_000)))
    except OSError:
        room = False
    print(round((datetime.datetime.now().timestamp() - {time.time()}) / 1e6), room, flush=True)
    time.sleep(0.05)
"""
    node = Node(tmp_path, lambda node: running([sys.executable, "-c", script], node.log))

    def sees(line):
        return wait_until(lambda: node.log.read_text().endswith(f"{line}\n"), line)

    node.start()
    try:
        assert sees("0 True")
        node.set_clock(-5e6)
        with node.disk_full():
            assert sees("-5 False")
        assert sees("-5 True")
    finally:
        node.kill()

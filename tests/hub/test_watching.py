"""Who needs attention, with the hub and the gateways as real processes."""

import json
import sqlite3
from contextlib import ExitStack, closing
from dataclasses import replace
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pytest

from glocal.wire.lines import encode
from glocal.wire.messages import SensorHealth
from glocal.wire.signing import HUB_KEY
from glocal_edge.config import Config
from glocal_edge.hub_link import round_trip
from glocal_hub.devices import Device
from tests.gateways import Gateway, unlabelled, wearer
from tests.hubs import glocal_hub, hub_process, next_model, status_of, uplink
from tests.protocol import MemoryState, packed


def flagged(hub):
    """As `status --json` gives it, once the text, the page and /metrics are seen to agree."""
    status, text = json.loads(glocal_hub(hub, "status", "--json")), glocal_hub(hub, "status")
    page, metrics = (
        build_opener(ProxyHandler({})).open(status["page"] + path).read().decode()
        for path in ("status.json", "metrics")
    )
    assert json.loads(page)["attention"] == status["attention"]
    assert f"glocal_need_attention {status['need_attention']}.0" in metrics
    for each in status["attention"]:
        assert f"{each['gateway']}: {each['title'].lower()}, since {each['since']}" in text
        assert f'gateway="{each["gateway"]}",kind="{each["kind"]}"' in metrics
    return [(each["gateway"], each["kind"]) for each in status["attention"]]


def silent(hub):
    return [gateway.name for gateway in status_of(hub.state).gateways if gateway.activity == "silent"]


def test_every_view_flags_the_same_gateways_and_a_killed_hub_flags_no_more(tmp_path):
    reports = {
        "battery": {"sensors": [SensorHealth("left_ankle", "working", True, 9, 20)]},
        "blind": {"detector": "none"},
        "gone": {},
        "old": {"model": "0" * 12},
        "own": {"detector": "own"},
    }
    with hub_process(tmp_path / "hub", "--port", 0) as hub, ExitStack() as stack:
        glocal_hub(hub, "assign", "absent", "--site", "North")
        links = [
            stack.enter_context(uplink(hub, name, MemoryState(packed(1), reports=reports[name])))
            for name in reports
        ]
        next_model(hub)
        hub.until(lambda now: sum(each.model == now.model for each in now.gateways) == 4, "the reports")
        for link in links:
            link.settle(60)
        stack.close()
        with closing(sqlite3.connect(hub.state / "hub.db")) as db, db:
            db.execute("UPDATE gateways SET contact_utc = contact_utc - 301 WHERE name = 'gone'")
            for name, stored in db.execute("SELECT name, device FROM gateways").fetchall():
                device = Device.from_bytes(stored)
                for onsets in device.faults_utc.values():
                    onsets.update({subject: utc - 121 for subject, utc in onsets.items()})
                db.execute("UPDATE gateways SET device = ? WHERE name = ?", (device.to_bytes(), name))
        assert flagged(hub) == [
            ("gone", "silent"),
            ("blind", "no_detector"),
            ("battery", "low_battery"),
            ("battery", "lost_packets"),
            ("old", "old_model"),
            ("absent", "never_connected"),
        ]
        hub.process.kill()
        hub.process.wait()
    with closing(sqlite3.connect(hub.state / "hub.db")) as db, db:  # as if it had been dead for an hour
        db.execute("UPDATE gateways SET contact_utc = contact_utc - 3600")
    assert silent(hub) == ["gone"]
    with hub_process(hub.state, "--port", 0) as hub:
        assert silent(hub) == ["gone"]


@pytest.mark.slow
def test_a_real_gateway_from_its_first_delivery_to_its_silence(tmp_path):
    gateway, samples = Gateway(tmp_path / "P1"), wearer(1, 4, ("left_ankle", "right_ankle", "trunk"))
    gateway.learn(samples)
    with hub_process(tmp_path / "hub", "--port", 0) as hub:
        link = ("--broker", hub.url, "--hub-key", hub.state / HUB_KEY, "--name", "P1")
        gateway.run_through(samples[:0], *link)
        version = next_model(hub)
        [seen] = status_of(hub.state).gateways
        assert (seen.activity, flagged(hub)) == ("not started", [])
        assert (seen.detector, seen.awaits_model) == ("own", version) or seen.model == version

        with gateway.serving(*link) as service:
            service.process.stdin.write(encode(unlabelled(samples[:64])))  # too little for a window
            service.process.stdin.flush()
            hub.until(lambda now: now.gateways[0].activity == "live", "its first live report")
            assert flagged(hub) == []
            service.send(unlabelled(samples[64:640]))
            hub.until(lambda now: now.gateways[0].sensors == samples.sensors, "its sensors")

            one_dead = replace(samples, accel_g=samples.accel_g * np.float32([[np.nan], [1], [1]]))
            for start in range(640, len(samples) - 64, 64):
                service.send(unlabelled(one_dead[start : start + 64]))
                with gateway.open() as db:
                    round_trip(db, Config())  # as `doctor` makes, in place of waiting for a heartbeat
                if status_of(hub.state).attention:
                    break
            assert flagged(hub) == [("P1", "dead_sensor")]
            service.process.kill()
    with hub_process(hub.state, "--port", 0, "--silent-after", 1) as hub:
        hub.until(lambda now: now.gateways[0].activity == "silent", "its silence")
        assert flagged(hub) == [("P1", "silent"), ("P1", "dead_sensor")]

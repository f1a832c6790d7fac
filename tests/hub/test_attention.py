"""Who needs attention, with the hub's clock in the test's hands. test_watching.py has the real processes."""

import json
import time

import pytest

from glocal.wire.messages import Hello, SensorHealth, Upload
from glocal_hub import sites
from glocal_hub.attention import KINDS
from glocal_hub.devices import MISSED_FOR_S
from glocal_hub.status import iso
from glocal_hub.store import update
from tests.protocol import health, packed


@pytest.fixture
def wait(monkeypatch):
    """Lets seconds pass, and gives the time."""
    now = [time.time()]
    monkeypatch.setattr(time, "time", lambda: now[0])

    def wait(seconds):
        now[0] += seconds
        return iso(now[0])

    return wait


def report(hub, name="P1", **changes):
    hub.ask(name, Hello(health(**changes)))
    return kinds(hub)


def kinds(hub):
    return [concern.kind for concern in hub.status().attention]


FAULTS = {
    "no_sensor": {"sensors": [SensorHealth("ankle", "dead")]},
    "no_detector": {"detector": "none"},
    "dead_sensor": {"sensors": [SensorHealth("left_ankle", "dead"), "trunk"]},
    "wrong_scale": {"sensors": [SensorHealth("ankle", "wrong_scale"), "trunk"]},
    "unscored": {"sensors": [SensorHealth("wrist", "working", scored=False), "trunk"]},
    "cannot_record": {"can_record": False},
    "low_battery": {"sensors": [SensorHealth("ankle", "working", battery_percent=15)]},
    "damage": {"damaged": 2},
    "problem": {"problem": "Its training failed."},
    "lost_packets": {"sensors": [SensorHealth("ankle", "working", lost_percent=6)]},
    "low_disk": {"disk_free_mb": 199},
}


def test_each_fault_is_dated_from_its_first_report_and_ranked_and_ends_with_its_cause(hub, wait):
    first = wait(0)
    for _ in range(2):
        for kind in sorted(FAULTS):
            report(hub, kind, **FAULTS[kind])
        report(hub, "sound", sensors=[SensorHealth("ankle", "working", True, 16, 5)], detector="own")
        wait(50)
    status = hub.status()
    assert [(each.gateway, each.kind, each.since) for each in status.attention] == [
        (kind, kind, first) for kind in KINDS if kind in FAULTS
    ]
    assert status.need_attention == len(FAULTS)
    text, data = hub.run("status").stdout, json.loads(hub.run("status", "--json").stdout)
    assert all(each["what"] in text and each["remedy"] in text for each in data["attention"])
    for kind, fault in FAULTS.items():
        report(hub, kind, sensors=[getattr(each, "name", each) for each in fault.get("sensors", ["trunk"])])
    assert kinds(hub) == []


def test_a_fault_of_the_only_sensor_comes_first_because_nobody_is_cued(hub):
    report(hub, "half", sensors=[SensorHealth("ankle", "dead"), "trunk"])
    report(hub, "only", sensors=[SensorHealth("wrist", "working", scored=False)])
    assert [(each.kind, each.no_cue) for each in hub.status().attention] == [
        ("unscored", True),
        ("dead_sensor", False),
    ]


def test_a_gateway_that_only_delivered_needs_no_visit_and_is_said_to_await_its_model(hub, wait):
    hub.ask("P1", Upload(1, packed(1)))
    report(hub, sensors=[], live=False, has_run_live=False, detector="own")
    version = hub.work()
    wait(86_400)
    [gateway] = hub.status().gateways
    assert (gateway.activity, gateway.awaits_model, kinds(hub)) == ("not started", version, [])
    assert f"its own; gets {version} when it next connects" in hub.run("status").stdout


@pytest.mark.parametrize("sensors", [[], [SensorHealth("ankle", "waiting")]])
def test_a_live_gateway_has_a_minute_to_find_its_sensors(hub, wait, sensors):
    for seconds, expected in ((0, []), (59, []), (2, ["no_sensor"])):
        wait(seconds)
        assert report(hub, sensors=sensors) == expected


def test_a_sensor_that_does_not_come_back_from_a_restart_is_dead_for_a_week(hub, wait):
    report(hub, sensors=["left_ankle", "trunk"])
    for seconds, expected in ((60, []), (60, ["dead_sensor"]), (MISSED_FOR_S, [])):
        wait(seconds)
        assert report(hub, sensors=["trunk"]) == expected


def test_a_sensor_that_is_renamed_is_not_missed(hub, wait):
    for sensors in (["ankle"], ["left_ankle"], ["left_ankle"]):
        wait(120)
        assert report(hub, sensors=sensors) == []


def test_silence_counts_only_while_the_hub_could_hear(hub, wait):
    last_heard = wait(0)
    report(hub, "early")
    wait(299)
    assert report(hub, "late") == []
    wait(2)
    update(hub.db, offline_utc=time.time())
    wait(3600)
    assert [(each.gateway, each.kind, each.since) for each in hub.status().attention] == [
        ("early", "silent", last_heard)
    ]
    update(hub.db, offline_utc=None)
    assert [each.gateway for each in hub.status().attention] == ["early", "late"]


def test_an_old_model_is_flagged_once_there_was_time_to_swap_it_unless_it_is_meant(hub, wait):
    hub.ask("P1", Upload(1, packed(1)))
    version = hub.work()
    fleet = {"old": {}, "pinned": {"pinned": True}, "file": {"detector": "file"}, "new": {"model": version}}
    for seconds, expected in ((0, []), (119, []), (2, [("old", "old_model")])):
        wait(seconds)
        for name, changes in fleet.items():
            report(hub, name, **{"model": "0" * 12} | changes)
        assert [(each.gateway, each.kind) for each in hub.status().attention] == expected


def test_a_wearer_who_was_named_and_never_heard_is_flagged_until_they_speak(hub):
    sites.assign(hub.db, "P1", "North")
    assert (kinds(hub), report(hub)) == (["never_connected"], [])

"""Real bleak in a real `glocal-edge run`, against the devices and the BlueZ of `glocal-sim replay`."""

import asyncio
import tempfile
import tomllib
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest

from glocal.errors import InputError
from glocal.wire.lines import encode
from glocal_edge.inputs import InputSettings, open_input
from glocal_hub.status import fleet_status
from glocal_hub.store import open_store
from glocal_sim.processes import glocal_command, running, wait_until
from glocal_sim.wearable.bluez import Peripheral, bus_address, private_bus, simulated_bluez
from glocal_sim.wearable.firmware import OUTAGE_S
from glocal_sim.wearable.gatt import PolarH10
from tests.gateways import edge
from tests.live_runs import WORN, Rig, assert_match, columns, decisions_until, needs_dbus, walk

pytestmark = needs_dbus

INPUTS = [f"{sensor}=ble://02:00:00:00:00:0{number}" for number, sensor in enumerate(WORN, 1)]
MIXED = ("--as", "movesense", "--as", "dot", "--as", "polar-h10")


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path)


@pytest.fixture(autouse=True)
def bus(monkeypatch):
    with tempfile.TemporaryDirectory() as folder:  # a socket's path must be short
        monkeypatch.setenv("DBUS_SYSTEM_BUS_ADDRESS", bus_address(Path(folder, "bus")))
        yield Path(folder, "bus")


@contextmanager
def devices(rig, bus, samples, *arguments):
    (log := rig.folder / "replay.log").write_text("")
    with rig.replaying(samples, ["--to", bus, *arguments]) as (replay,):
        wait_until(lambda: "Waiting for" in log.read_text(), "the devices", alive={replay: log})
        yield replay


@pytest.mark.parametrize(
    ("kind", "rate_hz"),
    [("movesense", 104), ("dot", 60), ("polar-h10", 200), ("polar-verity", 52), ("uart", 100)],
)
def test_each_device_decides_as_detect_does_through_bursts_and_a_wrap(rig, bus, kind, rate_hz):
    samples = walk(36, ("left_ankle",), rate_hz)
    faults = ("--speed", 100, "--burst", 700, "--wrap-at", 20, "--battery", 57)
    with devices(rig, bus, samples, "--as", kind, *faults), rig.serving(INPUTS[0]) as service:
        live = decisions_until(service, 36)
        health = service.wait(lambda beat: beat.input.lines == len(samples), "its health").input
    assert_match(live, rig.detect(samples))
    (sensor,) = health.by_sensor
    assert (sensor.battery_percent, sensor.lost_share, health.gaps, health.garbled) == (57, 0, 0, 0)


def test_three_makers_with_drift_and_a_reconnection_score_as_detect_does(rig, bus):
    samples = walk(45, rate_hz=104)
    faults = ("--speed", 0, "--drift", 2000, "--unplug-at", 6)
    with devices(rig, bus, samples, *MIXED, *faults), rig.serving(*INPUTS) as service:
        live = decisions_until(service, 44)
    assert service.log.read_text().count("Connected to") == 6
    detected, back = rig.detect(samples), live.time_s > 6 + OUTAGE_S + 6
    assert np.isnan(live.score[(live.time_s > 7) & (live.time_s < 6 + OUTAGE_S + 3)]).all()
    assert np.isfinite(live.score[back][:-2]).all()
    # Two of them resample the recording, so their samples are not quite the file's.
    difference = live.score - np.interp(live.time_s / 1.002, detected.time_s, detected.score)
    assert np.nanmean(np.abs(difference[back])) < 0.05 * np.ptp(live.score[back][:-2])
    assert live.cue.any()


def test_lost_packets_and_a_low_battery_show_in_status_and_doctor(rig, bus):
    faults = ("--as", "dot", "--speed", 10, "--drop", 0.1, "--battery", 9)
    with devices(rig, bus, walk(20, ("left_ankle",), 60), *faults), rig.serving(INPUTS[0]) as service:
        service.wait(lambda beat: beat.input.lines > 600, "ten seconds")
        status = rig.gateway("status").stdout
    wait_until(lambda: not bus.exists(), "the bus to go")
    with devices(rig, bus, walk(60, ("left_ankle",), 60), *faults):
        checks = rig.gateway.json("doctor", "--input", INPUTS[0])["checks"]
    assert (checks[0]["name"], checks[0]["verdict"]) == ("sensor", "warning")
    for text in (status, checks[0]["detail"]):
        assert "battery 9%" in text
        assert "% of samples lost" in text


@pytest.mark.slow
def test_a_wrong_scale_a_low_battery_and_lost_packets_reach_the_hubs_attention_list(rig, bus, mosquitto_url):
    samples, state, log = walk(60, ("left_ankle",), 60), rig.folder / "hub", rig.folder / "hub.log"
    counts = walk(60, ("trunk",))
    hub = glocal_command("hub", "run", "--state", state, "--broker", mosquitto_url, "--page", "off")
    link = ("--broker", mosquitto_url, "--hub-key", state / "hub.pub")

    def needs():
        with open_store(state) as db:
            return {each.kind for each in fleet_status(db).attention}

    with running(hub, log), devices(rig, bus, samples, "--as", "dot", "--drop", 0.15, "--battery", 9):
        wait_until((state / "hub.pub").exists, "the hub")
        with rig.serving(INPUTS[0], "-", options=link) as service:
            service.process.stdin.write(encode(replace(counts, accel_g=counts.accel_g * 4.096)[:640]))
            service.process.stdin.flush()
            service.until(lambda: needs() >= {"wrong_scale", "low_battery", "lost_packets"}, "all three")


def test_a_gateway_that_was_killed_gets_its_sensor_back(rig, bus):
    with devices(rig, bus, walk(60, ("left_ankle",), 200), "--as", "polar-h10"):
        for _ in range(2):
            with rig.serving(INPUTS[0]) as service:
                service.until(lambda: "Connected to left_ankle" in service.log.read_text(), "the sensor")
                service.process.kill()
            service.log.unlink()


def test_a_polar_that_would_measure_on_is_switched_off_when_the_gateway_stops(rig, bus):
    polar = Peripheral(1, PolarH10(80))

    def run_and_stop():
        with rig.serving(INPUTS[0]) as service:
            service.until(lambda: "Connected to left_ankle" in service.log.read_text(), "the sensor")
            assert polar.is_streaming
        return service.process.returncode

    async def serve(address):
        async with simulated_bluez(address, [polar]):
            return await asyncio.to_thread(run_and_stop)

    with private_bus(bus) as address:
        assert asyncio.run(serve(address)) == 0
    assert (polar.device.measuring, polar.connected) == (False, False)


def test_scan_prints_a_configuration_for_what_is_near(rig, bus):
    with devices(rig, bus, walk(10, (*WORN, "chest")), *MIXED, "--as", "uart"):
        printed = wait_until(
            lambda: (text := edge("scan", "--seconds", 0.3).stdout).count("dBm") == 4 and text, "all"
        )
    assert [line[19:].split("  ")[0] for line in printed.splitlines()[1:5]] == [
        "Movesense",
        "Movella DOT",
        "Polar",
        "Nordic UART",
    ]
    assert tomllib.loads(printed.partition("\n\n")[2])["input"]["source"][:3] == INPUTS


def test_without_bluetooth_scan_says_so_and_the_input_waits_for_it():
    assert "Install BlueZ" in edge("scan", status=4).stderr
    descriptors = psutil.Process().num_fds()
    with open_input(InputSettings(INPUTS[0])) as sensor:
        wait_until(
            lambda: not sensor.read(0.05) and "Install BlueZ" in (sensor.health().problem or ""), "why"
        )
    assert psutil.Process().num_fds() <= descriptors


def test_what_is_no_address_points_to_scan():
    with (
        pytest.raises(InputError, match="glocal-edge scan"),
        open_input(InputSettings("ankle=ble://Polar H10")),
    ):
        pass


@pytest.mark.slow
def test_at_real_time_detection_goes_on_while_one_ankle_is_away_and_it_rejoins(rig, bus):
    samples = walk(40, rate_hz=104)
    samples.accel_g[(samples.time_s > 8) & (samples.time_s < 12), 1] = np.nan
    with devices(rig, bus, samples, *MIXED), rig.serving(*INPUTS) as service:
        service.wait(lambda beat: beat.working == WORN, "all three")
        away = service.wait(
            lambda beat: beat.working == ("left_ankle", "trunk") and beat.input.problem, "the loss"
        )
        service.wait(lambda beat: beat.working == WORN, "its return")
    assert "right_ankle" in away.input.problem
    live = columns(service.decisions())
    np.testing.assert_allclose(np.diff(live.time_s), 0.5)
    assert np.isfinite(live.score[live.time_s > live.time_s[0] + 5]).all()

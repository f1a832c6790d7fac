"""`doctor` and `status` with no service running."""

import importlib
import socket
import threading
from dataclasses import replace

import pytest

from glocal.wire.lines import encode
from glocal.wire.messages import Participation
from glocal_edge.store.exchange import StoredUplinkState
from glocal_sim.processes import free_port, wait_until
from tests.gateways import Gateway, wearer


@pytest.fixture
def gateway(tmp_path):
    return Gateway(tmp_path / "state")


def findings(gateway, *arguments, status):
    checks = gateway.json("doctor", *arguments, status=status)["checks"]
    return {check["name"]: f"{check['verdict']}: {check['detail']}" for check in checks}


def findings_with_sensor(gateway, samples, status):
    port = free_port()
    with socket.socket() as sensor:

        def send():
            wait_until(lambda: sensor.connect_ex(("127.0.0.1", port)) == 0, "doctor to listen")
            sensor.sendall(encode(samples[:640]))

        sender = threading.Thread(target=send)
        sender.start()
        found = findings(gateway, "--input", f"tcp://:{port}", status=status)
        sender.join()
    return found


def test_a_sound_gateway_passes(gateway):
    gateway.learn(wearer(3, 3))
    used_mb = gateway.status()["store"]["used_bytes"] / 1e6
    assert findings(gateway, status=0)["state"].startswith(f"ok: Sound in every block. {used_mb:.1f} of")
    assert findings_with_sensor(gateway, wearer(3, 1), status=0)["sensor"].startswith(
        "ok: ankle, thigh, trunk at 64"
    )


def test_a_dead_sensor_and_a_model_that_needs_it_are_named(gateway):
    gateway.learn(wearer(3, 2, ("thigh",)))
    samples = wearer(3, 1)
    found = findings_with_sensor(
        gateway, replace(samples, accel_g=samples.accel_g * [[1], [0], [1]]), status=1
    )
    assert found["sensor"].startswith("failed: No sound signal from: thigh.")
    assert found["model"].startswith("failed: It needs a sensor on the thigh")


def test_a_missing_folder_is_named_and_not_made(gateway):
    assert "`run` or `learn` makes one" in findings(gateway, status=1)["state"]
    assert not gateway.state.exists()


def test_a_damaged_store_points_to_the_backup(gateway):
    gateway.learn(wearer(3, 2))
    path = gateway.state / "gateway.db"
    path.write_bytes(path.read_bytes()[:70_000])
    assert "backup" in findings(gateway, status=1)["state"]
    assert "backup" in gateway("status", status=5).stderr


def test_status_names_the_site_whose_model_it_has_and_why_it_is_left_out(gateway):
    hub = StoredUplinkState(gateway.open, device_health=None)
    hub.note_participation(Participation("Leuven", has_site_model=False, left_out="its labels look reversed"))
    said = gateway("status").stdout
    assert "Leuven, which has no model of its own yet, so the hub sends the whole fleet's" in said
    assert "does not train on this upload: its labels look reversed" in said
    hub.note_participation(Participation("Leuven", has_site_model=True))
    assert "whole fleet" not in gateway("status").stdout
    assert gateway.status()["left_out"] is None


def test_the_configured_pins_are_checked(gateway, tmp_path, monkeypatch):
    gpiozero = pytest.importorskip("gpiozero", reason="install the gpio extra")
    monkeypatch.setattr(
        gpiozero.Device, "pin_factory", importlib.import_module("gpiozero.pins.mock").MockFactory()
    )
    (config := tmp_path / "pins.toml").write_text("[cue]\nmetronome_pin = 18")
    assert "GPIO 18" in (found := findings(gateway, "--config", config, status=1)["pins"])
    assert found.startswith("ok")
    with gpiozero.InputDevice(18):
        assert findings(gateway, "--config", config, status=1)["pins"].startswith("failed")


def test_a_sensor_that_sends_counts_is_named(gateway):
    gateway.learn(wearer(3, 3))
    samples = wearer(3, 1)
    found = findings_with_sensor(
        gateway, replace(samples, accel_g=samples.accel_g * [[4.096], [1], [1]]), status=1
    )
    assert found["sensor"].startswith("failed")
    assert "ankle" in found["sensor"]
    assert "gravity" in found["sensor"]

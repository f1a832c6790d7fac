"""`doctor` with no service running."""

import socket
import threading
from dataclasses import replace

import pytest

from glocal.wire.lines import encode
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

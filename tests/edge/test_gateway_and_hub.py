"""Real gateways with a real hub on Mosquitto."""

import os
import shutil
import subprocess
from contextlib import contextmanager

import pytest

from glocal.wire.lines import encode
from glocal.wire.signing import ensure_signing_key
from glocal_hub.devices import Device
from glocal_hub.status import fleet_status
from glocal_hub.store import open_store
from glocal_sim.processes import free_port, glocal_command, running, wait_until
from tests.gateways import Gateway, flip, global_model, unlabelled, wearer
from tests.protocol import named, stored_bytes


class Hub:
    def __init__(self, state, url):
        self.state, self.url = state, url
        ensure_signing_key(state)

    def link(self, name):
        return "--broker", self.url, "--hub-key", self.state / "hub.pub", "--name", name

    @contextmanager
    def running(self):
        flags = ("--state", self.state, "--broker", self.url, "--page", "off", "--min-interval", 0.1)
        with running(glocal_command("hub", "run", *flags), self.state.with_suffix(".log")):
            wait_until(lambda: "Connected" in self.state.with_suffix(".log").read_text(), "the hub")
            yield self

    def status(self):
        with open_store(self.state) as db:
            return fleet_status(db)

    def uploads(self):
        return {gateway.name: gateway.upload for gateway in self.status().gateways}

    def health(self, name):
        with open_store(self.state) as db:
            return Device.from_bytes(db.value("SELECT device FROM gateways WHERE name = ?", name)).health

    def settled_model(self):
        return wait_until(lambda: not (status := self.status()).pending and status.model, "the hub's model")


@pytest.fixture
def hub(tmp_path, mosquitto_url):
    with Hub(tmp_path / "hub", mosquitto_url).running() as started:
        yield started


def sync(gateway, link, status=0):
    return gateway.run_through(wearer(1, 1)[:0], *link, status=status)[1]


@pytest.mark.slow
def test_an_unreachable_broker_is_named_once_and_the_upload_is_delivered_later(tmp_path, hub):
    gateway = Gateway(tmp_path / "a")
    away = Hub(hub.state, f"mqtt://127.0.0.1:{free_port()}")
    _, log = gateway.run_through(wearer(1, 3), *away.link("a"), status=4)
    assert log.count("Cannot reach the broker") == log.count("It is kept") == 1
    assert "Cannot reach" in gateway("doctor", *away.link("a"), status=1).stdout
    assert gateway.status()["upload"]["pending"]

    sync(gateway, hub.link("a"))
    upload = gateway.status()["upload"]
    assert not upload["pending"]
    assert hub.uploads() == {"a": upload["digest"]}
    assert "count them twice" in sync(gateway, hub.link("b"), status=5)


def test_commands_beside_the_service_reach_the_hub_through_its_one_session(tmp_path, hub):
    gateway = Gateway(tmp_path / "a")
    with gateway.serving(*hub.link("a")) as service:
        upload = gateway.learn(wearer(1, 3))["upload"]
        service.until(lambda: hub.uploads().get("a") == upload["digest"], "the upload")
        version = hub.settled_model()
        service.until(lambda: gateway.status()["model"]["kind"] == "global", "the global model")
        service.wait(lambda beat: beat.model == version, "the swap")
        checks = {check["name"]: check for check in gateway.json("doctor", status=1)["checks"]}
        assert [checks[name]["verdict"] for name in ("sensor", "broker", "model")] == ["failed", "ok", "ok"]

        assert gateway.json("forget") == {"erased": True, "withdrawal_pending": False}
        assert list(hub.status().withdrawn) == ["a"]
    assert "Lost the broker" not in service.log.read_text()


@pytest.mark.slow
def test_an_offline_withdrawal_overrides_another_wearers_pin_and_a_backup_does_not_undo_it(tmp_path, hub):
    stays, leaves, backup = (Gateway(tmp_path / name) for name in ("stays", "leaves", "backup"))
    for seed, gateway in enumerate((stays, leaves), start=1):
        gateway.learn(wearer(seed, 5))
        sync(gateway, hub.link(gateway.state.name))
    shared = hub.settled_model()
    shutil.copytree(leaves.state, backup.state)

    with stays.serving(*hub.link("stays")) as service:
        service.wait(lambda beat: beat.model == shared, "the shared model")
        stays("pin")
        assert named(shared) in stored_bytes(stays.state)

        assert leaves.json("forget")["withdrawal_pending"]
        assert "new name" in sync(leaves, hub.link("next-wearer"), status=5)
        sync(leaves, hub.link("leaves"))
        clean = hub.settled_model()
        assert clean != shared
        service.wait(lambda beat: beat.model == clean, "the model without them")
        assert not stays.status()["model"]["pinned"]
        service.until(lambda: named(shared) not in stored_bytes(stays.state), "the erasure")
        service.send(unlabelled(wearer(1, 1)))
        assert service.decisions()[-1]["score"] is not None

    sync(backup, hub.link("leaves"))
    assert backup.status()["withdrawn"]
    assert backup.status()["upload"] is None
    assert list(hub.uploads()) == ["stays"]


def test_a_gateway_restored_from_an_old_backup_uploads_again(tmp_path, hub):
    gateway, backup = Gateway(tmp_path / "a"), Gateway(tmp_path / "backup")
    gateway.learn(wearer(1, 3))
    gateway("doctor", *hub.link("a"))  # delivers, with no process to start
    shutil.copytree(gateway.state, backup.state)
    newer = gateway.learn(wearer(2, 3))["upload"]
    gateway("doctor", *hub.link("a"))
    assert hub.uploads() == {"a": newer["digest"]}

    upload = backup.learn(wearer(3, 3))["upload"]
    sync(backup, hub.link("a"))
    assert hub.uploads() == {"a": upload["digest"]}


def test_a_recall_with_no_model_left_falls_back_to_the_local_one_and_leaves_no_byte(tmp_path):
    gateway, (version, model) = Gateway(tmp_path / "a"), global_model(1, 2)
    # Every model holds the same graph and the same vectors of everyday life.
    pieces = (model[start : start + 48] for start in range(0, len(model) - 48, 200))
    common = Gateway(tmp_path / "b")
    common.learn(wearer(3, 3))
    others = stored_bytes(common.state) + global_model(3, 4)[1]
    own_pieces = [piece for piece in pieces if piece not in others]
    gateway.receive(version, model)
    gateway.learn(wearer(3, 3))
    gateway("pin")
    with gateway.open():  # an open connection keeps the write-ahead log, as the service's does
        gateway.receive(*global_model(1, 2, 4))
        gateway.receive(None, None, kept=frozenset([version]))
        assert gateway.status()["model"]["pinned"]
        assert any(piece in stored_bytes(gateway.state) for piece in own_pieces)
        assert named(version) in stored_bytes(gateway.state)

        gateway.receive(None, None, kept=frozenset())
        assert gateway.status()["model"]["kind"] == "local"
        left = stored_bytes(gateway.state)
        assert not any(piece in left for piece in own_pieces)
        assert named(version) not in stored_bytes(gateway.state)


def test_forget_withdraws_only_the_name_that_the_folder_has_used(tmp_path, hub):
    p01, p02, unlinked = (Gateway(tmp_path / name) for name in ("P01", "P02", "unlinked"))
    for seed, gateway in enumerate((p01, p02, unlinked), start=1):
        gateway.learn(wearer(seed, 3))
    p01("doctor", *hub.link("P01"))  # delivers, with no process to start
    p02("doctor", *hub.link("P02"))

    assert "is P01's, not P02's" in p01("forget", "--yes", *hub.link("P02"), status=5).stderr
    assert "another hub" in p01("forget", *Hub(tmp_path / "other", hub.url).link("P01"), status=5).stderr
    assert p01.status()["labelled_s"] == pytest.approx(180)
    assert "nobody was withdrawn" in unlinked("forget", "--yes", *hub.link("P02")).stdout
    assert "new name" in sync(unlinked, hub.link("P02"), status=5)
    assert sorted(hub.uploads()) == ["P01", "P02"]
    assert not hub.status().withdrawn

    keyboard, terminal = os.openpty()
    os.write(keyboard, b"n\n")
    asked = subprocess.run(
        glocal_command("edge", "forget", "--state", p02.state), stdin=terminal, capture_output=True
    )
    os.close(keyboard)
    os.close(terminal)
    assert b"withdraw P02 from the hub" in asked.stderr
    assert not p02.status()["forgotten"]


def test_a_damaged_upload_is_made_again_and_a_damaged_model_is_fetched_again(tmp_path, hub):
    gateway = Gateway(tmp_path / "a")
    upload = gateway.learn(wearer(1, 5))["upload"]["digest"]
    flip(gateway.state, "exchange", "1", "outbox")
    with gateway.serving(*hub.link("a")) as service:
        service.until(lambda: hub.uploads().get("a") == upload, "the upload")
        version = hub.settled_model()
        service.until(lambda: gateway.status()["model"]["kind"] == "global", "the hub's model")
        flip(gateway.state, "models", "kind = 'global'")
        service.until(
            lambda: "has damaged" in service.log.read_text() or gateway.status()["damage"], "notice"
        )
        service.until(lambda: gateway.status()["model"]["kind"] == "global", "the hub's model again")
        assert gateway.status()["model"]["version"] == version
        service.until(lambda: hub.health("a").damaged == 1, "the hub to hear of it")
        service.until(lambda: hub.health("a").live, "a stdin that stays open to count as a live input")


def test_the_hub_hears_whether_a_gateway_is_live_and_can_record(tmp_path, hub):
    gateway = Gateway(tmp_path / "a")
    gateway.learn(wearer(1, 5, ("left_ankle",)))
    sync(gateway, hub.link("a"))
    health = hub.health("a")
    assert (health.live, health.has_run_live, health.can_record) == (False, False, True)
    assert health.detector != "none"

    gateway.read_only("run", *hub.link("a"), lines=encode(unlabelled(wearer(1, 1))), status=5)
    health = hub.health("a")
    assert (health.has_run_live, health.can_record) == (True, False)

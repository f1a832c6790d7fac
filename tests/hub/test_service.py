"""`glocal-hub run` as a process, on real brokers, with real uplinks."""

import json
import shutil
import signal
import socket
import sqlite3
import subprocess
from contextlib import ExitStack, closing

import psutil
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from glocal.errors import LinkError, StateError
from glocal.methods import DEFAULT, PAPER
from glocal.models.runtime import read_onnx
from glocal.wire import topics
from glocal.wire.messages import Receipt, Signed, Upload, decode, digest, encode
from glocal.wire.signing import sign, verify
from glocal_edge.uplink.connection import Uplink
from glocal_hub.enrolment.records import record_revocation
from glocal_sim.processes import free_port, glocal_command, mosquitto, wait_until
from tests.brokers import listening, needs_mosquitto
from tests.fleets import Fleet
from tests.hubs import glocal_hub, hub_process, next_model, retained, status_of, uplink
from tests.liveness import is_alive
from tests.protocol import MemoryState, holds_part_of, named, packed, stored_bytes


@pytest.fixture(params=["embedded", "mosquitto"])
def hub(request, tmp_path):
    flags = (
        ("--port", 0)
        if request.param == "embedded"
        else ("--broker", request.getfixturevalue("mosquitto_url"))
    )
    with hub_process(tmp_path / "hub", *flags) as hub:
        yield hub
        assert hub.process.poll() is None
    assert hub.process.returncode == 0
    assert "Traceback" not in hub.log.read_text()


def test_forged_replayed_and_malformed_messages_change_nothing_and_stop_nobody(hub, caplog):
    state = MemoryState(packed(1))
    with uplink(hub, "P1", state) as link, listening(hub.url, topics.down("junk")) as stranger:
        first = next_model(hub)
        old = retained(hub)
        state.queued = packed(2)
        link.poke()
        second = next_model(hub, first)
        link.settle(60)
        assert (state.newest, state.is_delivered()) == (second, True)

        release, signed = verify(old, hub.key)
        inflated = type(release)(10**6, release.version, release.model_sha256, (), (b"invented",))
        current = decode(retained(hub), Signed)
        junk = [b"", b"GL\x03\x90", b"GL\x02" + b"\x91" * 50_000, bytes(70_000)]
        forged = sign(inflated, Ed25519PrivateKey.generate(), signed.model)
        swapped = encode(Signed(current.body, current.signature, signed.model))
        for payload in [*junk, old, forged, swapped]:
            stranger.link.publish(topics.MODEL, payload)
            stranger.link.publish(topics.up("junk"), payload)
        stranger.link.publish("glocal/v1/up/not a name/message", b"")
        wait_until(lambda: len(stranger.messages) == 7 and "not the one" in caplog.text, "the refusals")
        link.settle(60)

    assert (state.newest, set(state.models)) == (second, {first, second})
    assert "lacks the hub's signature" in caplog.text
    assert "older than the one held" in caplog.text
    refusals = [verify(payload, hub.key)[0].refusal for _, payload in stranger.messages]
    assert all(refusals)
    assert "format 3" in refusals[1]
    assert "70,000 bytes" in refusals[3]
    assert status_of(hub.state).model == second


def test_operating_and_forgetting_beside_the_running_hub(hub, tmp_path):
    stays, leaves = MemoryState(packed(1)), MemoryState(packed(2))
    with uplink(hub, "stays", stays) as link:
        alone = next_model(hub)
        assert alone in glocal_hub(hub, "hold")
        with uplink(hub, "leaves", leaves):
            both = hub.until(lambda now: now.staged, "a staged model").staged
        link.settle(60)
        assert stays.newest == alone
        models = json.loads(glocal_hub(hub, "models", "--json"))["models"]
        assert [(model["stage"], model["contributors"]) for model in models] == [
            ("staged", ["leaves", "stays"]),
            ("released", ["stays"]),
        ]
        for arguments, version in (
            (["release"], both),
            (["rollback"], alone),
            (["rollback", both[:6]], both),
        ):
            assert version in glocal_hub(hub, *arguments)
            link.settle(60)
            assert stays.newest == version
        glocal_hub(hub, "export", "--out", tmp_path / "model.onnx")
        assert read_onnx(tmp_path / "model.onnx").info.version == both
        stays.pin = both
        assert holds_part_of(stored_bytes(hub.state), packed(2))

    glocal_hub(hub, "forget", "leaves")
    assert not holds_part_of(stored_bytes(hub.state), packed(2))
    assert [named(version) in stored_bytes(hub.state) for version in (alone, both)] == [True, False]
    assert verify(retained(hub), hub.key)[0].version == alone
    with uplink(hub, "stays", stays) as link, uplink(hub, "leaves", leaves) as lost:
        link.settle(60)
        lost.settle(60)
    assert (set(stays.models), stays.pin, leaves.confirmed) == ({alone}, None, True)
    status = json.loads(glocal_hub(hub, "status", "--json"))
    assert (status["withdrawn"], status["held"], len(status["gateways"])) == (["leaves"], True, 1)


@needs_mosquitto
def test_the_fleet_outlives_a_wiped_broker_and_a_killed_hub(tmp_path):
    port, state = free_port(), MemoryState(packed(1))
    flags = ("--broker", f"mqtt://127.0.0.1:{port}")
    with ExitStack() as fleet:
        with mosquitto(tmp_path / "first", port):
            hub = fleet.enter_context(hub_process(tmp_path / "hub", *flags))
            link = fleet.enter_context(uplink(hub, "P1", state))
            first = next_model(hub)
        wait_until(lambda: link.problem, "the uplink to miss its broker")
        hub.until(lambda now: "Cannot reach" in (now.broker_problem or ""), "the hub to say so")
        with mosquitto(tmp_path / "second", port):
            assert verify(retained(hub), hub.key)[0].version == first
            children = psutil.Process(hub.process.pid).children()
            hub.process.kill()
            hub.process.wait()
            wait_until(lambda: not any(map(is_alive, children)), "the trainer to end")
            state.queued = packed(2)
            with pytest.raises(LinkError, match=r"broker|does not answer"):
                link.settle(0.5)
            with hub_process(hub.state, *flags) as hub:
                second = next_model(hub, first)
                link.settle(60)
    assert (state.newest, state.is_delivered()) == (second, True)


def test_a_stuck_or_killed_trainer_holds_up_no_acknowledgement(tmp_path):
    with hub_process(tmp_path / "hub", "--port", 0, "--max-wait", 0) as hub:
        children = psutil.Process(hub.process.pid).children()
        [trainer] = [child for child in children if "spawn_main" in " ".join(child.cmdline())]
        trainer.suspend()
        for seed in (1, 2):
            with uplink(hub, f"P{seed}", state := MemoryState(packed(seed))) as link:
                link.settle(60)
            assert state.is_delivered()
        assert status_of(hub.state).model is None
        trainer.kill()
        next_model(hub)
        assert status_of(hub.state).models[0].contributor_count == 2


def test_a_hub_keeps_its_method_and_folder_and_answers_no_revoked_or_flooding_gateway(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        flags = ("--port", 0, "--page", busy.getsockname()[1])
        with hub_process(tmp_path / "hub", *flags, "--method", "paper") as hub:
            second = subprocess.run(
                glocal_command("hub", "run", "--state", hub.state, *flags), capture_output=True
            )
            assert (second.returncode, b"already served" in second.stderr) == (StateError.exit_code, True)
            hub.process.send_signal(signal.SIGINT)
            assert hub.process.wait() == 130
    assert "cannot listen" in hub.log.read_text()

    (hub.state / "enrolment").mkdir()
    record_revocation(hub.state, "revoked")
    with hub_process(hub.state, "--port", 0) as hub, listening(hub.url, topics.down("+")) as client:
        with (
            uplink(hub, "P1", MemoryState(packed(1))) as link,
            pytest.raises(LinkError, match="--method paper"),
        ):
            link.settle(60)
        for name in ["revoked", *["flood"] * 400, "P2"]:
            client.link.publish(
                topics.up(name), encode(Upload(1, packed(2, PAPER) if name != "flood" else b""))
            )
        wait_until(lambda: topics.down("P2") in dict(client.messages), "the last receipt")
        next_model(hub)
    receipt = verify(dict(client.messages)[topics.down("P2")], hub.key)[0]
    assert isinstance(receipt, Receipt)
    assert receipt.upload == digest(packed(2, PAPER))
    answered = [topic for topic, _ in client.messages]
    assert topics.down("revoked") not in answered
    assert 100 <= answered.count(topics.down("flood")) < 400
    assert "Traceback" not in hub.log.read_text()


@pytest.mark.slow
@needs_mosquitto
def test_sites_keep_their_held_models_through_a_restore_and_a_flipped_bit(tmp_path):
    """With the access rules that `init` writes, and a broker that forgets everything in between."""
    fleet = Fleet.init(tmp_path / "hub")
    bundles = {name: fleet.enroll(name, "--site", name * 2) for name in ("A", "B")}
    bundles["new"] = fleet.enroll("new", "--site", "AA")
    backup = shutil.copytree(fleet.state, tmp_path / "backup")
    states = {"A": MemoryState(packed(1)), "B": MemoryState(packed(2)), "new": MemoryState()}

    def settle(*names):
        for name in names:
            with Uplink(bundles[name].broker, name, bundles[name].hub_key, DEFAULT, states[name]) as link:
                link.settle(60)
        return [states[name].newest for name in names]

    with fleet.broker(), hub_process(fleet.state) as hub:
        settle("A", "B")
        held = [site.model for site in hub.until(lambda now: not now.pending, "the sites' models").sites]
        glocal_hub(hub, "hold")
        assert settle("A", "B") == held
        assert held[0] != held[1]

    shutil.rmtree(fleet.state)
    backup.rename(fleet.state)
    states["A"].queued = packed(3)
    with fleet.broker(), hub_process(fleet.state) as hub:
        settle("A", "B")
        assert hub.until(lambda now: now.sites[0].staged and not now.pending, "a staged model").held
        assert settle("A", "B") == held
        with closing(sqlite3.connect(fleet.state / "hub.db")) as db, db:
            model = bytearray(states["A"].hub_model())
            model[len(model) // 2] ^= 1
            db.execute("UPDATE models SET onnx = ? WHERE version = ?", (model, held[0]))
        assert settle("new", "A", "new") == [held[0]] * 3
    assert states["new"].hub_model() == states["A"].hub_model()
    assert "was damaged" in hub.log.read_text()

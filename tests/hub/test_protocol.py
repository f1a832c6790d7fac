"""Both halves of the protocol against each other, with the network and the clock in the test's hands."""

import copy
import random

import pytest

from glocal.errors import StateError
from glocal.methods import PAPER
from glocal.wire.messages import Health, Hello, Release, Resync, Upload, Withdraw, digest
from glocal.wire.signing import sign, verify
from glocal_edge.uplink.conversation import HEARTBEAT_S
from glocal_hub import adoption, history, releases, withdrawal
from glocal_hub.intake import Addressed
from glocal_hub.store import FLEET, standing
from glocal_hub.training import retrain
from tests.protocol import (
    Gateway,
    MemoryState,
    back_up,
    holds_part_of,
    join,
    named,
    offline_hub,
    packed,
    restore,
    stored_bytes,
)


def uploads(hub):
    return {gateway.name: gateway.upload for gateway in hub.status().gateways if gateway.upload}


def test_a_settled_gateway_sends_only_heartbeats(hub):
    gateway = join(hub, "P1", 1)
    assert [type(request) for request in gateway.talk()] == [Hello]
    assert gateway.conversation.is_settled()
    assert hub.status().gateways[0].model == gateway.state.newest == hub.work()


def test_a_silent_hub_is_asked_ever_more_seldom(hub):
    gateway = Gateway(hub, "P1", MemoryState(packed(1)))
    times_s = [second for second in range(600) if gateway.speak()]
    assert 10 <= len(times_s) <= 26
    assert times_s[1] <= 2
    assert times_s[-1] - times_s[-2] >= 30


def test_a_gateway_is_not_settled_until_the_hub_knows_which_model_it_took(hub):
    gateway = join(hub, "P1", 1)
    gateway.state.pin = gateway.state.newest
    assert not gateway.conversation.is_settled()
    gateway.talk()
    assert gateway.conversation.is_settled()


def test_a_gateway_that_cannot_store_a_release_asks_for_it_ever_more_seldom(hub, monkeypatch):
    def read_only(delivery):
        raise StateError("read-only")

    join(hub, "P1", 1)
    gateway = Gateway(hub, "P2", MemoryState())
    with monkeypatch.context() as patched:
        patched.setattr(gateway.state, "accept", read_only)
        sent = [request for _ in range(48) for request in gateway.talk()]
    assert 6 <= sum(isinstance(request, Resync) for request in sent) <= 15  # in an hour
    assert gateway.conversation.is_settled()
    for _ in range(9):
        gateway.talk()
    assert gateway.state.newest == hub.work()


def test_a_replayed_or_borrowed_receipt_is_not_believed(hub):
    gateway = Gateway(hub, "P1", MemoryState(packed(1)))
    [before_upload] = hub.intake.answer([Addressed("P1", gateway.speak())])
    gateway.hear(before_upload.payload)
    gateway.talk()
    gateway.hear(before_upload.payload)
    assert gateway.state.is_delivered()

    hub.ask("gone", Withdraw())
    hub.work()
    [borrowed] = hub.intake.answer([Addressed("gone", gateway.speak(HEARTBEAT_S))])
    assert verify(borrowed.payload, hub.public_key)[0].withdrawn
    gateway.hear(borrowed.payload)
    assert (gateway.state.queued, gateway.state.withdrawn) == (packed(1), False)


def test_a_late_upload_does_not_replace_a_newer_one(hub):
    hub.ask("P1", Upload(1, packed(1)))
    hub.ask("P1", Upload(2, packed(2)))
    hub.work()
    for sequence in (1, 2, 2**53):
        assert hub.ask("P1", Upload(sequence, packed(1))).upload == digest(packed(2))
    assert hub.ask("P1", Upload(3, packed(2))).sequence == 3
    assert hub.status().models[0].stage == "released"
    assert hub.db.value("SELECT trained = revision FROM hub")


def test_a_refused_upload_is_explained_and_not_sent_again(hub):
    gateway = join(hub, "P1", 1)
    gateway.state.queued = packed(1, PAPER)
    assert sum(isinstance(request, Upload) for request in gateway.talk() + gateway.talk()) == 1
    assert "--method default" in gateway.state.refusal
    assert uploads(hub) == {"P1": digest(packed(1))}
    gateway.state.queued = packed(2)
    gateway.talk()
    assert (gateway.state.refusal, hub.status().gateways[0].refusal) == (None, None)


def test_a_model_of_other_features_is_left_out_but_its_recall_applies(hub):
    join(hub, "P1", 1)
    hub.ask("gone", Withdraw())
    hub.work()
    gateway = Gateway(hub, "P2", MemoryState(models={"tainted": b"model"}, pin="tainted"), PAPER)
    gateway.talk()
    gateway.talk()
    assert (gateway.state.models, gateway.state.pin) == ({}, None)
    assert "was refused" in hub.status().gateways[1].problem


def test_a_restored_or_reimaged_gateway_rejoins(hub):
    gateway = join(hub, "P1", 1)
    backup = copy.deepcopy(gateway.state)
    for seed in (2, 3):
        gateway.state.queued = packed(seed)
        gateway.talk()
    Gateway(hub, "P1", backup).talk()
    assert uploads(hub) == {"P1": digest(packed(1))}
    reimaged = join(hub, "P1")
    assert (uploads(hub), reimaged.state.newest) == ({"P1": digest(packed(1))}, hub.work())
    reimaged.state.queued = packed(4)
    reimaged.talk()
    assert uploads(hub) == {"P1": digest(packed(4))}


@pytest.mark.parametrize("reimaged", [False, True])
def test_a_restored_hub_gets_back_its_uploads_numbers_and_withdrawals(hub, reimaged):
    backup = back_up(hub)
    stays, leaves = join(hub, "stays", 1), join(hub, "leaves", 2)
    tainted = hub.work()
    backup = backup if reimaged else back_up(hub)
    stays.state.queued = packed(3)
    withdrawal.withdraw(hub.db, hub.key, "leaves")
    hub.work()
    stays.talk()
    version = hub.work()
    stays.talk()

    restore(hub, backup)
    for _ in range(10):  # its numbers overtake the fleet's before anyone connects
        hub.work()
        releases.issue(hub.db, hub.key, standing(hub.db).released)
    stays.hear(hub.release())
    assert tainted not in stays.state.models
    leaves.talk()
    for _ in range(2):
        stays.talk()
        hub.work()
    leaves.talk()
    assert uploads(hub) == {"stays": digest(packed(3))}
    assert (stays.state.newest, hub.work(), leaves.state.confirmed) == (version, version, True)
    assert not holds_part_of(stored_bytes(hub.state), packed(2))


def test_a_gateway_follows_a_hub_with_a_new_key_once_it_is_given_that_key(hub, tmp_path):
    gateway = join(hub, "P1", 1)
    with offline_hub(tmp_path / "new") as new:
        gateway.hub = new
        gateway.talk()
        assert uploads(new) == {}
        join(new, "P2", 2)
        Gateway(new, "P1", gateway.state).talk()
        assert gateway.state.newest == new.status().model != hub.work()


def test_a_gateway_cannot_invent_a_release_number_or_a_withdrawal(hub, tmp_path):
    with offline_hub(tmp_path / "other") as other:
        hub.ask("P1", Resync(sign(Release(2**53, None, b"", (), (b"invented",)), other.key)))
    assert (hub.status().release, hub.db.value("SELECT count(*) FROM tombstones")) == (1, 0)


def test_a_withdrawal_overrides_holds_and_pins_but_spares_what_it_did_not_shape(hub):
    early = join(hub, "early", 1)
    clean = early.state.pin = early.state.newest
    leaves = join(hub, "leaves", 2)
    offline = join(hub, "offline", 3)
    tainted = offline.state.pin = offline.state.newest
    before = hub.release()
    hub.hold()

    leaves.state.withdrawn = True
    leaves.talk()
    assert not leaves.state.confirmed, "confirmed before the bytes were wiped"
    replacement = hub.work()
    for gateway in (leaves, early, offline):
        gateway.talk()
        gateway.hear(before)
    assert leaves.state.confirmed
    assert (set(early.state.models), early.state.pin) == ({clean, replacement}, clean)
    assert (set(offline.state.models), offline.state.pin) == ({replacement}, None)
    assert hub.status().held

    assert all(hub.ask("leaves", Upload(sequence, packed(2))).withdrawn for sequence in (1, 2))
    hub.ask("leaves", Hello(Health("1.0", (), 1)))
    assert [gateway.name for gateway in hub.status().gateways] == ["early", "offline"]
    left = stored_bytes(hub.state)
    assert (holds_part_of(left, packed(2)), holds_part_of(left, packed(3))) == (False, True)
    assert (named(tainted) in left, named(replacement) in left) == (False, True)


def test_the_last_wearers_withdrawal_leaves_no_model_anywhere(hub):
    join(hub, "P1", 1)
    watcher = join(hub, "P2")
    assert watcher.state.models
    hub.ask("P1", Withdraw())
    assert hub.work() is None
    watcher.hear(hub.release())
    assert (watcher.state.models, hub.status().models) == ({}, [])


def test_a_model_that_was_training_during_a_withdrawal_is_thrown_away(hub):
    hub.ask("stays", Upload(1, packed(1)))
    hub.ask("leaves", Upload(1, packed(2)))
    outcome = retrain(hub.db)
    hub.ask("leaves", Withdraw())
    adoption.adopt(hub.db, hub.key, outcome)
    assert hub.status().models == []
    assert hub.work() not in (None, outcome.models[FLEET].version)


def suffer(hub, fleet):
    """Random faults, midway through which D withdraws. Returns the versions that D shaped."""
    backups = {name: copy.deepcopy(gateway.state) for name, gateway in fleet.items()}
    hub_backup, ups, downs, shaped = back_up(hub), [Addressed("A", b"")], [], set()
    for step in range(600):
        name, chance = random.choice("ABCD"), random.random()
        if payload := fleet[name].speak(random.uniform(0, 10)):
            ups.append(Addressed(name, payload))
        # Nothing is taken off these lists, so any message may come twice, late or never.
        downs += hub.intake.answer([random.choice(ups[-5:] if chance < 0.8 else ups)])
        for target, payload in random.sample(downs[-8:], len(downs[-8:]) // 2):
            fleet[target].hear(payload)
        if chance < 0.02 and name != "D":
            fleet[name].state.queued = packed(random.randrange(3))
        elif chance < 0.03 and name != "D":
            fleet[name], backups[name] = Gateway(hub, name, backups[name]), copy.deepcopy(fleet[name].state)
        elif chance < 0.035:
            restore(hub, hub_backup)
        elif chance < 0.04:
            hub_backup = back_up(hub)
        elif chance < 0.05 or step == 200:
            if (version := hub.work()) and "D" in history.contributors(hub.db, version):
                shaped.add(version)
            downs += [Addressed(target, hub.release()) for target in fleet]
        fleet["D"].state.withdrawn |= step == 300
    return shaped


@pytest.mark.parametrize("seed", range(3))
def test_the_fleet_converges_after_loss_duplicates_reordering_and_restores(hub, tmp_path, seed):
    random.seed(seed)
    fleet = {name: Gateway(hub, name, MemoryState(packed(index))) for index, name in enumerate("ABCD")}
    shaped = suffer(hub, fleet)
    for _ in range(3):
        for gateway in fleet.values():
            gateway.talk()
        hub.work()
    assert fleet.pop("D").state.confirmed
    assert shaped
    assert shaped.isdisjoint(version for gateway in fleet.values() for version in gateway.state.models)
    with offline_hub(tmp_path / "orderly") as orderly:
        for name, gateway in reversed(fleet.items()):
            orderly.ask(name, Upload(1, gateway.state.queued))
        assert uploads(hub) == uploads(orderly)
        assert {gateway.state.newest for gateway in fleet.values()} == {orderly.work()}

"""Damage to hub.db, and a hub that is restored from a backup."""

import random
from dataclasses import replace

import pytest

from glocal.wire.messages import Upload, digest
from glocal.wire.signing import verify
from glocal_hub import adoption, history, holds, recovery, sites, withdrawal
from glocal_hub.intake import Addressed
from glocal_hub.store import FLEET, standing
from tests.protocol import Gateway, MemoryState, back_up, join, made_up, packed, restore, talk


def flip(hub, table, column, where="1", bit=None):
    """One bit of a stored value, which keeps its type."""
    [(row, value, kind)] = hub.db.rows(
        f"SELECT rowid, CAST({column} AS BLOB), typeof({column}) FROM {table} WHERE {where}"
    )
    bit = random.randrange(8 * len(value)) if bit is None else bit
    damaged = (int.from_bytes(value, "little") ^ 1 << bit).to_bytes(len(value), "little")
    hub.db.rows(f"UPDATE {table} SET {column} = CAST(? AS {kind}) WHERE rowid = ?", damaged, row)


def train(hub, **models):
    made = {FLEET if site == "fleet" else site: made_up(version, ["P1"]) for site, version in models.items()}
    adoption.adopt(hub.db, hub.key, adoption.Outcome(standing(hub.db).revision or 1, 0, made))
    return standing(hub.db).released


@pytest.mark.parametrize("column", ["onnx", "sha256", "contributors", "checksum"])
def test_a_damaged_model_is_neither_signed_nor_exported(hub, column):
    random.seed(0)
    earlier = train(hub, fleet="1")[FLEET]
    train(hub, fleet="2")
    backup, release = back_up(hub), hub.release()
    for _ in range(5):
        flip(hub, "models", column, f"version = '{earlier}'")
        for command in (["rollback"], ["export", "--model", earlier, "--out", hub.state / "m.onnx"]):
            done = hub.run(*command)
            assert (done.exit_code, "damaged" in done.stderr) == (5, True)
        assert (hub.release(), hub.status().held) == (release, False)
        assert ("damaged" in hub.run("models").stdout, len(hub.status().advice)) == (True, 1)
        restore(hub, backup)


@pytest.mark.parametrize(
    ("table", "column"),
    [("models", "onnx"), ("models", "sha256"), ("models", "version"), ("hub", "release")],
)
def test_damage_to_the_held_release_is_mended_from_the_fleet_and_never_passed_on(hub, table, column):
    random.seed(0)
    version = train(hub, fleet="1")[FLEET]
    hub.hold()
    fleet = {name: Gateway(hub, name, MemoryState()) for name in ("old", "new")}
    fleet["old"].talk()
    flip(hub, table, column)
    fleet["new"].talk()
    assert fleet["new"].conversation.is_settled()
    talk(fleet)
    assert fleet["new"].state.models == fleet["old"].state.models == {version: history.onnx(hub.db, version)}


def test_a_withdrawal_erases_a_model_whose_list_of_contributors_is_damaged(hub):
    train(hub, fleet="1")
    flip(hub, "models", "contributors", bit=25)  # P1 becomes P3
    withdrawal.withdraw(hub.db, hub.key, "P1")
    assert (hub.work(), hub.status().models) == (None, [])


def test_a_damaged_upload_is_left_out_until_the_gateway_has_sent_it_again(hub):
    gateway = join(hub, "P1", 1)
    flip(hub, "uploads", "contribution", bit=8 * 1000)
    hub.ask("P2", Upload(1, packed(2)))
    assert history.contributors(hub.db, hub.work()) == ["P2"]
    assert "damaged" in hub.status().suspects["P1"]
    gateway.talk()
    assert (history.contributors(hub.db, hub.work()), hub.status().suspects) == (["P1", "P2"], {})
    assert hub.status().gateways[0].upload == digest(packed(1))


def test_a_damaged_time_does_not_stop_status(hub):
    join(hub, "P1")
    hub.db.rows("UPDATE gateways SET contact_utc = 1e300")
    assert "P1" in hub.run("status").stdout


def test_a_gateway_whose_model_is_damaged_asks_for_it_again(hub):
    version = train(hub, fleet="1")[FLEET]
    gateway = Gateway(hub, "P1", MemoryState())
    gateway.talk()
    gateway.state.models[version] += b"!"
    gateway.talk()
    assert gateway.state.models[version] == history.onnx(hub.db, version)


@pytest.mark.parametrize("overtaken", [False, True])
def test_a_restored_hub_learns_the_hold_its_models_and_the_sites_from_gateways(hub, overtaken):
    train(hub, fleet="1")
    backup = back_up(hub)
    sites.assign(hub.db, "N", "North")
    held = train(hub, fleet="2a", North="2b")
    hub.hold()
    fleet = {name: Gateway(hub, name, MemoryState()) for name in "NX"}
    talk(fleet)

    restore(hub, backup)
    for number in range(5 * overtaken):
        train(hub, fleet=f"3{number}1")
    for gateway in fleet.values():
        gateway.hear(hub.release())
    talk(fleet)
    assert train(hub, fleet="4a", North="4b") == held
    talk(fleet)
    assert [list(gateway.state.models) for gateway in fleet.values()] == [[held["North"]], [held[FLEET]]]
    assert (hub.status().held, history.missing(hub.db), sites.by_gateway(hub.db)) == (
        True,
        set(),
        {"N": "North"},
    )

    hub.ask("other", Upload(1, packed(1)))
    withdrawal.withdraw(hub.db, hub.key, "other")  # nobody can say now who shaped the held models
    assert set(held.values()).isdisjoint(history.versions(hub.db))


def test_an_upload_that_reaches_a_restored_hub_first_does_not_cost_the_wearer_their_site(hub):
    backup = back_up(hub)
    sites.assign(hub.db, "P1", "North")
    gateway = join(hub, "P1")
    restore(hub, backup)
    gateway.state.queued = packed(1)
    for reply in hub.intake.answer([Addressed("P1", gateway.speak())]):
        gateway.hear(reply.payload)
    assert sites.by_gateway(hub.db) == {}
    gateway.talk()
    assert sites.by_gateway(hub.db) == {"P1": "North"}


def test_a_version_that_comes_again_with_other_bytes_is_signed_again(hub):
    model = made_up("1", ["P1"])
    for onnx in (model.onnx, made_up("2", []).onnx):
        adoption.adopt(hub.db, hub.key, adoption.Outcome(1, 0, {FLEET: replace(model, onnx=onnx)}))
        assert verify(hub.release(), hub.public_key)[1].model == onnx


def test_a_restored_hub_learns_that_a_hold_has_ended_and_an_old_release_brings_none_back(hub):
    train(hub, fleet="1")
    hub.hold()
    train(hub, fleet="2")
    backup, on_hold = back_up(hub), hub.release()
    holds.release(hub.db, hub.key)
    ended = hub.release()
    restore(hub, backup)
    for seen in (ended, on_hold):
        recovery.catch_up(hub.db, hub.key, seen)
        release = verify(hub.release(), hub.public_key)[0]
        assert (release.held, release.version[0], release.number) == (False, "2", 5)


def test_a_learnt_hold_does_not_bring_back_a_model_from_before_a_withdrawal(hub):
    hub.ask("P1", Upload(1, packed(1)))
    backup = back_up(hub)
    tainted = train(hub, fleet="1")[FLEET]
    hub.hold()
    on_hold = hub.release()
    restore(hub, backup)
    withdrawal.withdraw(hub.db, hub.key, "P1")
    hub.work()
    recovery.catch_up(hub.db, hub.key, on_hold)
    assert (hub.work(), hub.status().held) == (None, True)
    assert tainted not in history.versions(hub.db)

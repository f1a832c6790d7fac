"""A model for each site, and what hold, rollback, export and withdrawal promise among several."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from glocal.methods import DEFAULT
from glocal.models.runtime import read_onnx
from glocal.signals.samples import FREEZE
from glocal.wire.messages import MAX_KEPT, MAX_SITES, Hello, Participation, Upload
from glocal.wire.vectors import pack_contribution
from glocal_edge.uplink.releases import RECALL_WAIT_S
from glocal_hub import adoption, history, holds, releases, sites, training, withdrawal
from glocal_hub.store import FLEET, standing
from tests.fleets import Fleet
from tests.protocol import Gateway, MemoryState, contribution, health, made_up, offline_hub, packed, talk

SITE_OF = {"N": "North", "S": "South", "W": "West", "X": None}


@pytest.fixture
def fleet(hub):
    """A gateway at each site and one at none. The hub has no model yet."""
    for name, site in SITE_OF.items():
        sites.assign(hub.db, name, site)
    gateways = {name: Gateway(hub, name, MemoryState()) for name in SITE_OF}
    talk(gateways)
    return gateways


def train(hub, number, problems=None, **contributors):
    """Made-up models 1a, 1b and 1c, for the fleet, North and South."""
    usual = {FLEET: "N S", "North": "N", "South": "S"} | contributors
    models = {
        site: made_up(f"{number}{letter}", usual[site].split())
        for site, letter in zip(usual, "abc", strict=True)
        if site not in (problems or {})
    }
    adoption.adopt(
        hub.db, hub.key, adoption.Outcome(standing(hub.db).revision or 1, 0, models, problems or {})
    )


def in_use(fleet):
    talk(fleet)
    return " ".join((gateway.state.newest or "-").rstrip("0") for gateway in fleet.values())


def test_each_site_gets_the_model_of_its_own_training_and_a_new_site_the_fleets(hub, fleet):
    fleet["N"].state.queued, fleet["S"].state.queued = packed(1), packed(2)
    talk(fleet)
    assert fleet["N"].conversation.receipt.training
    hub.work()
    for gateway in fleet.values():
        gateway.hear(hub.release())
    talk(fleet)
    fit = training.train_fleet({"N": contribution(1), "S": contribution(2)}, DEFAULT, SITE_OF)
    for name, gateway in fleet.items():
        assert list(gateway.state.models) == [fit.for_site(SITE_OF[name]).model.info.version]
        assert (gateway.state.told.site, gateway.state.told.has_site_model) == (SITE_OF[name], name in "NS")
        assert not gateway.conversation.receipt.training
    assert [gateway.awaits_model for gateway in hub.status().gateways] == [None] * 4
    assert hub.run("status").stdout.count("not its own: it was trained for the whole fleet") == 1

    for site, name in (("north", "N"), ("West", "W")):
        assert hub.run("export", "--site", site, "--out", hub.state / "m.onnx").exit_code == 0
        assert read_onnx(hub.state / "m.onnx").info.version == fleet[name].state.newest
    assert "It knows: North, South, West" in hub.run("export", "--site", "Nort", "--out", "m.onnx").stderr


def test_hold_rollback_and_release_move_the_right_sites(hub, fleet):
    for number in (1, 2):
        train(hub, number)
    for command, expected in (
        (["hold"], "2b 2c 2a 2a"),
        (["rollback"], "1b 1c 1a 1a"),
        (["rollback", "3c"], "1b 3c 1a 1a"),
        (["rollback", "2a"], "2b 2c 2a 2a"),
        (["rollback", "1a", "--site", "West"], "2b 2c 1a 2a"),
        (["rollback", "--site", "North"], "1b 2c 1a 2a"),
        (["release"], "3b 3c 3a 3a"),
    ):
        assert hub.run(*command).exit_code == 0
        train(hub, 3)
        assert in_use(fleet) == expected


def test_a_site_that_is_rolled_back_to_another_model_is_not_said_to_have_its_own(hub, fleet):
    train(hub, 1)
    assert hub.run("rollback", "1a", "--site", "North").exit_code == 0
    assert hub.run("rollback", "1c", "--site", "West").exit_code == 0
    assert in_use(fleet) == "1a 1c 1c 1a"
    status = hub.status()
    assert [site.trained_for for site in status.sites] == [None, "South", "South"]
    assert [model.site for model in status.models] == ["South", "North", None]
    assert not fleet["N"].state.told.has_site_model
    assert "trained for South" in hub.run("export", "--site", "West", "--out", hub.state / "m.onnx").stdout
    # Only the sites have anything staged.
    assert f"on, with {'1b':0<12}, {'1a':0<12} staged" in hub.run("status").stdout


def test_a_wearer_who_moves_gets_the_new_sites_model(hub, fleet):
    train(hub, 1)
    assert "now at North" in hub.run("assign", "S", "X", "--site", " north ").stdout
    assert hub.run("assign", "N", "--no-site").exit_code == 0
    assert in_use(fleet) == "1a 1b 1a 1b"


@pytest.mark.parametrize(("north_from", "expected"), [("N", "2b 3c 3a 3a"), ("N S", "3b 3c 3a 3a")])
def test_a_withdrawal_under_a_hold_replaces_just_the_models_it_shaped(hub, fleet, north_from, expected):
    train(hub, 2, North=north_from)
    hub.hold()
    del fleet["S"]
    fleet |= {"S2": Gateway(hub, "S2", MemoryState())}
    sites.assign(hub.db, "S2", "South")
    talk(fleet)
    fleet["N"].state.pin = fleet["N"].state.newest
    withdrawal.withdraw(hub.db, hub.key, "S")
    train(hub, 3, **{FLEET: "N S2", "South": "S2"})
    assert in_use({name: fleet[name] for name in ("N", "S2", "W", "X")}) == expected
    assert (bool(fleet["N"].state.pin), hub.status().held) == (north_from == "N", True)
    assert all(len(gateway.state.models) == 1 for gateway in fleet.values())
    assert "S" not in sites.by_gateway(hub.db)


def test_a_recall_waits_for_the_sites_new_model_but_not_for_ever(hub, fleet):
    train(hub, 1, North="N S")
    talk(fleet)
    withdrawal.withdraw(hub.db, hub.key, "S")
    train(hub, 2, **{FLEET: "N", "South": "N"})
    north = fleet["N"]
    north.hear(hub.release())
    assert north.state.newest.startswith("1b")
    north.speak(RECALL_WAIT_S)  # and the hub never answers
    assert north.state.models == {}
    assert in_use({"N": north}) == "2b"


def test_a_site_whose_new_model_has_a_fault_keeps_its_last_and_status_says_why(hub, fleet):
    train(hub, 1)
    train(hub, 2, problems={"South": "Its labels contradict each other."})
    assert in_use(fleet) == "2b 1c 2a 2a"
    assert "South: Its labels contradict" in hub.run("status").stdout


def test_a_fit_with_a_fault_is_not_released_and_groups_that_disagree_are_named(hub, monkeypatch):
    def judged(*arguments, usual=training.train_fleet):
        broken = replace(usual(*arguments).fleet, fault="it is broken")
        return SimpleNamespace(fleet=broken, by_site={}, suspects={}, groups=(("A",), ("B",)))

    monkeypatch.setattr(training, "train_fleet", judged)
    hub.ask("A", Upload(1, packed(1)))
    hub.ask("B", Upload(1, packed(2)))
    assert (
        hub.work(),
        hub.status().models,
    ) == (None, [])
    assert hub.status().problem == "The new model was not released: it is broken."
    assert "2 groups that disagree, and one model serves them badly: A; B." in hub.run("status").stdout
    sites.trust(hub.db, "B", True)
    hub.work()
    assert "It includes B, until `glocal-hub trust" in hub.status().problem


def test_a_wearer_who_is_left_out_is_told_and_the_operator_can_overrule_it(hub):
    honest = contribution(0)
    reversed_labels = replace(honest, label=(honest.label != FREEZE).astype(honest.label.dtype))
    wrong = Gateway(hub, "wrong", MemoryState(pack_contribution(reversed_labels, DEFAULT)))
    for seed in range(1, 7):
        hub.ask(f"P{seed}", Upload(1, packed(seed)))
    wrong.talk()
    for command, is_left_out in (
        (["status"], True),
        (["trust", "wrong"], False),
        (["trust", "wrong", "--off"], True),
    ):
        assert hub.run(*command).exit_code == 0
        assert ("wrong" not in history.contributors(hub.db, hub.work())) == is_left_out
        wrong.talk()
        assert bool(wrong.state.told.left_out) == is_left_out
        assert [each.kind for each in hub.status().attention] == ["left_out"] * is_left_out


def test_a_gateway_cannot_choose_its_own_site(hub, fleet):
    for claim in (Participation("North", voucher=bytes(8)), fleet["N"].state.told):
        assert hub.ask("stranger", Hello(health(), claim)).participation.site is None


def test_the_most_sites_still_keep_their_previous_models_within_a_releases_limit(hub):
    for number in range(22):
        models = {f"site {site}": made_up(f"{number:02}{site:02}1", ["P"]) for site in range(MAX_SITES)}
        adoption.adopt(hub.db, hub.key, adoption.Outcome(1, 0, models))
    assert MAX_KEPT - MAX_SITES < len(releases.current(hub.db, hub.key)[0].kept) <= MAX_KEPT
    holds.roll_back(hub.db, hub.key, None)
    assert {version[:2] for version in standing(hub.db).released.values()} == {"20"}


def test_enrolment_gives_the_site_with_the_bundle_or_neither(tmp_path):
    fleet = Fleet.init(tmp_path / "hub")
    fleet.enroll("A", "--site", "São Paulo")
    fleet.hub("enroll", "A", "--site", "Elsewhere", status=3)
    fleet.hub("enroll", "B", "--site", "x" * 41, "--out", fleet.bundle_path("B"), status=3)
    assert not fleet.bundle_path("B").exists()
    for number in range(1, MAX_SITES):
        fleet.hub("assign", f"P{number}", "--site", number)
    assert f"up to {MAX_SITES} sites" in fleet.hub("assign", "B", "--site", "one more", status=3)
    with offline_hub(fleet.state) as hub:
        assert hub.ask("A", Hello(health())).participation.site == "São Paulo"

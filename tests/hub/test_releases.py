import re
from dataclasses import replace

import pytest

from glocal.errors import GlocalError, InputError, StateError
from glocal.methods import DEFAULT, PAPER
from glocal.methods.fleet import train_fleet
from glocal.wire.messages import Health, Hello, Upload, encode
from glocal.wire.signing import SIGNING_KEY, ensure_signing_key, verify
from glocal.wire.vectors import pack_contribution
from glocal_hub import adoption, history, holds, intake, lineups
from glocal_hub.adoption import Outcome
from glocal_hub.intake import Addressed
from glocal_hub.store import FLEET, use_method
from glocal_hub.trainer import Schedule
from glocal_hub.training import check, retrain
from tests.protocol import contribution, holds_part_of, made_up, offline_hub, packed, stored_bytes


def adopt(hub, number, suspects=None):
    """A made-up model, for what does not depend on its content."""
    model = made_up(f"{number:012x}", ["P1"])
    adoption.adopt(hub.db, hub.key, Outcome(1, 0.0, {FLEET: model}, suspects=suspects or {}))
    return model.version


def test_a_rollback_is_a_new_release_and_holds(hub):
    first, second = adopt(hub, 1), adopt(hub, 2)
    before = verify(hub.release(), hub.public_key)[0]
    holds.roll_back(hub.db, hub.key, None)
    after = verify(hub.release(), hub.public_key)[0]
    assert (before.version, after.version, after.number) == (second, first, before.number + 1)
    third = adopt(hub, 3)
    assert (hub.status().model, hub.status().staged) == (first, third)
    holds.release(hub.db, hub.key)
    assert (hub.status().model, hub.status().staged) == (third, None)


def test_history_is_bounded_but_keeps_the_held_and_the_pinned(hub):
    pinned = adopt(hub, 0)
    hub.ask("P1", Hello(Health("1.0", (), 1, pinned, pinned=True)))
    held = [adopt(hub, number) for number in range(1, 80)][-1]
    hub.hold()
    for number in range(80, 160):
        adopt(hub, number)
    kept = history.versions(hub.db)
    assert len(kept) == lineups.KEEP_RELEASED + lineups.KEEP_STAGED + 1
    assert {pinned, held} <= set(kept)


def test_a_model_that_has_learnt_nothing_is_not_released(hub):
    hub.ask("P1", Upload(1, packed(1)))
    good = retrain(hub.db).models[FLEET]
    with pytest.raises(GlocalError, match="not released"):
        check(good.onnx, [replace(contribution(1), label=1 - contribution(1).label)])
    hub.work()

    half = contribution(1)[: DEFAULT.max_vectors // 6]
    contradictory = type(half).concatenate([half, replace(half, label=1 - half.label)])
    assert hub.ask("P1", Upload(2, pack_contribution(contradictory, DEFAULT))).refusal is None
    assert hub.work() == good.version
    assert "not released" in hub.status().problem


def test_a_change_of_method_trains_on_the_new_features_only(tmp_path):
    with offline_hub(tmp_path) as hub:
        hub.ask("old", Upload(1, packed(1)))
        old = hub.work()
    with offline_hub(tmp_path, PAPER) as hub:
        hub.ask("new", Upload(1, packed(2, PAPER)))
        assert history.contributors(hub.db, hub.work()) == ["new"]
        with pytest.raises(InputError, match="Choose a later model"):
            holds.roll_back(hub.db, hub.key, old)
        use_method(hub.db, DEFAULT)
        assert hub.work() == old


@pytest.mark.parametrize("method", [DEFAULT, PAPER])
def test_the_hub_gives_the_model_that_training_in_one_process_gives(tmp_path, method):
    pool = {f"P{seed}": contribution(seed, method) for seed in range(5)}
    with offline_hub(tmp_path, method) as hub:
        for name in reversed(pool):
            hub.ask(name, Upload(1, pack_contribution(pool[name], method)))
        assert hub.work() == train_fleet(pool, method).fleet.model.info.version


def test_a_damaged_upload_is_named_and_the_rest_still_train(hub):
    for seed in (1, 2):
        hub.ask(f"P{seed}", Upload(1, packed(seed)))
    hub.db.rows("UPDATE uploads SET contribution = substr(contribution, 1, 500) WHERE name = 'P2'")
    assert history.contributors(hub.db, hub.work()) == ["P1"]
    assert list(hub.status().suspects) == ["P2"]


def test_a_full_disk_acknowledges_nothing(hub):
    messages = [Addressed(f"P{index}", encode(Upload(1, packed(1)))) for index in range(20)]
    hub.db.rows(f"PRAGMA max_page_count = {hub.db.value('PRAGMA page_count') + 5}")
    with pytest.raises(StateError, match="space"):
        hub.intake.answer(messages)
    assert hub.status().gateways == []
    hub.db.rows("PRAGMA max_page_count = 100000")
    assert len(hub.intake.answer(messages)) == 20


def test_a_full_hub_refuses_new_names_and_serves_the_old(hub, monkeypatch):
    monkeypatch.setattr(intake, "MAX_GATEWAYS", 2)
    refusals = [hub.ask(name, Upload(1, packed(1))).refusal for name in ("P1", "P2", "P3", "P1")]
    assert [bool(refusal) for refusal in refusals] == [False, False, True, False]


def test_retraining_waits_for_a_pause_but_not_for_ever_and_rests_between_runs():
    def first_due(schedule, start_s, revision_at):
        return next(t for t in range(start_s, 1000) if schedule.is_due(revision_at(t), t))

    schedule = Schedule(min_interval_s=10, max_wait_s=30)
    assert first_due(schedule, 0, lambda t: min(t, 4)) == 5
    schedule.finished(6)
    assert first_due(schedule, 7, lambda t: 5) == 16
    schedule.finished(17)
    assert first_due(schedule, 20, lambda t: t) == 50


def test_status_names_a_suspect_until_it_is_cleared(hub):
    hub.ask("P2", Upload(1, packed(1)))
    adopt(hub, 1, {"P2": "flipped labels\x1b[2J"})
    assert re.search(r"P2: left out, since .* flipped labels\\x1b\[2J", hub.run("status").stdout)
    adopt(hub, 2)
    assert hub.status().suspects == {}


def test_forget_needs_no_running_hub(hub):
    for seed in (1, 2):
        hub.ask(f"P{seed}", Upload(1, packed(seed)))
    hub.work()
    for _ in range(2):
        done = hub.run("forget", "P2")
        assert (done.exit_code, "not running" in done.stdout) == (0, True)
    assert not holds_part_of(stored_bytes(hub.state), packed(2))
    assert [history.contributors(hub.db, version) for version in history.versions(hub.db)] == [["P1"]]


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        (["forget", "unknown"], "lists the names"),
        (["forget", "../P1"], "cannot name a gateway"),
        (["rollback"], "no earlier release"),
        (["rollback", ""], "lists the versions"),
        (["rollback", "%"], "lists the versions"),
        (["run", "--broker", "mqtt://127.0.0.1:1", "--port", 0], "embedded broker"),
        (["run", "--min-interval", "nan"], "--min-interval"),
    ],
)
def test_a_mistake_gives_one_message_and_changes_nothing(hub, arguments, remedy):
    adopt(hub, 1)
    before = hub.release()
    done = hub.run(*arguments)
    assert isinstance(done.exception, SystemExit)
    assert remedy in done.stderr
    assert (hub.release(), hub.status().held) == (before, False)


def test_export_never_writes_over_another_kind_of_file(hub):
    assert "released no model" in hub.run("export", "--out", hub.state / "model.onnx").stderr
    adopt(hub, 1)
    key = (hub.state / SIGNING_KEY).read_bytes()
    assert hub.run("export", "--out", hub.state / SIGNING_KEY).exit_code == InputError.exit_code
    assert (hub.state / SIGNING_KEY).read_bytes() == key


def test_a_lost_signing_key_is_not_silently_replaced(hub):
    assert (hub.state / SIGNING_KEY).stat().st_mode & 0o077 == 0
    (hub.state / SIGNING_KEY).unlink()
    with pytest.raises(StateError, match="backup"):
        ensure_signing_key(hub.state)

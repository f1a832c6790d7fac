"""What earlier releases wrote must still be read. tests/fixtures/make_hub.py made these files."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from click.testing import CliRunner
from sklearn.metrics import roc_auc_score

from glocal.errors import InputError, StateError
from glocal.features.stream import labelled_windows
from glocal.methods import DEFAULT
from glocal.models.runtime import read_onnx
from glocal.wire.messages import Hello, OlderFormatError, Upload, Withdraw, decode_request, digest, encode
from glocal.wire.signing import sign, verify, without_model
from glocal.wire.vectors import unpack_contribution
from glocal_hub import history, holds
from glocal_hub.cli import main
from glocal_hub.store import FORMAT, open_store
from glocal_sim.synthetic import synthetic_wearer
from tests.fixtures.make_hub import FIXTURES, HEALTH, KEY, NONCE, write_key
from tests.protocol import Gateway, MemoryState, health, offline_hub


def message(name, version):
    return (FIXTURES / f"messages-{version}" / f"{name}.bin").read_bytes()


def copy_of(version, folder):
    state = shutil.copytree(FIXTURES / f"hub-{version}", folder / "hub")
    write_key(state)
    return state


def query(state, statement):
    with closing(sqlite3.connect(state / "hub.db")) as db, db:
        return db.execute(statement).fetchall()


def test_requests_keep_their_meaning_and_their_bytes():
    assert decode_request(message("hello", 2)) == Hello(HEALTH, nonce=NONCE)
    assert decode_request(message("withdraw", 2)) == Withdraw(nonce=NONCE)
    for name in ("hello", "upload", "withdraw", "resync", "resupply"):
        assert encode(decode_request(message(name, 2))) == message(name, 2)


def test_the_hubs_messages_keep_their_meaning_and_their_bytes():
    said = {name: verify(message(name, 2), KEY.public_key()) for name in ("receipt", "release", "attachment")}
    receipt, release, attachment = (statement for statement, _ in said.values())
    assert (receipt.gateway, receipt.answers, receipt.sequence) == ("P1", digest(message("upload", 2)), 1)
    assert receipt.upload == digest(decode_request(message("upload", 2)).contribution)
    assert (receipt.participation.site, receipt.training) == ("North", True)
    assert (release.number, release.held, len(release.tombstones)) == (4, True, 1)
    assert release.model_for("North").sha256 == attachment.model_sha256
    for name, (statement, signed) in said.items():
        assert sign(statement, KEY, signed.model) == message(name, 2)


def test_what_either_side_stored_in_format_1_still_counts():
    vectors = unpack_contribution(decode_request(message("upload", 1)).contribution, DEFAULT)
    assert (vectors.sensors, bool(vectors.working.all())) == (("ankle", "thigh", "trunk"), True)
    release, signed = verify(message("release", 1), KEY.public_key())
    assert (release.number, len(release.kept), len(release.tombstones), release.held) == (3, 2, 1, False)
    assert signed.model == (FIXTURES / "model-1" / "model.onnx").read_bytes()


def test_a_conversation_in_another_format_is_refused_with_the_remedy():
    with pytest.raises(InputError, match="format 3"):
        decode_request(b"GL\x03" + message("hello", 2)[3:])
    with pytest.raises(OlderFormatError, match="hub, and then on each gateway"):
        decode_request(message("hello", 1))
    with pytest.raises(OlderFormatError):
        verify(message("receipt", 1), KEY.public_key())


KEPT_BY_MIGRATION = [
    "SELECT method, feature_set, trained, retrain_s, held, number, published, release_digest FROM hub",
    """SELECT id, name, contact_utc, pin, refusal, suspect, sequence, upload, upload_bytes, vectors,
    freeze_vectors FROM gateways""",
    "SELECT * FROM uploads",
    """SELECT id, version, feature_set, trained_utc, validation_auc, last_release, contributor_count, onnx,
    contributors FROM models""",
    "SELECT * FROM tombstones",
]


def contents(state):
    return [query(state, statement) for statement in KEPT_BY_MIGRATION]


def layout(state):
    tables = query(state, "SELECT name FROM sqlite_master WHERE type = 'table'")
    return {
        table: (
            {column[1:] for column in query(state, f"PRAGMA table_info({table})")},
            query(state, f"PRAGMA foreign_key_list({table})"),
            len(query(state, f"PRAGMA index_list({table})")),
        )
        for (table,) in tables
    }


def test_migration_keeps_all_that_the_folder_held(tmp_path):
    state = copy_of(1, tmp_path)
    before, [(released, staged)] = contents(state), query(state, "SELECT version, newest FROM hub")
    status = json.loads(CliRunner().invoke(main, ["status", "--json", "--state", str(state)]).stdout)
    assert (query(state, "PRAGMA user_version"), contents(state)) == ([(FORMAT,)], before)
    assert all(before)
    assert (status["model"], status["staged"], status["held"]) == (released, staged, True)
    reported = [status["gateways"][0][key] for key in ("software", "sensors", "disk_free_mb", "problem")]
    assert reported == ["1.0.0", ["ankle", "trunk"], 4096, "A synthetic problem."]
    with open_store(tmp_path / "new", create=True):
        assert layout(state) == layout(tmp_path / "new")


KILLED_AT_EACH_STATEMENT = """
import itertools, os, shutil, signal, sqlite3, sys
from pathlib import Path
from glocal_hub import migration, store

connect = sqlite3.connect
for fatal in itertools.count():
    state = shutil.copytree(sys.argv[1], Path(sys.argv[2]) / str(fatal))
    if not os.fork():
        count = itertools.count()

        def traced(*arguments, **options):
            connection = connect(*arguments, **options)
            connection.execute("PRAGMA cache_size = 1")  # so that unfinished work reaches the disk
            connection.set_trace_callback(lambda _: next(count) == fatal and signal.raise_signal(9))
            return connection

        sqlite3.connect = traced
        with store.open_store(state):
            os._exit(0)
    if not (status := os.wait()[1]):
        break
    print(status)
"""


def test_migration_survives_a_kill_before_any_of_its_statements(tmp_path):
    old = copy_of(1, tmp_path)
    before, old_layout = contents(old), layout(old)
    command = [sys.executable, "-c", KILLED_AT_EACH_STATEMENT, old, tmp_path / "killed"]
    statuses = subprocess.run(command, capture_output=True, check=True).stdout.split()
    assert len(statuses) > 25
    assert {os.WTERMSIG(int(status)) for status in statuses} == {signal.SIGKILL}
    for state in (tmp_path / "killed").iterdir():
        assert query(state, "PRAGMA user_version") == [(FORMAT,)] or layout(state) == old_layout
        with open_store(state) as db:
            assert all(history.sound_onnx(db, version) for version in history.versions(db))
        assert contents(state) == before


def test_a_held_hub_of_format_1_keeps_its_model_and_advises_retraining(tmp_path):
    old_release, signed = verify(message("release", 1), KEY.public_key())
    outbox = decode_request(message("upload", 1)).contribution
    with offline_hub(copy_of(1, tmp_path)) as hub:
        assert hub.work() == old_release.version
        assert "was trained by release 0.1.0" in hub.run("status").stdout
        assert hub.ask("P2", Upload(1, outbox)).withdrawn

        stored = MemoryState(outbox, last_notice=without_model(signed))
        stored.models, stored.newest = {old_release.version: signed.model}, old_release.version
        assert Upload not in map(type, Gateway(hub, "P1", stored).talk())
        assert (stored.is_delivered(), stored.hub_model()) == (True, signed.model)
        assert verify(stored.last_notice, hub.public_key)[0].held

        holds.release(hub.db, hub.key)
        [released] = [model for model in hub.status().models if model.stage == "released"]
        assert (released.format, history.contributors(hub.db, released.version)) == (2, ["P1", "P3"])
        assert hub.status().advice == []
        hub.ask("P1", Hello(health(model=old_release.version, pinned=True)))
        assert "0.1.0 trained: P1." in hub.status().advice[0]


def test_a_hub_of_format_1_that_is_not_held_retrains(tmp_path):
    state = copy_of(1, tmp_path)
    query(state, "UPDATE hub SET held = 0")
    with offline_hub(state) as hub:
        before = history.versions(hub.db)
        assert (version := hub.work()) not in (None, *before)
        assert f"gets {version} once it is upgraded" in hub.run("status").stdout


def test_an_old_gateway_is_named_for_an_upgrade_and_can_still_withdraw(tmp_path):
    with offline_hub(tmp_path) as hub:
        assert "Upgrade" in hub.ask("P1", message("hello", 1)).refusal
        assert [(each.gateway, each.kind) for each in hub.status().attention] == [("P1", "old_software")]
        hub.ask("P1", Hello(HEALTH))
        assert "old_software" not in [each.kind for each in hub.status().attention]
        hub.ask("P1", message("withdraw", 1))
        assert hub.status().withdrawn == ["P1"]


def test_a_hub_with_only_its_key_learns_the_withdrawals_in_a_notice_of_format_1(tmp_path):
    write_key(tmp_path)
    with offline_hub(tmp_path) as hub:
        notice = decode_request(message("resync", 1)).notice
        Gateway(hub, "P1", MemoryState(last_notice=notice)).talk()
        hub.work()
        assert (hub.ask("P2", Hello(HEALTH)).withdrawn, hub.status().release) == (True, 4)


def test_a_hub_of_format_2_carries_on(tmp_path):
    with offline_hub(copy_of(2, tmp_path)) as hub:
        status = hub.status()
        assert (status.held, status.withdrawn, status.gateways[0].sensors) == (True, ["P2"], ("trunk",))
        assert [(site.name, site.trained_for) for site in status.sites] == [
            ("North", "North"),
            ("South", None),
        ]
        assert [gateway.trusted for gateway in status.gateways] == [False, True]
        assert not any(model.damaged for model in status.models)


def test_a_model_of_format_1_still_detects():
    model = read_onnx(FIXTURES / "model-1" / "model.onnx")
    windows = labelled_windows([synthetic_wearer(1, minutes=5)], model.method)
    assert roc_auc_score(windows.label, model.score(windows)) > 0.9


@pytest.mark.parametrize("command", [["run", "--port", "0", "--page", "off"], ["status"], ["forget", "P1"]])
def test_a_newer_hub_is_refused_and_left_untouched(tmp_path, command):
    state = copy_of(2, tmp_path)
    query(state, f"PRAGMA user_version = {FORMAT + 1}")
    before = {path.name: path.read_bytes() for path in state.iterdir()}
    done = CliRunner().invoke(main, [*command, "--state", str(state)])
    assert (done.exit_code, "Upgrade Glocal" in done.stderr) == (StateError.exit_code, True)
    assert {path.name: path.read_bytes() for path in state.iterdir()} == before

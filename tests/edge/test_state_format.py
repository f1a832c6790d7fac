"""State folders written by other releases."""

import gzip
import hashlib
import io
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from msgspec import structs

from glocal.programs.folders import service_lock
from glocal.signals.samples import Samples
from glocal_edge.store.decisions import read_trace
from glocal_edge.store.folder import open_store
from glocal_edge.store.models import read_model, write_model
from glocal_edge.store.recordings import read_samples
from glocal_sim.processes import glocal_command
from tests.gateways import Gateway, flip, unlabelled, wearer

FIXTURES = Path(__file__).parents[1] / "fixtures"
PINNED = FIXTURES / "gateway-1-pinned"
"""Release 0.1.0 learnt visit.csv, was pinned at sensitivity 2, got a newer model, and printed cues.csv."""


def copy_of(name, tmp_path):
    (tmp_path / "state").mkdir(0o700)
    shutil.copyfile(FIXTURES / name / "gateway.db", tmp_path / "state" / "gateway.db")
    return Gateway(tmp_path / "state")


@pytest.fixture
def gateway(tmp_path):
    return copy_of("gateway-1", tmp_path)


@pytest.fixture
def pinned(tmp_path):
    (tmp_path / "visit.csv").write_bytes(gzip.decompress((PINNED / "visit.csv.gz").read_bytes()))
    return copy_of(PINNED.name, tmp_path)


def query(state, statement, *values):
    """Past our own code, which would migrate."""
    with closing(sqlite3.connect(state / "gateway.db", isolation_level=None)) as connection:
        return connection.execute(statement, values).fetchall()


def content(state):
    tables = query(state, "SELECT name FROM sqlite_master WHERE type = 'table'")
    rows = {table: query(state, f"SELECT * FROM {table}") for (table,) in tables}
    return rows | {"format": query(state, "PRAGMA user_version")[0][0]}


def digest(*columns):
    return hashlib.sha256(b"".join(column.tobytes() for column in columns)).hexdigest()[:16]


def assert_same_cues(printed):
    found, expected = (
        np.genfromtxt(io.StringIO(text), delimiter=",", skip_header=1)
        for text in (printed, (PINNED / "cues.csv").read_text())
    )
    np.testing.assert_array_equal(found[:, 2], expected[:, 2])
    np.testing.assert_allclose(found, expected, atol=2e-3)


@pytest.mark.parametrize("name", ["gateway-1", "gateway-2"])
def test_a_folder_of_each_format_opens_whole(name, tmp_path):
    gateway = copy_of(name, tmp_path)
    status = gateway.status()
    assert [(each["live"], each["stored_s"], each["labelled_s"]) for each in status["recordings"]] == [
        (False, 60, 60),
        (True, 60, 0),
    ]
    assert status["model"]["kind"] == "global"
    assert status["upload"]["pending"]
    assert [mark["time_s"] for mark in status["marks"]] == [12.5]
    assert len(gateway.json("episodes")) == status["episodes"] > 0
    assert gateway.json("doctor")["checks"][1]["detail"].startswith("Sound")
    with gateway.open() as db:
        assert len(read_trace(db, 2)) == 120


def test_the_migration_keeps_every_row(gateway):
    before, models = content(gateway.state), "SELECT role, kind, data FROM models WHERE role != 'spare'"
    models_before, corrections = (
        query(gateway.state, each) for each in (models, "SELECT correction FROM models")
    )
    gateway.status()
    after = content(gateway.state)
    assert (before["format"], after["format"]) == (1, 2)
    for table in ("recordings", "blocks", "marks", "traces", "episodes"):
        assert after[table] == before[table] != []
    assert [row[:-1] for row in after["labels"]] == before["labels"] != []
    assert after["exchange"] == [(*before["exchange"][0], None)]
    assert after["wearer"] == [(*before["wearer"][0][:-1], None, None)]
    assert sorted(query(gateway.state, models)) == sorted(models_before)
    assert set(query(gateway.state, "SELECT correction FROM models")) == set(corrections)


def test_the_samples_and_decisions_are_those_that_the_first_release_read(gateway):
    with gateway.open() as db:
        recordings = [Samples.concatenate(read_samples(db, number)) for number in (1, 2)]
        trace = read_trace(db, 2)
    assert {table.sensors for table in (*recordings, trace)} == {("ankle",)}
    found = [digest(each.time_s, each.accel_g, each.label) for each in recordings]
    assert found == ["0114424bb241d469", "f7b7784012d4976e"]
    columns = (trace.time_s, trace.score, trace.detected, trace.sounded, trace.working, trace.movement_mg)
    assert digest(*columns) == "35e0b0905c68da9c"


def test_a_migrated_folder_has_the_tables_of_a_new_one(gateway, tmp_path):
    def layout(state):
        with open_store(state, create=True) as db:
            rows = db.rows("SELECT name, sql FROM sqlite_master WHERE sql NOTNULL")
        return {name: "".join(statement.split()) for name, statement in rows}

    assert layout(gateway.state) == layout(tmp_path / "new")


KILLER = """
import itertools, os, resource, shutil, signal, sys
from pathlib import Path
import onnxruntime
from glocal.programs.database import Database
from glocal_edge.store.folder import open_store

def at_statement(number):
    execute, count = Database._execute, itertools.count()
    def counted(*arguments):
        if next(count) == number:
            os.kill(os.getpid(), signal.SIGKILL)
        return execute(*arguments)
    Database._execute = counted

def within_a_write(number):
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_001 * number,) * 2)

source = Path(sys.argv[1])
for kill in (at_statement, within_a_write):
    for number in itertools.count():
        folder = shutil.copytree(source, source.with_name(f"{kill.__name__}-{number}"))
        if not os.fork():
            kill(number)
            with open_store(folder):
                os._exit(0)
        if not os.WIFSIGNALED(os.wait()[1]):
            break
"""


def test_a_migration_that_is_killed_at_any_point_is_whole_or_undone(gateway, tmp_path):
    subprocess.run([sys.executable, "-c", KILLER, gateway.state], check=True)
    before = content(gateway.state)
    gateway.status()
    after, formats = content(gateway.state), []
    for killed in [*tmp_path.glob("at_statement-*"), *tmp_path.glob("within_a_write-*")]:
        formats.append((left := content(killed))["format"])
        assert left in (before, after)
        with open_store(killed):
            assert content(killed) == after
    assert formats.count(1) > 30
    assert formats.count(2) > 2


def test_a_pinned_wearer_gets_the_same_cues_through_the_upgrade_and_its_training(pinned, tmp_path):
    assert_same_cues(pinned("detect", tmp_path / "visit.csv").stdout)
    before = pinned.status()
    pinned.run_through(wearer(3, 1)[:0])
    after = pinned.status()
    assert (before["untrained"], after["untrained"]) == (True, False)
    assert after["upload"]["digest"] != before["upload"]["digest"]
    assert_same_cues(pinned("detect", tmp_path / "visit.csv").stdout)
    assert after["model"]["outdated"]
    assert "needs retraining" in pinned("status").stdout


def test_a_model_that_the_hub_holds_gives_the_same_cues_too(pinned, tmp_path):
    query(pinned.state, "UPDATE wearer SET pinned = 0")
    query(
        pinned.state,
        "REPLACE INTO models SELECT 'global', kind, version, NULL, data FROM models WHERE role = 'active'",
    )
    pinned.run_through(wearer(3, 1)[:0], "--sensitivity", 2)
    assert not pinned.status()["untrained"]
    assert_same_cues(pinned("detect", tmp_path / "visit.csv").stdout)


def test_a_file_that_the_first_release_learnt_is_recognised(pinned, tmp_path):
    learnt = pinned.json("learn", tmp_path / "visit.csv")
    assert learnt["recordings"][0]["replaced"]
    assert learnt["labelled_s"] == pytest.approx(120)


def test_a_local_model_that_was_damaged_before_the_upgrade_is_not_taken_over(gateway):
    flip(gateway.state, "models", "role = 'local'")
    assert [damage["part"] for damage in gateway.status()["damage"]] == ["models"]
    with gateway.open() as db:
        assert read_model(db, "local") is None


def test_beside_a_service_of_the_first_release_the_folder_is_read_and_not_migrated(gateway):
    def run(*arguments):
        command = glocal_command("edge", *arguments, "--state", gateway.state)
        return subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)

    before = content(gateway.state)
    with service_lock(gateway.state), closing(sqlite3.connect(gateway.state / "gateway.db")) as service:
        service.execute("SELECT * FROM wearer").fetchall()
        assert "synthetic" in run("status").stdout
        assert "Restart that service" in run("pin").stderr
        assert "Stop the service" in run("forget").stderr
    assert content(gateway.state) == before


def test_on_a_read_only_disk_an_old_folder_gives_the_same_cues(pinned, tmp_path):
    assert_same_cues(pinned.read_only("detect", tmp_path / "visit.csv").stdout)
    assert "read-only" in pinned.read_only("status").stdout
    assert content(pinned.state)["format"] == 1


def test_after_a_change_of_features_the_service_retrains_from_the_samples(tmp_path):
    gateway = Gateway(tmp_path / "state")
    before = gateway.learn(wearer(3, 5))
    with gateway.open() as db:
        db.rows("UPDATE wearer SET trained_features = 'retired'")
        db.rows("UPDATE exchange SET outbox = x'00'")
        model = read_model(db, "local")
        retired = replace(model, info=structs.replace(model.info, feature_set="retired"), data=b"retired")
        for role in ("local", "active"):
            write_model(db, role, retired)
    assert gateway.status()["untrained"]

    with gateway.serving() as service:
        service.wait(lambda beat: beat.model, "a model")
        service.send(unlabelled(wearer(3, 1)))
        assert service.decisions()[-1]["score"] is not None
    after = gateway.status()
    assert [after[key] for key in ("model", "upload", "labelled_s")] == [
        before[key] for key in ("model", "upload", "labelled_s")
    ]


def test_a_newer_format_is_refused_and_left_untouched(gateway):
    query(gateway.state, "PRAGMA user_version = 3")
    before = (gateway.state / "gateway.db").read_bytes()
    assert "Upgrade" in gateway("forget", status=5).stderr
    assert "Upgrade" in gateway.run_through(wearer(3, 1)[:1], status=5)[1]
    assert (gateway.state / "gateway.db").read_bytes() == before

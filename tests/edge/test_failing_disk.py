"""Flipped bits, a read-only disk and a full one."""

import json
import os
import subprocess
import sys
import zlib
from dataclasses import replace

import numpy as np
import pytest

from glocal.signals.samples import UNKNOWN
from glocal.wire.lines import encode
from glocal_edge.store.blocks import Block, pack, rounded_to_mg, unpack
from glocal_edge.store.decisions import read_trace
from glocal_edge.store.labels import read_intervals
from glocal_edge.store.models import read_model
from tests.gateways import Gateway, flip, global_model, saved, unlabelled, wearer, with_own_mounts
from tests.protocol import holds_part_of, stored_bytes


@pytest.fixture
def gateway(tmp_path):
    return Gateway(tmp_path / "state")


@pytest.fixture
def visit(tmp_path):
    return saved(tmp_path / "later.csv", wearer(4, 1))


def finding(gateway, name, status):
    (check,) = (check for check in gateway.json("doctor", status=status)["checks"] if check["name"] == name)
    return f"{check['verdict']}: {check['detail']}"


def test_every_flipped_bit_of_a_block_is_noticed():
    block = pack(rounded_to_mg(wearer(1, 1)[:8]))
    flipped = [
        replace(block, data=(int.from_bytes(block.data) ^ 1 << bit).to_bytes(len(block.data)))
        for bit in range(8 * len(block.data))
    ]
    for damaged in [*flipped, Block(block.start_s + 64, block.end_s + 64, block.data)]:
        with pytest.raises((ValueError, zlib.error)):
            unpack(damaged)


def test_a_damaged_minute_is_set_aside_and_the_rest_is_learnt_from(gateway):
    gateway.learn(wearer(3, 5))
    flip(gateway.state, "blocks", "start_s = 60")
    version, model = global_model(1, 2)
    gateway.receive(version, model)
    _, log = gateway.run_through(wearer(3, 1)[:0])
    assert log.count("samples of recording 1 from 60 to 120 s") == 1
    assert gateway.status()["model"]["version"] == version
    assert "from 60 to 120 s" in gateway("status").stdout
    assert gateway.learn(wearer(4, 1), name="second")["upload"]
    assert finding(gateway, "state", status=1).startswith("failed: Damaged and set aside")

    gateway.learn(wearer(3, 5))
    assert finding(gateway, "state", status=0).startswith("ok: Sound")


@pytest.mark.parametrize(
    "change", ["label = 0", "start_s = start_s + 0.25", "end_s = 1e300", "end_s = x'00'", "recording = 3"]
)
def test_a_damaged_freeze_becomes_unknown_time_and_is_reported(gateway, change):
    samples = wearer(3, 2)
    gateway.learn(samples)
    with gateway.open() as db:
        start_s, end_s = db.rows("SELECT start_s, end_s FROM labels WHERE label = 1")[0]
        db.rows("PRAGMA foreign_keys = OFF")
        db.rows(f"UPDATE labels SET {change} WHERE start_s = ?", start_s)
        expected = np.where((samples.time_s >= start_s) & (samples.time_s < end_s), UNKNOWN, samples.label)
        np.testing.assert_array_equal(read_intervals(db, 1).label_at(samples.time_s), expected)
    assert gateway.status()["labelled_s"] == pytest.approx(120 - (end_s - start_s))
    assert "some labels of" in finding(gateway, "state", status=1)


def test_doctor_finds_damage_in_unlabelled_samples_and_in_decisions(gateway, tmp_path):
    gateway.receive(*global_model(1, 2))
    gateway.run_through(unlabelled(wearer(3, 3)))
    flip(gateway.state, "blocks", "rowid = 1")
    flip(gateway.state, "traces", "rowid = 2")
    for detail in (gateway.read_only("doctor", status=1).stdout, finding(gateway, "state", status=1)):
        assert "the samples of recording 1 from 0" in detail
        assert "the decisions of recording 1" in detail
    with gateway.open() as db:
        assert 100 < len(read_trace(db, 1)) < 360
    gateway("report", "--out", tmp_path / "report.csv")


@pytest.mark.parametrize("column", ["data", "correction"])
@pytest.mark.parametrize("role", ["active", "spare", "global"])
def test_a_pinned_wearer_keeps_the_same_cues_through_a_flipped_bit(gateway, visit, role, column):
    gateway.receive(*global_model(1, 2))
    gateway.learn(wearer(3, 2))
    gateway("pin")
    before = gateway("detect", visit).stdout
    flip(gateway.state, "models", f"role = '{role}'", column)
    assert gateway("detect", visit).stdout == before
    assert gateway.status()["model"]["pinned"]
    assert finding(gateway, "model", status=0).startswith("warning: A stored model was damaged")


def test_with_every_copy_of_the_hubs_model_damaged_the_wearers_own_detects(gateway):
    own = gateway.learn(wearer(3, 5))["model"]["version"]
    gateway.receive(*global_model(1, 2))
    gateway("pin", "--off")
    assert gateway.json("pin")["model"]["kind"] == "global"
    flip(gateway.state, "models", "kind = 'global'")
    assert json.loads(gateway.read_only("status", "--json").stdout)["model"]["version"] == own
    decisions, log = gateway.run_through(unlabelled(wearer(3, 1)))
    assert decisions[-1]["score"] is not None
    assert "the pin has ended" in log
    assert gateway.status()["model"]["version"] == own


def test_a_damaged_local_model_is_trained_again(gateway):
    own = gateway.learn(wearer(3, 5))["model"]["version"]
    flip(gateway.state, "models", "kind = 'local'")
    assert gateway.status()["model"] is None
    gateway.run_through(wearer(3, 1)[:0])
    assert gateway.status()["model"]["version"] == own


def spoil(gateway, found, replacement):
    path = gateway.state / "gateway.db"
    path.write_bytes(path.read_bytes().replace(found, replacement))
    assert "backup" in gateway("status", status=5).stderr


SCHEMA_FLIP = (b"CREATE TABLE marks", b"CREATE TABLD marks")
COLUMN_FLIP = (b"correction BLOB", b"correctioo BLOB")
SETTING_FLIP = (b"default\x07\xd0", b"default\x87\xd0")  # a cap of 2000 MB turns negative
HEADER_FLIP = (b"SQLite format 3", b"SQLite format 7")


def test_a_pinned_wearer_keeps_the_same_cues_when_sqlite_refuses_the_file(gateway, visit):
    gateway.learn(wearer(3, 5))
    gateway("pin", "--sensitivity", 2)
    expected = [row.endswith(",1") for row in gateway("detect", visit).stdout.splitlines()[1:]]
    spoil(gateway, *COLUMN_FLIP)
    before = (gateway.state / "gateway.db").read_bytes()
    decisions, log = gateway.run_through(unlabelled(wearer(4, 1)), status=5)
    assert [row["cue"] for row in decisions] == expected
    assert any(expected)
    assert "Cannot record" in log
    assert (gateway.state / "gateway.db").read_bytes() == before


def test_a_model_file_detects_when_nothing_can_be_read(gateway, tmp_path):
    gateway.receive(*global_model(1, 2))
    (tmp_path / "model.onnx").write_bytes(global_model(1, 2)[1])
    spoil(gateway, *HEADER_FLIP)
    assert "run --model FILE" in gateway.run_through(wearer(3, 1)[:0], status=5)[1]
    decisions, _ = gateway.run_through(wearer(4, 1), "--model", tmp_path / "model.onnx", status=5)
    assert any(row["cue"] for row in decisions)


@pytest.mark.parametrize(
    ("damage", "name"), [(SCHEMA_FLIP, "P01"), (SETTING_FLIP, "P01"), (HEADER_FLIP, None)]
)
def test_a_folder_that_sqlite_refuses_is_erased(gateway, damage, name):
    gateway.receive(*global_model(1, 2))
    with gateway.open() as db:
        db.rows("UPDATE exchange SET name = 'P01'")
        db.rows("INSERT INTO recordings (name) VALUES ('p0451_visit')")
    spoil(gateway, *damage)
    assert ("not been told yet" if name else "glocal-hub forget NAME") in gateway("forget").stdout
    assert b"p0451" not in stored_bytes(gateway.state)
    status = gateway.status()
    assert (status["forgotten"], status["name"], status["model"]) == (True, name, None)


def test_a_file_that_is_cut_short_still_tells_whom_to_withdraw(gateway):
    with gateway.open() as db:
        size = db.used_bytes()
        db.rows("UPDATE exchange SET name = 'P01', outbox = zeroblob(20000)")
    os.truncate(gateway.state / "gateway.db", size)
    assert gateway.json("forget")["withdrawal_pending"]
    assert gateway.status()["name"] == "P01"


def test_on_a_read_only_disk_the_service_cues_and_says_that_it_cannot_record(gateway):
    gateway.receive(*global_model(1, 2))
    samples = unlabelled(wearer(3, 3))
    with gateway.serving() as service:  # killed, so that the newest changes are only in the log
        service.send(samples)
        service.until(lambda: gateway.status()["episodes"], "an episode")
        expected = service.decisions()
        service.process.kill()
    assert (gateway.state / "gateway.db-wal").stat().st_size

    done = gateway.read_only("run", lines=encode(samples), status=5)
    cues = [json.loads(line)["cue"] for line in done.stdout.splitlines()]
    assert any(cues)
    assert cues[: len(expected) - 1] == [row["cue"] for row in expected[:-1]]
    assert "Cannot record" in done.stderr
    status = json.loads(gateway.read_only("status", "--json").stdout)
    assert status["episodes"]
    assert "read-only" in status["unwritable"]


def test_a_model_file_is_used_even_where_it_cannot_be_stored(gateway, tmp_path):
    gateway.learn(wearer(3, 2))
    version, model = global_model(1, 2)
    (tmp_path / "model.onnx").write_bytes(model)
    lines = encode(unlabelled(wearer(3, 1)))
    done = gateway.read_only("run", "--model", tmp_path / "model.onnx", lines=lines, status=5)
    assert f"Model: {version} (file)" in done.stderr
    assert json.loads(done.stdout.splitlines()[-1])["score"] is not None


ON_A_FILLING_DISK = """
import contextlib, os, shutil, subprocess, sys, threading, time
from pathlib import Path
from glocal_sim.processes import glocal_command, running, wait_until
from tests.gateways import Gateway, wearer

source, disk, result, fate = *map(Path, sys.argv[1:4]), sys.argv[4]
gateway = Gateway(shutil.copytree(source, disk / "state"))

def fill():
    with open(disk / "filler", "wb", buffering=0) as filler:
        while True:
            try:
                filler.write(bytes(4096))
            except OSError:
                time.sleep(0.0005)

def run(*arguments):
    command = glocal_command("edge", *arguments, "--state", gateway.state)
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL)

with contextlib.ExitStack() as stack:
    service = stack.enter_context(gateway.serving(files=result.parent))
    service.send(wearer(4, 1))
    service.until(lambda: len(gateway.status()["recordings"]) == 2, "the minute")
    if fate != "running":
        service.process.kill()
        stack.close()
    (gateway.state / "reserve").unlink()
    threading.Thread(target=fill, daemon=True).start()
    wait_until(lambda: not shutil.disk_usage(disk).free, "a full disk")
    if fate == "restarted":
        command, log = glocal_command("edge", "run", "--state", gateway.state), result.with_suffix(".log")
        stack.enter_context(running(command, log, subprocess.PIPE))
        wait_until(lambda: "Ready" in log.read_text(), "the service")
    run("status")
    run("forget")
    shutil.copytree(gateway.state, result)
"""


@pytest.mark.parametrize(
    "fate", ["killed", *(pytest.param(fate, marks=pytest.mark.slow) for fate in ("running", "restarted"))]
)
def test_erasing_needs_no_free_space(gateway, tmp_path, fate):
    gateway.learn(wearer(3, 3), name="p0451_visit")
    with gateway.open() as db:
        db.rows("UPDATE exchange SET name = 'P01'")
        secrets = [row[0] for row in db.rows("SELECT data FROM blocks UNION SELECT outbox FROM exchange")]
    (disk := tmp_path / "disk").mkdir()
    after = Gateway(tmp_path / "after")
    mounted = with_own_mounts('mount -t tmpfs -o size=12m tmpfs "$0"; exec "$@"', disk)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    script = [sys.executable, "-c", ON_A_FILLING_DISK, gateway.state, disk, after.state, fate]
    subprocess.run([*mounted, *script], check=True, env=environment, timeout=120)

    left = stored_bytes(after.state)
    assert b"p0451" not in left
    assert not any(holds_part_of(left, secret) for secret in secrets)
    status = after.status()
    assert (status["forgotten"], status["name"], status["recordings"]) == (True, "P01", [])
    with after.open() as db:
        assert read_model(db, "local") is None

"""Gateways driven through their real commands, on synthetic wearers."""

import json
import sqlite3
import subprocess
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from glocal.methods import DEFAULT
from glocal.models.export import export_onnx
from glocal.signals.samples import UNKNOWN
from glocal.wire.lines import encode
from glocal_edge.cli import main
from glocal_edge.service.heartbeat import read_heartbeat
from glocal_edge.store.exchange import StoredUplinkState
from glocal_edge.store.folder import open_store
from glocal_edge.uplink.state import Delivery
from glocal_sim.processes import glocal_command, running, wait_until
from glocal_sim.synthetic import synthetic_wearer, write_recording
from tests.protocol import contribution

wearer = cache(synthetic_wearer)


def unlabelled(samples):
    return replace(samples, label=np.full(len(samples), UNKNOWN, np.int8))


def saved(path, samples):
    write_recording(path, samples)
    return path


@cache
def global_model(*seeds, sensors=("ankle", "thigh", "trunk")):
    """The version and the ONNX file of a model that those wearers trained."""
    model = DEFAULT.fit([contribution(seed).with_sensors(sensors) for seed in seeds]).model
    return model.info.version, export_onnx(model)


def edge(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def flip(state, table, where, column="data", place=0.5):
    """Flip one bit of a stored value, as a failing card would."""
    with closing(sqlite3.connect(state / "gateway.db", isolation_level=None)) as connection:
        for number, value in connection.execute(
            f"SELECT rowid, {column} FROM {table} WHERE {where}"
        ).fetchall():
            data = bytearray(value)
            data[int(place * len(data))] ^= 4
            connection.execute(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", (bytes(data), number))


def with_own_mounts(script, *arguments):
    """The command line of a shell script that can mount what it likes, unseen by any other process."""
    if not _can_mount():
        pytest.skip("needs unshare(1) and unprivileged user namespaces")
    return ["unshare", "--map-root-user", "--mount", "sh", "-ec", script, *map(str, arguments)]


@cache
def _can_mount():
    probe = "unshare --map-root-user --mount mount -t tmpfs tmpfs /tmp"
    return subprocess.run(probe, shell=True, capture_output=True).returncode == 0


@dataclass(frozen=True)
class Gateway:
    state: Path

    def __call__(self, *arguments, status=0):
        return edge(*arguments, "--state", self.state, status=status)

    def json(self, *arguments, status=0):
        return json.loads(self(*arguments, "--json", status=status).stdout)

    def read_only(self, *arguments, lines=b"", status=0):
        """Run a command to which the state folder's file system is read-only."""
        mounted = with_own_mounts('mount --bind -o ro "$0" "$0"; exec "$@"', self.state)
        command = [*mounted, *glocal_command("edge", *arguments, "--state", self.state)]
        done = subprocess.run(command, input=lines.decode(), capture_output=True, text=True, timeout=120)
        assert done.returncode == status, done.stderr
        return done

    def status(self):
        return self.json("status")

    def learn(self, samples, *arguments, name="visit"):
        return self.json("learn", saved(self.state.parent / f"{name}.csv", samples), *arguments)

    def open(self):
        return open_store(self.state, create=True)

    def receive(self, version, model, kept=None):
        """Store a release, as the uplink does once it has verified one."""
        StoredUplinkState(self.open, device_health=None).accept(Delivery(b"notice", version, model, kept))

    def run_through(self, samples, *arguments, status=0):
        """Run the service until its input ends."""
        command = glocal_command("edge", "run", "--state", self.state, *arguments)
        done = subprocess.run(command, input=encode(samples), capture_output=True, timeout=120)
        assert done.returncode == status, done.stderr.decode()
        return list(map(json.loads, done.stdout.splitlines())), done.stderr.decode()

    @contextmanager
    def serving(self, *arguments, files=None):
        """Its log and its decisions go beside the state folder, or into `files`."""
        command = glocal_command("edge", "run", "--state", self.state, *arguments)
        stem = files / self.state.name if files else self.state
        log, printed = stem.with_suffix(".log"), stem.with_suffix(".jsonl")
        with printed.open("wb") as output, running(command, log, subprocess.PIPE, output) as process:
            service = Service(self.state, process, log, printed)
            service.wait(lambda beat: beat.pid == process.pid, "its start")
            yield service


@dataclass(frozen=True)
class Service:
    state: Path
    process: subprocess.Popen
    log: Path
    printed: Path

    def send(self, samples):
        """Returns once they are decided on and printed."""
        self.process.stdin.write(encode(samples))
        self.process.stdin.flush()
        self.until(
            lambda: any(row["time_s"] > samples.time_s[-1] - 0.5 for row in self.decisions()[-1:]),
            "decisions",
        )

    def decisions(self):
        return list(map(json.loads, self.printed.read_text().split("\n")[:-1]))

    def until(self, condition, what):
        return wait_until(condition, what, alive={self.process: self.log})

    def wait(self, condition, what):
        """Until the service's heartbeat meets a condition."""
        return self.until(lambda: (beat := read_heartbeat(self.state)) and condition(beat) and beat, what)

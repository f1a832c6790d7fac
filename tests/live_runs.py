"""A real `glocal-edge run --model`, fed by real `glocal-sim replay`s of a synthetic wearer."""

import io
import shutil
import socket
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from glocal.features.stream import labelled_windows
from glocal.methods import DEFAULT
from glocal.models.export import export_onnx
from glocal.signals.samples import Samples
from glocal_edge.inputs.ports import tcp_address
from glocal_sim.processes import glocal_command, running, wait_until
from tests.gateways import Gateway, edge, saved, unlabelled, wearer

WORN = ("left_ankle", "right_ankle", "trunk")
SECRET = "sixteen-letters_"

needs_dbus = pytest.mark.skipif(
    not shutil.which("dbus-daemon"), reason="install dbus (Debian: apt install dbus)"
)


@cache
def _model():
    windows = labelled_windows([wearer(1, 8, WORN)], DEFAULT)
    return export_onnx(DEFAULT.fit([DEFAULT.summarise(windows)]).model)


def walk(seconds, sensors=WORN, rate_hz=64):
    """It holds a freeze from about 18 s to 28 s. Whole mg survive every device's packets."""
    samples = unlabelled(wearer(1, 1, sensors, rate_hz)[: round(seconds * rate_hz)])
    return Samples(samples.time_s, samples.accel_g.round(3), samples.label, sensors=sensors)


def connect(sensor):
    return socket.create_connection(tcp_address(sensor.health().source))


def read(sensor, count):
    parts = [Samples.empty()]
    wait_until(lambda: parts.append(sensor.read(0.1)) or sum(map(len, parts)) >= count, "samples")
    return Samples.concatenate(parts)


def columns(decisions):
    """A stop or a silence repeats the last decision's time to turn the cue off. That line is no decision."""
    table = np.array([(row["time_s"], row["score"], row["cue"]) for row in decisions], float).reshape(-1, 3)
    return np.rec.fromarrays(table[np.diff(table[:, 0], prepend=-1) > 0].T, names="time_s,score,cue")


def assert_match(live, detected):
    assert 0.1 < detected.cue.mean() < 0.6
    np.testing.assert_allclose(live.time_s - live.time_s[0], detected.time_s - detected.time_s[0], atol=0.002)
    np.testing.assert_allclose(live.score, detected.score, atol=0.02)
    np.testing.assert_array_equal(live.cue, detected.cue)


@dataclass(frozen=True)
class Rig:
    folder: Path

    @property
    def gateway(self):
        return Gateway(self.folder / "state")

    @property
    def model(self):
        (self.folder / "model.onnx").write_bytes(_model())
        return self.folder / "model.onnx"

    def detect(self, samples):
        printed = edge("detect", saved(self.folder / "detected.csv", samples), "--model", self.model).stdout
        return np.genfromtxt(io.StringIO(printed), delimiter=",", names=True).view(np.recarray)

    def serving(self, *inputs, options=()):
        arguments = [part for source in inputs for part in ("--input", source)]
        return self.gateway.serving("--model", self.model, *arguments, *options)

    @contextmanager
    def replaying(self, samples, *plays):
        """A replay for each list of arguments."""
        recording, log = saved(self.folder / "played.csv", samples), self.folder / "replay.log"
        with ExitStack() as stack:
            commands = (glocal_command("sim", "replay", recording, *arguments) for arguments in plays)
            yield [stack.enter_context(running(command, log)) for command in commands]


def decisions_until(service, length_s):
    """Once they span about that much signal."""

    def made():
        table = columns(service.decisions())
        return len(table) and table.time_s[-1] - table.time_s[0] > length_s - 0.75 and [table]

    return service.until(made, f"{length_s} s of decisions")[0]

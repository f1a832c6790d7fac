"""The demo's hub and gateways: the real commands, each in a process of its own."""

import subprocess
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile
from pathlib import Path

import msgspec

from glocal.errors import GlocalError, InputError, StateError
from glocal.methods import Method
from glocal.signals.samples import Samples
from glocal.wire.broker import parse_broker
from glocal.wire.link import Link
from glocal.wire.signing import HUB_KEY
from glocal_edge.outputs.json_lines import Decision
from glocal_edge.service.heartbeat import read_heartbeat
from glocal_hub import history
from glocal_hub.status import FleetStatus, fleet_status
from glocal_hub.store import open_store
from glocal_sim.processes import Process, glocal_command, running, wait_until
from glocal_sim.wearable.cables import pipe
from glocal_sim.wearable.firmware import Faults, transmit
from glocal_sim.wearable.player import play

PATIENCE_S = 600.0
CONNECT_S = 10.0
# Many processes share the cores already.
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1"}


@dataclass(frozen=True)
class Programs:
    folder: Path
    logs: Path
    method: Method
    hub: Process
    closing: threading.Event = field(default_factory=threading.Event)
    """Set it to make gateways that other threads are feeding give up."""

    def status(self) -> FleetStatus:
        with open_store(self.folder / "hub") as db:
            return fleet_status(db)

    def final_model(self) -> tuple[str, bytes]:
        """The version and the ONNX file that the hub releases once it has trained on every upload."""
        wait_until(lambda: not self.status().pending, "the hub to train", PATIENCE_S, self.watched)
        status = self.status()
        if status.model is None or status.problem:
            raise InputError(f"The hub could not train on these recordings. {status.problem or ''}".strip())
        with open_store(self.folder / "hub") as db:
            return status.model, history.onnx(db, status.model)

    def stream(self, name: str, chunks: Iterable[Samples], model: str | None = None) -> list[Decision]:
        """Run a gateway on the samples, once it holds `model` if given, until the hub has its upload."""
        state, log = self.folder / "gateways" / name, _fresh(self.logs / f"gateway-{name}.log")
        command = glocal_command(
            *("edge", "run", "--state", state, "--name", name, "--method", self.method.name),
            *("--broker", self.status().broker, "--hub-key", self.folder / "hub" / HUB_KEY),
        )
        printed = self.folder / f"{name}.jsonl"
        with (
            printed.open("wb") as stdout,
            running(command, log, subprocess.PIPE, stdout, ONE_THREAD) as gateway,
        ):
            if model:
                ready = partial(_detects_with, state, model)
                wait_until(ready, f"{name} to get the model", PATIENCE_S, {gateway: log, **self.watched})
            self._feed(gateway, chunks)
            wait_until(
                lambda: self.closing.is_set() or gateway.poll() is not None, name, PATIENCE_S, self.watched
            )
            if gateway.returncode:
                ending = "\n".join(log.read_text(errors="replace").splitlines()[-5:])
                raise GlocalError(f"The gateway {name} failed. Its log, {log}, ends:\n{ending}")
        return msgspec.json.Decoder(Decision).decode_lines(printed.read_bytes())

    @property
    def watched(self) -> dict[Process, Path]:
        return {self.hub: self.logs / "hub.log"}

    def _feed(self, gateway: Process, chunks: Iterable[Samples]) -> None:
        assert gateway.stdin is not None
        wanted = takewhile(lambda _: not self.closing.is_set(), chunks)
        # If the gateway has ended, its status and its log say why.
        with suppress(BrokenPipeError):
            play(transmit(wanted, Faults()), partial(pipe, gateway.stdin))
            if not self.closing.is_set():
                gateway.stdin.close()


@contextmanager
def started_hub(folder: Path, logs: Path, method: Method, broker: str | None) -> Iterator[Programs]:
    """A running hub, on the broker or on an embedded one of its own."""
    if broker:
        # The hub would try for ever.
        with Link(parse_broker(broker), "glocal.demo", [], lambda *_: None) as link:
            link.wait_connected(CONNECT_S)
    command = glocal_command(
        *("hub", "run", "--state", folder / "hub", "--method", method.name, "--page", "off"),
        *(("--broker", broker) if broker else ("--port", 0)),
    )
    with running(command, _fresh(logs / "hub.log"), env=ONE_THREAD) as hub:
        programs = Programs(folder, logs, method, hub)
        wait_until(partial(_is_up, programs), "the hub to start", PATIENCE_S, programs.watched)
        yield programs


def _is_up(programs: Programs) -> bool:
    try:
        return programs.status().broker is not None
    except StateError:  # it has not made its database yet
        return False


def _detects_with(state: Path, model: str) -> bool:
    heartbeat = read_heartbeat(state)
    return heartbeat is not None and heartbeat.model == model


def _fresh(log: Path) -> Path:
    log.parent.mkdir(parents=True, exist_ok=True)
    log.unlink(missing_ok=True)
    return log

"""Synthetic contributions, a gateway's state in memory, and a hub that needs no broker."""

import re
import sqlite3
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache

from click.testing import CliRunner

from glocal.errors import InputError, StateError
from glocal.features.stream import labelled_windows
from glocal.methods import DEFAULT
from glocal.models.export import export_onnx
from glocal.models.runtime import seal
from glocal.models.scorer import MODEL_FORMAT
from glocal.wire.messages import Health, Participation, SensorHealth, decode_request, digest, encode
from glocal.wire.signing import ensure_signing_key, verify
from glocal.wire.vectors import pack_contribution
from glocal_edge.uplink.conversation import HEARTBEAT_S, Conversation
from glocal_hub import adoption, holds, releases, withdrawal
from glocal_hub.cli import main
from glocal_hub.history import Candidate
from glocal_hub.intake import Addressed, Intake
from glocal_hub.status import fleet_status
from glocal_hub.store import open_store, standing, use_method
from glocal_hub.training import retrain
from glocal_sim.synthetic import synthetic_wearer


@cache
def contribution(seed, method=DEFAULT):
    return method.summarise(labelled_windows([synthetic_wearer(seed, minutes=5)], method))


def packed(seed, method=DEFAULT):
    return pack_contribution(contribution(seed, method), method)


@cache
def _sound_model():
    return export_onnx(DEFAULT.fit([contribution(1)]).model)


def made_up(version, contributors):
    """A model that loads, under a version that starts so, for what does not depend on its training."""
    version = version.ljust(12, "0")
    onnx = seal(re.sub(rb'"version":"\w{12}"', named(version), _sound_model()))
    return Candidate(version, DEFAULT.feature_set, MODEL_FORMAT, onnx, tuple(contributors), None)


def stored_bytes(state):
    return b"".join(path.read_bytes() for path in state.rglob("*") if path.is_file())


def holds_part_of(haystack, secret):
    """A database cuts long values across pages, so look for pieces, past what all uploads share."""
    pieces = (secret[start : start + 48] for start in range(100, len(secret) - 48, 200))
    return any(piece in haystack for piece in pieces if len(set(piece)) > 16)


def named(version):
    """As a model's own file names its version."""
    return f'"version":"{version}"'.encode()


@dataclass
class MemoryState:
    """An `UplinkState` that a test can look into and copy."""

    queued: bytes | None = None
    acknowledged: str | None = None
    refusal: str | None = None
    withdrawn: bool = False
    confirmed: bool = False
    last_notice: bytes | None = None
    models: dict = field(default_factory=dict)
    newest: str | None = None
    pin: str | None = None
    told: Participation | None = None
    reports: dict = field(default_factory=dict)

    def outbox(self):
        return self.queued

    def acknowledge(self, upload_digest, refusal):
        self.acknowledged, self.refusal = upload_digest, refusal

    def is_delivered(self):
        return self.acknowledged == digest(self.queued)

    def is_withdrawn(self):
        return self.withdrawn

    def confirm_withdrawal(self):
        self.queued, self.withdrawn, self.confirmed = None, True, True

    def notice(self):
        return self.last_notice

    def accept(self, delivery):
        self.last_notice = delivery.notice
        if delivery.kept is not None:
            self.models = {version: data for version, data in self.models.items() if version in delivery.kept}
            self.newest, self.pin = (
                kept if kept in self.models else None for kept in (self.newest, self.pin)
            )
        if delivery.model:
            self.models[delivery.version], self.newest = delivery.model, delivery.version

    def hub_model(self):
        return self.models.get(self.newest)

    def participation(self):
        return self.told

    def note_participation(self, participation):
        self.told = participation

    def health(self):
        return health(**{"model": self.pin or self.newest, "pinned": self.pin is not None} | self.reports)


def health(sensors=("ankle", "trunk"), **changes):
    """Of a live gateway with nothing wrong. A sensor is a `SensorHealth`, or the name of one that works."""
    sensors = tuple(SensorHealth(each, "working") if isinstance(each, str) else each for each in sensors)
    usual = {"software": "1.0", "disk_free_mb": 4096, "detector": "hub", "live": True, "has_run_live": True}
    return Health(sensors=sensors, **usual | changes)


class OfflineHub:
    """The service's steps, taken one at a time."""

    def __init__(self, state, db, method):
        self.state, self.db = state, db
        self.key = ensure_signing_key(state)
        self.public_key = self.key.public_key()
        use_method(db, method)
        self.intake = Intake(db, self.key, method)
        releases.mend(db, self.key)

    def ask(self, name, request):
        """The receipt for a request, or for any bytes."""
        payload = request if isinstance(request, bytes) else encode(request)
        return verify(self.intake.answer([Addressed(name, payload)])[-1].payload, self.public_key)[0]

    def work(self):
        """Train and erase, as far as that is due. Returns the released version."""
        if standing(self.db).needs_training:
            adoption.adopt(self.db, self.key, retrain(self.db))
        withdrawal.finish(self.db)
        return standing(self.db).version

    def release(self):
        return releases.broadcast(self.db, self.key)

    def hold(self):
        holds.hold(self.db, self.key)

    def run(self, *arguments):
        """A `glocal-hub` command on this folder."""
        return CliRunner().invoke(main, [*map(str, arguments), "--state", str(self.state)])

    def status(self):
        return fleet_status(self.db)


@contextmanager
def offline_hub(state, method=DEFAULT):
    with open_store(state, create=True) as db:
        yield OfflineHub(state, db, method)


class Gateway:
    def __init__(self, hub, name, state, method=DEFAULT):
        self.hub, self.name, self.state, self.now_s = hub, name, state, 0.0
        self.conversation = Conversation(name, hub.public_key, method, state)

    def speak(self, after_s=1.0):
        self.now_s += after_s
        self.conversation.recall_if_due(self.now_s)
        return self.conversation.speak(self.now_s)

    def hear(self, payload):
        with suppress(InputError, StateError):
            self.conversation.hear(payload, self.now_s)

    def talk(self):
        """A heartbeat and what follows from it, with no retained release. Returns what was sent."""
        sent = []
        for after_s in [HEARTBEAT_S, *[1.0] * 15]:
            if payload := self.speak(after_s):
                sent.append(decode_request(payload))
                for reply in self.hub.intake.answer([Addressed(self.name, payload)]):
                    self.hear(reply.payload)
        return sent


def talk(gateways):
    for gateway in [*gateways.values()] * 2:
        gateway.talk()


def join(hub, name, seed=None):
    gateway = Gateway(hub, name, MemoryState(None if seed is None else packed(seed)))
    gateway.talk()
    hub.work()
    gateway.talk()
    return gateway


def back_up(hub):
    backup = sqlite3.connect(":memory:")
    with closing(sqlite3.connect(hub.db.path)) as live:
        live.backup(backup)
    return backup


def restore(hub, backup):
    with closing(sqlite3.connect(hub.db.path)) as live:
        backup.backup(live)

"""Synthetic contributions, a gateway's state in memory, and a hub that needs no broker."""

from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache

from glocal.features.stream import labelled_windows
from glocal.methods import DEFAULT
from glocal.training.local import contribute
from glocal.wire.messages import Health, digest, encode
from glocal.wire.signing import ensure_signing_key, verify
from glocal.wire.vectors import pack_contribution
from glocal_hub import releases, withdrawal
from glocal_hub.intake import Intake, Letter
from glocal_hub.status import fleet_status
from glocal_hub.store import open_store, standing, use_method
from glocal_hub.training import retrain
from glocal_sim.synthetic import synthetic_wearer


@cache
def contribution(seed, method=DEFAULT):
    return contribute(labelled_windows([synthetic_wearer(seed, minutes=5)], method), method)


def packed(seed, method=DEFAULT):
    return pack_contribution(contribution(seed, method), method)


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

    def health(self):
        return Health("1.0", ("ankle", "thigh", "trunk"), 4096, self.pin or self.newest, self.pin is not None)


class OfflineHub:
    """The service's steps, taken one at a time."""

    def __init__(self, state, db, method):
        self.state, self.db = state, db
        self.key = ensure_signing_key(state)
        self.public_key = self.key.public_key()
        use_method(db, method)
        self.intake = Intake(db, self.key, method)
        if standing(db).number == 0:
            releases.issue(db, self.key, None)

    def ask(self, name, request):
        """The receipt for a request, or for any bytes."""
        payload = request if isinstance(request, bytes) else encode(request)
        return verify(self.intake.answer([Letter(name, payload)])[-1].payload, self.public_key)[0]

    def work(self):
        """Train and erase, as far as that is due. Returns the released version."""
        if standing(self.db).needs_training:
            releases.adopt(self.db, self.key, retrain(self.db))
        withdrawal.finish(self.db)
        return standing(self.db).version

    def release(self):
        return self.db.value("SELECT release FROM hub")

    def status(self):
        return fleet_status(self.db)


@contextmanager
def offline_hub(state, method=DEFAULT):
    with open_store(state, create=True) as db:
        yield OfflineHub(state, db, method)

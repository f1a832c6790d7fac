"""What the folder keeps about its hub: the gateway's name, the outbox and the last release."""

import secrets
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass

import msgspec

from glocal.errors import InputError, StateError
from glocal.programs.database import Database
from glocal.wire.messages import Health, Participation, decode, digest, encode
from glocal.wire.vectors import unpack_contribution
from glocal_edge.store.models import StoredModel, activate_best, offer_model, read_model, recall
from glocal_edge.store.wearer import note_change, read_wearer, require_present
from glocal_edge.uplink.state import Delivery


class Exchange(msgspec.Struct, frozen=True, array_like=True):
    name: str | None
    hub_key: bytes | None
    outbox: bytes | None
    """The newest upload. It stays after the acknowledgement, for a hub that is restored from a backup."""

    acknowledged: str | None
    """The digest of the upload that the hub holds."""

    refusal: str | None
    withdrawn: bool
    """Whether the hub has confirmed that it erased the contribution."""

    notice: bytes | None
    probe: int
    """Another command raises this to ask the service for a round trip."""

    participation: bytes | None

    @property
    def pending(self) -> bool:
        return self.outbox is not None and digest(self.outbox) != self.acknowledged


def read_exchange(db: Database) -> Exchange:
    return db.only_row("exchange", Exchange)


def queue_upload(db: Database, upload: bytes) -> None:
    db.rows(
        "UPDATE exchange SET outbox = ?1, refusal = NULL WHERE NOT withdrawn AND outbox IS NOT ?1", upload
    )


def request_probe(db: Database) -> int:
    with db.transaction():
        db.rows("UPDATE exchange SET probe = probe + 1")
        return read_exchange(db).probe


def claim_name(db: Database, name: str | None, hub_key: bytes) -> str:
    """The name to use at this hub: the one given, the folder's own, or a new random one."""
    known = read_exchange(db)
    name = name or known.name or f"gateway-{secrets.token_hex(4)}"
    if (name, hub_key) == (known.name, known.hub_key):
        return name
    with db.transaction():
        require_present(db)  # a forgotten folder must not take, and then withdraw, another name
        if hub_key == known.hub_key and known.acknowledged:
            raise StateError(
                f"The hub knows the wearer of {db.path.parent} as {known.name}, not {name}. A second name "
                f"would count them twice. Use the name or the bundle of {known.name}, or another --state."
            )
        db.rows(
            """UPDATE exchange SET name = ?, hub_key = ?, withdrawn = 0,
                                   acknowledged = NULL, refusal = NULL, participation = NULL""",
            name,
            hub_key,
        )
        if known.withdrawn and read_wearer(db).revision:
            note_change(db)  # the outbox was dropped
    return name


def read_participation(db: Database) -> Participation | None:
    with suppress(InputError):  # the next receipt replaces a damaged one
        return decode(read_exchange(db).participation or b"", Participation)
    return None


def _train_again_if_damaged(db: Database, outbox: bytes) -> None:
    try:
        unpack_contribution(outbox, read_wearer(db).method)
    except InputError:
        db.rows("UPDATE wearer SET trained_features = NULL")


@dataclass(frozen=True)
class StoredUplinkState:
    """The `UplinkState` of a state folder."""

    connect: Callable[[], AbstractContextManager[Database]]
    """Lends a connection that no other thread uses."""

    device_health: Callable[[Database], Health]

    def outbox(self) -> bytes | None:
        with self.connect() as db:
            return read_exchange(db).outbox

    def acknowledge(self, upload_digest: str | None, refusal: str | None) -> None:
        with self.connect() as db:
            known = read_exchange(db)
            if (upload_digest, refusal) != (known.acknowledged, known.refusal):
                with db.transaction():
                    db.rows("UPDATE exchange SET acknowledged = ?, refusal = ?", upload_digest, refusal)
                    if refusal and known.outbox:
                        _train_again_if_damaged(db, known.outbox)

    def is_withdrawn(self) -> bool:
        with self.connect() as db:
            return bool(db.value("SELECT forgotten OR withdrawn FROM wearer, exchange"))

    def confirm_withdrawal(self) -> None:
        with self.connect() as db:
            db.rows("UPDATE exchange SET withdrawn = 1, outbox = NULL, acknowledged = NULL, refusal = NULL")

    def notice(self) -> bytes | None:
        with self.connect() as db:
            return read_exchange(db).notice

    def accept(self, delivery: Delivery) -> None:
        model = StoredModel.of("global", delivery.model) if delivery.model else None
        with self.connect() as db:
            repeated = delivery.notice == read_exchange(db).notice
            with db.transaction():
                db.rows("UPDATE exchange SET notice = ?1 WHERE notice IS NOT ?1", delivery.notice)
                if delivery.kept is not None:
                    recall(db, delivery.kept)
                if model and not read_wearer(db).forgotten:
                    offer_model(db, "global", model)
                activate_best(db)
            # A delivery comes again after a restart, and a crash may have fallen between a recall and this.
            if delivery.kept is not None or repeated:
                db.empty_log()

    def hub_model(self) -> bytes | None:
        with self.connect() as db:
            stored = read_model(db, "global")
        return stored.data if stored else None

    def participation(self) -> Participation | None:
        with self.connect() as db:
            return read_participation(db)

    def note_participation(self, participation: Participation) -> None:
        with self.connect() as db:
            db.rows("UPDATE exchange SET participation = ?", encode(participation))

    def health(self) -> Health:
        with self.connect() as db:
            return self.device_health(db)

"""What stands between this gateway and its hub: its name, the outbox and the last release."""

import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import msgspec

from glocal.errors import InputError, StateError
from glocal.programs.database import Database
from glocal.wire.messages import Health, Participation, decode, digest, encode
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
    return msgspec.convert(db.rows("SELECT * FROM exchange")[0], Exchange, strict=False)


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
        require_present(db)  # or a forgotten folder would withdraw a wearer whom it never was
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


@dataclass(frozen=True)
class StoredUplinkState:
    """The `UplinkState` of a state folder. It needs a connection of its own."""

    db: Database
    device_health: Callable[[], Health]

    def outbox(self) -> bytes | None:
        return read_exchange(self.db).outbox

    def acknowledge(self, upload_digest: str | None, refusal: str | None) -> None:
        known = read_exchange(self.db)
        if (upload_digest, refusal) != (known.acknowledged, known.refusal):
            self.db.rows("UPDATE exchange SET acknowledged = ?, refusal = ?", upload_digest, refusal)

    def is_withdrawn(self) -> bool:
        return read_wearer(self.db).forgotten or read_exchange(self.db).withdrawn

    def confirm_withdrawal(self) -> None:
        self.db.rows("UPDATE exchange SET withdrawn = 1, outbox = NULL, acknowledged = NULL, refusal = NULL")

    def notice(self) -> bytes | None:
        return read_exchange(self.db).notice

    def accept(self, delivery: Delivery) -> None:
        repeated = delivery.notice == self.notice()
        with self.db.transaction():
            self.db.rows("UPDATE exchange SET notice = ?1 WHERE notice IS NOT ?1", delivery.notice)
            if delivery.kept is not None:
                recall(self.db, delivery.kept)
            if delivery.version and delivery.model and not read_wearer(self.db).forgotten:
                offer_model(self.db, "global", StoredModel.of("global", delivery.model))
            activate_best(self.db)
        # A delivery comes again after a restart, and a crash may have fallen between a recall and this.
        if delivery.kept is not None or repeated:
            self.db.empty_log()

    def hub_model(self) -> bytes | None:
        stored = read_model(self.db, "global")
        return stored.data if stored else None

    def participation(self) -> Participation | None:
        with suppress(InputError):  # the next receipt replaces a damaged one
            return decode(read_exchange(self.db).participation or b"", Participation)
        return None

    def note_participation(self, participation: Participation) -> None:
        self.db.rows("UPDATE exchange SET participation = ?", encode(participation))

    def health(self) -> Health:
        return self.device_health()

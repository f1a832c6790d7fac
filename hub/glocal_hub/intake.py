"""The hub's half of the protocol: check what gateways send, commit it, and only then answer."""

import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Final, NamedTuple

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from glocal.errors import InputError
from glocal.methods import Method
from glocal.programs.database import Database
from glocal.signals.samples import FREEZE
from glocal.wire.messages import (
    Health,
    Hello,
    Receipt,
    Release,
    Resync,
    Upload,
    Withdraw,
    as_text,
    decode_request,
    digest,
)
from glocal.wire.signing import sign, verify
from glocal.wire.vectors import unpack_contribution
from glocal_hub import withdrawal
from glocal_hub.store import standing

log = logging.getLogger(__name__)

MAX_GATEWAYS: Final = 20_000


class Letter(NamedTuple):
    """A message from a gateway, or for one."""

    gateway: str
    payload: bytes


class Intake:
    """Its work on a message does not grow with the fleet, except on the first word of a withdrawal."""

    def __init__(self, db: Database, key: Ed25519PrivateKey, method: Method) -> None:
        self._db = db
        self._key = key
        self._method = method

    def answer(self, letters: Sequence[Letter]) -> list[Letter]:
        """Commit the letters together, and return the replies. After a `StateError` there are none."""
        behind: set[str] = set()
        with self._db.transaction():
            refusals = [self._take(letter, behind) for letter in letters]
            release_digest = standing(self._db).release_digest
            receipts = [self._receipt(*pair, release_digest) for pair in zip(letters, refusals, strict=True)]
            release = self._db.value("SELECT release FROM hub") if behind else None
        replies = [Letter(name, release) for name in behind if release]
        return replies + [Letter(receipt.gateway, sign(receipt, self._key)) for receipt in receipts]

    def overhear(self, payload: bytes) -> None:
        """Take note of a release of ours that the broker or a gateway has kept."""
        with suppress(InputError):  # it may be from a hub with another key
            statement, _ = verify(payload, self._key.public_key())
            if isinstance(statement, Release):
                withdrawal.catch_up(self._db, self._key, statement)

    def _take(self, letter: Letter, behind: set[str]) -> str | None:
        """Returns why the letter was refused, if it was."""
        name = letter.gateway
        is_member = withdrawal.progress(self._db, self._key, name) is None
        try:
            if is_member:
                self._note_contact(name)
            match decode_request(letter.payload):
                case Hello(health=health) if is_member:
                    self._note_health(name, health)
                case Upload() as upload if is_member:
                    self._store(name, upload)
                case Withdraw() if is_member:
                    withdrawal.withdraw(self._db, self._key, name)
                    log.info("%s has withdrawn.", name)
                case Resync(notice=notice):
                    self.overhear(notice or b"")
                    behind.add(name)
        except InputError as error:
            refusal = as_text(error)
            if self._db.rows(
                "UPDATE gateways SET refusal = ? WHERE name = ? AND refusal IS NOT ? RETURNING id",
                *(refusal, name, refusal),
            ):
                log.warning("Refused a message from %s. %s", name, refusal)
            return refusal
        return None

    def _note_contact(self, name: str) -> None:
        if self._db.rows(
            "UPDATE gateways SET contact_utc = ? WHERE name = ? RETURNING id", time.time(), name
        ):
            return
        # The highest id bounds the count, and is found without reading the table.
        if any(
            (self._db.value(f"SELECT max(id) FROM {table}") or 0) >= MAX_GATEWAYS
            for table in ("gateways", "tombstones")
        ):
            raise InputError(
                f"This hub has seen {MAX_GATEWAYS:,} gateways, its limit. Enrol with another hub."
            )
        self._db.rows("INSERT INTO gateways (name, contact_utc) VALUES (?, ?)", name, time.time())

    def _note_health(self, name: str, health: Health) -> None:
        self._db.rows(
            "UPDATE gateways SET health = ?, pin = ? WHERE name = ?",
            *(msgspec.msgpack.encode(health), health.model if health.pinned else None, name),
        )

    def _store(self, name: str, upload: Upload) -> None:
        [(sequence, stored)] = self._db.rows("SELECT sequence, upload FROM gateways WHERE name = ?", name)
        if upload.sequence != sequence + 1:
            return  # late or doubled; the receipt tells a live sender which number to use
        data = upload.contribution
        vectors = unpack_contribution(data, self._method)
        self._db.rows(
            """UPDATE gateways SET sequence = ?, upload = ?, upload_bytes = ?, vectors = ?,
            freeze_vectors = ?, refusal = NULL WHERE name = ?""",
            *(
                upload.sequence,
                digest(data),
                len(data),
                len(vectors),
                int((vectors.label == FREEZE).sum()),
                name,
            ),
        )
        if digest(data) != stored:
            self._db.rows("REPLACE INTO uploads VALUES (?, ?, ?)", name, self._method.feature_set, data)
            self._db.rows("UPDATE hub SET revision = revision + 1")

    def _receipt(self, letter: Letter, refusal: str | None, release_digest: str | None) -> Receipt:
        name = letter.gateway
        stored = self._db.rows("SELECT sequence, upload FROM gateways WHERE name = ?", name)
        sequence, upload = stored[0] if stored else (0, None)
        return Receipt(
            gateway=name,
            answers=digest(letter.payload),
            feature_set=self._method.feature_set,
            sequence=sequence,
            upload=upload,
            release=release_digest,
            withdrawn=not stored and bool(withdrawal.progress(self._db, self._key, name)),
            refusal=refusal,
        )

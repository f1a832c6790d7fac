"""The hub's half of the protocol: check what gateways send, commit it, and only then answer."""

import logging
import time
from collections.abc import Sequence
from typing import Final, NamedTuple

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from glocal.errors import InputError
from glocal.methods import Method
from glocal.programs.database import Database
from glocal.signals.samples import FREEZE
from glocal.wire.messages import (
    Attachment,
    Hello,
    OlderFormatError,
    Participation,
    Receipt,
    Resupply,
    Resync,
    Upload,
    Withdraw,
    as_text,
    decode_request,
    digest,
    encode,
)
from glocal.wire.signing import sign, site_voucher
from glocal.wire.vectors import unpack_contribution
from glocal_hub import history, recovery, releases, sites, withdrawal
from glocal_hub.devices import Device, after_report
from glocal_hub.store import FLEET, Standing, make_training_due, model_for, standing

log = logging.getLogger(__name__)

MAX_GATEWAYS: Final = 20_000


class Addressed(NamedTuple):
    """A message from a gateway, or for one."""

    gateway: str
    payload: bytes


class Intake:
    """Its work on a message does not grow with the fleet, except when that starts a withdrawal."""

    def __init__(self, db: Database, key: Ed25519PrivateKey, method: Method) -> None:
        self._db = db
        self._key = key
        self._method = method

    def answer(self, messages: Sequence[Addressed]) -> list[Addressed]:
        """Commit the messages together, and return the replies. After a `StateError` there are none."""
        behind: set[str] = set()
        with self._db.transaction():
            before = standing(self._db)
            refusals = [self._take(message, before, behind) for message in messages]
            replies = self._release_for(behind) if behind else []
            now, missing = standing(self._db), history.missing(self._db)
            trained_for = history.trained_for(self._db, now.released)
            receipts = [
                self._receipt(message, refusal, now, missing, trained_for)
                for message, refusal in zip(messages, refusals, strict=True)
            ]
        return replies + [Addressed(receipt.gateway, sign(receipt, self._key)) for receipt in receipts]

    def _take(self, message: Addressed, now: Standing, behind: set[str]) -> str | None:
        """Returns why the message was refused, if it was."""
        name = message.gateway
        is_member = withdrawal.progress(self._db, self._key, name) is None
        try:
            if is_member:
                self._note_contact(name)
            match decode_request(message.payload):
                case Hello() as hello if is_member:
                    self._note_health(name, hello, now)
                case Upload() as upload if is_member:
                    self._store(name, upload)
                case Withdraw() if is_member:
                    withdrawal.withdraw(self._db, self._key, name)
                    log.info("%s has withdrawn.", name)
                case Resync(notice=notice):
                    recovery.catch_up(self._db, self._key, notice or b"")
                    behind.add(name)
                case Resupply(model=model):
                    history.resupply(self._db, model)
        except InputError as error:
            self._note_refusal(name, error)
            return as_text(error)
        return None

    def _note_refusal(self, name: str, error: InputError) -> None:
        if isinstance(error, OlderFormatError):
            change = "outdated_utc = ?3 WHERE name = ?1 AND outdated_utc ISNULL"
        else:
            change = "refusal = ?2, refusal_utc = ?3 WHERE name = ?1 AND refusal IS NOT ?2"
        if self._db.rows(f"UPDATE gateways SET {change} RETURNING id", name, as_text(error), time.time()):
            log.warning("Refused a message from %s. %s", name, as_text(error))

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

    def _note_health(self, name: str, hello: Hello, now: Standing) -> None:
        sites.learn(self._db, self._key, name, hello.participation)
        previous = Device.from_bytes(
            self._db.value("SELECT CAST(device AS BLOB) FROM gateways WHERE name = ?", name)
        )
        released, health = model_for(now.released, sites.site_of(self._db, name)), hello.health
        device = after_report(previous, health, released, time.time())
        self._db.rows(
            "UPDATE gateways SET device = ?, pin = ?, outdated_utc = NULL WHERE name = ?",
            *(device.to_bytes(), health.model if health.pinned else None, name),
        )

    def _store(self, name: str, upload: Upload) -> None:
        [(sequence, stored)] = self._db.rows("SELECT sequence, upload FROM gateways WHERE name = ?", name)
        if upload.sequence != sequence + 1:
            return  # late or doubled; the receipt tells a live sender which number to use
        data = upload.contribution
        vectors = unpack_contribution(data, self._method)
        freezes = int((vectors.label == FREEZE).sum())
        self._db.rows(
            """UPDATE gateways SET sequence = ?, upload = ?, upload_bytes = ?, vectors = ?,
            freeze_vectors = ?, refusal = NULL WHERE name = ?""",
            *(upload.sequence, digest(data), len(data), len(vectors), freezes, name),
        )
        if digest(data) != stored:
            self._db.rows("REPLACE INTO uploads VALUES (?, ?, ?)", name, self._method.feature_set, data)
            make_training_due(self._db)
            self._db.rows("UPDATE gateways SET revision = (SELECT revision FROM hub) WHERE name = ?", name)

    def _release_for(self, gateways: set[str]) -> list[Addressed]:
        """For each, the release and then its own model, which together might not fit in one message."""
        releases.mend(self._db, self._key)
        if not (found := releases.current(self._db, self._key)):
            return []
        release, signed = found
        replies, attachments = [], {}
        for name in gateways:
            replies.append(Addressed(name, encode(signed)))
            if wanted := release.model_for(sites.site_of(self._db, name)):
                if wanted not in attachments:
                    model = history.sound_onnx(self._db, wanted.version)
                    attachments[wanted] = model and sign(Attachment(wanted.sha256), self._key, model)
                if attachment := attachments[wanted]:
                    replies.append(Addressed(name, attachment))
        return replies

    def _receipt(
        self,
        message: Addressed,
        refusal: str | None,
        now: Standing,
        missing: set[str],
        trained_for: dict[str, str],
    ) -> Receipt:
        name = message.gateway
        stored = self._db.rows(
            "SELECT sequence, upload, revision, suspect FROM gateways WHERE name = ?", name
        )
        sequence, upload, revision, suspect = stored[0] if stored else (0, None, 0, None)
        site = sites.site_of(self._db, name)
        return Receipt(
            gateway=name,
            answers=digest(message.payload),
            feature_set=self._method.feature_set,
            sequence=sequence,
            upload=upload,
            release=now.release_digest,
            withdrawn=not stored and bool(withdrawal.progress(self._db, self._key, name)),
            refusal=refusal,
            participation=Participation(
                site=site,
                has_site_model=site is not None and trained_for.get(site, FLEET) != FLEET,
                left_out=as_text(suspect) if suspect else None,
                voucher=site_voucher(name, site, self._key) if site else None,
            ),
            training=revision > now.trained,
            lacks_model=model_for(now.released, site) in missing,
        )

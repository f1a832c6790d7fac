"""Taking a wearer out for good.

A withdrawal has three steps, and a crash between them leaves the next one due. `withdraw` deletes the rows
and unsigns the current release. Training then gives the next release, so that the other wearers go straight
from one model to another. `finish` wipes the deleted bytes, and only then is the gateway told.
"""

from collections.abc import Collection, Sequence

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from glocal.programs.database import Database
from glocal.wire.signing import tombstone
from glocal_hub import history
from glocal_hub.store import Lineup, make_training_due, standing, update


def withdraw(db: Database, key: Ed25519PrivateKey, gateway: str) -> None:
    with db.transaction():
        if _add_tombstone(db, tombstone(gateway, key)):
            _erase(db, key, [gateway])


def withdraw_marked(db: Database, key: Ed25519PrivateKey, marks: Sequence[bytes]) -> None:
    """Carry out the withdrawals among these, oldest first, that a restored hub lacks."""
    with db.transaction():
        if new := {mark for mark in marks if _add_tombstone(db, mark)}:
            names = db.rows("SELECT name FROM gateways UNION SELECT name FROM sites")
            _erase(db, key, [name for (name,) in names if tombstone(name, key) in new])


def progress(db: Database, key: Ed25519PrivateKey, gateway: str) -> bool | None:
    """None if the gateway has not withdrawn, and otherwise whether that is finished."""
    erased = db.value("SELECT erased FROM tombstones WHERE mark = ?", tombstone(gateway, key))
    return None if erased is None else bool(erased)


def recall(db: Database, released: Lineup) -> None:
    """Unsign the release. The next one has those of these models that are still kept, and replacements."""
    now, kept = standing(db), history.versions(db)
    update(
        db,
        release=None,
        release_digest=None,
        released={site: version for site, version in released.items() if version in kept},
        newest={site: version for site, version in now.newest.items() if version in kept},
        recalled=sorted({*now.recalled, *(site for site in released if released[site] not in kept)}),
    )
    make_training_due(db)


def finish(db: Database) -> None:
    """Wipe what withdrawals have deleted, if the release that follows them is signed."""
    with db.transaction(write=False):
        last = db.value("SELECT max(id) FROM tombstones WHERE NOT erased")
        if last is None or standing(db).is_recalling:
            return
    db.scrub()
    db.rows("UPDATE tombstones SET erased = 1 WHERE NOT erased AND id <= ?", last)


def _add_tombstone(db: Database, mark: bytes) -> bool:
    """Whether the mark is new."""
    return bool(db.rows("INSERT OR IGNORE INTO tombstones (mark) VALUES (?) RETURNING id", mark))


def _erase(db: Database, key: Ed25519PrivateKey, gateways: Collection[str]) -> None:
    for gateway in gateways:
        db.rows("UPDATE tombstones SET name = ? WHERE mark = ?", gateway, tombstone(gateway, key))
        db.rows("DELETE FROM gateways WHERE name = ?", gateway)
        db.rows("DELETE FROM sites WHERE name = ?", gateway)
    history.erase_shaped_by(db, gateways)
    update(db, groups=[])
    recall(db, standing(db).released)

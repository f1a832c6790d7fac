"""Taking a wearer out for good.

A withdrawal has three steps, and a crash between them leaves the next one due. `withdraw` deletes the rows
and unsigns the current release. Training then gives the next release, so that the other wearers go straight
from one model to another. `finish` wipes the deleted bytes, and only then is the gateway told.
"""

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from glocal.programs.database import Database
from glocal.wire.messages import Release, digest, encode
from glocal.wire.signing import tombstone
from glocal_hub import history, releases
from glocal_hub.store import standing


def withdraw(db: Database, key: Ed25519PrivateKey, gateway: str) -> None:
    with db.transaction():
        if _bury(db, tombstone(gateway, key)):
            _erase(db, key, gateway)


def progress(db: Database, key: Ed25519PrivateKey, gateway: str) -> bool | None:
    """None if the gateway has not withdrawn, and otherwise whether that is finished."""
    erased = db.value("SELECT erased FROM tombstones WHERE mark = ?", tombstone(gateway, key))
    return None if erased is None else bool(erased)


def finish(db: Database) -> None:
    """Wipe what withdrawals have deleted, if the release that follows them is signed."""
    with db.transaction(write=False):
        last = db.value("SELECT max(id) FROM tombstones WHERE NOT erased")
        if last is None or standing(db).is_recalling:
            return
    db.scrub()
    db.rows("UPDATE tombstones SET erased = 1 WHERE NOT erased AND id <= ?", last)


def catch_up(db: Database, key: Ed25519PrivateKey, seen: Release) -> None:
    """Learn from a release of our own what a restored backup lacks: withdrawals, and how far numbers rose."""
    with db.transaction():
        new = {mark for mark in reversed(seen.tombstones) if _bury(db, mark)}
        if new:
            for (name,) in db.rows("SELECT name FROM gateways"):
                if tombstone(name, key) in new:
                    _erase(db, key, name)
        now = standing(db)
        if seen.number >= now.number and digest(encode(seen)) != now.release_digest:
            db.rows("UPDATE hub SET number = ?", seen.number)
            if not now.is_recalling:
                releases.issue(db, key, now.version)


def _bury(db: Database, mark: bytes) -> bool:
    """Whether the mark is new."""
    if not db.rows("INSERT OR IGNORE INTO tombstones (mark) VALUES (?) RETURNING id", mark):
        return False
    db.rows("UPDATE hub SET release = NULL, release_digest = NULL, revision = revision + 1")
    return True


def _erase(db: Database, key: Ed25519PrivateKey, gateway: str) -> None:
    db.rows("UPDATE tombstones SET name = ? WHERE mark = ?", gateway, tombstone(gateway, key))
    db.rows("DELETE FROM gateways WHERE name = ?", gateway)
    history.erase_shaped_by(db, gateway)
    db.rows(
        """UPDATE hub SET version = (SELECT version FROM models WHERE version = hub.version),
        newest = (SELECT version FROM models WHERE version = hub.newest)"""
    )

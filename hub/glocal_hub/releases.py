"""Which model the fleet is told to use. The service publishes whatever is signed here, by any process."""

import hashlib
from dataclasses import dataclass, field

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from glocal.errors import InputError
from glocal.programs.database import Database
from glocal.wire.messages import MAX_TOMBSTONES, Release, digest, encode
from glocal.wire.signing import sign
from glocal_hub import history
from glocal_hub.history import Candidate
from glocal_hub.store import standing


@dataclass(frozen=True)
class Outcome:
    """What came of training on one revision of the pool."""

    revision: int
    retrain_s: float | None = None
    model: Candidate | None = None
    suspects: dict[str, str] = field(default_factory=dict)
    problem: str | None = None


def issue(db: Database, key: Ed25519PrivateKey, version: str | None) -> None:
    """Sign the next release, of that model or of none."""
    with db.transaction():
        number = standing(db).number + 1
        db.rows("UPDATE models SET last_release = ? WHERE version = ?", number, version)
        history.prune(db)
        model = history.onnx(db, version) if version else b""
        marks = db.rows("SELECT mark FROM tombstones ORDER BY id DESC LIMIT ?", MAX_TOMBSTONES)
        tombstones = tuple(mark for (mark,) in marks)
        release = Release(number, version, hashlib.sha256(model).digest(), history.versions(db), tombstones)
        db.rows(
            "UPDATE hub SET number = ?, version = ?, release_digest = ?, release = ?",
            *(number, version, digest(encode(release)), sign(release, key, model)),
        )


def adopt(db: Database, key: Ed25519PrivateKey, outcome: Outcome) -> None:
    """Record a training run, and release its model unless there is a hold."""
    model = outcome.model
    with db.transaction():
        withdrawn = {name for (name,) in db.rows("SELECT name FROM tombstones")}
        if model and withdrawn.intersection(model.contributors):
            return  # someone withdrew while it trained, which has made another run due
        db.rows(
            "UPDATE hub SET trained = max(trained, ?), retrain_s = ?, problem = ?",
            *(outcome.revision, outcome.retrain_s, outcome.problem),
        )
        db.rows("UPDATE gateways SET suspect = NULL WHERE suspect NOTNULL")
        for name, reason in outcome.suspects.items():
            db.rows("UPDATE gateways SET suspect = ? WHERE name = ?", reason, name)
        if model:
            history.add(db, model)
            db.rows("UPDATE hub SET newest = ?", model.version)

        now = standing(db)
        # A withdrawal that took the held model away overrides the hold, which goes on with its replacement.
        chosen = model.version if model and not (now.held and (now.version or not now.is_recalling)) else None
        version = chosen or now.version or (history.last_released(db) if now.is_recalling else None)
        if now.is_recalling or version != now.version:
            issue(db, key, version)
        history.prune(db)


def hold(db: Database) -> None:
    db.rows("UPDATE hub SET held = 1")


def release(db: Database, key: Ed25519PrivateKey) -> None:
    """End a hold, and release the newest model."""
    with db.transaction():
        db.rows("UPDATE hub SET held = 0")
        now = standing(db)
        if now.newest and now.newest != now.version:
            issue(db, key, now.newest)


def roll_back(db: Database, key: Ed25519PrivateKey, prefix: str | None) -> None:
    """Release that model, or else the one before the current, and hold it."""
    with db.transaction():
        now = standing(db)
        version = history.last_released(db, now.version) if prefix is None else history.find(db, prefix)
        if version is None:
            raise InputError("The hub keeps no earlier release. 'glocal-hub models' lists what it has.")
        feature_set = db.value("SELECT feature_set FROM models WHERE version = ?", version)
        if feature_set != now.feature_set:
            raise InputError(
                f"Model {version} takes {feature_set} features, and the fleet now makes {now.feature_set}. "
                "Choose a later model."
            )
        hold(db)
        if version != now.version:
            issue(db, key, version)

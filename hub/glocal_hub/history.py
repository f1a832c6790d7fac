"""The models that the hub keeps. Each is checked against its digest before it is handed out."""

import hashlib
import json
import logging
import time
from collections.abc import Collection
from dataclasses import dataclass

from glocal.errors import InputError, StateError
from glocal.programs.database import Database
from glocal.wire.messages import Release, digest
from glocal_hub.store import FLEET, Lineup

log = logging.getLogger(__name__)

# As bytes, because a flipped bit may leave text that cannot be decoded.
_CHECKED = "CAST(version AS BLOB), CAST(sha256 AS BLOB), CAST(contributors AS BLOB), CAST(checksum AS BLOB)"


@dataclass(frozen=True)
class Candidate:
    """A model that has passed its checks."""

    version: str
    feature_set: str
    format: int
    onnx: bytes
    contributors: tuple[str, ...]
    validation_auc: float | None
    borrowed: float = 0.0


def checksum(version: bytes, sha256: bytes, contributors: bytes | None) -> str:
    """Covers the columns that releases and withdrawals rely on. `sha256` covers the model itself."""
    return digest(version + sha256 + (contributors or b""))


def add(db: Database, model: Candidate, site: str) -> None:
    """Make it the newest. A version that is trained again keeps its earlier contributors too."""
    earlier = db.rows(
        "DELETE FROM models WHERE version = ? RETURNING last_release, contributors", model.version
    )
    last_release, others = earlier[0] if earlier else (None, None)
    names = sorted({*model.contributors, *json.loads(others or "[]")})
    listed, sha256 = json.dumps(names), hashlib.sha256(model.onnx).digest()
    db.rows(
        "INSERT INTO models VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        *(model.version, site, model.feature_set, model.format, time.time()),
        *(model.validation_auc, model.borrowed, last_release, len(names), sha256),
        *(checksum(model.version.encode(), sha256, listed.encode()), model.onnx, listed),
    )


def expect(db: Database, release: Release) -> None:
    """Add an empty row for each unknown model of the release. Gateways will send its ONNX file."""
    for model in release.models:
        db.rows(
            """INSERT OR IGNORE INTO models
            (version, site, feature_set, trained_utc, contributor_count, sha256, checksum)
            SELECT ?, ?, coalesce(feature_set, ''), ?, 0, ?, ? FROM hub""",
            *(model.version, model.site or FLEET, time.time(), model.sha256),
            checksum(model.version.encode(), model.sha256, None),
        )


def resupply(db: Database, model: bytes) -> None:
    """Take the model if it is one that is missing, as its digest shows."""
    sha256 = hashlib.sha256(model).digest()
    if version := db.value("SELECT version FROM models WHERE onnx ISNULL AND sha256 = ?", sha256):
        from glocal.models.runtime import load_onnx  # the hub's own process otherwise never needs it

        info = load_onnx(model).info
        db.rows(
            "UPDATE models SET onnx = ?, format = ?, feature_set = ? WHERE version = ?",
            *(model, info.format, info.feature_set, version),
        )
        log.info("Model %s came back from the fleet.", version)


def set_aside_damaged(db: Database) -> bool:
    """Drop what does not match its digest, and say whether anything did not."""
    found = False
    for row, *checked, data in db.rows(f"SELECT id, {_CHECKED}, CAST(onnx AS BLOB) FROM models"):
        if not _is_whole(*checked):
            db.rows("DELETE FROM models WHERE id = ?", row)
        elif data is not None and hashlib.sha256(data).digest() != checked[1]:
            db.rows("UPDATE models SET onnx = NULL WHERE id = ?", row)
        else:
            continue
        found = True
        log.error("A model in %s was damaged, and is set aside. Check that disk.", db.path)
    return found


def versions(db: Database) -> tuple[str, ...]:
    """Newest first."""
    return tuple(version for (version,) in db.rows("SELECT version FROM models ORDER BY id DESC"))


def trained_for(db: Database, lineup: Lineup) -> dict[str, str]:
    """For each site, the site that its model was trained for. A rollback can make the two differ."""
    site_of = dict(db.rows("SELECT version, site FROM models"))
    return {site: site_of.get(version, site) for site, version in lineup.items()}


def missing(db: Database) -> set[str]:
    return {version for (version,) in db.rows("SELECT version FROM models WHERE onnx ISNULL")}


def find(db: Database, prefix: str) -> str:
    """The one version that starts so."""
    found = [version for version in versions(db) if prefix and version.startswith(prefix.lower())]
    if len(found) != 1:
        fault = "More than one model's version starts with" if found else "The hub keeps no model"
        raise InputError(f"{fault} {prefix[:80]!r}. 'glocal-hub models' lists the versions.")
    return found[0]


def sha256(db: Database, version: str) -> bytes:
    """The digest that the model had when it was trained."""
    rows = db.rows(f"SELECT {_CHECKED} FROM models WHERE version = ?", version)
    if not rows or not _is_whole(*rows[0]):
        raise _damaged(db, version)
    return bytes(rows[0][1])


def onnx(db: Database, version: str) -> bytes:
    data: bytes | None = db.value("SELECT CAST(onnx AS BLOB) FROM models WHERE version = ?", version)
    if data is None or hashlib.sha256(data).digest() != sha256(db, version):
        raise _damaged(db, version)
    return data


def sound_onnx(db: Database, version: str | None) -> bytes | None:
    """None if the model is damaged or missing."""
    try:
        return onnx(db, version) if version else None
    except StateError:
        return None


def contributors(db: Database, version: str) -> list[str]:
    """Empty for a model that came back from the fleet."""
    sha256(db, version)  # raises if the row is damaged
    names: list[str] = json.loads(
        db.value("SELECT contributors FROM models WHERE version = ?", version) or "[]"
    )
    return names


def erase_shaped_by(db: Database, gateways: Collection[str]) -> None:
    """Erase the models that these gateways contributed to, and those whose contributors are unknown."""
    set_aside_damaged(db)
    db.rows("DELETE FROM models WHERE contributors ISNULL")
    for gateway in gateways:
        db.rows("DELETE FROM models WHERE ? IN (SELECT value FROM json_each(contributors))", gateway)


def _is_whole(version: bytes, sha256: bytes, contributors: bytes | None, stored: bytes) -> bool:
    return checksum(version or b"", sha256 or b"", contributors).encode() == stored


def _damaged(db: Database, version: str) -> StateError:
    return StateError(
        f"Model {version} in {db.path} is damaged or missing, and was not used. "
        "Choose another from 'glocal-hub models', or restore a backup."
    )

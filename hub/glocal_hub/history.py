"""The models that the hub keeps."""

import json
import time
from dataclasses import dataclass
from typing import Final

from glocal.errors import InputError
from glocal.programs.database import Database
from glocal.wire.messages import MAX_KEPT

KEEP_RELEASED: Final = 50
KEEP_STAGED: Final = 10
KEEP_PINNED: Final = MAX_KEPT - KEEP_RELEASED - KEEP_STAGED


@dataclass(frozen=True)
class Candidate:
    """A model that has passed its checks."""

    version: str
    feature_set: str
    onnx: bytes
    contributors: tuple[str, ...]
    validation_auc: float | None


def add(db: Database, model: Candidate) -> None:
    """Make it the newest. A version that comes again keeps everyone who ever gave it."""
    earlier = db.rows(
        "DELETE FROM models WHERE version = ? RETURNING last_release, contributors", model.version
    )
    last_release, others = earlier[0] if earlier else (None, "[]")
    names = sorted({*model.contributors, *json.loads(others)})
    db.rows(
        "INSERT INTO models VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
        *(model.version, model.feature_set, time.time(), model.validation_auc, last_release),
        *(len(names), model.onnx, json.dumps(names)),
    )


def prune(db: Database) -> None:
    """Keep the latest releases, the latest models never released, and those that gateways have pinned."""
    db.rows(
        """DELETE FROM models WHERE version NOT IN (
            SELECT * FROM (SELECT version FROM models WHERE last_release ORDER BY last_release DESC LIMIT ?)
            UNION SELECT * FROM (
                SELECT version FROM models WHERE last_release ISNULL ORDER BY id DESC LIMIT ?
            )
            UNION SELECT * FROM (
                SELECT version FROM models WHERE version IN (SELECT pin FROM gateways) ORDER BY id LIMIT ?
            )
        )""",
        *(KEEP_RELEASED, KEEP_STAGED, KEEP_PINNED),
    )


def versions(db: Database) -> tuple[str, ...]:
    """Newest first."""
    return tuple(version for (version,) in db.rows("SELECT version FROM models ORDER BY id DESC"))


def find(db: Database, prefix: str) -> str:
    """The one version that starts so."""
    found = [version for version in versions(db) if prefix and version.startswith(prefix.lower())]
    if len(found) != 1:
        fault = "More than one model's version starts with" if found else "The hub keeps no model"
        raise InputError(f"{fault} {prefix[:80]!r}. 'glocal-hub models' lists the versions.")
    return found[0]


def onnx(db: Database, version: str) -> bytes:
    data: bytes = db.value("SELECT onnx FROM models WHERE version = ?", version)
    return data


def contributors(db: Database, version: str) -> list[str]:
    names: list[str] = json.loads(db.value("SELECT contributors FROM models WHERE version = ?", version))
    return names


def last_released(db: Database, other_than: str | None = None) -> str | None:
    """The model that the fleet had most recently, of those that its features still fit."""
    version: str | None = db.value(
        """SELECT version FROM models WHERE last_release AND version IS NOT ?
        AND feature_set = (SELECT feature_set FROM hub) ORDER BY last_release DESC""",
        other_than,
    )
    return version


def erase_shaped_by(db: Database, gateway: str) -> None:
    db.rows("DELETE FROM models WHERE ? IN (SELECT value FROM json_each(contributors))", gateway)

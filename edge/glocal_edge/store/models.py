"""The stored models, by role.

`local` and `global` are the newest of their kind. `active` is a copy of the one to detect with, beside its
correction. It changes in one transaction and only to a model that loads, so a fault leaves the previous one.
"""

from collections.abc import Set
from dataclasses import dataclass
from typing import Literal, TypeAlias

from glocal.errors import InputError, StateError
from glocal.models.correction import Correction
from glocal.models.kernel import Model
from glocal.models.scorer import Scorer
from glocal.programs.database import Database
from glocal_edge.store.wearer import note_change, read_wearer, require_present

Kind: TypeAlias = Literal["local", "global"]
Role: TypeAlias = Kind | Literal["active"]


@dataclass(frozen=True)
class StoredModel:
    kind: Kind
    version: str
    correction: bytes | None
    """None for a local model, which has seen the wearer's labels, and until one is fitted."""

    data: bytes

    def load(self) -> Scorer:
        if self.kind == "local":
            return Model.from_bytes(self.data)
        from glocal.models.runtime import load_onnx  # 20 MB that a gateway with no hub never needs

        return load_onnx(self.data)

    def load_correction(self) -> Correction | None:
        return None if self.correction is None else Correction.from_bytes(self.correction)


@dataclass(frozen=True)
class Choice:
    """What to detect with."""

    model: Scorer | None
    correction: Correction | None = None

    @property
    def version(self) -> str | None:
        return self.model.info.version if self.model else None


def read_model(db: Database, role: Role) -> StoredModel | None:
    rows = db.rows("SELECT kind, version, correction, data FROM models WHERE role = ?", role)
    return StoredModel(*rows[0]) if rows else None


def write_model(db: Database, role: Role, model: StoredModel | None) -> None:
    if model is None:
        db.rows("DELETE FROM models WHERE role = ?", role)
    elif model != read_model(db, role):
        values = (role, model.kind, model.version, model.correction, model.data)
        db.rows("INSERT OR REPLACE INTO models VALUES (?, ?, ?, ?, ?)", *values)


def active_choice(db: Database) -> Choice:
    """What the service detects with."""
    active = read_model(db, "active")
    try:
        return Choice(active.load(), active.load_correction()) if active else Choice(None)
    except InputError as error:
        raise StateError(
            f"The model in {db.path.parent} does not load. {error} "
            "`glocal-edge pin --off` frees and retrains this wearer's model."
        ) from None


def best_model(db: Database) -> StoredModel | None:
    """The one that is to become active."""
    return read_model(db, "global") or read_model(db, "local")


def awaits_correction(db: Database) -> bool:
    """Whether the global model is held back, or is in use uncorrected, until training has seen it."""
    return bool(
        db.value(
            """SELECT 1 FROM wearer, models AS newest WHERE revision > 0 AND NOT pinned AND role = 'global'
               AND NOT EXISTS (SELECT 1 FROM models
                               WHERE role = 'active' AND version = newest.version AND correction NOTNULL)"""
        )
    )


def activate_if_free(db: Database) -> None:
    """Do not wait for a correction if there are no labels to fit one, or nothing to detect with meanwhile."""
    wearer = read_wearer(db)
    if not wearer.pinned and (wearer.revision == 0 or read_model(db, "active") is None):
        write_model(db, "active", best_model(db))


def recall(db: Database, kept: Set[str]) -> None:
    """Erase every global model but those kept, and the pin with it."""
    rows = db.rows("SELECT * FROM models")
    # Emptying a table zeroes all its pages. Deleting single rows can leave copies in a page's free space.
    db.rows("DELETE FROM models")
    for role, kind, version, *rest in rows:
        if kind == "local" or version in kept:
            db.rows("INSERT INTO models VALUES (?, ?, ?, ?, ?)", role, kind, version, *rest)
        elif role == "active":
            db.rows("UPDATE wearer SET pinned = 0")


def pin(db: Database, sensitivity: int) -> StoredModel:
    """Fix the active model, its correction and the sensitivity."""
    with db.transaction():
        require_present(db)
        active = read_model(db, "active")
        if active is None:
            raise StateError(
                f"{db.path.parent} has no model to pin. "
                "Run `glocal-edge learn`, or connect to a hub with `glocal-edge run`."
            )
        db.rows("UPDATE wearer SET pinned = 1, sensitivity = ?", sensitivity)
    return active


def unpin(db: Database) -> None:
    with db.transaction():
        db.rows("UPDATE wearer SET pinned = 0")
        activate_if_free(db)
        if read_wearer(db).revision:
            note_change(db)  # the correction has missed the labels that came under the pin

"""The one row of facts about the wearer, and how far training has caught up with their labels."""

import logging

import msgspec

from glocal.detection.cue import SENSITIVITIES
from glocal.errors import StateError
from glocal.methods import METHODS, Method
from glocal.programs.database import Database
from glocal.programs.folders import is_served

log = logging.getLogger(__name__)


class Wearer(msgspec.Struct, frozen=True, array_like=True):
    method_name: str
    patient: str | None
    """As the learnt files name them, if they do."""

    max_store_mb: float
    sensitivity: int
    """That of the pin, or else of the last run."""

    pinned: bool
    forgotten: bool
    revision: int
    """Rises whenever the labels change."""

    trained_revision: int
    trained_features: str | None
    shortfall: str | None
    """How much more must be labelled before the local model may cue."""

    def __post_init__(self) -> None:
        # A flipped bit could otherwise make the cap negative, and so empty the store.
        if self.method_name not in METHODS or self.sensitivity not in SENSITIVITIES or self.max_store_mb < 1:
            raise ValueError("No command can have set this.")

    @property
    def method(self) -> Method:
        return METHODS[self.method_name]

    @property
    def untrained(self) -> bool:
        """Whether the upload and the local model are older than the labels, the features or the release."""
        trained_on = (self.trained_revision, self.trained_features)
        return self.revision > 0 and trained_on != (self.revision, self.method.features.name)

    def allowed_sensitivity(self, asked: int) -> int:
        """The pinned one if there is a pin. Asking for another only warns, since the service must start."""
        if self.pinned and asked != self.sensitivity:
            log.warning(
                "The sensitivity stays pinned at %d, not %d. `glocal-edge pin --off` frees it.",
                self.sensitivity,
                asked,
            )
        return self.sensitivity if self.pinned else asked


def read_wearer(db: Database) -> Wearer:
    return db.only_row("wearer", Wearer)


def require_present(db: Database) -> Wearer:
    """The wearer, unless they have been forgotten."""
    wearer = read_wearer(db)
    if wearer.forgotten:
        raise StateError(
            f"The wearer of {db.path.parent} was forgotten, so it takes no more data. "
            "Use a new --state folder, and a new name if they rejoin the fleet."
        )
    return wearer


def note_change(db: Database) -> None:
    """The labels have changed, so training is due."""
    db.rows("UPDATE wearer SET revision = revision + 1")


def note_training(db: Database, wearer: Wearer, shortfall: str | None) -> None:
    """Training has caught up with this earlier reading of the wearer."""
    db.rows(
        "UPDATE wearer SET trained_revision = ?, trained_features = ?, shortfall = ?",
        wearer.revision,
        wearer.method.features.name,
        shortfall,
    )


def configure(db: Database, method: str | None, max_store_mb: float | None, *, serving: bool = False) -> None:
    """Keep the settings that were given. A run that leaves them out must not shrink the store."""
    wearer = read_wearer(db)
    if max_store_mb not in (None, wearer.max_store_mb):
        db.rows("UPDATE wearer SET max_store_mb = ?", max_store_mb)
    if method in (None, wearer.method_name):
        return
    if wearer.pinned or (not serving and is_served(db.path.parent)):
        remedy = "Run `glocal-edge pin --off` first" if wearer.pinned else "Stop its service first"
        raise StateError(
            f"{db.path.parent} detects by the {wearer.method_name} method, not {method}. "
            f"{remedy}, or leave --method out."
        )
    with db.transaction():
        db.rows("UPDATE wearer SET method = ?, trained_features = NULL", method)
        db.rows("UPDATE exchange SET outbox = NULL")
        db.rows("DELETE FROM models")


def set_sensitivity(db: Database, sensitivity: int) -> None:
    if read_wearer(db).sensitivity != sensitivity:
        db.rows("UPDATE wearer SET sensitivity = ? WHERE NOT pinned", sensitivity)


def set_patient(db: Database, patient: str | None) -> None:
    db.rows("UPDATE wearer SET patient = ?", patient)

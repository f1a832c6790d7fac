"""The hub's database, and the one row that says where the hub stands."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Final

from glocal.errors import StateError
from glocal.methods import Method
from glocal.programs.database import Database

FORMAT: Final = 1
FILE: Final = "hub.db"

# Times are for people to read. Nothing is ordered or decided by them.
SCHEMA: Final = """
CREATE TABLE hub (
    method TEXT,
    feature_set TEXT,
    broker TEXT,
    broker_problem TEXT,
    page TEXT,
    revision INTEGER NOT NULL DEFAULT 0,
    trained INTEGER NOT NULL DEFAULT 0,
    retrain_s REAL,
    problem TEXT,
    newest TEXT,
    held INTEGER NOT NULL DEFAULT 0,
    number INTEGER NOT NULL DEFAULT 0,
    published INTEGER NOT NULL DEFAULT 0,
    version TEXT,
    release_digest TEXT,
    release BLOB
);
INSERT INTO hub DEFAULT VALUES;

CREATE TABLE gateways (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    contact_utc REAL NOT NULL,
    health BLOB,
    pin TEXT,
    refusal TEXT,
    suspect TEXT,
    sequence INTEGER NOT NULL DEFAULT 0,
    upload TEXT,
    upload_bytes INTEGER NOT NULL DEFAULT 0,
    vectors INTEGER NOT NULL DEFAULT 0,
    freeze_vectors INTEGER NOT NULL DEFAULT 0
);

-- Apart from gateways, so that a heartbeat does not write the vectors again.
CREATE TABLE uploads (
    name TEXT PRIMARY KEY REFERENCES gateways (name) ON DELETE CASCADE,
    feature_set TEXT NOT NULL,
    contribution BLOB NOT NULL
);

CREATE TABLE models (
    id INTEGER PRIMARY KEY,
    version TEXT NOT NULL UNIQUE,
    feature_set TEXT NOT NULL,
    trained_utc REAL NOT NULL,
    validation_auc REAL,
    last_release INTEGER,
    contributor_count INTEGER NOT NULL,
    onnx BLOB NOT NULL,
    contributors TEXT NOT NULL
);

-- The name is null when a restored hub learnt the mark from the fleet, and knows no gateway that matches it.
CREATE TABLE tombstones (
    id INTEGER PRIMARY KEY,
    mark BLOB NOT NULL UNIQUE,
    name TEXT,
    erased INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX unerased ON tombstones (id) WHERE NOT erased;
"""


@dataclass(frozen=True)
class Standing:
    method: str | None
    feature_set: str | None
    broker: str | None
    broker_problem: str | None
    page: str | None
    revision: int
    """Rises with every change to the pool."""

    trained: int
    """The revision that was last trained on, whether or not it gave a model."""

    retrain_s: float | None
    problem: str | None
    """Why it gave none."""

    newest: str | None
    """The model that training last gave."""

    held: bool
    number: int
    """Of the current release."""

    published: int
    """The last release that was handed to the broker."""

    version: str | None
    release_digest: str | None
    """None from a withdrawal until the release that follows it."""

    @property
    def is_recalling(self) -> bool:
        return self.release_digest is None

    @property
    def needs_training(self) -> bool:
        return self.trained < self.revision


_READ_STANDING: Final = f"SELECT {', '.join(field.name for field in fields(Standing))} FROM hub"


@contextmanager
def open_store(state: Path, *, create: bool = False) -> Iterator[Database]:
    if not create and not (state / FILE).exists():
        raise StateError(f"No hub has run in {state}. Check --state, or start one with 'glocal-hub run'.")
    with closing(Database(state / FILE, SCHEMA, FORMAT, create=create)) as db:
        yield db


def standing(db: Database) -> Standing:
    return Standing(*db.rows(_READ_STANDING)[0])


def use_method(db: Database, method: Method) -> None:
    """Train by this method from now on. Uploads of other features wait, unused, to be replaced."""
    db.rows(
        """UPDATE hub SET method = ?, feature_set = ?, revision = revision + EXISTS (SELECT 1 FROM uploads)
        WHERE feature_set IS NOT ?""",
        *(method.name, method.feature_set, method.feature_set),
    )

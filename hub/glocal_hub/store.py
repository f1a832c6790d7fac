"""The hub's database, and the one row that says where the hub stands."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Final, TypeAlias

import msgspec

from glocal.errors import StateError
from glocal.programs.database import Database

if TYPE_CHECKING:  # NumPy would double the time that `status` and `enroll` take
    from glocal.methods import Method

FORMAT: Final = 2
FILE: Final = "hub.db"

Lineup: TypeAlias = Mapping[str, str]
"""A model's version for each site that has its own, and for the whole fleet under `FLEET`."""

FLEET: Final = ""

# Times are for people to read. The protocol orders and decides nothing by them. JSON is marked as such.
SCHEMA: Final = """
CREATE TABLE hub (
    method TEXT,
    feature_set TEXT,
    broker TEXT,
    broker_problem TEXT,
    page TEXT,
    silent_after_s REAL NOT NULL DEFAULT 300,
    offline_utc REAL,
    revision INTEGER NOT NULL DEFAULT 0,
    trained INTEGER NOT NULL DEFAULT 0,
    retrain_s REAL,
    problems TEXT NOT NULL DEFAULT '{}', -- JSON
    groups TEXT NOT NULL DEFAULT '[]', -- JSON
    newest TEXT NOT NULL DEFAULT '{}', -- JSON
    released TEXT NOT NULL DEFAULT '{}', -- JSON
    recalled TEXT NOT NULL DEFAULT '[]', -- JSON
    changed_utc REAL NOT NULL DEFAULT 0,
    held INTEGER NOT NULL DEFAULT 0,
    hold_changes INTEGER NOT NULL DEFAULT 0,
    number INTEGER NOT NULL DEFAULT 0,
    published INTEGER NOT NULL DEFAULT 0,
    release_digest TEXT,
    release BLOB
);
INSERT INTO hub DEFAULT VALUES;

CREATE TABLE gateways (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    contact_utc REAL NOT NULL,
    outdated_utc REAL,
    device BLOB,
    pin TEXT,
    refusal TEXT,
    refusal_utc REAL,
    suspect TEXT,
    suspect_utc REAL,
    sequence INTEGER NOT NULL DEFAULT 0,
    revision INTEGER NOT NULL DEFAULT 0,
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

-- A wearer may be given a site before their gateway has ever connected.
CREATE TABLE sites (
    name TEXT PRIMARY KEY,
    site TEXT,
    assigned_utc REAL NOT NULL
);
CREATE TABLE trusted (name TEXT PRIMARY KEY REFERENCES gateways (name) ON DELETE CASCADE);

-- A model that came back from the fleet has no contributors. A damaged or missing one has no onnx.
CREATE TABLE models (
    id INTEGER PRIMARY KEY,
    version TEXT NOT NULL UNIQUE,
    site TEXT NOT NULL, -- the one that it was trained for, as in a lineup
    feature_set TEXT NOT NULL,
    format INTEGER,
    trained_utc REAL NOT NULL,
    validation_auc REAL,
    borrowed REAL NOT NULL DEFAULT 0,
    last_release INTEGER,
    contributor_count INTEGER NOT NULL,
    sha256 BLOB NOT NULL,
    checksum TEXT NOT NULL,
    onnx BLOB,
    contributors TEXT -- JSON
);

CREATE TABLE lineups (
    id INTEGER PRIMARY KEY,
    versions TEXT NOT NULL UNIQUE, -- JSON
    last_release INTEGER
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


class Standing(msgspec.Struct, frozen=True):
    method: str | None
    feature_set: str | None
    broker: str | None
    broker_problem: str | None
    page: str | None
    silent_after_s: float
    offline_utc: float | None
    """Since when the hub has been stopped or cut off, until gateways have had time to find it again."""

    revision: int
    """Rises with every change to the pool of uploads, or to how it is to be trained."""

    trained: int
    """The revision that was last trained on, whether or not it gave a model."""

    retrain_s: float | None
    problems: dict[str, str]
    """Why that training gave a site or the fleet no model. The keys are those of a `Lineup`."""

    groups: list[list[str]]
    """Gateways that disagree, although no site tells them apart."""

    newest: dict[str, str]
    """The lineup that training last gave."""

    released: dict[str, str]
    recalled: list[str]
    """The sites whose released model a withdrawal has erased, until the release that follows it."""

    changed_utc: float
    """When the released lineup last changed."""

    held: bool
    hold_changes: int
    number: int
    """Of the current release."""

    published: int
    """The last release that was handed to the broker."""

    release_digest: str | None
    """None from a withdrawal until the release that follows it."""

    @property
    def version(self) -> str | None:
        return self.released.get(FLEET)

    @property
    def problem(self) -> str | None:
        return self.problems.get(FLEET)

    @property
    def is_recalling(self) -> bool:
        return self.release_digest is None

    @property
    def needs_training(self) -> bool:
        return self.trained < self.revision


_COLUMNS: Final = Standing.__struct_fields__
_JSON_COLUMNS: Final = ("problems", "groups", "newest", "released", "recalled")


@contextmanager
def open_store(state: Path, *, create: bool = False) -> Iterator[Database]:
    if not create and not (state / FILE).exists():
        raise StateError(f"No hub has run in {state}. Check --state, or start one with 'glocal-hub run'.")
    with closing(Database(state / FILE, SCHEMA, FORMAT, create=create, migrations={1: _from_format_1})) as db:
        yield db


def _from_format_1(db: Database) -> None:
    from glocal_hub.migration import from_format_1  # it builds on this module

    from_format_1(db)


def standing(db: Database) -> Standing:
    row = dict(zip(_COLUMNS, db.rows(f"SELECT {', '.join(_COLUMNS)} FROM hub")[0], strict=True))
    try:
        row |= {column: msgspec.json.decode(row[column]) for column in _JSON_COLUMNS}
        return msgspec.convert(row, Standing, strict=False)
    except (msgspec.DecodeError, TypeError):
        raise StateError(f"{db.path} is damaged. Restore the state folder from a backup.") from None


def update(db: Database, **columns: Any) -> None:
    """Set columns of the hub's row."""
    values = [as_json(value) if name in _JSON_COLUMNS else value for name, value in columns.items()]
    db.rows(f"UPDATE hub SET {', '.join(f'{name} = ?' for name in columns)}", *values)


def as_json(value: object) -> str:
    """Equal values give equal text."""
    return msgspec.json.encode(value, order="sorted").decode()


def model_for(lineup: Lineup, site: str | None) -> str | None:
    return lineup.get(site or FLEET) or lineup.get(FLEET)


def last_contact_utc(db: Database) -> float | None:
    """With any gateway. It stands for the time at which a hub that was killed went offline."""
    contact_utc: float | None = db.value("SELECT max(contact_utc) FROM gateways")
    return contact_utc


def make_training_due(db: Database) -> None:
    db.rows("UPDATE hub SET revision = revision + 1")


def use_method(db: Database, method: "Method") -> None:
    """Train by this method from now on. Uploads of other features wait, unused, to be replaced."""
    db.rows(
        """UPDATE hub SET method = ?, feature_set = ?, revision = revision + EXISTS (SELECT 1 FROM uploads)
        WHERE feature_set IS NOT ?""",
        *(method.name, method.feature_set, method.feature_set),
    )

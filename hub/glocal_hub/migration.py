"""From the `hub.db` of release 0.1.0 to format 2. `Database` runs this in one transaction."""

import hashlib
import time
from contextlib import suppress

import msgspec

from glocal.errors import InputError
from glocal.programs.database import Database
from glocal.wire.messages import Health, Release, SensorHealth, Signed, decode
from glocal.wire.signing import without_model
from glocal_hub.devices import Device
from glocal_hub.history import checksum
from glocal_hub.store import FLEET, as_json

# Format 2 is written out here, so that this step stays as it is when `store.SCHEMA` changes.
_CHANGES = """
ALTER TABLE hub RENAME TO hub_1;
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
    problems TEXT NOT NULL DEFAULT '{}',
    groups TEXT NOT NULL DEFAULT '[]',
    newest TEXT NOT NULL DEFAULT '{}',
    released TEXT NOT NULL DEFAULT '{}',
    recalled TEXT NOT NULL DEFAULT '[]',
    changed_utc REAL NOT NULL DEFAULT 0,
    held INTEGER NOT NULL DEFAULT 0,
    hold_changes INTEGER NOT NULL DEFAULT 0,
    number INTEGER NOT NULL DEFAULT 0,
    published INTEGER NOT NULL DEFAULT 0,
    release_digest TEXT,
    release BLOB
);
-- Training falls due, so that the fleet gets a model of the new kind unless it is held.
INSERT INTO hub (
    method, feature_set, broker, broker_problem, page, revision, trained, retrain_s, held, hold_changes,
    number, published, release_digest
) SELECT
    method, feature_set, broker, broker_problem, page, revision + EXISTS (SELECT 1 FROM uploads), trained,
    retrain_s, held, held, number, published, release_digest
FROM hub_1;

ALTER TABLE gateways RENAME COLUMN health TO device;
ALTER TABLE gateways ADD COLUMN outdated_utc REAL;
ALTER TABLE gateways ADD COLUMN refusal_utc REAL;
ALTER TABLE gateways ADD COLUMN suspect_utc REAL;
ALTER TABLE gateways ADD COLUMN revision INTEGER NOT NULL DEFAULT 0;

CREATE TABLE sites (
    name TEXT PRIMARY KEY,
    site TEXT,
    assigned_utc REAL NOT NULL
);
CREATE TABLE trusted (name TEXT PRIMARY KEY REFERENCES gateways (name) ON DELETE CASCADE);

ALTER TABLE models RENAME TO models_1;
CREATE TABLE models (
    id INTEGER PRIMARY KEY,
    version TEXT NOT NULL UNIQUE,
    site TEXT NOT NULL,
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
    contributors TEXT
);
CREATE TABLE lineups (
    id INTEGER PRIMARY KEY,
    versions TEXT NOT NULL UNIQUE,
    last_release INTEGER
);
"""


def from_format_1(db: Database) -> None:
    db.script(_CHANGES)
    [(version, newest, problem, release)] = db.rows("SELECT version, newest, problem, release FROM hub_1")
    signed = _envelope(release)
    db.rows(
        "UPDATE hub SET released = ?, newest = ?, problems = ?, recalled = ?, release = ?, changed_utc = ?",
        *(as_json({FLEET: value} if value else {}) for value in (version, newest, problem)),
        *(as_json([] if version or release else [FLEET]), signed and without_model(signed), time.time()),
    )
    _convert_models(db, signed)
    _convert_health(db)
    db.script("DROP TABLE hub_1;\nDROP TABLE models_1;")


def _envelope(release: bytes | None) -> Signed | None:
    with suppress(InputError):  # a damaged one is signed again
        return decode(release or b"", Signed)
    return None


def _convert_models(db: Database, signed: Signed | None) -> None:
    """Format 1 has a digest of the released model alone. The others are taken as they stand."""
    sound = {}
    with suppress(InputError):
        if signed and (release := decode(signed.body, Release)).model_sha256 == _sha256(signed.model):
            sound[release.version] = signed.model
    for row, version, stored, contributors in db.rows("SELECT id, version, onnx, contributors FROM models_1"):
        onnx = sound.get(version, stored)
        db.rows(
            """INSERT INTO models SELECT id, version, '', feature_set, 1, trained_utc, validation_auc, 0,
            last_release, contributor_count, ?, ?, ?, contributors FROM models_1 WHERE id = ?""",
            *(_sha256(onnx), checksum(version.encode(), _sha256(onnx), contributors.encode()), onnx, row),
        )
        db.rows(
            "INSERT INTO lineups SELECT id, ?, last_release FROM models_1 WHERE id = ?",
            *(as_json({FLEET: version}), row),
        )


def _convert_health(db: Database) -> None:
    db.rows("UPDATE gateways SET outdated_utc = ?", time.time())
    for name, contact_utc, stored in db.rows(
        "SELECT name, contact_utc, device FROM gateways WHERE device NOTNULL"
    ):
        with suppress(ValueError, TypeError):  # the next report replaces a damaged one
            _, software, working, disk_free_mb, model, pinned, problem = msgspec.msgpack.decode(stored)
            sensors = tuple(SensorHealth(sensor, "working") for sensor in working)
            health = Health(
                *(software, sensors, disk_free_mb, model, pinned, problem),
                detector="hub" if model else "none",
                live=bool(working),
                has_run_live=bool(working),
            )
            device = Device(health, worked_utc=dict.fromkeys(working, contact_utc))
            db.rows("UPDATE gateways SET device = ? WHERE name = ?", device.to_bytes(), name)


def _sha256(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()

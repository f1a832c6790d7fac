"""The tables of a state folder, and the migration from each earlier format."""

import hashlib
from contextlib import suppress
from dataclasses import replace
from typing import Final

from glocal.errors import InputError
from glocal.models.correction import Correction
from glocal.programs.database import Database
from glocal.wire.messages import Release, Signed, decode
from glocal_edge.store.labels import LabelRow, write_label
from glocal_edge.store.models import Kind, Role, StoredModel, keep_sound_models

FORMAT: Final = 2

BULKY: Final = ("blocks", "traces")
"""Each of their rows says its own format, so a migration takes no time and no space for them."""

_SINCE_2: Final = """
CREATE TABLE labels (
    recording INTEGER NOT NULL REFERENCES recordings,
    start_s REAL NOT NULL,
    end_s REAL NOT NULL,
    label INTEGER NOT NULL CHECK (label IN (0, 1, 2)),
    edition INTEGER NOT NULL,
    checksum INTEGER NOT NULL,
    PRIMARY KEY (recording, start_s)
) WITHOUT ROWID;

CREATE TABLE models (
    role TEXT PRIMARY KEY CHECK (role IN ('local', 'global', 'file', 'active', 'spare')),
    kind TEXT NOT NULL CHECK (kind IN ('local', 'global', 'file')),
    info TEXT NOT NULL,
    correction BLOB,
    data BLOB NOT NULL,
    checksum INTEGER NOT NULL
);

CREATE TABLE detectors (
    recording INTEGER NOT NULL REFERENCES recordings,
    start_s REAL NOT NULL,
    model_version TEXT,
    sensitivity INTEGER NOT NULL
);

CREATE TABLE damage (
    part TEXT NOT NULL CHECK (part IN ('blocks', 'traces', 'labels', 'models')),
    recording INTEGER,
    start_s REAL,
    end_s REAL,
    found_utc REAL NOT NULL,
    UNIQUE (part, recording, start_s)
);
"""

SCHEMA: Final = f"""
CREATE TABLE wearer (
    method TEXT NOT NULL DEFAULT 'default',
    patient TEXT,
    max_store_mb REAL NOT NULL DEFAULT 2000,
    sensitivity INTEGER NOT NULL DEFAULT 0,
    pinned INTEGER NOT NULL DEFAULT 0,
    forgotten INTEGER NOT NULL DEFAULT 0,
    revision INTEGER NOT NULL DEFAULT 0,
    trained_revision INTEGER NOT NULL DEFAULT 0,
    trained_features TEXT,
    shortfall TEXT
);
INSERT INTO wearer DEFAULT VALUES;

CREATE TABLE exchange (
    name TEXT,
    hub_key BLOB,
    outbox BLOB,
    acknowledged TEXT,
    refusal TEXT,
    withdrawn INTEGER NOT NULL DEFAULT 0,
    notice BLOB,
    probe INTEGER NOT NULL DEFAULT 0,
    participation BLOB
);
INSERT INTO exchange DEFAULT VALUES;

CREATE TABLE recordings (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    fingerprints TEXT,
    start_utc REAL,
    clock_synchronised INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE blocks (
    recording INTEGER NOT NULL REFERENCES recordings,
    start_s REAL NOT NULL,
    end_s REAL NOT NULL,
    size INTEGER NOT NULL,
    data BLOB NOT NULL
);
CREATE INDEX blocks_by_time ON blocks (recording, start_s, end_s, size);

CREATE TABLE marks (
    id INTEGER PRIMARY KEY,
    recording INTEGER NOT NULL REFERENCES recordings,
    time_s REAL NOT NULL,
    utc REAL NOT NULL
);

CREATE TABLE traces (
    recording INTEGER NOT NULL REFERENCES recordings,
    start_s REAL NOT NULL,
    end_s REAL NOT NULL,
    data BLOB NOT NULL
);
CREATE INDEX traces_by_time ON traces (recording, start_s, end_s);

CREATE TABLE episodes (
    recording INTEGER NOT NULL REFERENCES recordings,
    start_s REAL NOT NULL,
    end_s REAL NOT NULL,
    utc REAL NOT NULL,
    clock_synchronised INTEGER NOT NULL,
    model_version TEXT NOT NULL,
    sounded INTEGER NOT NULL
);
{_SINCE_2}"""


def _from_1(db: Database) -> None:
    labels = db.rows("SELECT * FROM labels")
    models = db.rows("SELECT role, kind, version, correction, data FROM models")
    db.script(
        f"""DROP TABLE labels;
            DROP TABLE models;
            {_SINCE_2}
            ALTER TABLE wearer ADD COLUMN shortfall TEXT;
            ALTER TABLE exchange ADD COLUMN participation BLOB;
            UPDATE wearer SET trained_features = NULL;"""  # which asks for training by this release
    )
    for row in labels:
        write_label(db, LabelRow(*row))

    release = _held_release(db)
    sound = {
        version: model
        for _, kind, version, _, data in models
        if (model := _sound_model(kind, version, data, release))
    }
    # Only the active copy held the correction. Kept, it gives a model that the hub holds the same cues.
    corrections = {version: correction for _, _, version, correction, _ in models if _loads(correction)}
    kept: dict[Role, StoredModel] = {
        role: replace(sound[version], correction=corrections.get(version))
        for role, _, version, _, _ in models
        if version in sound
    }
    keep_sound_models(db, kept, damaged={role for role, *_ in models} - kept.keys())


def _held_release(db: Database) -> Release | None:
    if notice := db.value("SELECT notice FROM exchange"):
        with suppress(InputError):
            return decode(decode(notice, Signed).body, Release)
    return None


def _sound_model(kind: Kind, version: str, data: bytes, release: Release | None) -> StoredModel | None:
    """None if damaged. Of the hub's models, format 1 holds a digest only for the newest."""
    if (
        release
        and (kind, version) == ("global", release.version)
        and release.model_sha256 != hashlib.sha256(data).digest()
    ):
        return None
    with suppress(InputError):
        model = StoredModel.of(kind, data)
        return model if model.version == version else None  # a local model's version is its digest
    return None


def _loads(correction: bytes | None) -> bool:
    with suppress(InputError):
        return bool(correction and Correction.from_bytes(correction))
    return False


MIGRATIONS: Final = {1: _from_1}

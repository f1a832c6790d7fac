"""The state folder's format, and opening it."""

import os
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Final

from glocal.errors import StateError
from glocal.programs.database import Database

FORMAT: Final = 1
DATABASE: Final = "gateway.db"

RESERVE: Final = "reserve"
RESERVE_BYTES: Final = 500_000
"""SQLite cannot even read on a full disk, so a file holds this much back for that day."""

HEADROOM_BYTES: Final = 5_000_000
"""Recording stops this short of a full disk, so that a new model, a recall and `forget` still have room."""

_SCHEMA: Final = """
CREATE TABLE wearer (
    method TEXT NOT NULL DEFAULT 'default',
    patient TEXT,
    max_store_mb REAL NOT NULL DEFAULT 2000,
    sensitivity INTEGER NOT NULL DEFAULT 0,
    pinned INTEGER NOT NULL DEFAULT 0,
    forgotten INTEGER NOT NULL DEFAULT 0,
    revision INTEGER NOT NULL DEFAULT 0,
    trained_revision INTEGER NOT NULL DEFAULT 0,
    trained_features TEXT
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
    probe INTEGER NOT NULL DEFAULT 0
);
INSERT INTO exchange DEFAULT VALUES;

CREATE TABLE models (
    role TEXT PRIMARY KEY CHECK (role IN ('local', 'global', 'active')),
    kind TEXT NOT NULL CHECK (kind IN ('local', 'global')),
    version TEXT NOT NULL,
    correction BLOB,
    data BLOB NOT NULL
);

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

CREATE TABLE labels (
    recording INTEGER NOT NULL REFERENCES recordings,
    start_s REAL NOT NULL,
    end_s REAL NOT NULL,
    label INTEGER NOT NULL CHECK (label IN (0, 1)),
    edition INTEGER NOT NULL,
    PRIMARY KEY (recording, start_s)
) WITHOUT ROWID;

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
"""


@contextmanager
def open_store(folder: Path, *, create: bool = False) -> Iterator[Database]:
    """A connection for one thread. Any number may be open beside the service."""
    with _reserve_lent(folder), closing(Database(folder / DATABASE, _SCHEMA, FORMAT, create=create)) as db:
        yield db


def keep_reserve(folder: Path) -> None:
    """Set the reserve aside, or as much of it as there is room for."""
    flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT
    with suppress(OSError), os.fdopen(os.open(folder / RESERVE, flags, 0o600), "ab") as file:
        file.write(bytes(max(0, RESERVE_BYTES - file.tell())))


@contextmanager
def _reserve_lent(folder: Path) -> Iterator[None]:
    """On a full disk. It is taken back afterwards, before whatever filled the disk can have it."""
    full = (folder / DATABASE).exists() and free_bytes(folder) < RESERVE_BYTES
    if full:
        with suppress(OSError):
            (folder / RESERVE).unlink()
    try:
        yield
    finally:
        if full:
            keep_reserve(folder)


def require_headroom(folder: Path) -> None:
    if free_bytes(folder) < HEADROOM_BYTES:
        raise StateError(f"The disk of {folder} is full, so nothing more is recorded. Check its free space.")


def free_bytes(folder: Path) -> int:
    return shutil.disk_usage(folder).free

"""What the gateway's and the hub's state folders share: a private, versioned SQLite file and a lock."""

import fcntl
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from glocal.errors import StateError

BUSY_TIMEOUT_S = 60.0

_DAMAGED = "The file is damaged or is not Glocal's. Restore the state folder from a backup."
_REMEDIES = {
    sqlite3.SQLITE_BUSY: "Another process is holding it. Try again when that has finished.",
    sqlite3.SQLITE_CANTOPEN: "Check the path and its permissions.",
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_FULL: "Free some space on that disk.",
    sqlite3.SQLITE_IOERR: "Check the disk and its free space.",
    sqlite3.SQLITE_NOTADB: _DAMAGED,
    sqlite3.SQLITE_READONLY: "Run as the user who owns the state folder, on a writable disk.",
}


class Database:
    """One connection, for one thread at a time. Other threads and processes open their own beside it.

    A commit survives a power cut. A fault of the file or the disk is raised as `StateError`.
    """

    def __init__(self, path: Path, schema: str, version: int, *, create: bool) -> None:
        """Open `path`. A new file gets `schema`, whose statements end in semicolons."""
        self.path = path
        if create:
            make_private_folder(path.parent)
            # Closing any descriptor of an open database would drop this process's locks on it.
            if not path.exists():
                path.touch(0o600)
        elif not path.exists():
            raise StateError(f"{path.parent} holds no {path.name}. Check --state.")
        with self._explained():
            self._connection = sqlite3.connect(
                path, timeout=BUSY_TIMEOUT_S, isolation_level=None, check_same_thread=False
            )
        try:
            self._prepare(schema, version)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._connection.close()

    def rows(self, statement: str, *values: object) -> list[Any]:
        """Run one statement. Outside a transaction it commits by itself."""
        with self._explained():
            return self._connection.execute(statement, values).fetchall()

    def value(self, statement: str, *values: object) -> Any:
        """The first column of the first row, or None if there is no row."""
        rows = self.rows(statement, *values)
        return rows[0][0] if rows else None

    def stream(self, statement: str, *values: object) -> Iterator[Any]:
        """The rows one at a time, for results too large to hold."""
        with self._explained():
            # Not from the cursor itself: an abandoned generator would close it, perhaps after the database.
            yield from iter(self._connection.execute(statement, values).fetchone, None)

    @contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[None]:
        """Commit all of the block or none of it; a reader sees one state. Inner blocks join the outer."""
        if self._connection.in_transaction:
            yield
            return
        self.rows("BEGIN IMMEDIATE" if write else "BEGIN")
        with self._explained(), self._connection:
            yield

    def scrub(self) -> None:
        """Leave no deleted byte in the file or its write-ahead log. Call it outside a transaction."""
        # secure_delete misses the copies that rebalancing a page leaves in its unused space.
        self.rows("VACUUM")
        if self.value("PRAGMA wal_checkpoint(TRUNCATE)"):
            raise StateError(
                f"{self.path}: deleted data is still in its log. {_REMEDIES[sqlite3.SQLITE_BUSY]}"
            )

    def _prepare(self, schema: str, version: int) -> None:
        with self.transaction(write=False):
            found = self.value("PRAGMA user_version")
            if not found and self.value("SELECT count(*) FROM sqlite_master"):
                raise StateError(f"{self.path}: unknown tables. {_DAMAGED}")
        if found > version:
            raise StateError(
                f"{self.path} has format {found}, and this release reads up to {version}. "
                "It was left untouched. Upgrade Glocal."
            )
        for pragma in ("journal_mode = WAL", "synchronous = FULL", "secure_delete = ON", "foreign_keys = ON"):
            self.rows(f"PRAGMA {pragma}")
        if not found:
            self._create_tables(schema, version)

    def _create_tables(self, schema: str, version: int) -> None:
        with self.transaction():
            if self.value("PRAGMA user_version"):
                return  # another process got there first
            statement = ""
            for line in schema.splitlines(keepends=True):
                statement += line
                if sqlite3.complete_statement(statement):
                    self.rows(statement)
                    statement = ""
            self.rows(f"PRAGMA user_version = {version:d}")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            remedy = _REMEDIES.get(getattr(error, "sqlite_errorcode", 0) & 0xFF)
            if remedy is None:
                raise
            raise StateError(f"{self.path}: {error}. {remedy}") from error


def make_private_folder(folder: Path) -> None:
    """Make a folder that only its owner can enter. One that exists keeps its permissions."""
    if folder.exists() and not folder.is_dir():
        raise StateError(f"{folder} is a file. Give --state a folder.")
    folder.mkdir(0o700, parents=True, exist_ok=True)


def write_atomically(path: Path, data: bytes, mode: int = 0o600) -> None:
    """Replace a file so that a crash leaves the old content or the new."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with os.fdopen(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode), "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


@contextmanager
def service_lock(folder: Path) -> Iterator[None]:
    """Be the one process that serves `folder` and holds its broker session. Dying frees the lock."""
    make_private_folder(folder)
    with os.fdopen(os.open(folder / "service.lock", os.O_RDWR | os.O_CREAT, 0o600)) as file:
        for _ in range(10):  # `is_served` holds the lock for an instant when it looks
            with suppress(BlockingIOError):
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            time.sleep(0.02)
        else:
            raise StateError(
                f"{folder} is already served by a running process. Stop that one, or use another --state."
            )
        yield


def is_served(folder: Path) -> bool:
    """Whether some process holds the `service_lock` of `folder`."""
    try:
        with (folder / "service.lock").open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False

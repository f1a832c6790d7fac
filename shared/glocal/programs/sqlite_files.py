"""What `Database` does to SQLite's files from outside: one lock for all writers, and overwriting."""

import fcntl
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from glocal.errors import StateError
from glocal.programs.folders import takes_lock

BUSY_TIMEOUT_S = 60.0
BUSY = "Another process is holding it. Try again when that has finished."

_ZEROS_BYTES = 1 << 20


def connect(target: Path | str) -> sqlite3.Connection:
    uri = target.absolute().as_uri() if isinstance(target, Path) else target
    connection = sqlite3.connect(
        uri, timeout=BUSY_TIMEOUT_S, isolation_level=None, check_same_thread=False, uri=True
    )
    # VACUUM and large sorts would otherwise copy health data to /tmp, outside an encrypted state disk.
    connection.execute("PRAGMA temp_store = MEMORY")
    return connection


def read_only_uri(path: Path) -> str:
    """With no log the file alone is complete; a log is read as well (sqlite.org/wal.html#readonly)."""
    log = beside(path, "wal")
    logged = log.exists() and (log.stat().st_size > 0 or beside(path, "shm").exists())
    return path.absolute().as_uri() + ("?mode=ro&readonly_shm=1" if logged else "?immutable=1")


def may_write(path: Path) -> bool:
    return os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)


def beside(path: Path, ending: str) -> Path:
    return path.with_name(f"{path.name}-{ending}")


@contextmanager
def write_lock(path: Path) -> Iterator[None]:
    """Held around every commit and checkpoint, by every thread and process.

    Before 3.51.3 SQLite can lose a commit that resets the log while another connection begins a checkpoint
    (sqlite.org/wal.html#walresetbug). Its own lock ends before the checkpoint that follows a commit.
    """
    folder, deadline_s = os.open(path.parent, os.O_RDONLY), time.monotonic() + BUSY_TIMEOUT_S
    try:
        while not takes_lock(folder):
            if time.monotonic() > deadline_s:
                raise StateError(f"{path} is locked. {BUSY}")
            time.sleep(0.005)
        yield
    finally:
        os.close(folder)


def overwrite(path: Path, image: bytes) -> None:
    """Replace a database in the blocks that it has. Unlike a commit, a power cut can leave this half done."""
    with path.open("r+b", buffering=0) as file:
        try:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)  # every open connection holds a part of it
        except OSError:
            raise StateError(
                f"{path} cannot be erased now, while another process has it open. "
                "Stop the service, and try again."
            ) from None
        file.write(image)
        with suppress(FileNotFoundError), beside(path, "wal").open("r+b", buffering=0) as log:
            zero_from(log.fileno(), 0)
        zero_from(file.fileno(), len(image))
        file.truncate(len(image))
        for ending in ("wal", "shm"):
            beside(path, ending).unlink(missing_ok=True)


def zero_from(descriptor: int, start: int) -> None:
    size = os.fstat(descriptor).st_size
    for offset in range(start, size, _ZEROS_BYTES):
        os.pwrite(descriptor, bytes(min(_ZEROS_BYTES, size - offset)), offset)
    os.fsync(descriptor)

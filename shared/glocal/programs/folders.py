"""Private folders, files that are replaced whole, and the lock of the process that serves a folder."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from glocal.errors import StateError

_served_here: set[Path] = set()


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
    lock = folder / "service.lock"
    # A read-only disk can lock a file but not make one. It has nothing to protect then, either.
    if not lock.exists() and not os.access(folder, os.W_OK):
        yield
        return
    with os.fdopen(os.open(lock, os.O_RDONLY | os.O_CREAT, 0o600)) as file:
        for _ in range(10):  # `is_served` holds the lock for an instant when it looks
            if takes_lock(file.fileno()):
                break
            time.sleep(0.02)
        else:
            raise StateError(
                f"{folder} is already served by a running process. Stop that one, or use another --state."
            )
        _served_here.add(folder.resolve())
        try:
            yield
        finally:
            _served_here.discard(folder.resolve())


def is_served_elsewhere(folder: Path) -> bool:
    return folder.resolve() not in _served_here and is_served(folder)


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


def takes_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True

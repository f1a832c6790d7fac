"""How the running service is doing, for other commands to read.

It is one small file that is overwritten in place and never synced. That costs the SD card a page every half
minute, and still works when the disk is full.
"""

import fcntl
import os
from contextlib import suppress
from pathlib import Path
from typing import Final

import msgspec

from glocal.programs.folders import is_served
from glocal_edge.inputs import InputHealth

HEARTBEAT: Final = "service.json"
_BYTES: Final = 4096


class Heartbeat(msgspec.Struct, frozen=True, kw_only=True):
    format: int = 1
    pid: int
    decisions: int
    scored: int
    """Decisions that had a model and a signal."""

    model: str | None
    """The version that it detects with at this moment."""

    working: tuple[str, ...]
    input: InputHealth
    training: bool
    unstored_s: float
    """Signal that was dropped because the disk would not take it."""

    linked: bool
    connected: bool
    problems: dict[str, str]
    """By part: store, training, model or link."""

    probe: int
    """The last round trip that another command asked for and that has ended."""

    probe_problem: str | None


def write_heartbeat(folder: Path, heartbeat: Heartbeat) -> None:
    _write(folder, msgspec.json.encode(heartbeat), fcntl.LOCK_NB)


def read_heartbeat(folder: Path) -> Heartbeat | None:
    """None if no service is ready on the folder, or a read-only disk keeps it from reporting."""
    if not is_served(folder) or os.statvfs(folder).f_flag & os.ST_RDONLY:
        return None
    try:
        with (folder / HEARTBEAT).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH)
            return msgspec.json.decode(file.read(), type=Heartbeat)
    except (FileNotFoundError, msgspec.DecodeError):
        return None


def clear_heartbeat(folder: Path) -> None:
    """The file stays, since a full disk might not give its page back."""
    _write(folder, b"", 0)


def _write(folder: Path, content: bytes, lock_flags: int) -> None:
    with (
        suppress(OSError),
        os.fdopen(os.open(folder / HEARTBEAT, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file,
    ):
        fcntl.flock(file, fcntl.LOCK_EX | lock_flags)
        file.write(content.ljust(_BYTES))
        file.truncate()

"""The broker, the hub and the gateways of a run, as processes that can be harmed and started again."""

import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

import psutil

from glocal.programs.folders import write_atomically
from glocal_sim.processes import Process, require_running

WRITE_WAIT_S = 3.0
SPARE_BYTES = 8192


@dataclass
class Node:
    """A process and its folder."""

    folder: Path
    launch: Callable[["Node"], AbstractContextManager[Process]]
    process: Process | None = None
    kills_at_a_write: int = 0
    read_only: bool = False
    """Whether the commands that start from now on find the state folder on a read-only file system."""

    _life: ExitStack = field(default_factory=ExitStack)

    def __post_init__(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        self.set_clock(0)

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def state(self) -> Path:
        return self.folder / "state"

    @property
    def log(self) -> Path:
        return self.folder / "log"

    def command(self, program: str, *arguments: object) -> list[str]:
        """A Glocal command on this node's state folder and with its clock."""
        words = (self.folder / "clock", program, *arguments, "--state", self.state)
        command = [sys.executable, "-m", "glocal_sim.chaos.clock", *map(str, words)]
        return _mounted_read_only(self.state, command) if self.read_only else command

    def set_clock(self, offset_s: float) -> None:
        write_atomically(self.folder / "clock", str(offset_s).encode())

    def start(self) -> None:
        self.process = self._life.enter_context(self.launch(self))

    def require_alive(self) -> Process:
        assert self.process
        require_running(self.process, self.log)
        return self.process

    def kill(self) -> None:
        """kill -9 the process and all that it started, as a power cut would."""
        if self.process and self.process.returncode is None:
            kill_family(self.process)
        self._life.close()

    def back_up(self) -> None:
        _copy(self.state, self.folder / "backup")

    def restore(self) -> None:
        _copy(self.folder / "backup", self.state)

    def flip_bit(self, table: str, column: str, random: Random, where: str = "1") -> bool:
        """Flip one stored bit behind the stopped program's back, if the table has such a row."""
        [path] = self.state.glob("*.db")
        with closing(sqlite3.connect(path, isolation_level=None)) as db:
            rows = db.execute(f"SELECT rowid FROM {table} WHERE length({column}) AND {where}").fetchall()
            if rows:
                with db.blobopen(table, column, random.choice(rows)[0]) as blob:
                    place = random.randrange(len(blob))
                    blob[place] ^= 1 << random.randrange(8)
        return bool(rows)

    @contextmanager
    def disk_full(self) -> Iterator[int]:
        """Fail the node's writes past the size that is yielded. Filling a real disk would need root.

        The kernel cuts a write short at that size, as it does at the end of a disk. The log still fits.
        """
        process, limit = self.require_alive(), self.log.stat().st_size + SPARE_BYTES
        limit_files(process, limit)
        try:
            yield limit
        finally:
            limit_files(process, psutil.RLIM_INFINITY)


def can_mount_read_only(folder: Path) -> bool:
    """Some systems give a user no mounts of their own."""
    try:
        return not subprocess.run(_mounted_read_only(folder, ["true"]), capture_output=True).returncode
    except FileNotFoundError:
        return False


def _mounted_read_only(folder: Path, command: list[str]) -> list[str]:
    script = 'mount --bind -o ro "$0" "$0" && exec "$@"'
    return ["unshare", "--map-root-user", "--mount", "sh", "-c", script, str(folder), *command]


def kill_family(process: Process) -> None:
    os.killpg(os.getpgid(process.pid), signal.SIGKILL)
    process.wait()


def limit_files(process: Process, size_bytes: int) -> None:
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(process.pid)
        parent.rlimit(psutil.RLIMIT_FSIZE, (size_bytes, psutil.RLIM_INFINITY))
        for child in parent.children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                child.rlimit(psutil.RLIMIT_FSIZE, (size_bytes, psutil.RLIM_INFINITY))


def wait_for_write(folder: Path, timeout_s: float = WRITE_WAIT_S) -> bool:
    """Return within about a millisecond of the next write to a database in the folder, if one comes."""
    before, deadline_s = _written(folder), time.monotonic() + timeout_s
    while time.monotonic() < deadline_s:
        time.sleep(0.0005)
        if _written(folder) != before:
            return True
    return False


def _written(folder: Path) -> Sequence[tuple[int, int]]:
    with suppress(FileNotFoundError):
        files = [entry.stat() for entry in os.scandir(folder) if entry.name.endswith((".db", "-wal", ".new"))]
        return [(file.st_mtime_ns, file.st_size) for file in files]
    return []


def _copy(source: Path, destination: Path) -> None:
    shutil.rmtree(destination, ignore_errors=True)
    shutil.copytree(source, destination)

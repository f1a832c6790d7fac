"""Brokers, hubs and gateways as real processes, none of which outlives its parent."""

import os
import pwd
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Literal, TypeAlias, TypeVar

from glocal.errors import GlocalError

T = TypeVar("T")
Process: TypeAlias = subprocess.Popen[bytes]

STOP_S = 10.0

# The guard leads the child's process group and waits for its stdin, our pipe, to close. The kernel closes
# that however we end, even by kill -9, and the guard then takes the whole group with it.
_GUARD = ("/bin/sh", "-c", "read _; kill -KILL 0")


def glocal_command(program: Literal["edge", "hub", "sim"], *arguments: object) -> list[str]:
    """The command line of `glocal-<program>`, in the interpreter that is running now."""
    return [sys.executable, "-m", f"glocal_{program}", *map(str, arguments)]


@contextmanager
def running(
    command: Sequence[str],
    log: Path,
    stdin: int | IO[bytes] = subprocess.DEVNULL,
    stdout: int | IO[bytes] | None = None,
    env: Mapping[str, str] | None = None,
) -> Iterator[Process]:
    """Run a command for the length of the block, then end it and all that it started.

    Its output is appended to `log`, and `env` is added to our own environment.
    """
    with (
        log.open("ab") as output,
        subprocess.Popen(_GUARD, stdin=subprocess.PIPE, process_group=0) as guard,
    ):
        process = subprocess.Popen(
            command,
            stdin=stdin,
            stdout=output if stdout is None else stdout,
            stderr=output,
            env={**os.environ, **(env or {})},
            process_group=guard.pid,
        )
        try:
            yield process
        finally:
            _stop(process)


def _stop(process: Process) -> None:
    process.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.wait(STOP_S)
    process.kill()
    process.wait()
    for pipe in filter(None, (process.stdin, process.stdout)):
        with suppress(BrokenPipeError):
            pipe.close()


def wait_until(
    condition: Callable[[], T | None],
    what: str,
    timeout_s: float = 60.0,
    alive: Mapping[Process, Path] | None = None,
) -> T:
    """Return the condition's first true value. Give up at once if a process of `alive` ends, with its log."""
    deadline_s = time.monotonic() + timeout_s
    while not (value := condition()):
        for process, log in (alive or {}).items():
            require_running(process, log)
        if time.monotonic() > deadline_s:
            raise GlocalError(f"Waited {timeout_s:g} s in vain for {what}.")
        time.sleep(0.05)
    return value


def require_running(process: Process, log: Path) -> None:
    if process.poll() is not None:
        ending = "\n".join(log.read_text(errors="replace").splitlines()[-10:])
        raise GlocalError(
            f"A process ended with status {process.returncode}. Its log, {log}, ends:\n{ending}"
        )


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def find_mosquitto() -> str | None:
    # Debian and Homebrew put it in an sbin folder, which an ordinary user's PATH leaves out.
    folders = [*os.get_exec_path(), "/usr/sbin", "/usr/local/sbin", "/opt/homebrew/sbin"]
    return shutil.which("mosquitto", path=os.pathsep.join(folders))


def require_mosquitto() -> str:
    if program := find_mosquitto():
        return program
    raise GlocalError("Mosquitto is not installed. On Debian or Ubuntu, run: sudo apt install mosquitto")


@contextmanager
def configured_mosquitto(config: Path, port: int, log: Path) -> Iterator[Process]:
    """Mosquitto with that configuration, once it listens on the port."""
    with running([require_mosquitto(), "-c", str(config)], log) as process:
        wait_until(lambda: is_listening(port), "Mosquitto to listen", alive={process: log})
        yield process


def write_open_config(folder: Path, port: int, settings: str = "") -> Path:
    """Configure a Mosquitto for anyone on loopback, with its stock settings but for those given."""
    folder.mkdir(parents=True, exist_ok=True)
    lines = [
        f"listener {port} 127.0.0.1",
        "allow_anonymous true",
        "set_tcp_nodelay true",
        # Started by root, it would otherwise become a user who cannot open this folder.
        f"user {pwd.getpwuid(os.getuid()).pw_name}",
    ]
    config = folder / "mosquitto.conf"
    config.write_text("\n".join([*lines, settings, ""]))
    return config


@contextmanager
def mosquitto(folder: Path, port: int | None = None, settings: str = "") -> Iterator[str]:
    """An open Mosquitto on loopback, with its files in the folder. Yields its URL."""
    port = port or free_port()
    config = write_open_config(folder, port, settings)
    with configured_mosquitto(config, port, folder / "mosquitto.log"):
        yield f"mqtt://127.0.0.1:{port}"

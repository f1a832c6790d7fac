"""A program of the user's as the cue: it runs while the cue is on."""

import logging
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from glocal.errors import InputError

log = logging.getLogger(__name__)

LEASE_S = 2.4
GRACE_S = 0.4

# Leads the program's process group, and ends the group once the gateway stops writing to its stdin. It is a
# process of its own, so that it still acts when the gateway is killed, stopped or hung.
_GUARD = f"""
import os, select, signal, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
while select.select([0], [], [], {LEASE_S})[0] and os.read(0, 4096):
    pass
os.killpg(0, signal.SIGTERM)
time.sleep({GRACE_S})
os.killpg(0, signal.SIGKILL)
"""


class Command:
    """The arguments go to the program as they are: no shell reads them."""

    def __init__(self, arguments: Sequence[str]) -> None:
        if shutil.which(arguments[0]) is None:
            raise InputError(
                f"The cue's command {arguments[0]!r} is not a program that can be run. Give the program and "
                'each argument apart, as in command = ["aplay", "beat.wav"].'
            )
        self._arguments = arguments
        self._running = ExitStack()
        self._guard: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        self._guard = guard = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _GUARD],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            process_group=0,
        )
        self._running.enter_context(guard)
        self._running.callback(os.killpg, guard.pid, signal.SIGKILL)
        # Its output joins the log, because stdout is for decisions.
        program = subprocess.Popen(
            self._arguments, stdin=subprocess.DEVNULL, stdout=2, process_group=guard.pid
        )
        self._running.callback(self._end, program, guard.pid)

    def renew(self) -> None:
        try:
            if self._guard and self._guard.stdin:
                self._guard.stdin.write(b".")
        except BrokenPipeError:  # the guard has ended the program, and the freeze goes on
            self.stop()
            self.start()

    def stop(self) -> None:
        self._guard = None
        self._running.close()

    def _end(self, program: "subprocess.Popen[bytes]", group: int) -> None:
        if (status := program.poll()) and status not in (-signal.SIGTERM, -signal.SIGKILL):
            log.error("The cue's command %r failed with status %d.", self._arguments[0], status)
        os.killpg(group, signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            program.wait(GRACE_S)
        program.kill()
        program.wait()

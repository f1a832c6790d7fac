"""A program of the user's as the cue: it runs while the cue is on."""

import logging
import os
import shutil
import signal
import subprocess
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from glocal.errors import InputError

log = logging.getLogger(__name__)

GRACE_S = 1
# Leads the program's process group, and ends the group if its stdin closes, as it does when the gateway dies.
GUARD = ("/bin/sh", "-c", f"trap '' TERM; read -r _; kill -TERM 0; sleep {GRACE_S}; kill -KILL 0")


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

    def start(self) -> None:
        guard = subprocess.Popen(GUARD, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, process_group=0)
        self._running.enter_context(guard)
        self._running.callback(os.killpg, guard.pid, signal.SIGKILL)
        # Its output joins the log, because stdout is for decisions.
        program = subprocess.Popen(
            self._arguments, stdin=subprocess.DEVNULL, stdout=2, process_group=guard.pid
        )
        self._running.callback(self._end, program, guard.pid)

    def stop(self) -> None:
        self._running.close()

    def _end(self, program: "subprocess.Popen[bytes]", group: int) -> None:
        if status := program.poll():
            log.error("The cue's command %r failed with status %d.", self._arguments[0], status)
        os.killpg(group, signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            program.wait(GRACE_S)
        program.kill()
        program.wait()

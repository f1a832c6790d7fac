"""Runs a Glocal program whose wall clock can be made to jump. Setting the machine's own would need root.

    python -m glocal_sim.chaos.clock OFFSET_FILE edge|hub ARGUMENT...

The clock is ahead by the seconds in the file. The monotonic clock is left alone, as in a real jump.
"""

import runpy
import sys
import threading
import time
from pathlib import Path

import time_machine

POLL_S = 0.1


def follow(offset_file: Path) -> None:
    offset_s = float(offset_file.read_text())
    traveller = time_machine.travel(time.time() + offset_s).start()

    def keep_following(offset_s: float) -> None:
        while True:
            time.sleep(POLL_S)
            before_s, offset_s = offset_s, float(offset_file.read_text())
            traveller.shift(offset_s - before_s)

    threading.Thread(target=keep_following, args=(offset_s,), daemon=True).start()


if __name__ == "__main__":
    _, offset_path, program, *arguments = sys.argv
    follow(Path(offset_path))
    sys.argv = [program, *arguments]
    runpy.run_module(f"glocal_{program}", run_name="__main__")

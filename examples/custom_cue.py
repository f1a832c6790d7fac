"""Drive a cue of your own from the gateway's JSON lines.

A synthetic wearer stands in for the sensor: the gateway learns from ten minutes of their walking, and then
watches two more. Replace `start_cue` and `stop_cue` with your laser, speaker or vibration motor.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from glocal_sim.synthetic import synthetic_wearer, write_recording

EDGE = [sys.executable, "-m", "glocal_edge"]
SIM = [sys.executable, "-m", "glocal_sim"]


def start_cue(time_s: float) -> None:
    print(f"{time_s:6.1f} s  cue on")


def stop_cue(time_s: float) -> None:
    print(f"{time_s:6.1f} s  cue off")


def follow(lines: Iterable[bytes]) -> None:
    on, time_s = False, 0.0
    try:
        for decision in map(json.loads, lines):
            time_s = decision["time_s"]
            if decision["cue"] != on:
                on = decision["cue"]
                (start_cue if on else stop_cue)(time_s)
    finally:
        if on:  # a gateway that is killed prints no last line
            stop_cue(time_s)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        state, earlier, later = (Path(name) / part for part in ("state", "earlier.csv", "later.csv"))
        walk = synthetic_wearer(seed=1, minutes=12)
        write_recording(earlier, walk[walk.time_s < 600])
        write_recording(later, walk[walk.time_s >= 600])
        subprocess.run([*EDGE, "learn", earlier, "--state", state], stdout=subprocess.DEVNULL, check=True)

        print("Synthetic wearer, at 60 times real time:")
        replay = [*SIM, "replay", later, "--speed", "60", "--no-labels"]
        run = [*EDGE, "run", "--state", state]
        with (
            subprocess.Popen(replay, stdout=subprocess.PIPE) as sensor,
            subprocess.Popen(run, stdin=sensor.stdout, stdout=subprocess.PIPE) as gateway,
        ):
            follow(gateway.stdout)
        sys.exit(gateway.returncode)


if __name__ == "__main__":
    main()

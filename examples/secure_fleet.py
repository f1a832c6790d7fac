"""A fleet with mutual TLS on one machine, through the real commands. Needs Mosquitto.

Two synthetic wearers enrol, upload and get the fleet's model. Then one device is lost and is revoked.
"""

import shlex
import subprocess
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from glocal_hub.store import open_store, standing
from glocal_sim.processes import configured_mosquitto, free_port, glocal_command, running, wait_until
from glocal_sim.synthetic import synthetic_wearer, write_recording

NAMES = ("P01", "P02")


def run(line: str, check: bool = True) -> None:
    """Show a command and run it. With nothing on its stdin, a gateway meets the hub and then exits."""
    print(f"\n$ {line}", flush=True)
    program, *arguments = shlex.split(line)
    command = glocal_command("hub" if program == "glocal-hub" else "edge", *arguments)
    subprocess.run(command, stdin=subprocess.DEVNULL, check=check)


def has_trained() -> bool:
    with open_store(Path("hub")) as db:
        return not standing(db).needs_training


def main() -> None:
    port = free_port()
    run(f"glocal-hub init --state hub --port {port}")
    hub = glocal_command("hub", "run", "--state", "hub", "--page", "off", "--min-interval", 0)
    with (
        configured_mosquitto(Path("hub/broker/mosquitto.conf"), port, Path("broker.log")),
        running(hub, Path("hub.log")),
    ):
        for seed, name in enumerate(NAMES):
            write_recording(Path(f"{name}_synthetic.csv"), synthetic_wearer(seed, minutes=5))
            run(f"glocal-hub enroll {name} --state hub")
            run(f"glocal-edge learn {name}_synthetic.csv --state {name}")
            run(f"glocal-edge run --bundle {name}.bundle --state {name}")
        wait_until(has_trained, "the hub to train on both")
        run("glocal-edge run --bundle P01.bundle --state P01")

        run("glocal-hub revoke P02 --state hub")
        run("glocal-edge run --bundle P02.bundle --state P02", check=False)
        run("glocal-hub status --state hub")


if __name__ == "__main__":
    with TemporaryDirectory() as folder, chdir(folder):
        main()

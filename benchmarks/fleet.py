"""The hub under load, and a fleet under faults, with synthetic wearers. Needs Mosquitto.

python benchmarks/fleet.py            # 100, 1,000 and 10,000 gateways
python benchmarks/fleet.py --chaos    # five seeds, a few minutes each
"""

import json
import subprocess
from collections.abc import Iterable, Sequence

import click

from glocal_sim.processes import glocal_command

LOAD = ("gateways", "lost", "resent", "contributors", "upload_s", "retrain_s", "release_s", "hub_peak_mb")
CHAOS = (
    *("seed", "faults", "kills_at_a_write", "uploads_acknowledged", "models_released", "lost", "converged"),
    *("detection_stops", "longest_pause_s", "settle_s", "duration_s"),
)


def print_table(keys: Sequence[str], runs: Iterable[list[str]]) -> None:
    """A row for each run, a failed one included, as soon as it has ended."""
    print("|", " | ".join(f"`{key}`" for key in keys), "|")
    print("|", " | ".join("---" for _ in keys), "|")
    for command in runs:
        result = json.loads(subprocess.run([*command, "--json"], stdout=subprocess.PIPE).stdout)
        print("|", " | ".join(json.dumps(result[key]) for key in keys), "|", flush=True)


@click.command(help=__doc__)
@click.option("--chaos", is_flag=True)
def main(chaos: bool) -> None:
    if chaos:
        print_table(CHAOS, (glocal_command("sim", "chaos", "--seed", seed) for seed in range(5)))
    else:
        print_table(LOAD, (glocal_command("sim", "fleet", "--gateways", n) for n in (100, 1000, 10_000)))


if __name__ == "__main__":
    main()

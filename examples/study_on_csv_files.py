"""A study from CSV files and interval labels to a model, its figures and a wearer's report.

    python examples/study_on_csv_files.py [FOLDER]

It writes a synthetic study to FOLDER (by default `out/study`), and runs the commands of docs/study.md there.
Lay out your own files in the same way.
"""

import csv
import shlex
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import numpy as np

from glocal.arrays import runs
from glocal.signals.samples import FREEZE
from glocal_sim.synthetic import synthetic_wearer

PATIENTS = 4
MINUTES = 5
RATE_HZ = 100


def write_visit(name: str, seed: int) -> None:
    """One lower-back sensor as a logger exports it, and the intervals that a video would give."""
    walk = synthetic_wearer(seed, MINUTES, ["trunk"], RATE_HZ)
    columns = np.column_stack([walk.time_s, 9.81 * walk.accel_g[:, 0]])
    header = "Time (s),X (m/s^2),Y (m/s^2),Z (m/s^2)"
    np.savetxt(f"{name}.csv", columns, "%.3f", ",", header=header, comments="")
    freezes = [(start, end, "freeze") for start, end in (runs(walk.label == FREEZE) / RATE_HZ).tolist()]
    write_table(
        f"{name}-labels.csv", [("start_s", "end_s", "label"), (0, MINUTES * 60, "reviewed"), *freezes]
    )


def write_table(name: str, rows: list[tuple]) -> None:
    with Path(name).open("w", newline="") as file:
        csv.writer(file).writerows(rows)


def run(line: str) -> None:
    print(f"\n$ {line}", flush=True)
    program, *arguments = shlex.split(line)
    subprocess.run([sys.executable, "-m", program.replace("-", "_"), *arguments], check=True)


def main() -> None:
    manifest = [("patient", "visit", "condition", "file", "sensor", "labels")]
    for seed in range(2 * PATIENTS):
        patient, condition = f"synthetic{seed // 2 + 1}", ("off", "on")[seed % 2]
        write_visit(name := f"{patient}-{condition}", seed)
        manifest.append((patient, "1", condition, f"{name}.csv", "trunk", f"{name}-labels.csv"))
    write_table("manifest.csv", manifest)

    run("glocal-edge inspect synthetic1-off.csv")
    run("glocal-sim evaluate manifest.csv --protocol new --out results")
    run("glocal-sim train manifest.csv --out model.onnx")
    run("glocal-sim analyse manifest.csv --model model.onnx --out outcomes")
    run("glocal-edge learn manifest.csv --patient synthetic1 --state wearer")
    run("glocal-edge report --state wearer --out wearer.html")


if __name__ == "__main__":
    folder = Path(sys.argv[1] if sys.argv[1:] else "out/study")
    folder.mkdir(parents=True, exist_ok=True)
    with chdir(folder):
        main()
    print(f"\nOpen {folder / 'results/report.html'} and {folder / 'wearer.html'}.")

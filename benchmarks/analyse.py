"""How much faster than real time `glocal-sim analyse` is on one core, and its memory on a week.

    python benchmarks/analyse.py [DATA...]

Each time is the processor time of the whole command: starting Python, reading, the tables, the .eaf files and
the report. The model is trained on synthetic wearers, or on DATA for DATA's row. Needs GNU time.
"""

import csv
import subprocess
import sys
import tempfile
from pathlib import Path

from glocal_sim.synthetic import synthetic_wearer, write_recording

SYNTHETIC = {
    "a day, one sensor": (24, ["trunk"]),
    "a day, three sensors": (24, ["ankle", "thigh", "trunk"]),
    "a week, one sensor": (168, ["trunk"]),
}


def run(*arguments):
    """The command's processor time in seconds, and its peak memory in MB."""
    command = ["time", "-f", "%U %S %M", sys.executable, "-m", "glocal_sim", *arguments, "--jobs", "1"]
    ended = subprocess.run(command, capture_output=True, text=True, check=True)
    user_s, system_s, peak_kb = map(float, ended.stderr.splitlines()[-1].split())
    return user_s + system_s, peak_kb / 1024


def write_hours(path, hours, sensors):
    """One synthetic hour at 64 Hz with no labels, again and again."""
    write_recording(path, synthetic_wearer(9, 60, sensors))
    header, *lines = (line.rpartition(",")[0] for line in path.read_text().splitlines())
    rows = [(int(float(time_s)), rest) for time_s, rest in (line.split(".", 1) for line in lines)]
    with path.open("w") as file:
        print(header, file=file)
        for hour in range(hours):
            file.writelines(f"{second + 3600 * hour}.{rest}\n" for second, rest in rows)


def report(name, data, training, folder):
    run("train", training, "--out", folder / "model.onnx")
    took_s, peak_mb = run("analyse", data, "--model", folder / "model.onnx", "--out", folder / "out")
    with (folder / "out/trials.csv").open() as file:
        scored_s = sum(float(trial["scored_s"]) for trial in csv.DictReader(file))
    print(
        f"| {name} | {scored_s / 3600:.1f} | {took_s:.1f} s | {scored_s / took_s:,.0f} | {peak_mb:.0f} MB |"
    )


def main(paths):
    print("| data | scored hours | time | times real time | peak memory |\n" + "| --- " * 5 + "|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for path in paths:
            report(path.name, path, path, folder)
        (folder / "training").mkdir()
        for seed in range(4):
            write_recording(folder / f"training/W{seed}.csv", synthetic_wearer(seed, 10))
        for title, (hours, sensors) in SYNTHETIC.items():
            write_hours(folder / "synthetic.csv", hours, sensors)
            report(f"synthetic: {title}", folder / "synthetic.csv", folder / "training", folder)


if __name__ == "__main__":
    main(list(map(Path, sys.argv[1:])))

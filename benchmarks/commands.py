"""The time and memory of each command, on a usual input and on ten times as much. The wearers are synthetic.

    python benchmarks/commands.py

The usual input is one hour of three sensors, and a study of five patients of 20 minutes. Needs GNU time.
"""

import shlex
import subprocess
import time
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from glocal_sim.processes import glocal_command
from glocal_sim.synthetic import synthetic_wearer, write_recording

LINES = (
    "sim train study --out model.onnx",
    "sim evaluate study",
    "sim evaluate study --out results",
    "sim demo study --out demo",
    "sim replay walk.csv --speed 0 --no-labels > lines",
    "edge inspect walk.csv",
    "edge detect walk.csv --model model.onnx",
    "edge run --state wearer < lines",
    "edge label labels.csv --state wearer",
    "edge learn walk.csv --state wearer",
    "edge detect walk.csv --model model.onnx --state wearer",
    "edge status --state wearer",
    "edge doctor --state wearer",
    "edge episodes --state wearer",
    "edge report --state wearer",
    "edge report --state wearer --csv",
    "edge pin --state wearer",
    "edge forget --state wearer",
    "hub init --state hub",
    "hub enroll P01 --state hub",
)


def prepare(scale):
    write_recording(Path("walk.csv"), synthetic_wearer(0, 60 * scale))
    Path("labels.csv").write_text(f"start_s,end_s,label\n0,{3600 * scale},reviewed\n20,30,freeze\n")
    Path("study").mkdir()
    for seed in range(5 * scale):
        write_recording(Path(f"study/synthetic{seed}.csv"), synthetic_wearer(seed, 20))


def timed(line):
    """The seconds, and the peak memory of its largest process."""
    program, rest = line.split(" ", 1)
    start_s = time.perf_counter()
    script = f"exec {shlex.join(glocal_command(program))} {rest}"
    quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
    done = subprocess.run(["/usr/bin/time", "-f%M", "-o", "peak", "sh", "-c", script], **quiet)
    assert done.returncode == 0, line
    return f"{time.perf_counter() - start_s:.1f} s, {int(Path('peak').read_text()) * 1024 / 1e6:.0f} MB"


def column(scale):
    with TemporaryDirectory() as folder, chdir(folder):
        prepare(scale)
        return list(map(timed, LINES))


if __name__ == "__main__":
    print("| command | usual | ten times |\n| --- | --- | --- |")
    for line, usual, large in zip(LINES, column(1), column(10), strict=True):
        print(f"| `glocal-{line}` | {usual} | {large} |")

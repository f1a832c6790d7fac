"""The time and memory of each command, on a usual input and on ten times as much. The wearers are synthetic.

    python -m benchmarks.commands [--beside-release]

The usual input is one hour of three sensors, and a study of five patients of 20 minutes. Needs GNU time.
`--beside-release` gives the usual input's best of three times, in turn with those of the last release.
"""

import os
import shlex
import subprocess
import sys
import time
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.release import RELEASE, release_environment
from glocal_sim.processes import glocal_command
from glocal_sim.synthetic import synthetic_wearer, write_recording

LINES = (
    "sim train study --out model.onnx",
    "sim evaluate study --draws 1",
    "sim evaluate study --draws 1 --out results",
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
NEW_LINES = (
    "sim analyse study --model model.onnx --out outcomes",
    "sim export model.onnx --out detector.c",
)


def prepare(scale):
    write_recording(Path("walk.csv"), synthetic_wearer(0, 60 * scale))
    Path("labels.csv").write_text(f"start_s,end_s,label\n0,{3600 * scale},reviewed\n20,30,freeze\n")
    Path("study").mkdir()
    for seed in range(5 * scale):
        write_recording(Path(f"study/synthetic{seed}.csv"), synthetic_wearer(seed, 20))


def timed(line, env=None):
    """The seconds, and the peak memory of its largest process."""
    program, rest = line.split(" ", 1)
    start_s = time.perf_counter()
    script = f"exec {shlex.join(glocal_command(program))} {rest}"
    quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
    done = subprocess.run(["/usr/bin/time", "-f%M", "-o", "peak", "sh", "-c", script], env=env, **quiet)
    assert done.returncode == 0, line
    return time.perf_counter() - start_s, int(Path("peak").read_text()) * 1024 / 1e6


def column(scale, lines=LINES, env=None):
    with TemporaryDirectory() as folder, chdir(folder):
        prepare(scale)
        return [timed(line, env) for line in lines]


def by_size():
    print("| command | usual | ten times |\n| --- | --- | --- |")
    for line, *cells in zip(
        LINES + NEW_LINES, *(column(scale, LINES + NEW_LINES) for scale in (1, 10)), strict=True
    ):
        print(f"| `glocal-{line}` |", " | ".join(f"{time_s:.1f} s, {mb:.0f} MB" for time_s, mb in cells), "|")


def beside_release():
    old_lines = [line.replace(" --draws 1", "") for line in LINES]  # it made one draw
    with TemporaryDirectory() as folder:
        env = os.environ | release_environment(Path(folder))
        runs = [(column(1, old_lines, env), column(1)) for _ in range(3)]
    print(f"| command | {RELEASE} | now | change |\n| --- | --- | --- | --- |")
    for number, line in enumerate(LINES):
        old_s, new_s = (min(run[side][number][0] for run in runs) for side in (0, 1))
        print(f"| `glocal-{line}` | {old_s:.2f} s | {new_s:.2f} s | {new_s / old_s - 1:+.0%} |")


if __name__ == "__main__":
    beside_release() if "--beside-release" in sys.argv else by_size()

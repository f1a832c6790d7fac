"""The exported detector against the gateway's: parity, drift, size, instructions and speed.

    python -m benchmarks.export DAPHNET_FOLDER

Needs git, gcc, Chromium, `npm install --prefix examples/web`, gcc-arm-none-eabi and qemu-system-arm.
"""

import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np

from benchmarks.release import release_environment
from glocal.models.runtime import read_onnx
from glocal.recordings import open_recording
from glocal.signals.resampling import resample
from glocal.signals.samples import RATE_HZ, Samples
from glocal_sim.export.checking import agreement
from glocal_sim.export.hops import as_hops
from glocal_sim.export.running import CompiledDetector, run_onnx
from glocal_sim.export.setup import Setup
from glocal_sim.export.writing import export
from glocal_sim.processes import glocal_command
from glocal_sim.synthetic import synthetic_wearer
from tests.devices import Firmware, run_in_browser, web_page, write_c

ROUNDS = 9

TIME_0_1_0 = """
import sys, time
from pathlib import Path
import numpy as np
from glocal.detection.detector import Detector
from glocal.models.runtime import read_onnx
from glocal_sim.synthetic import synthetic_wearer

model, walk = read_onnx(Path(sys.argv[1])), synthetic_wearer(0, 10, sys.argv[2:])
detector, hops = Detector(model.method, model), [walk[at : at + 32] for at in range(0, len(walk), 32)]
start = time.process_time()
for hop in hops:
    detector.push(hop)
print((time.process_time() - start) / len(hops))
"""

TIME_C = """
#include <stdio.h>
#include <time.h>
#include "detector.h"
static float hops[1200][DETECTOR_SENSORS][DETECTOR_SAMPLES][3];
int main(void) {
    static detector_state state;
    int cues = 0, count = fread(hops, sizeof *hops, 1200, stdin);
    clock_t start = clock();
    for (int hop = 0; hop < count; hop++) cues += detector_step(&state, hops[hop]).cue;
    printf("%g %d", (double)(clock() - start) / CLOCKS_PER_SEC / count, cues);
}
"""


def samples_of(path):
    recording = open_recording(path)
    return Samples.concatenate(resample(recording.chunks(), recording.rate_hz))


def damaged(samples, seed):
    """With each sensor dead for a tenth of the time, and three gaps."""
    random, accel_g, kept = np.random.default_rng(seed), samples.accel_g.copy(), np.ones(len(samples), bool)
    for column, reading_g in enumerate(random.permutation([np.nan, 0, 0.6])):
        accel_g[random.integers(len(samples)) :][: len(samples) // 10, column] = reading_g
        kept[random.integers(len(samples)) :][: random.integers(10, 600)] = False
    return replace(samples, accel_g=accel_g)[kept]


def a_day_of(recordings):
    """The recordings end to end, over and over, with no gap and so no fresh start."""
    whole = Samples.concatenate(recordings)
    whole = whole[np.abs(whole.accel_g).sum(axis=2).all(axis=1)]
    day = whole[np.arange(24 * 3600 * RATE_HZ) % len(whole)]
    return replace(day, time_s=np.arange(len(day)) / RATE_HZ)


def compare(form, what, run, setup, recordings):
    found = [agreement(run, setup, samples) for samples in recordings]
    decisions, cues = sum(one.decisions for one in found), sum(one.other_cues for one in found)
    print(
        f"| {form} | {what} | {decisions:,} | {max(one.worst_score for one in found):.4f} | {cues} |",
        flush=True,
    )


def parity(setup, made, recordings, folder):
    print("| form | signal | decisions | greatest difference in score | other cues |\n|" + " --- |" * 5)
    daphnet = [*recordings, *map(damaged, recordings, range(len(recordings)))]
    with web_page(made.onnx, folder / "web") as page:
        forms = {
            "onnxruntime": partial(run_onnx, made.onnx),
            "onnxruntime-web in Chromium": partial(run_in_browser, page, folder / "web"),
            "C on x86": CompiledDetector(made.code, "gcc", "-O2").run,
        }
        for form, run in forms.items():
            compare(form, "Daphnet", run, setup, daphnet)
            compare(form, "24 h", run, setup, [a_day_of(recordings)])
    compare("C on the Cortex-M4F", "Daphnet", Firmware(made.code, folder / "arm").run, setup, daphnet)


def cost(setup, made, samples, old, folder):
    folder.mkdir()
    firmware, code = Firmware(made.code, folder / "arm"), made.code
    firmware.run(as_hops(samples.with_sensors(setup.sensors))[0])

    write_c(code, folder)
    (folder / "time.c").write_text(TIME_C)
    subprocess.run(["gcc", "-O2", "time.c", "detector.c", "-lm", "-o", "time"], cwd=folder, check=True)
    hops_g, _ = as_hops(synthetic_wearer(0, 10, setup.sensors))
    rounds = []
    for _ in range(ROUNDS):
        before_s = float(old("-c", TIME_0_1_0, "old.onnx", *setup.sensors))
        c_s = float(subprocess.check_output([folder / "time"], input=hops_g.tobytes()).split()[0])
        start_s = process_time()
        run_onnx(made.onnx, hops_g)
        rounds.append([before_s, c_s, (process_time() - start_s) / len(hops_g)])
    before_us, c_us, onnx_us = np.median(rounds, axis=0) * 1e6
    print(
        f"| {len(setup.sensors)} | {firmware.flash_bytes() / 1024:.1f} KB ({code.flash_bytes / 1024:.1f}) "
        f"| {(firmware.stack_bytes + code.state_bytes) / 1024:.1f} KB "
        f"({(code.stack_bytes + code.state_bytes) / 1024:.1f}) | {firmware.instructions:,} "
        f"| {c_us:.1f} µs | {onnx_us:.0f} µs | {before_us:.0f} µs | {before_us / c_us:.1f} |",
        flush=True,
    )


def main(daphnet, folder):
    environment = release_environment(folder)

    def old(*words):
        return subprocess.check_output([sys.executable, *words], cwd=folder, env=environment)

    old("-m", "glocal_sim", "train", daphnet, "--out", "old.onnx")
    subprocess.check_output(glocal_command("sim", "train", daphnet, "--out", folder / "model.onnx"))
    model, recordings = (
        read_onnx(folder / "model.onnx"),
        list(map(samples_of, sorted(daphnet.glob("S*.txt")))),
    )
    one, three = Setup(model, ("ankle",)), Setup(model, model.info.sensors)

    print(
        "| sensors | flash (printed) | RAM (printed) | instructions | C on x86 | ONNX | 0.1.0 | 0.1.0 / C |"
    )
    print("|" + " --- |" * 8)
    cost(one, export(one, "detector"), recordings[0], old, folder / "one")
    made = export(three, "detector")
    cost(three, made, recordings[0], old, folder / "three")
    print()
    parity(three, made, recordings, folder)


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]).resolve(), Path(temporary))

"""The gateway's speed and memory, with all its processes on one core. Linux only.

    python -m benchmarks.gateway DAPHNET_FOLDER

The long recordings are Daphnet's labelled rows, repeated. They measure cost, and say nothing of accuracy.
"""

import argparse
import compileall
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import psutil
from scipy.signal import periodogram
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

import glocal
import glocal_edge
from glocal.detection.detector import Detector
from glocal.features.windows import HOP, HOP_S, WINDOW
from glocal.methods import DEFAULT
from glocal.recordings import ReadOptions, find_recordings
from glocal.signals.resampling import resample
from glocal.signals.samples import RATE_HZ, UNKNOWN, Samples
from glocal.wire.lines import encode
from glocal_edge.learning.retrain import retrain
from glocal_edge.outputs import CueSettings, open_cue
from glocal_edge.service.heartbeat import read_heartbeat
from glocal_edge.store.folder import open_store
from glocal_edge.store.models import active_choice, read_model
from glocal_edge.store.wearer import note_change
from glocal_sim.processes import glocal_command, mosquitto, running, wait_until

CORE = max(os.sched_getaffinity(0))
BAND_EDGES_HZ = np.array([0.25, 0.5, 1.5, 3, 5, 8, 12, 16])
LATENCY_SPEED = 16
"""Times real time, so that a few seconds of retraining hold hundreds of decisions."""


def on_one_core(command):
    return ["taskset", "-c", str(CORE), *map(str, command)]


def edge(*arguments):
    return on_one_core(glocal_command("edge", *arguments))


def run(command):
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL, capture_output=True)


def labelled_rows(recordings):
    """One unbroken signal."""
    samples = Samples.concatenate(c for each in recordings for c in resample(each.chunks(), each.rate_hz))
    samples = samples[samples.label != UNKNOWN]
    return replace(samples, time_s=np.arange(len(samples)) / RATE_HZ)


def write_repeated(path, samples, hours):
    values = zip(samples.accel_g.reshape(-1, 9).tolist(), samples.label.tolist(), strict=True)
    tails = [",".join(f"{g:.3f}" for g in accel_g) + f",{label}\n" for accel_g, label in values]
    axes = ",".join(f"{sensor}_{axis}_g" for sensor in samples.sensors for axis in "xyz")
    with path.open("w") as file:
        file.write(f"time_s,{axes},freeze\n")
        rows = enumerate(islice(cycle(tails), round(hours * 3600 * RATE_HZ)))
        file.writelines(f"{row / RATE_HZ:.6f},{tail}" for row, tail in rows)
    return path


def peak_mb(pid):
    """The sum of each process's highest resident memory. Pages that they share count twice."""
    total_kb = 0
    with suppress(psutil.Error, OSError, IndexError):
        for process in [psutil.Process(pid), *psutil.Process(pid).children()]:
            # Between its fork and its exec, a child shows its parent's memory.
            if process.pid == pid or "glocal_edge.learning" in process.cmdline():
                total_kb += int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0])
    return total_kb * 1024 / 1e6


def timed(command):
    """The seconds and the peak memory of a command."""
    start_s, memory_mb = time.perf_counter(), 0.0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            memory_mb = max(memory_mb, peak_mb(process.pid))
            time.sleep(0.02)
    assert process.returncode == 0, command
    return time.perf_counter() - start_s, memory_mb


def scipy_features(accel_g):
    """Band powers over the newest 4, 2 and 1 s: fewer features than the gateway computes."""
    features = []
    for length, lowest in ((WINDOW, 0), (WINDOW // 2, 1), (WINDOW // 4, 2)):
        hz, power = periodogram(1000 * accel_g[-length:], RATE_HZ, scaling="spectrum", axis=0)
        edges = np.searchsorted(hz, BAND_EDGES_HZ[lowest:])
        features.append(np.add.reduceat(power.sum(axis=2), edges)[:-1].ravel())
    return np.log(np.concatenate(features) + 10)


def live_decision(state, samples):
    """The median seconds of one decision by the gateway and by the usual libraries, taking turns."""
    ends = range(WINDOW, 20 * 60 * RATE_HZ, HOP)
    rows = [scipy_features(samples.accel_g[end - WINDOW : end]) for end in ends]
    svc = make_pipeline(StandardScaler(), SVC(class_weight="balanced"))
    svc.fit(rows, samples.label[np.array(ends) - 1])
    with open_store(state) as db:
        choice = active_choice(db)
    detector, ours_s, theirs_s = Detector(DEFAULT, choice.model, choice.correction), [], []
    detector.push(samples[: WINDOW - HOP])
    with open_cue(CueSettings(json=False)) as cue:
        for turn in np.array_split(np.array(ends), 24):
            for end in turn:
                hop, start_s = samples[end - HOP : end], time.perf_counter()
                made = detector.push(hop)
                cue.update(made.time_s[0], made.score[0], made.cue[0])
                ours_s.append(time.perf_counter() - start_s)
            for end in turn:
                start_s = time.perf_counter()
                svc.decision_function([scipy_features(samples.accel_g[end - WINDOW : end])])
                theirs_s.append(time.perf_counter() - start_s)
    return statistics.median(ours_s), statistics.median(theirs_s)


def retraining_s(state):
    """The upload, the local model and the correction: in this process, and as the service's child."""
    with open_store(state) as db:
        note_change(db)
        start_s = time.perf_counter()
        retrain(db)
        inside_s = time.perf_counter() - start_s
        note_change(db)
    return inside_s, timed(on_one_core([sys.executable, "-m", "glocal_edge.learning", state, "share"]))[0]


def start_to_ready_s(state, link):
    start_s = time.perf_counter()
    command = edge("run", "--state", state, *link)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as gateway:
        next(line for line in gateway.stderr if line.startswith(b"Ready"))
        ready_s = time.perf_counter() - start_s
        gateway.terminate()
    return ready_s


def under_load(state, link, samples, log):
    """Stream while the gateway retrains, uploads, and swaps in the hub's answer.

    Returns the latencies, the peak memory of its processes, and that of the service alone.
    """
    unlabelled = replace(samples, label=np.full(len(samples), UNKNOWN, np.int8))
    hops = (encode(unlabelled[start : start + HOP]) for start in range(WINDOW, len(samples), HOP))
    command = edge("run", "--state", state, *link)
    with open_store(state) as db, running(command, log, subprocess.PIPE, subprocess.PIPE) as gateway:
        before = read_model(db, "active").version
        note_change(db)
        os.write(gateway.stdin.fileno(), encode(unlabelled[:WINDOW]))
        while json.loads(gateway.stdout.readline())["score"] is None:
            pass
        latencies_s, memory_mb, swapped = [], 0.0, 0
        while swapped < 20:
            hop, start_s = next(hops), time.perf_counter()
            os.write(gateway.stdin.fileno(), hop)
            assert json.loads(gateway.stdout.readline())["time_s"]
            latencies_s.append(time.perf_counter() - start_s)
            memory_mb = max(memory_mb, peak_mb(gateway.pid))
            service, newest = read_heartbeat(state), read_model(db, "global")
            swapped += bool(service and newest and before != service.model == newest.version)
            time.sleep(HOP_S / LATENCY_SPEED)
        wait_until(lambda: not read_heartbeat(state).training, "training to end")
        return latencies_s, memory_mb, peak_mb(gateway.pid)


def has_global_model(state, link):
    run(edge("run", "--state", state, *link))
    with open_store(state) as db:
        return read_model(db, "global")


def measure(data, hours, work):
    recordings = find_recordings([data], ReadOptions())
    samples = labelled_rows(recordings)
    short, long = work / "short", work / "long"
    day = write_repeated(work / "day.csv", samples, hours)
    tenth = write_repeated(work / "tenth.csv", samples, hours / 10)
    run(edge("learn", write_repeated(work / "minutes.csv", samples, 1 / 3), "--state", short))
    run(edge("learn", day, "--state", long))

    with mosquitto(work) as url:
        hub = glocal_command("hub", "run", "--state", work / "hub", "--broker", url, "--page", "off")
        link = ("--broker", url, "--hub-key", work / "hub" / "hub.pub")
        with running([*hub, "--min-interval", "1"], work / "hub.log"):
            wait_until((work / "hub" / "hub.pub").exists, "the hub")
            wait_until(lambda: has_global_model(short, link), "a global model")
            latencies_s, busy_mb, alone_mb = under_load(long, link, samples, work / "long.log")
            ready_s = statistics.median(start_to_ready_s(long, link) for _ in range(5))
    model = work / "model.onnx"
    with open_store(long) as db:
        model.write_bytes(read_model(db, "global").data)

    os.sched_setaffinity(0, {CORE})
    ours_s, theirs_s = live_decision(short, samples)
    short_s, short_child_s = np.median([retraining_s(short) for _ in range(3)], axis=0)
    long_s, long_child_s = retraining_s(long)
    day_s, day_mb = timed(edge("detect", day, "--model", model))
    tenth_mb = timed(edge("detect", tenth, "--model", model))[1]
    p50_ms, p99_ms, worst_ms = 1000 * np.percentile(latencies_s, [50, 99, 100])
    return [
        (
            "one live decision, samples to cue",
            f"{ours_s * 1e6:.0f} µs, against {theirs_s * 1e6:.0f} µs: {theirs_s / ours_s:.1f} times faster",
            "5 times faster than scipy and SVC",
        ),
        (
            f"`detect` on {hours:g} h of three sensors",
            f"{hours * 3600 / day_s:,.0f} times real time",
            "5,000",
        ),
        ("its memory", f"{day_mb:.0f} MB; {tenth_mb:.0f} MB on a tenth of it", "no growth with length"),
        ("memory, detecting", f"{alone_mb:.0f} MB", "80 MB"),
        (f"memory, retraining on {hours:g} h", f"{busy_mb:.0f} MB", "200 MB"),
        (
            "retraining on 20 minutes",
            f"{short_s:.2f} s; {short_child_s:.2f} s with its process's start",
            "0.3 s",
        ),
        (
            f"retraining on {hours:g} h",
            f"{long_s:.1f} s; {long_child_s:.1f} s with its process's start",
            "10 s",
        ),
        ("start to ready", f"{ready_s:.2f} s", "0.6 s"),
        (
            "sample in to cue out, 99th percentile, retraining and swapping",
            f"{p99_ms:.1f} ms (median {p50_ms:.1f}, worst {worst_ms:.1f}, of {len(latencies_s)} decisions)",
            "50 ms",
        ),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="a folder of Daphnet recordings")
    parser.add_argument("--hours", type=float, default=24, help="the length of the long recording")
    arguments = parser.parse_args()
    for package in (glocal, glocal_edge):  # as pip leaves them; compiling at every start takes 0.1 s
        compileall.compile_dir(package.__path__[0], quiet=1)
    with tempfile.TemporaryDirectory() as work, threadpool_limits(1):
        rows = measure(arguments.data, arguments.hours, Path(work))
    for row in [("", "measured", "target"), ("---",) * 3, *rows]:
        print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()

"""Each fault of a wearable, from `glocal-sim replay` through a real `glocal-edge run`."""

import io
import json
import shutil
import subprocess
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest

from glocal_edge.service.heartbeat import read_heartbeat
from glocal_sim.processes import glocal_command, running, wait_until
from glocal_sim.synthetic import synthetic_wearer, write_recording
from glocal_sim.wearable.firmware import OUTAGE_S

LENGTH_S = 120
WINDOW_S = 4


def output(program, *arguments, stdin=b""):
    return subprocess.run(
        glocal_command(program, *arguments), input=stdin, capture_output=True, check=True
    ).stdout


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    """A gateway that has learnt, a later walk of its wearer at 100 Hz, and what `detect` makes of that."""
    folder = tmp_path_factory.mktemp("bench")
    walk = synthetic_wearer(1, 8, rate_hz=100)
    write_recording(folder / "later.csv", walk[: LENGTH_S * 100])
    write_recording(folder / "earlier.csv", walk[LENGTH_S * 100 :])
    output("edge", "learn", folder / "earlier.csv", "--state", folder / "state")
    detected = output("edge", "detect", folder / "later.csv", "--state", folder / "state")
    clean = np.genfromtxt(io.BytesIO(detected), delimiter=",", names=True)
    assert 0.05 < clean["cue"].mean() < 0.6
    return SimpleNamespace(state=folder / "state", recording=folder / "later.csv", clean=clean)


@pytest.fixture
def state(bench, tmp_path):
    return shutil.copytree(bench.state, tmp_path / "state")


def decisions(printed):
    """A stop or a silence repeats the last decision's time to turn the cue off. That line is no decision."""
    rows = [json.loads(line) for line in printed.split(b"\n")[:-1]]
    time_s, score, cue = (np.array([row[key] for row in rows], float) for key in ("time_s", "score", "cue"))
    new = np.diff(time_s, prepend=-1) > 0
    return SimpleNamespace(time_s=time_s[new], score=score[new], cue=cue[new])


def piped(bench, state, *faults):
    lines = output("sim", "replay", bench.recording, "--speed", 0, "--no-labels", *faults)
    return decisions(output("edge", "run", "--state", state, stdin=lines))


@contextmanager
def gateway(state, source):
    log, printed = state.parent / "log", state.parent / "printed"
    command = glocal_command("edge", "run", "--state", state, "--input", source)
    with printed.open("wb") as stdout, running(command, log, stdout=stdout) as process:
        heartbeat = wait_until(lambda: read_heartbeat(state), "the gateway", alive={process: log})
        yield SimpleNamespace(source=heartbeat.input.source, printed=printed, process=process)


def assert_cues_like_the_clean_run(live, bench, time_s):
    scored = np.isfinite(live.score)
    clean_cue = np.interp(time_s[scored], bench.clean["time_s"], bench.clean["cue"])
    assert scored.mean() > 0.9
    assert np.mean(np.abs(live.cue[scored] - clean_cue)) < 0.05


def assert_blank_until_the_window_refills(live, back_s):
    refilling = (live.time_s >= back_s) & (live.time_s < back_s + WINDOW_S - 0.1)
    assert refilling.sum() >= 7
    assert np.isnan(live.score[refilling]).all()
    assert not live.cue[refilling].any()
    assert np.isfinite(live.score[live.time_s > back_s + WINDOW_S + 0.1]).all()


def in_a_cue_s(bench):
    return bench.clean["time_s"][bench.clean["cue"] == 1][3]


@pytest.mark.parametrize("faults", [(), ("--wrap-at", 30)], ids=["clean", "wrap"])
def test_a_sound_stream_scores_as_the_file_does(bench, state, faults):
    live = piped(bench, state, *faults)
    np.testing.assert_allclose(np.diff(live.time_s), 0.5, atol=1e-5)
    # Lines carry whole mg, and the file tenths.
    np.testing.assert_allclose(live.score, bench.clean["score"], atol=0.02)


@pytest.mark.parametrize(
    ("fault", "size", "pace"),
    [("--jitter", 3, 1), ("--drift", 5000, 1.005), ("--drop", 0.05, 1), ("--garble", 0.05, 1)],
)
def test_a_rough_stream_cues_as_the_file_does(bench, state, fault, size, pace):
    live = piped(bench, state, fault, size)
    assert_cues_like_the_clean_run(live, bench, live.time_s / pace)


def test_a_reboot_ends_the_cue_and_the_clock_goes_on(bench, state):
    reboot_s = in_a_cue_s(bench) + 0.1
    live = piped(bench, state, "--reboot-at", reboot_s)
    assert live.cue[live.time_s < reboot_s][-1]
    assert_blank_until_the_window_refills(live, back_s=reboot_s + 1)


@pytest.mark.parametrize("kind", ["serial", "tcp"])
def test_a_cable_pulled_and_put_back_loses_only_the_time_that_it_was_out(bench, state, kind):
    pull_s = in_a_cue_s(bench) + 0.1
    with gateway(state, state.parent / "sensor" if kind == "serial" else "tcp://:0") as live:
        output(
            "sim",
            "replay",
            bench.recording,
            "--to",
            live.source,
            "--speed",
            100,
            "--no-labels",
            "--unplug-at",
            pull_s,
        )
        wait_until(
            lambda: decisions(live.printed.read_bytes()).time_s.max(initial=0) >= LENGTH_S - 0.6, "the end"
        )
    made = decisions(live.printed.read_bytes())
    assert live.process.returncode == 0
    assert not (state.parent / "sensor").is_symlink()
    assert_blank_until_the_window_refills(made, back_s=pull_s + OUTAGE_S)
    assert_cues_like_the_clean_run(made, bench, made.time_s)


def test_a_sensor_that_falls_silent_turns_the_cue_off(bench, state, tmp_path):
    write_recording(
        tmp_path / "short.csv", synthetic_wearer(1, 8, rate_hz=100)[: int(in_a_cue_s(bench) * 100) + 10]
    )
    with gateway(state, "tcp://:0") as live:
        output("sim", "replay", tmp_path / "short.csv", "--to", live.source, "--speed", 0, "--no-labels")

        def last_cues():
            return [json.loads(line)["cue"] for line in live.printed.read_bytes().split(b"\n")[-3:-1]]

        wait_until(lambda: last_cues() == [True, False], "the cue to go off")


def test_a_recording_piped_in_as_it_is_gets_one_clear_message(bench, state):
    command = glocal_command("edge", "run", "--state", state)
    ended = subprocess.run(command, input=bench.recording.read_bytes(), capture_output=True)
    assert (ended.returncode, ended.stdout) == (3, b"")
    assert b"use `glocal-sim replay`" in ended.stderr

import io
import json
import os
import signal
import subprocess
from contextlib import suppress
from dataclasses import replace

import numpy as np
import psutil
import pytest
from click.testing import CliRunner

from glocal.errors import InputError, LinkError
from glocal.methods import DEFAULT
from glocal.models.runtime import read_onnx
from glocal.recordings import find_recordings
from glocal.signals.samples import FREEZE, NO_FREEZE, UNKNOWN, Samples
from glocal_edge.cli import main as edge
from glocal_sim.demo.loop import run_demo
from glocal_sim.demo.wearers import survey_wearers
from glocal_sim.processes import free_port, glocal_command, wait_until
from glocal_sim.synthetic import synthetic_wearer, write_recording
from tests.browser import HOSTILE, needs_chromium, opened
from tests.liveness import is_alive

BUDGET_BYTES = 16_000
MODEL_BUDGET_BYTES = 24_000


def demo(*arguments, env=None):
    command = glocal_command("sim", "demo", *arguments)
    return subprocess.run(command, capture_output=True, text=True, env={**os.environ, **(env or {})})


def cohort(folder, **walks):
    folder.mkdir(exist_ok=True)
    for name, samples in walks.items():
        write_recording(folder / f"{name}.csv", samples)
    return find_recordings([folder])


def run(recordings, folder, broker=None):
    return run_demo(recordings, DEFAULT, folder / "logs", broker=broker, jobs=2, synthetic=True)


def test_the_whole_loop_on_mosquitto_with_real_patients(data_dir, mosquitto_url, tmp_path):
    files = [data_dir / "daphnet" / f"{name}.txt" for name in ("S02R02", "S06R02", "S08R01")]
    ended = demo(*files, "--out", tmp_path, "--broker", mosquitto_url, "--json")
    assert ended.returncode == 0, ended.stderr
    assert mosquitto_url in (tmp_path / "logs/hub.log").read_text()
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert json.loads(ended.stdout) == summary
    assert list(summary["uplink_bytes"]) == ["S02", "S06", "S08"]
    assert all(1000 < size <= BUDGET_BYTES for size in summary["uplink_bytes"].values())
    assert (tmp_path / "model.onnx").stat().st_size == summary["model_bytes"] <= MODEL_BUDGET_BYTES
    assert read_onnx(tmp_path / "model.onnx").info.version == summary["model_version"]
    assert summary["held_out"]["auc"] > 0.8


def test_held_out_time_trains_nothing_and_is_scored_as_detect_scores_it(tmp_path):
    walks = {"P1": synthetic_wearer(1, 6), "P2": synthetic_wearer(2, 6, ["trunk"], rate_hz=100)}
    first = run(cohort(tmp_path / "data", **walks), tmp_path)

    (tmp_path / "model.onnx").write_bytes(first.onnx)
    for wearer in first.wearers:
        write_recording(tmp_path / "later.csv", Samples.concatenate(wearer.held_out()))
        printed = CliRunner().invoke(
            edge, ["detect", f"{tmp_path}/later.csv", "--model", f"{tmp_path}/model.onnx"]
        )
        detected = np.genfromtxt(io.StringIO(printed.stdout), delimiter=",", names=True)
        grid = first.held_out[wearer.patient]
        assert len(grid) > 150
        expected = np.interp(grid.time_s - 1 / 64, detected["time_s"], detected["score"])
        assert np.median(np.abs(grid.score - expected)) < 0.05

    for walk in walks.values():
        later = walk.time_s >= 270
        walk.accel_g[later], walk.label[later] = 2 * walk.accel_g[later], 1 - walk.label[later]
    second = run(cohort(tmp_path / "data", **walks), tmp_path)
    assert second.onnx == first.onnx
    assert second.measures["auc"] < first.measures["auc"]


def test_the_papers_method_on_one_recording_replaces_an_earlier_result(tmp_path):
    cohort(tmp_path / "data", walk=synthetic_wearer(1, 10))
    for name in ("model.onnx", "summary.json", "notes.txt"):
        (tmp_path / name).write_text("earlier")
    ended = demo(tmp_path / "data/walk.csv", "--out", tmp_path, "--method", "paper")
    assert ended.returncode == 0, ended.stderr
    assert read_onnx(tmp_path / "model.onnx").method.name == "paper"
    assert json.loads((tmp_path / "summary.json").read_text())["uplink_bytes"]["walk"] > 0
    assert (tmp_path / "notes.txt").read_text() == "earlier"


@needs_chromium
def test_the_report_shows_the_held_out_figures_of_two_ankles_and_a_trunk_beside_the_baselines(tmp_path):
    sensors = ("left_ankle", "right_ankle", "trunk")
    walks = {name: synthetic_wearer(seed, 6, sensors) for seed, name in enumerate([HOSTILE, "P2"], 1)}
    for walk in walks.values():
        walk.accel_g[walk.time_s > 280, 0] = 0  # one ankle dies in the held-out time
    cohort(tmp_path / "data", **walks)
    ended = demo(tmp_path / "data", "--out", tmp_path, "--json")
    assert ended.returncode == 0, ended.stderr
    with opened(tmp_path / "report.html") as page:
        auc = json.loads(ended.stdout)["held_out"]["auc"]
        assert auc > 0.9
        assert page.locator("#tiles strong").last.inner_text() == f"{auc:.3f}"
        assert page.locator(".comparison tbody th").all_inner_texts() == [
            "default",
            "central",
            "freeze-index",
        ]
        assert page.locator("#timelines bdi").all_inner_texts() == [HOSTILE, "P2"]


def test_ctrl_c_on_the_synthetic_wearers_leaves_no_process_and_no_store(tmp_path):
    def family_with_gateways():
        family = psutil.Process(process.pid).children(recursive=True)
        with suppress(psutil.Error):
            return any("glocal_edge" in member.cmdline() for member in family) and family

    (tmp_path / "tmp").mkdir()
    env = {**os.environ, "XDG_DATA_HOME": str(tmp_path), "TMPDIR": str(tmp_path / "tmp")}
    command = glocal_command("sim", "demo", "--out", tmp_path / "out")
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=env) as process:
        family = wait_until(family_with_gateways, "a gateway to start")
        process.send_signal(signal.SIGINT)
        said = process.stderr.read()
    assert process.returncode == 130
    assert "synthetic" in said
    assert "glocal-sim fetch" in said
    assert "Traceback" not in said
    wait_until(lambda: not any(map(is_alive, family)), "the processes to end")
    assert not list((tmp_path / "tmp").glob("glocal-*"))


def test_an_unreachable_broker_is_reported_before_anything_starts(tmp_path):
    recordings = cohort(tmp_path, P1=synthetic_wearer(1, 2))
    with pytest.raises(LinkError):
        run(recordings, tmp_path, broker=f"mqtt://127.0.0.1:{free_port()}")
    assert not (tmp_path / "logs").exists()


@pytest.mark.parametrize(
    ("label", "lack"), [(UNKNOWN, "no labels"), (NO_FREEZE, "no freeze"), (FREEZE, "only freezes")]
)
def test_recordings_that_cannot_train_are_refused(tmp_path, label, lack):
    walk = synthetic_wearer(1, 1)
    with pytest.raises(InputError, match=lack):
        survey_wearers(cohort(tmp_path, P1=replace(walk, label=np.full_like(walk.label, label))))


def test_the_cut_loses_no_sample_and_counts_labelled_time_only(tmp_path):
    walk = synthetic_wearer(1, 2)
    unlabelled = replace(walk, time_s=walk.time_s + 1.7e9, label=np.full_like(walk.label, UNKNOWN))
    (wearer,) = survey_wearers(cohort(tmp_path, P1_a=walk, P1_b=walk, P1_c=unlabelled))
    training, held_out = Samples.concatenate(wearer.training()), Samples.concatenate(wearer.held_out())
    assert len(training) + len(held_out) == 3 * len(walk)
    assert (len(training), np.sum(held_out.label != UNKNOWN)) == (1.5 * len(walk), 0.5 * len(walk))
    assert wearer.raw_bytes == pytest.approx(len(training) * 9 * 2, rel=0.01)


def test_any_patients_get_distinct_and_safe_gateway_names(tmp_path):
    patients = ["#", "a b", "a+b", "newcomer", "Åse"]
    recordings = cohort(tmp_path, **{name: synthetic_wearer(seed, 1) for seed, name in enumerate(patients)})
    names = {wearer.gateway for wearer in survey_wearers(recordings)}
    assert names == {"wearer", "a-b", "a-b-2", "newcomer-2", "se"}

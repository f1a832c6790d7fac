import json

import numpy as np
import pytest
from click.testing import CliRunner

from glocal.recordings import open_recording
from glocal.recordings.intervals import Intervals
from glocal.signals.samples import UNKNOWN, Samples
from glocal_edge.cli import main as edge
from glocal_sim.cli import main as sim
from glocal_sim.evaluation.grid import Grid, read_grid
from glocal_sim.evaluation.measures import measure
from glocal_sim.synthetic import synthetic_wearer, write_recording


def run(program, *arguments, code=0):
    result = CliRunner().invoke(program, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def evaluate(*arguments):
    return json.loads(run(sim, "evaluate", *arguments, "--jobs", 1, "--json").stdout)["results"]


def detected(path, model):
    rows = run(edge, "detect", path, "--model", model).stdout.splitlines()[1:]
    time_s, score, cue = np.genfromtxt(rows, delimiter=",").T
    labels = Intervals.from_samples(Samples.concatenate(open_recording(path).chunks()))
    return read_grid(labels, time_s, score, cue == 1)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    for seed, rate_hz in enumerate([64, 128, 50]):
        write_recording(folder / f"P{seed}_1.csv", synthetic_wearer(seed, 5, rate_hz=rate_hz))
    return folder


def test_train_then_detect_reaches_an_auc_of_089_on_daphnet_and_evaluate_says_the_same(data_dir, tmp_path):
    files, grids = sorted((data_dir / "daphnet").glob("S*.txt")), {}
    for patient in sorted({path.name[:3] for path in files}):
        own = [path for path in files if path.name.startswith(patient)]
        run(sim, "train", *(set(files) - set(own)), "--out", tmp_path / "model.onnx", "--jobs", 1)
        grids[patient] = Grid.concatenate(detected(path, tmp_path / "model.onnx") for path in own)
    figures = measure(grids)
    assert figures["auc"] >= 0.89
    assert evaluate(data_dir / "daphnet", "--protocol", "new")[0]["pooled"] == pytest.approx(
        figures, rel=0.005
    )


def test_every_baseline_is_scored_under_both_protocols_on_the_same_decisions(study):
    results = evaluate(study, "--compare", "all")
    assert len({(result["method"], result["protocol"]) for result in results}) == 10
    assert len({(result["pooled"]["hours"], result["pooled"]["episodes"]) for result in results}) == 1
    assert results[0]["pooled"]["auc"] > 0.85
    assert list(results[0]["patients"]) == ["P0", "P1", "P2"]


def test_a_fixed_model_is_scored_as_detect_scores_it(study, tmp_path):
    run(sim, "train", study / "P0_1.csv", study / "P1_1.csv", "--out", tmp_path / "model.onnx")
    (result,) = evaluate(study / "P2_1.csv", "--model", tmp_path / "model.onnx")
    assert result["protocol"] == "as deployed"
    assert result["pooled"] == pytest.approx(
        measure({"P2": detected(study / "P2_1.csv", tmp_path / "model.onnx")})
    )


def test_one_sensor_alone_scores_as_if_only_it_had_been_worn(study):
    only, read = (evaluate(study, "--protocol", "new", flag, "trunk")[0] for flag in ("--only", "--sensor"))
    assert only["pooled"] == read["pooled"] != evaluate(study, "--protocol", "new")[0]["pooled"]


def test_a_manifest_gives_figures_by_condition(study, tmp_path):
    rows = [f"P{n},1,{condition},{study}/P{n}_1.csv" for n, condition in enumerate(["on", "off", "off"])]
    (tmp_path / "manifest.csv").write_text("\n".join(["patient,visit,condition,file", *rows]) + "\n")
    result = evaluate(tmp_path / "manifest.csv", "--protocol", "new")[0]
    assert result["conditions"]["on"] == result["patients"]["P0"]
    assert result["conditions"]["off"]["hours"] == pytest.approx(
        2 * result["patients"]["P0"]["hours"], rel=0.01
    )


def test_data_that_cannot_be_scored_or_trained_on_is_refused_with_a_remedy(study, tmp_path):
    for seed in range(2):
        samples = synthetic_wearer(seed, 1)
        samples.label[:] = UNKNOWN
        write_recording(tmp_path / f"U{seed}_1.csv", samples)
    assert "--protocol known" in run(sim, "evaluate", study / "P0_1.csv", code=3).stderr
    assert "labelled time" in run(sim, "evaluate", tmp_path, "--jobs", 1, code=3).stderr
    assert (
        "Add a labelled recording" in run(sim, "train", tmp_path, "--out", tmp_path / "m.onnx", code=3).stderr
    )
    assert not (tmp_path / "m.onnx").exists()

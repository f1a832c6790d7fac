import json

import numpy as np
import pytest
from click.testing import CliRunner

from glocal.recordings import open_recording
from glocal.signals.intervals import Intervals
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


def summary(*arguments):
    return json.loads(run(sim, "evaluate", "--draws", 1, *arguments, "--jobs", 1, "--json").stdout)


def evaluate(*arguments):
    return summary(*arguments)["results"]


def manifest(path, header, rows):
    path.write_text("\n".join([header, *rows]) + "\n")
    return path


def decisions(path, model):
    return np.genfromtxt(run(edge, "detect", path, "--model", model).stdout.splitlines()[1:], delimiter=",").T


def detected(path, model):
    time_s, score, cue = decisions(path, model)
    labels = Intervals.from_samples(Samples.concatenate(open_recording(path).chunks()))
    return read_grid(labels, time_s, score, cue == 1)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    for seed, rate_hz in enumerate([64, 128, 50]):
        write_recording(folder / f"P{seed}_1.csv", synthetic_wearer(seed, 5, rate_hz=rate_hz))
    return folder


@pytest.fixture(scope="module")
def model(study, tmp_path_factory):
    """It has never met P2."""
    path = tmp_path_factory.mktemp("model") / "model.onnx"
    run(sim, "train", study / "P0_1.csv", study / "P1_1.csv", "--out", path, "--jobs", 1)
    return path


@pytest.mark.slow
def test_train_then_detect_gives_the_figures_of_evaluate_on_daphnet(data_dir, tmp_path):
    files, grids = sorted((data_dir / "daphnet").glob("S*.txt")), {}
    for patient in sorted({path.name[:3] for path in files}):
        own = [path for path in files if path.name.startswith(patient)]
        run(sim, "train", *(set(files) - set(own)), "--out", tmp_path / "model.onnx", "--jobs", 1)
        grids[patient] = Grid.concatenate(detected(path, tmp_path / "model.onnx") for path in own)
    figures = measure(grids)
    assert figures["auc"] >= 0.92
    assert evaluate(data_dir / "daphnet", "--protocol", "new")[0]["pooled"] == pytest.approx(
        figures, rel=0.005
    )


def test_every_baseline_is_scored_under_both_protocols_on_the_same_decisions(study):
    results = evaluate(study, "--compare", "all")
    assert len({(result["method"], result["protocol"]) for result in results}) == 10
    assert len({(result["pooled"]["hours"], result["pooled"]["episodes"]) for result in results}) == 1
    assert results[0]["pooled"]["auc"] > 0.85
    assert list(results[0]["patients"]) == ["P0", "P1", "P2"]


def test_a_fixed_model_is_scored_as_detect_scores_it(study, model):
    (result,) = evaluate(study / "P2_1.csv", "--model", model)
    assert result["protocol"] == "as deployed"
    assert result["pooled"] == pytest.approx(measure({"P2": detected(study / "P2_1.csv", model)}))


def test_one_sensor_alone_scores_as_if_only_it_had_been_worn(study):
    only, read = (evaluate(study, "--protocol", "new", flag, "trunk")[0] for flag in ("--only", "--sensor"))
    assert only["pooled"] == read["pooled"] != evaluate(study, "--protocol", "new")[0]["pooled"]


def test_a_manifest_gives_figures_by_condition(study, tmp_path):
    rows = [f"P{n},1,{condition},{study}/P{n}_1.csv" for n, condition in enumerate(["on", "off", "off"])]
    result = evaluate(
        manifest(tmp_path / "m.csv", "patient,visit,condition,file", rows), "--protocol", "new"
    )[0]
    assert result["conditions"]["on"] == result["patients"]["P0"]
    assert result["conditions"]["off"]["hours"] == pytest.approx(
        2 * result["patients"]["P0"]["hours"], rel=0.01
    )


def test_figures_are_means_over_draws_of_which_the_first_is_what_train_gives(study):
    first, mean = (evaluate(study, "--protocol", "new", "--draws", draws)[0] for draws in (1, 2))
    low, high = mean["spread"]["auc"]
    assert (first["spread"], mean["draws"]) == ({}, 2)
    assert low < high
    assert first["pooled"]["auc"] in (low, high)
    assert mean["pooled"]["auc"] == pytest.approx((low + high) / 2)


def test_a_site_that_is_left_out_is_scored_by_a_model_of_the_others(study, model, tmp_path):
    rows = [f"P{n},{site},{study}/P{n}_1.csv" for n, site in enumerate(["Leuven", "Leuven", "Haifa"])]
    (result,) = evaluate(manifest(tmp_path / "m.csv", "patient,site,file", rows), "--protocol", "site")
    (fixed,) = evaluate(study / "P2_1.csv", "--model", model)
    assert list(result["sites"]) == list(result["site_agreement"]) == ["Haifa", "Leuven"]
    assert result["sites"]["Haifa"] == pytest.approx(fixed["pooled"], rel=0.005)
    assert "`site` column" in run(sim, "evaluate", study, "--protocol", "site", code=3).stderr


def test_cues_in_everyday_life_are_counted_by_activity_as_detect_gives_them(study, model, tmp_path):
    samples, day = synthetic_wearer(5, 4), tmp_path / "home/D_1.csv"
    samples.label[:] = UNKNOWN  # its freezes stand for whatever sets the cue off
    day.parent.mkdir()
    write_recording(day, samples)
    rows = ["D_1.csv,0,100,cooking", "D_1.csv,100,150,shopping", "D_1.csv,150,240,cooking"]
    manifest(tmp_path / "home.activities.csv", "File,Start (s),End (s),Activity", rows)
    (result,) = summary(study / "P2_1.csv", "--model", model, "--everyday", day.parent)["everyday"]

    time_s, score, cue = decisions(day, model)
    starts = np.diff(cue, prepend=0) > 0
    cooking = ((time_s < 100) | (time_s >= 150)) & ~np.isnan(score)
    assert list(result["activities"]) == ["cooking", "shopping"]
    assert result["pooled"]["cues_per_hour"] * result["pooled"]["hours"] == pytest.approx(starts.sum())
    assert result["activities"]["cooking"]["time_cued"] == pytest.approx(cue[cooking].mean())
    assert result["pooled"]["time_cued"] > result["pooled"]["time_in_episodes"] > 0

    (trained,) = summary(study, "--protocol", "new", "--everyday", day.parent)["everyday"]
    assert (trained["method"], trained["pooled"]["hours"]) == ("default", result["pooled"]["hours"])
    assert "outside DATA" in run(sim, "evaluate", study, "--everyday", study, code=3).stderr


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

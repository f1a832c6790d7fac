"""`glocal.read`, `train`, `load_model`, `detect` and `analyse`, as a user calls them."""

import io
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import glocal
from glocal.detection.detector import Detector
from glocal.errors import InputError
from glocal.models.runtime import read_onnx
from glocal_edge.cli import main as edge
from glocal_sim.cli import main as sim
from glocal_sim.synthetic import synthetic_wearer, write_recording

SENSORS = ("left_ankle", "right_ankle", "trunk")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    for seed in range(4):
        write_recording(folder / f"P{seed}_1.csv", synthetic_wearer(seed, 4, SENSORS))
    rows = [f"P{seed},{site},P{seed}_1.csv" for seed, site in enumerate(["Oslo", "Oslo", "Oslo", "Bern"])]
    (folder / "manifest.csv").write_text("\n".join(["patient,site,file", *rows]))
    return folder


@pytest.fixture(scope="module")
def model(study):
    return glocal.train(study / f"P{seed}_1.csv" for seed in range(3))


def test_importing_glocal_loads_nothing():
    code = "import sys, glocal; sys.exit(bool({'numpy', 'pandas', 'click'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_paths_frames_and_the_command_line_train_the_same_model(study, model, tmp_path):
    frames = [pd.read_csv(study / f"P{seed}_1.csv") for seed in range(3)]
    assert glocal.train(frames).info.version == model.info.version
    arguments = [
        "train",
        f"{study}/manifest.csv",
        "--site",
        "Oslo",
        "--jobs",
        "1",
        "--out",
        f"{tmp_path}/m.onnx",
    ]
    assert CliRunner().invoke(sim, arguments).exit_code == 0
    assert glocal.load_model(f"{tmp_path}/m.onnx").data == model.data


def test_detect_gives_the_rows_of_the_command(study, model, tmp_path):
    model.save(f"{tmp_path}/m.onnx")
    printed = (
        CliRunner().invoke(edge, ["detect", f"{study}/P3_1.csv", "--model", f"{tmp_path}/m.onnx"]).stdout
    )
    table = glocal.detect(glocal.read(pd.read_csv(study / "P3_1.csv")), model).to_pandas()
    pd.testing.assert_frame_equal(table, pd.read_csv(io.StringIO(printed)), atol=1e-4)
    assert table.cue.any()
    assert glocal.detect(study / "P3_1.csv", tmp_path / "m.onnx", sensitivity=4).cue.sum() > table.cue.sum()


def test_an_array_is_detected_and_analysed(model):
    walk = synthetic_wearer(5, 2, ["right_ankle"], rate_hz=100)
    recording = glocal.read(walk.accel_g[:, 0], rate=100, sensor="right_ankle")
    assert len(glocal.detect(recording, model)) == 240
    assert glocal.analyse(recording, model).percent_frozen == pytest.approx(100 * walk.label.mean(), abs=8)


def test_a_model_describes_itself_and_survives_a_pickle(model):
    assert all(words in str(model) for words in (model.info.version, "ankle, trunk", "default"))
    assert pickle.loads(pickle.dumps(model)).info == model.info


def test_one_model_for_several_sites_comes_with_advice(study):
    with pytest.warns(UserWarning, match="2 sites.*site="):
        glocal.train(study / "manifest.csv")
    with pytest.raises(InputError, match="Its sites are: Bern, Oslo"):
        glocal.train(study / "manifest.csv", site="Rome")


def test_a_sensor_with_no_head_is_named_and_alone_it_is_refused(model, tmp_path):
    write_recording(tmp_path / "walk.csv", synthetic_wearer(5, 1, ["left_wrist", "trunk"]))
    with pytest.warns(UserWarning, match="does not score left_wrist"):
        assert np.isfinite(glocal.detect(tmp_path / "walk.csv", model).score).any()
    with pytest.raises(InputError, match="has only: left_wrist"):
        glocal.detect(glocal.read(tmp_path / "walk.csv", sensor="left_wrist"), model)


def test_mistakes_are_explained_in_the_terms_of_python(study, model):
    frame = pd.read_csv(study / "P0_1.csv")
    mistakes = {
        "Cannot read the model": lambda: read_onnx("missing.onnx"),
        r"glocal\.detect": lambda: Detector(model.method, model).push(frame),
        "sensor=": lambda: glocal.read(frame.iloc[:, :4].set_axis(["time", "x", "y", "z"], axis=1)),
        "recording comes first": lambda: glocal.detect(model, frame),
        "The model is a dict": lambda: glocal.detect(frame, {}),
        "'default' or 'paper'": lambda: glocal.train(frame, method="svm"),
        "label about": lambda: glocal.train(frame[: 64 * 30]),
        "Add a labelled recording": lambda: glocal.train(frame.drop(columns="freeze")),
        "no recordings": lambda: glocal.train([]),
    }
    for words, mistake in mistakes.items():
        with pytest.raises(InputError, match=words):
            mistake()

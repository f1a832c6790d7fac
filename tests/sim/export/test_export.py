import json
import re
import subprocess
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from glocal.errors import GlocalError
from glocal.methods import DEFAULT, PAPER
from glocal.models.correction import Correction
from glocal.models.runtime import load_onnx
from glocal_sim.cli import main
from glocal_sim.export import writing
from glocal_sim.export.buffers import shared_buffers
from glocal_sim.export.checking import agreement
from glocal_sim.export.hops import as_hops
from glocal_sim.export.running import CompiledDetector, c_compiler, run_onnx
from glocal_sim.export.setup import Setup
from glocal_sim.synthetic import synthetic_wearer
from tests.devices import write_c
from tests.gateways import Gateway, edge, global_model, saved
from tests.wearers import fleet_model, vectors_of

MODEL_OF_0_1_0 = Path(__file__).parents[2] / "fixtures/model-1/model.onnx"

needs_cc = pytest.mark.skipif(not c_compiler(), reason="no C compiler (Debian: apt install gcc)")


def export(*arguments, status=0):
    result = CliRunner().invoke(main, ["export", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def assert_decides_as_detect(path, samples, *detect_options):
    recording = saved(path.with_name("walk.csv"), samples)
    rows = edge("detect", recording, *detect_options).stdout.splitlines()[1:]
    _, expected_score, expected_cue = np.genfromtxt(rows, delimiter=",").T
    hops_g, decided = as_hops(replace(samples, accel_g=samples.accel_g.round(4)))
    score, cue = (column[decided] for column in run_onnx(path.read_bytes(), hops_g))
    np.testing.assert_allclose(score, expected_score, atol=0.01)
    np.testing.assert_array_equal(cue, expected_cue)
    assert 0 < cue.mean() < 1


def test_the_file_has_the_documented_interface(ankle_export):
    session = onnxruntime.InferenceSession(ankle_export.onnx)
    about = json.loads(session.get_modelmeta().custom_metadata_map["glocal"])
    state = [about["state_size"]]
    assert [(end.name, end.type, end.shape) for end in (*session.get_inputs(), *session.get_outputs())] == [
        ("accel_g", "tensor(float)", [1, 32, 3]),
        ("state", "tensor(float)", state),
        ("score", "tensor(float)", []),
        ("cue", "tensor(bool)", []),
        ("next_state", "tensor(float)", state),
    ]
    assert (about["sensors"], about["sensitivity"], about["corrected"]) == (["left_ankle"], 2, False)
    proto = onnx.load_from_string(ankle_export.onnx)
    assert [(opset.domain, opset.version) for opset in proto.opset_import] == [("", 21)]
    assert not {node.op_type for node in proto.graph.node} & {"If", "Loop", "Scan"}
    assert "double" not in ankle_export.code.source  # which a Cortex-M4F would compute in software


def test_the_test_vector_turns_the_cue_on_and_ends_in_silence(ankle_export):
    metadata = onnxruntime.InferenceSession(ankle_export.onnx).get_modelmeta().custom_metadata_map
    vector = json.loads(metadata["glocal_test_vector"])
    hops_g = np.array(vector["accel_mg"], np.float32).reshape(-1, 1, 32, 3) / 1000
    score, cue = run_onnx(ankle_export.onnx, hops_g)
    np.testing.assert_allclose(score, np.array(vector["score"], float), atol=vector["tolerance"])
    assert cue.tolist() == vector["cue"]
    assert (cue.any(), cue[-1], vector["score"][-1]) == (True, False, None)


def test_a_detector_that_differs_from_the_gateways_is_not_written(
    ankle_setup, ankle_export, tmp_path, monkeypatch
):
    monkeypatch.setattr(writing, "trace", lambda setup: onnx.load_from_string(ankle_export.onnx))
    with pytest.raises(GlocalError, match="does not decide as the gateway does"):
        writing.write_export(replace(ankle_setup, sensitivity=-5), tmp_path / "detector.onnx")
    assert list(tmp_path.iterdir()) == []


def test_it_replaces_an_earlier_export_and_says_when_it_cannot_build_the_c(
    ankle_export, tmp_path, monkeypatch
):
    monkeypatch.setattr(writing, "trace", lambda setup: onnx.load_from_string(ankle_export.onnx))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    Path("model.onnx").write_bytes(global_model(1, 2)[1])
    Path("detector.onnx").write_bytes(ankle_export.onnx)
    write_c(ankle_export.code, tmp_path)
    options = ["model.onnx", "--sensor", "left_ankle", "--sensitivity", 2, "--out"]
    assert "Wrote" in export(*options, "detector.onnx").stdout
    assert "no C compiler here" in export(*options, "detector.c").stdout


def test_a_score_where_the_gateway_has_none_is_a_disagreement(ankle_setup, ankle_export):
    def run(hops_g):
        score, cue = run_onnx(ankle_export.onnx, hops_g)
        return np.nan_to_num(score), cue

    assert not agreement(run, ankle_setup, synthetic_wearer(0, 0.2, ("left_ankle",))).good


@needs_cc
def test_the_c_is_strict_c99_with_no_heap_and_no_names_but_its_own(ankle_export, tmp_path):
    write_c(ankle_export.code, tmp_path)
    flags = [
        "-std=c99",
        "-pedantic",
        "-Wall",
        "-Wextra",
        "-Werror",
        "-DDETECTOR_SELF_TEST",
        "-fno-stack-protector",
    ]
    subprocess.run([c_compiler(), *flags, "-c", "detector.c"], cwd=tmp_path, check=True)
    symbols = subprocess.check_output(["nm", "detector.o"], cwd=tmp_path, text=True)
    assert set(re.findall(r" [A-TV-Z] (\w+)", symbols)) == {
        "detector_reset",
        "detector_step",
        "detector_self_test",
    }
    maths = {"expf", "fmaxf", "fminf", "logf", "sqrtf", "tanhf"}
    assert set(re.findall(r" U (\w+)", symbols)) <= {"memcpy", "memset", *maths}
    assert not re.search(r" b ", symbols)  # nothing is remembered outside the caller's state
    fast = subprocess.run(
        [c_compiler(), "-ffast-math", "-E", "detector.c"], cwd=tmp_path, capture_output=True
    )
    assert b"A missing sample is NaN" in fast.stderr


@needs_cc
def test_the_self_test_finds_a_wrong_port(ankle_export):
    code = ankle_export.code
    assert CompiledDetector(code, c_compiler()).passes_self_test()
    wrong = replace(code, source=code.source.replace("return logf(a);", "return logf(a) * 1.01f;"))
    assert not CompiledDetector(wrong, c_compiler()).passes_self_test()


@needs_cc
@pytest.mark.slow
def test_it_does_not_drift_over_a_day(ankle_setup, ankle_export):
    hour = synthetic_wearer(5, 60, ("left_ankle",))
    day = type(hour).concatenate(replace(hour, time_s=hour.time_s + 3600 * n) for n in range(24))
    assert agreement(CompiledDetector(ankle_export.code, c_compiler(), "-O2").run, ankle_setup, day).good


def test_a_model_of_release_0_1_0_keeps_its_cues(tmp_path):
    out = tmp_path / "new folder" / "detector.onnx"
    result = json.loads(export(MODEL_OF_0_1_0, "--out", out, "--sensitivity", 1, "--json").stdout)
    assert (result["sensors"], result["files"]) == (["ankle", "thigh", "trunk"], [str(out)])
    walk = synthetic_wearer(8, 4)
    walk.accel_g[3000:5000, 0], walk.accel_g[4000:7000, 2] = np.nan, 0
    assert_decides_as_detect(
        out, walk[np.r_[:9010, 9200:15000]], "--model", MODEL_OF_0_1_0, "--sensitivity", 1
    )


@pytest.mark.slow
def test_every_part_of_a_correction_with_two_ankles_and_a_place_that_the_model_lacks():
    sensors, model = ("right_ankle", "left_wrist", "left_ankle"), load_onnx(global_model(1, 2)[1])
    own = DEFAULT.fit([vectors_of(9, DEFAULT, sensors)]).model
    residual = DEFAULT.fit([vectors_of(8, DEFAULT, ("ankle",))]).model.heads
    shares = {"left_wrist": 1.0, "left_ankle": 0.5, "right_ankle": 0.0}
    setup = Setup(model, sensors, Correction(model.info.version, "", residual, 0.4, own, shares))
    made = writing.export(setup, "detector")
    assert agreement(partial(run_onnx, made.onnx), setup, synthetic_wearer(9, 4, sensors)).good
    assert not agreement(
        partial(run_onnx, made.onnx), Setup(own, sensors), synthetic_wearer(9, 1, sensors)
    ).good


@pytest.mark.slow
def test_a_state_folder_adds_its_wearers_correction(tmp_path):
    # Labels that lag the fleet's by 3 s, so that the wearer's own labels have something to add.
    visit = synthetic_wearer(9, 12, ("ankle",))
    gateway, model, out = Gateway(tmp_path / "wearer"), tmp_path / "model.onnx", tmp_path / "detector.onnx"
    gateway.learn(replace(visit, label=np.roll(visit.label, 3 * 64)))
    model.write_bytes(global_model(1, 2)[1])
    printed = export(model, "--state", gateway.state, "--out", out, "--sensor", "ankle").stdout
    assert "with the wearer's correction" in printed
    assert out.stat().st_mode & 0o077 == 0
    assert_decides_as_detect(
        out, synthetic_wearer(9, 4, ("ankle",)), "--model", model, "--state", gateway.state
    )


@pytest.mark.slow
def test_a_gateways_own_model_as_c_takes_no_flash_for_the_places_left_out(ankle_export, tmp_path):
    gateway, out = Gateway(tmp_path / "wearer"), tmp_path / "my-cue.c"
    gateway.learn(synthetic_wearer(9, 12))
    printed = export("--state", gateway.state, "--sensor", "trunk", "--out", out).stdout
    flash_kb = float(re.search(r"Flash +about ([\d.]+) KB.*\nRAM +about [\d.]+ KB", printed)[1])
    assert flash_kb < ankle_export.code.flash_bytes / 1024 + 4
    assert gateway.status()["model"]["version"] in printed
    assert '#include "my-cue.h"' in out.read_text()
    assert "my_cue_decision my_cue_step(" in out.with_suffix(".h").read_text()


def test_the_papers_method():
    setup = Setup(fleet_model(PAPER), ("ankle",))
    walk = synthetic_wearer(3, 2, ("ankle",))
    assert agreement(partial(run_onnx, writing.export(setup).onnx), setup, walk).good


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("model.onnx --out detector.tflite", "detector.onnx or detector.c"),
        ("model.onnx --out model.onnx", "not an earlier export"),
        ("model.onnx --out main.c", "main.c exists"),
        ("model.onnx --out board.c", "board.h exists"),
        ('model.onnx --out 2"x.c', "Use a letter"),
        ("model.onnx --out d.c --sensor wrist", "cannot score wrist"),
        ("model.onnx --out d.c --sensor knee", "not a sensor"),
        ("model.onnx --out d.c --sensor ankle --sensor ankle", "named twice"),
        ("model.onnx --out d.c --sensitivity 9", "from -5 to 5"),
        ("main.c --out d.c", "not a Glocal model"),
        ("--out d.c", "no model to export"),
    ],
)
def test_a_slip_is_named_and_changes_no_file(line, said, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {"model.onnx": global_model(1, 2)[1], "main.c": b"int main;", "board.h": b"int board;"}
    for name, content in files.items():
        Path(name).write_bytes(content)
    assert said in export(*line.split(), status=3).stderr
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == files


@given(data=st.data())
def test_shared_buffers_never_lose_a_value_that_is_still_needed(data):
    statements, reads, value_of = [], [], {}
    for number in range(data.draw(st.integers(2, 25))):
        name, operator = f"tmp{number}", data.draw(st.sampled_from(["add", "reshape"])) if number else "add"
        inputs = data.draw(st.lists(st.sampled_from(list(value_of) or ["x"]), min_size=1, max_size=2))
        statements.insert(0, f"float {name}[{data.draw(st.integers(1, 9))}][2];")
        statements.append(f"node{number}_{operator}({', '.join([*inputs, name])});")
        value_of[name] = value_of[inputs[0]] if operator == "reshape" else f"node{number}_add"
        reads += [[value_of.get(one) for one in inputs]] * (operator == "add")

    held = {}
    for (function, (*inputs, output)), expected in zip(shared_buffers(statements).calls, reads, strict=True):
        assert [held.get(buffer) for buffer in inputs] == expected
        assert output not in inputs
        held[output] = function


def test_the_manuals_python_runs(ankle_export, tmp_path, monkeypatch):
    page = (Path(__file__).parents[3] / "docs/export.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    Path("detector.onnx").write_bytes(ankle_export.onnx)
    names = {}
    exec(re.search("```python\n(.*?)```", page, re.DOTALL)[1], names)
    assert names["state"].any()

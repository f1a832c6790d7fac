"""`glocal-sim analyse`, on synthetic wearers."""

import json
import shutil
import tracemalloc
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pympi
import pytest
from click.testing import CliRunner
from sklearn.metrics import f1_score

from glocal.analysis import analyse_recording
from glocal.arrays import runs
from glocal.models.export import export_onnx
from glocal.models.runtime import read_onnx
from glocal.recordings import find_recordings, open_recording
from glocal.signals.samples import FREEZE, UNKNOWN, Samples
from glocal_sim.analysis.study import eaf_names
from glocal_sim.commands.analyse import command
from glocal_sim.synthetic import synthetic_wearer, write_recording
from tests.browser import HOSTILE, needs_chromium, opened
from tests.phones import smallest_text_on_a_phone
from tests.wearers import fleet_model


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.onnx"
    path.write_bytes(export_onnx(fleet_model()))
    return path


def analyse(data, model, out, *flags, code=0):
    arguments = [data, "--model", model, "--out", out, "--jobs", 1, *flags]
    result = CliRunner().invoke(command, list(map(str, arguments)), standalone_mode=False)
    assert getattr(result.exception, "exit_code", result.exit_code) == code, result.exception
    return result


def unlabelled(samples):
    return replace(samples, label=np.full(len(samples), UNKNOWN, np.int8))


def freezes_s(samples):
    return samples.time_s[runs(samples.label == FREEZE).clip(max=len(samples) - 1)]


@pytest.fixture(scope="module")
def study(model, tmp_path_factory):
    """Three wearers on a video's clock that is 100 s ahead, and two raters. The second is 1 s late."""
    folder, rows = tmp_path_factory.mktemp("study"), []
    wearers = {
        name: synthetic_wearer(20 + n, 3, ["left_ankle", "trunk"])
        for n, name in enumerate([HOSTILE, "=P2", "P3"])
    }
    for number, (name, samples) in enumerate(wearers.items()):
        write_recording(folder / f"synthetic{number}.csv", unlabelled(samples))
        for rater, late_s in enumerate([0, 1]):
            freezes = (freezes_s(samples) + np.array([100 + late_s, 100])).tolist()
            lines = [f"{start_s},{end_s},freeze" for start_s, end_s in freezes]
            (folder / f"{number}_{rater}.txt").write_text(
                "\n".join(["start_s,end_s,label", *lines, "100,280,reviewed"])
            )
        rows.append(
            [
                name,
                "Leuven",
                "1",
                "on" if number else "off",
                f"synthetic{number}.csv",
                f"{number}_0.txt|{number}_1.txt",
                100,
            ]
        )
    columns = ["patient", "site", "visit", "condition", "file", "labels", "offset"]
    pd.DataFrame(rows, columns=columns).to_csv(folder / "manifest.csv", index=False)
    summary = json.loads(analyse(folder / "manifest.csv", model, folder / "out", "--json").stdout)
    return SimpleNamespace(folder=folder, out=folder / "out", wearers=wearers, summary=summary)


def test_episodes_lie_where_the_freezes_are_on_the_videos_clock_and_add_up_to_the_trial(study):
    episodes, trials = (pd.read_csv(study.out / name) for name in ("episodes.csv", "trials.csv"))
    own = episodes[episodes.file == str(study.folder / "synthetic2.csv")]
    trial, samples = trials.set_index("patient").loc["P3"], study.wearers["P3"]
    time_s = samples.time_s[:, None] + 100
    found = ((own.start_s.to_numpy() <= time_s) & (time_s < own.end_s.to_numpy())).any(axis=1)
    assert f1_score(samples.label == FREEZE, found) > 0.75
    assert (trial.site, trial.visit, trial.condition, trial.episodes) == ("Leuven", 1, "on", len(own))
    assert trial.scored_s + trial.not_scored_s == pytest.approx(180)
    assert trial.percent_frozen == pytest.approx(100 * own.duration_s.sum() / trial.scored_s, abs=0.05)
    assert own.confidence.between(0.5, 1).all()
    assert "'=P2" in set(trials.patient)


def test_python_gives_the_commands_rows(study, model):
    analysis = analyse_recording(find_recordings([study.folder / "manifest.csv"])[2], read_onnx(model))
    episodes = pd.read_csv(study.out / "episodes.csv", dtype={"visit": str}).query("patient == 'P3'")
    assert analysis.to_pandas().to_dict("records") == episodes.to_dict("records")
    assert f"percent_frozen={study.summary['trials'][2]['percent_frozen']}" in repr(analysis)


def test_the_raters_own_agreement_stands_beside_ours(study):
    ours, raters = study.summary["agreement"], study.summary["raters"]
    late_s = np.array([len(freezes_s(samples)) for samples in study.wearers.values()])
    assert raters["figures"]["bias_percent_frozen"] == pytest.approx(-100 * late_s.mean() / 180, abs=0.2)
    assert raters["figures"]["icc_episodes"] == 1
    assert 0.7 < ours["figures"]["f1_by_sample"] < 1
    assert ours["figures"]["hours"] < raters["figures"]["hours"]


@needs_chromium
def test_the_report_shows_the_tables_figures_on_a_phone_and_a_hostile_name_as_text(study):
    review = pd.read_csv(study.out / "review.csv")
    with opened(study.out / "report.html") as page:
        assert "Synthetic data" in page.inner_text("main")
        patients = page.get_by_label("By patient")
        assert patients.locator("tbody th").all_inner_texts() == list(study.wearers)
        shown = float(patients.locator("td").first.inner_text().rstrip("%"))
        assert shown == pytest.approx(study.summary["trials"][0]["percent_frozen"], abs=0.06)
        assert page.get_by_label("By condition").locator("tbody th").all_inner_texts() == ["off", "on"]
        assert page.locator(".agreement svg").count() == 4
        assert page.locator("#review td:last-child").all_inner_texts() == review.eaf.tolist()
        assert page.locator(".timeline").count() == 3
        assert smallest_text_on_a_phone(page) >= 10
        assert patients.locator("td").first.evaluate("cell => cell.getBoundingClientRect().right") < 375


def test_a_detection_becomes_a_label_only_where_a_rater_has_reviewed_it(study, model, tmp_path):
    document = pympi.Eaf(str(study.out / "synthetic2.eaf"))
    document.add_annotation("reviewed", 110_000, 280_000, "seen")
    document.to_file(str(tmp_path / "corrected.eaf"))
    rows = [
        f"P3,{name},{study.folder}/synthetic2.csv,{eaf},100"
        for name, eaf in [("seen", "corrected.eaf"), ("unseen", study.out / "synthetic2.eaf")]
    ]
    (tmp_path / "manifest.csv").write_text("\n".join(["patient,visit,file,labels,offset", *rows]))
    ended = analyse(tmp_path / "manifest.csv", model, tmp_path / "out", "--json", code=3)
    summary = json.loads(ended.stdout)
    assert summary["trials"][0]["compared_s"] == 170
    assert summary["agreement"]["figures"]["f1_by_sample"] > 0.97
    assert "reviewed" in str(ended.exception)


def test_a_second_run_keeps_a_raters_work_and_a_table_that_is_not_ours(study, model, tmp_path):
    shutil.copytree(study.out, tmp_path, dirs_exist_ok=True)
    edited = (tmp_path / "synthetic0.eaf").read_bytes().partition(b"<!--")[0]
    (tmp_path / "synthetic0.eaf").write_bytes(edited)
    analyse(study.folder / "synthetic0.csv", model, tmp_path)
    assert (tmp_path / "synthetic0.eaf").read_bytes() == edited
    (tmp_path / "trials.csv").write_text("patient,file\n")
    assert "another --out" in str(analyse(study.folder / "synthetic0.csv", model, tmp_path, code=3).exception)
    assert (tmp_path / "trials.csv").read_text() == "patient,file\n"


def test_bad_files_lose_nothing_else_and_what_was_not_observed_is_empty(model, tmp_path):
    good = unlabelled(synthetic_wearer(20, 1))
    write_recording(tmp_path / "good_1.csv", good)
    write_recording(tmp_path / "gap_1.csv", good[(good.time_s < 20) | (good.time_s >= 40)])
    write_recording(tmp_path / "wrist_1.csv", synthetic_wearer(20, 1, ["wrist"]))
    write_recording(tmp_path / "slow_1.csv", good[::8])
    write_recording(tmp_path / "late_1.csv", synthetic_wearer(20, 20, ["trunk"]))
    with (tmp_path / "late_1.csv").open("a") as file:
        file.write("1200.1,0,0,1,perhaps\n" * 3)
    ended = analyse(tmp_path, model, tmp_path / "out", "--jobs", 2, code=3)
    trials = pd.read_csv(tmp_path / "out/trials.csv")
    trials.index = trials.file.str.extract(r"(\w+)_1.csv")[0]
    assert all(name in str(ended.exception) for name in ("2 could not", "slow_1.csv", "late_1.csv"))
    assert trials.not_scored_s[["good", "gap", "wrist"]].tolist() == [3.5, 27, 60]
    assert (
        trials.loc[["wrist", "slow", "late"], ["episodes", "frozen_s", "percent_frozen"]]
        .isna()
        .all(axis=None)
    )
    assert "wrist" in trials.note["wrist"]
    assert trials.episodes["good"] > 0
    assert sorted(path.name for path in tmp_path.glob("out/*.eaf")) == [
        "gap_1.eaf",
        "good_1.eaf",
        "wrist_1.eaf",
    ]


def test_files_of_one_name_get_an_eaf_each_inside_the_folder(tmp_path):
    for folder, name in [("a", "walk"), ("b", "WALK"), ("c", "rest")]:
        (tmp_path / folder).mkdir()
        write_recording(tmp_path / folder / f"{name}.csv", synthetic_wearer(0, 0.2))
    recordings = [replace(open_recording(path), patient="../P") for path in sorted(tmp_path.glob("*/*.csv"))]
    assert eaf_names(recordings) == ["_._P_a_walk.eaf", "_._P_b_WALK.eaf", "rest.eaf"]
    assert eaf_names(recordings[2:] * 2) == ["_._P_c_rest.eaf", "_._P_c_rest_2.eaf"]


def in_memory(chunks):
    return SimpleNamespace(chunks=lambda: chunks, rate_hz=64, sensors=("ankle",))


def test_half_an_hour_on_a_table_is_not_scored():
    walk, lying = synthetic_wearer(20, 2, ["ankle"]), synthetic_wearer(0, 35, ["ankle"])
    lying.accel_g[:] = np.random.default_rng(0).normal([0, 0, 1], 0.004, lying.accel_g.shape)
    samples = Samples.concatenate([walk, replace(lying, time_s=lying.time_s + 120)])
    outcomes = analyse_recording(in_memory([samples]), fleet_model()).outcomes()
    assert (outcomes["scored_s"], outcomes["not_worn_s"]) == (116.5, 2100)


def test_memory_grows_far_more_slowly_than_the_recording():
    part = synthetic_wearer(20, 10, ["ankle"])

    def peak(parts):
        tracemalloc.start()
        chunks = (replace(part, time_s=part.time_s + 600 * number) for number in range(parts))
        analyse_recording(in_memory(chunks), fleet_model())
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    fleet_model()
    assert peak(14) - peak(2) < 12 * part.accel_g.nbytes / 10

"""`learn` and `detect`."""

import io
import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner

from glocal.arrays import runs
from glocal.detection.detector import Detector
from glocal.detection.quality import auc
from glocal.errors import InputError
from glocal.features.stream import labelled_windows
from glocal.methods import DEFAULT, METHODS
from glocal.models.runtime import load_onnx
from glocal.recordings import open_recording
from glocal.signals.resampling import resample
from glocal.signals.samples import EVERYDAY, FREEZE, NO_FREEZE, Samples
from glocal.wire.vectors import unpack_contribution
from glocal_edge.cli import main
from glocal_edge.config import Config
from glocal_edge.learning import windows
from glocal_edge.learning.intake import add_files
from glocal_edge.learning.retrain import retrain
from glocal_edge.learning.windows import stored_windows
from glocal_edge.store.exchange import read_exchange
from tests.gateways import Gateway, edge, global_model, saved, unlabelled, wearer


@pytest.fixture
def gateway(tmp_path):
    return Gateway(tmp_path / "state")


@pytest.fixture
def model_path(tmp_path):
    (tmp_path / "model.onnx").write_bytes(global_model(1, 2)[1])
    return tmp_path / "model.onnx"


def chunks_of(path):
    recording = open_recording(path)
    return resample(recording.chunks(), recording.rate_hz)


def columns(result):
    assert result.stdout.startswith("time_s,score,cue\n")
    return np.genfromtxt(io.StringIO(result.stdout), delimiter=",", skip_header=1).T


def assert_stored_as_read(gateway, path, method):
    gateway("learn", path, "--method", method.name)
    with gateway.open() as db:
        stored = stored_windows(db, method)
    direct = labelled_windows(chunks_of(path), method)
    assert len(direct) > 20
    for name in ("sensors", "features", "working", "label"):
        np.testing.assert_array_equal(getattr(stored, name), getattr(direct, name))


@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
@pytest.mark.parametrize("rate_hz", [50, 64, 128])
def test_the_store_gives_the_same_windows_as_the_file(gateway, tmp_path, rate_hz, method):
    samples = wearer(3, 3, ("ankle", "trunk"), rate_hz)[np.r_[: 70 * rate_hz, 75 * rate_hz : 180 * rate_hz]]
    assert_stored_as_read(gateway, saved(tmp_path / "visit.csv", samples), method)


@pytest.mark.parametrize("name", ["S03R03", "S05R01"])
def test_the_store_gives_the_same_windows_as_a_daphnet_file(gateway, data_dir, name):
    assert_stored_as_read(gateway, data_dir / "daphnet" / f"{name}.txt", DEFAULT)


def test_a_clock_that_steps_back_does_not_mix_the_labels(gateway, tmp_path):
    samples = Samples.concatenate([wearer(3, 2), wearer(4, 1)])
    assert_stored_as_read(gateway, saved(tmp_path / "visit.csv", samples), DEFAULT)


def test_a_large_store_is_sampled_in_unbroken_pieces_that_keep_rare_freezes(gateway, monkeypatch):
    monkeypatch.setattr(windows, "MAX_TRAINING_S", 120)
    monkeypatch.setattr(windows, "PIECE_S", 30)
    samples = wearer(3, 10)
    frozen = (samples.time_s >= 95) & (samples.time_s < 100)
    gateway.learn(replace(samples, label=np.where(frozen, FREEZE, NO_FREEZE).astype(np.int8)))
    with gateway.open() as db:
        sample = stored_windows(db, DEFAULT)
    assert np.unique(sample.time_s // 30).tolist() == [0, 3, 10, 19]
    assert len(sample) == 4 * 60 - 7
    assert (sample.label == FREEZE).sum() == 10


def test_a_copy_under_another_name_and_clock_counts_once(gateway):
    first = gateway.learn(wearer(3, 2), name="p01_visit")
    second = gateway.learn(replace(wearer(3, 2), time_s=wearer(3, 2).time_s + 1000), name="p99_copy")
    assert second["recordings"][0]["replaced"]
    assert second["labelled_s"] == first["labelled_s"] == pytest.approx(120)
    assert second["upload"] == first["upload"]


def test_the_same_file_twice_in_one_command_counts_once(gateway, tmp_path):
    original = saved(tmp_path / "a.csv", wearer(3, 2))
    copy = shutil.copy(original, tmp_path / "b.csv")
    assert gateway.json("learn", original, copy)["labelled_s"] == pytest.approx(120)


def test_learning_again_with_a_corrected_sensor_replaces_the_first_reading(gateway):
    ankle = wearer(3, 2, ("ankle",))
    gateway.learn(ankle)
    gateway.learn(replace(ankle, sensors=("trunk",)))
    with gateway.open() as db:
        assert stored_windows(db, DEFAULT).sensors == ("trunk",)


def test_two_recordings_with_the_same_dead_sensor_are_not_taken_for_one(gateway):
    for seed in (3, 4):
        samples = wearer(seed, 2)
        learnt = gateway.learn(replace(samples, accel_g=samples.accel_g * [[1], [0], [1]]))
    assert learnt["labelled_s"] == pytest.approx(240)


def test_corrected_labels_replace_the_old(gateway, tmp_path):
    before = gateway.learn(wearer(3, 2))
    (tmp_path / "labels.csv").write_text("start_s,end_s,label\n10,70,reviewed\n20,30,frozen\n")
    after = gateway.learn(wearer(3, 2), "--labels", tmp_path / "labels.csv")
    assert (after["labelled_s"], after["frozen_s"]) == pytest.approx((60, 10))
    assert after["upload"]["digest"] != before["upload"]["digest"]


def test_another_patient_is_refused_unless_the_user_vouches_for_it(gateway, tmp_path):
    gateway.learn(wearer(3, 1), name="p01_visit")
    other = saved(tmp_path / "p02_visit.csv", wearer(4, 1))
    assert "--same-wearer" in gateway("learn", other, status=3).stderr
    assert gateway.status()["labelled_s"] == pytest.approx(60)
    assert gateway.json("learn", other, "--same-wearer")["labelled_s"] == pytest.approx(120)


@pytest.mark.parametrize(
    "names", [("visit1", "visit2"), ("day1_walk", "day2_walk"), ("first_half", "last_half")]
)
def test_names_that_tell_nothing_of_the_patient_are_not_refused(gateway, names):
    for seed, name in enumerate(names):
        learnt = gateway.learn(wearer(seed, 1), name=name)
    assert learnt["labelled_s"] == pytest.approx(120)


def test_a_file_damaged_near_its_end_changes_nothing(gateway, tmp_path):
    before = gateway.learn(wearer(3, 2))
    good, bad = saved(tmp_path / "a.csv", wearer(4, 1)), saved(tmp_path / "b.csv", wearer(5, 6))
    lines = bad.read_text().splitlines()
    lines[-50] = lines[-50].replace(",", ",oops", 1)
    bad.write_text("\n".join(lines))
    assert "oops" in gateway("learn", good, bad, status=3).stderr
    after = gateway.status()
    assert (after["labelled_s"], after["upload"]) == (before["labelled_s"], before["upload"])


def test_a_copy_without_labels_does_not_wipe_them(gateway, tmp_path):
    gateway.learn(wearer(3, 2))
    bare = saved(tmp_path / "bare.csv", unlabelled(wearer(3, 2)))
    assert "--labels" in gateway("learn", bare, status=3).stderr
    assert gateway.status()["labelled_s"] == pytest.approx(120)


def test_a_wearer_who_never_froze_uploads_but_has_no_model(gateway, tmp_path):
    learnt = gateway.learn(replace(wearer(3, 2), label=np.full(120 * 64, NO_FREEZE, np.int8)))
    assert learnt["upload"]["pending"]
    assert learnt["model"] is None
    _, score, cue = columns(gateway("detect", tmp_path / "visit.csv"))
    assert np.isnan(score).all()
    assert not cue.any()


def test_the_local_model_finds_freezes_that_it_has_not_seen(gateway, tmp_path):
    samples = wearer(3, 10)
    gateway.learn(samples[: 300 * 64])
    time_s, score, _ = columns(gateway("detect", saved(tmp_path / "later.csv", samples[300 * 64 :])))
    assert np.isnan(score[:7]).all()
    frozen = samples.label[np.rint(time_s[7:] * 64).astype(int)] == FREEZE
    assert auc(frozen, score[7:]) > 0.85


def contrary(samples):
    """A wearer whom the global model fits so badly that a correction is certain."""
    return replace(samples, label=1 - samples.label)


def test_with_a_model_and_a_state_the_correction_applies_to_that_model(gateway, tmp_path, model_path):
    gateway.learn(contrary(wearer(3, 5)))
    path, model = tmp_path / "visit.csv", load_onnx(model_path.read_bytes())
    detector = Detector(
        DEFAULT, model, DEFAULT.personalise(model, labelled_windows(chunks_of(path), DEFAULT))
    )
    expected = np.concatenate([detector.push(chunk).score for chunk in chunks_of(path)])
    corrected = columns(gateway("detect", path, "--model", model_path))[1]
    np.testing.assert_allclose(corrected, expected, atol=1e-3)
    assert np.nanmax(abs(corrected - columns(edge("detect", path, "--model", model_path))[1])) > 0.5


def test_a_pin_keeps_the_correction_and_the_sensitivity_through_new_labels(gateway, tmp_path, model_path):
    gateway.receive(*global_model(1, 2))
    assert gateway.learn(contrary(wearer(3, 5)))["model"]["corrected"]
    gateway("pin", "--sensitivity", 2)
    path = saved(tmp_path / "test.csv", wearer(3, 2, rate_hz=100))
    pinned = gateway("detect", path).stdout

    gateway.receive(*global_model(1, 2, 4))
    upload = gateway.status()["upload"]
    assert gateway.learn(wearer(5, 5))["upload"] != upload
    assert gateway("detect", path, "--sensitivity", -5).stdout == pinned
    assert gateway("detect", path, "--model", model_path).stdout == pinned

    assert gateway.json("pin", "--off")["model"]["version"] == global_model(1, 2, 4)[0]
    assert gateway("detect", path).stdout != pinned


def test_a_pin_fits_no_correction_for_another_model(gateway, tmp_path, model_path):
    gateway.learn(wearer(3, 5))
    gateway("pin")
    arguments = ("detect", tmp_path / "visit.csv", "--model", model_path)
    assert gateway(*arguments).stdout == edge(*arguments).stdout


def test_a_higher_sensitivity_cues_more(tmp_path, model_path):
    path = saved(tmp_path / "visit.csv", wearer(3, 5))
    low, high = (columns(edge("detect", path, "--model", model_path, "--sensitivity", n))[2] for n in (-5, 5))
    assert (high >= low).all()
    assert high.sum() > low.sum()


def test_a_model_for_another_sensor_is_refused_rather_than_scoring_nothing(gateway, tmp_path):
    gateway.learn(wearer(3, 2, ("ankle",)))
    result = gateway("detect", saved(tmp_path / "back.csv", wearer(3, 1, ("trunk",))), status=3)
    assert "needs a sensor on the ankle" in result.stderr
    assert not result.stdout


def test_a_mistyped_state_folder_is_an_error_and_is_not_made(gateway, tmp_path, model_path):
    gateway("detect", saved(tmp_path / "visit.csv", wearer(3, 1)), "--model", model_path, status=5)
    assert not gateway.state.exists()


def test_changing_the_method_replaces_the_upload_and_the_model(gateway):
    default, paper = gateway.learn(wearer(3, 5)), gateway.learn(wearer(3, 5), "--method", "paper")
    assert paper["upload"]["digest"] != default["upload"]["digest"]
    assert paper["model"]["version"] != default["model"]["version"]
    assert gateway.learn(wearer(3, 5)) == paper


def test_one_patient_is_taken_from_a_studys_folder(tmp_path):
    (study := tmp_path / "study").mkdir()
    for seed, name in enumerate(["P1_a", "P1_b", "P2_a"]):
        saved(study / f"{name}.csv", wearer(seed, 1))
    gateway = Gateway(tmp_path / "state")
    assert "--patient" in gateway("learn", study, status=3).stderr
    assert "P1 (2), P2 (1)" in gateway("learn", study, "--patient", "P3", status=3).stderr
    learnt = gateway.json("learn", study, "--patient", "p1")["recordings"]
    assert [recording["name"] for recording in learnt] == ["P1_a", "P1_b"]


def test_learn_says_how_many_episodes_it_read(gateway, tmp_path):
    samples = wearer(3, 5)
    episodes = len(runs(samples.label == FREEZE))
    assert episodes > 1
    assert f"in {episodes} episodes" in gateway("learn", saved(tmp_path / "visit.csv", samples)).stdout


def test_a_recording_with_no_freezes_is_stored_and_shared_as_everyday_life(gateway):
    samples = wearer(3, 2)
    calm = unlabelled(samples)
    assert "--no-freezes" in gateway("learn", saved(gateway.state.parent / "a.csv", calm), status=3).stderr
    assert (
        "no freezes"
        in gateway("learn", saved(gateway.state.parent / "b.csv", samples), "--no-freezes", status=3).stderr
    )
    learnt = gateway.learn(calm, "--no-freezes")
    assert (learnt["labelled_s"], learnt["frozen_s"], learnt["model"]) == (pytest.approx(120), 0, None)
    with gateway.open() as db:
        assert set(unpack_contribution(read_exchange(db).outbox, DEFAULT).label) == {EVERYDAY}


def test_hours_of_everyday_life_do_not_crowd_a_visit_out_of_the_sample(gateway, monkeypatch):
    monkeypatch.setattr(windows, "MAX_TRAINING_S", 120)
    monkeypatch.setattr(windows, "PIECE_S", 30)
    gateway.learn(wearer(3, 2))
    gateway.learn(unlabelled(wearer(4, 10)), "--no-freezes", name="day")
    with gateway.open() as db:
        assert (stored_windows(db, DEFAULT).label == EVERYDAY).mean() == pytest.approx(0.25, abs=0.02)


@pytest.mark.parametrize("wild", ["1e300", "-1e18", "9e15", "4e9"])
def test_a_wild_time_is_passed_over_or_refused(gateway, tmp_path, wild):
    lines = saved(tmp_path / "visit.csv", wearer(3, 1)).read_text().splitlines()
    lines[2000] = f"{wild},{lines[2000].partition(',')[2]}"
    (tmp_path / "visit.csv").write_text("\n".join(lines))
    result = CliRunner().invoke(main, ["learn", str(tmp_path / "visit.csv"), "--state", str(gateway.state)])
    if result.exit_code != 3:
        assert result.exit_code == 0, result.exception
        assert gateway.status()["labelled_s"] == pytest.approx(60, abs=0.2)
        gateway("status")


def test_a_clock_past_the_stores_range_is_refused(gateway, tmp_path):
    recording = open_recording(saved(tmp_path / "visit.csv", wearer(3, 1)))
    far = SimpleNamespace(
        name="visit",
        sensors=recording.sensors,
        rate_hz=64,
        tracks=(),
        chunks=lambda: (replace(chunk, time_s=chunk.time_s + 1e13) for chunk in recording.chunks()),
    )
    with gateway.open() as db, pytest.raises(InputError, match="The clock of visit reaches"):
        add_files(db, [far], Config())


def test_a_thinly_taught_model_does_not_cue_and_status_says_what_it_lacks(gateway, tmp_path):
    samples = wearer(3, 5)
    onset = runs(samples.label == FREEZE)[0, 0]
    learnt = gateway.learn(samples[max(0, onset - 20 * 64) :][: 30 * 64])
    assert learnt["frozen_s"] > 0
    assert learnt["model"] is None
    assert learnt["shortfall"] in gateway("status").stdout
    assert not columns(gateway("detect", tmp_path / "visit.csv"))[2].any()
    assert gateway.learn(wearer(4, 5), name="more")["shortfall"] is None


def test_a_hub_model_never_leaves_the_wearers_sensor_unscored(gateway, tmp_path):
    own = gateway.learn(wearer(3, 5, ("left_ankle",)))["model"]["version"]
    before = columns(gateway("detect", tmp_path / "visit.csv"))[1]
    version, model = global_model(1, 2, sensors=("trunk",))
    gateway.receive(version, model)
    assert gateway.status()["model"]["version"] == own
    assert "validate" in gateway.status()["passed_over"]
    with gateway.open() as db:
        retrain(db)
    assert "left_ankle: " in gateway("status").stdout
    after = gateway("detect", tmp_path / "visit.csv")
    assert np.corrcoef(columns(after)[1][7:], before[7:])[0, 1] > 0.95

    (tmp_path / "model.onnx").write_bytes(model)
    assert (
        gateway("detect", tmp_path / "visit.csv", "--model", tmp_path / "model.onnx").stdout == after.stdout
    )


def test_with_no_labels_a_working_hub_model_stays_if_the_next_has_no_head_for_the_sensor(gateway):
    version, model = global_model(1, 2, sensors=("ankle",))
    gateway.receive(version, model)
    gateway.receive(*global_model(1, 2, sensors=("trunk",)))
    assert gateway.status()["model"]["version"] == version
    assert "scores only the trunk" in gateway("status").stdout
    gateway.receive(*global_model(1, 2))
    assert gateway.status()["model"]["version"] == global_model(1, 2)[0]


def test_after_a_recall_the_wearers_own_model_detects_until_the_next_is_validated(gateway):
    gateway.receive(*global_model(1, 2))
    assert gateway.learn(wearer(3, 5))["model"]["kind"] == "global"
    gateway.receive(*global_model(1, 2, 4), kept=frozenset())
    assert gateway.status()["model"]["kind"] == "local"


def test_detect_names_an_unscored_sensor_once(tmp_path, model_path, caplog):
    path = saved(tmp_path / "visit.csv", wearer(3, 1, ("left_ankle", "right_ankle", "left_wrist")))
    assert not np.isnan(columns(edge("detect", path, "--model", model_path))[1][7:]).any()
    assert caplog.text.count("Unscored: left_wrist (") == 1


def test_a_table_of_two_subjects_is_refused_even_if_their_signals_are_alike(gateway, tmp_path):
    header, *rows = saved(tmp_path / "study.csv", wearer(3, 1, ("trunk",))).read_text().splitlines()
    lines = [f"subject,{header}", *(f"{subject},{row}" for subject in ("A7", "B9") for row in rows)]
    (tmp_path / "study.csv").write_text("\n".join(lines))
    assert "2 subjects (A7, B9)" in gateway("learn", tmp_path / "study.csv", status=3).stderr
    assert gateway.json("learn", tmp_path / "study.csv", "--patient", "B9")["labelled_s"] == pytest.approx(60)

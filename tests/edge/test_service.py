"""`run` as a real process, with the other commands beside it."""

import csv
import io
import resource
import signal
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import psutil
import pytest

from glocal.arrays import runs
from glocal.detection.detector import Detector
from glocal.methods import DEFAULT
from glocal.signals.samples import RATE_HZ, Samples
from glocal_edge.service.backlog import MAX_WAITING_S, Backlog
from glocal_edge.store.blocks import rounded_to_mg
from glocal_edge.store.decisions import list_detector_changes, read_trace
from glocal_edge.store.labels import read_intervals
from glocal_edge.store.models import StoredModel, write_model
from glocal_edge.store.recordings import read_samples
from tests.gateways import Gateway, global_model, saved, unlabelled, wearer
from tests.protocol import holds_part_of, stored_bytes

MINUTE = 60 * RATE_HZ


@pytest.fixture
def gateway(tmp_path):
    return Gateway(tmp_path / "state")


def test_a_stream_is_stored_before_there_is_a_model_and_trained_on_at_its_end(gateway):
    decisions, _ = gateway.run_through(wearer(3, 3))
    assert len(decisions) == 360
    assert all(row["score"] is None and not row["cue"] for row in decisions)
    status = gateway.status()
    assert status["labelled_s"] == pytest.approx(180)
    assert status["model"]["kind"] == "local"
    assert status["upload"]["pending"]
    assert not status["untrained"]


def test_a_replay_far_longer_than_the_backlog_loses_nothing(gateway):
    gateway.run_through(unlabelled(wearer(3, 3 * MAX_WAITING_S / 60, ("ankle",))))
    assert gateway.status()["recordings"][0]["stored_s"] == 3 * MAX_WAITING_S


def test_the_backlog_is_bounded_while_the_disk_takes_nothing():
    backlog, minute = Backlog(), wearer(3, 1)
    decisions = Detector(DEFAULT).push(minute)
    for _ in range(100):
        backlog.add(minute, decisions, [False] * len(decisions), "")
    kept_s = backlog.take(0).signal_s
    assert kept_s <= MAX_WAITING_S + 60
    assert kept_s + backlog.dropped_s == 6000


def test_the_episode_log_and_the_trace_match_what_was_cued(gateway, tmp_path):
    version, model = global_model(1, 2)
    gateway.receive(version, model)
    (tmp_path / "baseline.toml").write_text("[cue]\nbaseline_until = 2999-01-01")
    began = datetime.now(UTC)
    decisions, _ = gateway.run_through(unlabelled(wearer(3, 3)))
    gateway.run_through(unlabelled(wearer(3, 3)), "--config", tmp_path / "baseline.toml")

    detected = np.array([row["detected"] for row in decisions])
    lengths_s = [(stop - start) / 2 for start, stop in runs(detected)]
    episodes = list(csv.DictReader(io.StringIO(gateway("episodes").stdout)))
    assert lengths_s
    assert [float(row["duration_s"]) for row in episodes] == 2 * lengths_s
    assert [row["cue_sounded"] for row in episodes] == ["1"] * len(lengths_s) + ["0"] * len(lengths_s)
    assert {row["model_version"] for row in episodes} == {version}
    assert all(began < datetime.fromisoformat(row["start_utc"]) < datetime.now(UTC) for row in episodes)
    with gateway.open() as db:
        np.testing.assert_array_equal(read_trace(db, 1).detected, detected)


def test_the_cue_goes_off_when_the_input_falls_silent_during_a_freeze(gateway):
    gateway.receive(*global_model(1, 2))
    samples = unlabelled(wearer(3, 3))
    onset_s = next(row["time_s"] for row in gateway.run_through(samples)[0] if row["cue"])
    with gateway.serving() as service:
        service.send(samples[samples.time_s <= onset_s + 0.1])
        service.until(lambda: [row["cue"] for row in service.decisions()[-2:]] == [True, False], "silence")


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_stop_keeps_the_last_seconds_and_the_next_start_trains_on_them(gateway, stop):
    with gateway.serving() as service:
        service.send(wearer(3, 1)[: 55 * RATE_HZ])
        service.process.send_signal(stop)
        assert service.process.wait(60) == 0
    assert gateway.status()["labelled_s"] == pytest.approx(55)
    with gateway.serving() as service:
        service.until(lambda: gateway.status()["upload"], "the upload")


def test_labels_that_status_has_counted_survive_kill_9(gateway):
    with gateway.serving() as service:
        service.send(wearer(3, 3))
        accepted_s = service.until(lambda: gateway.status()["labelled_s"], "labels")
        service.process.kill()
    assert gateway.status()["service"] is None
    gateway.run_through(wearer(3, 1)[:0])
    status = gateway.status()
    assert status["labelled_s"] >= accepted_s
    assert status["upload"]["pending"]


def test_a_few_live_labels_wait_for_their_batch(gateway, tmp_path):
    before = gateway.learn(wearer(3, 3))["upload"]
    with gateway.serving() as service:
        service.send(wearer(4, 1)[: 10 * RATE_HZ])
        service.until(lambda: gateway.status()["untrained"], "the labels")
        version, model = global_model(1, 2)
        gateway.receive(version, model)
        service.wait(lambda beat: beat.model == version, "the swap")
        assert gateway.status()["upload"] == before

        service.send(wearer(4, 2)[11 * RATE_HZ :])
        service.until(lambda: gateway.status()["upload"] != before, "the batch")


def test_a_model_is_swapped_in_with_its_correction_and_without_a_gap(gateway):
    gateway.learn(wearer(3, 3))
    samples, (version, model) = unlabelled(wearer(3, 30)), global_model(1, 2)
    with gateway.serving() as service:
        service.send(samples[:MINUTE])
        gateway.receive(version, model)
        active = gateway.status()["model"]
        assert active["kind"] == "local" or active["correction"]
        seconds = (samples[start : start + RATE_HZ] for start in range(MINUTE, len(samples), RATE_HZ))
        niceness = set()

        def stream():
            service.send(next(seconds))
            niceness.update(niceness_of_children(service.process.pid))
            return service.wait(bool, "a heartbeat").model == version

        service.until(stream, "the swap")
        service.send(next(seconds))
        assert gateway.status()["model"]["correction"]
        assert all(row["score"] is not None for row in service.decisions()[7:])
        assert max(niceness) >= 10
        service.until(lambda: not psutil.Process(service.process.pid).children(), "the child's exit")


def niceness_of_children(pid):
    try:
        return [child.nice() for child in psutil.Process(pid).children()]
    except psutil.NoSuchProcess:
        return []


def test_a_stored_model_that_does_not_load_leaves_the_previous_one_in_use(gateway):
    version, model = global_model(1, 2)
    gateway.receive(version, model)
    with gateway.serving() as service:
        with gateway.open() as db:
            write_model(db, "active", replace(StoredModel.of("global", model), data=model[:500]))
        assert service.wait(lambda beat: "model" in beat.problems, "the refusal").model == version
        service.send(unlabelled(wearer(3, 1)))
        assert service.decisions()[-1]["score"] is not None
    gateway("pin", "--off")
    assert gateway.json("doctor")["healthy"]


def test_detection_goes_on_while_another_process_holds_the_store(gateway):
    gateway.receive(*global_model(1, 2))
    with gateway.serving() as service:
        with gateway.open() as db, db.transaction():
            service.send(wearer(3, 5))
            assert service.decisions()[-1]["score"] is not None
        service.until(lambda: gateway.status()["labelled_s"] > 299.9, "the labels")


def test_a_full_disk_stops_learning_but_not_detection_and_loses_nothing_brief(gateway):
    gateway.receive(*global_model(1, 2))
    samples = wearer(3, 3)
    with gateway.serving() as service:
        # Room for the printed decisions, and not for one block of samples.
        resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (35_000, resource.RLIM_INFINITY))
        service.send(samples[: 2 * MINUTE])
        service.wait(lambda beat: "store" in beat.problems, "the full disk")
        service.send(samples[2 * MINUTE :])
        assert service.decisions()[-1]["score"] is not None
        assert "free space" in gateway("doctor", status=1).stdout
        assert gateway.status()["labelled_s"] == 0

        resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        service.until(lambda: gateway.status()["labelled_s"] > 179.9, "the labels")
    assert service.log.read_text().count("Detection goes on") == 1


def test_a_second_service_and_a_change_of_method_are_refused(gateway, tmp_path):
    gateway.learn(wearer(3, 1))
    with gateway.serving():
        assert "already served" in gateway.run_through(wearer(3, 1)[:1], status=5)[1]
        gateway("learn", tmp_path / "visit.csv", "--method", "paper", status=5)
        assert gateway.status()["service"]


def test_video_labels_land_by_the_sync_marks_and_reach_the_running_service(gateway, tmp_path):
    samples = unlabelled(wearer(3, 5))
    with gateway.serving() as service:
        for count, part in enumerate((samples[:MINUTE], samples[MINUTE:]), start=1):
            service.send(part)
            service.process.send_signal(signal.SIGUSR1)
            service.until(lambda count=count: len(gateway.status()["marks"]) == count, "the mark")
            service.until(lambda: not service.wait(bool, "a heartbeat").working, "the LED to rest")
        service.until(lambda: gateway.status()["recordings"][0]["stored_s"] == 300, "the samples")

        def in_video(time_s):
            return (time_s - 40) * 1.002

        (tmp_path / "elan.txt").write_text(
            f"Seen\t\t{in_video(70):.3f}\t{in_video(250):.3f}\t\nFoG\t\t{in_video(100):.3f}\t{in_video(130):.3f}\t\n"
        )
        flashes = [
            word for mark in gateway.status()["marks"] for word in ("--flash", in_video(mark["time_s"]))
        ]
        tiers = ("--frozen-tier", "FoG", "--reviewed-tier", "Seen")
        assert "--mark" in gateway("label", tmp_path / "elan.txt", *tiers, *flashes[:2], status=3).stderr
        model = gateway.json("label", tmp_path / "elan.txt", *tiers, *flashes)["model"]
        service.wait(lambda beat: beat.model == model["version"], "the new model")
    with gateway.open() as db:
        stored = read_intervals(db, 1)
    np.testing.assert_allclose([stored.start_s, stored.end_s], [[70, 100, 130], [100, 130, 250]], atol=0.002)


def test_labels_that_miss_the_recording_change_nothing_and_clearing_takes_them_back(gateway, tmp_path):
    before = gateway.learn(wearer(3, 2))
    (tmp_path / "labels.csv").write_text("start_s,end_s,label\n500,560,reviewed\n510,520,frozen\n")
    assert "--offset" in gateway("label", tmp_path / "labels.csv", status=3).stderr
    assert gateway.status()["upload"] == before["upload"]
    applied = gateway.json("label", tmp_path / "labels.csv", "--offset", -420)["applied"]
    assert (applied["labelled_s"], applied["missed_s"]) == pytest.approx((40, 20))
    cleared = gateway.json("label", "--clear")
    assert (cleared["labelled_s"], cleared["model"]) == (0, None)
    assert cleared["upload"]["bytes"] < 100


def test_forget_beside_the_service_leaves_nothing_in_the_files_or_in_its_memory(gateway):
    gateway.receive(*global_model(1, 2))
    gateway.learn(wearer(3, 3), name="p0451_visit")
    gateway("pin")
    samples = wearer(4, 3)
    with gateway.serving() as service:
        service.send(samples[: 2 * MINUTE])
        service.until(lambda: gateway.status()["episodes"], "an episode")
        with gateway.open() as db:
            queries = ("data FROM blocks", "data FROM models", "outbox FROM exchange")
            secrets = [row[0] for query in queries for row in db.rows(f"SELECT {query}") if len(row[0]) > 500]
        assert all(holds_part_of(stored_bytes(gateway.state), secret) for secret in secrets)
        service.send(samples[2 * MINUTE : 2 * MINUTE + 640])

        assert gateway.json("forget") == {"erased": True, "withdrawal_pending": False}
        service.wait(lambda beat: beat.model is None, "the model to go")
        service.send(samples[2 * MINUTE + 640 :])
        assert service.decisions()[-1]["score"] is None
        left = stored_bytes(gateway.state)
    left += stored_bytes(gateway.state)
    assert b"p0451" not in left
    assert not any(holds_part_of(left, secret) for secret in secrets)
    status = gateway.status()
    assert (status["recordings"], status["episodes"], status["upload"]) == ([], 0, None)
    gateway("learn", gateway.state.parent / "p0451_visit.csv", status=5)


def test_the_detecting_process_imports_nothing_that_trains_or_exports(gateway, monkeypatch):
    gateway.receive(*global_model(1, 2))
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    _, log = gateway.run_through(unlabelled(wearer(3, 1)))
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "onnxruntime" in imported
    assert not imported & {
        "scipy",
        "sklearn",
        "onnx",
        "paho",
        "glocal.recordings",
        "glocal_edge.learning.retrain",
    }


def test_a_model_file_detects_with_the_wearers_correction_until_it_is_pinned_or_left_out(gateway, tmp_path):
    samples = wearer(3, 5)
    own = gateway.learn(replace(samples, accel_g=samples.accel_g[..., ::-1]))["model"]["version"]
    files = {seeds: tmp_path / f"{len(seeds)}.onnx" for seeds in [(1, 2), (1, 2, 4)]}
    for seeds, path in files.items():
        path.write_bytes(global_model(*seeds)[1])
    later = rounded_to_mg(unlabelled(wearer(4, 1)))
    printed = gateway("detect", saved(tmp_path / "later.csv", later), "--model", files[1, 2]).stdout
    expected = [float(row["score"] or "nan") for row in csv.DictReader(io.StringIO(printed))]

    def scores(*arguments):
        return np.array([row["score"] for row in gateway.run_through(later, *arguments)[0]], float)

    np.testing.assert_allclose(scores("--model", files[1, 2]), expected, atol=0.01)
    assert gateway.json("pin")["model"].items() >= {"kind": "file", "corrected": True}.items()
    np.testing.assert_allclose(scores("--model", files[1, 2, 4]), expected, atol=0.01)
    gateway("pin", "--off")
    scores()
    assert gateway.status()["model"]["version"] == own
    with gateway.open() as db:
        versions = [change.model_version for change in list_detector_changes(db)]
    assert versions == [global_model(1, 2)[0]] * 2 + [own]


def test_a_sensor_with_no_head_is_recorded_and_named_once_and_one_ankle_may_die(gateway):
    gateway.receive(*global_model(1, 2))
    sensors = ("left_ankle", "right_ankle", "trunk", "left_wrist")
    samples = unlabelled(wearer(3, 3, sensors))
    dying = replace(samples, accel_g=samples.accel_g.copy())
    dying.accel_g[MINUTE:, 0] = np.nan
    decisions, log = gateway.run_through(dying)
    assert all(row["score"] is not None for row in decisions[7:])
    assert log.count("left_wrist") == 1
    assert gateway.status()["unscored"] == ["left_wrist"]
    with gateway.open() as db:
        assert Samples.concatenate(read_samples(db, 1)).sensors == sensors
        assert read_trace(db, 1).working[-1].tolist() == [False, True, True, True]

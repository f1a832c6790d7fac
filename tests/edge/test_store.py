"""Blocks, labels, traces and the size cap."""

import shutil
from dataclasses import replace
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from glocal.detection.detector import Detector
from glocal.errors import StateError
from glocal.methods import DEFAULT
from glocal.signals.intervals import Intervals
from glocal.signals.samples import FREEZE, NO_FREEZE, RATE_HZ, UNKNOWN, Samples
from glocal.signals.sensors import SENSORS
from glocal_edge.service.backlog import Backlog
from glocal_edge.service.recorder import Recorder
from glocal_edge.store.blocks import labels_of, pack, rounded_to_mg, unpack, whole_blocks
from glocal_edge.store.capacity import MB, enforce_cap, read_capacity
from glocal_edge.store.decisions import Trace, add_trace, read_trace
from glocal_edge.store.folder import RESERVE, keep_reserve, open_store
from glocal_edge.store.labels import labelled_seconds, read_intervals, replace_labels
from glocal_edge.store.recordings import add_block, add_live_recording, list_recordings, read_samples
from glocal_edge.store.wearer import configure
from tests.gateways import unlabelled, wearer
from tests.wearers import assert_same


@pytest.fixture
def db(tmp_path):
    with open_store(tmp_path / "state", create=True) as opened:
        yield opened


def record(db, samples):
    with db.transaction():
        recording = add_live_recording(db)
        for block in whole_blocks([samples]):
            add_block(db, recording, pack(rounded_to_mg(block)), labels_of(block))
            enforce_cap(db)
    return recording


def intervals(*rows):
    start_s, end_s, label = np.array(rows, float).T
    return Intervals(start_s, end_s, label.astype(np.int8))


def rows_of(found):
    return list(zip(found.start_s, found.end_s, found.label, strict=True))


whole_mg = st.integers(-33_000, 33_000).map(lambda mg: np.float32(mg / 1000)) | st.just(np.nan)
shapes = st.tuples(st.integers(1, 40), st.integers(1, 8), st.just(3))


@given(arrays(np.float32, shapes, elements=whole_mg) | arrays(np.float32, shapes))
def test_a_block_gives_back_every_value_exactly(accel_g):
    count, sensors = len(accel_g), SENSORS[: accel_g.shape[1]]
    samples = Samples(
        1.7e9 + np.arange(count) / RATE_HZ, accel_g, np.full(count, UNKNOWN, np.int8), sensors=sensors
    )
    assert_same(unpack(pack(samples)), samples)


def test_live_samples_take_less_than_their_two_bytes_a_value():
    minute = rounded_to_mg(wearer(1, 1))
    assert len(pack(minute).data) < 0.75 * 2 * minute.accel_g.size


@given(st.lists(st.integers(0, 11_000), max_size=8))
def test_blocks_do_not_depend_on_how_the_samples_were_cut(cuts):
    samples = wearer(1, 3)[np.r_[:5000, 5300:11_520]]
    edges = [0, *sorted(cuts), len(samples)]
    chunks = [samples[start:stop] for start, stop in pairwise(edges)]
    assert [len(block) for block in whole_blocks(chunks)] == [3840, 1160, 3840, 2380]


def test_samples_keep_their_labels_across_blocks_and_gaps(db):
    samples = wearer(1, 3)[np.r_[:5000, 5300:11_520]]
    samples = replace(samples, time_s=samples.time_s + 1234.567)
    samples.label[700:900] = UNKNOWN
    stored = Samples.concatenate(read_samples(db, record(db, samples)))
    np.testing.assert_array_equal(stored.label, samples.label)
    np.testing.assert_allclose(stored.accel_g, samples.accel_g, atol=0.000501)
    assert labelled_seconds(db)[0] == pytest.approx((len(samples) - 200) / RATE_HZ)


def test_labels_over_a_gap_count_only_the_stored_time(db):
    recording = record(db, unlabelled(wearer(1, 3))[np.r_[:3200, 6400:11_520]])
    replace_labels(db, recording, intervals((-5, 500, NO_FREEZE)))
    assert rows_of(read_intervals(db, recording)) == [(0, 50, NO_FREEZE), (100, 180, NO_FREEZE)]


def test_a_correction_that_reviews_less_leaves_nothing_of_the_first_edition(db):
    recording = record(db, unlabelled(wearer(1, 3)))
    replace_labels(db, recording, intervals((0, 10, FREEZE), (10, 60, NO_FREEZE)))
    replace_labels(db, recording, intervals((15, 55, NO_FREEZE)))
    assert rows_of(read_intervals(db, recording)) == [(15, 55, NO_FREEZE)]


def test_labels_of_another_video_replace_only_the_time_that_they_cover(db):
    recording = record(db, unlabelled(wearer(1, 3)))
    replace_labels(db, recording, intervals((0, 100, NO_FREEZE)))
    replace_labels(db, recording, intervals((90, 150, FREEZE)))
    replace_labels(db, recording, intervals((20, 22, FREEZE), (25, 30, FREEZE)))
    assert rows_of(read_intervals(db, recording)) == [
        (0, 20, NO_FREEZE),
        (20, 22, FREEZE),
        (25, 30, FREEZE),
        (30, 90, NO_FREEZE),
        (90, 150, FREEZE),
    ]


def test_a_full_store_drops_the_oldest_unlabelled_time_and_keeps_the_labelled(db):
    configure(db, None, max_store_mb=1)
    record(db, wearer(1, 5))
    for _ in range(8):
        record(db, unlabelled(wearer(2, 5)))
    stored_s = [recording.stored_s for recording in list_recordings(db)]
    assert stored_s[:2] == [300, 0]
    assert stored_s[-1] == 300
    assert labelled_seconds(db)[0] == 300
    capacity = read_capacity(db)
    assert 0.9 * MB < capacity.used_bytes <= MB
    assert capacity.unlabelled_lasts_h * 3600 == pytest.approx(sum(stored_s[1:]), rel=0.15)


def test_a_store_full_of_labelled_time_says_what_it_drops(db, caplog):
    configure(db, None, max_store_mb=1)
    for _ in range(7):
        record(db, wearer(1, 5))
    recordings = list_recordings(db)
    assert recordings[0].stored_s == 0
    assert all(recording.labelled_s == recording.stored_s for recording in recordings)
    assert read_capacity(db).used_bytes <= MB
    assert "Raise max_store_mb" in caplog.text


def trace_of(movement_mg, start_s=0.0):
    count = len(movement_mg)
    score = np.where(np.arange(count) % 7, np.linspace(-5, 5, count), np.nan)
    working = np.tile([True, False, True], (count, 1))
    columns = (score, score > 0, score > 1, working, np.array(movement_mg), -score)
    return Trace(start_s + np.arange(count) / 2, *columns, sensors=("left_ankle", "right_ankle", "trunk"))


def test_a_trace_is_read_back_by_time(db):
    recording, written = add_live_recording(db), trace_of(np.full(240, 80.0), start_s=1.7e9)
    add_trace(db, recording, written[:120])
    add_trace(db, recording, written[120:])
    found, expected = read_trace(db, recording, 1.7e9 + 50, 1.7e9 + 70), written[100:140]
    assert vars(found).pop("sensors") == vars(expected).pop("sensors")
    for name, column in vars(expected).items():
        np.testing.assert_allclose(getattr(found, name), column, atol=0.005, rtol=0)
    assert len(read_trace(db, recording, 0, 10)) == 0


def test_a_full_disk_gives_up_the_reserve_and_recording_does_not_take_it(db, monkeypatch):
    folder, backlog, minute = db.path.parent, Backlog(), wearer(1, 1)
    keep_reserve(folder)
    assert (folder / RESERVE).exists()
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
    with open_store(folder):
        assert not (folder / RESERVE).exists()
    assert (folder / RESERVE).exists()

    recorder, decisions = Recorder(db, backlog, 0), Detector(DEFAULT).push(minute)
    backlog.add(minute, decisions, [False] * len(decisions), "")
    with pytest.raises(StateError, match="is full"):
        recorder.save(0)
    monkeypatch.undo()
    assert recorder.save(0) == 60

"""Labels against the samples that they are for."""

import numpy as np
import pytest

from glocal.errors import InputError
from glocal.recordings import ReadOptions, open_recording
from glocal.recordings.finding import labelled
from glocal.recordings.labelling import Labels
from glocal.recordings.labels import Tiers
from glocal.signals.intervals import Intervals
from glocal.signals.samples import EVERYDAY, FREEZE, NO_FREEZE, UNKNOWN, Samples
from tests.exports import plain, save

MINUTE_S = np.arange(0, 60, 0.1)


def applied(rows, time_s=MINUTE_S, own=UNKNOWN, **fields):
    start_s, end_s, label = np.array(rows, float).reshape(-1, 3).T
    labels = Labels(agreed=Intervals(start_s, end_s, label.astype(np.int8)), **fields)
    samples = Samples(time_s, np.zeros((len(time_s), 0, 3)), np.full(len(time_s), own, np.int8), sensors=())
    chunks = (samples[at : at + 100] for at in range(0, len(samples), 100))
    return np.concatenate([chunk.label for chunk in labels.applied_to(chunks, "walk")])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([(0, 10_000, 0), (10_000, 10_500, 1)], "Every freeze lies outside .* start_ms"),
        ([(0, 60_000, 0)], "span 60000 s, and its samples 59.9 s"),
        ([(0, 0.06, 0)], "name the columns start_s"),
        ([(0, 250, 0), (250, 375, 1)], "1 of the 1 labelled freezes .* outside"),
        ([(0, 50, 0), (50, 55, 1), (250, 255, 1), (300, 305, 1)], "2 of the 3"),
        ([(100, 160, 0)], "miss its samples"),
    ],
)
def test_labels_that_cannot_be_this_recordings_are_refused(rows, message):
    with pytest.raises(InputError, match=message):
        applied(rows)


def test_video_may_outlast_its_recording_and_what_is_lost_is_said(caplog):
    label = applied([(0, 10, 0), (10, 15, 1), (15, 99, 0), (99, 105, 1)])
    assert np.bincount(label).tolist() == [550, 50]
    assert "1 of the 2 labelled freezes of walk lie outside" in caplog.text


def test_labels_in_frames_are_refused_although_one_freeze_falls_in_the_recording():
    with pytest.raises(InputError, match="Check the labels' unit"):
        applied([(0, 10, 0), (10, 50, 1), (50, 750, 0), (750, 950, 1), (950, 1500, 0)])


def test_labels_in_milliseconds_are_refused_although_a_freeze_begins_in_the_recording():
    with pytest.raises(InputError, match="milliseconds"):
        applied([(0, 20, 0), (20, 700, 1), (700, 60_000, 0)])


def test_ten_minutes_of_a_week_may_be_labelled():
    assert (applied([(0, 600, 0)], np.arange(0, 7 * 86_400, 60.0)) == NO_FREEZE).sum() == 10


def test_freeze_in_a_gap_and_a_reversed_label_are_said(caplog):
    applied([(0, 30, 0), (30, 35, 1), (35, 90, 0)], MINUTE_S + 20 * (MINUTE_S > 25), own=FREEZE)
    assert "no samples during 1 of its labelled freezes" in caplog.text
    assert "reverses its own labels in 600 samples" in caplog.text


@pytest.mark.parametrize("at_s", [30, 33.3])
def test_labels_after_a_step_back_of_the_clock_are_refused(at_s):
    time_s = MINUTE_S - 10 * (at_s <= MINUTE_S)
    with pytest.raises(InputError, match="steps back"):
        applied([(0, 40, 0), (40, 45, 1)], time_s)
    assert (applied([(0, 10, 0), (10, 15, 1)], time_s) == FREEZE).sum() == 50


def test_no_freezes_labels_all_of_a_recording_unless_a_label_contradicts_it(tmp_path):
    recording = open_recording(save(tmp_path / "a.csv", "t,x,y,z", plain, seconds=20), ReadOptions("ankle"))
    assert {*Samples.concatenate(labelled(recording, no_freezes=True).chunks()).label} == {EVERYDAY}

    # The raters dispute this freeze, so it is in neither's agreed labels.
    (tmp_path / "one.csv").write_text("start,end,label\n0,20,reviewed\n5,6,freeze\n")
    (tmp_path / "two.csv").write_text("start,end,label\n0,20,reviewed\n")
    rated = labelled(recording, [tmp_path / "one.csv", tmp_path / "two.csv"], Tiers(), no_freezes=True)
    with pytest.raises(InputError, match=r"have one at 5\.0 s"):
        list(rated.chunks())
    with pytest.raises(InputError, match=r"have one at 0\.0 s"):
        applied([], own=FREEZE, no_freezes=True)

"""ELAN's own files, written and edited by pympi, which shares no code with ours."""

import numpy as np
import pytest
from pympi import Eaf

from glocal.errors import InputError
from glocal.recordings import ReadOptions, open_recording
from glocal.recordings.finding import labelled
from glocal.recordings.labels import Tiers, read_label_files
from glocal.recordings.labels.review import write_eaf
from glocal.signals.samples import FREEZE, NO_FREEZE, UNKNOWN, Samples
from tests.exports import plain, save


def saved(document, path):
    path.unlink(missing_ok=True)
    document.to_file(str(path))
    return path


def agreed(path, tiers=Tiers()):  # noqa: B008
    found = read_label_files([path], tiers).agreed
    return list(zip(found.start_s, found.end_s, found.label, strict=True))


def rated(**tiers):
    document = Eaf()
    for name, annotations in tiers.items():
        document.add_tier(name)
        for annotation in annotations:
            document.add_annotation(name, *annotation)
    return document


def test_blank_annotations_keep_their_tier_and_dependent_ones_their_parents_time(tmp_path):
    document = rated(reviewed=[(0, 60_000)], events=[(10_000, 15_000, "a"), (30_000, 38_000, "b")])
    document.add_linguistic_type("tag", "Symbolic_Association", timealignable=False)
    document.add_tier("FOG", "tag", parent="events")
    document.add_ref_annotation("FOG", "events", 12_000, "")
    document.add_ref_annotation("FOG", "events", 31_000, "no")
    path = saved(document, tmp_path / "a.eaf")
    assert agreed(path, Tiers(ignored=("events",))) == [(0, 10, 0), (10, 15, 1), (15, 60, 0)]


def test_annotator_with_an_empty_tier_disputes_the_others_freezes(tmp_path):
    document = rated(reviewed=[(0, 60_000)], Anna=[(10_000, 15_000)], Ben=[])
    for name in ("Anna", "Ben"):
        document.tiers[name][2]["ANNOTATOR"] = name
    assert agreed(saved(document, tmp_path / "a.eaf"), Tiers(("Anna", "Ben"))) == [(0, 10, 0), (15, 60, 0)]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (' TIME_VALUE="15000"', "", "'freeze' has no length"),
        ('TIME_VALUE="15000"', 'TIME_VALUE="inf"', "damaged"),
        ('TIME_SLOT_REF2="ts', 'TIME_SLOT_REF2="gone', "damaged"),
        ("</ANNOTATION_DOCUMENT>", "", "not a whole ELAN file"),
        ("<HEADER", '<HEADER TIME_UNITS="PAL-frames"', "in milliseconds"),
    ],
)
def test_damaged_file_is_refused(tmp_path, old, new, message):
    path = saved(rated(reviewed=[(0, 60_000)], freeze=[(10_000, 15_000)]), tmp_path / "a.eaf")
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        agreed(path)


class Visit:
    """Forty seconds, with detections from 10 to 15 s and from 30 to 35 s after the first sample."""

    def __init__(self, folder, first_s=0.0, offset=""):
        self.folder, self.offset, self.eaf = folder, offset, folder / "walk.eaf"
        save(folder / "walk.csv", "t,x,y,z", lambda t, *axes: plain(t + first_s, *axes))
        recording = self.through_manifest()
        zero_s = recording.first_sample_s()
        episodes, doubts = zero_s + np.array([[[10, 15], [30, 35]], [[20, 24], [9, 11]]])
        self.write = lambda: write_eaf(
            self.eaf, recording, (zero_s, zero_s + 40), episodes, [0.9, 0.6], doubts
        )
        self.write()

    def through_manifest(self, labels=""):
        rows = f"patient,file,sensor,offset,labels\nP1,walk.csv,ankle,{self.offset},{labels}\n"
        (self.folder / "study.csv").write_text(rows)
        return open_recording(self.folder / "study.csv")

    def edit(self, **added):
        document = Eaf(str(self.eaf))
        for tier, annotations in added.items():
            if tier not in document.tiers:
                document.add_tier(tier)
            for annotation in annotations:
                document.add_annotation(tier, *annotation)
        saved(document, self.eaf)

    def alone(self, tiers=Tiers()):  # noqa: B008
        return labelled(open_recording(self.folder / "walk.csv", ReadOptions("ankle")), [self.eaf], tiers)


def labels_at(recording, *seconds):
    return Samples.concatenate(recording.chunks()).label[[100 * each for each in seconds]].tolist()


@pytest.mark.parametrize(("first_s", "offset", "video_ms"), [(0, "", 0), (0, "2.5", 2500), (1.7e9, "", 0)])
def test_round_trip_keeps_only_what_was_reviewed(tmp_path, first_s, offset, video_ms):
    visit = Visit(tmp_path, first_s, offset)
    written = Eaf(str(visit.eaf))
    assert [row[0] - video_ms for row in written.get_annotation_data_for_tier("detected")] == [10_000, 30_000]
    assert [row[2] for row in written.get_annotation_data_for_tier("to check")] == [
        "check 2 of 2",
        "check 1 of 2",
    ]

    visit.edit(
        reviewed=[(video_ms + 5000, video_ms + 25_000)], detected=[(video_ms + 20_000, video_ms + 22_000)]
    )
    for recording in (visit.alone(), visit.alone(Tiers(("detected",))), visit.through_manifest("walk.eaf")):
        assert labels_at(recording, 4, 9, 11, 14, 16, 21, 26, 32) == [-1, 0, 1, 1, 0, 1, -1, -1]


@pytest.mark.parametrize(
    "tiers", [Tiers(), Tiers(("detected",)), Tiers(("detected", "to check")), Tiers(reviewed=("to check",))]
)
def test_file_that_nobody_reviewed_gives_no_labels(tmp_path, tiers):
    with pytest.raises(InputError, match="nobody has reviewed"):
        Visit(tmp_path).alone(tiers)


def test_detections_stay_detections_under_another_name_and_in_an_export(tmp_path):
    visit = Visit(tmp_path)
    visit.eaf.write_text(visit.eaf.read_text().replace('"detected"', '"freeze"'))
    rows = Eaf(str(visit.eaf)).get_annotation_data_for_tier("freeze")
    (export := tmp_path / "a.txt").write_text("".join(f"freeze\t\t{a}\t{b}\t{text}\n" for a, b, text in rows))
    for path in (visit.eaf, export):
        with pytest.raises(InputError, match="nobody has reviewed"):
            agreed(path)


def test_rater_who_draws_their_own_freezes_has_not_vouched_for_the_detections(tmp_path):
    visit = Visit(tmp_path)
    visit.edit(reviewed=[(0, 40_000)], freeze=[(12_000, 17_000)])
    assert labels_at(visit.alone(), 5, 11, 16, 32) == [NO_FREEZE, UNKNOWN, FREEZE, UNKNOWN]


def test_freeze_added_to_a_renamed_tier_joins_the_detections_that_were_kept(tmp_path):
    visit = Visit(tmp_path)
    visit.eaf.write_text(visit.eaf.read_text().replace('"detected"', '"FOG"'))
    visit.edit(reviewed=[(0, 25_000)], FOG=[(20_000, 22_000)])
    assert labels_at(visit.alone(), 5, 11, 21, 32) == [NO_FREEZE, FREEZE, FREEZE, UNKNOWN]


@pytest.mark.parametrize(
    ("tier", "kept", "first"),
    [
        ("detected-cp", [(10_000, 15_000, "Glocal's detection, confidence 0.90")], FREEZE),
        ("FOG", [], UNKNOWN),
    ],
)
def test_detection_that_the_raters_own_tier_lacks_is_no_freeze_of_theirs(tmp_path, caplog, tier, kept, first):
    visit = Visit(tmp_path)
    visit.edit(reviewed=[(0, 40_000)], **{tier: kept})
    assert labels_at(visit.alone(), 5, 11, 32) == [NO_FREEZE, first, UNKNOWN]
    assert "Other detections stay unknown" in caplog.text


@pytest.mark.parametrize(
    ("remark", "label"),
    [(" - false positive", NO_FREEZE), (", no", NO_FREEZE), ("?", UNKNOWN), (" turn", FREEZE)],
)
def test_remark_typed_into_a_detection_is_heeded(tmp_path, remark, label):
    visit = Visit(tmp_path)
    visit.eaf.write_text(visit.eaf.read_text().replace("confidence 0.60", f"confidence 0.60{remark}"))
    visit.edit(reviewed=[(0, 40_000)])
    assert labels_at(visit.alone(), 11, 32) == [FREEZE, label]


def test_file_that_was_written_for_another_recording_says_so(tmp_path, caplog):
    visit = Visit(tmp_path)
    visit.edit(reviewed=[(0, 40_000)])
    other = (tmp_path / "walk.csv").rename(tmp_path / "other.csv")
    labelled(open_recording(other, ReadOptions("ankle")), [visit.eaf])
    assert "was written for 'walk.csv'" in caplog.text


def test_what_came_before_the_video_is_left_out(tmp_path):
    rows = Eaf(str(Visit(tmp_path, offset="-12").eaf)).get_annotation_data_for_tier("detected")
    assert [row[:2] for row in rows] == [(0, 3000), (18_000, 23_000)]


def test_raters_work_is_never_written_over(tmp_path, caplog):
    visit = Visit(tmp_path)
    visit.write()
    assert not caplog.records
    visit.edit(reviewed=[(0, 40_000)])
    edited = visit.eaf.read_bytes()
    visit.write()
    assert (visit.eaf.read_bytes(), "was edited" in caplog.text) == (edited, True)

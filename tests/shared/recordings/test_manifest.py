import numpy as np
import pytest
from openpyxl import Workbook

from glocal.errors import InputError
from glocal.recordings import ReadOptions, find_recordings
from glocal.signals.resampling import resample
from glocal.signals.samples import EVERYDAY, FREEZE, NO_FREEZE, UNKNOWN, Samples
from tests.exports import plain, read, save

HEADER = "patient,visit,condition,file,sensor,labels,offset"


@pytest.fixture
def study(tmp_path):
    for name, rate_hz in (("a", 100), ("b", 50), ("c", 64)):
        save(tmp_path / "raw" / f"{name}.csv", "t,x,y,z", plain, rate_hz, seconds=60)
    (tmp_path / "labels.csv").write_text("start_s,end_s,label\n5,30,reviewed\n10,12,freeze\n")

    def manifest(*rows, header=HEADER):
        (path := tmp_path / "study.csv").write_text("\n".join([header, *rows]))
        return path

    return manifest


@pytest.mark.parametrize("offset_s", [7.3, -7.3, 1 / 128])
def test_files_of_different_rates_and_offsets_become_one_recording(study, tmp_path, offset_s):
    path = study("P1,1,on,raw/a.csv,ankle,labels.csv,", f"P1,1,on,raw\\b.csv,Trunk,,{offset_s}")
    recording, joined = read(path)
    assert (recording.patient, recording.visit, recording.condition) == ("P1", "1", "on")
    assert (recording.rate_hz, recording.sensors) == (64, ("ankle", "trunk"))
    np.testing.assert_allclose(np.diff(joined.time_s), 1 / 64)

    for place, name, sensor, shift_s in ((0, "a", "ankle", 0), (1, "b", "trunk", offset_s)):
        alone, _ = read(tmp_path / "raw" / f"{name}.csv", sensor=sensor)
        expected = Samples.concatenate(resample(alone.chunks(), alone.rate_hz))
        present = joined[~np.isnan(joined.accel_g[:, place, 0])]
        np.testing.assert_allclose(present.time_s, expected.time_s + shift_s, atol=0.52 / 64)
        np.testing.assert_allclose(present.accel_g[:, place], expected.accel_g[:, 0], atol=1e-5)
    at = np.searchsorted(joined.time_s, [4, 6, 11, 31])
    assert joined.label[at].tolist() == [UNKNOWN, NO_FREEZE, FREEZE, UNKNOWN]


def test_gap_in_one_file_leaves_the_other_sensor_running(study, tmp_path):
    save(tmp_path / "raw/b.csv", "t,x,y,z", lambda t, *a: plain(t + 10 * (t > 20), *a))
    joined = read(study("P1,,,raw/a.csv,ankle", "P1,,,raw/b.csv,thigh"))[1]
    during = joined[(joined.time_s > 20.1) & (joined.time_s < 29.9)]
    assert len(during) == 627
    assert np.isfinite(during.accel_g[:, 0]).all()
    assert np.isnan(during.accel_g[:, 1]).all()


def test_dated_files_are_joined_by_their_dates(study, tmp_path):
    for name, start_s in (("a", 15), ("b", 10)):

        def row(t, x, y, z, start_s=start_s):
            return f"2024-01-02 10:00:{start_s + t:06.3f},{x},{y},{z}"

        save(tmp_path / f"raw/{name}.csv", "", row)
    joined = read(study("P1,,,raw/a.csv,ankle", "P1,,,raw/b.csv,thigh"))[1]
    assert joined.time_s[np.isfinite(joined.accel_g[:, :2, 0]).argmax(axis=0)].tolist() == [5, 0]


def test_trials_of_one_sensor_stay_apart(study):
    found = find_recordings(
        [study("P2,1,off,raw/c.csv,trunk", "P1,1,on,raw/a.csv,trunk", "P1,1,on,raw/b.csv,trunk")]
    )
    assert [(each.name, each.rate_hz) for each in found] == [
        ("P1_1_on_a", 100),
        ("P1_1_on_b", 50),
        ("P2_1_off", 64),
    ]


def test_folder_with_a_manifest_is_read_through_it(study, tmp_path):
    study("P1;raw/a.csv;ankle;0,5", header="Study 7\n\nPatient;File;Sensor;Offset (s)")
    (recording,) = find_recordings([tmp_path])
    assert (recording.patient, next(recording.chunks()).time_s[0]) == ("P1", 0.5)


def test_tiers_can_be_named_in_the_manifest(study, tmp_path):
    (tmp_path / "elan.txt").write_text("Seen\t\t0.0\t9.0\t\nLeft\t\t1.0\t2.0\t\nRight\t\t4.0\t5.0\t\n")
    path = study(
        "P1,raw/c.csv,ankle,elan.txt,Left|Right,Seen",
        header="patient,file,sensor,labels,frozen_tier,reviewed_tier",
    )
    assert np.bincount(read(path)[1].label + 1)[1:].tolist() == [7 * 64, 2 * 64]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "lists no files"),
        (["P1,,,raw/a.csv,ankle,,2.5", 'P1,,,raw/b.csv,trunk,,"1,200"'], "line 3: .* thousands"),
        (["P1,1,on,raw/a.csv,ankle", "P1,1,ON,raw/b.csv,trunk"], "line 3: the condition 'ON' is 'on' above"),
        ([",1,on,raw/a.csv,ankle"], "line 2: the patient is empty"),
        (["P1,1,on,raw/none.csv,ankle"], "line 2: Cannot read"),
        (["P1,1,on,raw/a.csv,elbow"], "line 2: 'elbow' is not a sensor"),
        (["P1,1,on,raw/a.csv,ankle,,soon"], "line 2: the offset 'soon'"),
        (["P1,1,on,raw/a.csv,ankle", "P2,1,on,raw/a.csv,ankle"], "line 3 repeats"),
        (["P1,,,raw/a.csv,ankle", "P1,,,raw/b.csv,trunk", "P1,,,raw/c.csv,trunk"], "a sensor twice"),
        (["P1,,,raw/a.csv,ankle,labels.csv", "P1,,,raw/b.csv,trunk,other.csv"], "2 label files"),
        (["P1,,,raw/a.csv,ankle", "P1,,,raw/b.csv,trunk,,1000"], "share no time"),
        (["P1,,,raw/a.csv,ankle,labels.csv,1000"], "miss its samples"),
    ],
)
def test_mistake_is_named(study, rows, message):
    with pytest.raises(InputError, match=message):
        read(study(*rows))


def test_names_that_look_alike_are_one_name(study):
    (recording,) = find_recordings([study("Zo\u00eb,1,,raw/a.csv,ankle", "Zoe\u0308,1.0,,raw/b.csv,trunk")])
    assert (recording.patient, recording.visit) == ("Zo\u00eb", "1")


def test_misspelt_column_is_not_ignored(study):
    with pytest.raises(InputError, match="Did you mean 'offset'"):
        read(study("P1,raw/a.csv,ankle,5", header="patient,file,sensor,ofset"))


def read_all(path):
    return [(each, Samples.concatenate(each.chunks())) for each in find_recordings([path])]


def dated(path, start_s, seconds=20):
    save(path, "t,x,y,z", lambda t, *axes: plain(1.7e9 + start_s + t, *axes), seconds=seconds)


def test_two_ankles_are_one_recording_once_they_have_sides(study):
    ((recording, samples),) = read_all(
        study("P1,,,raw/a.csv,Left ankle,labels.csv", "P1,,,raw/b.csv,right_ankle")
    )
    assert recording.sensors == samples.sensors == ("left_ankle", "right_ankle")


def test_two_ankles_with_one_label_file_are_asked_for_their_sides(study):
    with pytest.raises(InputError, match=r"line 3: .*count twice.*left_ankle and right_ankle"):
        find_recordings([study("P1,,,raw/a.csv,ankle,labels.csv", "P1,,,raw/b.csv,ankle,labels.csv")])


@pytest.mark.parametrize("through_manifest", [True, False])
def test_two_ankles_that_overlap_by_date_are_asked_for_their_sides(study, tmp_path, through_manifest):
    def read_both(second_start_s):
        dated(tmp_path / "worn/P1_a.csv", 0)
        dated(tmp_path / "worn/P1_b.csv", second_start_s)
        path = study("P1,,,worn/P1_a.csv", "P1,,,worn/P1_b.csv") if through_manifest else tmp_path / "worn"
        return [list(each.chunks()) for each in find_recordings([path], ReadOptions("ankle"))]

    assert len(read_both(20)) == len(read_both(-25)) == 2
    for start_s in (0, 12, -12):
        with pytest.raises(InputError, match="left_ankle and right_ankle"):
            read_both(start_s)


def test_trials_in_one_video_share_its_label_file_unless_they_overlap(study, tmp_path):
    (tmp_path / "labels.csv").write_text("start_s,end_s,label\n0,200,reviewed\n10,12,freeze\n")
    rows = ["P1,,,raw/c.csv,trunk,labels.csv,0", "P1,,,raw/b.csv,trunk,labels.csv,"]
    found = read_all(study(rows[0], rows[1] + "100"))
    assert [(samples.label == FREEZE).sum() for _, samples in found] == [0, 128]
    with pytest.raises(InputError, match="count twice"):
        read_all(study(rows[0], rows[1] + "30"))


@pytest.mark.parametrize(
    "rows",
    [
        ["P1,,,raw/c.csv,ankle,labels.csv | b.csv"],
        ["P1,,,raw/c.csv,ankle,labels.csv", "P1,,,raw/c.csv,ankle,b.csv"],
    ],
)
def test_two_raters_files_label_one_recording(study, tmp_path, rows):
    (tmp_path / "b.csv").write_text("start_s,end_s,label\n5,30,reviewed\n11,12,freeze\n")
    ((recording, samples),) = read_all(study(*rows))
    assert len(recording.labels.raters) == 2
    assert samples.label[[9 * 64, 10 * 64, 11 * 64]].tolist() == [NO_FREEZE, UNKNOWN, FREEZE]


SITES = "patient,site,visit,file,sensor,no_freezes,labels,No. freezes"


def test_site_and_no_freezes(study):
    rows = ["P1,Leuven,lab,raw/a.csv,ankle,no,,1", "P1,,home,raw/b.csv,ankle,Yes", "P2,,,raw/c.csv,ankle,,,1"]
    found = [(each.site, set(samples.label)) for each, samples in read_all(study(*rows, header=SITES))]
    assert found == [("Leuven", {EVERYDAY}), ("Leuven", {UNKNOWN}), ("", {UNKNOWN})]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["P1,A,1,raw/a.csv,ankle", "P1,B,2,raw/b.csv,ankle"], "line 3: patient 'P1' is at both 'A' and 'B'"),
        (["P1,Leuven,,raw/a.csv,ankle", "P2,leuven,,raw/b.csv,ankle"], "Spell both alike"),
        (["P1,ankle,,raw/a.csv"], "a hospital"),
        (["P1,,,raw/a.csv,ankle,3"], "Write yes or no"),
        (["P1,,,raw/a.csv,ankle,yes", "P1,,,raw/b.csv,trunk,no"], "disagree under no_freezes"),
        (["P1,,,raw/a.csv,ankle,yes,labels.csv"], "its labels have one at 10.0 s"),
    ],
)
def test_mistake_in_site_or_no_freezes_is_named(study, rows, message):
    with pytest.raises(InputError, match=message):
        read_all(study(*rows, header=SITES))


def test_one_bad_row_need_not_lose_the_others(study):
    failed = []
    path = study("P1,,,raw/none.csv,ankle", "P2,,,raw/a.csv,ankle,none.txt", "P3,,,raw/b.csv,ankle")
    found = find_recordings([path], on_error=lambda place, error: failed.append(place))
    assert ([each.patient for each in found], failed) == (["P3"], [f"{path}, line 2", f"{path}, line 3"])


def test_file_that_the_manifest_leaves_out_is_named(study, tmp_path, caplog):
    study("P1,,,raw/a.csv,ankle,labels.csv", "P2,,,raw/b.csv,ankle")
    find_recordings([tmp_path])
    assert caplog.messages[-1] == f"Skipped, as not listed in the manifest: {tmp_path}/raw/c.csv."


def test_manifest_may_be_a_workbook(study, tmp_path):
    book = Workbook()
    for row in (["Study 7"], [], ["Patient", "Visit", "File", "Sensor", "Offset", "No freezes"]):
        book.active.append(row)
    book.active.append([7, 1, "raw/c.csv", "ankle", 0.5, True])
    book.save(tmp_path / "study.xlsx")
    ((recording, samples),) = read_all(tmp_path)
    assert (recording.name, samples.time_s[0], samples.label[0]) == ("7_1", 0.5, EVERYDAY)


def test_table_of_subjects_is_a_study_and_a_manifest_takes_each_ones_rows(study, tmp_path):
    table = save(
        tmp_path / "all.csv", "t,x,y,z,subjectID", lambda t, *a: f"{plain(t % 25, *a)},{1 + int(t // 25)}"
    )
    found = find_recordings([table], ReadOptions("ankle"))
    assert [(each.patient, sum(map(len, each.chunks()))) for each in found] == [("1", 2500), ("2", 1500)]
    ((recording, samples),) = read_all(study("2,,,all.csv,ankle"))
    assert (recording.patient, len(samples)) == ("2", 1500)
    with pytest.raises(InputError, match="holds the subjects '1', '2'"):
        read_all(study("P3,,,all.csv,ankle"))

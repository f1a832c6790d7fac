import pickle
import shutil
import zipfile

import pytest

from glocal.errors import InputError
from glocal.recordings import ReadOptions, describe_patients, find_recordings, open_recording
from glocal_sim.synthetic import synthetic_wearer, write_recording
from tests.exports import G, daphnet_zip, save


def write(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_recording(folder / name, synthetic_wearer(0, 0.1))


@pytest.mark.parametrize("unpacked", [False, True])
def test_uci_download_gives_its_recordings_and_nothing_else(tmp_path, caplog, unpacked):
    path = daphnet_zip(tmp_path / "daphnet.zip")
    if unpacked:
        with zipfile.ZipFile(path) as archive:
            archive.extractall(path := tmp_path / "unpacked")
    found = pickle.loads(pickle.dumps(find_recordings([path])))
    assert [(each.patient, sum(map(len, each.chunks()))) for each in found] == [("S01", 1920), ("S02", 1920)]
    assert all(record.levelname == "INFO" for record in caplog.records)


def test_cut_zip_is_refused(tmp_path):
    path = daphnet_zip(tmp_path / "daphnet.zip")
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(InputError, match="cannot be unpacked"):
        find_recordings([path])


def test_each_file_counts_once_under_a_name_of_its_own(tmp_path):
    write(tmp_path, "Q_1.CSV", "on/P_1.csv", "off/P_1.csv")
    found = find_recordings([tmp_path / "Q_1.CSV", tmp_path, tmp_path / "on/../on"])
    assert len({each.name for each in found}) == 3
    assert describe_patients(found) == "Found 2 patients in 3 recordings: P (2), Q (1)."


@pytest.mark.parametrize(
    ("names", "patients"),
    [
        (["P01/walk.csv", "P01/doorway.csv", "P02/walk.csv"], ["P01", "P01", "P02"]),
        (["site1/sub-01/visit2/trial1.csv", "site2/sub-02/20240105_ankle.csv"], ["sub-01", "sub-02"]),
        (["KUL003/left_ankle.csv", "KUL004/left_ankle.csv"], ["KUL003", "KUL004"]),
        (["S01/KUL003_walk.csv", "S02/KUL003_walk.csv"], ["KUL003", "KUL003"]),
        (["wave1/anna_walk.csv", "wave2/anna_walk.csv"], ["anna", "anna"]),
    ],
)
def test_a_folder_names_the_patient_if_the_file_does_not(tmp_path, names, patients):
    write(tmp_path, *names)
    for paths in ([tmp_path], [tmp_path / name for name in names]):
        assert [each.patient for each in find_recordings(paths)] == patients


def test_files_that_may_be_two_peoples_are_not_joined_in_silence(tmp_path, caplog):
    write(tmp_path, "anna/walk.csv", "ben/walk.csv")
    assert {each.patient for each in find_recordings([tmp_path])} == {"walk"}
    assert "count as one patient" in caplog.text
    (tmp_path / "study.csv").write_text("patient,file\nanna,anna/walk.csv\nben,ben/walk.csv\n")
    assert [each.patient for each in find_recordings([tmp_path])] == ["anna", "ben"]


def test_other_files_in_a_folder_are_skipped_aloud_but_a_broken_recording_is_not(tmp_path, caplog):
    write(tmp_path, "P_1.csv")
    (tmp_path / "notes.txt").write_text("Recorded in May.\n")
    (tmp_path / "labels.csv").write_text("start_s,end_s,label\n1,2,1\n")
    (tmp_path / "elan.txt").write_text("FOG\t\t1.0\t2.0\t1.0\tx\n")
    (tmp_path / "episodes.csv").write_text("patient,file,start_s,end_s,confidence\nP,P_1.csv,1,2,0.5\n")
    assert len(find_recordings([tmp_path])) == 1
    assert caplog.text.count("Skipped") == 4
    (tmp_path / "P_2.csv").touch()
    with pytest.raises(InputError, match=r"P_2\.csv is empty"):
        find_recordings([tmp_path])


def test_folder_must_hold_the_number_of_recordings_asked_for(tmp_path):
    with pytest.raises(InputError, match="no recordings"):
        find_recordings([tmp_path])
    write(tmp_path, "P_1.csv", "P_2.csv")
    with pytest.raises(InputError, match="holds 2 recordings"):
        open_recording(tmp_path)


def test_sensor_option_chooses_among_named_sensors(tmp_path):
    write(tmp_path, "P_1.csv")
    assert open_recording(tmp_path, ReadOptions(sensor="thigh")).sensors == ("thigh",)


def test_cohort_patients_come_from_the_metadata_or_are_flagged(tmp_path):
    root = tmp_path / "download"
    for name in ("003e5", "0a1b2"):
        save(
            root / "train/tdcsfog" / f"{name}.csv",
            "Time,AccV,AccML,AccAP,StartHesitation,Turn,Walking",
            lambda t, x, y, z: f"{round(t * 128)},{y * G},{z * G},{x * G},0,0,0",
            rate_hz=128,
            seconds=5,
        )
    assert "No metadata names the patient of 2 files" in describe_patients(find_recordings([root]))

    rows = "Id,Subject,Visit,Test,Medication\n003e5,07285e,3,2,on\n0a1b2,07285e,4,1,off\n"
    (root / "tdcsfog_metadata.csv").write_text(rows)
    for path in (root, root / "train/tdcsfog", shutil.make_archive(tmp_path / "all", "zip", root)):
        found = [(each.patient, each.visit, each.condition) for each in find_recordings([path])]
        assert found == [("07285e", "3", "on"), ("07285e", "4", "off")]


def test_no_file_of_a_folder_is_passed_over_in_silence(tmp_path, caplog):
    write(tmp_path, "elsewhere/P_1.csv", "zipped/P_2.csv", "study/P_3.csv", "study/.old/P_4.csv")
    study = tmp_path / "study"
    (study / "linked").symlink_to(tmp_path / "elsewhere")
    (study / "loop").symlink_to(study)
    (study / "P_5.csv").symlink_to(tmp_path / "gone.csv")
    shutil.make_archive(study / "more", "zip", tmp_path / "zipped")
    for name in ("P_6.c3d", "P_1.mp4", ".DS_Store"):
        (study / name).write_bytes(b"\0")
    assert [each.name for each in find_recordings([study])] == ["P_1", "P_2", "P_3"]
    assert all(name in caplog.text for name in ("P_4.csv", "P_5.csv", "P_6.c3d", "P_1.mp4"))
    assert "DS_Store" not in caplog.text


def test_one_bad_file_need_not_lose_the_others(tmp_path):
    write(tmp_path, "P_1.csv")
    (tmp_path / "P_2.csv").touch()
    failed = {}
    assert len(find_recordings([tmp_path, tmp_path / "P_3.csv"], on_error=failed.__setitem__)) == 1
    assert list(failed) == [str(tmp_path / name) for name in ("P_2.csv", "P_3.csv")]

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from glocal.errors import InputError
from glocal.recordings.intervals import Intervals
from glocal.recordings.labels import Tiers, align, read_labels
from glocal.signals.samples import FREEZE, NO_FREEZE, UNKNOWN, Samples

NAMED = Tiers(frozen=("Block",), reviewed=("Seen",), uncertain=("Doubt",))
SPANS = [("Seen", 1, 70.5), ("Block", 10.25, 14), ("Doubt", 12, 20)]
EXPECTED = [(1, 10.25, NO_FREEZE), (10.25, 12, FREEZE), (20, 70.5, NO_FREEZE)]


def labels_of(folder, text, tiers=NAMED):
    (path := folder / "labels.txt").write_text(text)
    found = read_labels(path, tiers)
    return list(zip(found.start_s, found.end_s, found.label, strict=True))


def clock(seconds):
    return f"00:{int(seconds // 60):02}:{seconds % 60:06.3f}"


FORMS = {
    "CSV": ("start_s,end_s,label", lambda tier, a, b: f"{a},{b},{tier}"),
    "CSV in ms": ("Label,Onset (ms),Duration (ms)", lambda tier, a, b: f"{tier},{a * 1e3},{(b - a) * 1e3}"),
    "German CSV": (
        "Video 3\n\nstart;end;label;note",
        lambda tier, a, b: f"{a};{b};{tier};".replace(".", ","),
    ),
    "ELAN": (
        "",
        lambda tier, a, b: f"{tier}\t\t{clock(a)}\t{a:.2f}\t{clock(b)}\t{b:.2f}\t{clock(b - a)}\t1.0\tx",
    ),
    "ELAN in seconds": ('"#file:///a.eaf -- Monday"', lambda tier, a, b: f"{tier}\t07\t{a:.2f}\t{b:.2f}\t"),
    "ELAN in ms": ("", lambda tier, a, b: f"{tier}\t07\t{a * 1e3:.0f}\t{b * 1e3:.0f}\t1"),
    "ELAN from a spreadsheet": (
        "Visit 1",
        lambda tier, a, b: f'"{tier}","","{clock(a)}","{clock(b)}","a, b"',
    ),
    "ELAN with a column a tier": (
        "Begin Time - ss.msec\tEnd Time - ss.msec\tSeen\tBlock\tDoubt",
        lambda tier, a, b: f"{a}\t{b}" + "".join("\t" + "x" * (tier == name) for name, _, _ in SPANS),
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_intervals(tmp_path, form):
    header, row = FORMS[form]
    assert labels_of(tmp_path, "\n".join([header, *(row(*span) for span in SPANS)])) == EXPECTED


@given(
    st.lists(st.tuples(st.sampled_from(["Seen", "Block", "Doubt"]), st.integers(0, 20), st.integers(0, 9)))
)
def test_overlaps_resolve_as_they_would_instant_by_instant(tmp_path_factory, spans):
    spans = [("Seen", 3, 1), *spans]
    path = tmp_path_factory.getbasetemp() / "labels.csv"
    path.write_text("label,start,duration\n" + "".join(f"{t},{a},{d}\n" for t, a, d in spans))
    time_s = np.arange(-1, 31, 0.5)
    expected = []
    for instant in time_s:
        tiers = {tier for tier, start, length in spans if start <= instant < start + length}
        expected.append(UNKNOWN if "Doubt" in tiers or not tiers else int("Block" in tiers))
    assert read_labels(path, NAMED).label_at(time_s).tolist() == expected


def test_usual_names_need_no_option(tmp_path):
    text = "start_s,end_s,freeze\n0,5,0\n5,6,1\n6,7,\n7,8,No-freeze\n8,9,FoG\n"
    assert labels_of(tmp_path, text, Tiers()) == [(0, 5, 0), (5, 6, 1), (7, 8, 0), (8, 9, 1)]


def test_time_between_listed_freezes_is_not_taken_as_reviewed(tmp_path, caplog):
    assert labels_of(tmp_path, "start,end\n1,2\n5,6\n", Tiers()) == [(1, 2, FREEZE), (5, 6, FREEZE)]
    assert "stays unknown" in caplog.text


def test_annotation_text_does_not_override_its_tier(tmp_path):
    text = (
        "Seen\t\t0.0\t9.0\t\nBlock\t\t1.0\t2.0\tunsure\nDoubt\t\t3.0\t4.0\tBlock\nNotes\t\t5.0\t6.0\tBlock\n"
    )
    assert labels_of(tmp_path, text) == [(0, 1, NO_FREEZE), (2, 3, NO_FREEZE), (4, 9, NO_FREEZE)]


def test_mistyped_tier_does_not_turn_freezes_into_walking(tmp_path):
    text = "Seen\t\t0.0\t9.0\t\nBlocks\t\t1.0\t2.0\t\n"
    with pytest.raises(InputError, match=r"no tier 'block'.*'Blocks'"):
        labels_of(tmp_path, text)
    assert labels_of(tmp_path, text, Tiers(("Block",), ("Seen",), ignored=("Blocks",))) == [(0, 9, NO_FREEZE)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("start,end,label\n", "no intervals"),
        ("start,end,label\n1,2,\n", "no time as frozen"),
        ("start,end,label\n0,5,1\n5,9,2\n", "unknown meaning: '2'"),
        ("start,end,label\n5,2,freeze\n", "line 2: it ends at 2"),
        ("start,end,label\nnan,2,freeze\n", "line 2: 'nan' is not a time"),
        ("start,end,label\n1,5,2,5,freeze\n", "line 2: more cells"),
        ("start,end\n0,60\n10,12\n", "overlap"),
        ("start,end,kind\n0,60,walk\n", "no column is named 'label'"),
        ("start_frame,end_frame\n0,60\n", "not in seconds"),
        ("patient,start,end,label\nA,0,1,1\nB,0,1,1\n", "'patient' varies"),
        ('start,end,label\n0,1,"freeze\n2,3,freeze\n', "a quote runs over"),
        ("FOG\t\t1.0\t12.5\t11.5\tx\nFOG\t\t20.0\t21.", "cut short"),
        ("FOG\t\t1.0\t2.0\tx\ta.eaf\nFOG\t\t1.0\t2.0\tx\tb.eaf\n", "several ELAN files"),
        ("time_s,x,y,z\n0,0,0,1\n", "line 1 is not a label"),
    ],
)
def test_doubtful_file_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        labels_of(tmp_path, text, Tiers())


ONE_FREEZE = Intervals(np.array([100.0]), np.array([1100.0]), np.array([FREEZE], np.int8))


@pytest.mark.parametrize(
    ("video_s", "device_s", "expected_s"),
    [([10], [1.7e9 + 10], [1.7e9 + 100, 1.7e9 + 1100]), ([2000, 0], [50, 2052], [150.1, 1151.1])],
)
def test_marks_give_the_offset_and_the_drift(video_s, device_s, expected_s):
    moved = align(ONE_FREEZE, video_s, device_s)
    assert [*moved.start_s, *moved.end_s] == pytest.approx(expected_s, abs=1e-6, rel=0)


@pytest.mark.parametrize(
    ("video_s", "device_s"),
    [
        ([], []),
        ([1, 2], [1]),
        ([np.nan], [1]),
        ([0, 100], [0, 130]),
        ([5, 5], [0, 9]),
        ([0, 50, 99], [0, 53, 99]),
    ],
)
def test_marks_that_cannot_be_the_same_are_refused(video_s, device_s):
    with pytest.raises(InputError, match="sync marks"):
        align(ONE_FREEZE, video_s, device_s)


@given(st.lists(st.tuples(st.sampled_from([1 / 64, 1 / 64, 3.0]), st.integers(UNKNOWN, FREEZE)), max_size=30))
def test_intervals_give_back_the_labels_of_their_samples_and_none_in_gaps(rows):
    steps_s, label = np.array(rows).reshape(-1, 2).T
    time_s = 1.7e9 + np.cumsum(steps_s)
    intervals = Intervals.from_samples(Samples(time_s, np.zeros((len(rows), 3, 3)), label.astype(np.int8)))
    np.testing.assert_array_equal(intervals.label_at(time_s), label)
    assert (intervals.label_at(time_s[steps_s > 1] - 1) == UNKNOWN).all()

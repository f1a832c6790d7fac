import json
from datetime import time, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from glocal.errors import InputError
from glocal.recordings.labels import Tiers, align, read_label_files
from glocal.signals.intervals import Intervals
from glocal.signals.samples import FREEZE, NO_FREEZE, UNKNOWN, Samples

NAMED = Tiers(frozen=("Block",), reviewed=("Seen",), uncertain=("Doubt",))
SPANS = [("Seen", 1, 70.5), ("Block", 10.25, 14), ("Doubt", 12, 20)]
EXPECTED = [(1, 10.25, NO_FREEZE), (10.25, 12, FREEZE), (20, 70.5, NO_FREEZE)]


def labels_of(folder, text, tiers=NAMED):
    (path := folder / "labels.txt").write_text(text)
    return listed(read_label_files([path], tiers).agreed)


def listed(found):
    return list(zip(found.start_s, found.end_s, found.label, strict=True))


def clock(seconds):
    return f"00:{int(seconds // 60):02}:{seconds % 60:06.3f}"


def by_tier(tier):
    return "\t".join("x" * (tier == name) for name, _, _ in SPANS)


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
    "ELAN in ms with no participant": (
        "",
        lambda tier, a, b: f"{tier}\t{a * 1e3:.0f}\t{b * 1e3:.0f}\t{(b - a) * 1e3:.0f}\tturn",
    ),
    "ELAN in every form": (
        "",
        lambda tier, a, b: "\t".join(
            [tier, "P7", *(f"{clock(s)}\t{s}\t{s * 1e3:.0f}\t00:00:00:00" for s in (a, b, b - a)), "x"]
        ),
    ),
    "ELAN in Dutch": (
        "Begintijd - msec\tEindtijd - msec\tSeen\tBlock\tDoubt\tFile\tFile Path",
        lambda tier, a, b: f"{a * 1e3:.0f}\t{b * 1e3:.0f}\t{by_tier(tier)}\ta.eaf\tC:\\study\\a.eaf",
    ),
    "FOGtool": (
        "Begin Time\tEnd Time\tTier\tAnnotation",
        lambda tier, a, b: f"{a * 1e3:.0f}\t{b * 1e3:.0f}\t{tier}\tturn",
    ),
    "ELAN with an annotator": ("", lambda tier, a, b: f"{tier}\tP1\tAB\t{a:.2f}\t{b:.2f}\t{b - a:.2f}\tx"),
    "French CSV": ("Début (s);Fin (s);Label", lambda tier, a, b: f"{a};{b};{tier}"),
    "BIDS": ("onset\tduration\ttrial_type", lambda tier, a, b: f"{a}\t{b - a}\t{tier}"),
    "Audacity": ("", lambda tier, a, b: f"{a:.6f}\t{b:.6f}\t{tier}"),
    "frames beside seconds": (
        "start_frame,end_frame,FoG start (s),FoG end (s),label",
        lambda tier, a, b: f"{a * 25},{b * 25},{a},{b},{tier}",
    ),
    "BORIS aggregated": (
        "Observation id,Time offset (s),Media duration (s),Subject,Behavior,Behavior type,Start (s),Stop (s),"
        "Duration (s),Image index start,Comment start",
        lambda tier, a, b: f"v1,0.0,99.0,No focal subject,{tier},STATE,{a},{b},{b - a},NA,",
    ),
    "BORIS 7 events": (
        "Observation id,v1\n,\nTime offset (s),0.0\nTime,Media file path,FPS,Subject,Behavior,Comment,Status",
        lambda tier, a, b: f"{a},a.mp4,25,,{tier},,START\n{b},a.mp4,25,,{tier},,STOP",
    ),
    "BORIS 8 events": (
        "Observation id\tObservation duration\tTime offset (s)\tSubject\tBehavior\tBehavior type\tTime",
        lambda tier, a, b: f"v1\t99\t0\tP1\t{tier}\tSTART\t{a}\nv1\t99\t0\tP1\t{tier}\tSTOP\t{b}",
    ),
    "ELAN from a spreadsheet": (
        "Visit 1",
        lambda tier, a, b: f'"{tier}","","{clock(a)}","{clock(b)}","a, b"',
    ),
    "ELAN with a column a tier": (
        "Begin Time - ss.msec\tEnd Time - ss.msec\tSeen\tBlock\tDoubt",
        lambda tier, a, b: f"{a}\t{b}\t{by_tier(tier)}",
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_intervals(tmp_path, form):
    header, row = FORMS[form]
    assert labels_of(tmp_path, "\n".join([header, *(row(*span) for span in SPANS)])) == EXPECTED


@given(
    st.lists(st.tuples(st.sampled_from(["Seen", "Block", "Doubt"]), st.integers(0, 20), st.integers(1, 9)))
)
def test_overlaps_resolve_as_they_would_instant_by_instant(tmp_path_factory, spans):
    spans = [("Seen", 29, 1), *spans]
    path = tmp_path_factory.getbasetemp() / "labels.csv"
    path.write_text("label,start,duration\n" + "".join(f"{t},{a},{d}\n" for t, a, d in spans))
    time_s = np.arange(-1, 31, 0.5)
    expected = []
    for instant in time_s:
        tiers = {tier for tier, start, length in spans if start <= instant < start + length}
        expected.append(UNKNOWN if "Doubt" in tiers or not tiers else int("Block" in tiers))
    assert read_label_files([path], NAMED).agreed.label_at(time_s).tolist() == expected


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


ONE_IN_A_MINUTE = [(0, 10, NO_FREEZE), (10, 15, FREEZE), (15, 60, NO_FREEZE)]
WIDE = "Begin Time - ss.msec\tEnd Time - ss.msec\t"


def elan(*rows):
    return "".join(f"{tier}\t\t{a:.1f}\t{b:.1f}\t{b - a:.1f}\t{text}\n" for tier, a, b, text in rows)


def states(tier, walking, frozen):
    return elan((tier, 0, 10, walking), (tier, 10, 15, frozen), (tier, 15, 60, walking))


@pytest.mark.parametrize(
    ("text", "tiers"),
    [
        (states("FOG", "0", "1"), Tiers()),
        (states("FOG", "non-FOG", "trembling"), Tiers()),
        (states("FOG", "kein FOG", "FOG"), Tiers()),
        (states("FOG", "nein", "ja"), Tiers()),
        (states("FOG", "absent", "present"), Tiers()),
        (states("FOG", "walking", "freezing"), Tiers()),
        (states("FOG", "walking", "freezing").replace("FOG", "fog", 1), Tiers()),
        (states("FOG", "none", "trembling"), Tiers()),
        (states("FOG", "0", "1"), Tiers(("FOG",), ("FOG",))),
        (elan(("reviewed", 0, 60, ""), ("FOG", 10, 15, "walking"), ("FOG", 20, 30, "absent")), Tiers()),
        ("Behavior,Modifiers,Start (s),Stop (s)\nreviewed,,0,60\nfreeze,None,10,15\n", Tiers()),
        ("Start Time,End Time,Tier\n0,60000,reviewed\n10000,15000,freeze\n", Tiers()),
        (WIDE + "reviewed\tDuration\n0.0\t60.0\tok\t\n10.0\t15.0\t\tx\n", Tiers(("Duration",))),
        (states("FOG", "1", "2"), Tiers(frozen=("2",), reviewed=("1",))),
        (states("default", "no FoG", "FoG"), Tiers()),
        (states("gait", "walk", "stuck"), Tiers(frozen=("stuck",), reviewed=("walk",))),
        (
            elan(("Start hesitation", 10, 15, "end of turn"), ("reviewed", 0, 60, "")),
            Tiers(("Start hesitation",)),
        ),
        (elan(("#FOG", 10, 15, ""), ("reviewed", 0, 60, "")), Tiers(("#FOG",))),
        (elan(("FOG_Trigger", 10, 15, "unknown"), ("Gait_Task", 0, 60, "FOG"), ("Cue", 0, 9, "")), Tiers()),
        (WIDE + "reviewed\tStop\n0.0\t60.0\tok\t\n10.0\t15.0\tok\tx\n", Tiers(("Stop",))),
        ("Begin Time,End Time,Tier\n0,60,reviewed\n10,15,freeze\n", Tiers()),
        ("start,end,label\n0,60,reviewed\nstart,end,label\n10,15,freeze\n", Tiers()),
    ],
)
def test_codes_and_odd_names_are_read_rightly(tmp_path, text, tiers):
    assert labels_of(tmp_path, text, tiers) == ONE_IN_A_MINUTE


def test_one_row_that_says_0_is_a_trial_with_no_freeze(tmp_path):
    assert labels_of(tmp_path, elan(("FOG", 0, 60, "0")), Tiers()) == [(0, 60, NO_FREEZE)]


def test_tier_named_with_two_meanings_is_refused(tmp_path):
    with pytest.raises(InputError, match="as frozen and as ignored"):
        labels_of(tmp_path, states("FOG", "0", "1"), Tiers(("FOG",), ignored=("fog",)))


def test_tier_that_exists_and_is_empty_means_no_freezes(tmp_path):
    text = WIDE + "Block\tSeen\tSpeech\n0.0\t60.0\t\tcourse\t\n20.0\t21.0\t\t\tcough\n"
    assert labels_of(tmp_path, text, Tiers(("Block",), ("Seen",))) == [(0, 60, NO_FREEZE)]


@pytest.mark.parametrize("tiers", [Tiers(), Tiers(("FOG_agreed_Trigger",), ("gait_task",), ("Doubt",))])
def test_what_fogtools_raters_dispute_is_unknown(tmp_path, tiers):
    rows = [
        (0, 60_000, "gait_task"),
        *((10_000, 15_000, name) for name in ("FOG_agreed_Trigger", "FOG_agreed_Type", "check_annotation")),
        *((15_000, 20_000, name) for name in ("FOG_disagreed_Trigger", "FOG_disagreed_Type")),
        (30_000, 31_000, "NOTES_rater1"),
    ]
    text = "Begin Time\tEnd Time\tTier\tAnnotation\n" + "".join(f"{a}\t{b}\t{t}\tx\n" for a, b, t in rows)
    assert labels_of(tmp_path, text, tiers) == [(0, 10, NO_FREEZE), (10, 15, FREEZE), (20, 60, NO_FREEZE)]


@pytest.mark.parametrize(
    "texts",
    [
        ["start,end,label\n0,60,reviewed\n10,15,fog\n", "start,end,label\n0,40,reviewed\n12,17,fog\n"],
        ["start,end,label,rater\n0,60,reviewed,A\n10,15,fog,A\n0,40,reviewed,B\n12,17,fog,B\n"],
        [elan(("reviewed", 0, 60, ""), ("FOG_rater1", 10, 15, ""), ("FOG_rater2", 12, 17, ""))],
    ],
)
def test_time_that_two_raters_dispute_is_unknown_and_each_keeps_their_own(tmp_path, texts):
    paths = [tmp_path / f"{at}.txt" for at in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    labels = read_label_files(paths, Tiers())
    assert listed(labels.agreed) == [(0, 10, NO_FREEZE), (12, 15, FREEZE), (17, 60, NO_FREEZE)]
    freezes = [listed(own[own.label == FREEZE]) for own in labels.raters.values()]
    assert freezes == [[(10, 15, FREEZE)], [(12, 17, FREEZE)]]


@pytest.mark.parametrize("names", [("FOG_AB", "FOG_CD"), ("FOG1", "FOG2"), ("Rater 1", "Rater 2")])
@pytest.mark.parametrize("flagged", [False, True])
def test_tiers_that_differ_in_initials_or_a_number_are_raters(tmp_path, names, flagged):
    text = elan(("reviewed", 0, 60, ""), (names[0], 10, 15, "FOG"), (names[1], 12, 17, "FOG"))
    found = labels_of(tmp_path, text, Tiers(names * flagged))
    assert found == [(0, 10, NO_FREEZE), (12, 15, FREEZE), (17, 60, NO_FREEZE)]


@pytest.mark.parametrize(("names", "start_s"), [(("FOG_SH", "FOG_T"), 12), (("FOG_L", "FOG_R"), 11)])
def test_tiers_for_kinds_of_freeze_or_for_legs_add_up(tmp_path, names, start_s):
    text = elan(("reviewed", 0, 60, ""), (names[0], 10, 12, ""), (names[1], start_s, 15, ""))
    assert labels_of(tmp_path, text, Tiers(names)) == ONE_IN_A_MINUTE


def test_one_raters_doubt_or_bare_list_counts_against_the_other(tmp_path):
    (tmp_path / "a.csv").write_text("start,end,label\n0,9,reviewed\n1,3,freeze\n")
    (tmp_path / "b.csv").write_text("start,end,label\n2,3,freeze\n5,6,unsure\n")
    agreed = read_label_files([tmp_path / "a.csv", tmp_path / "b.csv"], Tiers()).agreed
    assert listed(agreed) == [(0, 1, NO_FREEZE), (2, 3, FREEZE), (3, 5, NO_FREEZE), (6, 9, NO_FREEZE)]


@pytest.mark.parametrize("other", ["Start hesitation", "FOG", "Blo", "Turn_FOG"])
def test_tier_left_out_may_not_hide_a_freeze(tmp_path, other):
    text = elan(("Seen", 0, 60, ""), ("Block", 10, 15, ""), ("Doubt", 70, 71, ""), (other, 30, 38, ""))
    with pytest.raises(InputError, match=f"line 4: '{other}' may mark freezes"):
        labels_of(tmp_path, text)
    assert labels_of(tmp_path, text.replace("30.0\t38.0\t8.0", "11.0\t14.0\t3.0")) == ONE_IN_A_MINUTE


def test_workbook_with_times_typed_as_times_and_a_sheet_of_notes(tmp_path):
    book = Workbook()
    book.active.append(["Rated in May"])
    sheet = book.create_sheet("visit")
    for row in (
        ["Start", "End", "Label"],
        [0, time(0, 1), "reviewed"],
        [timedelta(seconds=10), "0:15", "FoG"],
    ):
        sheet.append(row)
    book.save(path := tmp_path / "labels.xlsx")
    assert listed(read_label_files([path], Tiers()).agreed) == ONE_IN_A_MINUTE
    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(InputError, match="2 sheets that could be meant"):
        read_label_files([path], Tiers())


def test_boris_project(tmp_path):
    behaviours = {"reviewed": "State event", "freeze": "State event", "tap": "Point event"}
    events = [(0, "reviewed"), (2, "tap"), (10, "freeze"), (15, "freeze"), (60, "reviewed")]
    project = {
        "behaviors_conf": {code: {"code": code, "type": kind} for code, kind in behaviours.items()},
        "observations": {"v1": {"events": [[time_s, "", code, "None", "", 7] for time_s, code in events]}},
    }
    (path := tmp_path / "study.boris").write_text(json.dumps(project))
    assert listed(read_label_files([path], Tiers(ignored=("tap",))).agreed) == ONE_IN_A_MINUTE
    project["observations"]["v2"] = {"events": []}
    path.write_text(json.dumps(project))
    with pytest.raises(InputError, match="2 observations"):
        read_label_files([path], Tiers())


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
        (elan(("FOG", 1, 12.5, "x"), ("FOG", 14, 16, "x")) + "FOG\t\t20.0\t21.", "line 3 is cut short"),
        (elan(("FOG", 1, 12.5, "x")) + "FOG\t\t20.0\t21.", "disagree"),
        ("FOG\t\t1.0\t2.0\tx\ta.eaf\nFOG\t\t1.0\t2.0\tx\tb.eaf\n", "several ELAN files"),
        ("time_s,x,y,z\n0,0,0,1\n", "line 1 is not a label, nor a header"),
        ("Od;Czas;Rodzaj\n0;60;reviewed\n3;5;freeze\n", "line 1 is not a label, nor a header"),
        ("Seen in May.\n", "line 1 is not a label"),
        ("start_s,end_s,label\n0,60000,reviewed\n10000,15000,freeze\n", "name the columns start_ms"),
        ("start_ms,end_ms,label\n0,60,reviewed\n10,15,freeze\n", "name the columns start_s"),
        ('start,end,label\n0,990,reviewed\n"1,200","1,900",freeze\n', "line 3: .* thousands"),
        ("start,end,label\n0,60,reviewed\n10,10,freeze\n", "line 3: 'freeze' has no length"),
        ("start,end,label\n0,60,reviewed\n10,,freeze\n", "line 3: 'freeze' has no length"),
        ("10,15,freeze\nstart,end,label\n0,60,reviewed\n", "line 1 is a label above the header"),
        ("start,end,\n0,60,walk\n", "no column is named 'label'"),
        (WIDE + "reviewed\tfreeze\t\n0.0\t60.0\tok\t\n10.0\t15.0\t\t\n", "line 3 .* tier cannot be told"),
        (WIDE + "reviewed\tfreeze\n0.0\t60.0\tok\t\n10.0\t15.0\tok\t\n", "line 3 .* tier cannot be told"),
        (states("FOG", "1", "2"), "may not be freezes: '1', '2'"),
        (elan(("FOG", 0, 60, "none")), "may not be freezes: 'none'"),
        (states("FOG", "brak FOG", "FOG"), "may not be freezes"),
        ("FOG\t\t00:00:10:00\t00:00:15:12\tx\n", "counts frames"),
        (states("FOG", "walk", "stuck"), "may not be freezes"),
        (states("reviewed", "walk", "FOG"), "unknown meaning: 'reviewed' .holding 'FOG'"),
        (states("FOG", "0", "1").replace("60.0", "70.0"), "line 3 .* disagree"),
        ("Time,Behavior,Status\n1,freeze,START\n2,freeze,STOP\n3,freeze,START\n", "line 4: .* its STOP"),
        ("Time,Behavior,Status\n0,reviewed,START\n1,freeze,POINT\n9,reviewed,STOP\n", "no length"),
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
    intervals = Intervals.from_samples(
        Samples(time_s, np.zeros((len(rows), 0, 3)), label.astype(np.int8), sensors=())
    )
    np.testing.assert_array_equal(intervals.label_at(time_s), label)
    assert (intervals.label_at(time_s[steps_s > 1] - 1) == UNKNOWN).all()

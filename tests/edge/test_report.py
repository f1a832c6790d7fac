"""`glocal-edge report`, on diaries whose every figure is known, and in Chromium."""

import csv
import io
import shutil
from datetime import UTC, datetime
from itertools import combinations

import numpy as np
import pytest

from glocal.detection.cue import follow
from glocal.detection.episodes import THRESHOLD
from glocal.models.scorer import CueRule
from glocal_edge.store.decisions import DetectorChange, Trace, add_detector_change, add_trace
from glocal_edge.store.recordings import add_live_recording, set_clock
from tests.browser import HOSTILE, needs_chromium, opened
from tests.gateways import Gateway, unlabelled, wearer
from tests.phones import smallest_text_on_a_phone

HOUR_S = 3600
DASH = "\N{EN DASH}"


@pytest.fixture
def gateway(tmp_path):
    return Gateway(tmp_path / "state")


def watch(gateway, start, hours, frozen=(), still=(), broken=(), unscored=(), synchronised=True, version=""):
    """Store one run's decisions. The spans are in seconds from its start, which is in UTC."""
    time_s = np.arange(0.5, hours * HOUR_S + 0.25, 0.5)

    def within(spans):
        return np.any([(time_s > first) & (time_s <= last) for first, last in [(0, 0), *spans]], axis=0)

    detected, working = within(frozen), ~within(broken)[:, None] & [True, False]
    # Scores as far above the edge of an episode as below it put that edge where they change.
    score = np.where(within([*broken, *unscored]), np.nan, THRESHOLD + 4.0 * detected - 2)
    movement_mg = np.where(within(still), 2.0, 150.0)
    trace = Trace(
        time_s, score, detected, detected, working, movement_mg, score, sensors=("left_ankle", "trunk")
    )
    with gateway.open() as db, db.transaction():
        recording = add_live_recording(db)
        start_utc = datetime.fromisoformat(start).replace(tzinfo=UTC).timestamp()
        set_clock(db, recording, start_utc, synchronised=synchronised)
        add_detector_change(db, DetectorChange(recording, 0.0, version or "a", len(version)))
        for first in range(0, len(trace), 1200):
            add_trace(db, recording, trace[first : first + 1200])


def days(gateway, *arguments, zone="UTC"):
    return gateway.json("report", "--timezone", zone, *arguments)


def test_only_worn_working_and_scored_time_counts_towards_the_percent_frozen(gateway):
    spans = {"still": [(3600, 7200)], "broken": [(7200, 9000)], "unscored": [(9000, 10_800)]}
    watch(
        gateway,
        "2024-05-06T08:00",
        4,
        frozen=[(100, 110), (200, 230), (4000, 4100), (11_000, 11_032)],
        **spans,
    )
    (day,) = days(gateway)
    seconds = [day[f"{kind}_s"] for kind in ("recorded", "not_worn", "not_working", "unscored", "monitored")]
    assert seconds == [14_400, 3600, 1800, 1800, 7200]
    figures = [
        day[key]
        for key in ("episodes", "frozen_s", "percent_frozen", "median_episode_s", "longest_episode_s")
    ]
    assert figures == pytest.approx([3, 72, 1, 30, 32], rel=0.001)
    assert (day["worn_s"], day["left_ankle_working_s"]) == (9000, 12_600)
    assert (day["trunk_working_s"], day["thigh_working_s"]) == (0, None)


@pytest.mark.parametrize("working_s", [0, 20])
def test_a_day_that_was_hardly_monitored_has_empty_cells_and_not_zeros(gateway, working_s):
    watch(gateway, "2024-05-06T08:00", 1, broken=[(working_s, HOUR_S)])
    (row,) = csv.DictReader(io.StringIO(gateway("report", "--csv", "--timezone", "UTC").stdout))
    assert {row[name] for name in ("episodes", "frozen_s", "percent_frozen", "labelled_episodes")} == {""}
    assert float(row["not_working_s"]) == HOUR_S - working_s


def test_days_with_no_recording_have_a_row_that_claims_nothing(gateway):
    watch(gateway, "2024-05-06T08:00", 0.1)
    watch(gateway, "2024-05-08T08:00", 0.1)
    watch(gateway, "2001-01-01T08:00", 0.1)
    assert [day["date"][5:] for day in days(gateway)] == ["01-01", "05-06", "05-07", "05-08"]
    found = days(gateway, "--since", "2024-05-05", "--until", "2024-05-09")
    assert [day["episodes"] for day in found] == [None, 0, None, 0, None]
    assert (found[2]["recorded_s"], found[2]["worn_s"], found[2]["cued_s"]) == (0, None, None)


def test_time_on_a_table_is_not_worn_across_a_restart(gateway):
    watch(gateway, "2024-05-06T08:00", 0.5, still=[(300, 1800)], frozen=[(600, 700)])
    watch(gateway, "2024-05-06T08:31", 0.5, still=[(0, 1500)])
    watch(gateway, "2024-05-06T09:02", 0.5, still=[(0, 1500)])  # sitting still for minutes is worn
    (day,) = days(gateway)
    assert (day["not_worn_s"], day["monitored_s"], day["episodes"]) == (3000, 2400, 0)


def test_an_episode_across_a_day_of_the_services_own_clock_is_one(gateway):
    watch(gateway, "2024-05-06T12:00", 24.5, frozen=[(86_390, 86_420)])
    assert [row["duration_s"] for row in gateway.json("episodes", "--offline")] == pytest.approx(
        [30], abs=0.01
    )


def test_an_episode_across_midnight_counts_once_and_its_time_on_both_days(gateway):
    watch(gateway, "2024-05-06T23:00", 2, frozen=[(HOUR_S - 10, HOUR_S + 20)])
    figures = [(day["date"], day["episodes"], round(day["frozen_s"])) for day in days(gateway)]
    assert figures == [("2024-05-06", 1, 10), ("2024-05-07", 0, 20)]
    assert [day["date"] for day in days(gateway, zone="Asia/Kathmandu")] == ["2024-05-07"]
    assert [day["date"] for day in days(gateway, "--since", "2024-05-07")] == ["2024-05-07"]


def test_the_day_on_which_the_clocks_go_back_has_25_hours(gateway):
    watch(gateway, "2024-10-26T20:00", 30)
    day = days(gateway, zone="Europe/Brussels")[1]
    assert (day["recorded_s"], day["time_zone"]) == (25 * HOUR_S, "UTC+0200 UTC+0100")


def test_time_from_an_unsynchronised_clock_is_marked(gateway):
    watch(gateway, "2024-05-06T08:00", 1)
    watch(gateway, "2024-05-06T12:00", 0.5, synchronised=False)
    assert days(gateway)[0]["doubtful_date_s"] == HOUR_S / 2


def test_outcomes_of_a_real_run_ignore_the_sensitivity_and_keep_labels_apart(gateway, tmp_path):
    sensors = ("left_ankle", "right_ankle", "trunk")
    learnt = gateway.learn(wearer(1, 6, sensors))
    other = Gateway(shutil.copytree(gateway.state, tmp_path / "other"))
    found = []
    for each, sensitivity in ((gateway, "-5"), (other, "5")):
        each.run_through(unlabelled(wearer(2, 4, sensors)), "--sensitivity", sensitivity)
        *live, file = days(each)
        found.append({key: sum(day[key] or 0 for day in live) for key in ("episodes", "frozen_s", "cued_s")})
    assert found[0].pop("cued_s") < found[1].pop("cued_s")
    assert found[0] == pytest.approx(found[1], abs=0.01)

    episodes = gateway.json("episodes", "--offline")
    assert found[0]["episodes"] == len(episodes) > 0
    assert found[0]["frozen_s"] == pytest.approx(sum(row["duration_s"] for row in episodes), abs=0.05)
    assert {row["model_version"] for row in episodes} == {gateway.json("episodes")[0]["model_version"]}
    assert (file["recording"], file["date"], file["episodes"], file["cued_s"]) == ("visit", None, None, None)
    assert file["labelled_frozen_s"] == pytest.approx(learnt["frozen_s"], abs=0.01)
    assert file["right_ankle_working_s"] == 360


def test_a_trace_of_format_1_gives_the_episodes_of_its_windows_scores(gateway):
    time_s, never = np.arange(1, 601) / 2, np.zeros(600, bool)
    windows = np.where((time_s > 100) & (time_s <= 120), THRESHOLD + 1, THRESHOLD - 1)
    score, unstored = follow(windows, CueRule(2.0, 0.05, 0.15, 1.5)), np.full(600, np.nan)
    trace = Trace(time_s, score, never, never, ~never[:, None], time_s + 100, unstored, sensors=("ankle",))
    with gateway.open() as db, db.transaction():
        add_trace(db, add_live_recording(db), trace)
    (episode,) = gateway.json("episodes", "--offline")
    assert (episode["time_s"], episode["duration_s"]) == pytest.approx((100.25, 20), abs=0.02)


def test_a_choice_of_days_says_which_learnt_files_it_leaves_out(gateway, caplog):
    gateway.learn(wearer(1, 1))
    assert days(gateway, "--since", "2024-05-06") == []
    assert "that have no date: visit" in caplog.text


def test_a_name_that_is_a_formula_stays_text_in_the_table(gateway):
    gateway.learn(wearer(1, 1), name="=1+1")
    assert "'=1+1" in gateway("report", "--csv").stdout


@pytest.mark.parametrize(
    ("arguments", "said"), [(["--timezone", "Mars/Olympus"], "IANA"), (["--out", "{}/gateway.db"], "--out")]
)
def test_a_wrong_option_is_refused_with_its_remedy(gateway, arguments, said):
    watch(gateway, "2024-05-06T08:00", 0.1)
    assert said in gateway("report", *(word.format(gateway.state) for word in arguments), status=3).stderr
    assert len(days(gateway)) == 1


@needs_chromium
def test_the_page_adds_up_fits_a_phone_and_shows_a_hostile_name_as_text(gateway, tmp_path):
    gateway.learn(wearer(1, 3), name=HOSTILE)
    watch(gateway, "2024-05-06T08:00", 3, frozen=[(100, 136)], still=[(3600, 10_800)])
    watch(gateway, "2024-05-09T08:00", 0.5, broken=[(0, 1800)], version="b")
    gateway("report", "--out", tmp_path / "report.html", "--timezone", "UTC")
    with opened(tmp_path / "report.html") as page:
        tiles = page.locator("#tiles strong").all_inner_texts()
        assert tiles == ["1.0%", "1", "0:00:36", "1:03:00", "1:00:00", "0:03:00", "2:00:00", "0:30:00"]
        assert "of 3:33:00 recorded, on 2 of 4 days" in page.inner_text("#tiles")
        assert page.locator("#days tbody th").all_inner_texts()[1] == "2024-05-07 to 2024-05-08"
        assert page.locator("#days tbody td:nth-child(2)").all_inner_texts() == ["1.0%", DASH, DASH]
        assert page.locator("#sensors table").first.locator("td").last.inner_text() == DASH
        assert page.locator("#hours tbody th").all_inner_texts() == ["08:00"]
        first_episode = page.locator("#episodes tbody tr").first.inner_text().split("\t")
        assert first_episode[:3] == ["2024-05-06 08:01:40", "36.0 s", "yes"]
        assert all(said in page.inner_text("main") for said in ("2 models", "sensitivity changed"))
        assert page.locator("#files bdi").inner_text() == HOSTILE
        lanes = page.locator("#timelines .lane").all_text_contents()
        assert {"Movement", "Score", "Detected freeze", "Cue sounded", "Not worn"} <= set(lanes)

        assert smallest_text_on_a_phone(page) >= 10
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        box = page.locator("#days thead th", has_text="% frozen").bounding_box()
        assert box["x"] + box["width"] < 360


@needs_chromium
def test_on_a_chart_of_one_day_no_text_covers_other_text(gateway, tmp_path):
    watch(gateway, "2024-05-06T08:00", 0.5, frozen=[(100, 136)])
    gateway("report", "--out", tmp_path / "report.html", "--timezone", "UTC")
    with opened(tmp_path / "report.html") as page:
        boxes = page.locator("#days svg text").evaluate_all(
            "all => all.map(e => e.getBoundingClientRect().toJSON())"
        )
    assert len(boxes) > 15
    for a, b in combinations(boxes, 2):
        assert (
            a["right"] <= b["left"]
            or b["right"] <= a["left"]
            or a["bottom"] <= b["top"]
            or b["bottom"] <= a["top"]
        )


@needs_chromium
def test_the_page_of_an_empty_store_claims_nothing(gateway, tmp_path):
    with gateway.open():
        gateway("report", "--out", tmp_path / "report.html")
    with opened(tmp_path / "report.html") as page:
        assert "Nothing was recorded" in page.inner_text("main")
        assert not page.locator("#tiles").count()

"""`glocal-edge report`, on diaries whose every figure is known, and in Chromium."""

import csv
import io
from datetime import UTC, datetime

import numpy as np
import pytest

from glocal_edge.store.decisions import Trace, add_trace
from glocal_edge.store.recordings import add_live_recording, set_clock
from tests.browser import HOSTILE, needs_chromium, opened
from tests.gateways import Gateway, unlabelled, wearer

HOUR_S = 3600


@pytest.fixture
def gateway(tmp_path):
    return Gateway(tmp_path / "state")


def watch(gateway, start, hours, frozen=(), still=(), broken=(), unscored=(), synchronised=True):
    """Store one run's decisions. The spans are in seconds from its start, which is in UTC."""
    time_s = np.arange(0, hours * HOUR_S, 0.5)

    def within(spans):
        return np.any([(time_s >= first) & (time_s < last) for first, last in [(0, 0), *spans]], axis=0)

    detected, working = within(frozen), ~within(broken)[:, None] & [True, False, False]
    score = np.where(within([*broken, *unscored]), np.nan, 4.0 * detected - 2)
    trace = Trace(time_s, score, detected, detected, working, np.where(within(still), 2.0, 150.0), score)
    with gateway.open() as db, db.transaction():
        recording = add_live_recording(db)
        start_utc = datetime.fromisoformat(start).replace(tzinfo=UTC).timestamp()
        set_clock(db, recording, start_utc, synchronised=synchronised)
        for first in range(0, len(trace), 120):
            add_trace(db, recording, trace[first : first + 120])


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
    assert (day["episodes"], day["frozen_s"], day["percent_frozen"]) == (3, 72, 1)
    assert (day["median_episode_s"], day["longest_episode_s"]) == (30, 32)
    assert (day["ankle_working_s"], day["trunk_working_s"]) == (12_600, 0)


def test_a_day_that_was_never_monitored_has_empty_cells_and_not_zeros(gateway):
    watch(gateway, "2024-05-06T08:00", 1, broken=[(0, HOUR_S)])
    (row,) = csv.DictReader(io.StringIO(gateway("report", "--csv", "--timezone", "UTC").stdout))
    assert [row[name] for name in ("episodes", "percent_frozen", "labelled_episodes")] == ["", "", ""]
    assert float(row["not_working_s"]) == HOUR_S


def test_an_episode_across_midnight_counts_once_and_its_time_on_both_days(gateway):
    watch(gateway, "2024-05-06T23:00", 2, frozen=[(HOUR_S - 10, HOUR_S + 20)])
    figures = [(day["date"], day["episodes"], day["frozen_s"]) for day in days(gateway)]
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


def test_the_table_agrees_with_the_episode_log_of_a_real_run_and_keeps_labels_apart(gateway):
    learnt = gateway.learn(wearer(1, 6))
    gateway.run_through(unlabelled(wearer(2, 4)))
    *live, file = days(gateway)
    episodes = gateway.json("episodes")
    assert sum(day["episodes"] or 0 for day in live) == len(episodes) > 0
    assert sum(day["frozen_s"] or 0 for day in live) == pytest.approx(
        sum(row["duration_s"] for row in episodes)
    )
    assert (file["recording"], file["date"], file["episodes"]) == ("visit", None, None)
    assert file["labelled_frozen_s"] == pytest.approx(learnt["frozen_s"], abs=0.01)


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
def test_the_page_shows_the_figures_and_a_hostile_name_as_text(gateway, tmp_path):
    gateway.learn(wearer(1, 3), name=HOSTILE)
    watch(gateway, "2024-05-06T08:00", 3, frozen=[(100, 136)], still=[(3600, 10_800)])
    gateway("report", "--out", tmp_path / "report.html", "--timezone", "UTC")
    with opened(tmp_path / "report.html") as page:
        assert page.locator("#tiles strong").all_inner_texts() == ["60.0 min", "1", "1.0%", "2.0 h"]
        assert page.locator("#hours tbody th").all_inner_texts() == ["08:00"]
        assert page.locator("#files bdi").inner_text() == HOSTILE
        lanes = page.locator("#timelines svg text").all_text_contents()
        assert {"Movement", "Score", "Detected freeze", "Cue sounded", "Not worn"} <= set(lanes)


@needs_chromium
def test_the_page_of_an_empty_store_claims_nothing(gateway, tmp_path):
    with gateway.open():
        gateway("report", "--out", tmp_path / "report.html")
    with opened(tmp_path / "report.html") as page:
        assert "Nothing was recorded" in page.inner_text("main")
        assert not page.locator("#tiles").count()

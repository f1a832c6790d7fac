"""The report of `evaluate`, in Chromium. The demo's is opened in test_demo.py."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.metrics import roc_auc_score

from glocal.reports.timeline import elapsed
from glocal_sim.cli import main
from glocal_sim.reports.plots import roc
from glocal_sim.synthetic import synthetic_wearer, write_recording
from tests.browser import HOSTILE, needs_chromium, opened
from tests.phones import smallest_text_on_a_phone


@needs_chromium
def test_the_page_shows_what_the_summary_holds_and_a_hostile_name_as_text(tmp_path):
    patients = [HOSTILE, "P2", "P3"]
    for folder in ("study", "home"):
        (tmp_path / folder).mkdir()
    write_recording(tmp_path / "home/H_synthetic.csv", synthetic_wearer(7, 1))
    for seed, patient in enumerate(patients):
        write_recording(tmp_path / "study" / f"{patient}_synthetic.csv", synthetic_wearer(seed, 4))
    arguments = ["evaluate", str(tmp_path / "study"), "--out", str(tmp_path / "out"), "--jobs", "1"]
    arguments += ["--draws", "2", "--sensitivity", "-5", "--everyday", str(tmp_path / "home")]
    assert CliRunner().invoke(main, arguments, catch_exceptions=False).exit_code == 0
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    default = summary["results"][0]
    assert all(0 < default["uplink_bytes"][name] < summary["raw_bytes"][name] / 10 for name in patients)

    with opened(tmp_path / "out/report.html") as page:
        assert "Synthetic data" in page.inner_text("main")
        assert page.locator("#tiles strong").last.inner_text() == f"{default['pooled']['auc']:.3f}"
        methods = page.locator(".comparison").first.locator("tbody th").all_inner_texts()
        assert methods == ["default", "central", "freeze-index", "paper"]
        assert {"ROC", "Caught against false cues"} <= set(page.locator("svg text").all_text_contents())
        assert page.locator("#timelines bdi").all_inner_texts() == [
            f"{name}_synthetic.csv" for name in patients
        ]
        assert page.locator("#bytes .wide svg").is_visible()
        assert page.locator("table").count() == page.locator(".titled h3").count()
        assert page.locator(".details .marked th").first.inner_text() == "-5 (in use)"
        assert (
            page.locator("#everyday td").first.inner_text()
            == f"{summary['everyday'][0]['pooled']['cues_per_hour']:.1f}"
        )
        assert (
            page.locator(".agreement td")
            .first.inner_text()
            .startswith(f"{default['agreement']['figures']['icc_percent_frozen']:.2f} (")
        )

        with (tmp_path / "out/mistakes.csv").open() as file:
            mistakes = list(csv.DictReader(file))
        listed = [row.split("\t")[:3] for row in page.locator("#mistakes tbody tr").all_inner_texts()]
        assert listed == [
            [Path(one["file"]).name, one["mistake"], elapsed(float(one["start_s"]))] for one in mistakes
        ]
        assert "Missed" in page.locator(".lane").all_inner_texts()
        assert smallest_text_on_a_phone(page) >= 10


@pytest.mark.parametrize("seed", range(3))
def test_the_thinned_roc_curve_keeps_the_area_under_it(seed):
    random = np.random.default_rng(seed)
    frozen = random.random(20_000) < 0.1
    score = np.where(random.random(len(frozen)) < 0.2, np.nan, random.normal(frozen * 2.0))
    free, hit = roc(frozen, score)
    assert len(free) < 500
    assert np.trapezoid(hit, free) == pytest.approx(
        roc_auc_score(frozen, np.nan_to_num(score, nan=-99)), abs=1e-3
    )

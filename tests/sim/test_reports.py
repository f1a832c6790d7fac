"""The report of `evaluate`, in Chromium. The demo's is opened in test_demo.py."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.metrics import roc_auc_score

from glocal_sim.cli import main
from glocal_sim.reports.plots import roc
from glocal_sim.synthetic import synthetic_wearer, write_recording
from tests.browser import HOSTILE, needs_chromium, opened


@needs_chromium
def test_the_page_shows_what_the_summary_holds_and_a_hostile_name_as_text(tmp_path):
    patients = [HOSTILE, "P2", "P3"]
    for seed, patient in enumerate(patients):
        write_recording(tmp_path / f"{patient}_synthetic.csv", synthetic_wearer(seed, 4))
    arguments = ["evaluate", str(tmp_path), "--out", str(tmp_path / "out"), "--jobs", "1"]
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
        assert page.locator("#timelines bdi").all_inner_texts() == patients
        assert page.locator("#bytes svg").is_visible()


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

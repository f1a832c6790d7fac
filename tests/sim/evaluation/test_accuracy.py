"""Gates just under the figures in docs/figures, for real patients who are new to the model."""

import json

import pytest
from click.testing import CliRunner

from glocal_sim.cli import main

AT_LEAST = {
    "daphnet": {
        "auc": 0.92,
        "auc_per_patient": 0.935,
        "caught": 0.83,
        "f1_by_sample": 0.655,
        "icc_percent_frozen": 0.52,
        "icc_episodes": 0.96,
    },
    "ribeiro": {
        "auc": 0.925,
        "auc_per_patient": 0.70,
        "caught": 0.48,
        "f1_by_sample": 0.735,
        "icc_percent_frozen": 0.79,
        "icc_episodes": 0.52,
    },
}
AT_MOST = {
    "daphnet": {"false_per_hour": 10, "needless_cue": 0.1, "delay_s": 1.5},
    "ribeiro": {"false_per_hour": 20, "needless_cue": 0.1, "delay_s": 2},
}


@pytest.mark.parametrize("cohort", AT_LEAST)
def test_the_cue_and_the_offline_episodes_keep_their_accuracy(data_dir, cohort):
    arguments = ["evaluate", data_dir / cohort, "--everyday", data_dir / "ribeiro-standing"]
    arguments += ["--protocol", "new", "--draws", 2, "--jobs", 1, "--json"]
    summary = json.loads(CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False).stdout)
    (result,), (standing,) = summary["results"], summary["everyday"]
    figures = result["pooled"] | result["agreement"]["figures"]
    assert {name: figures[name] for name, least in AT_LEAST[cohort].items() if figures[name] < least} == {}
    assert {name: figures[name] for name, most in AT_MOST[cohort].items() if figures[name] > most} == {}
    assert abs(figures["bias_percent_frozen"]) < 2
    assert max(standing["pooled"]["time_cued"], standing["pooled"]["time_in_episodes"]) < 0.01

"""Every example runs, as its reader would run it."""

import subprocess
import sys
from pathlib import Path

import pytest

from examples import onnx_alone
from glocal_sim.processes import find_mosquitto
from tests.brokers import NO_MOSQUITTO

SAYS = {
    "custom_cue": ["cue on", "cue off"],
    "detections_from_a_dataframe": ["Glocal model", "start_s", "detections.png"],
    "estimator_on_a_table": ["GLocalLSSVC: AUC 0.9", "As ONNX"],
    "estimator_on_dask": ["local fits kept", "AUC 0.9"],
    "onnx_alone": ["cue on", "cue off"],
    "secure_fleet": ["Revoked P02", "P02      revoked"],
    "study_on_csv_files": ["condition"],
}
LOGS = {
    "secure_fleet": ["(global)", "without accepting P02"],
    "study_on_csv_files": ["Found 4 patients in 8 recordings", "Wrote wearer.html"],
}


@pytest.mark.parametrize(
    "example", sorted(Path(onnx_alone.__file__).parent.glob("*.py")), ids=lambda path: path.stem
)
def test_it_runs_and_says_what_it_should(example, tmp_path):
    if example.stem == "secure_fleet" and not find_mosquitto():
        pytest.skip(NO_MOSQUITTO)
    done = subprocess.run([sys.executable, example], capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert [words for words in SAYS[example.stem] if words not in done.stdout] == []
    assert [words for words in LOGS.get(example.stem, []) if words not in done.stderr] == []

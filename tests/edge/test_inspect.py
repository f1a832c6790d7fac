import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from glocal.signals.samples import FREEZE, NO_FREEZE, UNKNOWN
from glocal_edge.cli import main
from glocal_sim.synthetic import synthetic_wearer, write_recording
from tests.exports import plain, save


def inspect(*arguments):
    return CliRunner().invoke(main, ["inspect", *map(str, arguments)])


def test_gaps_labels_and_a_dead_sensor_are_counted_across_blocks(tmp_path):
    samples = synthetic_wearer(1, 2, ["ankle", "trunk"])
    samples.accel_g[:, 1] = 0
    label = np.repeat(np.int8([FREEZE, NO_FREEZE, FREEZE, UNKNOWN]), 30 * 64)
    time_s = samples.time_s + 100 + 8 * (samples.time_s >= 45)
    write_recording(tmp_path / "P3_a.csv", replace(samples, time_s=time_s, label=label))
    found = json.loads(inspect(tmp_path / "P3_a.csv", "--json").stdout)
    expected = {"rate_hz": 64, "duration_s": 128, "unit": "g", "sensors": ["ankle", "trunk"], "start_s": 100}
    expected |= {"patient": "P3", "gaps": 1, "labelled_s": 90, "frozen_s": 60, "episodes": 2, "problems": []}
    assert {name: found[name] for name in expected} == expected
    assert [found["signals"][name]["unchanging_share"] for name in found["sensors"]] == [0, 1]


def test_unusable_recording_is_described_with_the_reason_and_needs_no_sensor(tmp_path):
    result = inspect(save(tmp_path / "a.csv", "t,x,y,z", plain, rate_hz=25))
    assert result.exit_code == 0
    assert "25 Hz is too slow" in result.stdout
    assert "Pass --sensor ankle" in result.stdout


def test_name_cannot_drive_the_terminal(tmp_path):
    result = CliRunner().invoke(
        main, ["inspect", str(save(tmp_path / "\x1b[2J.csv", "t,x,y,z", plain))], color=True
    )
    assert result.exit_code == 0
    assert "\x1b" not in result.stdout


@pytest.mark.parametrize(
    "flags", [["--rate", "nan"], ["--rate", "0"], ["--unit", "mph"], ["--columns", "2,2,9"]]
)
def test_bad_option_gives_one_line(tmp_path, flags):
    result = inspect(save(tmp_path / "a.csv", "t,x,y,z", plain), *flags)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (3, "", 1)
    assert flags[1] in result.stderr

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


def with_rows(path, kept, rate_hz=100):
    lines = save(path, "t,trunk_x,trunk_y,trunk_z", plain, rate_hz).read_text().splitlines(keepends=True)
    path.write_text(lines[0] + "".join(np.array(lines[1:])[kept]))
    return path


def test_lost_samples_are_reported_though_none_makes_a_gap(tmp_path):
    kept = np.random.default_rng(0).random(4000) > 0.14
    path = with_rows(tmp_path / "a.csv", kept)
    found = json.loads(inspect(path, "--json").stdout)
    assert (found["rate_hz"], found["gaps"], found["rate_changes"]) == (100, 0, [])
    assert found["lost_samples"] == np.count_nonzero(~kept)
    assert f"({found['lost_share']:.1%}) are lost" in inspect(path).stdout


@pytest.mark.parametrize(("steps", "rates_hz"), [((2, 4), (100, 50)), ((4, 1), (50, 200))])
def test_rate_that_changes_part_way_is_reported(tmp_path, steps, rates_hz):
    path = with_rows(tmp_path / "a.csv", np.r_[: 4100 : steps[0], 4100 : 8000 : steps[1]], rate_hz=200)
    found = json.loads(inspect(path, "--json").stdout)
    assert (found["rate_hz"], found["lost_samples"]) == (rates_hz[0], 0)
    assert found["rate_changes"] == [{"time_s": pytest.approx(20.5, abs=2), "rate_hz": rates_hz[1]}]
    assert f"{rates_hz[0]} Hz, {rates_hz[1]} Hz from about" in inspect(path).stdout


def test_label_file_is_counted_against_the_recording(tmp_path):
    (tmp_path / "labels.csv").write_text("start_s,end_s,label\n0,30,reviewed\n2,5,freeze\n20,21,freeze\n")
    result = inspect(with_rows(tmp_path / "a.csv", slice(None)), "--labels", tmp_path / "labels.csv")
    assert "30.0 s; frozen 4.0 s; episodes 2" in result.stdout


def test_message_names_the_flag_and_not_the_keyword(tmp_path):
    result = inspect(save(tmp_path / "a.csv", "x,y,z", lambda t, x, y, z: f"{x},{y},{z}"))
    assert "Pass --rate." in result.stderr

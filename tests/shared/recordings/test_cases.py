"""Files with the layouts that real tools write, and the right reading of each, from `cases/cases.toml`."""

import json
import os
import shlex
import tomllib
from pathlib import Path

import pytest
from click.testing import CliRunner

from glocal.errors import InputError
from glocal_edge.cli import main

FOLDER = Path(os.environ.get("GLOCAL_TEST_DATA", "data")).resolve().parent / "cases"
LISTING = FOLDER / "cases.toml"
CASES = tomllib.loads(LISTING.read_text())["case"] if LISTING.is_file() else [None]


@pytest.mark.skipif(CASES == [None], reason="set GLOCAL_TEST_DATA to a folder that has cases/ beside it")
@pytest.mark.parametrize("case", CASES, ids=lambda case: case and case["command"][:60])
def test_case_is_read_rightly_or_refused_as_it_must_be(case, tmp_path, monkeypatch):
    monkeypatch.chdir(FOLDER)
    arguments = [*shlex.split(case["command"]), "--json"]
    result = CliRunner().invoke(
        main, arguments + ["--state", str(tmp_path / "s")] * (arguments[0] == "learn")
    )
    assert result.exit_code in (0, InputError.exit_code), result.output or result.exception
    found = json.loads(result.stdout) if result.exit_code == 0 else {"problems": [result.stderr]}
    if case.get("refused"):
        assert found.get("problems"), case["why"]
    else:
        assert not found.get("problems")
        assert {key: found[key] for key in case["right"]} == pytest.approx(case["right"], rel=0.02)

"""What every command has in common."""

import shlex
import subprocess

import click
import pytest
from click.testing import CliRunner

from glocal import __version__
from glocal_edge.cli import main as edge
from glocal_hub.cli import main as hub
from glocal_sim.cli import main as sim
from glocal_sim.processes import glocal_command
from tests.gateways import saved, wearer

PROGRAMS = {program.name: program for program in (edge, hub, sim)}
COMMANDS = [(name, command) for name, program in PROGRAMS.items() for command in program.list_commands(None)]


def unknown_flags(line):
    """Those that the Glocal commands in a line of shell do not take."""
    unknown, known = [], None
    words = shlex.split(line, comments=True)
    for before, word, following in zip(["", *words], words, [*words[1:], ""], strict=False):
        if not before.startswith("-") and (program := PROGRAMS.get(word.rpartition("/")[2])):
            command = program.get_command(None, following) or program
            known = {flag for option in command.get_params(click.Context(command)) for flag in option.opts}
            unknown += [following] if command is program and following.isalpha() else []
        elif word in ("|", "&", "&&", ">"):
            known = None
        elif known and word.startswith("--") and word not in known:
            unknown.append(word)
    return unknown


@pytest.mark.parametrize(("program", "command"), COMMANDS)
def test_it_has_a_version_and_help_whose_example_uses_real_flags(program, command):
    assert __version__ in CliRunner().invoke(PROGRAMS[program], [command, "--version"]).stdout
    text = CliRunner().invoke(PROGRAMS[program], [command, "--help"]).stdout
    example = text.partition("Example:")[2].partition("Options:")[0]
    assert f"{program} {command}" in example
    assert unknown_flags(example.replace("\\\n", " ")) == []


def test_the_check_of_flags_finds_a_wrong_one():
    assert unknown_flags("glocal-sim replay x --sped 2 | glocal-edge rn | ls --all") == ["--sped", "rn"]


@pytest.mark.parametrize(("program", "command"), [("edge", "detect"), ("sim", "replay")])
def test_a_closed_pipe_ends_it_quietly(program, command, tmp_path):
    walk = saved(tmp_path / "walk.csv", wearer(1, 60, ("ankle",)))
    words = glocal_command(program, command, walk, *(["--speed", 0] if command == "replay" else []))
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline()
        process.stdout.close()
        said = process.stderr.read().decode()
    assert "pipe" not in said.lower()
    assert "Traceback" not in said
    assert "%|" not in said  # no progress bar

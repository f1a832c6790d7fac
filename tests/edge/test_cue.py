import json
import math
import os
import signal
import subprocess
import sys
import threading
from contextlib import closing
from datetime import date, timedelta

import psutil
import pytest
from gpiozero import Device
from gpiozero.pins.mock import MockFactory

from glocal.errors import InputError, LinkError
from glocal_edge.outputs import CueSettings, SyncSettings, open_cue, open_sync_button
from glocal_edge.outputs.command import GRACE_S, LEASE_S
from glocal_edge.outputs.json_lines import MAX_BACKLOG, JsonLines
from glocal_edge.outputs.switch import Switch
from glocal_sim.processes import running, wait_until
from tests.liveness import is_alive

STUBBORN = """
import os, pathlib, signal, sys, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
if os.fork():
    pathlib.Path(sys.argv[1]).write_text(str(os.getpid()))
time.sleep(600)
"""


@pytest.fixture
def pin(monkeypatch):
    factory = MockFactory()
    monkeypatch.setattr(Device, "pin_factory", factory)
    yield factory.pin
    factory.reset()


def printed(capfd):
    return [json.loads(line) for line in capfd.readouterr().out.splitlines()]


def started_family(pid_file):
    pid = wait_until(lambda: pid_file.exists() and pid_file.read_text(), "the command to start")
    return [psutil.Process(int(pid)), *psutil.Process(int(pid)).children()]


def test_the_last_line_turns_the_cue_off(capfd):
    with open_cue(CueSettings()) as cue:
        cue.update(0.5, math.nan, False)
        cue.update(1.0, 0.75, True)
    assert printed(capfd) == [
        {"version": 1, "time_s": 0.5, "score": None, "detected": False, "cue": False},
        {"version": 1, "time_s": 1.0, "score": 0.75, "detected": True, "cue": True},
        {"version": 1, "time_s": 1.0, "score": None, "detected": False, "cue": False},
    ]


def test_a_cue_past_its_maximum_stays_silent_until_the_next_freeze():
    detected = [True] * 6 + [False, True]
    with open_cue(CueSettings(json=False, max_s=2)) as cue:
        sounds = [cue.update(step / 2, 1.0, on) for step, on in enumerate(detected)]
    assert sounds == [True] * 4 + [False] * 3 + [True]


@pytest.mark.parametrize(("days", "sounds"), [(2, False), (0, True)])
def test_the_baseline_period_detects_in_silence(capfd, days, sounds):
    with open_cue(CueSettings(baseline_until=date.today() + timedelta(days))) as cue:
        assert cue.update(0, 1.0, True) == sounds
    assert printed(capfd)[0] == {"version": 1, "time_s": 0, "score": 1, "detected": True, "cue": sounds}


def test_the_mute_button_silences_for_a_while(pin, monkeypatch):
    with open_cue(CueSettings(json=False, mute_pin=5, mute_s=300)) as cue:
        assert cue.update(0, 1.0, True)
        monkeypatch.setattr("time.monotonic", lambda: 1000.0)
        pin(5).drive_low()
        assert not cue.update(0.5, 1.0, True)
        monkeypatch.setattr("time.monotonic", lambda: 1301.0)
        assert cue.update(1, 1.0, True)


def test_the_metronome_beats_and_is_low_after_a_crash(pin):
    def crash_while_cueing():
        with open_cue(CueSettings(json=False, metronome_pin=18, beats_per_minute=240)) as cue:
            wait_until(lambda: cue.update(0, 1.0, True) and beats() >= 3 and pin(18).state, "three beats")
            raise RuntimeError

    def beats():
        return sum(change.state for change in pin(18).states)

    with pytest.raises(RuntimeError):
        crash_while_cueing()
    assert not pin(18).states[-1].state


def test_one_pin_for_two_jobs_is_refused(pin):
    with pytest.raises(LinkError, match="GPIO 5"), open_cue(CueSettings(metronome_pin=5, mute_pin=5)):
        pass


def test_a_sync_press_leaves_one_mark_and_one_flash(pin, monkeypatch):
    with open_sync_button(SyncSettings(button_pin=6, led_pin=13)) as button:
        with monkeypatch.context() as stopped:
            stopped.setattr("time.monotonic", lambda: 1000.0)
            for _ in range(2):
                pin(6).drive_low()
                pin(6).drive_high()
        assert (button.presses(), button.presses()) == ([1000.0], [])
        wait_until(lambda: [change.state for change in pin(13).states] == [0, 1, 0], "the flash")


def test_a_commands_arguments_reach_it_untouched_by_any_shell(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = "a; touch b $(touch c) *"
    with open_cue(CueSettings(json=False, command=("touch", name))) as cue:
        wait_until(lambda: cue.update(0, 1.0, True) and any(tmp_path.iterdir()), "the command")
    assert list(tmp_path.iterdir()) == [tmp_path / name]


def test_a_command_that_is_not_there_is_refused_at_the_start():
    with (
        pytest.raises(InputError, match="each argument apart"),
        open_cue(CueSettings(command=("aplay a.wav",))),
    ):
        pass


def test_a_command_that_ignores_sigterm_ends_with_its_children(tmp_path):
    with open_cue(
        CueSettings(json=False, command=(sys.executable, "-c", STUBBORN, str(tmp_path / "pid")))
    ) as cue:
        cue.update(0, 1.0, True)
        family = started_family(tmp_path / "pid")
        cue.interrupt()
        assert len(family) == 2
        wait_until(lambda: not any(map(is_alive, family)), "the command to end")


CUEING = """
import sys, time
from glocal_edge.outputs import CueSettings, open_cue
with open_cue(CueSettings(json=False, command=tuple(sys.argv[1:]))) as cue:
    while cue.update(0, 1.0, True):
        time.sleep(0.1)
"""


def test_a_command_ends_when_the_gateway_is_killed(tmp_path):
    command = [sys.executable, "-c", STUBBORN, tmp_path / "pid"]
    with subprocess.Popen([sys.executable, "-c", CUEING, *command]) as gateway:
        family = started_family(tmp_path / "pid")
        gateway.kill()
    wait_until(lambda: not any(map(is_alive, family)), "the command to end")


def test_a_command_ends_while_the_gateway_is_stopped_and_starts_again_with_it(tmp_path):
    command = [sys.executable, "-c", STUBBORN, tmp_path / "pid"]
    with running([sys.executable, "-c", CUEING, *command], tmp_path / "log") as gateway:
        family = started_family(tmp_path / "pid")
        (tmp_path / "pid").unlink()
        gateway.send_signal(signal.SIGSTOP)
        wait_until(lambda: not any(map(is_alive, family)), "the command to end", timeout_s=20)
        gateway.send_signal(signal.SIGCONT)
        assert is_alive(started_family(tmp_path / "pid")[0])
    assert LEASE_S + GRACE_S < 3


def test_a_try_sounds_in_the_baseline_period_counts_for_nothing_and_ends_with_the_gateway(capfd):
    with open_cue(CueSettings(baseline_until=date.max)) as cue:
        cue.try_out()
        assert not cue.update(0, -1.0, False)
    assert [(line["detected"], line["cue"]) for line in printed(capfd)] == [(False, True), (False, False)]


class Troublesome:
    """An output whose start hangs until it is let go, and then fails."""

    def __init__(self):
        self.calls, self.let_go = [], threading.Event()

    def start(self):
        self.calls.append("start")
        self.let_go.wait()
        raise OSError("no speaker")

    def renew(self):
        pass

    def stop(self):
        self.calls.append("stop")


def test_a_hung_then_failing_output_blocks_nothing_and_plays_no_stale_cue(caplog):
    output = Troublesome()
    with closing(Switch(output)) as switch:
        wait_until(lambda: switch.set(True) or output.calls, "the first start")
        for on in [True, False] * 100:
            switch.set(on)
        output.let_go.set()
        wait_until(lambda: output.calls == ["start", "stop"], "the stop")
        wait_until(lambda: switch.set(True) or len(output.calls) == 3, "a second try")
    assert output.calls == ["start", "stop"] * 2
    assert "no speaker" in caplog.text


def test_an_output_goes_off_when_decisions_stop_coming(monkeypatch):
    monkeypatch.setattr("glocal_edge.outputs.switch.LEASE_S", 0.1)
    output = Troublesome()
    output.let_go.set()
    with closing(Switch(output)) as switch:
        switch.set(True)
        wait_until(lambda: output.calls == ["start", "stop"], "the lease to end")


def test_a_stalled_reader_blocks_nothing_and_gets_the_newest_lines():
    theirs, ours = os.pipe()
    count = 3 * MAX_BACKLOG
    with closing(JsonLines(ours)) as lines, os.fdopen(theirs, "rb") as reader:
        for step in range(count):
            lines.write(step, 0.0, False, False)
        times_s = [-1]
        while times_s[-1] < count - 1:
            times_s.append(json.loads(reader.readline())["time_s"])
    os.close(ours)
    assert times_s == sorted(times_s)
    assert MAX_BACKLOG <= len(times_s) < count


def test_a_reader_that_left_is_logged_once(caplog):
    theirs, ours = os.pipe()
    os.close(theirs)
    with closing(JsonLines(ours)) as lines:
        wait_until(lambda: lines.write(0, 0.0, False, False) or caplog.records, "the log")
        lines.write(1, 0.0, False, False)
    os.close(ours)
    assert len(caplog.records) == 1

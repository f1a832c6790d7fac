"""`run` and `doctor` on a Pi 5, with real gpiozero over a stand-in for the lgpio library."""

import json
import os
import subprocess
import sys

import pytest

LGPIO = """
import os, sys

LABELS = {11: "gpio-brcmstb@107d508500", 15: "pinctrl-rp1"}
OUTPUTS = set()

class error(Exception):
    pass

def gpiochip_open(chip):
    if chip not in LABELS or "DENIED" in os.environ:
        raise error("can not open gpiochip")
    return chip

def gpio_get_chip_info(handle):
    return [0, 54, f"gpiochip{handle}", LABELS[handle]]

def gpio_claim_output(handle, gpio, *_):
    OUTPUTS.add(gpio)
    print(f"output {gpio} on chip {handle}", file=sys.stderr)

def gpio_get_mode(handle, gpio):
    return 2 * (gpio in OUTPUTS)

def __getattr__(name):
    return 0 if name.isupper() else lambda *_, **__: 0
"""

PI_5 = """
import pathlib, sys
from gpiozero.pins.local import LocalPiFactory
from glocal_edge.cli import main
from glocal_edge.outputs import pins

LocalPiFactory._get_revision = lambda _: 0xD04170
pins.CHIPS = pathlib.Path.cwd()
sys.path.append(str(pins.CHIPS))
main()
"""


@pytest.fixture
def on_pi_5(tmp_path):
    (tmp_path / "lgpio.py").write_text(LGPIO)
    (tmp_path / "gateway.toml").write_text("state = 'state'\n[cue]\nmetronome_pin = 18\n")
    for chip in (11, 15):
        (tmp_path / f"gpiochip{chip}").touch()

    def edge(*arguments, **env):
        command = [sys.executable, "-c", PI_5, *arguments, "--config", "gateway.toml"]
        return subprocess.run(
            command, cwd=tmp_path, env=os.environ | env, input="", capture_output=True, text=True
        )

    return edge


def pins_check(done):
    return next(check for check in json.loads(done.stdout)["checks"] if check["name"] == "pins")


def test_the_header_is_found_by_its_label_and_doctor_sounds_nothing(on_pi_5):
    done = on_pi_5("run")
    assert done.returncode == 0, done.stderr
    assert "output 18 on chip 15" in done.stderr
    done = on_pi_5("doctor", "--json")
    assert pins_check(done)["detail"] == "metronome on GPIO 18."
    assert "output" not in done.stderr


def test_doctor_gives_lgpios_own_reason(on_pi_5):
    check = pins_check(on_pi_5("doctor", "--json", DENIED="1"))
    assert check["verdict"] == "failed"
    assert "can not open gpiochip" in check["detail"]

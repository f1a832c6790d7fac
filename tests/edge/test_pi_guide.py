"""What docs/raspberry-pi.md tells a reader to type has to work."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from glocal.wire.lines import decode
from glocal_edge.config import read_config

GUIDE = (Path(__file__).parents[2] / "docs/raspberry-pi.md").read_text(encoding="utf-8")

BOARD = """
#include <cmath>
#include <cstdint>
#include <cstdio>
enum { HEX };
unsigned long now_us = 4294000000;
unsigned long micros() { return now_us += 9615; }
struct {
  void begin(long) {}
  void print(const char *text) { printf("%s", text); }
  void print(char letter) { putchar(letter); }
  void println(uint32_t number, int) { printf("%X\\r\\n", number); }
} Serial;
struct {
  void begin() {}
  int accelerationAvailable() { return 1; }
  int readAcceleration(float &x, float &y, float &z) { x = -0.25; y = 1.003; z = 0; return 1; }
} IMU;
void setup(), loop();
int main() { setup(); for (int turn = 0; turn < 100; turn++) loop(); }
"""


def block(language):
    return re.search(f"```{language}\n(.*?)```", GUIDE, re.DOTALL)[1]


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
def test_the_sketch_sends_lines_that_the_gateway_reads(tmp_path):
    (tmp_path / "Arduino_LSM6DS3.h").write_text(BOARD)
    (tmp_path / "sketch.cpp").write_text(block("cpp"))
    subprocess.run(["g++", "-I.", "sketch.cpp", "-o", "sketch"], cwd=tmp_path, check=True)
    readings = decode(subprocess.check_output([tmp_path / "sketch"]))
    assert np.diff(readings.counter_us).tolist() == [9615] * 99
    np.testing.assert_allclose(readings.accel_g[-1], [[-0.25, 1.003, 0]])


def test_the_example_line_has_the_right_checksum():
    assert len(decode(GUIDE.encode())) == 1


def test_the_configuration_is_read(tmp_path):
    (tmp_path / "gateway.toml").write_text(block("toml"))
    assert read_config(tmp_path / "gateway.toml").cue.metronome_pin == 18

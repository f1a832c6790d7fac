"""The Arduino sketch: run on this machine against a stand-in board, and compiled for a real one."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from glocal.wire.lines import LineReader
from glocal_edge.inputs.bluetooth.uart import TRANSMIT, Uart
from glocal_edge.inputs.rate import measure_rate_hz

SKETCH = Path(__file__).parents[2] / "examples/arduino/glocal_sensor/glocal_sensor.ino"

# Its counter wraps in the first second. I2C fails through the second, and the chip comes back switched off.
BOARD = """
#include <cstdint>
#include <cstdio>
#include <cstring>
uint64_t now_us = 0;
uint32_t micros() { return now_us - 500000; }
void delay(int) {}
struct {
  void begin(long) {}
  void write(const uint8_t *data, int length) { fwrite(data, 1, length, stdout); }
} Serial;
struct {
  uint8_t registers[256] = {}, at = 0, written = 0;
  uint64_t ready_us = 0;
  bool failing() { return now_us / 1000000 == 1; }
  void begin() {}
  void beginTransmission(uint8_t) { written = 0; }
  void write(uint8_t value) { if (written++) registers[at] = value; else at = value; }
  int endTransmission(bool = true) { if (failing()) registers[0x10] = 0; return failing() ? 2 : 0; }
  int requestFrom(uint8_t chip, uint8_t count) {
    const int16_t counts[] = {-1025, 4111, -32768};
    memcpy(registers + 0x28, counts, 6);
    registers[0x1E] = registers[0x10] == 0x4C && now_us >= ready_us;
    if (at == 0x28) ready_us = now_us + 9600;
    return chip == 0x6A ? count : 0;
  }
  int read() { return registers[at++]; }
} Wire;
void setup(), loop();
int main() { for (setup(); now_us < 4000000; now_us += 100) loop(); }
"""

ARDUINO_BLE = """
enum { BLENotify };
struct BLECharacteristic {
  int size;
  BLECharacteristic(const char *uuid, uint8_t, int size) : size(size) { fputs(uuid, stderr); }
  bool subscribed() { return true; }
  void writeValue(const uint8_t *data, int length) { fwrite(data, 1, length < size ? length : size, stdout); }
};
struct BLEService {
  BLEService(const char *uuid) { fputs(uuid, stderr); }
  void addCharacteristic(BLECharacteristic &) {}
};
struct {
  int begin() { return 1; }
  void setLocalName(const char *) {}
  void setAdvertisedService(const BLEService &) {}
  void addService(BLEService &) {}
  void advertise() {}
  void poll() {}
} BLE;
"""


@pytest.mark.skipif(not shutil.which("g++"), reason="install g++")
@pytest.mark.parametrize("bluetooth", [0, 1])
def test_it_sends_samples_and_nothing_but_empty_fields_while_i2c_fails(tmp_path, bluetooth):
    (tmp_path / "Wire.h").write_text(BOARD)
    (tmp_path / "ArduinoBLE.h").write_text(ARDUINO_BLE)
    options = [
        "-I.",
        "-Wall",
        "-Werror",
        "-Wno-unused-variable",
        f"-DOVER_BLUETOOTH={bluetooth}",
        "-x",
        "c++",
    ]
    subprocess.run(["g++", *options, SKETCH, "-o", "sketch"], cwd=tmp_path, check=True)
    done, reader = subprocess.run([tmp_path / "sketch"], capture_output=True, check=True), LineReader()
    readings = reader.push(done.stdout)
    time_s, accel_g = (readings.counter_us + 500_000) % 2**32 / 1e6, readings.accel_g[:, 0]
    assert (readings.sensors, reader.garbled) == (("ankle",), 0)
    assert measure_rate_hz(np.diff(time_s)) == pytest.approx(104, abs=1)
    assert np.isnan(accel_g[(time_s >= 1) & (time_s < 2)]).all()
    np.testing.assert_allclose(accel_g[(time_s < 1) | (time_s > 3)] - [-0.25, 1.003, -7.995], 0, atol=1e-6)
    assert done.stderr.decode().lower() == (Uart.SERVICE + TRANSMIT) * bluetooth


@pytest.mark.skipif(
    not shutil.which("arduino-builder"),
    reason="install the Arduino toolchain (Debian: arduino-builder arduino-core-avr)",
)
def test_it_compiles_with_arduinos_own_core(tmp_path):
    """For an Uno over USB: Debian has neither the Nano 33 IoT's core nor ArduinoBLE."""
    folders = [
        "-hardware",
        "/usr/share/arduino/hardware",
        "-hardware",
        "/usr/share/arduino-builder",
        "-tools",
        "/usr/bin",
    ]
    # Debian 12's core uses DECIMAL_DIG, which its compiler does not define.
    flags = "build.extra_flags=-DOVER_BLUETOOTH=0 -DDECIMAL_DIG=__DECIMAL_DIG__"
    command = [
        "arduino-builder",
        *folders,
        "-fqbn",
        "arduino:avr:uno",
        "-prefs",
        flags,
        "-build-path",
        tmp_path,
    ]
    done = subprocess.run([*command, SKETCH], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "glocal_sensor.ino.hex").stat().st_size

import io
import time
from functools import partial

import numpy as np
import pytest

from glocal.errors import InputError, LinkError
from glocal.signals.samples import Samples
from glocal.wire.lines import COUNTER_WRAP_US, decode, encode
from glocal_sim.processes import free_port
from glocal_sim.synthetic import synthetic_wearer
from glocal_sim.wearable.cables import cable_to, pipe
from glocal_sim.wearable.firmware import OUTAGE_S, Faults, transmit
from glocal_sim.wearable.player import play

WALK = synthetic_wearer(1, 0.5)
CHUNKS = [WALK[:700], WALK[:0], WALK[700:]]


def sent(chunks=CHUNKS, speed=np.inf, **faults):
    stream = io.BytesIO()
    play(transmit(chunks, Faults(**faults)), partial(pipe, stream), speed)
    return stream.getvalue()


def steps_s(data):
    return np.diff(decode(data).counter_us) / 1e6


def test_with_no_fault_the_recording_is_sent_as_it_is():
    assert sent() == encode(WALK)


@pytest.mark.parametrize("fault", ["jitter_ms", "drop", "garble"])
def test_a_seed_fixes_each_random_fault(fault):
    assert sent(**{fault: 0.1}, seed=1) == sent(**{fault: 0.1}, seed=1) != sent(**{fault: 0.1}, seed=2)


@pytest.mark.parametrize("fault", ["drop", "garble"])
def test_the_asked_share_of_lines_is_spoilt(fault):
    assert len(decode(sent(**{fault: 0.2}))) / len(WALK) == pytest.approx(0.8, abs=0.04)


def test_jitter_and_drift_move_the_counter():
    assert np.ptp(steps_s(sent(jitter_ms=4))) == pytest.approx(0.008, abs=0.001)
    assert steps_s(sent(drift_ppm=10_000)).mean() == pytest.approx(1.01 / 64)


def test_a_reboot_restarts_the_counter_and_a_pulled_cable_does_not():
    assert steps_s(sent(reboot_at_s=(10,))).min() == -10 + 1 / 64
    assert steps_s(sent(unplug_at_s=(10,))).max() == OUTAGE_S + 1 / 64


def test_the_counter_wraps_when_asked():
    counter_us = decode(sent(wrap_at_s=10)).counter_us
    assert counter_us[639:641].tolist() == [COUNTER_WRAP_US - 15_625, 0]


def test_negative_times_and_steps_back_are_sent_on_a_rising_counter():
    early = Samples(WALK.time_s - 5, WALK.accel_g, WALK.label, sensors=WALK.sensors)
    steps = steps_s(sent([early, early]))
    assert len(steps) == 2 * len(WALK) - 1
    assert (steps.min(), steps.max()) == (1 / 64, OUTAGE_S)


def test_no_line_is_sent_before_it_is_due():
    started_s = time.monotonic()
    sent(speed=100)
    assert time.monotonic() - started_s >= WALK.time_s[-1] / 100


def test_a_serial_device_never_replaces_a_file(tmp_path):
    (tmp_path / "notes").write_text("kept")
    with pytest.raises(InputError, match="exists"):
        play([], cable_to(str(tmp_path / "notes")))
    assert (tmp_path / "notes").read_text() == "kept"


def test_a_gateway_that_is_not_listening_is_named(monkeypatch):
    monkeypatch.setattr("glocal_sim.wearable.cables.PATIENCE_S", 0.1)
    with pytest.raises(LinkError, match="glocal-edge run --input"):
        play([], cable_to(f"tcp://127.0.0.1:{free_port()}"))

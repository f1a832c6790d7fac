"""Named sensors, several sources, phones and wrong scales through a real `glocal-edge run --model`."""

import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pytest

from glocal.errors import InputError
from glocal.signals.samples import Samples
from glocal.wire.lines import LineReader, encode
from glocal_edge.inputs import InputSettings, open_input
from glocal_edge.inputs.ports import tcp_address
from glocal_edge.inputs.scale import ScaleCheck
from glocal_sim.processes import free_port, wait_until
from tests.live_runs import SECRET, WORN, Rig, assert_match, columns, connect, decisions_until, read, walk


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path)


def test_two_ankles_and_a_trunk_keep_detecting_when_one_ankle_dies(rig):
    samples = walk(40)
    samples.accel_g[samples.time_s > 10, 0] = np.nan
    live = columns(rig.gateway.run_through(samples, "--model", rig.model)[0])
    assert np.isfinite(live.score[7:]).all()
    assert_match(live, rig.detect(samples))


@pytest.mark.parametrize("kind", ["android", "iphone"])
def test_a_phone_whose_pushes_overtake_each_other_decides_as_detect_does(rig, kind):
    samples, url = walk(36, ("left_ankle",), 100), f"http://127.0.0.1:{free_port()}/{SECRET}"
    play = ["--as", kind, "--to", url, "--speed", 0, "--reorder", 0.2]
    with rig.serving(f"left_ankle={url}") as service, rig.replaying(samples, play):
        live = decisions_until(service, 36)
        shown = rig.gateway("status", "--json").stdout + service.log.read_text()
    assert_match(live, rig.detect(samples))
    assert SECRET not in shown
    assert abs(rig.gateway.status()["recordings"][0]["start_utc"] - time.time()) < 600


def test_three_sources_decide_as_detect_does_on_their_file(rig):
    samples, ports = walk(36), [free_port() for _ in WORN]
    inputs = [f"{sensor}=tcp://:{port}" for sensor, port in zip(WORN, ports, strict=True)]
    with rig.serving(*inputs) as service:
        cables = [socket.create_connection(("127.0.0.1", port)) for port in ports]
        for sensor, cable in zip(WORN, cables, strict=True):
            with cable:  # three boards with one sketch
                cable.sendall(encode(replace(samples.with_sensors((sensor,)), sensors=("ankle",))))
        live = decisions_until(service, 36)
    assert_match(live, rig.detect(samples))


def test_a_source_that_never_comes_or_ends_holds_up_nothing(rig):
    samples = walk(36, ("trunk",))
    with rig.serving("-", "left_ankle=tcp://:0") as service:
        service.send(samples)
        service.process.stdin.close()
        beat = service.wait(lambda beat: beat.input.lines, "its health")
    assert [(each.sensor, each.heard) for each in beat.input.by_sensor] == [
        ("trunk", True),
        ("left_ankle", False),
    ]
    assert_match(columns(service.decisions()), rig.detect(samples))


def test_at_real_time_the_input_wakes_about_once_a_decision_and_on_time(monkeypatch):
    samples, stop = walk(60), threading.Event()

    def send():
        started_s = time.monotonic()
        for row, line in enumerate(encode(samples).splitlines(keepends=True)):
            if not stop.wait(started_s + row / 64 - time.monotonic()):
                cable.sendall(line)

    def next_hop_took_one_read():
        due_s, before = parts[-1].time_s[-1] + 0.5, len(reads)
        parts.append(sensor.read(5, due_s))
        return len(reads) == before + 1 and parts[-1].time_s[-1] < due_s + 0.05

    reads, push = [], LineReader.push
    monkeypatch.setattr(LineReader, "push", lambda reader, data: reads.append(data) or push(reader, data))
    with (
        open_input(InputSettings("tcp://:0")) as sensor,
        connect(sensor) as cable,
        ThreadPoolExecutor() as pool,
    ):
        cable.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        pool.submit(send)
        try:
            parts = [read(sensor, 1)]
            wait_until(next_hop_took_one_read, "a whole hop at once", timeout_s=50)
        finally:
            stop.set()
    received = Samples.concatenate(parts)
    np.testing.assert_allclose(received.accel_g, samples.accel_g[: len(received)], atol=1e-6)


def test_a_name_picks_its_sensor_from_lines_with_several_or_says_what_they_hold():
    samples = walk(2)
    with open_input(InputSettings("trunk=tcp://:0")) as sensor, connect(sensor) as cable:
        cable.sendall(encode(samples))
        np.testing.assert_allclose(read(sensor, len(samples)).accel_g, samples.accel_g[:, 2:], atol=1e-6)
        cable.sendall(encode(replace(samples, time_s=samples.time_s + 2).with_sensors(WORN[:2])))
        assert np.isnan(read(sensor, len(samples)).accel_g[-1]).all()
        assert "sends left_ankle, right_ankle, and not trunk" in sensor.health().problem


def test_two_boards_that_give_one_name_are_not_mixed():
    samples = walk(2, ("ankle",))
    with open_input(InputSettings(("tcp://:0", "tcp://:0"))) as sensor, ExitStack() as stack:
        for name, scale in zip(sensor.health().source.split(", "), (1, 0), strict=True):
            cable = stack.enter_context(socket.create_connection(tcp_address(name)))
            cable.sendall(encode(replace(samples, accel_g=samples.accel_g * scale)))
        np.testing.assert_allclose(read(sensor, 128).accel_g[:128], samples.accel_g, atol=1e-6)
        wait_until(
            lambda: not sensor.read(0) and "--input SENSOR=" in (sensor.health().problem or ""), "the remedy"
        )


@pytest.mark.parametrize(
    ("sources", "cause"),
    [
        (("shin=-",), "'shin' is not a sensor"),
        (("ankle=-", "ankle=tcp://:0"), "named twice"),
        (("ankle=-", "trunk=-"), "same source"),
        ((), "from 1 to 8"),
    ],
)
def test_inputs_that_cannot_be_are_refused(sources, cause):
    with pytest.raises(InputError, match=cause), open_input(InputSettings(sources)):
        pass


def test_sensors_that_send_counts_are_named_and_not_scored(rig):
    counts = {"left_ankle": 256, "right_ankle": 4096, "left_thigh": 16_384, "trunk": 1000}
    samples = walk(36, tuple(counts))
    with rig.serving("-") as service:
        service.send(replace(samples, accel_g=samples.accel_g * np.divide([*counts.values()], 1000)[:, None]))
        beat = service.wait(lambda beat: beat.working, "a verdict")
        doctor = rig.gateway.json("doctor", status=1)["checks"][0]
        service.until(lambda: service.log.read_text().count("is not used") == 3, "the log")
    for each in beat.input.by_sensor[:3]:
        assert float(each.wrong_scale.split()[2]) == pytest.approx(counts[each.sensor] / 1000, rel=0.1)
        assert f"{each.sensor} is not used: {each.wrong_scale}" in doctor["detail"]
    assert (doctor["verdict"], beat.working) == ("failed", ("trunk",))
    assert_match(columns(service.decisions()), rig.detect(samples.with_sensors(("trunk",))))


def test_a_wrong_scale_is_caught_by_the_first_score_and_judged_afresh_after_a_gap():
    samples, check = walk(60, ("ankle",)), ScaleCheck()

    def sound_s(scale, start_s):
        scaled = replace(samples, time_s=samples.time_s + start_s, accel_g=samples.accel_g * scale)
        hops = (check.screen(scaled[at : at + 32]) for at in range(0, len(scaled), 32))
        return sum(np.isfinite(hop.accel_g).all() for hop in hops) / 2

    assert [sound_s(1, 0), sound_s(4.096, 70), sound_s(1, 140)] == [60, 3.5, 56.5]

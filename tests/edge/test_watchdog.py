import os
import socket

import pytest

from glocal_edge.watchdog import supervised


@pytest.mark.parametrize("abstract", [False, True])
def test_systemd_hears_ready_one_beat_a_second_and_stopping(tmp_path, monkeypatch, abstract):
    monkeypatch.chdir(tmp_path)
    name = f"glocal-test-{os.getpid()}"
    monkeypatch.setenv("NOTIFY_SOCKET", "@" * abstract + name)
    monkeypatch.setattr("time.monotonic", lambda: 10.0)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("\0" * abstract + name)
        with supervised() as beat:
            beat()
            beat()
        assert [systemd.recv(99) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"STOPPING=1"]


def test_a_supervisor_that_stops_reading_does_not_block_the_gateway(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NOTIFY_SOCKET", "notify")
    monkeypatch.setattr("glocal_edge.watchdog.BEAT_EVERY_S", 0)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("notify")
        with supervised() as beat:
            for _ in range(2000):
                beat()
        assert systemd.recv(99) == b"READY=1"

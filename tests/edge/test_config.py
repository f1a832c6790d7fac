"""The TOML file, and the flags over it."""

import pytest

from glocal.errors import InputError
from glocal_edge.config import read_config
from tests.gateways import Gateway, edge, wearer


def test_paths_are_relative_to_the_file_and_flags_win(tmp_path):
    Gateway(tmp_path / "mine").learn(wearer(3, 1))
    Gateway(tmp_path / "other").learn(wearer(3, 3))
    config = tmp_path / "gateway.toml"
    config.write_bytes("\ufeffstate = 'mine'\r\n".encode())
    assert "60 s, of which" in edge("status", "--config", config).stdout
    assert "3.0 min, of which" in edge("status", "--config", config, "--state", tmp_path / "other").stdout


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"sensitivty = 2", "Unknown key `sensitivty`"),
        (b"[cue]\nmax = 2", "Unknown key `max`"),
        (b"[cue]\nsensitivity = 2", "above the first"),
        (b"sensitivity = 6", "sensitivity"),
        (b"max_store_mb = nan", "max_store_mb"),
        (b"method = 'best'", "'best'"),
        (b"state = 3", "Expected a path"),
        (b'state = "C:\\temp\\new"', "single quotes"),
        (b"state = /var/lib", "line 1"),
        ("state = 'a'".encode("utf-16"), "UTF-8"),
        pytest.param(b"a = " + b"[" * 50_000, "not valid TOML", id="nested"),
        pytest.param(b"#" * 200_000, "100,000 bytes", id="huge"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, cause):
    (tmp_path / "gateway.toml").write_bytes(text)
    with pytest.raises(InputError, match=cause):
        read_config(tmp_path / "gateway.toml")


def test_a_broker_without_the_hubs_key_is_refused(tmp_path):
    gateway = Gateway(tmp_path / "state")
    _, log = gateway.run_through(wearer(3, 1)[:1], "--broker", "mqtt://127.0.0.1:1", status=3)
    assert "--hub-key" in log
    assert not gateway.state.exists()


def test_a_command_without_the_cap_does_not_shrink_the_store_to_the_default(tmp_path):
    gateway = Gateway(tmp_path / "state")
    (tmp_path / "gateway.toml").write_text("max_store_mb = 9000")
    gateway.learn(wearer(3, 1), "--config", tmp_path / "gateway.toml")
    gateway.learn(wearer(4, 1))
    assert gateway.status()["store"]["cap_bytes"] == 9_000_000_000

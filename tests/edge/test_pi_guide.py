"""What docs/raspberry-pi.md and docs/live-sensors.md tell a reader to type has to work."""

import re
from pathlib import Path

from glocal.wire.lines import decode
from glocal_edge.config import read_config

DOCS = Path(__file__).parents[2] / "docs"


def test_the_example_lines_have_the_right_checksums():
    assert len(decode((DOCS / "live-sensors.md").read_bytes())) == 2


def test_the_configuration_is_read(tmp_path):
    guide = (DOCS / "raspberry-pi.md").read_text(encoding="utf-8")
    (tmp_path / "gateway.toml").write_text(re.search("```toml\n(.*?)```", guide, re.DOTALL)[1])
    config = read_config(tmp_path / "gateway.toml")
    assert config.pins == {"metronome": 18, "mute button": 5, "sync button": 6, "sync LED": 13}
    assert [sensor for sensor, _ in config.input.named_sources()] == ["left_ankle", "right_ankle"]

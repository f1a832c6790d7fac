import pytest

from tests.protocol import offline_hub


@pytest.fixture
def hub(tmp_path):
    with offline_hub(tmp_path / "hub") as hub:
        yield hub

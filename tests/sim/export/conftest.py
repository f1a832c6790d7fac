import pytest

from glocal.models.runtime import load_onnx
from glocal_sim.export.setup import Setup
from glocal_sim.export.writing import export
from tests.gateways import global_model


@pytest.fixture(scope="session")
def ankle_setup():
    return Setup(load_onnx(global_model(1, 2)[1]), ("left_ankle",), sensitivity=2)


@pytest.fixture(scope="session")
def ankle_export(ankle_setup):
    """One sensor of a model for three places. Tracing takes seconds, so most tests share this."""
    return export(ankle_setup, "detector")

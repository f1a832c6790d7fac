"""The example follows docs/model.md, and shares no code with the detector."""

import numpy as np
import pytest

from examples import onnx_alone
from glocal.detection.detector import Detector
from glocal.features.stream import FeatureStream
from glocal.methods import METHODS
from glocal.models.export import export_onnx
from glocal_sim.synthetic import synthetic_wearer
from tests.wearers import fleet_model


@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
def test_onnxruntime_alone_decides_as_the_gateway_does(tmp_path, method):
    model = fleet_model(method)
    (tmp_path / "model.onnx").write_bytes(export_onnx(model))
    walk = synthetic_wearer(3, 4)
    walk.accel_g[5000:5100] = walk.accel_g[2000:2500, 1] = np.nan
    time_s = walk.time_s[8000:12000, None, None]
    walk.accel_g[8000:12000] = [0, 1, 0] + 0.1 * np.sin(2 * np.pi * 5 * time_s)  # tremor at rest
    windows, expected = FeatureStream(method).push(walk), Detector(method, model).push(walk)
    decided = onnx_alone.detect(tmp_path / "model.onnx", windows.features, windows.working)
    score, cue = zip(*decided, strict=True)
    np.testing.assert_allclose(score, expected.score, atol=5e-3)
    assert list(cue) == expected.cue.tolist()
    assert (expected.everyday & (expected.score > 0)).any() == (model.everyday is not None)

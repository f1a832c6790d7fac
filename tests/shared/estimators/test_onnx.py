import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from skl2onnx import to_onnx
from sklearn.datasets import make_classification
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from glocal.estimators import LSSVC, GLocalLSSVC

LABELS = [
    np.array([False, True]),
    np.array([-1.0, 7.0]),
    np.array([3, 5, 9]),
    np.array(["gå", "stå", "frys"]),
]


def table(rows, labels, dtype=np.float32):
    X, y = make_classification(rows, 6, n_informative=4, n_classes=len(labels), random_state=0)
    return (X * [1, 10, 100, 1, 1, 1] + 50).astype(dtype), labels[y]


def run(proto, X):
    onnx.checker.check_model(proto, full_check=True)
    return onnxruntime.InferenceSession(proto.SerializeToString()).run(None, {"X": X})


@pytest.mark.parametrize("estimator", [LSSVC, GLocalLSSVC])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("labels", LABELS, ids=lambda labels: labels.dtype.name)
def test_the_file_gives_the_estimators_labels_and_probabilities(estimator, kernel, labels):
    X, y = table(400, labels)
    model = estimator(kernel=kernel).fit(X[:150], y[:150])
    label, probabilities = run(to_onnx(model, X[:1], options={"zipmap": False}), X)
    assert label.tolist() == model.predict(X).tolist()
    np.testing.assert_allclose(probabilities, model.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("opset", [13, None])
@pytest.mark.parametrize("labels", LABELS[::3], ids=["two", "three"])
def test_a_pipeline_with_moved_centres_converts_with_default_options(opset, labels):
    X, y = table(6000, labels)
    model = make_pipeline(StandardScaler(), GLocalLSSVC()).fit(X[:4000], y[:4000])
    _, by_class = run(to_onnx(model, X[:1], target_opset=opset), X)
    probabilities = [[row[name] for name in model.classes_] for row in by_class]
    np.testing.assert_allclose(probabilities, model.predict_proba(X), atol=1e-3)


def test_raw_scores_of_doubles_are_the_decision_function():
    X, y = table(200, LABELS[0], np.float64)
    model = LSSVC().fit(X, y)
    _, scores = run(to_onnx(model, X[:1], options={"zipmap": False, "raw_scores": True}), X)
    np.testing.assert_allclose(scores[:, 1], model.decision_function(X), atol=1e-9)


def test_the_converters_wait_for_skl2onnx_and_then_work():
    script = """
import sys, numpy, glocal.estimators
assert "skl2onnx" not in sys.modules
import skl2onnx
X = numpy.eye(2)
skl2onnx.to_onnx(glocal.estimators.LSSVC().fit(X, [0, 1]), X)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

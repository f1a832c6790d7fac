"""skl2onnx's converter for both classifiers. The package imports this when skl2onnx is imported."""

from typing import Any

import numpy as np
from onnx import numpy_helper
from skl2onnx import update_registered_converter
from skl2onnx.common.data_types import guess_proto_type
from skl2onnx.common.shape_calculator import calculate_linear_classifier_output_shapes
from skl2onnx.common.utils_classifier import get_label_classes
from sklearn.utils.validation import check_is_fitted

from glocal.estimators.calibration import per_class
from glocal.estimators.exact import LSSVC
from glocal.estimators.layered import GLocalLSSVC
from glocal.models.onnx_graph import Graph

OPTIONS = {
    "zipmap": [True, False, "columns"],
    "nocl": [True, False],
    "output_class_labels": [False, True],
    "raw_scores": [True, False],
}


def _convert(scope: Any, operator: Any, container: Any) -> None:
    """Plain operators in float64 whatever the input, since large coefficients of opposite sign cancel."""
    model = operator.raw_operator
    check_is_fitted(model, "machine_")
    graph = Graph(container, scope.get_unique_operator_name("lssvm") + "_")
    label, probabilities = operator.outputs

    x = graph.astype(graph.input(operator.inputs[0].full_name), np.float64)
    machine = model.machine_
    x = (x - model.scaling_.offset) * model.scaling_.scale
    kernel = machine.kernel(x, machine.centres.astype(np.float64))
    scores = kernel @ per_class(machine.alpha) + per_class(np.asarray(machine.bias)[None])

    if container.get_options(model, {"raw_scores": False})["raw_scores"]:
        # skl2onnx's convention for two classes is (-score, score).
        result = scores * (2 if len(model.classes_) == 2 else 1)
    else:
        result = graph.node("Softmax", scores * model.slope_, axis=1)
    graph.node("Cast", result, output=probabilities.full_name, to=guess_proto_type(probabilities.type))

    classes = get_label_classes(scope, model)
    classes = classes.astype(object if isinstance(classes[0], str) else np.int64)
    names = graph.node("Constant", value=numpy_helper.from_array(classes))  # its initializers drop text
    graph.node("Gather", names, graph.node("ArgMax", scores, axis=1, keepdims=0), output=label.full_name)


for estimator in (LSSVC, GLocalLSSVC):
    update_registered_converter(
        estimator, estimator.__name__, calculate_linear_classifier_output_shapes, _convert, options=OPTIONS
    )

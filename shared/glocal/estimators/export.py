"""skl2onnx's converter for both classifiers. The package imports this when skl2onnx is imported."""

from functools import partial
from typing import Any

import numpy as np
from onnx import TensorProto, numpy_helper
from skl2onnx import update_registered_converter
from skl2onnx.common.data_types import guess_proto_type
from skl2onnx.common.shape_calculator import calculate_linear_classifier_output_shapes
from skl2onnx.common.utils_classifier import get_label_classes
from sklearn.utils.validation import check_is_fitted

from glocal.estimators.calibration import per_class
from glocal.estimators.exact import LSSVC
from glocal.estimators.layered import GLocalLSSVC
from glocal.lssvm.kernels import Machine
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
    node, double = graph.node, partial(graph.constant, dtype=np.float64)
    label, probabilities = operator.outputs

    x = node("Cast", operator.inputs[0].full_name, to=TensorProto.DOUBLE)
    x = node("Mul", node("Sub", x, double(model.scaling_.offset)), double(model.scaling_.scale))
    machine = model.machine_
    scores = node("MatMul", _kernel(graph, x, machine), double(per_class(machine.alpha)))
    scores = node("Add", scores, double(per_class(np.asarray(machine.bias)[None])))

    if container.get_options(model, {"raw_scores": False})["raw_scores"]:
        # skl2onnx's convention for two classes is (-score, score).
        result = node("Mul", scores, double(2 if len(model.classes_) == 2 else 1))
    else:
        result = node("Softmax", node("Mul", scores, double(model.slope_)), axis=1)
    node("Cast", result, output=probabilities.full_name, to=guess_proto_type(probabilities.type))

    classes = get_label_classes(scope, model)
    classes = classes.astype(object if isinstance(classes[0], str) else np.int64)
    names = node("Constant", value=numpy_helper.from_array(classes))  # skl2onnx's initializers drop text
    node("Gather", names, node("ArgMax", scores, axis=1, keepdims=0), output=label.full_name)


def _kernel(graph: Graph, x: str, machine: Machine) -> str:
    node, double = graph.node, partial(graph.constant, dtype=np.float64)
    kernel, centres = machine.kernel, machine.centres.astype(np.float64)
    products = node("MatMul", x, double(kernel.gamma * centres.T))
    if kernel.name == "linear":
        return products
    if kernel.name == "poly":
        return node("Pow", node("Add", products, double(kernel.coef0)), double(kernel.degree))
    # A product with a column sums the squares in every opset; ReduceSumSquare's arguments changed in 18.
    own = node("MatMul", node("Mul", x, x), double(np.full((centres.shape[1], 1), kernel.gamma)))
    norms = node("Add", own, double(kernel.gamma * np.square(centres).sum(axis=1)))
    return node("Exp", node("Sub", node("Add", products, products), norms))


for estimator in (LSSVC, GLocalLSSVC):
    update_registered_converter(
        estimator, estimator.__name__, calculate_linear_classifier_output_shapes, _convert, options=OPTIONS
    )

"""Writing a model as ONNX through skl2onnx. This needs the `hub` extra."""

from typing import Any, Final

import msgspec
import numpy as np
import onnx
from onnx import TensorProto
from skl2onnx import convert_sklearn, update_registered_converter
from skl2onnx.common.data_types import BooleanTensorType, FloatTensorType
from sklearn.base import BaseEstimator

from glocal.errors import GlocalError
from glocal.features.windows import Windows
from glocal.models.kernel import SENSOR_SETS, Model
from glocal.models.onnx_graph import Graph
from glocal.models.runtime import FORMAT_KEY, INFO_KEY, load_onnx
from glocal.models.scorer import MODEL_FORMAT
from glocal.signals.samples import SENSOR_BITS
from glocal.signals.sensors import V1_SENSORS

# This pair loads in every onnxruntime from 1.17 on; onnx's own defaults are newer than the runtimes.
IR_VERSION: Final = 8
OPSET: Final = 13
TOLERANCE: Final = 5e-3


class _Estimator(BaseEstimator):  # type: ignore[misc]
    """skl2onnx converts estimators only."""

    def __init__(self, model: Model) -> None:
        self.model = model


def export_onnx(model: Model) -> bytes:
    """The file, once it has passed onnx's checker and agreed with the NumPy model."""
    shape = [None, len(V1_SENSORS), model.method.features_per_sensor]
    inputs = [("features", FloatTensorType(shape)), ("working", BooleanTensorType(shape[:2]))]
    proto = convert_sklearn(_Estimator(model), "glocal", inputs, target_opset=OPSET)
    proto.ir_version = IR_VERSION
    for node in proto.graph.node:
        node.ClearField("name")
    metadata = {FORMAT_KEY: str(MODEL_FORMAT), INFO_KEY: msgspec.json.encode(model.info).decode()}
    onnx.helper.set_model_props(proto, metadata)
    onnx.checker.check_model(proto, full_check=True)
    data: bytes = proto.SerializeToString()

    probes = _probes(model)
    if not np.allclose(load_onnx(data).score(probes), model.score(probes), atol=TOLERANCE, equal_nan=True):
        raise GlocalError("The ONNX file does not give the model's scores. Upgrade skl2onnx and onnxruntime.")
    return data


def _probes(model: Model) -> Windows:
    """Windows at the heads' centres, with every set of working sensors."""
    shape = (len(V1_SENSORS), model.method.features_per_sensor)
    centres = np.zeros((max(len(head.machine.centres) for head in model.heads.members), *shape), np.float32)
    for head in model.heads.members:
        own = head.centres_as_features()[:, head.sensors]
        centres[: len(own), head.sensors] = own
    working = np.tile(SENSOR_SETS, (len(centres), 1))
    features = centres.repeat(len(SENSOR_SETS), axis=0) * working[..., None]
    return Windows(np.zeros(len(working)), features, working, np.zeros(len(working), np.int8))


def _convert(scope: Any, operator: Any, container: Any) -> None:
    """`Model.score` as plain operators. The runtime folds what depends on the centres alone as it loads."""
    model: Model = operator.raw_operator.model
    features, working = (variable.full_name for variable in operator.inputs)
    graph = Graph(container, "v")
    constant, node = graph.constant, graph.node

    def widened(value: Any) -> str:
        return node("Cast", constant(value, np.float16), to=TensorProto.FLOAT)

    columns = constant([1], np.int64)
    features = node("Where", node("Unsqueeze", working, constant([2], np.int64)), features, constant(0))
    scores = []
    for head in model.heads.members:
        x = node("Flatten", node("Gather", features, constant(head.sensors, np.int64), axis=1))
        x = node("Mul", node("Sub", x, widened(head.shift)), widened(head.scale))
        centres = widened(head.machine.centres.T)
        norms = node("Add", node("ReduceSumSquare", x, axes=[1]), node("ReduceSumSquare", centres, axes=[0]))
        distances = node("Sub", norms, node("MatMul", x, node("Add", centres, centres)))
        kernel = node("Exp", node("Mul", distances, constant(-head.machine.kernel.gamma)))
        scores.append(node("ReduceSum", node("Mul", kernel, constant(head.machine.alpha)), columns))

    sets = node("MatMul", node("Cast", working, to=TensorProto.INT64), constant(SENSOR_BITS, np.int64))
    mixed = node("Mul", node("Concat", *scores, axis=1), node("Gather", constant(model.heads.mix), sets))
    bias = model.heads.mix @ [head.machine.bias for head in model.heads.members] - model.thresholds
    terms = [node("ReduceSum", mixed, columns, keepdims=0), node("Gather", constant(bias), sets)]
    node("Add", *terms, output=operator.outputs[0].full_name)


def _parse(scope: Any, model: _Estimator, inputs: list[Any], custom_parsers: Any = None) -> Any:
    operator = scope.declare_local_operator("GlocalModel", model)
    operator.inputs = inputs
    operator.outputs.append(scope.declare_local_variable("score", FloatTensorType([None])))
    return operator.outputs


update_registered_converter(_Estimator, "GlocalModel", lambda operator: None, _convert, parser=_parse)

"""Writing a model as ONNX through skl2onnx. This needs the `hub` extra."""

from itertools import count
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
from glocal.models.kernel import SENSOR_BITS, SENSOR_SETS, Heads, Model
from glocal.models.runtime import FORMAT_KEY, INFO_KEY, load_onnx
from glocal.models.scorer import MODEL_FORMAT
from glocal.samples import SENSORS

# This pair loads in every onnxruntime from 1.17 on; onnx's own defaults are newer than the runtimes.
IR_VERSION: Final = 8
OPSET: Final = 13
TOLERANCE: Final = 5e-3


class _Estimator(BaseEstimator):  # type: ignore[misc]
    """skl2onnx converts estimators only."""

    def __init__(self, heads: Heads) -> None:
        self.heads = heads


def export_onnx(model: Model) -> bytes:
    """The file, once it has passed onnx's checker and agreed with the NumPy model."""
    shape = [None, len(SENSORS), model.method.features_per_sensor]
    inputs = [("features", FloatTensorType(shape)), ("working", BooleanTensorType(shape[:2]))]
    proto = convert_sklearn(_Estimator(model.heads), "glocal", inputs, target_opset=OPSET)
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
    """A window at every centre, with every set of working sensors."""
    heads = model.heads
    centres = np.zeros((len(heads.centres), len(SENSORS), model.method.features_per_sensor), np.float32)
    centres[:, heads.sensors] = heads.centres / heads.scale + heads.shift
    working = np.tile(SENSOR_SETS, (len(centres), 1))
    features = centres.repeat(len(SENSOR_SETS), axis=0) * working[..., None]
    return Windows(np.zeros(len(working)), features, working, np.zeros(len(working), np.int8))


def _convert(scope: Any, operator: Any, container: Any) -> None:
    """`Heads.score` as plain operators. The runtime folds what depends on the centres alone as it loads."""
    heads: Heads = operator.raw_operator.heads
    features, working = (variable.full_name for variable in operator.inputs)
    names = (f"v{number}" for number in count())

    def constant(value: Any, dtype: type = np.float32, name: str = "") -> str:
        name = name or next(names)
        tensor = onnx.numpy_helper.from_array(np.asarray(value, dtype), name)
        container.add_initializer(name, tensor.data_type, list(tensor.dims), tensor)
        return name

    def node(kind: str, *inputs: str, **attributes: Any) -> str:
        name = next(names)
        container.add_node(kind, list(inputs), [name], op_version=OPSET, name=f"n{name}", **attributes)
        return name

    def widened(value: Any, dtype: type, name: str) -> str:
        return node("Cast", constant(value, dtype, name), to=TensorProto.FLOAT)

    first, last = constant([0], np.int64), constant([2], np.int64)
    x = node("Where", node("Unsqueeze", working, last), features, constant(0))
    x = node("Gather", x, constant(heads.sensors, np.int64, "sensors"), axis=1)
    x = node("Sub", x, widened(heads.shift, np.float16, "shift"))
    x = node("Transpose", node("Mul", x, widened(heads.scale, np.float16, "scale")), perm=[1, 0, 2])
    centres = widened(heads.centres.transpose(1, 2, 0), np.int8, "centres")
    norms = node("Add", node("ReduceSumSquare", x, axes=[2]), node("ReduceSumSquare", centres, axes=[1]))
    distances = node("Sub", norms, node("MatMul", x, node("Add", centres, centres)))

    flat = node("Flatten", distances, axis=1)
    kernel = node("Exp", node("MatMul", constant(-heads.gamma.T, name="minus_gamma"), flat))
    kernel = node("Reshape", kernel, constant([0, -1, len(heads.centres)], np.int64))
    by_head = node("Mul", kernel, constant(heads.alpha.T[:, None], name="alpha"))
    by_head = node("ReduceSum", by_head, last, keepdims=0)

    bits = node("Cast", working, to=TensorProto.INT64)
    sets = node("MatMul", bits, constant(SENSOR_BITS, np.int64))
    mixed = node("Mul", by_head, node("Gather", constant(heads.mix.T, name="mix"), sets, axis=1))
    bias = node("Gather", constant(heads.bias, name="bias"), sets)
    total = node("ReduceSum", mixed, first, keepdims=0)
    container.add_node("Add", [total, bias], [operator.outputs[0].full_name], op_version=OPSET)


def _parse(scope: Any, model: _Estimator, inputs: list[Any], custom_parsers: Any = None) -> Any:
    operator = scope.declare_local_operator("GlocalHeads", model)
    operator.inputs = inputs
    operator.outputs.append(scope.declare_local_variable("score", FloatTensorType([None])))
    return operator.outputs


update_registered_converter(_Estimator, "GlocalHeads", lambda operator: None, _convert, parser=_parse)

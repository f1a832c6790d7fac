"""Writing a model as ONNX through skl2onnx. This needs the `hub` extra."""

from typing import Any, Final

import msgspec
import numpy as np
import onnx
from skl2onnx import convert_sklearn, update_registered_converter
from skl2onnx.common.data_types import BooleanTensorType, FloatTensorType
from sklearn.base import BaseEstimator

from glocal.arrays import Bools, Floats
from glocal.errors import GlocalError
from glocal.models.kernel import Model
from glocal.models.onnx_graph import Graph
from glocal.models.runtime import DIGEST_KEY, FORMAT_KEY, INFO_KEY, UNSEALED, load_onnx, seal
from glocal.models.scorer import MODEL_FORMAT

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
    shape = [None, len(model.info.sensors), len(model.method.features)]
    inputs = [("features", FloatTensorType(shape)), ("working", BooleanTensorType(shape[:2]))]
    proto = convert_sklearn(_Estimator(model), "glocal", inputs, target_opset=OPSET)
    proto.ir_version = IR_VERSION
    for node in proto.graph.node:
        node.ClearField("name")
        node.ClearField("domain")
    info = msgspec.json.encode(model.info).decode()
    onnx.helper.set_model_props(proto, {FORMAT_KEY: str(MODEL_FORMAT), INFO_KEY: info, DIGEST_KEY: UNSEALED})
    onnx.checker.check_model(proto, full_check=True)
    data = seal(proto.SerializeToString())

    probes = _probes(model)
    written, meant = (
        form.assess_places(*probes) if model.everyday else form.score_places(*probes)
        for form in (load_onnx(data), model)
    )
    if not np.allclose(written, meant, atol=TOLERANCE, equal_nan=True):
        raise GlocalError("The ONNX file does not give the model's scores. Upgrade skl2onnx and onnxruntime.")
    return data


def _probes(model: Model) -> tuple[Floats, Bools]:
    """Features at the heads' centres, with every set of working places."""
    heads = model.heads
    rows = max(len(head.centres) for head in heads.members)
    centres = np.zeros((rows, len(heads.places), len(model.method.features)), np.float32)
    for head in heads.members:
        centres[: len(head.centres), [heads.places.index(place) for place in head.places]] = head.centres
    return centres.repeat(len(heads.sets), axis=0), np.tile(heads.sets, (rows, 1))


def _convert(scope: Any, operator: Any, container: Any) -> None:
    graph = Graph(container)
    features, working = (variable.full_name for variable in operator.inputs)
    model, inputs = operator.raw_operator.model, (graph.input(features), graph.input(working, np.bool_))
    for output, compute in zip(operator.outputs, (model.score_places, model.everyday_places), strict=False):
        graph.node("Identity", compute(*inputs), output=output.full_name)


def _parse(scope: Any, model: _Estimator, inputs: list[Any], custom_parsers: Any = None) -> Any:
    operator = scope.declare_local_operator("GlocalModel", model)
    operator.inputs = inputs
    operator.outputs.append(scope.declare_local_variable("score", FloatTensorType([None])))
    if model.model.everyday:
        operator.outputs.append(scope.declare_local_variable("everyday", FloatTensorType([None, 2])))
    return operator.outputs


update_registered_converter(_Estimator, "GlocalModel", lambda operator: None, _convert, parser=_parse)

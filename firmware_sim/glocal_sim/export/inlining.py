"""A model that is held as an ONNX file, as a part of a larger graph."""

from dataclasses import dataclass
from typing import Any

import ndonnx as ndx
import numpy as np
import onnx
import spox
from onnx import helper, numpy_helper

from glocal.models.runtime import OnnxModel
from glocal.signals.sensors import Sensors, places_of


@dataclass(frozen=True, eq=False, repr=False)
class _Inlined(OnnxModel):
    """Its `session` is the file's graph, which is copied in wherever onnxruntime would have run it."""

    def _run(self, features: Any, working: Any) -> list[Any]:
        outputs = spox.inline(self.session)(features=features.unwrap_spox(), working=working.unwrap_spox())
        return [ndx.asarray(output) for output in outputs.values()]


def inlined(model: OnnxModel, sensors: Sensors) -> OnnxModel:
    """The model, for one window at a time from these sensors."""
    proto = onnx.load_from_string(model.data)
    for value in (*proto.graph.input, *proto.graph.output):
        value.type.tensor_type.shape.dim[0].dim_value = 1
    worn = np.isin(model.places, places_of(sensors))
    _zero_unworn(proto.graph, worn, len(model.method.features))
    return _Inlined(model.info, model.method, model.places, model.data, proto)


def _zero_unworn(graph: onnx.GraphProto, worn: Any, size: int) -> None:
    """Where a head picks the features of places that have no sensor, write the zeros that it would find.

    That head then depends on constants alone, and simplifying leaves none of its centres in flash.
    """
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    masked = {
        node.output[0] for node in graph.node if node.op_type == "Where" and node.input[1] == "features"
    }
    for node in graph.node:
        if node.op_type == "Gather" and node.input[0] in masked:
            places = constants[node.input[1]]
            if not worn[places].any():
                zeros = numpy_helper.from_array(np.zeros((1, *places.shape, size), np.float32))
                node.CopyFrom(helper.make_node("Constant", [], node.output, value=zeros))

"""From a raw trace to a small graph of plain operators, which runtimes and the C generator all take."""

import numpy as np
import onnx
import onnxslim
from onnx import helper, numpy_helper


def simplified(proto: onnx.ModelProto) -> onnx.ModelProto:
    proto = onnxslim.slim(proto)
    _gather_reversals(proto)
    _order_by_need(proto.graph)
    return proto


def _gather_reversals(proto: onnx.ModelProto) -> None:
    """The C generator has no slice that runs backwards."""
    shapes = {value.name: value.type.tensor_type.shape for value in proto.graph.value_info}
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in proto.graph.initializer}
    for node in proto.graph.node:
        if node.op_type == "Slice" and len(node.input) == 5 and (constants[node.input[4]] < 0).any():
            start, stop, axis, step = (constants[name].item() for name in node.input[1:])
            places = np.arange(shapes[node.input[0]].dim[axis].dim_value, dtype=np.int32)[start:stop:step]
            proto.graph.initializer.append(numpy_helper.from_array(places, f"{node.output[0]}_places"))
            inputs = [node.input[0], proto.graph.initializer[-1].name]
            node.CopyFrom(helper.make_node("Gather", inputs, node.output, axis=axis))


def _order_by_need(graph: onnx.GraphProto) -> None:
    """Compute each value just before its first use, so that few are held at once."""
    makers = {name: number for number, node in enumerate(graph.node) for name in node.output}
    order: dict[int, None] = {}

    def make(name: str) -> None:
        if name in makers and makers[name] not in order:
            for needed in graph.node[makers[name]].input:
                make(needed)
            order[makers[name]] = None

    for output in graph.output:
        make(output.name)
    nodes = [graph.node[number] for number in order]
    del graph.node[:]
    graph.node.extend(nodes)

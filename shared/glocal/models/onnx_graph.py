"""Writing ONNX operators as nested calls, inside a converter for skl2onnx. This needs the `hub` extra."""

from itertools import count
from typing import Any

import numpy as np
import onnx


class Graph:
    """Adds to skl2onnx's container. Each method returns the name of the value that it made."""

    def __init__(self, container: Any, prefix: str) -> None:
        self._container = container
        self._names = (f"{prefix}{number}" for number in count())

    def constant(self, value: Any, dtype: type = np.float32, name: str = "") -> str:
        name = name or next(self._names)
        tensor = onnx.numpy_helper.from_array(np.asarray(value, dtype), name)
        self._container.add_initializer(name, tensor.data_type, list(tensor.dims), tensor)
        return name

    def node(self, kind: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        name = next(self._names)
        self._container.add_node(kind, list(inputs), [output or name], name=f"n{name}", **attributes)
        return output or name

"""Tracing array code into a converter for skl2onnx. This needs the `hub` extra.

`Graph` is the small part of the array API that scoring uses. It writes plain operators of whichever opset the
converter targets, in as few bytes as it can, since a model has to fit in one MQTT message.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
import onnx


def _operator(kind: str, *, reflected: bool = False) -> Callable[["Value", Any], Any]:
    def apply(value: "Value", other: Any) -> Any:
        operands = (value, value.graph.asarray(other, value.dtype))
        return value.graph.node(kind, *(operands[::-1] if reflected else operands))

    return apply


@dataclass(frozen=True, eq=False)
class Value:
    """An array in a graph."""

    graph: "Graph"
    name: str
    dtype: Any

    __array_ufunc__ = None  # so that NumPy's arrays leave mixed arithmetic to this class
    __add__ = __radd__ = _operator("Add")
    __mul__ = __rmul__ = _operator("Mul")
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", reflected=True)
    __truediv__, __matmul__, __pow__ = _operator("Div"), _operator("MatMul"), _operator("Pow")

    def __array_namespace__(self) -> "Graph":
        return self.graph

    def __getitem__(self, index: tuple[Any, ...]) -> Any:
        """One position along one axis, as in `x[:, 2, :]`."""
        ((axis, position),) = ((axis, part) for axis, part in enumerate(index) if isinstance(part, int))
        return self.graph.take(self, self.graph.asarray(position, np.int64), axis=axis)


class Graph:
    """Adds to skl2onnx's container."""

    int64 = np.int64

    def __init__(self, container: Any, prefix: str = "") -> None:
        self._container = container
        self._names = (f"{prefix}{number:x}" for number in count())
        self._constants: dict[tuple[Any, ...], Value] = {}
        self._nodes: dict[tuple[str, ...], Value] = {}

    def input(self, name: str, dtype: Any = np.float32) -> Any:
        return Value(self, name, dtype)

    def node(self, kind: str, *inputs: Value, output: str = "", dtype: Any = None, **attributes: Any) -> Any:
        """Any operator. The result has the type of the last input, unless `dtype` says otherwise."""
        names = [value.name for value in inputs]
        key = (kind, output, repr(attributes), *names)
        if key not in self._nodes:  # what is computed twice is written once
            name = next(self._names)
            self._container.add_node(kind, names, [output or name], name=f"n{name}", **attributes)
            self._nodes[key] = Value(self, output or name, dtype or (inputs[-1].dtype if inputs else None))
        return self._nodes[key]

    def asarray(self, values: Any, dtype: Any = None) -> Value:
        if isinstance(values, Value):
            return values
        array = np.asarray(values, dtype)
        key = (array.dtype, array.shape, array.tobytes())
        if key not in self._constants:
            self._constants[key] = self._store(array)
        return self._constants[key]

    def astype(self, x: Value, dtype: Any) -> Any:
        return self.node("Cast", x, dtype=dtype, to=onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def exp(self, x: Value) -> Any:
        return self.node("Exp", x)

    def clip(self, x: Value, low: float, high: float) -> Any:
        raised = self.node("Max", x, self.asarray(low, x.dtype))
        return self.node("Min", raised, self.asarray(high, x.dtype))

    def where(self, condition: Value, x: Value, other: Any) -> Any:
        return self.node("Where", condition, x, self.asarray(other, x.dtype))

    def take(self, x: Value, indices: Value, *, axis: int) -> Any:
        return self.node("Gather", x, indices, dtype=x.dtype, axis=axis)

    def concat(self, arrays: Sequence[Value], *, axis: int) -> Any:
        return self.node("Concat", *arrays, axis=axis) if len(arrays) > 1 else arrays[0]

    def expand_dims(self, x: Value, *, axis: int) -> Any:
        return self._along("Unsqueeze", x, axis)

    def sum(self, x: Value, *, axis: int, keepdims: bool = False) -> Any:
        return self._along("ReduceSum", x, axis, **({} if keepdims else {"keepdims": 0}))

    def vecdot(self, x: Value, same: Value) -> Any:
        """Of each row with itself. ReduceSum would round a row by where it lies in memory."""
        assert same is x
        return self._along("ReduceSumSquare", x, 1, keepdims=0)

    def _along(self, kind: str, x: Value, axis: int, **attributes: Any) -> Any:
        """The axes of these operators were an attribute in early opsets, and have been an input since."""
        if self._container.target_opset < (18 if kind == "ReduceSumSquare" else 13):
            return self.node(kind, x, axes=[axis], **attributes)
        return self.node(kind, x, self.asarray([axis], np.int64), dtype=x.dtype, **attributes)

    def _store(self, array: Any) -> Value:
        """As int8 or float16, if that holds the values exactly and is worth the cast."""
        if array.dtype == np.float32 and array.size > 16:
            for narrow in (np.int8, np.float16):
                with np.errstate(over="ignore", invalid="ignore"):
                    narrowed = array.astype(narrow)
                if np.array_equal(narrowed, array):
                    widened: Value = self.astype(self._store(narrowed), np.float32)
                    return widened
        tensor = onnx.numpy_helper.from_array(array, next(self._names))
        self._container.add_initializer(tensor.name, tensor.data_type, list(tensor.dims), tensor)
        return Value(self, tensor.name, array.dtype)

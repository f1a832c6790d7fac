"""Writing arithmetic once, so that it runs in NumPy and can be traced to ONNX.

Such code keeps to the array API standard and to float32. It never branches on a value or writes in place.
A NumPy constant may stand beside an operator; left of `@`, or in a call, it needs `xp.asarray`.
"""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from glocal import arrays
from glocal.arrays import Floats


class Namespace(Protocol):
    """The functions of the array API: NumPy's, or ndonnx's while a detector is exported."""

    def __getattr__(self, name: str) -> Callable[..., Floats]: ...


namespace: Callable[[Any], Namespace] = arrays.namespace


def as_float32(values: Any) -> Floats:
    """Numbers that are worked out once, in full precision, and then used in float32.

    NumPy also applies one of these in half the time of a Python number, which counts in a live decision.
    """
    return np.array(values, np.float32, order="C")


_SUM_OF_AXES = as_float32([[1, 1, 1]])


def sum_of_axes(values: Floats) -> Floats:
    """(..., axes, k) to (..., 1, k). On arrays this small, a product is three times as fast as `sum`."""
    return values if values.shape[-2] == 1 else namespace(values).asarray(_SUM_OF_AXES) @ values

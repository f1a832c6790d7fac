"""Writing arithmetic once, so that it runs in NumPy and can be traced to ONNX.

Such code keeps to the array API standard and to float32. It never branches on a value or writes in place.
A NumPy constant may stand beside an operator; left of `@`, or in a call, it needs `xp.asarray`.
"""

from typing import Any

import numpy as np

from glocal.arrays import Floats


def namespace(array: Any) -> Any:
    """The library that an array belongs to: NumPy, or ndonnx while a detector is exported."""
    return np if type(array) is np.ndarray else array.__array_namespace__()


def constant(values: Any) -> Floats:
    """Numbers that are worked out once, in full precision, and then used in float32.

    NumPy also applies one of these in half the time of a Python number, which counts in a live decision.
    """
    return np.array(values, np.float32, order="C")


_SUM_OF_AXES = constant([[1, 1, 1]])


def sum_of_axes(values: Floats) -> Floats:
    """(..., axes, k) to (..., 1, k). On arrays this small, a product is three times as fast as `sum`."""
    return values if values.shape[-2] == 1 else namespace(values).asarray(_SUM_OF_AXES) @ values

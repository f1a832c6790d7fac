"""The LS-SVM with every row as a centre. Time is cubic in the rows and memory quadratic."""

import numpy as np

from glocal.arrays import Floats
from glocal.lssvm.kernels import Kernel, Machine


def fit(x: Floats, y: Floats, weight: Floats, kernel: Kernel, C: float) -> Machine:
    """Solve the system of `system_matrix` for alpha and the bias."""
    right = np.concatenate([y, np.zeros((1, *y.shape[1:]))])
    solution = np.linalg.solve(system_matrix(kernel.gram(x), weight, C), right)
    return Machine(kernel, x.astype(np.float64), solution[:-1], solution[-1])


def system_matrix(gram: Floats, weight: Floats, C: float) -> Floats:
    """The left side of this system, which is regular even where the kernel matrix K is singular.

    [ K + diag(1 / (C weight))   1 ] [ alpha ]   [ y ]
    [ 1'                         0 ] [ bias  ] = [ 0 ]
    """
    rows = np.arange(len(gram))
    matrix = np.pad(gram, (0, 1), constant_values=1)
    matrix[rows, rows] += 1 / (C * weight)
    matrix[-1, -1] = 0
    return matrix

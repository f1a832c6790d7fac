"""LSSVC: the exact LS-SVM as a scikit-learn classifier."""

from pathlib import Path
from typing import Self

import psutil
from numpy.typing import ArrayLike

from glocal.errors import InputError
from glocal.estimators.base import ClassWeight, KernelClassifier, KernelName, Seed
from glocal.estimators.layers import Fit
from glocal.lssvm.exact import fit
from glocal.lssvm.rows import Rows
from glocal.lssvm.search import Search, tune_for_exact_fit

# The system and LAPACK's copy of it in float64, and a tenth to spare.
BYTES_A_CELL = 18
CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


class TooLargeError(InputError, MemoryError):
    """The exact fit would not fit in memory."""


class LSSVC(KernelClassifier):
    """Least-squares support vector classifier, with every row as a support vector.

    Time is cubic in the rows and memory quadratic. Past a few thousand rows, prefer `GLocalLSSVC`.

    Parameters
    ----------
    C : float or None
        The weight of the squared errors against the smoothness of the boundary. None tunes it, and the bias.
    kernel : {"rbf", "linear", "poly"}
        `exp(-gamma |a - b|^2)`, `a.b` or `(gamma a.b + coef0)^degree`.
    gamma : float or None
        None standardises the columns and tunes it. A number applies to the columns as they are. The linear
        kernel has no gamma, and standardises if C is None.
    degree : int
    coef0 : float
        For the polynomial kernel.
    class_weight : dict, "balanced" or None
        Multiplies the sample weights of each class.
    random_state : int, RandomState or None
        Shuffles the rows, which decides every sample taken of them.

    Attributes
    ----------
    classes_ : (classes,)
    C_, gamma_ : float
        As given or tuned. `gamma_` applies to the scaled columns.
    support_ : (vectors,)
        The support vectors' row numbers in X.
    support_vectors_ : (vectors, features)
    scaling_, machine_, slope_
        The scores are `machine_.decide(scaling_(X))`, and the log-odds `slope_` times those.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> LSSVC().fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.95
    True
    """

    def __init__(
        self,
        *,
        C: float | None = None,
        kernel: KernelName = "rbf",
        gamma: float | None = None,
        degree: int = 3,
        coef0: float = 1.0,
        class_weight: ClassWeight = None,
        random_state: Seed = 0,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.class_weight = class_weight
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Tune what was left as None by leave-one-out, then solve for all the rows."""
        self._fit(X, y, sample_weight, _fit_rows)
        return self


def _fit_rows(rows: Rows, search: Search) -> Fit:
    needed, free = BYTES_A_CELL * len(rows) ** 2, free_bytes()
    if needed > free:
        raise TooLargeError(
            f"An exact LSSVC on {len(rows):,} rows needs {needed / 1e9:,.1f} GB of memory, and "
            f"{free / 1e9:.1f} GB is free. Use GLocalLSSVC, whose memory grows only with the table."
        )
    tuned, held = tune_for_exact_fit(rows, search)
    return Fit(fit(*rows.arrays, tuned.kernel, tuned.C), tuned.C, rows, held, tuned.scores)


def free_bytes() -> int:
    """The memory available, which in a container is no more than its limit."""
    limits = [path.read_text().strip() for path in CONTAINER_LIMITS if path.exists()]
    return min([psutil.virtual_memory().available, *(int(limit) for limit in limits if limit.isdigit())])

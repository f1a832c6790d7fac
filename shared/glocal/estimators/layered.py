"""GLocalLSSVC: GLocal-LS-SVM as a scikit-learn classifier."""

from numbers import Integral
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_consistent_length, column_or_1d

from glocal.errors import InputError
from glocal.estimators.base import ClassWeight, KernelClassifier, KernelName, Seed
from glocal.estimators.default import MIN_ROWS_FOR_HOLDOUT, fit_default
from glocal.estimators.layers import Fit, Layers
from glocal.estimators.published import fit_published
from glocal.lssvm.rows import Rows
from glocal.lssvm.search import Search


class GLocalLSSVC(KernelClassifier):
    """Global-local least-squares support vector classifier, whose time is linear in the rows.

    Local LS-SVMs on parts of the table choose support vectors, and one global LS-SVM is built on their pool.
    A pool that is too large is partitioned in its turn. See Youssef Ali Amer, PLoS ONE 18(4), 2023.

    Parameters
    ----------
    C, kernel, gamma, degree, coef0, class_weight, random_state
        As for `LSSVC`.
    method : {"default", "paper"}
        "default" chooses support vectors by forward selection and fits all the rows on them. On large tables
        it also moves them and weighs the columns, if validation gains. "paper" prunes by |alpha| and fits the
        survivors alone, as published.
    budget : int or None
        The most support vectors in the model. None lets the table's size decide, or the published pruning.
    n_partitions : int or None
        The number of k-means clusters in the first layer. None lets the table's size decide.
    max_rows : int
        The most unknowns in any solve: larger parts are split, and it caps the budget.
    n_jobs : int or None
        Local fits at a time, through joblib.

    Attributes
    ----------
    classes_, C_, gamma_, support_, support_vectors_, scaling_, machine_, slope_
        As for `LSSVC`.
    centres_ : (vectors, features)
        Where the model's kernels are centred: the support vectors, after any move.
    layers_ : tuple of Layer
        Each layer's `parts`, `rows_in`, `rows_out` and `seconds`.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> X, y = make_moons(10_000, noise=0.2, random_state=0)
    >>> model = GLocalLSSVC(budget=20).fit(X[::2], y[::2])
    >>> len(model.support_vectors_), model.score(X[1::2], y[1::2]) > 0.95
    (20, True)
    """

    def __init__(
        self,
        *,
        C: float | None = None,
        kernel: KernelName = "rbf",
        gamma: float | None = None,
        degree: int = 3,
        coef0: float = 1.0,
        method: Literal["default", "paper"] = "default",
        budget: int | None = None,
        n_partitions: int | None = None,
        max_rows: int = 2048,
        class_weight: ClassWeight = None,
        n_jobs: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.method = method
        self.budget = budget
        self.n_partitions = n_partitions
        self.max_rows = max_rows
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit. `groups` names each row's part, such as its device or its hospital, in place of k-means."""
        group = None
        if groups is not None:
            check_consistent_length(X, groups)
            group = np.unique(column_or_1d(groups), return_inverse=True)[1]
        layers = Layers(group, self.n_partitions, self.max_rows, self.n_jobs)

        def fit_rows(rows: Rows, search: Search) -> Fit:
            self._check_sizes()
            return (fit_published if self.method == "paper" else fit_default)(
                rows, search, layers, self.budget
            )

        self._fit(X, y, sample_weight, fit_rows, group)
        self.centres_ = self.scaling_.undo(self.machine_.centres)
        self.layers_ = tuple(layers.record)
        return self

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._check_choice("method", ("default", "paper"))
        self._check_number("max_rows", Integral, 64)
        for name in ("budget", "n_partitions"):
            self._check_number(name, Integral, 1, optional=True)
        if not isinstance(self.n_jobs, Integral | None):
            self._refuse("n_jobs", "a whole number, or None")

    def _check_sizes(self) -> None:
        for name, size in {"budget": self.budget, "max_rows": self.max_rows}.items():
            if size is not None and size < len(self.classes_):
                raise InputError(f"{name} is {size}, fewer than the {len(self.classes_)} classes. Raise it.")

    def _precision(self, rows: int) -> type[np.floating]:
        """Single precision is safe for an RBF kernel on standardised columns, and pays on a large table."""
        safe = self.kernel == "rbf" and self.gamma is None and self.method == "default"
        return np.float32 if safe and rows >= MIN_ROWS_FOR_HOLDOUT else np.float64

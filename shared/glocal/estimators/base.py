"""What both classifiers share: checking and preparing a table, calibration, and prediction."""

from collections.abc import Callable
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, Literal, NoReturn, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_array, check_random_state, compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from glocal.arrays import Floats, Ints
from glocal.errors import InputError
from glocal.estimators.calibration import calibrate, per_class, softmax
from glocal.estimators.layers import Fit
from glocal.estimators.table import Scaling, mean_and_spread, training_rows
from glocal.lssvm.kernels import Kernel
from glocal.lssvm.rows import Rows
from glocal.lssvm.search import Search

KernelName: TypeAlias = Literal["rbf", "linear", "poly"]
ClassWeight: TypeAlias = dict[Any, float] | Literal["balanced"] | None
Seed: TypeAlias = int | np.random.RandomState | None

# Among fewer rows, the one left out is too much of its class: validation would favour learning nothing.
MIN_ROWS_TO_TUNE = 10
UNTUNED_C = 10.0
FLOATS = (np.float64, np.float32)


class KernelClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier that is one LS-SVM on scaled columns. A subclass says how to fit that machine."""

    C: float | None
    kernel: KernelName
    gamma: float | None
    degree: int
    coef0: float
    class_weight: ClassWeight
    random_state: Seed

    def decision_function(self, X: ArrayLike) -> Floats:
        """The LS-SVM's scores: (rows,) for two classes, positive for `classes_[1]`; else (rows, classes)."""
        check_is_fitted(self, "machine_")
        table = validate_data(self, X, reset=False, dtype=FLOATS)
        return self.machine_.decide(self.scaling_(table))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The class of highest score, which is also the most probable one."""
        best = per_class(self.decision_function(X)).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def predict_proba(self, X: ArrayLike) -> Floats:
        """(rows, classes), calibrated for classes as frequent as the weights make them."""
        return softmax(per_class(self.decision_function(X)) * self.slope_)

    def _fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        fit_rows: Callable[[Rows, Search], Fit],
        group: Ints | None = None,
    ) -> None:
        self._check_parameters()
        table, labels = validate_data(self, X, y, dtype=FLOATS)
        label, weight = self._labels_and_weights(table, labels, sample_weight)
        scaling, search = self._scaling_and_search(table, weight)
        group = np.zeros(len(table), int) if group is None else group
        places, weight = training_rows(table, label, weight, group, check_random_state(self.random_state))
        scaling = replace(scaling, dtype=self._precision(len(places)))

        targets = 2 * np.eye(len(self.classes_)) - 1
        targets = targets[1] if len(targets) == 2 else targets
        rows = Rows(scaling(table)[places], targets[label[places]], weight, places)
        if len(rows) < max(MIN_ROWS_TO_TUNE, 2 * len(self.classes_)):
            search = Search(search.kernel, False, self.C or UNTUNED_C / float(weight.mean()))
        fit = fit_rows(rows, search)

        # With C given, the machine is the textbook's, bias and all.
        tunes_bias = search.C is None and not fit.keeps_bias
        self.slope_, shift = calibrate(fit.scores, fit.held.y, fit.held.weight, shift=tunes_bias)
        self.scaling_ = replace(scaling, scale=scaling.scale * fit.scale)
        self.machine_ = replace(fit.machine, bias=fit.machine.bias + shift)
        self.C_, self.gamma_ = fit.C, fit.machine.kernel.gamma
        self.support_ = fit.support.place
        self.support_vectors_ = table[self.support_]

    def _check_parameters(self) -> None:
        self._check_choice("kernel", get_args(KernelName))
        for name in ("C", "gamma"):
            self._check_number(name, Real, 0, above=True, optional=True)
        self._check_number("degree", Integral, 1)
        self._check_number("coef0", Real, 0)
        if not isinstance(self.class_weight, dict):
            self._check_choice("class_weight", ("balanced", None), "a dictionary, ")

    def _check_choice(self, name: str, choices: tuple[str | None, ...], besides: str = "") -> None:
        value = getattr(self, name)
        if not isinstance(value, str | None) or value not in choices:
            self._refuse(name, besides + " or ".join(map(repr, choices)))

    def _check_number(
        self, name: str, kind: type, least: float, *, above: bool = False, optional: bool = False
    ) -> None:
        value: Any = getattr(self, name)
        if value is None and optional:
            return
        is_number = isinstance(value, kind)
        if not (is_number and least <= value < np.inf) or (above and value == least):
            number = "a whole number" if kind is Integral else "a number"
            self._refuse(
                name, f"{number} {'above' if above else 'of at least'} {least}" + ", or None" * optional
            )

    def _refuse(self, name: str, expected: str) -> NoReturn:
        raise InputError(
            f"The {name!r} parameter of {type(self).__name__} must be {expected}. "
            f"Got {getattr(self, name)!r}."
        )

    def _labels_and_weights(
        self, table: Floats, labels: NDArray[Any], sample_weight: ArrayLike | None
    ) -> tuple[Ints, Floats]:
        """Each row's number in `classes_` and its whole weight. A class of no sample weight is no class."""
        check_classification_targets(labels)
        weight = _sample_weights(sample_weight, table)
        used = weight > 0
        label = np.zeros(len(labels), np.intp)
        self.classes_: NDArray[Any]
        self.classes_, label[used] = np.unique(labels[used], return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError(
                f"y has {len(self.classes_)} class with weight above zero: {self.classes_.tolist()}. "
                "Give rows of two classes or more."
            )
        if self.class_weight is None:
            return label, weight
        factors = compute_class_weight(
            self.class_weight, classes=self.classes_, y=labels[used], sample_weight=weight[used]
        )
        if not (np.isfinite(factors) & (factors > 0)).all():
            raise InputError(
                f"class_weight is {self.class_weight}, but each weight must be positive and finite. "
                "To leave a class out, drop its rows."
            )
        return label, weight * factors[label]

    def _scaling_and_search(self, table: Floats, weight: Floats) -> tuple[Scaling, Search]:
        """Columns keep their units when the user fixed the setting that is in those units."""
        linear = self.kernel == "linear"
        mean, spread = mean_and_spread(table, weight)
        if (self.C if linear else self.gamma) is None:
            scale, gamma = 1 / np.where(spread > 0, spread, np.inf), 1 / (np.count_nonzero(spread) or 1)
        else:
            scale, gamma = np.ones(len(mean)), 1.0 if linear or self.gamma is None else self.gamma
            # Centring changes nothing for the other kernels, but for their rounding.
            mean = mean * (self.kernel != "poly")
        kernel = Kernel(float(gamma), self.kernel, self.degree, self.coef0)
        search = Search(kernel, self.gamma is None and not linear, self.C)
        return Scaling(mean, scale), search

    def _precision(self, rows: int) -> type[np.floating]:
        return np.float64


def _sample_weights(sample_weight: ArrayLike | None, table: Floats) -> Floats:
    if sample_weight is None or isinstance(sample_weight, Real):
        sample_weight = np.full(len(table), 1.0 if sample_weight is None else sample_weight)
    weight: Floats = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, ensure_non_negative=True, input_name="sample_weight"
    )
    if weight.shape != (len(table),):
        raise InputError(
            f"sample_weight has the shape {weight.shape}. Give one weight a row: ({len(table)},)."
        )
    return weight

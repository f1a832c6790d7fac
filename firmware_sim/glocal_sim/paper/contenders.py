"""The methods that the paper compares. Each learns from a split's training rows and labels its test rows."""

import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import islice, product
from typing import Any, Final, Literal

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import NearestNeighbors
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from glocal.arrays import Bools, Floats, Ints
from glocal.estimators import LSSVC, GLocalLSSVC
from glocal.lssvm.exact import fit
from glocal.lssvm.kernels import Kernel, typical_gamma
from glocal.lssvm.partition import kmeans_labels, parts_of

LS_SVM: Final = "LS-SVM"
PUBLISHED: Final = "GLocal-LS-SVM, published"
DEFAULT: Final = "GLocal-LS-SVM, default"

FOLDS = 3
SVM_GRID = tuple(product((1, 10, 100), (0.3, 3, 30)))  # C, and gamma in units of the typical one
# Outside this range of rows, one fold validates: all three would take most of the experiment's time.
ROWS_FOR_ALL_FOLDS = range(300, 3000)
NEIGHBOURS = 50
NEIGHBOURHOOD_C = 10.0


@dataclass(frozen=True, eq=False)
class Split:
    """Shuffled training rows and test rows, standardised by the training rows."""

    X: Floats
    y: Bools
    X_test: Floats


@dataclass(frozen=True, eq=False)
class Outcome:
    """The test rows' labels, the training rows that the final model is built on, and the time to train."""

    predicted: Bools
    kept: Ints
    local_s: float
    global_s: float
    model: Any = None


def whole(train: Callable[[Floats, Bools], Any], split: Split) -> Outcome:
    """One model for all the rows."""
    start = time.perf_counter()
    model = train(split.X, split.y)
    seconds = time.perf_counter() - start
    return Outcome(model.predict(split.X_test), np.arange(len(split.y)), 0, seconds, model)


def tuned_svm(X: Floats, y: Bools) -> Any:
    """The RBF SVM of the grid that labels most validation rows rightly; the simplest among equals."""
    gamma = typical_gamma(X, np.ones(len(X)))
    if min(y.sum(), (~y).sum()) < FOLDS:
        return SVC(C=NEIGHBOURHOOD_C, gamma=gamma).fit(X, y)
    folds = list(islice(StratifiedKFold(FOLDS).split(X, y), FOLDS if len(X) in ROWS_FOR_ALL_FOLDS else 1))

    def right(model: Any) -> int:
        return sum(int((model.fit(X[a], y[a]).predict(X[b]) == y[b]).sum()) for a, b in folds)

    return max((SVC(C=C, gamma=factor * gamma) for C, factor in SVM_GRID), key=right).fit(X, y)


def glocal_svm(split: Split, partitions: int) -> Outcome:
    """One SVM for the pooled support vectors of local SVMs. A part of one class sends one row."""
    start = time.perf_counter()
    X, y = split.X, split.y
    parts = parts_of(kmeans_labels(X, partitions))
    kept = np.concatenate(
        [p[tuned_svm(X[p], y[p]).support_] if len(set(y[p])) == 2 else p[:1] for p in parts]
    )
    kept.sort()  # back into shuffled order, for the folds
    local_s = time.perf_counter() - start
    pool = whole(tuned_svm, Split(X[kept], y[kept], split.X_test))
    return Outcome(pool.predicted, kept, local_s, pool.global_s, pool.model)


def glocal_ls_svm(split: Split, partitions: int, method: Literal["default", "paper"]) -> Outcome:
    start = time.perf_counter()
    groups = kmeans_labels(split.X, partitions)
    partition_s = time.perf_counter() - start
    # Room for any pool, so that there is one layer of local models, as in the paper.
    model = GLocalLSSVC(method=method, max_rows=max(2048, len(split.y))).fit(split.X, split.y, groups=groups)
    total_s = time.perf_counter() - start
    local_s = partition_s + sum(layer.seconds for layer in model.layers_)
    return Outcome(model.predict(split.X_test), model.support_, local_s, total_s - local_s, model)


def by_neighbours(label_one: Callable[[Floats, Bools, Floats], bool], split: Split) -> Outcome:
    """A model for each test row, fitted to its nearest training rows. All of its time counts as local."""
    start = time.perf_counter()
    X, y = split.X, split.y
    nearest = (
        NearestNeighbors().fit(X).kneighbors(split.X_test, min(NEIGHBOURS, len(X)), return_distance=False)
    )
    predicted = [
        label_one(X[near], y[near], row[None]) if len(set(y[near])) == 2 else y[near[0]]
        for row, near in zip(split.X_test, nearest, strict=True)
    ]
    return Outcome(np.array(predicted), np.arange(len(y)), time.perf_counter() - start, 0)


def _label_by_svm(X: Floats, y: Bools, row: Floats) -> bool:
    return bool(SVC(C=NEIGHBOURHOOD_C, gamma=typical_gamma(X, np.ones(len(X)))).fit(X, y).predict(row)[0])


def _label_by_ls_svm(X: Floats, y: Bools, row: Floats) -> bool:
    weight = np.ones(len(X))
    return bool(
        fit(X, 2.0 * y - 1, weight, Kernel(typical_gamma(X, weight)), NEIGHBOURHOOD_C).decide(row)[0] > 0
    )


def _network(X: Floats, y: Bools) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the number of epochs is fixed
        return MLPClassifier((32,), alpha=1.0, max_iter=60, random_state=0).fit(X, y)


WHOLE: Final = {
    LS_SVM: partial(whole, lambda X, y: LSSVC().fit(X, y)),
    "SVM": partial(whole, tuned_svm),
}
PARTITIONED: Final[dict[str, Callable[[Split, int], Outcome]]] = {
    "GLocal-SVM": glocal_svm,
    PUBLISHED: partial(glocal_ls_svm, method="paper"),
    DEFAULT: partial(glocal_ls_svm, method="default"),
}
ON_RECORDINGS: Final = {
    "kNN-SVM": partial(by_neighbours, _label_by_svm),
    "kNN-LS-SVM": partial(by_neighbours, _label_by_ls_svm),
}
ON_SPECTROGRAMS: Final = {"Small network (stands in for Ravi et al. 2017)": partial(whole, _network)}

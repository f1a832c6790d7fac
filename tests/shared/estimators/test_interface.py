"""The classifiers as scikit-learn, pickle, Dask and a reader of their docstrings meet them."""

import doctest
import pickle

import numpy as np
import pytest
from distributed import Client, LocalCluster, get_task_stream
from joblib import parallel_config
from sklearn.datasets import load_wine, make_moons
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from glocal.errors import InputError
from glocal.estimators import LSSVC, GLocalLSSVC, exact, layered


@parametrize_with_checks([LSSVC(), GLocalLSSVC(), GLocalLSSVC(method="paper")])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", [LSSVC(), GLocalLSSVC()])
def test_a_grid_search_over_a_pipeline_survives_pickling(estimator):
    X, y = load_wine(return_X_y=True, as_frame=True)
    y = y.map({0: "barolo", 1: "grignolino", 2: "barbera"})
    pipeline = make_pipeline(StandardScaler(), estimator)
    grid = {f"{pipeline.steps[1][0]}__kernel": ["rbf", "linear", "poly"]}
    search = GridSearchCV(pipeline, grid, scoring="roc_auc_ovr", cv=3).fit(X, y)
    assert search.cv_results_["mean_test_score"].min() > 0.98
    assert (pickle.loads(pickle.dumps(search)).predict(X) == y).mean() > 0.98


@pytest.mark.parametrize("estimator", [LSSVC, GLocalLSSVC])
def test_a_linear_kernel_with_c_given_is_ridge_regression(estimator):
    X, y = make_moons(300, noise=0.3, random_state=0)
    X, weight = X * [1, 5] + 3, np.linspace(0.5, 2, 300)
    ridge = RidgeClassifier(alpha=1 / 0.05, class_weight={0: 3}).fit(X, y, weight)
    model = estimator(kernel="linear", C=0.05, class_weight={0: 3}).fit(X, y, weight)
    np.testing.assert_allclose(model.decision_function(X), ridge.decision_function(X), atol=1e-5)


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_c_and_gamma_given_make_the_textbook_machine(kernel):
    X, y = make_moons(100, noise=0.3, random_state=0)
    model = LSSVC(C=2, kernel=kernel, gamma=0.7).fit(X, y)
    bias = model.machine_.bias
    ridge = KernelRidge(alpha=1 / 2, kernel=kernel, gamma=0.7).fit(X, 2 * y - 1 - bias)
    assert ridge.dual_coef_.sum() == pytest.approx(0, abs=1e-8)
    np.testing.assert_allclose(model.decision_function(X + 0.1), ridge.predict(X + 0.1) + bias, atol=1e-8)


def test_an_exact_fit_too_large_for_memory_points_to_glocal():
    X, y = make_moons(500_000, noise=0.3, random_state=0)
    with pytest.raises(MemoryError, match=r"500,000 rows needs 4,500.0 GB.*GLocalLSSVC"):
        LSSVC().fit(X, y)


def test_a_containers_limit_counts_as_the_memory(tmp_path, monkeypatch):
    (tmp_path / "limited").write_text("1000000\n")
    (tmp_path / "unlimited").write_text("max\n")
    monkeypatch.setattr(
        exact, "CONTAINER_LIMITS", [tmp_path / name for name in ("limited", "unlimited", "no")]
    )
    with pytest.raises(InputError, match="GLocalLSSVC"):
        LSSVC().fit(*make_moons(300))


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({"budget": 1}, {}, "budget is 1, fewer than the 2 classes"),
        ({"kernel": "sigmoid"}, {}, "'kernel' parameter"),
        ({"C": 0}, {}, "'C' parameter"),
        ({"class_weight": {0: 0}}, {}, "must be positive"),
        ({}, {"groups": [1, 2]}, "inconsistent numbers"),
        ({}, {"sample_weight": -np.ones(50)}, "Negative"),
    ],
)
def test_a_wrong_setting_is_named(settings, arguments, message):
    with pytest.raises(ValueError, match=message):
        GLocalLSSVC(**settings).fit(*make_moons(50), **arguments)


def test_threads_and_a_dask_cluster_give_the_same_model():
    X, y = make_moons(6000, noise=0.3, random_state=0)
    alone = GLocalLSSVC().fit(X, y)
    np.testing.assert_array_equal(GLocalLSSVC(n_jobs=2).fit(X, y).support_, alone.support_)
    cluster = LocalCluster(2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster), parallel_config(backend="dask"), get_task_stream() as tasks:
        spread = GLocalLSSVC().fit(X, y)
    assert len(tasks.data) >= 2
    np.testing.assert_allclose(spread.decision_function(X), alone.decision_function(X), atol=1e-2)


@pytest.mark.parametrize("module", [exact, layered])
def test_the_docstrings_examples_are_true(module):
    results = doctest.testmod(module)
    assert results.attempted
    assert not results.failed

"""Right answers, with no tuning by the user, on synthetic tables that trip kernel methods."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_blobs, make_classification, make_moons
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, recall_score, roc_auc_score

from glocal.estimators import LSSVC, GLocalLSSVC
from glocal.estimators.calibration import calibrate

pytestmark = pytest.mark.filterwarnings("error")

# Each estimator with a number of rows that takes it down a path of its own.
PATHS = [(LSSVC(), 300), (GLocalLSSVC(), 300), (GLocalLSSVC(), 3000), (GLocalLSSVC(method="paper"), 600)]
every_path = pytest.mark.parametrize(("estimator", "rows"), PATHS, ids=str)
X_NEW, Y_NEW = make_moons(2000, noise=0.2, random_state=99)


def moons(rows):
    return make_moons(rows, noise=0.2, random_state=0)


@every_path
def test_units_offsets_and_constant_columns_do_no_harm(estimator, rows):
    def disguised(X, constant):
        return np.column_stack([X * [1e-6, 1e5] + [0, 1.7e9], np.full(len(X), constant)])

    X, y = moons(rows)
    assert clone(estimator).fit(disguised(X, 0.1), y).score(disguised(X_NEW, 5.0), Y_NEW) > 0.94


@every_path
def test_copies_of_rows_are_weights_and_teach_no_memorising(estimator, rows):
    X, y = moons(rows)
    repeated = clone(estimator).fit(X.repeat(3, axis=0), y.repeat(3))
    weighted = clone(estimator).fit(X, y, np.full(rows, 3))
    assert repeated.score(X_NEW, Y_NEW) > 0.94
    assert (repeated.predict(X_NEW) == weighted.predict(X_NEW)).mean() > 0.995


@every_path
@pytest.mark.parametrize("flipped", [0, 0.2])
def test_a_table_of_four_distinct_rows_gives_their_frequencies(estimator, rows, flipped):
    random = np.random.default_rng(0)
    X = random.integers(0, 2, (rows, 2))
    y = X[:, 0] ^ X[:, 1] ^ (random.random(rows) < flipped)
    model, corners = clone(estimator).fit(X, y), [[0, 0], [0, 1], [1, 0], [1, 1]]
    # The published pruning keeps the rows that fit worst, which here are the flipped ones.
    if not (flipped and estimator.get_params().get("method") == "paper"):
        expected = [flipped, 1 - flipped, 1 - flipped, flipped]
        np.testing.assert_allclose(model.predict_proba(corners)[:, 1], expected, atol=0.1)
    assert np.isfinite(model.decision_function(corners)).all()


@pytest.mark.parametrize(("estimator", "rows"), PATHS[:3], ids=str)
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_columns_that_say_nothing_give_the_base_rate(estimator, rows, kernel):
    model = clone(estimator).set_params(kernel=kernel).fit(np.ones((rows, 3)), np.arange(rows) % 4 == 0)
    np.testing.assert_allclose(model.predict_proba([[1, 1, 1]]), [[0.75, 0.25]], atol=0.03)


@every_path
@pytest.mark.parametrize("kernel", ["linear", "poly"])
def test_a_singular_kernel_is_solved(estimator, rows, kernel):
    X, y = make_blobs(rows, centers=[[0, 0], [5, 5]], random_state=0)
    X = np.column_stack([X, X.sum(axis=1)])
    assert clone(estimator).set_params(kernel=kernel, C=1e6).fit(X, y).score(X, y) > 0.97


@every_path
def test_a_wild_value_gets_a_finite_score(estimator, rows):
    assert np.isfinite(clone(estimator).fit(*moons(rows)).predict_proba([[1e300, -1e300]])).all()


@pytest.mark.parametrize("estimator", [LSSVC(), GLocalLSSVC(), GLocalLSSVC(method="paper")], ids=str)
@pytest.mark.parametrize("y", [[0, 1], [0, 0, 1], [0, 1, 2], [0, 0, 1, 1], [0, 0, 0, 0, 0, 1]], ids=str)
def test_a_handful_of_rows_is_learnt(estimator, y):
    X = 10.0 * np.array(y)[:, None] + np.arange(len(y))[:, None] / 10
    assert clone(estimator).fit(X, y).predict(X).tolist() == y


@pytest.mark.parametrize("method", ["default", "paper"])
@pytest.mark.parametrize("rows", [400, 3000])
def test_parts_of_one_class_each_give_the_boundary(method, rows):
    X, y = moons(rows)
    model = GLocalLSSVC(method=method).fit(X, y, groups=np.where(y, "ward", "home"))
    assert model.layers_[0].parts == 2
    assert model.score(X_NEW, Y_NEW) > (0.94 if method == "default" else 0.85)


@pytest.mark.parametrize("method", ["default", "paper"])
def test_layers_stack_until_the_budget_is_met_and_no_solve_grows(method, monkeypatch):
    sizes, solve = [], np.linalg.solve
    monkeypatch.setattr(np.linalg, "solve", lambda a, b: sizes.append(len(a)) or solve(a, b))
    X, y = make_moons(4000, noise=0.1, random_state=0)
    model = GLocalLSSVC(method=method, budget=40, max_rows=100).fit(X, y)
    assert len(model.layers_) >= 2
    assert max(sizes) <= 101
    assert len(set(model.support_)) == len(model.centres_) <= 40
    np.testing.assert_array_equal(model.support_vectors_, X[model.support_])
    assert model.score(X, y) > 0.9


def test_a_group_for_every_row_is_no_obstacle():
    X, y = moons(500)
    assert GLocalLSSVC(budget=30).fit(X, y, groups=np.arange(500)).score(X_NEW, Y_NEW) > 0.94


def test_a_fine_checkerboard_is_found():
    X = np.random.default_rng(0).uniform(0, 8, (12_000, 2))
    y = np.floor(X).sum(axis=1) % 2
    assert GLocalLSSVC().fit(X[:10_000], y[:10_000]).score(X[10_000:], y[10_000:]) > 0.9


def test_a_table_past_the_samples_uses_all_its_rows():
    X, y = moons(60_000)
    model = GLocalLSSVC(budget=64).fit(X, y)
    assert model.score(X_NEW, Y_NEW) > 0.96


def test_columns_of_noise_are_turned_down():
    X, y = make_classification(5000, 100, n_informative=8, n_redundant=0, shuffle=False, random_state=0)
    model = GLocalLSSVC().fit(X[::2], y[::2])
    weight = model.scaling_.scale * X.std(axis=0)
    assert np.median(weight[:8]) > 2 * np.median(weight[8:])
    assert roc_auc_score(y[1::2], model.decision_function(X[1::2])) > 0.95


@pytest.mark.parametrize("rows", [600, 4000])
def test_thirty_classes_are_told_apart(rows):
    X, y = make_blobs(2 * rows, n_features=6, centers=30, random_state=0)
    assert GLocalLSSVC().fit(X[:rows], y[:rows]).score(X[rows:], y[rows:]) > 0.98


@pytest.mark.parametrize(
    ("estimator", "rows"), [(LSSVC(), 800), (GLocalLSSVC(), 1500), (GLocalLSSVC(), 8000)]
)
def test_a_rare_class_gets_true_probabilities_and_its_weight_when_asked(estimator, rows):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows + 20_000, 4))
    truth = 1 / (1 + np.exp(4 - 2 * X[:, 0]))
    y = random.random(len(X)) < truth
    plain = clone(estimator).fit(X[:rows], y[:rows])
    assert log_loss(y[rows:], plain.predict_proba(X[rows:])) < log_loss(y[rows:], truth[rows:]) + 0.025
    even = clone(estimator).set_params(class_weight="balanced").fit(X[:rows], y[:rows])
    assert (
        recall_score(y[rows:], even.predict(X[rows:])) > 0.7 > recall_score(y[rows:], plain.predict(X[rows:]))
    )


def test_calibration_is_logistic_regression_on_the_scores():
    random = np.random.default_rng(0)
    scores, weight = random.normal(size=20_000), random.uniform(0.5, 2, 20_000)
    y = np.where(random.logistic(size=20_000) < 3 * scores - 1, 1.0, -1.0)
    expected = LogisticRegression(C=1e6).fit(scores[:, None], y, weight)
    slope, shift = calibrate(scores, y, weight, shift=True)
    np.testing.assert_allclose(
        [slope, slope * shift], [expected.coef_[0, 0], expected.intercept_[0]], atol=0.01
    )
    assert calibrate(-scores, y, weight, shift=False)[0] > 0

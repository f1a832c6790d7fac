"""Sampling, selection, pruning and merging against the slow obvious versions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from glocal.lssvm.centres import fit_on_centres, penalty_matrix
from glocal.lssvm.exact import fit
from glocal.lssvm.kernels import Kernel
from glocal.lssvm.merging import UNASSIGNED, assign, merge
from glocal.lssvm.pruning import prune
from glocal.lssvm.sampling import balanced, bounded_sample
from glocal.lssvm.selection import select_forward
from tests.lssvm_problems import problem

KERNEL = Kernel(0.4)
seeds = st.integers(0, 10_000)


@given(st.lists(st.sampled_from([-1.0, -1.0, 1.0]), min_size=1, max_size=60), st.integers(2, 70))
def test_a_sample_fills_its_limit_and_keeps_each_class_total(labels, limit):
    y, weight = np.array(labels), np.arange(1.0, len(labels) + 1)
    rows, scaled = bounded_sample(y, weight, limit)
    assert len(set(rows)) == min(limit, len(y))
    for label in (-1, 1):
        assert scaled[y[rows] == label].sum() == pytest.approx(weight[y == label].sum())
        assert (y[rows] == label).sum() >= min(limit // 2, (y == label).sum())


def test_balancing_evens_the_classes_and_keeps_the_sum():
    np.testing.assert_allclose(balanced(np.array([1.0, -1, -1]), np.array([2.0, 1, 3])), [3, 0.75, 2.25])


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("seed", range(3))
def test_forward_selection_takes_the_row_that_lowers_the_loss_most(seed, classes):
    x, y, weight = problem(seed, classes=classes)

    def loss(rows):
        machine = fit_on_centres(x, y, weight, x[rows], KERNEL, 3.0)
        norm = np.sum(machine.alpha * (penalty_matrix(x[rows], KERNEL) @ machine.alpha))
        return 3.0 * np.sum(weight @ (y - machine.decide(x)) ** 2) + norm

    expected = []
    for _ in range(6):
        expected.append(min(set(range(len(x))) - set(expected), key=lambda row: loss([*expected, row])))
    assert select_forward(x, y, weight, KERNEL, 3.0, 6).tolist() == expected


def test_selection_within_one_class_covers_every_cluster():
    x = 0.1 * problem(0, rows=90)[0] + 10 * (np.arange(90) // 30)[:, None]
    assert set(select_forward(x, -np.ones(90), np.ones(90), KERNEL, 1.0, 3) // 30) == {0, 1, 2}


@pytest.mark.parametrize("rows", [1, 2, 40])
def test_selection_among_identical_rows_returns_distinct_row_numbers(rows):
    chosen = select_forward(np.ones((rows, 2)), np.resize([1.0, -1], rows), np.ones(rows), KERNEL, 1.0, 8)
    assert 1 <= len(chosen) == len(set(chosen)) <= min(rows, 8)


def test_compaction_stays_close_to_the_exact_fit():
    x, y, weight = problem(0, rows=600)
    small = fit_on_centres(x, y, weight, x[select_forward(x, y, weight, KERNEL, 0.3, 64)], KERNEL, 0.3)
    assert len(small.centres) == 64
    assert np.abs(small.decide(x) - fit(x, y, weight, KERNEL, 0.3).decide(x)).mean() < 0.02


@pytest.mark.parametrize("seed", range(4))
def test_pruning_matches_refitting_at_every_pass(seed):
    x, y, weight = problem(seed, rows=80)

    def refit(rows):
        return fit(x[rows], y[rows], weight[rows], KERNEL, 3.0)

    kept = np.arange(80)
    allowed = sum(weight[i] for i in kept if y[i] * refit(np.delete(kept, i)).decide(x[[i]])[0] <= 0)
    while True:
        fewer = np.delete(kept, np.abs(refit(kept).alpha).argsort()[: max(1, len(kept) // 20)])
        if weight @ (y * refit(fewer).decide(x) <= 0) > allowed:
            break
        kept = fewer
    assert len(kept) < 80
    assert prune(x, y, weight, KERNEL, 3.0).tolist() == kept.tolist()


@given(seeds, st.integers(3, 12))
def test_pruning_meets_its_budget_and_keeps_every_class(seed, budget):
    x, y, weight = problem(seed, classes=3)
    kept = prune(x, y, weight, KERNEL, 3.0, budget)
    assert len(kept) <= budget
    assert set(y[kept].argmax(axis=1)) == {0, 1, 2}


@pytest.mark.parametrize(("rows", "expected"), [(1, 1), (100, 5), (400, 8)])
def test_pruning_one_class_keeps_a_few_rows(rows, expected):
    assert len(prune(problem(0, rows)[0], np.ones(rows), np.ones(rows), KERNEL, 3.0, 8)) == expected


@given(seeds)
def test_merging_averages_the_nearest_rows_of_the_same_class(seed):
    x, y, weight = problem(seed)
    owner = assign(x, y, x[:8], y[:8])
    distance = np.where(y[:, None] == y[:8], np.linalg.norm(x[:, None] - x[:8], axis=2), np.inf)
    np.testing.assert_array_equal(owner, np.where(np.isin(y, y[:8]), distance.argmin(axis=1), UNASSIGNED))
    means, totals = merge(x, weight, owner, 8)
    for centre in range(8):
        own = owner == centre
        np.testing.assert_allclose(means[centre], np.average(x[own], axis=0, weights=weight[own]))
        assert totals[centre] == pytest.approx(weight[own].sum())


def test_rows_of_a_class_without_a_centre_join_no_mean():
    x, y = np.array([[1.0], [3.0], [100.0]]), np.array([1, 1, -1])
    means, totals = merge(x, np.ones(3), assign(x, y, np.array([[0.0], [50.0]]), np.array([1, 1])), 2)
    assert (means.tolist(), totals.tolist()) == ([[2], [0]], [2, 0])

"""Each fast fit and closed form against the slow obvious version."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics.pairwise import pairwise_kernels

from glocal.lssvm import kernels
from glocal.lssvm.centres import fit_on_centres, penalty_matrix
from glocal.lssvm.exact import fit
from glocal.lssvm.kernels import Kernel, typical_gamma
from glocal.lssvm.tuning import C_GRID, margin_loss, tune
from glocal.lssvm.validation import held_out_residuals, spectrum
from tests.lssvm_problems import problem

KERNELS = [Kernel(0.4), Kernel(0.5, "linear"), Kernel(0.3, "poly", 2, 1.5)]
seeds = st.integers(0, 10_000)


@pytest.mark.parametrize("kernel", KERNELS)
def test_kernels_agree_with_scikit_learn(kernel):
    x, _, _ = problem(0)
    settings = {"gamma": kernel.gamma, "degree": kernel.degree, "coef0": kernel.coef0}
    expected = pairwise_kernels(x, x[:7], kernel.name, filter_params=True, **settings)
    np.testing.assert_allclose(kernel(x, x[:7]), expected * (0.5 if kernel.name == "linear" else 1))


def test_single_precision_survives_rows_far_from_the_origin():
    x = (problem(0)[0] + 1e4).astype(np.float32)
    found = Kernel(np.float64(0.4))(x, x)
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, Kernel(0.4).gram(x), atol=1e-5)


def test_identical_rows_have_a_finite_width():
    assert typical_gamma(np.full((7, 3), 0.1), np.arange(1.0, 8)) == 1


@given(seeds, st.sampled_from(KERNELS), st.sampled_from([2, 3]))
def test_the_exact_fit_meets_the_optimality_conditions(seed, kernel, classes):
    x, y, weight = problem(seed, classes=classes)
    machine = fit(x, y, weight, kernel, 3.0)
    np.testing.assert_allclose(machine.alpha.T, 3.0 * weight * (y - machine.decide(x)).T, atol=1e-8)
    np.testing.assert_allclose(machine.alpha.sum(axis=0), 0, atol=1e-8)


@given(seeds, st.sampled_from(KERNELS))
def test_a_fit_on_centres_is_the_least_squares_solution(seed, kernel):
    x, y, weight = problem(seed)
    centres = x[:9] + 0.1
    design = np.column_stack([kernel(x, centres), np.ones(len(x))])
    penalty = np.column_stack([np.linalg.cholesky(penalty_matrix(centres, kernel)).T, np.zeros(9)])
    root = np.sqrt(3.0 * weight)
    solution = np.linalg.lstsq(np.vstack([design * root[:, None], penalty]), np.pad(y * root, (0, 9)))[0]
    machine = fit_on_centres(x, y, weight, centres, kernel, 3.0)
    np.testing.assert_allclose(machine.decide(x), design @ solution, atol=1e-6)


def test_every_row_as_a_centre_even_twice_gives_the_exact_fit():
    x, y, weight = problem(1, classes=3)
    machine = fit_on_centres(x, y, weight, np.vstack([x, x]), KERNELS[0], 3.0)
    np.testing.assert_allclose(machine.decide(x), fit(x, y, weight, KERNELS[0], 3.0).decide(x), atol=1e-4)


def test_chunks_change_nothing(monkeypatch):
    x, y, weight = problem(2, rows=700)
    whole = fit_on_centres(x, y, weight, x[:9], KERNELS[0], 3.0).decide(x)
    monkeypatch.setattr(kernels, "CHUNK_CELLS", 1)
    np.testing.assert_allclose(fit_on_centres(x, y, weight, x[:9], KERNELS[0], 3.0).decide(x), whole)


@given(
    seeds, st.sampled_from(KERNELS), st.sampled_from([2, 3]), st.sampled_from([2, 13, None]), st.booleans()
)
def test_held_out_residuals_are_those_of_refitting(seed, kernel, classes, block_count, exact):
    x, y, weight = problem(seed, classes=classes)
    centres = None if exact else x[:6] + 0.1
    blocks = np.arange(len(x)) % (block_count or len(x))
    found = held_out_residuals(
        spectrum(x, weight, kernel, centres), y, [0.1, 30.0], blocks if block_count else None
    )
    for C, residuals in zip([0.1, 30.0], found, strict=True):
        for block in np.unique(blocks):
            out = blocks == block
            rest = x[~out], y[~out], weight[~out]
            machine = fit(*rest, kernel, C) if exact else fit_on_centres(*rest, centres, kernel, C)
            np.testing.assert_allclose(residuals[out], y[out] - machine.decide(x[out]), atol=1e-5)


@pytest.mark.parametrize("frequency", [0.3, 4])
def test_the_width_search_comes_close_to_a_full_grid(frequency):
    x, _, weight = problem(3, rows=200)
    x = 50 * x[:, :2]
    y = np.sign(np.sin(frequency * x[:, 0] / 50))
    grid = [Kernel(typical_gamma(x, weight) * 3.0**step) for step in range(-5, 6)]
    tuned = tune(x, y, weight)
    assert tuned.loss <= 1.05 * tune(x, y, weight, kernels=grid).loss
    assert tuned.loss == margin_loss(y, tuned.scores, weight)


def test_tuning_does_not_depend_on_the_unit_of_the_weights():
    x, y, weight = problem(4)
    np.testing.assert_allclose(tune(x, y, 1000 * weight).scores, tune(x, y, weight).scores, atol=1e-6)


def test_blocks_keep_near_copies_from_validating_each_other():
    x, _, weight = problem(5, rows=120)
    blocks = np.arange(120) // 4
    x, y = x[blocks] + 1e-3 * x, np.where(blocks % 2, 1.0, -1.0)
    assert tune(x, y, weight).loss < 0.1
    assert tune(x, y, weight, blocks=blocks).loss > 0.7


@pytest.mark.parametrize("rows", [1, 2, 5])
def test_a_few_rows_of_one_class_in_one_block_give_that_class(rows):
    x, y, weight = np.ones((rows, 3)), -np.ones(rows), np.ones(rows)
    tuned = tune(x, y, weight, blocks=np.zeros(rows, int))
    assert tuned.C in C_GRID
    np.testing.assert_allclose(fit(x, y, weight, tuned.kernel, tuned.C).decide(x + 1), -1)

"""Partitions, the holdout and the moving of centres."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from glocal.lssvm.centres import fit_on_centres
from glocal.lssvm.holdout import tune_on_holdout
from glocal.lssvm.kernels import Kernel
from glocal.lssvm.partition import kmeans_labels, split_large
from glocal.lssvm.refinement import descent, refine
from glocal.lssvm.rows import Rows, held_out_fifth
from glocal.lssvm.tuning import C_GRID, margin_loss
from tests.lssvm_problems import problem

KERNEL = Kernel(0.4)


def some_rows(seed, count, classes=2):
    return Rows(*problem(seed, count, classes), np.arange(count))


@given(st.integers(0, 1000), st.integers(1, 600), st.sampled_from([1, 0.3, 0]))
def test_parts_hold_every_row_once_and_keep_their_bound_even_among_copies(seed, count, resolution):
    x = np.round(problem(seed, count)[0] * resolution)
    parts = split_large(x, [np.arange(count)], 20)
    assert sorted(np.concatenate(parts)) == list(range(count))
    assert all(1 <= len(part) <= 20 for part in parts)


def test_kmeans_finds_distant_clusters():
    cluster = np.arange(300) % 3
    np.testing.assert_array_equal(kmeans_labels(problem(0, 300)[0] + 50 * cluster[:, None], 3), cluster)


def test_the_holdout_is_a_fifth_of_each_class_in_runs_of_neighbours():
    place = np.random.default_rng(0).permutation(1000)
    rows = Rows(np.zeros((1000, 1)), np.where(place < 250, 1.0, -1.0), np.ones(1000), place)
    held = np.sort(place[held_out_fifth(rows)])
    assert ((held < 250).sum(), (held >= 250).sum()) == (50, 150)
    assert (np.diff(held) > 1).sum() == 9


@pytest.mark.parametrize("start", [0.01, 1, 10_000])
def test_the_holdout_finds_the_c_that_refitting_finds(start):
    train, held = some_rows(0, 200), some_rows(1, 200)
    centres = train.x[:30]
    scores = {C: fit_on_centres(*train.arrays, centres, KERNEL, C).decide(held.x) for C in C_GRID}
    best = min(C_GRID, key=lambda C: margin_loss(held.y, scores[C], held.weight))
    found = tune_on_holdout(train, held, centres, KERNEL, list(C_GRID), start)
    assert best == found.C
    np.testing.assert_allclose(found.scores, scores[best], atol=1e-8)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_descent_is_the_numerical_gradient(classes):
    rows = some_rows(0, 60, classes)
    centres = rows.x[:4] + 0.2
    machine = fit_on_centres(*rows.arrays, centres, KERNEL, 3.0)

    def downhill(move, log_scale):
        def loss(step):
            scale = np.exp(step * log_scale)
            scores = KERNEL(rows.x * scale, (centres + step * move) * scale) @ machine.alpha + machine.bias
            return np.sum(rows.weight @ (rows.y - scores) ** 2)

        return (loss(-1e-6) - loss(1e-6)) / 2e-6 / (4 * KERNEL.gamma * rows.weight.mean())

    by_centre, by_scale = descent(rows, centres, KERNEL, 3.0)
    moves = np.eye(12).reshape(12, 4, 3)
    np.testing.assert_allclose(by_centre.ravel(), [downhill(move, 0) for move in moves], atol=1e-5)
    np.testing.assert_allclose(by_scale, [downhill(0, column) for column in np.eye(3)], atol=1e-5)


def test_refining_gains_on_new_rows_and_shrinks_the_column_of_noise():
    train, new = some_rows(0, 2000), some_rows(1, 2000)

    def loss(centres, scale):
        machine = fit_on_centres(*train.scaled(scale).arrays, centres * scale, KERNEL, 3.0)
        return margin_loss(new.y, machine.decide(new.x * scale), new.weight)

    centres, scale = refine(train, train.x[:8], KERNEL, 3.0, 32, rescale=True)
    assert loss(centres, scale) < 0.7 * loss(train.x[:8], 1)
    assert scale.argmin() == 2
    assert (refine(train, train.x[:8], KERNEL, 3.0, 4, rescale=False)[1] == 1).all()

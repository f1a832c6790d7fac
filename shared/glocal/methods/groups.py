"""Finding the sites that nobody named: two groups of gateways whose models each fail on the other group.

Gateways move to whichever group's model, fitted without them, suits their vectors better. The models share
their centres, so a group's system is the sum of its members' and each refit is one small solve.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from glocal.arrays import Bools, Floats
from glocal.detection.quality import auc
from glocal.lssvm.centres import penalty_matrix
from glocal.lssvm.kernels import rbf
from glocal.lssvm.sampling import balanced
from glocal.methods.contribution import Contribution
from glocal.methods.method import Method
from glocal.methods.pool import NotEnoughDataError, Pool
from glocal.models.kernel import Head

MIN_GROUP = 2
MAX_SEARCHED = 48
RESTARTS, MOVES = 6, 8
C = 1500.0

FULL_CLASS = 10
"""A class with fewer vectors than this has less say in which group its gateway joins."""

AGREEING_AUC = 0.95
"""Gateways whose one model reaches this, held out, are not searched."""

MAX_LOSS_SHARE = 0.78
"""Two models must leave no more than this of one model's loss. Splitting one real cohort leaves 0.86."""

MAX_CROSS_AUC = 0.7


def disagreeing_groups(pool: Mapping[str, Contribution], method: Method) -> tuple[tuple[str, ...], ...]:
    """The two groups at the first place where there are any, or none."""
    members = list(pool.values())
    if len(members) < 2 * MIN_GROUP:
        return ()
    some = members[:: -(-len(members) // MAX_SEARCHED)]
    try:
        fit = method.fit(some)
    except NotEnoughDataError:
        return ()
    for head, held_out in zip(fit.model.heads.members, fit.by_head.T, strict=True):
        if fit.pool.auc(held_out) < AGREEING_AUC and (found := _search(_Systems(fit.pool, head))):
            return _assign(pool, head, found)
    return ()


class _Systems:
    """Each gateway's part of the LS-SVM on a head's centres. The last unknown is the bias."""

    def __init__(self, pool: Pool, head: Head) -> None:
        examples, row = pool.examples(head.places)
        self.gateway = np.unique(pool.gateway[row], return_inverse=True)[1]
        self.y, self.weight = examples.y, balanced(examples.y, examples.weight) / examples.weight.sum()
        self.design = _design(head, examples.x)
        own = self.gateway == np.arange(self.gateway.max() + 1)[:, None]
        weighted = [self.design[rows].T * self.weight[rows] for rows in own]
        self._left = np.array([part @ self.design[rows] for part, rows in zip(weighted, own, strict=True)])
        self._right = np.array([part @ self.y[rows] for part, rows in zip(weighted, own, strict=True)])
        self._total = own @ self.weight
        self._penalty = np.pad(penalty_matrix(head.machine.centres, head.machine.kernel), (0, 1)) / C
        self._penalty[-1, -1] = 1e-9

    def __len__(self) -> int:
        return len(self._total)

    def solutions(self, group: Bools) -> Floats:
        """For each gateway, the model of the group without it."""
        left = self._left[group].sum(axis=0) - self._left * group[:, None, None]
        right = self._right[group].sum(axis=0) - self._right * group[:, None]
        total = np.maximum(self._total[group].sum() - self._total * group, 1e-3)
        return np.asarray(
            np.linalg.solve(left + self._penalty * total[:, None, None], right[..., None])[..., 0]
        )

    def scores(self, group: Bools) -> Floats:
        return np.asarray(np.vecdot(self.design, self.solutions(group)[self.gateway]))

    def losses(self, group: Bools) -> Floats:
        shortfall = np.maximum(1 - self.y * self.scores(group), 0)
        return np.asarray(np.bincount(self.gateway, self.weight * shortfall**2), float)


def _search(systems: _Systems) -> list[Floats]:
    """The two groups' models, if they disagree."""
    rng = np.random.default_rng(0)
    best, least = None, MAX_LOSS_SHARE * systems.losses(np.ones(len(systems), bool)).sum()
    for _ in range(RESTARTS):
        second = rng.random(len(systems)) < 0.5
        for _ in range(MOVES):
            in_first, in_second = systems.losses(~second), systems.losses(second)
            loss = np.where(second, in_second, in_first).sum()
            if loss < least and min(second.sum(), (~second).sum()) >= MIN_GROUP:
                best, least = second, loss
            # If all moved at once, the groups could swap for ever.
            second = np.where(rng.random(len(systems)) < 0.6, in_second < in_first, second)
    if best is None:
        return []
    rows = best[systems.gateway]
    across = np.where(rows, systems.scores(~best), systems.scores(best))
    crossed = [auc(systems.y[own] > 0, across[own], systems.weight[own]) for own in (rows, ~rows)]
    if not all(value < MAX_CROSS_AUC for value in crossed):
        return []
    return [systems.solutions(group)[group.argmin()] for group in (~best, best)]


def _assign(
    pool: Mapping[str, Contribution], head: Head, models: Sequence[Floats]
) -> tuple[tuple[str, ...], ...]:
    """Every gateway that has the head's place goes to the model that suits it better."""
    groups: tuple[list[str], ...] = ([], [])
    for name, vectors in pool.items():
        examples = Pool.of([vectors]).examples(head.places)[0]
        if len(examples):
            shortfall = np.maximum(1 - examples.y * (models @ _design(head, examples.x).T), 0)
            alike = (examples.y == examples.y[:, None]).sum(axis=1)
            weight = balanced(examples.y, examples.weight) * np.minimum(alike / FULL_CLASS, 1)
            groups[int(np.argmin(shortfall**2 @ weight))].append(name)
    return tuple(sorted(tuple(group) for group in groups)) if all(groups) else ()


def _design(head: Head, x: Floats) -> Floats:
    kernel = rbf(
        (x.astype(np.float64) - head.shift) * head.scale, head.machine.centres, head.machine.kernel.gamma
    )
    return np.column_stack([kernel, np.ones(len(x))])

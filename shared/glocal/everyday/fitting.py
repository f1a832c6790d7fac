"""A model's everyday heads. Each is an LS-SVM on one place with two outputs, which share their centres.

*Likeness* is +1 for the fleet's freezes and -1 for everyday life. *Stepping* is +1 for a wearer on foot and
moving, -1 for one who is shaken by tremor, a vehicle or pedals, and 0 at rest.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Final

import numpy as np

from glocal.arrays import Floats, Ints, Table
from glocal.everyday.gate import GATE
from glocal.everyday.shipped import ACTIVITIES, shipped_windows
from glocal.features.spectral import SPECTRAL
from glocal.lssvm.centres import penalty_matrix
from glocal.lssvm.kernels import Kernel, Machine
from glocal.lssvm.selection import greedy_columns
from glocal.models.kernel import Everyday, Head, Model
from glocal.signals.samples import EVERYDAY, FREEZE, NO_FREEZE

if TYPE_CHECKING:
    from glocal.methods.pool import Pool  # the default method imports this module

CENTRES: Final = 48
SHIPPED_CANDIDATES: Final = 112
SELECTION_STEP: Final = 2
"""Centres are chosen, and likeness is validated, on one row in this many."""

SCALE: Final = 4
"""The features are multiplied by this and the centres are whole numbers, so that each takes a byte."""

KERNEL: Final = Kernel(0.0047 / SCALE**2)
C: Final = 5000.0

DRAWS: Final = {FREEZE: 800, NO_FREEZE: 500, EVERYDAY: 500}
"""The pool is represented by this many draws of each label, however large it is."""

SCATTER: Final = 0.3
"""Added to each feature of a drawn vector. Vectors are averages, and the windows to be scored are not."""

SCATTER_OF_ONE: Final = 2.3
"""This much more, over the root of the number of vectors, since a few show little of the variety."""

WALKING_MG: Final = 60.0
"""Time that a trial labels as not frozen counts as stepping if it is louder than this below 8 Hz."""

CUEING_SCORE: Final = -0.1
QUIET_SAY: Final = 0.17
"""The weight of everyday life that the freeze head scores below `CUEING_SCORE`, and so needs no veto."""

SHAKING_SAY: Final = 1.8
"""In the fit of stepping. Taking a ride for steps opens the gate for as long as the ride lasts."""

OWN_EVERYDAY_SAY: Final = 0.5
"""The weight of the fleet's own everyday vectors, against 1 for the shipped windows."""

REFITS: Final = 2
SETTLED_SAY: Final = 0.02
"""A refit gives this weight to rows that are already beyond their target, so that they stop pulling."""

USUAL_LIKENESS: Final = 0.8
MOST_ALLOWANCE: Final = 0.6
"""Likeness is raised, by this at most, until the freezes of wearers who were left out average the usual."""

FOLDS: Final = 4


@dataclass(frozen=True, eq=False)
class _Rows(Table):
    x: Floats
    target: Floats
    """(n, 2) likeness and stepping."""

    weight: Floats
    """(n, 2) in the fit of each."""

    fold: Ints
    """Which validation fit leaves out this freeze. -1 for the other rows."""

    def by_output(self) -> Iterator[tuple[Floats, Floats]]:
        return zip(self.target.T, self.weight.T, strict=True)


def with_everyday(model: Model, pool: "Pool") -> Model:
    """The model with its knowledge of everyday life. `pool` is what its freeze heads were fitted to."""
    heads = tuple(_fit_head(head, _rows(head, pool)) for head in model.heads.members)
    return replace(model, everyday=Everyday(heads, GATE))


def _rows(freeze_head: Head, pool: "Pool") -> _Rows:
    """Likeness weighs freezes and shipped windows at a half each, and leaves out the rest of the trials.

    Stepping weighs the shipped windows at 0.7 and the trials at 0.3, which show how patients walk. Freezes
    have a small say in it, or whatever resembled one would hold the gate open by itself.
    """
    shipped = shipped_windows(*freeze_head.places)
    stepping, say = np.array(list(ACTIVITIES.values()))[shipped.activity].T
    need = _need(freeze_head, shipped.features)
    say = say * need
    # Steps matter even where the freeze head is quiet.
    stepping_say = np.sqrt(need) * np.where(stepping < 0, SHAKING_SAY, 1)
    weights = (0.5 * say / say.mean(), 0.7 * stepping_say / stepping_say.mean())
    parts = [_table(shipped.features, (-1, stepping), weights)]

    examples, row = pool.examples(freeze_head.places)
    rng = np.random.default_rng(0)
    for label, count in DRAWS.items():
        own = np.flatnonzero(pool.label[row] == label)
        if not len(own):
            continue
        reached = np.cumsum(examples.weight[own])
        drawn = own[np.searchsorted(reached, (np.arange(count) + 0.5) / count * reached[-1])]
        x = examples.x[drawn]
        x += (SCATTER + SCATTER_OF_ONE / len(own) ** 0.5) * rng.standard_normal(x.shape, np.float32)
        if label == FREEZE:
            # A model of one gateway is for that wearer, so what is new to it is another of their freezes.
            source = pool.gateway[row[drawn]] if np.ptp(pool.gateway) else drawn
            fold = np.unique(source, return_inverse=True)[1] % FOLDS
            parts.append(replace(_table(x, (1, 1), (0.5, 0.03)), fold=fold))
        elif label == NO_FREEZE:
            low_mg2 = np.exp(x[:, SPECTRAL.columns("power")][:, :4]).sum(axis=1)
            parts.append(_table(x, (-1, low_mg2 > WALKING_MG**2), (0, 0.3)))
        else:
            weight = 0.5 * OWN_EVERYDAY_SAY * _need(freeze_head, x) / say.mean()
            parts.append(_table(x, (-1, 0), (weight, 0)))
    return _Rows.concatenate(parts)


def _need(freeze_head: Head, x: Floats) -> Floats:
    return np.where(freeze_head.score(x)[:, 0] > CUEING_SCORE, 1, QUIET_SAY)


def _table(x: Floats, targets: tuple[object, object], says: tuple[object, object]) -> _Rows:
    """Rows whose weights add up to about `says`. Each target and say is one number, or one for each row."""
    target, say = (
        np.column_stack([np.full(len(x), part, float) for part in pair]) for pair in (targets, says)
    )
    return _Rows(x, target, say / len(x), np.full(len(x), -1))


def _fit_head(freeze_head: Head, rows: _Rows) -> Head:
    """Its centres are the freeze head's or shipped windows, so it tells no more of any wearer's vectors."""
    x = (rows.x - freeze_head.shift) * np.float32(SCALE)
    candidates = np.concatenate(
        [freeze_head.machine.centres * SCALE, x[:SHIPPED_CANDIDATES]], dtype=np.float32
    )
    centres = _choose_centres(np.rint(candidates).clip(-128, 127), replace(rows, x=x)[::SELECTION_STEP])
    k, penalty = KERNEL(x, centres).astype(np.float64), penalty_matrix(centres, KERNEL) / C
    alpha, bias = zip(*(_fit_output(k, *own, penalty) for own in rows.by_output()), strict=True)
    allowance = _allowance(k[::SELECTION_STEP], rows[::SELECTION_STEP], penalty / SELECTION_STEP)
    raised = np.add(bias, (allowance, 0)).astype(np.float32)
    machine = Machine(KERNEL, centres, np.array(alpha, np.float32).T, raised)
    return replace(freeze_head, scale=np.full_like(freeze_head.scale, SCALE), machine=machine)


def _choose_centres(candidates: Floats, rows: _Rows) -> Floats:
    """By forward selection: two thirds for likeness, and the rest for stepping."""
    k, penalty = KERNEL(rows.x, candidates), penalty_matrix(candidates, KERNEL) / (C * SELECTION_STEP)
    chosen = [
        column
        for own, budget in zip(rows.by_output(), (2 * CENTRES // 3, CENTRES), strict=True)
        for column in greedy_columns(*_system(k, *own, penalty), budget)
    ]
    return candidates[list(dict.fromkeys(chosen))[:CENTRES]]


def _allowance(k: Floats, rows: _Rows, penalty: Floats) -> float:
    """What to add to likeness. The fewer kinds of freeze taught it, the less alike a new wearer's seem."""
    fitted = rows.weight[:, 0] > 0
    k, rows = k[fitted], rows[fitted]
    (target, say), _ = rows.by_output()
    freezes, held_out = rows.fold >= 0, []
    for fold in np.unique(rows.fold[freezes]):
        out = rows.fold == fold
        kept = freezes & ~out
        if not kept.any():
            return MOST_ALLOWANCE
        weight = np.where(kept, say * freezes.sum() / kept.sum(), say * ~out)
        alpha, bias = _fit_output(k, target, weight, penalty)
        held_out.append(k[out] @ alpha + bias)
    return float(np.clip(USUAL_LIKENESS - np.concatenate(held_out).clip(-1, 1).mean(), 0, MOST_ALLOWANCE))


def _fit_output(k: Floats, target: Floats, say: Floats, penalty: Floats) -> tuple[Floats, float]:
    """Alpha and the bias."""
    weight = say
    for _ in range(1 + REFITS):
        alpha = np.linalg.solve(*_system(k, target, weight, penalty))
        fitted = k @ alpha
        bias = float(np.average(target - fitted, weights=weight))
        settled = (np.abs(target) == 1) & (target * (fitted + bias) > 1)
        weight = np.where(settled, SETTLED_SAY, 1) * say
    return alpha, bias


def _system(k: Floats, target: Floats, weight: Floats, penalty: Floats) -> tuple[Floats, Floats]:
    """`K'WK + P / C` and `K'Wy`, about the weighted means, which takes the bias out of the problem."""
    weight = weight.astype(k.dtype)
    root = np.sqrt(weight)
    centred = k - weight @ k / weight.sum()
    centred *= root[:, None]
    return centred.T @ centred + penalty, ((root * target).astype(k.dtype) @ centred).astype(np.float64)

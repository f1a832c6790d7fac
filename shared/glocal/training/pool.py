"""The hub's training: from every gateway's support vectors to one model. Its cost is linear in the pool."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from glocal.arrays import Floats
from glocal.detection.quality import auc
from glocal.errors import InputError
from glocal.lssvm.sampling import balanced
from glocal.methods import PAPER, Method
from glocal.models.kernel import SENSOR_SETS, Heads, Model, columns_of
from glocal.models.scorer import CueRule
from glocal.signals.samples import FREEZE, SENSOR_BITS
from glocal.signals.sensors import V1_SENSORS
from glocal.training.contribution import Contribution
from glocal.training.heads import Examples, Recipe, fit_head, signs
from glocal.training.screening import find_disagreeing, find_implausible
from glocal.training.votes import Votes, count_votes

FOLDS = 8
SCREENING_ROUNDS = 2

# Averages are cleaner than the windows that the model will score, so validation on them picks too large a C
# (it cost 0.015 AUC on both cohorts). The width follows the pool's spread, and C stays as it is.
DEFAULT_RECIPE = Recipe(
    48, lambda y, weight: balanced(y, weight) / weight.sum(), fixed=(0.2, 1500.0), blend=8
)
PAPER_RECIPE = Recipe(96, lambda y, weight: weight, fixed=None)

DEFAULT_CUE = CueRule(gain=2.0, start=0.05, stop=0.15, release=1.5)
PAPER_CUE = CueRule(gain=2.0, start=0.5, stop=0.5, release=0.0)  # no memory: each window by itself

NEEDLESS_SHARE = 0.12
"""The threshold lets through this share of unseen gateways' non-frozen windows, before the cue's filter."""

USUAL_THRESHOLD = 0.05
USUAL_THRESHOLD_GATEWAYS = 6
"""A small pool says little, so the usual threshold counts as much as this many gateways."""


class NotEnoughDataError(InputError):
    """No sensor has examples both of freezing and of its absence."""


@dataclass(frozen=True)
class PoolFit:
    model: Model
    contributors: tuple[str, ...]

    suspects: dict[str, str]
    """The gateways that were left out, and why."""

    validation_auc: float | None
    """On the vectors of gateways left out in turn. Averages flatter it."""


def train_pool(pool: Mapping[str, Contribution], method: Method) -> PoolFit:
    """The same pool gives the same model, in any order."""
    pool = {name: pool[name] for name in sorted(pool) if len(pool[name])}
    screened = method is not PAPER
    suspects = find_implausible(pool) if screened else {}
    for rounds_left in reversed(range(SCREENING_ROUNDS + 1)):
        trusted = {name: vectors for name, vectors in pool.items() if name not in suspects}
        model, votes, held_out = fit_pool(list(trusted.values()), method)
        found = find_disagreeing(list(trusted), votes, held_out) if screened and rounds_left else {}
        if not found:
            break
        suspects |= found
    seen = ~np.isnan(held_out)
    validation = auc(votes.label[seen] == FREEZE, held_out[seen], votes.weight[seen])
    return PoolFit(model, tuple(trusted), suspects, None if np.isnan(validation) else validation)


def fit_pool(pool: Sequence[Contribution], method: Method) -> tuple[Model, Votes, Floats]:
    """The model of these gateways with no screening, their votes, and each vector's held-out score or NaN."""
    votes = count_votes(pool, tempered=method is not PAPER)
    heads, by_head = _fit_heads(pool, votes, method)
    if method is PAPER:
        thresholds, cue = np.zeros(len(SENSOR_SETS)), PAPER_CUE
    else:
        thresholds, cue = np.array([_threshold(votes, by_head, mix) for mix in heads.mix]), DEFAULT_CUE
    thresholds = np.where(heads.mix.any(axis=1), thresholds, np.nan).astype(np.float32)
    mix = heads.mix[votes.working @ SENSOR_BITS]
    held_out = np.where(mix.any(axis=1), np.where(mix > 0, mix * by_head, 0).sum(axis=1), np.nan)
    return Model(method.feature_set, heads, thresholds, cue), votes, held_out


def _fit_heads(pool: Sequence[Contribution], votes: Votes, method: Method) -> tuple[Heads, Floats]:
    """A head for each sensor, and each vector's held-out score from each head (vectors, heads)."""
    wanted: list[tuple[int, ...]] = [(sensor,) for sensor in range(len(V1_SENSORS))]
    if method is PAPER and len(together := np.flatnonzero(votes.working.any(axis=0))) > 1:
        wanted.append(tuple(together.tolist()))
    heads, held_out = [], []
    for sensors in wanted:
        rows = votes.working[:, sensors].all(axis=1)
        y = signs(votes.label[rows])
        if len(np.unique(y)) < 2:
            continue
        x = np.concatenate([columns_of(vectors.features, sensors) for vectors in pool])[rows].astype(
            np.float32, copy=False
        )
        examples = Examples(x, y, y, votes.weight[rows], votes.gateway[rows] % FOLDS)
        head, scores = fit_head(sensors, examples, PAPER_RECIPE if method is PAPER else DEFAULT_RECIPE)
        heads.append(head)
        held_out.append(np.full(len(votes), np.nan))
        held_out[-1][rows] = scores
    if not heads:
        raise NotEnoughDataError(
            "Training needs time labelled as frozen and time labelled as not, from the same sensor. "
            "Add a labelled recording with a few seconds or more of each."
        )
    return Heads(tuple(heads)), np.column_stack(held_out)


def _threshold(votes: Votes, held_out: Floats, mix: Floats) -> float:
    """For one set of sensors, from the held-out scores of the non-frozen vectors that have them all."""
    scores = held_out[:, mix > 0] @ mix[mix > 0]
    rows = (votes.label != FREEZE) & ~np.isnan(scores)
    gateways = len(np.unique(votes.gateway[rows]))
    if gateways < 3:
        return USUAL_THRESHOLD
    found = np.quantile(scores[rows], 1 - NEEDLESS_SHARE, weights=votes.weight[rows], method="inverted_cdf")
    # Where most labelled time is rest, that share would cue through ordinary walking.
    step = np.clip(found - USUAL_THRESHOLD, -0.3, 0.5)
    return float(USUAL_THRESHOLD + step * gateways / (gateways + USUAL_THRESHOLD_GATEWAYS))

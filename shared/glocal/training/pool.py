"""The hub's training: from every gateway's support vectors to one model."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from glocal.errors import InputError
from glocal.lssvm.centres import fit_on_centres
from glocal.lssvm.kernels import Kernel, typical_gamma
from glocal.lssvm.sampling import balanced, bounded_sample
from glocal.methods import PAPER, Method
from glocal.models.kernel import SENSOR_SETS, Heads, Model
from glocal.models.scorer import CueRule
from glocal.training.contribution import Contribution


class NotEnoughDataError(InputError):
    """No sensor has examples of both freezing and its absence."""


@dataclass(frozen=True)
class PoolFit:
    model: Model
    contributors: tuple[str, ...]
    suspects: dict[str, str]
    validation_auc: float | None


def train_pool(pool: Mapping[str, Contribution], method: Method) -> PoolFit:
    names = tuple(name for name in sorted(pool) if len(pool[name]))
    seen = []
    if names:
        v = Contribution.concatenate(pool[name] for name in names)
        seen = [s for s in SENSOR_SETS[1:] if len(np.unique(v.label[v.working[:, s].all(axis=1)])) == 2]
    if not seen:
        raise NotEnoughDataError(
            "Training needs time labelled as freezing and as not. Add labelled recordings."
        )
    sensors = np.flatnonzero(np.any(seen, axis=0))
    x, y = v.features[:, sensors], 2.0 * v.label - 1
    shift = x.mean(axis=0).astype(np.float16).astype(np.float32)
    spread = x.std(axis=0) + 1e-2 if method is PAPER else np.ones_like(shift)
    scale = (12 / spread).astype(np.float16).astype(np.float32)
    x = (x - shift) * scale
    centres = x[bounded_sample(y, v.count * 1.0, 64)[0]].clip(-127, 127).round()
    gamma, alpha, bias = np.zeros((len(sensors), len(seen))), np.zeros((len(centres), len(seen))), []
    for h, s in enumerate(seen):
        rows, own = v.working[:, s].all(axis=1), s[sensors]
        z, weight = x[rows][:, own].reshape(rows.sum(), -1), balanced(y[rows], v.count[rows] * 1.0)
        kernel = Kernel(0.3 * typical_gamma(z, weight))
        basis = centres[:, own].reshape(len(centres), -1)
        machine = fit_on_centres(z, y[rows], weight / weight.sum(), basis, kernel, 1000)
        gamma[own, h], alpha[:, h] = kernel.gamma, machine.alpha
        bias.append(machine.bias)
    mix = (SENSOR_SETS[:, None] >= np.array(seen)).all(axis=2) * 1.0
    mix /= mix.sum(axis=1, keepdims=True).clip(1)
    offset = np.where(mix.any(axis=1), mix @ bias - 0.2, np.nan)
    arrays = (a.astype(np.float32) for a in (gamma, alpha, mix, offset))
    heads = Heads(sensors, shift, scale, centres.astype(np.int8), *arrays)
    return PoolFit(Model(method.feature_set, heads, CueRule(0.5, 0.3)), names, {}, None)

"""The hub's training: from every gateway's support vectors to a model for the fleet and one for each site."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from types import MappingProxyType

import numpy as np

from glocal.detection.quality import auc
from glocal.methods.contribution import Contribution
from glocal.methods.method import Method
from glocal.methods.pool import Fit, NotEnoughDataError
from glocal.models.kernel import Model
from glocal.signals.samples import FREEZE

BROKEN_AUC = 0.5


@dataclass(frozen=True)
class PoolFit:
    model: Model

    contributors: tuple[str, ...]
    """Every gateway whose vectors are in the model, those that it borrows from included."""

    validation_auc: float | None
    """On the vectors of gateways left out in turn. Averages flatter it."""

    borrowed: float = 0.0
    """What a gateway of another site weighs beside one of this site."""

    fault: str | None = None
    """Why the model must not be released, and the remedy."""


@dataclass(frozen=True)
class FleetFit:
    fleet: PoolFit

    by_site: dict[str, PoolFit]
    """A site that cannot train a model of its own is absent, and uses the fleet's."""

    suspects: dict[str, str]
    """The gateways that were left out, and why."""

    groups: tuple[tuple[str, ...], ...]
    """Groups of gateways that disagree, although no site tells them apart."""

    def for_site(self, site: str | None) -> PoolFit:
        return self.by_site.get(site or "", self.fleet)


def train_fleet(
    pool: Mapping[str, Contribution],
    method: Method,
    sites: Mapping[str, str] = MappingProxyType({}),
    trusted: Collection[str] = (),
) -> FleetFit:
    """The same pool gives the same models, in any order. Screening never leaves out the `trusted`."""
    pool = {name: pool[name] for name in sorted(pool) if len(pool[name])}
    screening = method.screen(pool, sites, trusted)
    pool = {name: vectors for name, vectors in pool.items() if name not in screening.suspects}
    by_site = {}
    for site in sorted({sites[name] for name in pool if sites.get(name)}):
        try:
            by_site[site] = _fit({name: pool[name] for name in pool if sites.get(name) == site}, method)
        except NotEnoughDataError:
            continue
    return FleetFit(_fit(pool, method), by_site, screening.suspects, screening.groups)


def _fit(pool: Mapping[str, Contribution], method: Method) -> PoolFit:
    fit = method.fit(list(pool.values()))
    return PoolFit(fit.model, tuple(pool), _validation_auc(fit), fault=method.shortfall(pool.values()))


def _validation_auc(fit: Fit) -> float | None:
    seen = ~np.isnan(fit.held_out)
    found = auc(fit.pool.label[seen] == FREEZE, fit.held_out[seen], fit.pool.weight[seen])
    return None if np.isnan(found) else found

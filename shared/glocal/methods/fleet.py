"""The hub's training: from every gateway's support vectors to a model for the fleet and one for each site."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from types import MappingProxyType

import numpy as np

from glocal.methods.contribution import Contribution
from glocal.methods.groups import disagreeing_groups
from glocal.methods.method import Method
from glocal.methods.pool import Fit, NotEnoughDataError, Pool, fewest_in_a_class
from glocal.models.kernel import Model
from glocal.signals.sensors import place_of, places_of

BORROWED = (0.1, 0.3, 1.0)
"""What the other sites together may weigh beside a site itself."""

MIN_GAIN = 0.02
"""In held-out AUC on the site's own gateways, for each step of borrowing."""

UNVALIDATED_AUC = 0.75
"""What a site alone is taken to reach when it has too few wearers to leave one out."""

ALIKE_AUC = 0.7
"""Where the others' model did worse than this at a site, borrowing that seemed to gain cost up to 0.2 AUC."""

MAX_LENDERS = 64

BROKEN_AUC = 0.5

MIN_VECTORS_TO_CONDEMN, MIN_VECTORS_TO_BORROW = 4, 10
"""Of each class. Validation on fewer is too noisy to act on."""


@dataclass(frozen=True)
class PoolFit:
    model: Model

    contributors: tuple[str, ...]
    """Every gateway whose vectors are in the model, those that it borrows from included."""

    validation_auc: float | None
    """On the vectors of its own gateways, left out in turn. Averages flatter it."""

    borrowed: float = 0.0
    """What the other sites together weigh beside this one."""

    fault: str | None = None
    """Why the model must not be released, and the remedy."""


@dataclass(frozen=True)
class FleetFit:
    fleet: PoolFit

    by_site: dict[str, PoolFit]
    """A site with too few labels for a model of its own is absent, and uses the fleet's."""

    suspects: dict[str, str]
    """The gateways that were left out, and why."""

    method: Method = field(repr=False)
    siteless: Mapping[str, Contribution] = field(repr=False)

    def for_site(self, site: str | None) -> PoolFit:
        return self.by_site.get(site or "", self.fleet)

    @cached_property
    def groups(self) -> tuple[tuple[str, ...], ...]:
        """Gateways with no site, in groups that would each do better with a model of its own."""
        return disagreeing_groups(self.siteless, self.method)


def train_fleet(
    pool: Mapping[str, Contribution],
    method: Method,
    sites: Mapping[str, str] = MappingProxyType({}),
    trusted: Collection[str] = (),
) -> FleetFit:
    """The same pool gives the same models, in any order. Screening never leaves out the `trusted`."""
    members: dict[str, dict[str, Contribution]] = {}
    for name in sorted(pool):
        if len(pool[name]):
            members.setdefault(sites.get(name) or "", {})[name] = pool[name]
    # Sites do not freeze alike, so a gateway is judged by those of its own site.
    suspects = {name: why for own in members.values() for name, why in method.screen(own, trusted).items()}
    members = {site: _without(own, suspects) for site, own in members.items()}
    pool = dict(sorted(entry for own in members.values() for entry in own.items()))

    fleet = _judged(method.fit(list(pool.values())), tuple(pool), len(pool), method)
    by_site = {}
    for site, own in sorted(members.items()):
        if site and own and not method.shortfall(own.values()):
            try:
                by_site[site] = (
                    fleet if len(own) == len(pool) else _fit_site(own, _without(pool, own), method)
                )
            except NotEnoughDataError:
                continue
    return FleetFit(fleet, by_site, suspects, method, members.get("", {}))


def _fit_site(own: Mapping[str, Contribution], others: Mapping[str, Contribution], method: Method) -> PoolFit:
    """The site's own model, with as much of the others' vectors as its held-out gateways gain from."""
    alone = method.fit(list(own.values()))
    best = _judged(alone, tuple(own), len(own), method)
    if (best.validation_auc or 0) > 1 - MIN_GAIN or fewest_in_a_class(
        alone.pool.label
    ) < MIN_VECTORS_TO_BORROW:
        return best
    lenders = _lenders(others, alone.model.heads.places)
    if not _freeze_alike(alone, lenders, method):
        return best
    members = [*own.values(), *lenders.values()]
    for borrowed in BORROWED:
        say = np.repeat([1.0, min(borrowed * len(own) / len(lenders), 0.99)], [len(own), len(lenders)])
        trial = _judged(method.fit(members, say), (*own, *lenders), len(own), method, borrowed)
        if (trial.validation_auc or 0) > (best.validation_auc or UNVALIDATED_AUC) + MIN_GAIN:
            best = trial
    return best


def _freeze_alike(site: Fit, lenders: Mapping[str, Contribution], method: Method) -> bool:
    """Whether the lenders' own model tells this site's freezes."""
    try:
        model = method.fit(list(lenders.values())).model
    except NotEnoughDataError:
        return False
    some = site.pool.members[:MAX_LENDERS]
    scores = np.concatenate([model.score(vectors.as_windows()) for vectors in some])
    return Pool.of(some).auc(scores) > ALIKE_AUC


def _lenders(others: Mapping[str, Contribution], places: tuple[str, ...]) -> dict[str, Contribution]:
    """Some of the other gateways, with only their sensors at these places, where the site can validate."""
    names = [name for name, vectors in others.items() if set(places_of(vectors.sensors)) & set(places)]
    lenders = {}
    for name in names[:: -(-len(names) // MAX_LENDERS) or 1]:
        vectors = others[name]
        shared = vectors.with_sensors(tuple(s for s in vectors.sensors if place_of(s) in places))
        if len(rows := np.flatnonzero(shared.working.any(axis=1))):
            lenders[name] = shared[rows]
    return lenders


def _judged(fit: Fit, names: tuple[str, ...], own: int, method: Method, borrowed: float = 0.0) -> PoolFit:
    """With its validation on the first `own` gateways, and what is wrong with it."""
    held_out = np.where(fit.pool.gateway < own, fit.held_out, np.nan)
    validation = fit.pool.auc(held_out)
    fault = method.shortfall(fit.pool.members)
    enough = fewest_in_a_class(fit.pool.label[~np.isnan(held_out)]) >= MIN_VECTORS_TO_CONDEMN
    if not fault and enough and validation < BROKEN_AUC:
        fault = (
            f"it is worse than chance on gateways left out in turn (AUC {validation:.2f}): check their "
            "labels and sensors, or name their sites if they are from different ones"
        )
    return PoolFit(fit.model, names, None if np.isnan(validation) else validation, borrowed, fault)


def _without(pool: Mapping[str, Contribution], names: Collection[str]) -> dict[str, Contribution]:
    return {name: vectors for name, vectors in pool.items() if name not in names}

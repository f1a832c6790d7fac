"""The ways of getting a model that can be scored side by side."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Final

from glocal.features.windows import Windows
from glocal.methods import DEFAULT, PAPER, Method
from glocal.methods.contribution import Contribution, as_vectors
from glocal.methods.fleet import train_fleet
from glocal.methods.pool import NotEnoughDataError
from glocal.models.scorer import Scorer
from glocal.wire.vectors import pack_contribution
from glocal_sim.evaluation.freeze_index import FREEZE_INDEX, fit_freeze_index

ModelOfSite = Callable[[str], Scorer]


@dataclass(frozen=True)
class Contender:
    name: str
    method: Method

    share: Callable[[Windows, int], Any]
    """What one patient's windows give to training, in one draw of what is random."""

    fit: Callable[[Mapping[str, Any], Mapping[str, str]], ModelOfSite]
    """From each patient's share and site. It, or its result, raises `NotEnoughDataError` for no model."""

    personal: bool = False
    """Whether a known wearer also gets a correction."""

    federated: bool = False

    random: bool = False
    """Whether one draw differs from another."""

    def uplink_bytes(self, shares: Mapping[str, Any]) -> dict[str, int]:
        """The size of each patient's upload. A baseline has none."""
        uploads = shares if self.federated else {}
        return {name: len(pack_contribution(share, self.method)) for name, share in uploads.items()}


def _federated(method: Method, *, random: bool) -> Contender:
    """The gateway's and the hub's own training."""

    def fit(pool: Mapping[str, Contribution], sites: Mapping[str, str]) -> ModelOfSite:
        fleet = train_fleet(pool, method, sites)

        def released(site: str) -> Scorer:
            if fault := fleet.for_site(site).fault:
                raise NotEnoughDataError(fault)
            return fleet.for_site(site).model

        return released

    return Contender(method.name, method, method.summarise, fit, True, True, random)


def _baseline(name: str, method: Method, fit: Callable[[Mapping[str, Windows]], Scorer]) -> Contender:
    """One model for every site, from all the windows in one place."""

    def fit_once(patients: Mapping[str, Windows], _sites: Mapping[str, str]) -> ModelOfSite:
        model = fit(patients)
        return lambda _site: model

    return Contender(name, method, lambda windows, _draw: windows, fit_once)


CONTENDERS: Final = {
    contender.name: contender
    for contender in (
        _federated(DEFAULT, random=True),
        _federated(PAPER, random=False),
        replace(_federated(DEFAULT, random=True), name="uncorrected", personal=False),
        _baseline("central", DEFAULT, lambda own: DEFAULT.fit([*map(as_vectors, own.values())]).model),
        _baseline("freeze-index", FREEZE_INDEX, fit_freeze_index),
    )
}

"""The ways of getting a model that can be scored side by side."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Final

from glocal.features.windows import Windows
from glocal.methods import DEFAULT, PAPER, Method
from glocal.methods.contribution import as_vectors
from glocal.methods.fleet import train_fleet
from glocal.models.scorer import Scorer
from glocal.wire.vectors import pack_contribution
from glocal_sim.evaluation.freeze_index import FREEZE_INDEX, fit_freeze_index


@dataclass(frozen=True)
class Contender:
    name: str
    method: Method

    share: Callable[[Windows], Any]
    """What one patient's windows give to training."""

    fit: Callable[[Mapping[str, Any]], Scorer]
    """The model, from each patient's share."""

    personal: bool = False
    """Whether a known wearer also gets a correction."""

    federated: bool = False

    def uplink_bytes(self, shares: Mapping[str, Any]) -> dict[str, int]:
        """The size of each patient's upload. A baseline has none."""
        uploads = shares if self.federated else {}
        return {name: len(pack_contribution(share, self.method)) for name, share in uploads.items()}


def _federated(method: Method) -> Contender:
    """The gateway's and the hub's own training."""
    return Contender(
        method.name,
        method,
        share=method.summarise,
        fit=lambda pool: train_fleet(pool, method).fleet.model,
        personal=True,
        federated=True,
    )


CONTENDERS: Final = {
    contender.name: contender
    for contender in (
        _federated(DEFAULT),
        _federated(PAPER),
        replace(_federated(DEFAULT), name="uncorrected", personal=False),
        Contender("central", DEFAULT, as_vectors, lambda pool: DEFAULT.fit(list(pool.values())).model),
        Contender("freeze-index", FREEZE_INDEX, lambda windows: windows, fit_freeze_index),
    )
}

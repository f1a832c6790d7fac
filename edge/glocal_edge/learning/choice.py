"""Which model, correction and sensitivity to score a file with."""

import logging
from dataclasses import dataclass

from glocal.database import Database
from glocal.errors import InputError, StateError
from glocal.models.correction import Correction
from glocal.models.scorer import Scorer
from glocal.training.personal import personalise
from glocal_edge.learning.windows import stored_windows
from glocal_edge.store.models import read_model
from glocal_edge.store.wearer import read_wearer

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Choice:
    model: Scorer | None
    correction: Correction | None = None

    @property
    def version(self) -> str | None:
        return self.model.info.version if self.model else None


def active_choice(db: Database) -> Choice:
    """What the service detects with."""
    active = read_model(db, "active")
    try:
        return Choice(active.load(), active.load_correction()) if active else Choice(None)
    except InputError as error:
        raise StateError(
            f"The model in {db.path.parent} does not load. {error} "
            "`glocal-edge pin --off` frees and retrains this wearer's model."
        ) from None


def corrected_choice(db: Database, model: Scorer) -> Choice:
    """Any model, with the wearer's correction to it. Stores nothing."""
    with db.transaction(write=False):
        wearer, active = read_wearer(db), read_model(db, "active")
        if active and active.version == model.info.version:
            if wearer.pinned or (active.correction and not wearer.untrained):
                return Choice(model, active.load_correction())
        elif active and wearer.pinned:
            log.warning("The correction is pinned to model %s, so this one is used as it is.", active.version)
            return Choice(model)
        windows = stored_windows(db, model.method)
    return Choice(model, personalise(model, windows) if len(windows) else None)

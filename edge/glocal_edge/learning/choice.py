"""The wearer's correction to a model that is given as a file."""

import logging

from glocal.models.scorer import Scorer
from glocal.programs.database import Database
from glocal.training.personal import personalise
from glocal_edge.learning.windows import stored_windows
from glocal_edge.store.models import Choice, read_model
from glocal_edge.store.wearer import read_wearer

log = logging.getLogger(__name__)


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

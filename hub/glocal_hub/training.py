"""From the stored pool to a model that is fit to release. Importing this takes a second or two."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Final

import numpy as np

from glocal.detection.quality import auc
from glocal.errors import GlocalError, InputError
from glocal.features.windows import Windows
from glocal.methods import Method, method_of
from glocal.models.export import export_onnx
from glocal.models.runtime import load_onnx
from glocal.programs.database import Database
from glocal.signals.samples import FREEZE
from glocal.training.contribution import Contribution
from glocal.training.pool import train_pool
from glocal.wire.vectors import unpack_contribution
from glocal_hub.history import Candidate
from glocal_hub.releases import Outcome
from glocal_hub.store import standing

MIN_AUC: Final = 0.55
"""On the very vectors that it was trained on. A model under this has learnt nothing."""

MAX_CHECKED_GATEWAYS: Final = 500


def retrain(db: Database) -> Outcome:
    """Train on the pool as it stands. The result depends on nothing else."""
    started_s = time.perf_counter()
    with db.transaction(write=False):
        now = standing(db)
        method = method_of(now.feature_set or "")
        pool, suspects = _read_pool(db, method)
    try:
        fit = train_pool(pool, method)
        suspects |= fit.suspects
        onnx = export_onnx(fit.model)
        check(onnx, [pool[name] for name in fit.contributors])
    except GlocalError as error:
        return Outcome(now.revision, time.perf_counter() - started_s, None, suspects, str(error))
    model = Candidate(fit.model.info.version, method.feature_set, onnx, fit.contributors, fit.validation_auc)
    return Outcome(now.revision, time.perf_counter() - started_s, model, suspects)


def check(onnx: bytes, contributions: Sequence[Contribution]) -> None:
    """Load the file as a gateway will, and see that it tells its contributors' freezes from the rest."""
    # Evenly spaced by their share of freezes, so that the sample has both labels if the fleet has.
    ordered = sorted(contributions, key=lambda part: np.count_nonzero(part.label) / max(len(part), 1))
    chosen = np.linspace(0, len(ordered) - 1, min(len(ordered), MAX_CHECKED_GATEWAYS)).round().astype(int)
    vectors = Contribution.concatenate(ordered[index] for index in chosen)
    features = vectors.features.astype(np.float32)
    windows = Windows(np.zeros(len(vectors)), features, vectors.working, vectors.label)
    scores = load_onnx(onnx).score(windows)
    scored = np.isfinite(scores)
    own_auc = auc(vectors.label[scored] == FREEZE, scores[scored])
    if not own_auc >= MIN_AUC:  # NaN too
        raise GlocalError(
            f"The new model has an AUC of {own_auc:.2f} on its own training vectors, under {MIN_AUC}. "
            "It was not released. Check the gateways' labels."
        )


def _read_pool(db: Database, method: Method) -> tuple[dict[str, Contribution], dict[str, str]]:
    """The contributions, and why any that was accepted can no longer be read."""
    pool, unreadable = {}, {}
    for name, data in db.stream(
        "SELECT name, contribution FROM uploads WHERE feature_set = ?", method.feature_set
    ):
        try:
            vectors = unpack_contribution(data, method)
            # The pool is the hub's largest use of memory, and the wire's type holds it exactly.
            pool[name] = replace(vectors, features=vectors.features.astype(method.wire_dtype))
        except InputError as error:
            unreadable[name] = str(error)
    return pool, unreadable

"""From the stored pool to a model that is fit to release. Importing this takes a second or two."""

import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Final

import numpy as np
from sklearn.metrics import roc_auc_score

from glocal.database import Database
from glocal.errors import GlocalError, InputError
from glocal.features.windows import Windows
from glocal.methods import Method, method_of
from glocal.models.export import export_onnx
from glocal.models.runtime import load_onnx
from glocal.training.contribution import Contribution
from glocal.training.pool import train_pool
from glocal.wire.messages import MAX_RELEASED_MODEL_BYTES
from glocal.wire.vectors import unpack_contribution
from glocal_hub.history import Candidate
from glocal_hub.releases import Outcome
from glocal_hub.store import standing

MIN_AUC: Final = 0.55
"""On the very vectors that it was trained on. A model under this has learnt nothing."""

MAX_CHECKED_GATEWAYS: Final = 500


class StoredPool(Mapping[str, Contribution]):
    """Unpacks a contribution whenever it is asked for, because that takes up to six times the memory."""

    def __init__(self, db: Database, method: Method) -> None:
        self.unreadable: dict[str, str] = {}
        """Why each upload that was once accepted no longer is, as after an upgrade or damage to the disk."""

        self._method = method
        self._packed: dict[str, bytes] = {}
        for name, data in db.stream(
            "SELECT name, contribution FROM uploads WHERE feature_set = ?", method.feature_set
        ):
            try:
                unpack_contribution(data, method)
                self._packed[name] = data
            except InputError as error:
                self.unreadable[name] = str(error)

    def __getitem__(self, name: str) -> Contribution:
        return unpack_contribution(self._packed[name], self._method)

    def __iter__(self) -> Iterator[str]:
        return iter(self._packed)

    def __len__(self) -> int:
        return len(self._packed)


def retrain(db: Database) -> Outcome:
    """Train on the pool as it stands. The result depends on nothing else."""
    started_s = time.perf_counter()
    with db.transaction(write=False):
        now = standing(db)
        method = method_of(now.feature_set or "")
        pool = StoredPool(db, method)
    suspects = dict(pool.unreadable)
    try:
        fit = train_pool(pool, method)
        suspects |= fit.suspects
        onnx = export_onnx(fit.model)
        check(onnx, pool, fit.contributors)
    except GlocalError as error:
        return Outcome(now.revision, time.perf_counter() - started_s, None, suspects, str(error))
    model = Candidate(fit.model.info.version, method.feature_set, onnx, fit.contributors, fit.validation_auc)
    return Outcome(now.revision, time.perf_counter() - started_s, model, suspects)


def check(onnx: bytes, pool: Mapping[str, Contribution], contributors: Sequence[str]) -> None:
    """Load the file as a gateway will, and see that it tells its contributors' freezes from the rest."""
    if len(onnx) > MAX_RELEASED_MODEL_BYTES:
        raise GlocalError(f"The new model has {len(onnx):,} bytes, too many to send. It was not released.")
    # Evenly spaced by their share of freezes, so that the sample has both labels if the fleet has.
    ordered = sorted(contributors, key=lambda name: pool[name].label.mean())
    chosen = np.linspace(0, len(ordered) - 1, min(len(ordered), MAX_CHECKED_GATEWAYS)).round().astype(int)
    vectors = Contribution.concatenate(pool[ordered[index]] for index in chosen)
    windows = Windows(np.zeros(len(vectors)), vectors.features, vectors.working, vectors.label)
    scores = load_onnx(onnx).score(windows)
    scored = np.isfinite(scores)
    labels = vectors.label[scored]
    auc = roc_auc_score(labels, scores[scored]) if len(np.unique(labels)) == 2 else 0.5
    if auc < MIN_AUC:
        raise GlocalError(
            f"The new model has an AUC of {auc:.2f} on its own training vectors, under {MIN_AUC}. "
            "It was not released. Check the gateways' labels."
        )

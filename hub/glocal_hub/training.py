"""From the stored pool to models that are fit to release. Importing this takes a second or two."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Final

import numpy as np

from glocal.detection.quality import auc
from glocal.errors import GlocalError, InputError
from glocal.features.windows import Windows
from glocal.methods import Method, method_of
from glocal.methods.contribution import Contribution
from glocal.methods.fleet import PoolFit, train_fleet
from glocal.models.export import export_onnx
from glocal.models.runtime import load_onnx
from glocal.programs.database import Database
from glocal.signals.samples import FREEZE
from glocal.wire.messages import digest
from glocal.wire.vectors import unpack_contribution
from glocal_hub import sites
from glocal_hub.adoption import Outcome
from glocal_hub.history import Candidate
from glocal_hub.store import FLEET, standing

MIN_AUC: Final = 0.55
"""On the very vectors that it was trained on. A model under this has learnt nothing."""

MAX_CHECKED_GATEWAYS: Final = 500

DAMAGED_UPLOAD: Final = "its upload was damaged on the hub's disk, and it sends that again when it connects"


def retrain(db: Database) -> Outcome:
    """Train on the pool as it stands. The result depends on nothing else."""
    started_s = time.perf_counter()
    with db.transaction(write=False):
        now = standing(db)
        method = method_of(now.feature_set or "")
        pool, suspects = _read_pool(db, method)
        site_of, trusted = sites.by_gateway(db), sites.trusted(db)
    damaged = tuple(name for name in suspects if suspects[name] == DAMAGED_UPLOAD)
    outcome = Outcome(now.revision, suspects=suspects, damaged=damaged)
    try:
        fit = train_fleet(pool, method, site_of, trusted)
    except GlocalError as error:
        outcome.problems[FLEET] = str(error)
    else:
        outcome = replace(outcome, suspects=suspects | fit.suspects, groups=fit.groups)
        for site, each in {FLEET: fit.fleet, **fit.by_site}.items():
            own = {name: pool[name] for name in each.contributors if site in (FLEET, site_of.get(name))}
            try:
                outcome.models[site] = _candidate(each, own)
            except GlocalError as error:
                outcome.problems[site] = f"{error}{_trust_hint(sorted(trusted & own.keys()))}"
    return replace(outcome, retrain_s=time.perf_counter() - started_s)


def _trust_hint(names: list[str]) -> str:
    """Screening did not judge these wearers, so they are the likeliest cause of a broken model."""
    return f" It includes {', '.join(names)}, until `glocal-hub trust NAME --off`." if names else ""


def _candidate(fit: PoolFit, own: Mapping[str, Contribution]) -> Candidate:
    """`own` is the contributions of those whom the model is for, without any that it only borrows from."""
    if fit.fault:
        raise GlocalError(f"The new model was not released: {fit.fault}.")
    onnx, info = export_onnx(fit.model), fit.model.info
    check(onnx, list(own.values()))
    return Candidate(
        info.version, info.feature_set, info.format, onnx, fit.contributors, fit.validation_auc, fit.borrowed
    )


def check(onnx: bytes, contributions: Sequence[Contribution]) -> None:
    """Load the file as a gateway will, and see that it tells its contributors' freezes from the rest."""
    # Evenly spaced by their share of freezes, so that the sample has both labels if the fleet has.
    ordered = sorted(contributions, key=lambda part: np.count_nonzero(part.label == FREEZE) / len(part))
    chosen = np.linspace(0, len(ordered) - 1, min(len(ordered), MAX_CHECKED_GATEWAYS)).round().astype(int)
    vectors = Contribution.concatenate(ordered[index] for index in chosen)
    features = vectors.features.astype(np.float32)
    windows = Windows(
        np.zeros(len(vectors)), features, vectors.working, vectors.label, sensors=vectors.sensors
    )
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
    for name, data, stored_digest in db.stream(
        """SELECT name, CAST(contribution AS BLOB), CAST(upload AS BLOB)
        FROM uploads JOIN gateways USING (name) WHERE feature_set = ?""",
        method.feature_set,
    ):
        try:
            if digest(data).encode() != stored_digest:
                raise InputError(DAMAGED_UPLOAD)
            vectors = unpack_contribution(data, method)
            # The pool is the hub's largest use of memory, and the wire's type holds it exactly.
            pool[name] = replace(vectors, features=vectors.features.astype(method.wire_dtype))
        except InputError as error:
            unreadable[name] = str(error).rstrip(".")
    return pool, unreadable

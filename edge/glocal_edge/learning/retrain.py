"""Bringing the upload, the local model and the correction up to date with the store."""

import fcntl
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from threadpoolctl import threadpool_limits

from glocal.errors import InputError, StateError
from glocal.features.windows import Windows
from glocal.models.scorer import Scorer
from glocal.programs.database import Database
from glocal.wire.vectors import pack_contribution
from glocal_edge.learning.windows import stored_windows
from glocal_edge.store.exchange import queue_upload, read_exchange
from glocal_edge.store.models import (
    Choice,
    StoredModel,
    activate_best,
    active_model,
    awaits_correction,
    drop_corrections,
    given_model,
    write_model,
)
from glocal_edge.store.wearer import Wearer, note_training, read_wearer

log = logging.getLogger(__name__)


def retrain(db: Database, *, share: bool = True) -> None:
    """Do whatever is out of date. Without `share`, new labels wait and only the correction is fitted."""
    if db.unwritable:
        raise StateError(db.unwritable)
    # One thread is faster at these sizes, leaves the other cores to detection, and rounds the same each time.
    with _training_lock(db.path.parent), threadpool_limits(1):
        with db.transaction(write=False):
            wearer, given = read_wearer(db), given_model(db)
            share = share and wearer.untrained
            if not share and not awaits_correction(db):
                return
            windows = stored_windows(db, wearer.method)

        relabelled = share and wearer.revision != wearer.trained_revision
        corrected = given and _corrected(given, windows, wearer, relabelled=relabelled)
        vectors = wearer.method.summarise(windows) if share else None
        model = None if vectors is None else wearer.method.local_model(vectors)

        with db.transaction():
            now = read_wearer(db)
            if now.forgotten or now.method is not wearer.method:
                return
            # If a release or a recall replaced the model meanwhile, the next training corrects the new one.
            replaced = given_model(db) != given
            if relabelled:
                drop_corrections(db)
            if given and not replaced:
                write_model(db, given.kind, corrected)
            if vectors is not None:
                local = StoredModel("local", model.info, None, model.to_bytes()) if model else None
                write_model(db, "local", local)
                if len(windows) or read_exchange(db).outbox:
                    queue_upload(db, pack_contribution(vectors, wearer.method))
                note_training(db, wearer, None if model else wearer.method.shortfall([vectors]))
            activate_best(db)


def corrected_choice(db: Database, model: Scorer) -> Choice:
    """Any model, with the wearer's correction to it. Stores nothing."""
    with db.transaction(write=False):
        wearer, active = read_wearer(db), active_model(db)
        if active and active.version == model.info.version:
            if wearer.pinned or (active.correction and wearer.revision == wearer.trained_revision):
                return Choice(model, active.load_correction())
        elif active and wearer.pinned:
            log.warning("The correction is pinned to model %s, so this one is used as it is.", active.version)
            return Choice(model)
        windows = stored_windows(db, model.method)
    return Choice(model, model.method.personalise(model, windows) if len(windows) else None)


def _corrected(
    given: StoredModel, windows: Windows, wearer: Wearer, *, relabelled: bool
) -> StoredModel | None:
    """A correction changes only with the labels, so an upgrade alone leaves a held model's cues the same."""
    try:
        model = given.load()
    except InputError as error:
        log.warning("Model %s no longer loads, and is dropped. %s", given.version, error)
        return None
    if given.correction and not relabelled:
        return given
    return replace(
        given, correction=None if wearer.pinned else model.method.personalise(model, windows).to_bytes()
    )


@contextmanager
def _training_lock(folder: Path) -> Iterator[None]:
    """One training at a time, so that an old result never overwrites a newer one."""
    descriptor = os.open(folder / "training.lock", os.O_RDONLY | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)

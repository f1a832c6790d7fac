"""Bringing the upload, the local model and the correction up to date with the store."""

import fcntl
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from threadpoolctl import threadpool_limits

from glocal.errors import InputError
from glocal.features.windows import Windows
from glocal.programs.database import Database
from glocal.training.local import contribute, local_model
from glocal.training.personal import personalise
from glocal.wire.vectors import pack_contribution
from glocal_edge.learning.windows import stored_windows
from glocal_edge.store.exchange import queue_upload, read_exchange
from glocal_edge.store.models import StoredModel, awaits_correction, best_model, read_model, write_model
from glocal_edge.store.wearer import Wearer, note_training, read_wearer

log = logging.getLogger(__name__)


def retrain(db: Database, *, share: bool = True) -> None:
    """Do whatever is out of date. Without `share`, new labels wait and only the correction is fitted."""
    # One thread is faster at these sizes, leaves the other cores to detection, and rounds the same each time.
    with _only_trainer(db.path.parent), threadpool_limits(1):
        with db.transaction(write=False):
            wearer = read_wearer(db)
            share = share and wearer.untrained
            if not share and not awaits_correction(db):
                return
            offered = read_model(db, "global")
            windows = stored_windows(db, wearer.method)

        corrected = _corrected(offered, windows) if offered and not wearer.pinned else offered
        upload, local = _trained(wearer, windows) if share else (None, None)

        with db.transaction():
            now = read_wearer(db)
            if now.forgotten or now.method is not wearer.method:
                return
            if share:
                write_model(db, "local", local)
                if upload and (len(windows) or read_exchange(db).outbox):
                    queue_upload(db, upload)
                note_training(db, wearer)
            # A release or a recall may have overtaken us. The next training sees to it.
            if read_model(db, "global") != offered:
                return
            if corrected is None:
                write_model(db, "global", None)
            if not (now.pinned or wearer.pinned):
                write_model(db, "active", corrected or best_model(db))


def _trained(wearer: Wearer, windows: Windows) -> tuple[bytes, StoredModel | None]:
    contribution = contribute(windows, wearer.method)
    model = local_model(contribution, wearer.method)
    local = StoredModel("local", model.info.version, None, model.to_bytes()) if model else None
    return pack_contribution(contribution, wearer.method), local


def _corrected(offered: StoredModel, windows: Windows) -> StoredModel | None:
    try:
        model = offered.load()
    except InputError as error:
        log.warning("Model %s no longer loads, and is dropped. %s", offered.version, error)
        return None
    return replace(offered, correction=personalise(model, windows).to_bytes())


@contextmanager
def _only_trainer(folder: Path) -> Iterator[None]:
    """Wait for any other, so that an old result never overwrites a newer one."""
    descriptor = os.open(folder / "training.lock", os.O_RDONLY | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)

"""What a fleet holds, against what it should hold. The reference is worked out afresh, with no faults."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from glocal.methods import DEFAULT
from glocal.methods.fleet import train_fleet
from glocal.recordings import ReadOptions, open_recording
from glocal.signals.samples import Samples
from glocal.wire.vectors import unpack_contribution
from glocal_edge.config import Config
from glocal_edge.learning.intake import add_files
from glocal_edge.learning.retrain import retrain
from glocal_edge.store.exchange import read_exchange
from glocal_edge.store.folder import open_store
from glocal_edge.store.models import read_model
from glocal_edge.store.recordings import list_recordings, read_samples
from glocal_hub import store as hub_store
from glocal_sim.chaos.fleet import Visit

TOLERANCE_G = 0.002


def missing_visits(state: Path, accepted: Sequence[Visit]) -> list[str]:
    """The visits of which a gateway's store lacks any sample or label."""
    with open_store(state) as db:
        stored = [
            Samples.concatenate(read_samples(db, recording.id))
            for recording in list_recordings(db)
            if recording.labelled_s
        ]
    return [visit.path.name for visit in accepted if not any(_same(visit.samples, each) for each in stored)]


def broken_receipts(state: Path, acknowledged: Mapping[str, int]) -> list[str]:
    """The gateways to which a killed hub acknowledged an upload that it had not committed.

    They would send it again, so the end of the run could not show this.
    """
    with hub_store.open_store(state) as db:
        committed = dict(db.rows("SELECT name, sequence FROM gateways"))
    return [name for name, sequence in acknowledged.items() if committed.get(name, 0) < sequence]


def undisturbed_upload(state: Path, accepted: Sequence[Visit]) -> bytes:
    """What a new gateway in that folder sends after learning the visits."""
    with open_store(state, create=True) as db:
        add_files(db, [open_recording(visit.path, ReadOptions()) for visit in accepted], Config())
        retrain(db)
        return read_exchange(db).outbox or b""


def pool_version(uploads: Mapping[str, bytes]) -> str:
    pool = {name: unpack_contribution(upload, DEFAULT) for name, upload in uploads.items()}
    return train_fleet(pool, DEFAULT).fleet.model.info.version


def active_version(state: Path) -> str | None:
    """That of the hub's model with which the gateway detects, read from the model itself."""
    with open_store(state) as db:
        active = read_model(db, "active")
    return active.load().info.version if active and active.kind == "global" else None


def _same(given: Samples, stored: Samples) -> bool:
    return np.array_equal(given.label, stored.label) and np.allclose(
        given.accel_g, stored.accel_g, atol=TOLERANCE_G
    )

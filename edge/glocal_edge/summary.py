"""What a state folder holds, as data and in words."""

from dataclasses import dataclass

from glocal.errors import InputError
from glocal.programs.database import Database
from glocal.wire.messages import digest
from glocal_edge.store.exchange import read_exchange
from glocal_edge.store.labels import labelled_seconds
from glocal_edge.store.models import Kind, read_model
from glocal_edge.store.wearer import read_wearer


@dataclass(frozen=True)
class ModelSummary:
    version: str
    kind: Kind
    pinned: bool
    corrected: bool
    correction: str | None
    """Why the wearer's correction is or is not applied."""


@dataclass(frozen=True)
class UploadSummary:
    digest: str
    bytes: int
    pending: bool
    """True until the hub has acknowledged it."""

    refusal: str | None


@dataclass(frozen=True)
class Learning:
    labelled_s: float
    frozen_s: float
    untrained: bool
    model: ModelSummary | None
    upload: UploadSummary | None


def summarise_learning(db: Database) -> Learning:
    with db.transaction(write=False):
        wearer, exchange = read_wearer(db), read_exchange(db)
        upload = None
        if exchange.outbox:
            upload = UploadSummary(
                digest(exchange.outbox), len(exchange.outbox), exchange.pending, exchange.refusal
            )
        return Learning(*labelled_seconds(db), wearer.untrained, summarise_model(db), upload)


def summarise_model(db: Database) -> ModelSummary | None:
    active = read_model(db, "active")
    if active is None:
        return None
    try:
        correction = active.load_correction()
        corrected, reason = (correction.active, correction.reason) if correction else (False, None)
    except InputError as error:
        corrected, reason = False, str(error)
    return ModelSummary(active.version, active.kind, read_wearer(db).pinned, corrected, reason)


def learning_rows(learning: Learning) -> list[tuple[str, str]]:
    labels = f"{duration(learning.labelled_s)}, of which {duration(learning.frozen_s)} frozen"
    return [
        ("Labelled", labels + ("; not all trained on yet" if learning.untrained else "")),
        ("Model", describe_model(learning.model)),
        ("Upload", _describe_upload(learning.upload)),
    ]


def describe_model(model: ModelSummary | None) -> str:
    if model is None:
        return "none: it takes labels with and without a freeze, or a hub"
    text = f"{model.version} ({model.kind}{', pinned' if model.pinned else ''})"
    if model.correction is None:
        return text
    return f"{text}, {'corrected' if model.corrected else 'not corrected'} for the wearer: {model.correction}"


def _describe_upload(upload: UploadSummary | None) -> str:
    if upload is None:
        return "none"
    if upload.refusal:
        return f"{upload.bytes:,} bytes, refused by the hub. {upload.refusal}"
    return (
        f"{upload.bytes:,} bytes, {'waiting in the outbox' if upload.pending else 'acknowledged by the hub'}"
    )


def duration(seconds: float) -> str:
    for unit, unit_s in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * unit_s:
            return f"{seconds / unit_s:.1f} {unit}"
    return f"{seconds:.0f} s"

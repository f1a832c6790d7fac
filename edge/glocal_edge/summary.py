"""What a state folder has learnt, as data and in words."""

from dataclasses import dataclass

from glocal.models.scorer import MODEL_FORMAT
from glocal.programs.database import Database
from glocal.signals.sensors import Sensors, in_order
from glocal.wire.messages import digest
from glocal_edge.store.decisions import worn_sensors
from glocal_edge.store.exchange import read_exchange
from glocal_edge.store.labels import labelled_seconds
from glocal_edge.store.models import Kind, StoredModel, active_model, awaits_correction, given_model
from glocal_edge.store.wearer import read_wearer

_RETRAINING = {
    "local": "`glocal-edge run` or `learn` trains it again",
    "global": "Upgrade the hub, and end any hold",
    "file": "Train it again with `glocal-sim train`",
}


@dataclass(frozen=True)
class ModelSummary:
    version: str
    kind: Kind
    pinned: bool
    corrected: bool
    correction: str | None
    """Why the wearer's correction is or is not applied."""

    choices: dict[str, str]
    """For each labelled sensor, whether the given model, the wearer's own or a blend scores it, and why."""

    outdated: bool
    """Whether release 0.1.0 trained it."""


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
    shortfall: str | None
    """How much more must be labelled before the wearer's own model may cue."""

    unscored: Sensors
    """The wearer's sensors for which the model has no head."""

    passed_over: str | None
    """Why the hub's newest model, or the file, is not the one in use."""


def summarise_learning(db: Database, sensors: Sensors = ()) -> Learning:
    """`sensors` are those that the wearer is known to have, beside any that the service has recorded."""
    with db.transaction(write=False):
        wearer, exchange, active = read_wearer(db), read_exchange(db), active_model(db)
        upload = None
        if exchange.outbox:
            upload = UploadSummary(
                digest(exchange.outbox), len(exchange.outbox), exchange.pending, exchange.refusal
            )
        return Learning(
            *labelled_seconds(db),
            untrained=wearer.untrained,
            model=summarise_model(db),
            upload=upload,
            shortfall=wearer.shortfall,
            unscored=active.unscored(in_order([*sensors, *worn_sensors(db)])) if active else (),
            passed_over=_passed_over(db, active),
        )


def summarise_model(db: Database, model: StoredModel | None = None) -> ModelSummary | None:
    """Of the active one, unless another is given."""
    model = model or active_model(db)
    if model is None:
        return None
    correction = model.load_correction()
    return ModelSummary(
        model.version,
        model.kind,
        read_wearer(db).pinned,
        corrected=correction is not None and correction.active,
        correction=correction.reason if correction else None,
        choices=correction.choices if correction else {},
        outdated=model.info.format < MODEL_FORMAT,
    )


def _passed_over(db: Database, active: StoredModel | None) -> str | None:
    given = given_model(db)
    if given is None or (active and active.version == given.version):
        return None
    if read_wearer(db).pinned:
        return f"model {given.version} waits for `glocal-edge pin --off`"
    if awaits_correction(db):
        return f"model {given.version} waits for `glocal-edge run` to validate it on the wearer's labels"
    return f"model {given.version} scores only the {' and '.join(given.info.sensors)}, so it is not used"


def learning_rows(learning: Learning) -> list[tuple[str, str]]:
    labels = f"{duration(learning.labelled_s)}, of which {duration(learning.frozen_s)} frozen"
    model = learning.model
    rows = [("Labelled", labels + ("; not all trained on yet" if learning.untrained else ""))]
    if model is None and learning.shortfall:
        rows.append(("Model", f"none, so nothing is cued: {learning.shortfall}"))
    else:
        rows.append(("Model", describe_model(model)))
    if model:
        rows += [("", f"{sensor}: {choice}") for sensor, choice in model.choices.items()]
    notes = {
        "Not in use": learning.passed_over,
        "Unscored": learning.unscored and describe_unscored(learning.unscored),
        "Advice": model and model.outdated and describe_outdated(model),
        "Upload": _describe_upload(learning.upload),
    }
    return rows + [(title, note) for title, note in notes.items() if note]


def describe_model(model: ModelSummary | None) -> str:
    if model is None:
        return "none: it takes labels with and without a freeze, a hub, or `glocal-edge run --model`"
    text = f"{model.version} ({model.kind}{', pinned' if model.pinned else ''})"
    if model.correction is None:
        return text
    return f"{text}, {'corrected' if model.corrected else 'not corrected'} for the wearer: {model.correction}"


def describe_outdated(model: ModelSummary) -> str:
    unpin = " When the trial allows, run `glocal-edge pin --off`." if model.pinned else ""
    return (
        "Release 0.1.0 trained this model, so it may cue at rest and in everyday life, and needs retraining. "
        f"{_RETRAINING[model.kind]}.{unpin}"
    )


def describe_unscored(sensors: Sensors) -> str:
    return f"{', '.join(sensors)} (the model has no head there; labelled recordings would train one)"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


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

"""Bringing the state folder into line with the configuration, before the service detects."""

import logging
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from glocal.errors import InputError, StateError
from glocal.methods import Method, method_of
from glocal.programs.database import Database, UnwritableError
from glocal.programs.salvage import Salvage
from glocal_edge.config import Config
from glocal_edge.service.trainer import correct_now
from glocal_edge.store.exchange import read_exchange
from glocal_edge.store.folder import HEADROOM_BYTES, forget, free_bytes, keep_reserve
from glocal_edge.store.models import StoredModel, activate_best, active_model, offer_model
from glocal_edge.store.wearer import configure, read_wearer, set_sensitivity

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Setup:
    method: Method
    sensitivity: int = 0

    unstored_model: StoredModel | None = None
    """The file given to `run --model`, if the disk would not take it."""

    probe: int = 0
    """The last round trip to the hub that was asked of an earlier run."""


def read_model_file(path: Path | None) -> StoredModel | None:
    if path is None:
        return None
    from glocal.models.runtime import read_onnx  # 20 MB that a gateway with a local model never needs

    model = read_onnx(path)
    return StoredModel("file", model.info, None, model.data)


def prepare(db: Database, config: Config, file: StoredModel | None) -> Setup:
    """A disk that takes no writes does not stop it: the wearer must be cued all the same."""
    if isinstance(db, Salvage) and not (file or _has_usable_model(db)):
        raise StateError(f"{db.damage} Until then, `run --model FILE` detects and cues.")
    probe = read_exchange(db).probe
    if free_bytes(db.path.parent) > HEADROOM_BYTES:
        keep_reserve(db.path.parent)
    with suppress(UnwritableError):
        configure(db, _method_name(db, config, file), config.max_store_mb, serving=True)
    wearer = read_wearer(db)
    if wearer.forgotten:
        with suppress(UnwritableError):
            forget(db)  # a power cut may have stopped it halfway
        log.warning("This wearer was forgotten. Nothing is stored or detected; the hub is told of it.")
        return Setup(wearer.method, probe=probe)

    default = wearer.sensitivity if wearer.pinned else 0
    sensitivity = wearer.allowed_sensitivity(default if config.sensitivity is None else config.sensitivity)
    with suppress(UnwritableError):
        set_sensitivity(db, sensitivity)
    unstored = _store_model_file(db, file)
    method = method_of(unstored.info.feature_set) if unstored else wearer.method
    return Setup(method, sensitivity, unstored, probe)


def _has_usable_model(db: Database) -> bool:
    active = active_model(db)
    return active is not None and active.info.feature_set == read_wearer(db).method.feature_set


def _method_name(db: Database, config: Config, file: StoredModel | None) -> str | None:
    """A folder with no labels takes the method of its model file."""
    if file is None:
        return config.method
    wearer, needed = read_wearer(db), method_of(file.info.feature_set).name
    chosen = config.method or (wearer.method_name if wearer.revision else needed)
    if chosen != needed:
        raise InputError(
            f"Model {file.version} was trained by the {needed} method, and this gateway uses {chosen}. "
            f"Give --method {needed}, or another model."
        )
    return chosen


def _store_model_file(db: Database, file: StoredModel | None) -> StoredModel | None:
    """Store the file with its correction, or drop that of an earlier run. Returns it if it was not stored."""
    active = active_model(db)
    in_use = file is not None and active is not None and active.version == file.version
    pinned = active is not None and read_wearer(db).pinned
    if file and active and pinned and not in_use:
        log.warning(
            "The model stays pinned at %s, not %s. `glocal-edge pin --off` frees it.",
            active.version,
            file.version,
        )
    try:
        with db.transaction():
            offer_model(db, "file", file)
            activate_best(db)
    except UnwritableError:
        return None if file is None or pinned or in_use else _corrected(db, file)
    if file:
        correct_now(db)  # so that the first decision is already this model's
    return None


def _corrected(db: Database, file: StoredModel) -> StoredModel:
    from glocal_edge.learning.retrain import corrected_choice  # as a rule only the child process trains

    correction = corrected_choice(db, file.load()).correction
    return StoredModel(file.kind, file.info, correction.to_bytes() if correction else None, file.data)

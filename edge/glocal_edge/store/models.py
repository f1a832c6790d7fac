"""The stored models, by role, and which of them detects.

`local` is the gateway's own, `global` the hub's newest and `file` the one given to `run --model`. `active` is
a copy of the one to detect with. `spare` is a second copy, so that even a pin outlasts a flipped bit.
"""

import logging
import zlib
from collections.abc import Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Literal, Self, TypeAlias

import msgspec

from glocal.errors import InputError, StateError
from glocal.models.correction import Correction
from glocal.models.kernel import Model
from glocal.models.scorer import ModelInfo, Scorer
from glocal.programs.database import DamagedError, Database, UnwritableError
from glocal.signals.sensors import Sensors
from glocal_edge.store.damage import Damage, note_damage, warn_of
from glocal_edge.store.decisions import worn_sensors
from glocal_edge.store.wearer import note_change, read_wearer, require_present

log = logging.getLogger(__name__)

Kind: TypeAlias = Literal["local", "global", "file"]
Role: TypeAlias = Kind | Literal["active", "spare"]


@dataclass(frozen=True)
class Choice:
    """What to detect with."""

    model: Scorer | None
    correction: Correction | None = None

    @property
    def version(self) -> str | None:
        return self.model.info.version if self.model else None


@dataclass(frozen=True)
class StoredModel:
    kind: Kind
    info: ModelInfo
    """What it says of itself, so that `status` need not load it."""

    correction: bytes | None
    """None for a local model, which has seen the wearer's labels, and until one is fitted."""

    data: bytes

    @classmethod
    def of(cls, kind: Kind, data: bytes, correction: bytes | None = None) -> Self:
        return cls(kind, _load(kind, data).info, correction, data)

    @property
    def version(self) -> str:
        return self.info.version

    def load(self) -> Scorer:
        return _load(self.kind, self.data)

    def load_correction(self) -> Correction | None:
        return None if self.correction is None else Correction.from_bytes(self.correction)

    def unscored(self, sensors: Sensors) -> Sensors:
        """Those of these sensors for which neither it nor its correction has a head."""
        return (self.load_correction() or Correction(self.version, "")).unscored(self.info, sensors)


def _load(kind: Kind, data: bytes) -> Scorer:
    if kind == "local":
        return Model.from_bytes(data)
    from glocal.models.runtime import load_onnx  # 20 MB that a gateway with no hub never needs

    return load_onnx(data)


def read_model(db: Database, role: Role) -> StoredModel | None:
    """None also if it is damaged."""
    # As bytes, since damaged text may not be UTF-8.
    columns = ", ".join(f"CAST({name} AS BLOB)" for name in ("kind", "info", "correction", "data"))
    with suppress(DamagedError):
        for *values, checksum in db.rows(f"SELECT {columns}, checksum FROM models WHERE role = ?", role):
            if checksum == _checksum(role, values):
                kind, info, correction, data = values
                return StoredModel(kind.decode(), msgspec.json.decode(info, type=ModelInfo), correction, data)
    return None


def write_model(db: Database, role: Role, model: StoredModel | None) -> None:
    for place in (role, "spare") if role == "active" else (role,):
        if model is None:
            db.rows("DELETE FROM models WHERE role = ?", place)
        elif model != read_model(db, place):
            values = (model.kind.encode(), msgspec.json.encode(model.info), model.correction, model.data)
            db.rows(
                "REPLACE INTO models VALUES (?, CAST(? AS TEXT), CAST(? AS TEXT), ?, ?, ?)",
                *(place, *values, _checksum(place, values)),
            )


def given_model(db: Database) -> StoredModel | None:
    """The model that the wearer's labels are to correct. A file wins over the hub."""
    return _given(_read_models(db)[0])


def active_model(db: Database) -> StoredModel | None:
    """What the service detects with. It is a sound one even where the disk allows no repair."""
    models, damaged = _read_models(db)
    return models.get("active") or models.get("spare") or (_best(db, models) if damaged else None)


def active_choice(db: Database) -> Choice:
    return choice_of(db, active_model(db))


def choice_of(db: Database, model: StoredModel | None) -> Choice:
    try:
        return Choice(model.load(), model.load_correction()) if model else Choice(None)
    except InputError as error:
        raise StateError(
            f"The model in {db.path.parent} does not load. {error} "
            "`glocal-edge pin --off` frees and retrains this wearer's model."
        ) from None


def awaits_correction(db: Database) -> bool:
    """Whether the given model is held back until it has been validated on the wearer's labels."""
    wearer, given = read_wearer(db), given_model(db)
    return wearer.revision > 0 and not wearer.pinned and given is not None and given.correction is None


def offer_model(db: Database, kind: Kind, model: StoredModel | None) -> None:
    """Store the hub's model or the file. One that is stored already keeps its correction."""
    known = read_model(db, kind)
    if model != (known and replace(known, correction=None)):
        write_model(db, kind, model)


def drop_corrections(db: Database) -> None:
    """The labels have changed. The active model goes on with its correction until it is replaced."""
    for role, model in _read_models(db)[0].items():
        if role in ("global", "file"):
            write_model(db, role, replace(model, correction=None))


def activate_best(db: Database) -> None:
    if not read_wearer(db).pinned:
        write_model(db, "active", _best(db, _read_models(db)[0]))


def recall(db: Database, kept: Set[str]) -> None:
    """Erase every global model but those kept, and the pin with it."""
    models = _read_models(db)[0]
    left = {role: model for role, model in models.items() if model.kind != "global" or model.version in kept}
    if "active" in models.keys() - left.keys():
        db.rows("UPDATE wearer SET pinned = 0")
    _write_only(db, left)


def has_damaged_model(db: Database) -> bool:
    return bool(_read_models(db)[1])


def repair_models(db: Database) -> bool:
    """Drop any model that the disk has damaged, and return whether one was dropped."""
    if not has_damaged_model(db):
        return False
    try:
        with db.transaction():
            keep_sound_models(db, *_read_models(db))
    except (DamagedError, UnwritableError):
        _warn_once(db.path)  # readers pass it over all the same
        return False
    return True


@cache
def _warn_once(_database: Path) -> None:
    warn_of(Damage.of_model())


def keep_sound_models(db: Database, sound: dict[Role, StoredModel], damaged: Set[str]) -> None:
    """Store only these. A damaged local model is trained again, and the uplink asks again for the hub's."""
    if active := sound.get("active") or sound.get("spare"):
        sound["active"] = active
        if active.kind in damaged:
            sound[active.kind] = active
    _write_only(db, sound)
    if not damaged:
        return
    warn_of(damage := Damage.of_model())
    note_damage(db, damage)
    if active is None and read_wearer(db).pinned:
        log.warning("No sound copy of the pinned model is left, so the pin has ended.")
        db.rows("UPDATE wearer SET pinned = 0")
    if "local" in damaged:
        db.rows("UPDATE wearer SET trained_features = NULL")
    activate_best(db)


def pin(db: Database, sensitivity: int) -> StoredModel:
    """Fix the active model, its correction and the sensitivity."""
    with db.transaction():
        require_present(db)
        active = active_model(db)
        if active is None:
            raise StateError(
                f"{db.path.parent} has no model to pin. "
                "Run `glocal-edge learn`, or `glocal-edge run` with a hub or --model."
            )
        db.rows("UPDATE wearer SET pinned = 1, sensitivity = ?", sensitivity)
    return active


def unpin(db: Database) -> None:
    with db.transaction():
        db.rows("UPDATE wearer SET pinned = 0")
        activate_best(db)
        if read_wearer(db).revision:
            note_change(db)  # retraining also replaces a model that no longer loads


def _given(models: Mapping[Role, StoredModel]) -> StoredModel | None:
    return models.get("file") or models.get("global")


def _best(db: Database, models: Mapping[Role, StoredModel]) -> StoredModel | None:
    """The given model, unless it has yet to be validated or would leave the wearer's sensors unscored."""
    wearer = read_wearer(db)
    models = {
        role: model for role, model in models.items() if model.info.feature_set == wearer.method.feature_set
    }
    given, local, active = _given(models), models.get("local"), models.get("active")
    if given is None:
        return local
    earlier = active if active and active.kind != "local" else None
    waits = given.correction is None and wearer.revision > 0
    candidates = list(filter(None, (earlier, local, given) if waits else (given, earlier, local)))
    # Until the service has recorded some, the sensors are taken to be those that are scored now.
    sensors = worn_sensors(db) or (active.info.sensors if active else ())
    return next((model for model in candidates if model.unscored(sensors) != sensors), candidates[0])


def _read_models(db: Database) -> tuple[dict[Role, StoredModel], set[str]]:
    """The sound ones, and the roles of the damaged."""
    models: dict[Role, StoredModel] = {}
    damaged = set()
    with db.transaction(write=False):
        # A damaged column name must raise here, or every model would look damaged and be dropped.
        db.rows("SELECT kind, info, correction, data, checksum FROM models LIMIT 0")
        for (role,) in db.rows("SELECT CAST(role AS BLOB) FROM models"):
            name = role.decode(errors="replace")
            if model := read_model(db, name):
                models[name] = model
            else:
                damaged.add(name)
    return models, damaged


def _write_only(db: Database, models: Mapping[Role, StoredModel]) -> None:
    # Emptying a table zeroes all its pages. Deleting single rows can leave copies in a page's free space.
    db.rows("DELETE FROM models")
    for role, model in models.items():
        write_model(db, role, model)


def _checksum(role: str, values: Sequence[bytes | None]) -> int:
    return zlib.crc32(msgspec.msgpack.encode((role, values)))

"""Where the fleet stands, as `status`, `models` and the fleet page show it."""

from datetime import UTC, datetime
from typing import Final

import msgspec
from msgspec import Struct

from glocal.programs.database import Database, is_served
from glocal.wire.messages import Health
from glocal_hub.enrolment.site import enrolled_names, revoked_names
from glocal_hub.store import standing

_HEALTH: Final = msgspec.msgpack.Decoder(Health)


class GatewayStatus(Struct, frozen=True):
    name: str
    revoked: bool
    last_contact: str | None = None
    upload: str | None = None
    """The digest of the stored contribution."""

    upload_bytes: int = 0
    vectors: int = 0
    freeze_vectors: int = 0
    suspect: str | None = None
    refusal: str | None = None
    software: str | None = None
    sensors: tuple[str, ...] | None = None
    disk_free_mb: int | None = None
    model: str | None = None
    pinned: bool = False
    problem: str | None = None


class ModelStatus(Struct, frozen=True):
    version: str
    stage: str
    """One of released, staged, earlier and never released."""

    trained: str
    feature_set: str
    size_bytes: int
    contributor_count: int
    validation_auc: float | None
    last_release: int | None


class FleetStatus(Struct, frozen=True):
    now: str
    running: bool
    broker: str | None
    broker_problem: str | None
    page: str | None
    method: str | None
    release: int
    model: str | None
    held: bool
    staged: str | None
    pending: bool
    """Whether training, publishing or a withdrawal is still to finish."""

    retrain_s: float | None
    problem: str | None
    suspects: dict[str, str]
    withdrawn: list[str]
    gateways: list[GatewayStatus]
    models: list[ModelStatus]


def fleet_status(db: Database) -> FleetStatus:
    running = is_served(db.path.parent)
    with db.transaction(write=False):
        now = standing(db)
        withdrawn = [
            name for (name,) in db.rows("SELECT name FROM tombstones WHERE name NOTNULL ORDER BY name")
        ]
        gateways = _gateways(db, set(withdrawn))
        return FleetStatus(
            now=_iso(datetime.now(UTC).timestamp()),
            running=running,
            broker=now.broker if running else None,
            broker_problem=now.broker_problem if running else None,
            page=now.page if running else None,
            method=now.method,
            release=now.number,
            model=now.version,
            held=bool(now.held),
            staged=now.newest if now.newest != now.version else None,
            pending=now.needs_training or not is_published(db),
            retrain_s=now.retrain_s,
            problem=now.problem,
            suspects={gateway.name: gateway.suspect for gateway in gateways if gateway.suspect},
            withdrawn=withdrawn,
            gateways=gateways,
            models=model_statuses(db),
        )


def is_published(db: Database) -> bool:
    """Whether the broker has been given the current release, with every withdrawal finished."""
    return bool(
        db.value(
            """SELECT published = number AND release_digest NOTNULL
            AND NOT EXISTS (SELECT 1 FROM tombstones WHERE NOT erased) FROM hub"""
        )
    )


def model_statuses(db: Database) -> list[ModelStatus]:
    """Newest first."""
    rows = db.rows(
        """SELECT models.version,
            CASE WHEN models.version = hub.version THEN 'released' WHEN models.version = newest THEN 'staged'
            WHEN last_release THEN 'earlier' ELSE 'never released' END,
            trained_utc, models.feature_set, length(onnx), contributor_count, validation_auc, last_release
        FROM models, hub ORDER BY id DESC"""
    )
    return [ModelStatus(version, stage, _iso(trained), *rest) for version, stage, trained, *rest in rows]


def _gateways(db: Database, withdrawn: set[str]) -> list[GatewayStatus]:
    """Those that have spoken, and those that are enrolled and have not."""
    state = db.path.parent
    revoked = set(revoked_names(state))
    found = {
        name: GatewayStatus(name, name in revoked) for name in {*enrolled_names(state), *revoked} - withdrawn
    }
    for name, contact_utc, health, *stored in db.stream(
        """SELECT name, contact_utc, health, upload, upload_bytes, vectors, freeze_vectors, suspect, refusal
        FROM gateways"""
    ):
        reported = msgspec.structs.asdict(_HEALTH.decode(health)) if health else {}
        known = GatewayStatus(name, name in revoked, _iso(contact_utc), *stored)
        found[name] = msgspec.structs.replace(known, **reported)
    return [found[name] for name in sorted(found)]


def _iso(unix_s: float) -> str:
    return datetime.fromtimestamp(unix_s, UTC).isoformat(timespec="seconds").replace("+00:00", "Z")

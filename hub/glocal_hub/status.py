"""Where the fleet stands, as `status`, `models`, the fleet page and /metrics show it."""

import time
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple

from glocal.programs.database import Database
from glocal.programs.folders import is_served
from glocal.wire.messages import SensorHealth
from glocal_hub import history, sites
from glocal_hub.attention import KINDS, Clock, Finding, Record, activity, findings
from glocal_hub.devices import Device, is_behind
from glocal_hub.enrolment.records import enrolled_at, revoked_names
from glocal_hub.store import FLEET, Standing, last_contact_utc, model_for, standing


class Concern(Struct, frozen=True):
    """One thing that is wrong with one gateway. Commands in its text stand between backticks."""

    gateway: str
    kind: str
    title: str
    no_cue: bool
    what: str
    since: str
    remedy: str


class SensorStatus(Struct, frozen=True):
    """A `SensorHealth`, which as JSON would have no keys."""

    name: str
    state: str
    scored: bool
    battery_percent: int | None
    lost_percent: int | None


class GatewayStatus(Struct, frozen=True, gc=False):
    name: str
    revoked: bool
    trusted: bool
    site: str | None
    activity: str
    last_contact: str | None = None
    upload: str | None = None
    """The digest of the stored contribution."""

    upload_bytes: int = 0
    vectors: int = 0
    freeze_vectors: int = 0
    suspect: str | None = None
    refusal: str | None = None
    outdated: bool = False
    """Whether it runs release 0.1.0, and so exchanges nothing with the hub."""

    software: str | None = None
    sensors: tuple[str, ...] | None = None
    """Those that work."""

    sensor_health: tuple[SensorStatus, ...] = ()
    disk_free_mb: int | None = None
    detector: str | None = None
    model: str | None = None
    awaits_model: str | None = None
    """The released model that it lacks, and gets when it next connects."""

    pinned: bool = False
    problem: str | None = None


class ModelStatus(Struct, frozen=True):
    version: str
    stage: str
    """One of released, staged, earlier and never released."""

    site: str | None
    """The one that it was trained for. None for the whole fleet."""

    damaged: bool
    """Whether the hub lacks a sound copy."""

    trained: str
    feature_set: str
    format: int | None
    size_bytes: int
    contributor_count: int
    validation_auc: float | None
    borrowed: float
    last_release: int | None


class SiteStatus(Struct, frozen=True):
    name: str
    gateways: int
    model: str | None
    trained_for: str | None
    """This site, or another after a rollback. None if `model` was trained for the whole fleet."""

    staged: str | None
    problem: str | None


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
    need_attention: int
    """How many gateways `attention` names."""

    attention: list[Concern]
    """Gateway by gateway, the most urgent first."""

    advice: list[str]
    """What the operator should know of the fleet as a whole."""

    groups: list[list[str]]
    sites: list[SiteStatus]
    gateways: list[GatewayStatus]
    models: list[ModelStatus]


def fleet_status(db: Database) -> FleetStatus:
    running, now_utc = is_served(db.path.parent), time.time()
    with db.transaction(write=False):
        now = standing(db)
        was_killed = not running and now.broker is not None and now.offline_utc is None
        offline_utc = last_contact_utc(db) if was_killed else now.offline_utc
        clock = Clock(now_utc, offline_utc or now_utc, now.silent_after_s, now.changed_utc)
        withdrawn = [
            name for (name,) in db.rows("SELECT name FROM tombstones WHERE name NOTNULL ORDER BY name")
        ]
        gateways, found = _gateways(db, now, clock, set(withdrawn))
        models, published = model_statuses(db), is_published(db)
        trained_for = history.trained_for(db, now.released)
    troubled = sorted(found, key=lambda name: (found[name][0].urgency, name))
    site_statuses = _sites(now, trained_for, gateways)
    return FleetStatus(
        now=iso(now_utc),
        running=running,
        broker=now.broker if running else None,
        broker_problem=now.broker_problem if running else None,
        page=now.page if running else None,
        method=now.method,
        release=now.number,
        model=now.version,
        held=now.held,
        staged=_staged(now, FLEET),
        pending=now.needs_training or not published,
        retrain_s=now.retrain_s,
        problem=now.problem,
        suspects={gateway.name: gateway.suspect for gateway in gateways if gateway.suspect},
        withdrawn=withdrawn,
        need_attention=len(troubled),
        attention=[_concern(name, finding) for name in troubled for finding in found[name]],
        advice=list(_advice(now, site_statuses, models, gateways)),
        groups=now.groups,
        sites=site_statuses,
        gateways=gateways,
        models=models,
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
    now = standing(db)
    stages = dict.fromkeys(now.newest.values(), "staged") | dict.fromkeys(now.released.values(), "released")
    return [
        ModelStatus(
            version,
            stages.get(version, "earlier" if columns[-1] else "never released"),
            site or None,
            history.sound_onnx(db, version) is None,
            iso(trained_utc),
            *columns,
        )
        for version, site, trained_utc, *columns in db.rows(
            """SELECT version, site, trained_utc, feature_set, format, coalesce(length(onnx), 0),
            contributor_count, validation_auc, borrowed, last_release FROM models ORDER BY id DESC"""
        )
    ]


def iso(unix_s: float) -> str:
    return _iso(int(unix_s) if 0 <= unix_s < 2**33 else 0)  # a flipped bit can give a time that has no date


@lru_cache(maxsize=1024)  # a live fleet has all been heard within the same minute
def _iso(unix_s: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(unix_s))


def _gateways(
    db: Database, now: Standing, clock: Clock, withdrawn: set[str]
) -> tuple[list[GatewayStatus], dict[str, list[Finding]]]:
    """Every gateway that has connected or is enrolled, by name, and the findings of those that have any."""
    revoked, site_of, trusted = set(revoked_names(db.path.parent)), sites.by_gateway(db), sites.trusted(db)
    statuses, found = {}, {}

    def add(name: str, record: Record, *rest: Any) -> None:
        doing = activity(record, clock)
        statuses[name] = GatewayStatus(
            name, name in revoked, name in trusted, site_of.get(name), doing, *rest
        )
        if name not in revoked and (its_findings := findings(record, doing, clock)):
            found[name] = its_findings

    for name, contact_utc, outdated_utc, device, suspect_utc, refusal_utc, *stored in db.stream(
        """SELECT name, contact_utc, outdated_utc, CAST(device AS BLOB), suspect_utc, refusal_utc,
        upload, upload_bytes, vectors, freeze_vectors, suspect, refusal FROM gateways"""
    ):
        suspect, refusal = stored[-2:]
        record = Record(
            contact_utc=contact_utc,
            outdated_utc=outdated_utc,
            device=Device.from_bytes(device),
            refusal=refusal and Finding("refused", refusal_utc or contact_utc, refusal),
            suspect=suspect
            and Finding("left_out", suspect_utc or contact_utc, f"Training leaves it out: {suspect}."),
            released=model_for(now.released, site_of.get(name)),
        )
        add(name, record, iso(contact_utc), *stored, *_reported(record))

    named = dict.fromkeys(revoked, 0.0) | dict(db.rows("SELECT name, assigned_utc FROM sites"))
    for name, enrolled_utc in (named | enrolled_at(db.path.parent, but=statuses)).items():
        if name not in statuses and name not in withdrawn:
            add(name, Record(enrolled_utc))
    return [statuses[name] for name in sorted(statuses)], found


def _reported(record: Record) -> tuple[Any, ...]:
    """The fields of a `GatewayStatus` from `outdated` on, if the gateway has reported them."""
    is_outdated = record.outdated_utc is not None
    if record.device is None:
        return (is_outdated,)
    health = record.device.health
    return (
        is_outdated,
        health.software,
        *_sensors(health.sensors),
        health.disk_free_mb,
        None if is_outdated and not health.model else health.detector,  # 0.1.0 reported its own model as none
        health.model,
        record.released if is_behind(health, record.released) else None,
        health.pinned,
        health.problem,
    )


@lru_cache(maxsize=1024)  # most of a fleet reports the same
def _sensors(sensors: tuple[SensorHealth, ...]) -> tuple[tuple[str, ...], tuple[SensorStatus, ...]]:
    """The names of those that work, and the status of all."""
    working = tuple(sensor.name for sensor in sensors if sensor.state == "working")
    return working, tuple(SensorStatus(*astuple(sensor)) for sensor in sensors)


def _concern(gateway: str, finding: Finding) -> Concern:
    kind = KINDS[finding.kind]
    remedy = kind.remedy.format(name=gateway)
    return Concern(
        gateway, finding.kind, kind.title, finding.no_cue, finding.what, iso(finding.since_utc), remedy
    )


def _staged(now: Standing, site: str) -> str | None:
    newest = model_for(now.newest, site)
    return newest if newest != model_for(now.released, site) else None


def _sites(now: Standing, trained_for: dict[str, str], gateways: list[GatewayStatus]) -> list[SiteStatus]:
    return [
        SiteStatus(
            site,
            size,
            model_for(now.released, site),
            trained_for.get(site) or None,
            _staged(now, site),
            now.problems.get(site),
        )
        for site, size in sorted(Counter(gateway.site for gateway in gateways if gateway.site).items())
    ]


def _advice(
    now: Standing, site_statuses: list[SiteStatus], models: list[ModelStatus], gateways: list[GatewayStatus]
) -> Iterator[str]:
    old = {model.version for model in models if model.format == 1}
    if pinned := [gateway.name for gateway in gateways if gateway.pinned and gateway.model in old]:
        yield (
            f"Pinned to a model that release 0.1.0 trained: {_some(pinned)}. "
            "When the trial allows, `glocal-edge pin --off` gives them a retrained one."
        )
    for model in models:
        if model.stage == "released" and model.version in old:
            remedy = "When the trial allows, `glocal-hub release` gives" if now.held else "Training will give"
            yield (
                f"Model {model.version} was trained by release 0.1.0, and may cue through rest and everyday "
                f"movement. {remedy} the fleet a retrained one."
            )
        if model.damaged:
            remedy = (
                "Gateways that have it send it back" if model.stage == "released" else "It cannot be released"
            )
            yield f"The hub's copy of model {model.version} is damaged or missing. {remedy}."
    for site in site_statuses:
        if site.problem:
            yield f"Last training for {site.name}: {site.problem}"
    if len(now.groups) > 1:
        listed = "; ".join(_some(group) for group in now.groups)
        yield (
            f"The gateways fall into {len(now.groups)} groups that disagree, and one model serves them "
            f"badly: {listed}. If they are sites, name them: `glocal-hub assign NAME... --site SITE`."
        )


def _some(names: list[str], shown: int = 12) -> str:
    return ", ".join(names[:shown]) + (f" and {len(names) - shown:,} more" if len(names) > shown else "")

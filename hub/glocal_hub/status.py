"""Where the fleet stands, as `status`, `models`, the fleet page and /metrics show it."""

import time
from collections import Counter
from collections.abc import Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple, replace

from glocal.programs.database import Database, is_served
from glocal_hub import history, lineups, sites
from glocal_hub.attention import KINDS, Clock, Finding, Known, activity, findings
from glocal_hub.devices import Device, is_behind
from glocal_hub.enrolment.records import enrolled_at, revoked_names
from glocal_hub.store import FLEET, Standing, model_for, standing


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


class GatewayStatus(Struct, frozen=True):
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
    software: str | None = None
    sensors: tuple[str, ...] | None = None
    """Those that work."""

    sensor_health: tuple[SensorStatus, ...] = ()
    disk_free_mb: int | None = None
    detector: str | None = None
    model: str | None = None
    awaits_model: str | None = None
    """The released model that it does not have yet, and gets when it next connects."""

    pinned: bool = False
    problem: str | None = None


class ModelStatus(Struct, frozen=True):
    version: str
    stage: str
    """One of released, staged, earlier and never released."""

    sites: list[str]
    """Those that it was trained for. Empty for a model of the whole fleet alone."""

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
    own_model: bool
    """If not, `model` is the whole fleet's."""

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
        clock = Clock(now_utc, now.deaf_utc or now_utc, now.silent_after_s, now.changed_utc)
        withdrawn = [
            name for (name,) in db.rows("SELECT name FROM tombstones WHERE name NOTNULL ORDER BY name")
        ]
        listed = sorted(_gateways(db, now, clock, set(withdrawn)), key=lambda pair: pair[0].name)
        models, published = model_statuses(db), is_published(db)
    gateways = [gateway for gateway, _ in listed]
    troubled = sorted((pair for pair in listed if pair[1]), key=lambda pair: pair[1][0].urgency)
    site_statuses = _sites(now, gateways)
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
        attention=[_concern(gateway.name, finding) for gateway, found in troubled for finding in found],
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
    roles = {pair for lineup in lineups.every(db) for pair in lineup.items() if pair[0] != FLEET}
    stages = dict.fromkeys(now.newest.values(), "staged") | dict.fromkeys(now.released.values(), "released")
    return [
        ModelStatus(
            version,
            stages.get(version, "earlier" if columns[-1] else "never released"),
            sorted(site for site, its_version in roles if its_version == version),
            history.sound_onnx(db, version) is None,
            iso(trained_utc),
            *columns,
        )
        for version, trained_utc, *columns in db.rows(
            """SELECT version, trained_utc, feature_set, format, coalesce(length(onnx), 0), contributor_count,
            validation_auc, borrowed, last_release FROM models ORDER BY id DESC"""
        )
    ]


def iso(unix_s: float) -> str:
    in_range_s = min(max(unix_s, 0), 2**33)  # a flipped bit can give a time that has no date
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(in_range_s))


def _gateways(
    db: Database, now: Standing, clock: Clock, withdrawn: set[str]
) -> Iterator[tuple[GatewayStatus, list[Finding]]]:
    """Those that have spoken, and those that the operator has named and have not."""
    revoked, site_of, trusted = set(revoked_names(db.path.parent)), sites.by_gateway(db), sites.trusted(db)

    def described(name: str, known: Known, *stored: Any) -> tuple[GatewayStatus, list[Finding]]:
        status = GatewayStatus(
            name, name in revoked, name in trusted, site_of.get(name), activity(known, clock), *stored
        )
        return _with_report(status, known), [] if name in revoked else findings(known, clock)

    spoken = set()
    for name, contact_utc, outdated_utc, device, suspect_utc, refusal_utc, *stored in db.stream(
        """SELECT name, contact_utc, outdated_utc, CAST(device AS BLOB), suspect_utc, refusal_utc,
        upload, upload_bytes, vectors, freeze_vectors, suspect, refusal FROM gateways"""
    ):
        suspect, refusal = stored[-2:]
        known = Known(
            contact_utc=contact_utc,
            outdated_utc=outdated_utc,
            device=Device.from_bytes(device),
            refusal=refusal and Finding("refused", refusal_utc or contact_utc, refusal),
            suspect=suspect
            and Finding("left_out", suspect_utc or contact_utc, f"Training leaves it out: {suspect}."),
            released=model_for(now.released, site_of.get(name)),
        )
        spoken.add(name)
        yield described(name, known, iso(contact_utc), *stored)

    named = dict.fromkeys(revoked, 0.0) | dict(db.rows("SELECT name, assigned_utc FROM sites"))
    for name, enrolled_utc in (named | enrolled_at(db.path.parent, but=spoken)).items():
        if name not in spoken and name not in withdrawn:
            yield described(name, Known(enrolled_utc))


def _with_report(status: GatewayStatus, known: Known) -> GatewayStatus:
    if known.device is None:
        return status
    health = known.device.health
    return replace(
        status,
        software=health.software,
        sensors=tuple(sensor.name for sensor in health.sensors if sensor.state == "working"),
        sensor_health=tuple(SensorStatus(*astuple(sensor)) for sensor in health.sensors),
        disk_free_mb=health.disk_free_mb,
        # Release 0.1.0 did not tell its own model from none.
        detector=None if known.outdated_utc and not health.model else health.detector,
        model=health.model,
        awaits_model=known.released if is_behind(health, known.released) else None,
        pinned=health.pinned,
        problem=health.problem,
    )


def _concern(gateway: str, finding: Finding) -> Concern:
    kind = KINDS[finding.kind]
    remedy = kind.remedy.format(name=gateway)
    return Concern(
        gateway, finding.kind, kind.title, finding.no_cue, finding.what, iso(finding.since_utc), remedy
    )


def _staged(now: Standing, site: str) -> str | None:
    newest = model_for(now.newest, site)
    return newest if newest != model_for(now.released, site) else None


def _sites(now: Standing, gateways: list[GatewayStatus]) -> list[SiteStatus]:
    return [
        SiteStatus(
            site,
            size,
            model_for(now.released, site),
            site in now.released,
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
            yield f"The last training gave {site.name} no new model. {site.problem}"
    if len(now.groups) > 1:
        listed = "; ".join(_some(group) for group in now.groups)
        yield (
            f"The gateways fall into {len(now.groups)} groups that disagree, and one model serves them "
            f"badly: {listed}. If they are sites, name them: `glocal-hub assign NAME... --site SITE`."
        )


def _some(names: list[str], shown: int = 12) -> str:
    return ", ".join(names[:shown]) + (f" and {len(names) - shown:,} more" if len(names) > shown else "")

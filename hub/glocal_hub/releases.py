"""Which models the fleet is told to use. The service publishes whatever is signed here, by any process."""

import hashlib
import time
from contextlib import suppress
from dataclasses import dataclass, field

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from glocal.errors import InputError, StateError
from glocal.programs.database import Database
from glocal.wire.messages import MAX_SITES, MAX_TOMBSTONES, NamedModel, Release, Signed, digest, encode
from glocal.wire.signing import sign, verify
from glocal_hub import history, lineups, sites
from glocal_hub.history import Candidate
from glocal_hub.store import FLEET, Lineup, Standing, make_training_due, model_for, standing, update


@dataclass(frozen=True)
class Outcome:
    """What came of training on one revision of the pool."""

    revision: int
    retrain_s: float | None = None
    models: dict[str, Candidate] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)
    """Why there is no model. Both are by site, as a `Lineup` is."""

    suspects: dict[str, str] = field(default_factory=dict)
    groups: tuple[tuple[str, ...], ...] = ()
    damaged: tuple[str, ...] = ()
    """The gateways whose stored upload no longer matches its digest."""


def issue(db: Database, key: Ed25519PrivateKey, lineup: Lineup) -> None:
    """Sign the next release, of those models."""
    with db.transaction():
        now = standing(db)
        number = now.number + 1
        # Under a hold, the models of sites that have since been emptied may pile up past the limit.
        if len(lineup.keys() - {FLEET}) > MAX_SITES:
            lineup = {site: lineup[site] for site in (FLEET, *sites.names(db)) if site in lineup}
        changed_utc = now.changed_utc if lineup == now.released else time.time()
        update(db, number=number, released=lineup, recalled=[], changed_utc=changed_utc)
        lineups.record(db, lineup, number)
        lineups.prune(db)
        named = {
            site: NamedModel(site, version, history.sha256(db, version)) for site, version in lineup.items()
        }
        fleet = named.pop(FLEET, None)
        release = Release(
            number=number,
            version=fleet.version if fleet else None,
            model_sha256=fleet.sha256 if fleet else hashlib.sha256().digest(),
            kept=history.versions(db),
            tombstones=tombstones(db),
            site_models=tuple(named[site] for site in sorted(named)),
            held=now.held,
            hold_changes=now.hold_changes,
        )
        update(db, release_digest=digest(encode(release)), release=sign(release, key))


def tombstones(db: Database) -> tuple[bytes, ...]:
    """As many as a release carries, newest first."""
    marks = db.rows("SELECT mark FROM tombstones ORDER BY id DESC LIMIT ?", MAX_TOMBSTONES)
    return tuple(mark for (mark,) in marks)


def current(db: Database, key: Ed25519PrivateKey) -> tuple[Release, Signed] | None:
    """The signed release. None while a withdrawal is replacing it, or if it is damaged."""
    [(payload, release_digest)] = db.rows("SELECT CAST(release AS BLOB), release_digest FROM hub")
    with suppress(InputError):
        release, signed = verify(payload or b"", key.public_key())
        if isinstance(release, Release) and digest(signed.body) == release_digest:
            return release, signed
    return None


def broadcast(db: Database, key: Ed25519PrivateKey) -> bytes | None:
    """The release for every gateway at once, with the model if they all get the same."""
    if not (found := current(db, key)):
        return None
    release, signed = found
    if not release.site_models and (model := history.sound_onnx(db, release.version)):
        with suppress(InputError):  # if it is too long, each gateway asks for the model
            return encode(Signed(signed.body, signed.signature, model))
    return encode(signed)


def mend(db: Database, key: Ed25519PrivateKey) -> None:
    """Set damaged models aside, and sign the release again if it is damaged or out of date."""
    with db.transaction():
        found = current(db, key)
        if history.set_aside_damaged(db):
            make_training_due(db)  # the same pool gives the same model
        for model in found[0].models if found else ():
            history.expect(db, model.version, model.sha256)
        now, kept = standing(db), history.versions(db)
        released, newest = (
            {site: version for site, version in lineup.items() if version in kept}
            for lineup in (lineup_of(found[0]) if found else now.released, now.newest)
        )
        if (released, newest) != (now.released, now.newest):
            update(db, released=released, newest=newest)
        # A new hub signs a release of nothing, so that gateways hear when it connects.
        if now.number == 0 or not (now.is_recalling or (found and _is_true(db, found[0], now))):
            issue(db, key, released)


def _is_true(db: Database, release: Release, now: Standing) -> bool:
    """A model that is trained again after a library's upgrade may have the same version and other bytes."""
    same_bytes = all(history.sha256(db, model.version) == model.sha256 for model in release.models)
    return same_bytes and release.held == now.held


def lineup_of(release: Release) -> dict[str, str]:
    return {model.site or FLEET: model.version for model in release.models}


def adopt(db: Database, key: Ed25519PrivateKey, outcome: Outcome) -> None:
    """Record a training run, and release its models unless there is a hold."""
    with db.transaction():
        withdrawn = {name for (name,) in db.rows("SELECT name FROM tombstones")}
        trained_on = {name for model in outcome.models.values() for name in model.contributors}
        if withdrawn & trained_on.union(*outcome.groups):
            return  # someone withdrew while it trained, which has made another run due
        mend(db, key)
        _note_findings(db, outcome)
        if outcome.models:
            for model in outcome.models.values():
                history.add(db, model)
            # A site whose new model has a fault stays on its last sound one.
            earlier = lineups.usable(db, standing(db).newest)
            newest = {site: earlier[site] for site in outcome.problems if site in earlier}
            newest |= {site: model.version for site, model in outcome.models.items()}
            update(db, newest=newest)
            lineups.record(db, newest)

        now = standing(db)
        lineup = dict(now.newest if outcome.models and not now.held else now.released)
        lineup |= {site: new for site, new in _replacements(db, now, outcome).items() if site not in lineup}
        if now.held and now.recalled:
            _change_hold(db, held=True)
        if now.is_recalling or lineup != now.released:
            issue(db, key, lineup)
        mend(db, key)
        lineups.prune(db)


def _note_findings(db: Database, outcome: Outcome) -> None:
    update(db, problems=outcome.problems)
    if not outcome.revision:
        return  # it did not finish, so the earlier findings stand
    trained = max(standing(db).trained, outcome.revision)
    update(db, trained=trained, retrain_s=outcome.retrain_s, groups=outcome.groups)
    since = dict(db.rows("SELECT name, suspect_utc FROM gateways WHERE suspect NOTNULL"))
    db.rows("UPDATE gateways SET suspect = NULL, suspect_utc = NULL WHERE suspect NOTNULL")
    for name, reason in outcome.suspects.items():
        db.rows(
            "UPDATE gateways SET suspect = ?, suspect_utc = ? WHERE name = ?",
            *(reason, since.get(name) or time.time(), name),
        )
    for name in outcome.damaged:  # its next receipt then asks the gateway for the upload again
        db.rows("UPDATE gateways SET upload = NULL WHERE name = ? AND revision <= ?", name, outcome.revision)


def _replacements(db: Database, now: Standing, outcome: Outcome) -> dict[str, str]:
    """For the models that a withdrawal has erased: the new ones, or else the latest that it has spared."""
    earlier: dict[str, str] = {}
    for lineup in reversed(lineups.released(db) if now.recalled else []):
        earlier |= lineups.usable(db, lineup)
    if outcome.models:
        earlier = {site: version for site, version in earlier.items() if site in outcome.problems}
    found = earlier | {site: model.version for site, model in outcome.models.items()}
    # A site that was held on the fleet's model has lost its model too.
    lost = found.keys() if FLEET in now.recalled else now.recalled
    return {site: found[site] for site in lost if site in found}


def hold(db: Database, key: Ed25519PrivateKey) -> None:
    """The release says so, which lets a hub that is restored from an earlier backup learn it."""
    with db.transaction():
        mend(db, key)
        if not (now := standing(db)).held:
            _order(db, key, now.released, held=True)


def release(db: Database, key: Ed25519PrivateKey) -> None:
    """End a hold, and release the newest models."""
    with db.transaction():
        mend(db, key)
        now = standing(db)
        lineup = now.newest or now.released
        if now.held or lineup != now.released:
            _require_sound(db, lineup)
            _order(db, key, lineup, held=False)


def roll_back(db: Database, key: Ed25519PrivateKey, prefix: str | None, site: str | None = None) -> None:
    """Release that model, or else the lineup before the current one, and hold the fleet.

    Given a site, only that site moves.
    """
    with db.transaction():
        lineup = _previous(db, site) if prefix is None else _lineup_with(db, history.find(db, prefix), site)
        _require_sound(db, lineup)
        mend(db, key)
        now = standing(db)
        if not now.held or lineup != now.released:
            _order(db, key, lineup, held=True)


def _previous(db: Database, site: str | None) -> Lineup:
    now = standing(db).released
    for lineup in lineups.released(db):
        kept = lineups.usable(db, lineup)
        if site is None and kept and (target := _restored(db, lineup)) != now:
            return target
        version = model_for(lineup, site)
        if site and version and version in kept.values() and version != model_for(now, site):
            return now | {site: version}
    raise InputError("The hub keeps no earlier release. 'glocal-hub models' lists what it has.")


def _restored(db: Database, lineup: Lineup) -> Lineup:
    """The lineup, with the current model wherever its own is gone."""
    stand_ins = {site: version for site, version in standing(db).released.items() if site in lineup}
    return stand_ins | lineups.usable(db, lineup)


def _lineup_with(db: Database, version: str, only_site: str | None) -> Lineup:
    """A site's model moves that site alone. The fleet's takes the sites' models of its time with it."""
    now = standing(db)
    if not lineups.usable(db, {FLEET: version}):
        raise InputError(
            f"Model {version} takes other features than the fleet now makes ({now.feature_set}). "
            "Choose a later model."
        )
    if only_site:
        return now.released | {only_site: version}
    candidates = lineups.every(db)
    for lineup in candidates:
        if lineup.get(FLEET) == version:
            return _restored(db, lineup)
    sites = {site for lineup in candidates for site in lineup if lineup[site] == version}
    if not sites and now.released.keys() - {FLEET}:
        raise InputError(f"The hub no longer knows which site model {version} was for. Give --site.")
    return now.released | dict.fromkeys(sites or [FLEET], version)


def _require_sound(db: Database, lineup: Lineup) -> None:
    """Of the models that the fleet does not have yet."""
    for version in set(lineup.values()) - set(standing(db).released.values()):
        model = history.onnx(db, version)
        if db.value("SELECT format = 1 FROM models WHERE version = ?", version):
            from glocal.models.runtime import load_onnx

            try:
                load_onnx(model)  # its digest dates only from the upgrade
            except InputError as error:
                raise StateError(f"Model {version} in {db.path} was not released. {error}") from None


def _order(db: Database, key: Ed25519PrivateKey, lineup: Lineup, held: bool) -> None:
    """Carry out the operator's word, or leave it for the release that ends a withdrawal."""
    _change_hold(db, held)
    if standing(db).is_recalling:
        update(db, released=lineup)
    else:
        issue(db, key, lineup)


def _change_hold(db: Database, held: bool) -> None:
    db.rows("UPDATE hub SET held = ?, hold_changes = hold_changes + 1", held)

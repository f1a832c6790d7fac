"""Which models the fleet is told to use. The service publishes whatever is signed here, by any process."""

import hashlib
import time
from contextlib import suppress

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from glocal.errors import InputError
from glocal.programs.database import Database
from glocal.wire.messages import MAX_SITES, MAX_TOMBSTONES, NamedModel, Release, Signed, digest, encode
from glocal.wire.signing import sign, verify
from glocal_hub import history, lineups, sites
from glocal_hub.store import FLEET, Lineup, Standing, make_training_due, standing, update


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
        if found:
            history.expect(db, found[0])
        now, kept = standing(db), history.versions(db)
        released, newest = (
            {site: version for site, version in lineup.items() if version in kept}
            for lineup in (lineup_of(found[0]) if found else now.released, now.newest)
        )
        if (released, newest) != (now.released, now.newest):
            update(db, released=released, newest=newest)
        # A new hub signs a release of nothing, so that gateways hear when it connects.
        is_sound = found and _is_up_to_date(db, found[0], now)
        if now.number == 0 or not (is_sound or now.is_recalling):
            issue(db, key, released)


def _is_up_to_date(db: Database, release: Release, now: Standing) -> bool:
    """A model that is trained again after a library's upgrade may have the same version and other bytes."""
    same_bytes = all(history.sha256(db, model.version) == model.sha256 for model in release.models)
    return same_bytes and release.held == now.held


def lineup_of(release: Release) -> dict[str, str]:
    return {model.site or FLEET: model.version for model in release.models}

"""Hold, release and rollback: how the operator decides which models are released."""

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from glocal.errors import InputError, StateError
from glocal.programs.database import Database
from glocal_hub import history, lineups, releases
from glocal_hub.store import FLEET, Lineup, model_for, standing, update


def hold(db: Database, key: Ed25519PrivateKey) -> None:
    """A release announces the hold, so that a hub restored from an earlier backup learns of it."""
    with db.transaction():
        releases.mend(db, key)
        if not (now := standing(db)).held:
            _switch_to(db, key, now.released, held=True)


def release(db: Database, key: Ed25519PrivateKey) -> None:
    """End a hold, and release the newest models."""
    with db.transaction():
        releases.mend(db, key)
        now = standing(db)
        lineup = now.newest or now.released
        if now.held or lineup != now.released:
            _require_sound(db, lineup)
            _switch_to(db, key, lineup, held=False)


def roll_back(db: Database, key: Ed25519PrivateKey, prefix: str | None, site: str | None = None) -> None:
    """Release that model, or else the lineup before the current one, and hold the fleet.

    Given a site, only that site moves.
    """
    with db.transaction():
        lineup = _previous(db, site) if prefix is None else _lineup_with(db, history.find(db, prefix), site)
        _require_sound(db, lineup)
        releases.mend(db, key)
        now = standing(db)
        if not now.held or lineup != now.released:
            _switch_to(db, key, lineup, held=True)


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
    for lineup in lineups.every(db):
        if lineup.get(FLEET) == version:
            return _restored(db, lineup)
    return now.released | {db.value("SELECT site FROM models WHERE version = ?", version): version}


def _require_sound(db: Database, lineup: Lineup) -> None:
    """Raises if a model that the fleet does not have yet is damaged."""
    for version in set(lineup.values()) - set(standing(db).released.values()):
        model = history.onnx(db, version)
        if db.value("SELECT format = 1 FROM models WHERE version = ?", version):
            from glocal.models.runtime import load_onnx

            try:
                load_onnx(model)  # its digest dates only from the upgrade
            except InputError as error:
                raise StateError(f"Model {version} in {db.path} was not released. {error}") from None


def _switch_to(db: Database, key: Ed25519PrivateKey, lineup: Lineup, held: bool) -> None:
    """Release the lineup now, or during a withdrawal leave it for the release that ends that."""
    note_change(db, held)
    if standing(db).is_recalling:
        update(db, released=lineup)
    else:
        releases.issue(db, key, lineup)


def note_change(db: Database, held: bool) -> None:
    """A hold begins, ends or moves to other models."""
    db.rows("UPDATE hub SET held = ?, hold_changes = hold_changes + 1", held)

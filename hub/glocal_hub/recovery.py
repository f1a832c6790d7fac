"""What a hub that was restored from a backup learns from its own later releases, which the fleet has kept."""

import logging
from contextlib import suppress

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from glocal.errors import InputError
from glocal.programs.database import Database
from glocal.wire.messages import Release, digest
from glocal.wire.signing import verify
from glocal_hub import history, releases, withdrawal
from glocal_hub.store import standing, update

log = logging.getLogger(__name__)


def catch_up(db: Database, key: Ed25519PrivateKey, payload: bytes) -> None:
    """Learn withdrawals, the hold and its models, and how far the numbers rose. Ignores anything else."""
    with suppress(InputError):  # it may be from a hub with another key
        seen, signed = verify(payload, key.public_key())
        if not isinstance(seen, Release):
            return
        with db.transaction():
            if digest(signed.body) != standing(db).release_digest:
                withdrawal.withdraw_marked(db, key, seen.tombstones[::-1])
                _continue_from(db, key, seen)
            if signed.model:
                history.resupply(db, signed.model)


def _continue_from(db: Database, key: Ed25519PrivateKey, seen: Release) -> None:
    """If `seen` is ahead of this hub, take over its number and its hold, and issue the next release."""
    now = standing(db)
    # Where the two have changed the hold equally often, a hold wins: it is the one that can be undone.
    is_later = (seen.hold_changes, seen.held, seen.number) > (now.hold_changes, now.held, now.number)
    if not is_later and seen.number < now.number:
        return
    if seen.number == now.number and now.is_recalling and not is_later:
        return  # our own last release, from a gateway that awaits the next
    releases.mend(db, key)
    update(db, number=max(seen.number, standing(db).number))
    if is_later:
        update(db, held=seen.held, hold_changes=seen.hold_changes)
        if seen.held:
            _restore_hold(db, seen)
        elif now.held:
            log.warning("The fleet shows that the hold has ended since this hub's backup.")
            update(db, released=standing(db).newest or standing(db).released)
    if not (now := standing(db)).is_recalling:
        releases.issue(db, key, now.released)


def _restore_hold(db: Database, seen: Release) -> None:
    log.warning("Release %d of this hub held the fleet, so the hold goes on.", seen.number)
    update(db, recalled=[])
    if set(releases.tombstones(db)) <= set(seen.tombstones):
        history.expect(db, seen)
        update(db, released=releases.lineup_of(seen))
    else:  # a wearer has withdrawn since, who may have shaped any model that we do not know
        withdrawal.recall(db, releases.lineup_of(seen))

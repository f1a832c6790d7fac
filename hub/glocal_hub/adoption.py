"""What a training run changes: the kept models, the findings about gateways, and the release."""

import time
from dataclasses import dataclass, field

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from glocal.programs.database import Database
from glocal_hub import history, holds, lineups, releases
from glocal_hub.history import Candidate
from glocal_hub.store import FLEET, Standing, standing, update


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


def adopt(db: Database, key: Ed25519PrivateKey, outcome: Outcome) -> None:
    """Record a training run, and release its models unless there is a hold."""
    with db.transaction():
        withdrawn = {name for (name,) in db.rows("SELECT name FROM tombstones")}
        trained_on = {name for model in outcome.models.values() for name in model.contributors}
        if withdrawn & trained_on.union(*outcome.groups):
            return  # someone withdrew while it trained, which has made another run due
        releases.mend(db, key)
        _note_findings(db, outcome)
        if outcome.models:
            for site in sorted(outcome.models):  # a model of both the fleet and its only site is that site's
                history.add(db, outcome.models[site], site)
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
            holds.note_change(db, held=True)
        if now.is_recalling or lineup != now.released:
            releases.issue(db, key, lineup)
        releases.mend(db, key)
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
    """For each site whose model a withdrawal has erased: its new model, or else its latest that is left."""
    earlier: dict[str, str] = {}
    for lineup in reversed(lineups.released(db) if now.recalled else []):
        earlier |= lineups.usable(db, lineup)
    if outcome.models:
        earlier = {site: version for site, version in earlier.items() if site in outcome.problems}
    found = earlier | {site: model.version for site, model in outcome.models.items()}
    # A site that was held on the fleet's model has lost its model too.
    lost = found.keys() if FLEET in now.recalled else now.recalled
    return {site: found[site] for site in lost if site in found}

"""Which models were trained or released together, and how many of them the hub keeps."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Final

import msgspec

from glocal.programs.database import Database
from glocal.wire.messages import MAX_KEPT
from glocal_hub.store import Lineup, as_json, standing

KEEP_RELEASED: Final = 50
KEEP_STAGED: Final = 10
KEEP_PINNED: Final = 196

_RELEASED: Final = "WHERE last_release ORDER BY last_release DESC"
_STAGED: Final = "WHERE last_release ISNULL ORDER BY id DESC"


def record(db: Database, lineup: Lineup, release: int | None = None) -> None:
    """Make it the newest, and note the release that carries it if one does."""
    if not lineup:
        return
    earlier = db.value("DELETE FROM lineups WHERE versions = ? RETURNING last_release", as_json(lineup))
    db.rows("INSERT INTO lineups VALUES (NULL, ?, ?)", as_json(lineup), release or earlier)
    for version in lineup.values() if release else ():
        db.rows("UPDATE models SET last_release = ? WHERE version = ?", release, version)


def released(db: Database) -> list[dict[str, str]]:
    """Latest first. They may name models that are no longer kept."""
    return [lineup for _, lineup in _read(db, _RELEASED)]


def every(db: Database) -> list[dict[str, str]]:
    """The released ones, then the others."""
    return [lineup for which in (_RELEASED, _STAGED) for _, lineup in _read(db, which)]


def usable(db: Database, lineup: Lineup) -> dict[str, str]:
    """Those of its models that are kept, and that take the features which the fleet makes now."""
    rows = db.rows("SELECT version FROM models WHERE feature_set = (SELECT feature_set FROM hub)")
    return {site: version for site, version in lineup.items() if (version,) in rows}


def prune(db: Database) -> None:
    """Keep the current models, the pinned ones, and the latest lineups as far as a release can list them."""
    now = standing(db)
    stored = {version for (version,) in db.rows("SELECT version FROM models")}
    pinned = db.rows(
        "SELECT version FROM models WHERE version IN (SELECT pin FROM gateways) ORDER BY id LIMIT ?",
        KEEP_PINNED,
    )
    kept = {*now.released.values(), *now.newest.values(), *(version for (version,) in pinned)}
    rows = []
    for which, limit in ((_RELEASED, KEEP_RELEASED), (_STAGED, KEEP_STAGED)):
        alive = ((row, lineup) for row, lineup in _read(db, which) if stored.intersection(lineup.values()))
        for row, lineup in islice(alive, limit):
            if len(more := kept | stored.intersection(lineup.values())) <= MAX_KEPT:
                kept = more
                rows.append(row)
    db.rows("DELETE FROM lineups WHERE id NOT IN (SELECT value FROM json_each(?))", as_json(rows))
    db.rows("DELETE FROM models WHERE version NOT IN (SELECT value FROM json_each(?))", as_json(list(kept)))


def _read(db: Database, which: str) -> Iterator[tuple[int, dict[str, str]]]:
    for row, versions in db.rows(f"SELECT id, CAST(versions AS BLOB) FROM lineups {which}"):
        with suppress(ValueError):  # a damaged one goes at the next pruning
            yield row, msgspec.json.decode(versions, type=dict[str, str])

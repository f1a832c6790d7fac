"""How a command that changes the release learns, and says, whether the fleet has been told."""

import time
from typing import Final

from glocal.errors import LinkError
from glocal.programs.database import Database
from glocal.programs.folders import is_served
from glocal_hub.status import is_published
from glocal_hub.store import FLEET, Lineup, standing

PATIENCE_S: Final = 15.0
"""For the broker. Training after a withdrawal is waited for however long it takes."""


def describe(lineup: Lineup) -> str:
    fleet = f"model {lineup[FLEET]}" if FLEET in lineup else "no model"
    sites = [f"{version} for {site}" for site, version in sorted(lineup.items()) if site != FLEET]
    return ", ".join([f"{fleet} for the whole fleet", *sites]) if sites else fleet


def await_publication(db: Database) -> str:
    """Wait for the running hub, if there is one, and describe the release that results."""
    deadline_s = time.monotonic() + PATIENCE_S
    while not is_published(db) and is_served(db.path.parent):
        now = standing(db)
        if now.is_recalling:
            deadline_s = time.monotonic() + PATIENCE_S
        elif time.monotonic() > deadline_s:
            raise LinkError(
                f"Release {now.number} is recorded, but not yet published on {now.broker}. "
                f"The hub keeps trying. {now.broker_problem or 'Check its log.'}"
            )
        time.sleep(0.05)
    now = standing(db)
    release = f"Release {now.number} has {describe(now.released)}."
    if is_published(db):
        return release
    return (
        f"{release} The hub is not running: the broker and the gateways get it at the next 'glocal-hub run'."
    )

"""How a command that changes the release learns, and says, whether the fleet has been told."""

import time
from typing import Final

from glocal.errors import LinkError
from glocal.programs.database import Database, is_served
from glocal_hub.status import is_published
from glocal_hub.store import standing

PATIENCE_S: Final = 15.0
"""For the broker. Training after a withdrawal is waited for however long it takes."""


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
    release = f"Release {now.number} has " + (f"model {now.version}." if now.version else "no model.")
    if is_published(db):
        return release
    return (
        f"{release} The hub is not running: the broker and the gateways get it at the next 'glocal-hub run'."
    )

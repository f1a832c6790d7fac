"""Reading blocks from a disk that may have damaged some, and the list of what was set aside."""

import logging
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass
from typing import Final, Literal, Self, TypeAlias, TypeVar

import numpy as np

from glocal.errors import StateError
from glocal.programs.database import DamagedError, Database
from glocal_edge.store.blocks import Block

log = logging.getLogger(__name__)

RECENT_S: Final = 7 * 86_400
"""For this long, damage counts as a sign that the disk is failing."""

LISTED: Final = 3

Part: TypeAlias = Literal["blocks", "traces", "labels", "models"]
T = TypeVar("T")


@dataclass(frozen=True)
class Damage:
    part: Part
    recording: int | None
    start_s: float | None
    end_s: float | None
    """These three are None for a model, and the times for labels."""

    found_utc: float

    @classmethod
    def of_model(cls) -> Self:
        return cls("models", None, None, None, time.time())

    @property
    def place(self) -> tuple[object, ...]:
        return self.part, self.recording, self.start_s

    @property
    def age_s(self) -> float:
        return time.time() - self.found_utc

    def __str__(self) -> str:
        if self.part == "models":
            return "a stored model"
        if self.part == "labels":
            return (
                f"some labels of {'a recording' if self.recording is None else f'recording {self.recording}'}"
            )
        what = "samples" if self.part == "blocks" else "decisions"
        return f"the {what} of recording {self.recording} from {self.start_s:.0f} to {self.end_s:.0f} s"


def list_damage(db: Database, within_s: float = np.inf) -> list[Damage]:
    """What has been found, in that order."""
    rows = db.rows("SELECT * FROM damage WHERE found_utc > ? ORDER BY rowid", time.time() - within_s)
    return [Damage(*row) for row in rows]


def describe_damage(damage: Sequence[Damage]) -> str:
    more = f", and {len(damage) - LISTED} more" if len(damage) > LISTED else ""
    return "; ".join(map(str, damage[-LISTED:])) + more


def warn_of(damage: Damage) -> None:
    log.warning("The disk has damaged %s, now set aside. Run `glocal-edge doctor`.", damage)


def note_damage(db: Database, damage: Damage) -> None:
    db.rows("INSERT OR IGNORE INTO damage VALUES (?, ?, ?, ?, ?)", *astuple(damage))


def sound_blocks(
    db: Database, table: Part, unpack: Callable[[Block], T], recording: int, start_s: float, end_s: float
) -> Iterator[T]:
    """The blocks that reach into a span of time, in order. A damaged one is set aside: noted, and skipped."""
    for block in checked_blocks(db, table, unpack, recording, start_s, end_s):
        if not isinstance(block, Damage):
            yield block


def checked_blocks(
    db: Database, table: Part, unpack: Callable[[Block], T], recording: int, start_s: float, end_s: float
) -> Iterator[T | Damage]:
    for number, first_s, last_s in db.stream(
        f"""SELECT rowid, start_s, end_s FROM {table}
            WHERE recording = ? AND end_s >= ? AND start_s < ? ORDER BY start_s""",
        recording,
        start_s,
        end_s,
    ):
        try:
            # Row by row, so that a broken page of SQLite's own costs one block and not the query.
            query = f"SELECT CAST(data AS BLOB) FROM {table} WHERE rowid = ? AND start_s = ?"
            found: list[T | Damage] = [
                unpack(Block(first_s, last_s, data or b"")) for (data,) in db.rows(query, number, first_s)
            ]
        except (DamagedError, ValueError, zlib.error):
            found = [_set_aside(db, Damage(table, recording, first_s, last_s, time.time()))]
        yield from found


def _set_aside(db: Database, damage: Damage) -> Damage:
    if not db.value("SELECT 1 FROM damage WHERE (part, recording, start_s) = (?, ?, ?)", *damage.place):
        warn_of(damage)
        with suppress(StateError), db.another() as writer:
            note_damage(writer, damage)
    return damage

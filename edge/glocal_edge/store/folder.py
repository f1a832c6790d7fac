"""Opening a state folder, keeping room in it, and erasing it."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Final, TypeVar

from glocal.programs.database import DamagedError, Database, UnwritableError
from glocal.programs.salvage import Salvage
from glocal_edge.store.exchange import read_exchange
from glocal_edge.store.labels import repair_labels
from glocal_edge.store.models import active_model, repair_models
from glocal_edge.store.schema import BULKY, FORMAT, MIGRATIONS, SCHEMA
from glocal_edge.store.wearer import read_wearer

T = TypeVar("T")

DATABASE: Final = "gateway.db"

RESERVE: Final = "reserve"
RESERVE_BYTES: Final = 500_000
"""A file holds this much back, so that a recall or a withdrawal can be noted on a full disk."""

HEADROOM_BYTES: Final = 5_000_000
"""Recording stops this short of a full disk, so that a new model still has room."""


@contextmanager
def open_store(folder: Path, *, create: bool = False) -> Iterator[Database]:
    """A connection for one thread. Any number may be open beside the service."""
    with _reserve_freed_if_full(folder):
        db = Database(folder / DATABASE, SCHEMA, FORMAT, create=create, migrations=MIGRATIONS, bulky=BULKY)
        with closing(db):
            repair_models(db)
            repair_labels(db)
            yield db


@contextmanager
def open_or_salvage(
    folder: Path, first: Callable[[Database], T], *, create: bool = False
) -> Iterator[tuple[Database, T]]:
    """The store, and what `first` makes of it. If that meets damage, it runs again on a `Salvage`."""
    with ExitStack() as stack:
        try:
            db = stack.enter_context(open_store(folder, create=create))
            result = first(db)
        except DamagedError as damage:
            stack.close()
            tables = {"wearer": read_wearer, "exchange": read_exchange, "models": active_model}
            db = stack.enter_context(closing(Salvage(folder / DATABASE, SCHEMA, FORMAT, tables, damage)))
            result = first(db)
        yield db, result


def forget(db: Database) -> None:
    """Erase all of the wearer, but for the name that the hub has to be told to erase.

    Calling it again finishes one that was cut short.
    """
    wearer, exchange = read_wearer(db), read_exchange(db)
    kept = (exchange.name, exchange.hub_key, exchange.acknowledged, exchange.withdrawn, exchange.notice)
    db.erase(
        ("UPDATE wearer SET forgotten = 1, method = ?", wearer.method_name),
        ("UPDATE exchange SET (name, hub_key, acknowledged, withdrawn, notice) = (?, ?, ?, ?, ?)", *kept),
        ("UPDATE exchange SET probe = ?", exchange.probe),
    )


def keep_reserve(folder: Path) -> None:
    """Set the reserve aside, or as much of it as there is room for."""
    flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT
    with suppress(OSError), os.fdopen(os.open(folder / RESERVE, flags, 0o600), "ab") as file:
        file.write(bytes(max(0, RESERVE_BYTES - file.tell())))


@contextmanager
def _reserve_freed_if_full(folder: Path) -> Iterator[None]:
    """The file is made again afterwards, before whatever filled the disk can take the space."""
    full = (folder / DATABASE).exists() and free_bytes(folder) < RESERVE_BYTES
    if full:
        with suppress(OSError):
            (folder / RESERVE).unlink()
    try:
        yield
    finally:
        if full:
            keep_reserve(folder)


def require_headroom(folder: Path) -> None:
    if free_bytes(folder) < HEADROOM_BYTES:
        raise UnwritableError(f"The disk of {folder} is full. Check its free space.")


def free_bytes(folder: Path) -> int:
    return shutil.disk_usage(folder).free

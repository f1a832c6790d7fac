"""The private, versioned SQLite file of a gateway's or a hub's state folder."""

import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import msgspec

from glocal.errors import StateError
from glocal.programs.folders import is_served_elsewhere, make_private_folder
from glocal.programs.sqlite_files import (
    BUSY,
    beside,
    connect,
    may_write,
    overwrite,
    read_only_uri,
    write_lock,
    zero_from,
)

Migration: TypeAlias = Callable[["Database"], None]
T = TypeVar("T")

_DAMAGED = "The file is damaged or is not Glocal's. Restore the state folder from a backup."
_READ_ONLY = "Run as the user who owns the state folder. If the disk turned read-only by itself, replace it."
_DISK_FAULTS = {
    sqlite3.SQLITE_CANTOPEN: "Check the path and its permissions.",
    sqlite3.SQLITE_FULL: "Free some space on that disk.",
    sqlite3.SQLITE_IOERR: "Check the disk and its free space.",
    sqlite3.SQLITE_READONLY: _READ_ONLY,
}
_LOG_BYTES = 1 << 20
_LOG_PAGES = 128  # half of that: the log starts again at its beginning when it has this many


class UnwritableError(StateError):
    """The disk is full, failing or read-only, or an older release is still serving the folder."""


class DamagedError(StateError):
    """What the disk gave back is not what was stored."""


class Database:
    """One connection, for one thread at a time. Other threads and processes open their own beside it.

    A commit survives a power cut. A fault of the file or the disk is raised as `StateError`. A file that
    cannot be written still opens for reading, and every write tries it afresh.
    """

    def __init__(
        self,
        path: Path,
        schema: str,
        version: int,
        *,
        create: bool,
        migrations: Mapping[int, Migration] | None = None,
        bulky: Sequence[str] = (),
    ) -> None:
        """Open `path`. A new file gets `schema`, and `migrations[n]` takes a file from format n to the next.

        An old file that cannot be written is migrated in memory. Its `bulky` tables stay on the disk, so no
        migration may change them.
        """
        self.path = path
        self.unwritable: str | None = None
        """Why the file is open only for reading."""

        self._schema, self._version = schema, version
        self._migrations, self._bulky = migrations or {}, bulky
        if create:
            make_private_folder(path.parent)
            # Closing any descriptor of an open database would drop this process's locks on it.
            if not path.exists():
                path.touch(0o600)
        elif not path.exists():
            raise StateError(f"{path.parent} holds no {path.name}. Check --state.")
        self._connection = connect(":memory:")
        self._data_version: int | None = None
        try:
            self._open()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._connection.close()

    def another(self) -> "closing[Database]":
        """A second connection, which can write while this one is in the middle of reading."""
        return closing(
            Database(self.path, self._schema, self._version, create=False, migrations=self._migrations)
        )

    def rows(self, statement: str, *values: object) -> list[Any]:
        """Run one statement. Outside a transaction it commits by itself."""
        if self._connection.in_transaction or statement.lstrip().startswith("SELECT"):
            return self._execute(statement, *values)
        with self._writing():
            return self._execute(statement, *values)

    def value(self, statement: str, *values: object) -> Any:
        """The first column of the first row, or None if there is no row."""
        rows = self.rows(statement, *values)
        return rows[0][0] if rows else None

    def only_row(self, table: str, kind: type[T]) -> T:
        """The row of a table that has one, as an array-like `msgspec.Struct` that checks its values."""
        try:
            (row,) = self.rows(f"SELECT * FROM {table}")
            return msgspec.convert(row, kind, strict=False)
        except ValueError as error:
            raise DamagedError(f"{self.path}: its {table} table makes no sense. {_DAMAGED}") from error

    def stream(self, statement: str, *values: object) -> Iterator[Any]:
        """The rows of a query one at a time, for results too large to hold."""
        with self._explained():
            # Not from the cursor itself: an abandoned generator would close it, perhaps after the database.
            yield from iter(self._connection.execute(statement, values).fetchone, None)

    def script(self, statements: str) -> None:
        """Run statements that each end a line with a semicolon, as one transaction."""
        with self.transaction():
            statement = ""
            for line in statements.splitlines(keepends=True):
                statement += line
                if sqlite3.complete_statement(statement):
                    self._execute(statement)
                    statement = ""

    @contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[None]:
        """Commit all of the block or none of it; a reader sees one state. Inner blocks join the outer."""
        if self._connection.in_transaction:
            yield
        elif write:
            with self._writing(), self._begun("IMMEDIATE"):
                yield
        else:
            with self._begun("DEFERRED"):
                changes = self._connection.total_changes
                yield
                if self._connection.total_changes != changes:
                    raise RuntimeError("A reading transaction wrote, without the folder's write lock.")

    def has_changed(self) -> bool:
        """Whether another connection has committed since the last call. It is cheap enough to poll."""
        seen, self._data_version = self._data_version, self._execute("PRAGMA data_version")[0][0]
        return bool(seen != self._data_version)

    def used_bytes(self) -> int:
        """The size of the file, less the pages that SQLite has freed for reuse."""
        file = "file" if self.value("SELECT 1 FROM pragma_database_list WHERE name = 'file'") else "main"
        pages, free, page_bytes = (
            self._execute(f"PRAGMA {file}.{name}")[0][0]
            for name in ("page_count", "freelist_count", "page_size")
        )
        return int((pages - free) * page_bytes)

    def limit_cache(self, kilobytes: int) -> None:
        self._execute(f"PRAGMA cache_size = {-kilobytes:d}")

    def scrub(self) -> None:
        """Leave no deleted byte in the file or its write-ahead log. The content must fit in memory."""
        # secure_delete misses the copies that rebalancing a page leaves in its unused space.
        self.rows("VACUUM")
        self.empty_log()

    def empty_log(self) -> None:
        """Leave no earlier content of a page in the write-ahead log. Call it outside a transaction."""
        if self.value("PRAGMA wal_checkpoint(TRUNCATE)"):
            raise StateError(f"{self.path}: deleted data is still in its log. {BUSY}")

    def reserve_log(self) -> None:
        """Keep room for `erase` in the write-ahead log, which lasts while this connection is open."""
        self._execute(f"PRAGMA wal_autocheckpoint = {_LOG_PAGES:d}")
        log = beside(self.path, "wal")
        with suppress(OSError):
            if not self.unwritable and log.stat().st_size < _LOG_BYTES:
                with self._writing(), log.open("ab") as file:
                    file.write(bytes(max(0, _LOG_BYTES - file.tell())))  # no frame, so SQLite ignores it

    def erase(self, *statements: tuple[Any, ...]) -> None:
        """Overwrite the file with a new one, on which these statements have run with their values.

        It needs no free space, unless another process has the file open and has not called `reserve_log`.
        """
        with closing(connect(":memory:")) as fresh:
            fresh.executescript(f"{self._schema}\nPRAGMA user_version = {self._version:d};")
            for statement, *values in statements:
                fresh.execute(statement, values)
            image = fresh.serialize()
            try:
                with self._writing(), self._explained():
                    fresh.backup(self._connection)
                    self._zero_after(len(image))
                self.empty_log()
            except (DamagedError, UnwritableError):
                if not may_write(self.path):
                    raise
                self.close()
                overwrite(self.path, image)
                self._open()

    def _zero_after(self, size: int) -> None:
        """The next checkpoint cuts off the rest of the file, and would leave its bytes on the disk."""
        if self.path.stat().st_size > size:
            with self.path.open("r+b", buffering=0) as file:
                zero_from(file.fileno(), size)
                # Closing the descriptor drops this process's locks, which only a new connection takes again.
                self.close()
            self._reconnect(self.path)
            self._configure()

    def _open(self) -> None:
        self.unwritable, self._data_version = None, None
        try:
            self._open_to_write()
        except UnwritableError as error:
            self._open_to_read(str(error))

    def _open_to_write(self) -> None:
        if not may_write(self.path):
            raise UnwritableError(f"{self.path} is read-only. {_READ_ONLY}")
        self._reconnect(self.path)
        found = self._format()
        if 0 < found < self._version and is_served_elsewhere(self.path.parent):
            raise UnwritableError(
                f"An older release of Glocal is serving {self.path.parent}. Restart that service, and it "
                "upgrades the folder."
            )
        self._configure()
        if found < self._version:
            self._execute("PRAGMA foreign_keys = OFF")  # so that a migration can rebuild a table
            with self.transaction():
                self._upgrade(self._format())  # another process may have got there first
            self._execute("PRAGMA foreign_keys = ON")

    def _open_to_read(self, reason: str) -> None:
        self.close()  # the last connection takes the log with it
        uri = read_only_uri(self.path)
        self._reconnect(uri)
        if self._format() < self._version:
            self._reconnect(":memory:")
            self._execute("ATTACH ? AS file", uri)
            with self._begun("DEFERRED"):
                self._copy_and_upgrade()
        self._execute("PRAGMA query_only = ON")
        self.unwritable = reason

    def _copy_and_upgrade(self) -> None:
        """A table that is not copied is found in the attached file."""
        for kind, table, statement in self._execute(
            "SELECT type, tbl_name, sql FROM file.sqlite_master WHERE name NOT GLOB 'sqlite_*'"
        ):
            if table not in self._bulky:
                self._execute(statement)
                if kind == "table":
                    self._execute(f"INSERT INTO main.{table} SELECT * FROM file.{table}")
        self._upgrade(self._execute("PRAGMA file.user_version")[0][0])

    def _reconnect(self, target: Path | str) -> None:
        self.close()
        with self._explained():
            self._connection = connect(target)

    def _configure(self) -> None:
        for pragma in ("journal_mode = WAL", "synchronous = FULL", "secure_delete = ON", "foreign_keys = ON"):
            self._execute(f"PRAGMA {pragma}")

    def _format(self) -> int:
        found, tables = self._execute(
            "SELECT user_version, (SELECT count(*) FROM sqlite_master) FROM pragma_user_version"
        )[0]
        if found > self._version:
            raise StateError(
                f"{self.path} has format {found}, and this release reads up to {self._version}. "
                "It was left untouched. Upgrade Glocal."
            )
        if tables and found not in (self._version, *self._migrations):
            raise DamagedError(f"{self.path}: unknown tables. {_DAMAGED}")
        return int(found)

    def _upgrade(self, found: int) -> None:
        if not found:
            self.script(self._schema)
        for older in range(found or self._version, self._version):
            self._migrations[older](self)
        self._execute(f"PRAGMA user_version = {self._version:d}")

    def _execute(self, statement: str, *values: object) -> list[Any]:
        with self._explained():
            return self._connection.execute(statement, values).fetchall()

    @contextmanager
    def _begun(self, mode: str) -> Iterator[None]:
        self._execute(f"BEGIN {mode}")
        try:
            yield
            self._execute("COMMIT")
        finally:
            if self._connection.in_transaction:
                self._execute("ROLLBACK")

    @contextmanager
    def _writing(self) -> Iterator[None]:
        if self.unwritable and may_write(self.path):
            try:
                self._open()
            except StateError as error:
                self._reconnect(":memory:")  # and the next write tries again
                self.unwritable = str(error)
        if self.unwritable:
            raise UnwritableError(self.unwritable)
        with write_lock(self.path):
            yield

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            extended_code = getattr(error, "sqlite_errorcode", 0)
            code = extended_code & 0xFF
            if code in _DISK_FAULTS:
                raise UnwritableError(f"{self.path}: {error}. {_DISK_FAULTS[code]}") from error
            if code == sqlite3.SQLITE_BUSY:
                raise StateError(f"{self.path}: {error}. {BUSY}") from error
            # A flipped bit in the schema or in a text gives "no such column", "could not decode", or a
            # CHECK that refuses a sound value.
            refused = extended_code == sqlite3.SQLITE_CONSTRAINT_CHECK
            if refused or type(error) in (sqlite3.DatabaseError, sqlite3.OperationalError):
                raise DamagedError(f"{self.path}: {error}. {_DAMAGED}") from error
            raise
        except UnicodeDecodeError as error:
            raise DamagedError(f"{self.path}: malformed schema. {_DAMAGED}") from error

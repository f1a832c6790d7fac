"""What can still be read of a database that SQLite refuses."""

import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from glocal.errors import StateError
from glocal.programs.database import DamagedError, Database, UnwritableError
from glocal.programs.sqlite_files import read_only_uri


class Salvage(Database):
    """A new database in memory, with the rows of a few tables that the file still gives.

    It refuses every write but `erase`, so the file stays as it is for whoever tries to recover it.
    """

    def __init__(
        self,
        path: Path,
        schema: str,
        version: int,
        tables: Mapping[str, Callable[[Database], object]],
        damage: DamagedError,
    ) -> None:
        """Each of the `tables` has a reader, which raises `DamagedError` if its rows make no sense."""
        self.damage = damage
        self.salvaged: set[str] = set()
        """The other tables are as in a new database."""

        self._tables = tables
        self._modified_ns = 0
        super().__init__(path, schema, version, create=False)

    def has_changed(self) -> bool:
        if self._modified_ns == self.path.stat().st_mtime_ns:
            return False
        self._open()  # the wearer may have been erased
        return True

    def _open(self) -> None:
        self.unwritable, self.salvaged = str(self.damage), set()
        self._modified_ns = self.path.stat().st_mtime_ns
        self._reconnect(":memory:")
        self._connection.executescript(self._schema)
        # SQLite then passes over a damaged table definition, and opens a file that is cut short.
        self._execute("PRAGMA writable_schema = ON")
        with suppress(StateError):
            self._execute("ATTACH ? AS file", read_only_uri(self.path))
            for table, read in self._tables.items():
                with suppress(StateError, sqlite3.Error), self._begun("DEFERRED"):
                    self._copy(table)
                    read(self)
                    self.salvaged.add(table)
            self._execute("DETACH file")

    def _copy(self, table: str) -> None:
        """By position, because a column's name may be damaged, and an older format lacks the last ones."""
        count = len(self._execute(f"PRAGMA file.table_info({table})"))
        columns = ", ".join(name for _, name, *_ in self._execute(f"PRAGMA main.table_info({table})")[:count])
        insert = f"INSERT OR IGNORE INTO main.{table} ({columns}) VALUES ({', '.join('?' * count)})"
        self._execute(f"DELETE FROM main.{table}")
        for (number,) in self._execute(f"SELECT rowid FROM file.{table} NOT INDEXED"):
            with suppress(DamagedError):
                for row in self._execute(f"SELECT * FROM file.{table} WHERE rowid = ?", number):
                    self._execute(insert, *row)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        raise UnwritableError(str(self.damage))

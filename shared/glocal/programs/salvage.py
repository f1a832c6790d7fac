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
                with suppress(StateError, sqlite3.Error):
                    rows = list(self._readable_rows(table))  # a transaction that meets damage writes no more
                    with self._begun("DEFERRED"):
                        self._replace(table, rows)
                        read(self)
                    self.salvaged.add(table)
            self._execute("DETACH file")

    def _readable_rows(self, table: str) -> Iterator[tuple[object, ...]]:
        """A long row spans several pages. If a later one is lost, it gives the columns before it."""
        columns = self._columns("file", table)
        for (number,) in self._execute(f"SELECT rowid FROM file.{table} NOT INDEXED"):
            for count in range(len(columns), 0, -1):
                with suppress(DamagedError):
                    query = f"SELECT {', '.join(columns[:count])} FROM file.{table} WHERE rowid = ?"
                    yield from self._execute(query, number)
                    break

    def _replace(self, table: str, rows: list[tuple[object, ...]]) -> None:
        """By position, because a column's name may be damaged. Columns that a row lacks get their default."""
        self._execute(f"DELETE FROM main.{table}")
        for row in rows:
            columns, places = ", ".join(self._columns("main", table)[: len(row)]), ", ".join("?" * len(row))
            self._execute(f"INSERT OR IGNORE INTO main.{table} ({columns}) VALUES ({places})", *row)

    def _columns(self, database: str, table: str) -> list[str]:
        return [f'"{name}"' for _, name, *_ in self._execute(f"PRAGMA {database}.table_info({table})")]

    @contextmanager
    def _writing(self) -> Iterator[None]:
        raise UnwritableError(str(self.damage))

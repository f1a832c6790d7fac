import fcntl
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from functools import partial

import pytest

from glocal.errors import StateError
from glocal.programs.database import Database, UnwritableError

SCHEMA = "CREATE TABLE notes (id INTEGER PRIMARY KEY, -- a comment; with a semicolon\n text BLOB);\n"


@pytest.fixture
def database(tmp_path):
    with closing(Database(tmp_path / "state" / "notes.db", SCHEMA, 1, create=True)) as database:
        yield database


def test_others_cannot_read_the_folder_or_its_files(database):
    database.rows("INSERT INTO notes VALUES (1, 'a')")
    paths = [database.path.parent, *database.path.parent.iterdir()]
    assert len(paths) == 4
    assert all(path.stat().st_mode & 0o077 == 0 for path in paths)


def test_a_newer_format_is_refused_and_left_untouched(tmp_path):
    path = tmp_path / "notes.db"
    Database(path, SCHEMA, 2, create=True).close()
    before = path.read_bytes()
    with pytest.raises(StateError, match=r"format 2.*Upgrade"):
        Database(path, SCHEMA, 1, create=True)
    assert path.read_bytes() == before


def test_a_missing_damaged_or_foreign_file_gives_one_message(tmp_path):
    path = tmp_path / "notes.db"
    with pytest.raises(StateError, match="Check --state"):
        Database(path, SCHEMA, 1, create=False)
    with closing(sqlite3.connect(path)) as foreign:
        foreign.execute("CREATE TABLE other (id)")
    with pytest.raises(StateError, match="not Glocal's"):
        Database(path, SCHEMA, 1, create=True)
    path.write_bytes(b"not a database" * 100)
    with pytest.raises(StateError, match="backup"):
        Database(path, SCHEMA, 1, create=True)


def test_a_check_that_refuses_our_own_value_is_damage(database):
    database.script("CREATE TABLE kinds (kind CHECK (kind IN ('f)le')));")
    with pytest.raises(StateError, match="backup"):
        database.rows("INSERT INTO kinds VALUES ('file')")


def test_a_full_disk_undoes_the_whole_transaction(database):
    def fill():
        with database.transaction():
            database.rows("INSERT INTO notes VALUES (1, 'a')")
            database.rows("INSERT INTO notes VALUES (2, ?)", bytes(100_000))

    database.rows("PRAGMA max_page_count = 5")
    with pytest.raises(StateError, match="Free some space"):
        fill()
    assert database.value("SELECT count(*) FROM notes") == 0


def test_scrubbing_leaves_no_deleted_byte_while_another_connection_is_open(database):
    def stored():
        return b"".join(path.read_bytes() for path in database.path.parent.glob("notes.db*"))

    with closing(Database(database.path, SCHEMA, 1, create=False)) as other:
        other.rows("INSERT INTO notes VALUES (1, ?)", b"secret" * 2000)
        database.rows("DELETE FROM notes")
        assert b"secret" in stored()
        database.scrub()
        assert b"secret" not in stored()


def test_a_stream_can_be_abandoned_after_its_database_has_closed(database):
    database.rows("INSERT INTO notes VALUES (1, 'a'), (2, 'b')")
    rows = database.stream("SELECT text FROM notes")
    assert next(rows) == ("a",)
    database.close()
    rows.close()


def test_no_commit_or_checkpoint_runs_while_another_connection_holds_the_folder(database, monkeypatch):
    """SQLite's WAL-reset bug needs a commit and a checkpoint at once. Its own lock ends between the two."""
    monkeypatch.setattr("glocal.programs.sqlite_files.BUSY_TIMEOUT_S", 0.02)

    def in_a_transaction():
        with database.transaction():
            pass

    folder = os.open(database.path.parent, os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)
    insert = partial(database.rows, "INSERT INTO notes VALUES (1, 'a')")
    for write in (insert, in_a_transaction, database.empty_log, database.scrub, database.erase):
        with pytest.raises(StateError, match="locked"):
            write()
    assert database.value("SELECT count(*) FROM notes") == 0
    os.close(folder)
    with pytest.raises(RuntimeError), database.transaction(write=False):
        insert()
    assert database.value("SELECT count(*) FROM notes") == 0


def test_scrubbing_writes_nothing_outside_the_folder(database, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    os.utime(temporary, (0, 0))  # SQLite unlinks its temporary files at once, which leaves only this trace
    database.rows("INSERT INTO notes VALUES (1, zeroblob(4000000))")
    code = "import sys, pathlib, glocal.programs.database as d\n"
    code += "d.Database(pathlib.Path(sys.argv[1]), '', 1, create=False).scrub()"
    subprocess.run(
        [sys.executable, "-c", code, database.path],
        env=os.environ | {"SQLITE_TMPDIR": str(temporary)},
        check=True,
    )
    assert temporary.stat().st_mtime == 0


def test_erasing_is_seen_whole_by_another_connection(database):
    with database.another() as other:
        other.rows("INSERT INTO notes VALUES (1, ?)", b"secret" * 20_000)
        database.erase(("INSERT INTO notes VALUES (2, ?)", "kept"))
        assert other.has_changed()
        assert other.rows("SELECT * FROM notes") == [(2, "kept")]
        assert not any(b"secret" in path.read_bytes() for path in database.path.parent.iterdir())


def test_a_file_that_could_only_be_read_takes_writes_once_it_can(database, monkeypatch):
    database.rows("INSERT INTO notes VALUES (1, 'a')")
    database.close()
    with monkeypatch.context() as read_only:
        read_only.setattr(os, "access", lambda *_: False)
        reader = Database(database.path, SCHEMA, 1, create=False)
        with pytest.raises(UnwritableError, match="read-only"):
            reader.rows("INSERT INTO notes VALUES (2, 'b')")
        assert reader.value("SELECT text FROM notes") == "a"
    with closing(reader):
        reader.rows("INSERT INTO notes VALUES (2, 'b')")
        assert (reader.unwritable, reader.value("SELECT count(*) FROM notes")) == (None, 2)

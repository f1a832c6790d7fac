"""Forgetting the wearer. What remains is a tombstone: the name that the hub has to be told to erase."""

from glocal.programs.database import Database
from glocal_edge.store.folder import free_bytes

_LOG_BYTES_PER_ROW = 300_000
_MAX_ROWS = 256


def forget(db: Database) -> None:
    """Erase every sample, label, episode and model from the files. Calling it again finishes a cut one."""
    with db.transaction():
        db.rows(
            """UPDATE wearer SET forgotten = 1, patient = NULL, sensitivity = 0, pinned = 0,
                                 revision = 0, trained_revision = 0, trained_features = NULL"""
        )
        db.rows("UPDATE exchange SET outbox = NULL, refusal = NULL")
        db.rows("DELETE FROM models")
    # Zeroing goes through the log, so deleting all at once would need the store's size in free space.
    for table in ("blocks", "traces"):
        while db.value(f"SELECT 1 FROM {table} LIMIT 1"):
            rows = min(_MAX_ROWS, 1 + free_bytes(db.path.parent) // _LOG_BYTES_PER_ROW)
            db.rows(f"DELETE FROM {table} WHERE rowid IN (SELECT rowid FROM {table} LIMIT ?)", rows)
            db.rows("PRAGMA wal_checkpoint(TRUNCATE)")
    with db.transaction():
        for table in ("labels", "marks", "episodes", "recordings"):
            db.rows(f"DELETE FROM {table}")
    db.scrub()

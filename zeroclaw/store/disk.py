"""Takes deleted text out of the files of an SQLite store."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path

from .errors import StoreError

PATIENCE_SECS = 30
"""How long to wait for a daemon's transactions."""
CHECKPOINT_PAUSE_SECS = 0.1


def purge(database: Path) -> None:
    """Deleted text lingers in the full-text index, in gaps of pages and in the write-ahead log until this."""
    try:
        with closing(connect(database)) as connection:
            drop_deleted_terms(connection)
            connection.execute("VACUUM")
            _empty_log(connection)
    except sqlite3.Error as error:
        raise StoreError(
            f"It is deleted, but traces are still in {database}: {error}. "
            "Put that right, and run `zeroclaw history purge`."
        ) from None


def drop_deleted_terms(connection: sqlite3.Connection) -> None:
    """A full-text index keeps the words of deleted text until it is merged."""
    indexes = connection.execute("SELECT name FROM sqlite_master WHERE sql LIKE '% USING fts5(%'").fetchall()
    for (name,) in indexes:
        connection.execute(f"INSERT INTO {name} ({name}) VALUES ('optimize')")


def _empty_log(connection: sqlite3.Connection) -> None:
    """A checkpoint keeps writers out while it waits for readers, so each try is brief."""
    connection.execute(f"PRAGMA busy_timeout = {CHECKPOINT_PAUSE_SECS * 1000:.0f}")
    deadline = time.monotonic() + PATIENCE_SECS
    while connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
        if time.monotonic() >= deadline:
            raise sqlite3.OperationalError("another program is reading it")
        time.sleep(CHECKPOINT_PAUSE_SECS)


def connect(database: Path, patience_secs: float = PATIENCE_SECS) -> sqlite3.Connection:
    address = f"{database.absolute().as_uri()}?mode=rw"
    return sqlite3.connect(
        address, uri=True, timeout=patience_secs, isolation_level=None, check_same_thread=False
    )

"""Making a backup, and restoring one. A `store` of None is in PostgreSQL, so only the files are meant."""

import errno
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from ...core.credential_files import SIGN_IN_KEY_FILE
from ...store.disk import connect, drop_deleted_terms
from ...store.errors import StoreError
from ...store.migrate import BACKUP_TABLE, VERSION_TABLE, revisions
from .files import Progress, Roots, pack, unpack
from .partial import partial_file, put_in_place

STEPS_BETWEEN_SIGNALS = 100


def files_of(store: Path) -> list[Path]:
    return [Path(f"{store.resolve()}{ending}") for ending in ("", "-wal", "-shm", ".lock")]


def back_up(store: Path | None, roots: Roots, copy: Path, replace: bool, progress: Progress) -> None:
    """The store is copied as it is at one moment, and the files after it."""
    key = roots["agents"] / Path(SIGN_IN_KEY_FILE).name  # or the copy would open the tokens in it
    left_out = {copy.resolve(), key, *(files_of(store) if store else ())}
    try:
        with partial_file(copy.parent) as partial:
            if store:
                with closing(connect(store)) as source:
                    # Python handles a signal only when some of its own code runs.
                    source.set_progress_handler(lambda: 0, STEPS_BETWEEN_SIGNALS)
                    source.execute("VACUUM INTO ?", (str(partial),))
            with closing(_connect_to_partial(partial)) as db:
                db.execute("PRAGMA secure_delete = ON")
                db.execute("BEGIN")
                drop_deleted_terms(db)
                db.execute(f"DROP TABLE IF EXISTS {BACKUP_TABLE}")
                pack(db, roots, left_out, progress)
                db.execute("COMMIT")
            if not replace and os.path.lexists(copy):  # another backup has finished meanwhile
                raise FileExistsError(errno.EEXIST, "it exists. Add --force to replace it")
            put_in_place(partial, copy)
    except OSError as error:
        raise StoreError(f"Cannot write {copy}: {error.strerror}.") from None
    except sqlite3.Error as error:
        raise StoreError(f"Cannot copy {store or 'the files'} to {copy}: {error}.") from None


def restore(copy: Path, store: Path | None, roots: Roots, progress: Progress) -> bool:
    """Returns whether a store came back. That goes last, so an interrupted restore can simply be repeated."""
    try:
        with closing(sqlite3.connect(f"{copy.absolute().as_uri()}?immutable=1", uri=True)) as db:
            tables = _checked_tables(db, copy)
            if VERSION_TABLE in tables and not store:
                raise StoreError(f"{copy} holds an SQLite store, but storage.url names PostgreSQL. Unset it.")
            if BACKUP_TABLE in tables:
                unpack(db, roots, progress)
        if store and VERSION_TABLE in tables:
            _replace_store(copy, store)
    except OSError as error:
        raise StoreError(f"Cannot write {error.filename2 or error.filename}: {error.strerror}.") from None
    except sqlite3.Error as error:
        raise StoreError(f"{copy} cannot be restored: {error}.") from None
    return VERSION_TABLE in tables


def _checked_tables(db: sqlite3.Connection, copy: Path) -> set[str]:
    tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
    if tables.isdisjoint((VERSION_TABLE, BACKUP_TABLE)):
        raise StoreError(f"{copy} is not a backup of zeroclaw's.")
    if db.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
        raise StoreError(f"{copy} is damaged. Nothing was changed. Try an older backup.")
    if (
        VERSION_TABLE in tables
        and db.execute(f"SELECT * FROM {VERSION_TABLE}").fetchone()[0] not in revisions()
    ):
        raise StoreError(f"{copy} was written by a newer zeroclaw. Upgrade this one.")
    return tables


def _replace_store(copy: Path, store: Path) -> None:
    database, log, index, _ = files_of(store)
    with partial_file(database.parent) as partial:
        shutil.copyfile(copy, partial)
        with closing(_connect_to_partial(partial)) as db:
            db.execute("PRAGMA secure_delete = OFF")  # the vacuum leaves nothing of the table anyway
            db.execute(f"DROP TABLE IF EXISTS {BACKUP_TABLE}")
            db.execute("VACUUM")
        log.unlink(missing_ok=True)
        index.unlink(missing_ok=True)
        put_in_place(partial, database)


def _connect_to_partial(partial: Path) -> sqlite3.Connection:
    """It needs no journal, since a file that is not finished is thrown away."""
    db = connect(partial)
    db.execute("PRAGMA journal_mode = OFF")
    return db

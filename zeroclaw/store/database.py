"""Transactions on SQLite or PostgreSQL, run in threads so that the event loop never waits for a disk.

A transaction that has begun is not cut short by a cancelled caller. One that meets a full disk or a lost
server is tried again until it succeeds, so every transaction must be safe to run twice. One that meets
a damaged or deleted database raises `StoreError`, and the database counts as failing from then on.
"""

import asyncio
import contextlib
import functools
import logging
import os
import sqlite3
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Concatenate, NoReturn, ParamSpec, TypeVar, cast

from sqlalchemy import URL, ColumnElement, Connection, Executable, Table, func, make_url, select
from sqlalchemy.exc import ArgumentError, DBAPIError, OperationalError

from zeroclaw_channels.helpers import backoff
from zeroclaw_config import Settings

from . import disk, engines
from .batches import Batches
from .errors import StoreError
from .migrate import is_current, migrate

log = logging.getLogger(__name__)

FILE_NAME = "zeroclaw-py.db"
FIRST_BACKOFF_SECS = 0.05
MAX_BACKOFF_SECS = 2.0
MAX_READERS = 2

COUNTED = {"preserve_rowcount": True}
"""The options with which an INSERT says whether it added a row."""

# A reader holds no row locks, so it may take its time between statements.
_POSTGRES_READING = "SET TRANSACTION READ ONLY; SET LOCAL idle_in_transaction_session_timeout = '60s'"

_SQLITE_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_SQLITE_PASSING = (
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_LOCKED,
    sqlite3.SQLITE_NOMEM,
    sqlite3.SQLITE_READONLY,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_PROTOCOL,
)

P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R", bound="Repository")


@dataclass(slots=True)
class Lease:
    """How long a daemon that shares its database can be sure of its locks. One that is over stays so."""

    until: float
    """By `time.monotonic`."""

    @property
    def over(self) -> bool:
        return time.monotonic() >= self.until


class _LeaseOver(Exception):
    pass


class _FileGone(Exception):
    """SQLite would go on writing to the open file, and all of that would be lost at the next start."""


class Database:
    """The connections to one database, and the threads that its transactions run in."""

    def __init__(self, url: URL) -> None:
        self.url = url
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self.lease: Lease | None = None
        """If set, a transaction commits only within the lease under which it was asked for."""
        self.engine = engines.sqlite(url) if self.is_sqlite else engines.postgres(url)
        self._sockets = None if self.is_sqlite else engines.Sockets(self.engine)
        self._threads = ThreadPoolExecutor(1 if self.is_sqlite else engines.POSTGRES_CONNECTIONS, "store")
        self._attempt = Batches(self._in_thread).run if self.is_sqlite else self._in_thread
        self._reader = engines.sqlite(url, is_read_only=True) if self.is_sqlite else self.engine
        self._reader_threads = ThreadPoolExecutor(MAX_READERS, "reader") if self.is_sqlite else self._threads
        self._watcher: sqlite3.Connection | None = None
        self._retrying = 0
        self._is_broken = False

    @classmethod
    def of(cls, settings: Settings) -> "Database":
        """The database that the settings name, not yet opened."""
        configured = settings.config.storage.url
        try:
            url = make_url(configured.get_secret_value() if configured else f"sqlite:///{FILE_NAME}")
        except (ArgumentError, ValueError):
            url = URL.create("unknown")
        if url.get_backend_name() in ("postgres", "postgresql"):
            return cls(url.set(drivername="postgresql+psycopg"))
        if url.get_backend_name() != "sqlite" or not url.database:
            raise StoreError("storage.url must look like postgresql://user@host/name or sqlite:///path")
        return cls(URL.create("sqlite", database=str(settings.directory / Path(url.database).expanduser())))

    @property
    def failing(self) -> bool:
        """Whether work is waiting for the database to come back, or it is broken."""
        return self._is_broken or self._retrying > 0 or (self.lease is not None and self.lease.over)

    def open(self) -> None:
        """Connect, and create or upgrade the schema. Only that takes the write lock."""
        try:
            if self.is_sqlite:
                path = Path(str(self.url.database))
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                path.touch(mode=0o600)
            with self.engine.connect() as connection:
                is_ready = is_current(connection)
                if self.is_sqlite and is_ready:
                    self._check_files(connection)
            if not is_ready:
                self._transact(migrate, None)
        except (OSError, DBAPIError) as error:
            where = self.url.database if self.is_sqlite else self.url.set(query={})
            cause = getattr(error, "orig", error)
            raise StoreError(
                f"Cannot open the database {where}: {cause}. Check it, or storage.url."
            ) from None

    def close(self) -> None:
        self._threads.shutdown(wait=self.is_sqlite, cancel_futures=True)
        self._reader_threads.shutdown(wait=self.is_sqlite, cancel_futures=True)
        self.sever()

    def sever(self) -> None:
        """End the lease and every connection, even one to a silent server. New ones can follow."""
        if self.lease:
            self.lease.until = 0
        if watcher := self._watcher:
            self._watcher = None
            watcher.close()
        self._reader.dispose()
        self.engine.dispose()
        if self._sockets:
            self._sockets.shut()

    def version(self) -> object:
        """Equal to an earlier one only if no process has committed since, so that a poll can be left out.

        Only SQLite can tell, which takes microseconds and waits for no lock.
        """
        if self.is_sqlite:
            path = str(self.url.database)
            with contextlib.suppress(sqlite3.Error):
                self._watcher = self._watcher or disk.connect(Path(path), patience_secs=0)
                return self._watcher.execute("PRAGMA data_version").fetchall(), _inodes(path)
        return object()

    def upsert(self, table: Table, *replacing: str, adding: tuple[str, ...] = ()) -> Executable:
        """An INSERT that leaves a row which is there already as it is, but for the columns named."""
        return _upsert(self.engine.name, table, replacing, adding)

    @contextlib.contextmanager
    def begin(self) -> Iterator[Connection]:
        """A transaction in the calling thread. On SQLite, the engine alone would commit each statement."""
        with self.engine.begin() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")  # commands share the file with the daemon
            yield connection

    async def run(self, work: Callable[[Connection], T]) -> T:
        return await self._keep_trying(lambda: self._attempt(work))

    async def read(self, work: Callable[[Connection], T]) -> T:
        """Like `run`, for work that changes nothing. It neither waits for a writer nor holds one up."""
        loop = asyncio.get_running_loop()
        return await self._keep_trying(lambda: loop.run_in_executor(self._reader_threads, self._read, work))

    async def _keep_trying(self, attempt: Callable[[], Awaitable[T]]) -> T:
        failures = 0
        try:
            while True:
                try:
                    result = await attempt()
                    break
                except _FileGone:
                    self._report_broken("was deleted or replaced while in use")
                except (DBAPIError, _LeaseOver) as error:
                    if isinstance(error, DBAPIError) and _is_damage(error):
                        self._report_broken(f"is damaged ({error.orig})")
                    if isinstance(error, DBAPIError) and not _may_pass(error):
                        raise
                    if isinstance(error, DBAPIError) and not self.failing:
                        log.error("The database is failing, and work waits until it is back: %s", error.orig)
                if not failures:
                    self._retrying += 1
                failures += 1
                await asyncio.sleep(backoff(failures, FIRST_BACKOFF_SECS, MAX_BACKOFF_SECS))
        finally:
            if failures:
                self._retrying -= 1
        if failures and not self.failing:
            log.info("The database is back")
        return result

    def _report_broken(self, how: str) -> NoReturn:
        message = (
            f"The database {self.url.database} {how}, so messages cannot be stored. Stop the daemon, "
            "restore a backup or move the database away, and start it again."
        )
        if not self._is_broken:
            log.error("%s", message)
        self._is_broken = True
        raise StoreError(message) from None

    async def _in_thread(self, work: Callable[[Connection], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(
            self._threads, self._transact, work, self.lease
        )

    def _transact(self, work: Callable[[Connection], T], lease: Lease | None) -> T:
        with self.begin() as connection:
            result = work(connection)
            if lease and lease.over:
                raise _LeaseOver
            if self.is_sqlite:
                self._check_files(connection)
            return result

    def _read(self, work: Callable[[Connection], T]) -> T:
        if self.is_sqlite and not Path(str(self.url.database)).exists():
            raise _FileGone  # connecting would make an empty one
        with self._reader.begin() as connection:
            connection.exec_driver_sql("BEGIN" if self.is_sqlite else _POSTGRES_READING)
            return work(connection)

    def _check_files(self, connection: Connection) -> None:
        files = _inodes(str(self.url.database))
        if files != connection.info.setdefault("inodes", files):
            raise _FileGone


def _inodes(database: str) -> list[int]:
    """Those of an SQLite database and its write-ahead log, as far as they exist."""
    found = []
    for path in (database, f"{database}-wal"):
        with contextlib.suppress(FileNotFoundError):
            found.append(os.stat(path).st_ino)  # noqa: PTH116 (making a Path costs more than the call)
    return found


@functools.cache
def _upsert(dialect: str, table: Table, replacing: tuple[str, ...], adding: tuple[str, ...]) -> Executable:
    insert = import_module(f"sqlalchemy.dialects.{dialect}").insert(table)
    changes = {column: insert.excluded[column] for column in replacing}
    changes |= {column: table.c[column] + insert.excluded[column] for column in adding}
    if changes:
        return cast(Executable, insert.on_conflict_do_update(index_elements=table.primary_key, set_=changes))
    return cast(Executable, insert.on_conflict_do_nothing())


def _may_pass(error: DBAPIError) -> bool:
    """PostgreSQL's class 54 is a value too large for it, and 25006 a server that is read-only for now."""
    if code := _sqlite_code(error):
        return code in _SQLITE_PASSING
    state = getattr(error.orig, "sqlstate", None) or ""
    operational = isinstance(error, OperationalError) and not state.startswith("54")
    return operational or error.connection_invalidated or state == "25006"


def _is_damage(error: DBAPIError) -> bool:
    """PostgreSQL's XX001 and XX002 are corrupt data and a corrupt index."""
    return _sqlite_code(error) in _SQLITE_DAMAGE or getattr(error.orig, "sqlstate", None) in (
        "XX001",
        "XX002",
    )


def _sqlite_code(error: DBAPIError) -> int:
    """The primary result code, or 0 for an error that is not SQLite's."""
    return getattr(error.orig, "sqlite_errorcode", 0) & 0xFF


def count_rows(db: Connection, table: Table, condition: ColumnElement[bool]) -> int:
    return db.execute(select(func.count()).select_from(table).where(condition)).scalar_one()


class Repository:
    """The queries about one subject."""

    def __init__(self, database: Database) -> None:
        self._database = database


def transaction(
    method: Callable[Concatenate[R, Connection, P], T],
) -> Callable[Concatenate[R, P], Coroutine[Any, Any, T]]:
    """Turns a method that takes a connection into a coroutine that runs it as one transaction."""

    @functools.wraps(method)
    async def run(self: R, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._database.run(lambda connection: method(self, connection, *args, **kwargs))

    return run


def reading(
    method: Callable[Concatenate[R, Connection, P], T],
) -> Callable[Concatenate[R, P], Coroutine[Any, Any, T]]:
    """Like `transaction`, for a method that only reads. It sees what is committed, not what waits to be.

    Make a big read one call for each page of rows: SQLite cannot empty its log while a reader is open.
    """

    @functools.wraps(method)
    async def run(self: R, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._database.read(lambda connection: method(self, connection, *args, **kwargs))

    return run

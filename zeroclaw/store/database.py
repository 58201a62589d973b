"""Transactions on SQLite or PostgreSQL, run in threads so that the event loop never waits for a disk.

A transaction is never cut short by a cancelled caller. One that meets a full disk or a lost server is
tried again until it succeeds, so every transaction must be safe to run twice.
"""

import asyncio
import functools
import logging
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from sqlalchemy import URL, Connection, Engine, Table, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DatabaseError, InterfaceError, OperationalError

from zeroclaw_config import Settings

from .migrate import StoreError, migrate

__all__ = ["Database", "Repository", "StoreError", "transaction"]

log = logging.getLogger(__name__)

FILE_NAME = "zeroclaw-py.db"
POSTGRES_CONNECTIONS = 4
LONGEST_BACKOFF_SECS = 2.0

P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R", bound="Repository")


class Database:
    def __init__(self, url: URL) -> None:
        self.url = url
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self.failing = False
        """Whether a transaction is waiting for the database to come back."""
        self.engine = _sqlite(url) if self.is_sqlite else _postgres(url)
        self._threads = ThreadPoolExecutor(1 if self.is_sqlite else POSTGRES_CONNECTIONS, "store")
        self._insert = import_module(f"sqlalchemy.dialects.{url.get_backend_name()}").insert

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

    def open(self) -> None:
        """Connect, and create or upgrade the schema."""
        try:
            if self.is_sqlite:
                path = Path(str(self.url.database))
                path.parent.mkdir(parents=True, exist_ok=True)
                path.touch(mode=0o600)
            self._transact(migrate)
        except (OSError, DatabaseError) as error:
            where = self.url.database if self.is_sqlite else self.url.set(query={})
            cause = getattr(error, "orig", error)
            raise StoreError(
                f"Cannot open the database {where}: {cause}. Check it, or storage.url."
            ) from None

    def close(self) -> None:
        self._threads.shutdown(wait=self.is_sqlite, cancel_futures=True)
        self.engine.dispose()

    def insert(self, table: Table) -> Any:
        """An INSERT that can say what to do on a conflict."""
        return self._insert(table)

    async def run(self, work: Callable[[Connection], T]) -> T:
        backoff = 0.05
        while True:
            try:
                result = await asyncio.get_running_loop().run_in_executor(self._threads, self._transact, work)
            except (OperationalError, InterfaceError) as error:
                if not self.failing:
                    log.error("The database is failing, and work waits until it is back: %s", error.orig)
                self.failing = True
                await asyncio.sleep(backoff := min(2 * backoff, LONGEST_BACKOFF_SECS))
            else:
                if self.failing and backoff > 0.05:
                    self.failing = False
                    log.info("The database is back")
                return result

    def _transact(self, work: Callable[[Connection], T]) -> T:
        with self.engine.begin() as connection:
            return work(connection)


class Repository:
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


def _sqlite(url: URL) -> Engine:
    engine = create_engine(url, hide_parameters=True, connect_args={"isolation_level": None})

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = FULL")  # an acknowledged message outlives a power cut

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN IMMEDIATE")  # commands share the file with the daemon

    return engine


def _postgres(url: URL) -> Engine:
    # Without these, a server that has vanished holds a thread for as long as TCP's own patience.
    options = {"connect_timeout": 5, "tcp_user_timeout": 5000, "keepalives_idle": 5, "keepalives_interval": 1}
    try:
        return create_engine(url, hide_parameters=True, pool_size=POSTGRES_CONNECTIONS, connect_args=options)
    except ImportError:
        raise StoreError("PostgreSQL needs the `postgres` extra: pip install '.[postgres]'") from None

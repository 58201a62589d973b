"""Working on the store from a command, which may run beside a daemon."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar

import click

from zeroclaw_config import Settings

from ..store import Database, Store
from ..store.disk import purge

T = TypeVar("T")

PATIENCE_SECS = 10


def with_store(
    settings: Settings, work: Callable[[Store], Coroutine[Any, Any, T]], create: bool = False
) -> T | None:
    """None if there is no database yet, unless one is to be created: looking creates none."""
    with closing(Database.of(settings)) as database:
        if not create and database.is_sqlite and _is_absent(Path(str(database.url.database))):
            return None
        database.open()
        return asyncio.run(_unless_failing(database, work(Store(database))))


def sqlite_file(settings: Settings) -> Path | None:
    """None if the store is in PostgreSQL."""
    with closing(Database.of(settings)) as database:
        return Path(str(database.url.database)) if database.is_sqlite else None


def purge_store(settings: Settings) -> None:
    """Take what was deleted off the disk. PostgreSQL does that in its own time, when it vacuums."""
    if (path := sqlite_file(settings)) and not _is_absent(path):
        purge(path)


def _is_absent(path: Path) -> bool:
    """A file that may not be looked at is not absent. Opening it gives the reason."""
    try:
        path.stat()
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return False


async def _unless_failing(database: Database, work: Coroutine[Any, Any, T]) -> T:
    """The store waits for a lost database for ever. A command does not."""
    working = asyncio.create_task(work)
    while not (await asyncio.wait([working], timeout=PATIENCE_SECS))[0]:
        if database.failing:
            raise click.ClickException("The database is failing. `zeroclaw doctor` says why.")
    return working.result()

"""Finishes what an erasure has left to do, even one that was interrupted."""

import asyncio
from functools import partial
from pathlib import Path

from sqlalchemy import Connection, func, select

from ...store import Database
from ...store.deletions import MERGE_PREFIX, Deletions
from ...store.disk import purge
from ...store.schema.memory import passage_terms
from ...store.steps import step

STEP_PAGES = 50

_MERGE = f"INSERT INTO {passage_terms.name} ({passage_terms.name}, rank) VALUES ('merge', ?)"
_CHANGES = select(func.total_changes())


async def finish_erasures(database: Database, purges_anyway: bool = False) -> bool:
    """Returns whether a whole purge was owed. PostgreSQL purges in its own time, when it vacuums."""
    deletions = Deletions(database)
    owed = await deletions.owed_purges()
    is_purge_owed = not all(id.startswith(MERGE_PREFIX) for id in owed)
    await deletions.sweep()
    if database.is_sqlite and (is_purge_owed or purges_anyway):
        await asyncio.to_thread(purge, Path(str(database.url.database)))
    elif database.is_sqlite and owed:
        await _merge_index(database)
    if owed:
        await deletions.note_purged(owed)
    return is_purge_owed


async def _merge_index(database: Database) -> None:
    """Drops the words of deleted messages. Unlike a purge, it never keeps other writers waiting for long."""
    pages = -STEP_PAGES  # FTS5's way to begin a merge of all segments
    while await step(database, partial(_merge_some, pages)):
        pages = STEP_PAGES


def _merge_some(pages: int, db: Connection) -> bool:
    """Returns whether there was anything to do. The command itself counts as one change."""
    before: int = db.execute(_CHANGES).scalar_one()
    db.exec_driver_sql(_MERGE, (pages,))
    after: int = db.execute(_CHANGES).scalar_one()
    return after - before > 1

"""Finishes what an erasure has left to do, even one that was interrupted."""

import asyncio
from functools import partial
from pathlib import Path

from sqlalchemy import Connection, func, select

from ...store import Database
from ...store.deletions import MERGE_PREFIX, Deletions
from ...store.disk import purge
from ...store.schema.knowledge import file_terms
from ...store.schema.memory import passage_terms
from ...store.steps import step

STEP_PAGES = 50

_CHANGES = select(func.total_changes())


async def finish_erasures(database: Database, purges_anyway: bool = False) -> bool:
    """Returns whether a whole purge was owed. PostgreSQL purges in its own time, when it vacuums."""
    deletions = Deletions(database)
    purges = [id for id in await deletions.owed_purges() if not id.startswith(MERGE_PREFIX)]
    await deletions.sweep()
    merges = [id for id in await deletions.owed_purges() if id.startswith(MERGE_PREFIX)]  # the sweep's too
    if database.is_sqlite and (purges or purges_anyway):
        await asyncio.to_thread(purge, Path(str(database.url.database)))
    elif database.is_sqlite and merges:
        for index in (passage_terms, file_terms):
            await _merge_index(database, index.name)
    if purges or merges:
        await deletions.note_purged([*purges, *merges])
    return bool(purges)


async def _merge_index(database: Database, name: str) -> None:
    """Drops the words of deleted text. Unlike a purge, it never keeps other writers waiting for long."""
    pages = -STEP_PAGES  # FTS5's way to begin a merge of all segments
    while await step(database, partial(_merge_some, name, pages)):
        pages = STEP_PAGES


def _merge_some(name: str, pages: int, db: Connection) -> bool:
    """Returns whether there was anything to do. The command itself counts as one change."""
    before: int = db.execute(_CHANGES).scalar_one()
    db.exec_driver_sql(f"INSERT INTO {name} ({name}, rank) VALUES ('merge', ?)", (pages,))
    after: int = db.execute(_CHANGES).scalar_one()
    return after - before > 1

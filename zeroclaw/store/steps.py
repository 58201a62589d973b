"""Big changes go in small transactions, with room for everybody else's between them."""

import asyncio
import time
from collections.abc import Callable
from typing import TypeVar

from sqlalchemy import Connection

from .database import Database

STEP_ROWS = 500
STEP_CONVERSATIONS = 50
MAX_PAUSE_SECS = 0.1
"""SQLite has another process look for the write lock at least this often."""

T = TypeVar("T")


async def step(database: Database, work: Callable[[Connection], T]) -> T:
    """One transaction of many. The pause after it is as long as it took."""
    began = time.monotonic()
    result = await database.run(work)
    await asyncio.sleep(min(time.monotonic() - began, MAX_PAUSE_SECS))
    return result

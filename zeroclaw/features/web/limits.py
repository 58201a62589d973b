"""What one person may have open, waiting and stored."""

import asyncio
import contextlib
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from weakref import WeakValueDictionary

from zeroclaw_channels.helpers import BoundedDict

from .records import Records
from .wire import MAX_MESSAGE_BYTES, Refused

MAX_OPEN_REQUESTS = 64
MAX_TRANSFERS = 4
"""Large bodies that are on their way in or out, and so in memory. Further ones wait."""
MAX_UNANSWERED = 500
"""In all of a person's sessions together, since anybody can make any number of those."""
MAX_STORED_MIB = 1024
MAX_TALLIES = 5000
TALLY_SECS = 600
"""A tally misses what the bot has written since it was taken."""


class OpenRequests:
    """The requests that stay open for a while: sockets, uploads, and those that wait for an answer."""

    def __init__(self) -> None:
        self._counts = Counter[str]()
        self._transfers = WeakValueDictionary[str, asyncio.Semaphore]()

    @contextlib.contextmanager
    def counting(self, user: str) -> Iterator[None]:
        if self._counts[user] >= MAX_OPEN_REQUESTS:
            raise Refused(429, f"You may have {MAX_OPEN_REQUESTS} requests open at once.", retry_after=5)
        self._counts[user] += 1
        try:
            yield
        finally:
            self._counts[user] -= 1
            if not self._counts[user]:
                del self._counts[user]

    @contextlib.asynccontextmanager
    async def transferring(self, user: str, size: int | None = None) -> AsyncIterator[None]:
        """A body that is known to be small waits for no other."""
        is_small = size is not None and size <= MAX_MESSAGE_BYTES
        slots = self._transfers.setdefault(user, asyncio.Semaphore(MAX_TRANSFERS))
        async with contextlib.nullcontext() if is_small else slots:
            yield


@dataclass(slots=True)
class _Tally:
    bytes: int
    taken_at: float


class Quota:
    """The room that each person has at one bot. Adding it up reads all that they have, so that is rare."""

    def __init__(self, records: Records) -> None:
        self._records = records
        self._tallies = BoundedDict[str, _Tally](MAX_TALLIES)

    async def take(self, user: str, size: int) -> None:
        """Raises `Refused` unless there is room for a message of this many bytes."""
        if await self._records.count_unanswered(user) >= MAX_UNANSWERED:
            raise Refused(429, f"{MAX_UNANSWERED} of your messages are still to be answered.", retry_after=30)
        room = (MAX_STORED_MIB << 20) - size
        tally = self._tallies.get(user)
        if tally is None or tally.bytes > room or tally.taken_at < time.monotonic() - TALLY_SECS:
            tally = self._tallies[user] = _Tally(await self._records.stored_bytes(user), time.monotonic())
        if tally.bytes > room:
            raise Refused(413, f"You may keep {MAX_STORED_MIB} MiB here. Delete a conversation first.")
        tally.bytes += size

"""Limits on how much runs at once. People take turns at them."""

import asyncio
import contextlib
from collections import Counter, deque
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field

MAX_DOWNLOADS = 16
"""How many attachments are in memory at once."""


@dataclass(frozen=True, slots=True)
class Claimant:
    """Whom a slot is for."""

    person: str = ""
    is_waiting: bool = True
    """False for a job or a webhook, which goes after people who wait for an answer."""


class Slots:
    """A limit that a reload can change. A free slot goes to whoever holds the fewest, and then in turn."""

    def __init__(self, size: int | None = None) -> None:
        self._size = size
        self._taken = 0
        self._held = Counter[Claimant]()
        self._waiting: dict[Claimant, deque[asyncio.Future[None]]] = {}  # the longest unserved first

    @property
    def are_taken(self) -> bool:
        return self._size is not None and self._taken >= self._size

    def resize(self, size: int | None) -> None:
        self._size = size
        self._hand_out()

    @contextlib.asynccontextmanager
    async def slot(self, claimant: Claimant = Claimant()) -> AsyncIterator[None]:
        granted = asyncio.Future[None]()
        self._waiting.setdefault(claimant, deque()).append(granted)
        self._hand_out()
        try:
            await granted
            yield
        finally:
            if not granted.cancelled():
                self._give_back(claimant)

    def _give_back(self, claimant: Claimant) -> None:
        self._taken -= 1
        self._held[claimant] -= 1
        if not self._held[claimant]:
            del self._held[claimant]
        if claimant in self._waiting:
            self._waiting[claimant] = self._waiting.pop(claimant)
        self._hand_out()

    def _hand_out(self) -> None:
        while self._waiting and not self.are_taken:
            claimant = min(self._waiting, key=lambda one: (not one.is_waiting, self._held[one]))
            granted = self._waiting[claimant].popleft()
            if not self._waiting[claimant]:
                del self._waiting[claimant]
            if not granted.cancelled():
                self._taken += 1
                self._held[claimant] += 1
                granted.set_result(None)


class HeldSlots:
    """The slots of one turn, which gives them up while it waits for a person."""

    def __init__(self, limits: Sequence[Slots] = (), claimant: Claimant = Claimant()) -> None:
        self._limits = limits
        self._claimant = claimant
        self._held: contextlib.AsyncExitStack | None = None

    async def take(self) -> None:
        """Wait for one of each limit, unless they are held already."""
        if self._held is None:
            async with contextlib.AsyncExitStack() as taken:
                for slots in self._limits:
                    await taken.enter_async_context(slots.slot(self._claimant))
                self._held = taken.pop_all()

    async def give_up(self) -> None:
        if held := self._held:
            self._held = None
            await held.aclose()


@dataclass(frozen=True)
class Limits:
    """What all the bots of a daemon take turns at."""

    turns: Slots = field(default_factory=Slots)
    downloads: Slots = field(default_factory=lambda: Slots(MAX_DOWNLOADS))

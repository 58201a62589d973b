"""Background tasks that have an owner, and work that can be cut short."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Coroutine
from typing import Any, TypeVar

log = logging.getLogger(__name__)

T = TypeVar("T")


async def first_of(*futures: asyncio.Future[Any], seconds: float | None = None) -> None:
    """Wait until one is done or the time is up, and leave them all as they are."""
    await asyncio.wait(futures, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)


class CutShort(Exception):
    """A `Brake` was pulled, or the time was up."""


class Brake:
    """Pulling it cancels the blocks that it is over, and no other begins until it is released."""

    def __init__(self) -> None:
        self.pulled = False
        self._blocks: set[asyncio.Timeout] = set()

    def pull(self) -> None:
        self.pulled = True
        for block in self._blocks:
            if not block.expired():
                block.reschedule(0)

    def release(self) -> None:
        self.pulled = False

    @contextlib.asynccontextmanager
    async def over(self, seconds: float | None = None) -> AsyncIterator[None]:
        """Raises `CutShort`, once the block has cleaned up."""
        if self.pulled:
            raise CutShort
        block = asyncio.timeout(seconds)
        try:
            async with block:
                self._blocks.add(block)
                yield
        except TimeoutError:
            if block.expired():
                raise CutShort from None
            raise
        finally:
            self._blocks.discard(block)


class Tasks:
    """Like a task group, except that one task's failure is logged and leaves the others running."""

    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()
        self._cancelled: set[asyncio.Task[Any]] = set()

    def spawn(self, coroutine: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(coroutine)
        self._running.add(task)
        task.add_done_callback(self._ended)
        return task

    def current(self) -> frozenset[asyncio.Task[Any]]:
        return frozenset(self._running)

    async def join(self) -> None:
        """Wait until none is left, counting those spawned meanwhile."""
        while self._running:
            await asyncio.wait(self._running)

    def cancel(self) -> None:
        """Each task is cancelled once: a second time would cut its clean-up short."""
        for task in self._running - self._cancelled:
            self._cancelled.add(task)
            task.cancel()

    async def aclose(self) -> None:
        while self._running:
            self.cancel()
            await asyncio.wait(self._running)

    def _ended(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        self._cancelled.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.error("A background task failed", exc_info=error)

"""The message stream: one request, read at the model's pace, whatever the reader's."""

import asyncio
import logging
from collections import deque
from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing
from dataclasses import dataclass
from typing import Self

from .assembler import Assembler, Change, EventType
from .errors import Failure, ProviderError
from .events import StreamEvent
from .messages import AssistantMessage, Request
from .pace import ReadPace, current_pace
from .provider import Provider

log = logging.getLogger(__name__)

MERGE_SECS = 0.05
"""Deltas that come within this time make one event, unless `flush` asks for them sooner."""
MAX_MERGE_SECS = 0.25
EVENTS_PER_FLUSH = 4
"""A reader that flushes seldom gets fewer events, since it shows only one in so many."""
EVENTS_AT_ONCE = 50
"""Events that have arrived already are read without waiting, so a burst would hold the event loop."""


@dataclass(frozen=True, slots=True)
class MessageEvent:
    type: EventType
    partial: AssistantMessage
    """The message as it stands when the event is read; at `done` or `error`, the final one."""
    index: int = -1
    """Which block of `partial.content` the event is about."""
    delta: str = ""


def _events(provider: Provider, request: Request) -> AsyncGenerator[StreamEvent]:
    """The base class's `stream` goes through `chat`."""
    return provider.stream(request) if provider.supports_streaming else Provider.stream(provider, request)


class MessageStream:
    """Iterate it for events, or await `result()`. It never raises: a failure is its last event.

    The request starts at once. Use it with `async with`, so that leaving early closes the request.
    """

    def __init__(self, provider: Provider, request: Request, *, paced: bool = False) -> None:
        """With `paced`, a crowd of streams is read in batches, and `flush` brings in the newest text."""
        self._pace = ReadPace() if paced else None
        self._loop = asyncio.get_running_loop()
        self._assembler = Assembler(provider.origin(request))
        self._unread = deque([Change("start")])
        self._deltas: dict[int, Change] = {}  # by block: merged, and newer than all of `_unread`
        self._hold_until = 0.0
        self._merge_secs = MERGE_SECS
        self._flushed_at = self._loop.time()
        self._timer: asyncio.TimerHandle | None = None
        self._readable = asyncio.Event()
        self._ended = asyncio.Event()
        self._task = self._loop.create_task(self._read(provider, request))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.abort()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> MessageEvent:
        while not self._unread:
            if self._assembler.finished:
                raise StopAsyncIteration
            if self._deltas and self._timer is None:
                self._hold_until = self._loop.time() + self._merge_secs
                self._pass_deltas()
            else:
                self._readable.clear()
                await self._readable.wait()
        change = self._unread.popleft()
        return MessageEvent(change.type, self._assembler.message, change.index, change.delta)

    @property
    def message(self) -> AssistantMessage:
        """The message so far."""
        return self._assembler.message

    async def result(self) -> AssistantMessage:
        """The final message, however the stream ends."""
        await self._ended.wait()
        return self._assembler.message

    def flush(self) -> bool:
        """Stop holding text back, because it is about to be shown. Returns whether an event may follow."""
        now = self._loop.time()
        self._merge_secs = min(max((now - self._flushed_at) / EVENTS_PER_FLUSH, MERGE_SECS), MAX_MERGE_SECS)
        self._flushed_at = now
        has_deltas = bool(self._deltas)
        if has_deltas:
            self._pass_deltas()
            self._readable.set()
        # While deltas come, the socket was read a moment ago.
        return has_deltas or (self._pace is not None and self._pace.release())

    def abort(self) -> None:
        """Close the request. The stream ends as `aborted`, unless it has already ended."""
        if not self._assembler.finished:
            self._task.cancel()
            self._fail(None)

    async def _read(self, provider: Provider, request: Request) -> None:
        current_pace.set(self._pace)
        failure = None
        count = 0
        try:
            # After `Final` the reader has its answer, and the provider may take a moment to tidy up.
            async with aclosing(_events(provider, request)) as events:
                async for event in events:
                    if not self._assembler.finished:
                        self._queue(self._assembler.feed(event))
                    count += 1
                    if count % EVENTS_AT_ONCE == 0:
                        await asyncio.sleep(0)
            failure = Failure("retry", "the stream ended before the reply was complete")
        except ProviderError as error:
            failure = error.failure
        except Exception as error:
            log.exception("%s failed unexpectedly", type(provider).__name__)
            failure = Failure("fatal", f"{type(error).__name__}: {error}")
        finally:
            self._fail(failure)

    def _fail(self, failure: Failure | None) -> None:
        if not self._assembler.finished:
            self._queue(self._assembler.fail(failure))

    def _queue(self, changes: Iterable[Change]) -> None:
        for change in changes:
            if not change.delta:
                self._pass_deltas()
                self._unread.append(change)
                self._readable.set()
            elif held := self._deltas.get(change.index):
                self._deltas[change.index] = Change(change.type, change.index, held.delta + change.delta)
            else:
                self._deltas[change.index] = change
                if self._loop.time() >= self._hold_until:
                    self._readable.set()
                elif self._timer is None:
                    self._timer = self._loop.call_at(self._hold_until, self._release)
        if self._assembler.finished:
            self._ended.set()

    def _release(self) -> None:
        self._timer = None
        self._readable.set()

    def _pass_deltas(self) -> None:
        self._unread.extend(self._deltas.values())
        self._deltas.clear()
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None

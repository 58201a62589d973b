"""Moves the screen toward a reply, one call at a time, always with the newest text.

Drafts, rollover, retries, a deleted draft, a replaced attempt and recovery after a crash are all the one
loop in `Writer.run`: compare the pages with the screen, wait for a turn, make the call, note the outcome.
"""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable
from typing import Any

from .channel import Channel
from .gestures import Typing
from .ledger import Ledger
from .limits import Op, Rank
from .markdown.dialect import Page
from .outcomes import (
    BadMarkup,
    ChannelError,
    Fatal,
    Frozen,
    Gone,
    Moved,
    TooLong,
    Unavailable,
    Uncertain,
    Wait,
)
from .pages import Pager
from .reply import Reply
from .screen import MOST_LOSSES, Screen, Slot, Step

log = logging.getLogger(__name__)

FIRST_BACKOFF_SECS, LONGEST_BACKOFF_SECS = 0.5, 30.0
MOST_FAILURES = 60
"""In a row. With the backoff, an outage of about half an hour."""
RECHECK_SECS = 0.1
"""After new text changed no page, the least time before looking again."""


class Writer:
    def __init__(
        self,
        channel: Channel[Any],
        ledger: Ledger,
        *,
        record: Callable[[Ledger], Awaitable[None]] | None = None,
        resumed: bool = False,
        asker: str | None = None,
        observe: Callable[[float], None] | None = None,
    ) -> None:
        """`ledger` must be stored already, if `record` stores its later states.

        `asker` is the id of the user who waits for a model's reply. With one, the reply streams as the
        channel's settings say; without, every state is shown as it is. After each call that shows new
        text, `observe` is told how long the oldest of that text had waited.
        """
        self._channel, self._record, self._asker, self._observe = channel, record, asker, observe
        self._mode = channel.settings.streaming if asker else "partial"
        self._screen = Screen(ledger, resumed, guarded=channel.DUPLICATE_GUARD != "none")
        self._recorded = ledger
        self._pager = Pager(channel.dialect(ledger.place), by_paragraph=self._mode == "multi_message")
        self._typing = Typing(channel, ledger.place, left_on=resumed)
        self._loop = asyncio.get_running_loop()
        self._reply = Reply()
        self._changed = asyncio.Event()
        self._finished: asyncio.Future[None] = self._loop.create_future()
        self._waiting_since: float | None = None
        self._written_at: float | None = None
        self._failures = 0

    @property
    def message_ids(self) -> list[str]:
        return [slot.message_id for slot in self._screen.slots if slot.message_id]

    def show(self, reply: Reply) -> None:
        """Set what the reader should see. This never waits. A finished reply is the last."""
        if not self._reply.finished:
            self._reply = reply
            self._changed.set()
            if self._waiting_since is None and reply.parts:
                self._waiting_since = self._loop.time()
            if reply.finished:
                self._finished.set_result(None)

    async def run(self) -> bool:
        """Returns once the finished reply is on screen, or with False and a log line if it cannot be."""
        try:
            if self._asker and not self._reply.finished:
                self._typing.start()
            while (step := self._plan()) or not self._reply.finished:
                await (self._take(step) if step else self._idle())
        except Fatal as error:
            log.error(
                "%s: gave up a reply in chat %s: %s", self._channel.name, self._screen.place.chat, error
            )
            return False
        else:
            return True
        finally:
            await self._typing.end()

    def _plan(self) -> Step | None:
        self._changed.clear()
        reply = self._reply
        if self._mode == "off" and not reply.finished:
            return None
        pages = self._pager.pages(reply)
        step = self._screen.next_step(pages, reply.finished, self._loop.time())
        if step and step.op is Op.SEND and self._begin_native(step):
            return self._screen.next_step(pages, reply.finished, self._loop.time())
        return step

    def _begin_native(self, step: Step) -> bool:
        slot = self._screen.slots[step.index]
        if slot.fresh and self._asker and self._mode == "partial" and not step.complete:
            slot.native = self._channel.native_draft(self._screen.place, self._nonce(slot), self._asker)
        slot.fresh = False
        return slot.native is not None

    async def _idle(self) -> None:
        """Wait for new text, or until a native draft must be refreshed."""
        refresh_at = [
            slot.written_at + slot.native.refresh_secs
            for slot in self._screen.slots
            if slot.native and slot.native.refresh_secs is not None
        ]
        if self._written_at is not None or self._mode != "partial":
            await self._rest(RECHECK_SECS)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout_at(min(refresh_at, default=None)):
                await self._changed.wait()

    async def _rest(self, seconds: float) -> None:
        """Sleep, but no longer than until the reply is finished."""
        if seconds > 0:
            await asyncio.wait([self._finished], timeout=seconds)

    async def _take(self, step: Step) -> None:
        await self._save()
        await self._keep_interval(step)
        if self._changed.is_set() and not _same_call(self._plan(), step):
            return
        await self._wait_for_budget(step)
        if step.op is Op.SEND:
            await self._typing.pause()
        if (newest := self._plan()) and _same_call(newest, step):
            await self._attempt(newest)
            await self._save()

    async def _keep_interval(self, step: Step) -> None:
        settings, now = self._channel.settings, self._loop.time()
        if self._mode == "multi_message" and self._written_at is not None:
            await asyncio.sleep(self._written_at + settings.multi_message_delay_ms / 1000 - now)
        elif step.op not in (Op.SEND, Op.DELETE):
            slot = self._screen.slots[step.index]
            await self._rest(slot.written_at + settings.draft_update_interval_ms / 1000 - now)

    async def _wait_for_budget(self, step: Step) -> None:
        budget = self._channel.budget
        rank = Rank.URGENT if self._written_at is None or self._reply.finished else Rank.ROUTINE
        ticket = budget.request(step.op, self._screen.place, rank, self._written_at)
        try:
            if rank is Rank.ROUTINE and not ticket.granted.done():
                await asyncio.wait([ticket.granted, self._finished], return_when=asyncio.FIRST_COMPLETED)
                budget.hurry(ticket)
            await ticket.granted
        finally:
            ticket.granted.cancel()

    async def _attempt(self, step: Step) -> None:
        slot, began = self._screen.slots[step.index], self._loop.time()
        waiting_since, self._waiting_since = self._waiting_since, None
        try:
            await self._call(step, slot)
        except ChannelError as error:
            self._waiting_since = waiting_since or self._waiting_since
            await self._recover(step, slot, error)
            return
        self._failures, self._written_at, slot.written_at = 0, began, began
        if self._observe and waiting_since is not None:
            self._observe(self._loop.time() - waiting_since)
        if self._mode == "multi_message" and not self._reply.finished and not self._changed.is_set():
            self._typing.start()

    async def _call(self, step: Step, slot: Slot) -> None:
        channel, place, page = self._channel, self._screen.place, step.page
        if slot.doubts and not slot.message_id and channel.DUPLICATE_GUARD == "lookup":
            slot.message_id = await channel.find(place, self._nonce(slot))
            slot.doubts = 0
            if slot.message_id or page is None:
                return
        if page is None:
            # Sending a nonce again is the only way to learn the id of the message that it may have made.
            slot.message_id = slot.message_id or await channel.send(place, Page("…"), self._nonce(slot))
            await channel.delete(place, slot.message_id)
            del self._screen.slots[step.index]
        elif slot.native:
            await slot.native.write(page, step.complete)
            slot.message_id = slot.native.message_id
        elif slot.message_id:
            await channel.edit(place, slot.message_id, page)
            slot.shown = page
        else:
            slot.message_id = await channel.send(place, page, self._nonce(slot))
            # A repeated nonce gives back the first message, with the text that it had.
            slot.shown = None if slot.doubts and channel.DUPLICATE_GUARD == "nonce" else page

    async def _recover(self, step: Step, slot: Slot, error: ChannelError) -> None:
        log.debug("%s: %s failed: %r", self._channel.name, step.op.name, error)
        screen = self._screen
        self._failures += 1
        if self._failures > MOST_FAILURES:
            raise Fatal(f"{MOST_FAILURES} calls in a row failed, the last with: {error}")
        if isinstance(error, Wait):
            self._channel.budget.refused(step.op, screen.place, error)
            return
        was_native, slot.native = slot.native is not None, None
        match error:
            case Unavailable():
                if isinstance(error, Uncertain):
                    self._doubt(step, slot)
                await asyncio.sleep(min(FIRST_BACKOFF_SECS * 2 ** (self._failures - 1), LONGEST_BACKOFF_SECS))
            case Moved():
                screen.place = error.place
                screen.slots.clear()
            case _ if step.op is Op.DELETE:
                del screen.slots[step.index]
            case Gone() if slot.message_id and screen.losses < 2 * MOST_LOSSES:
                if isinstance(error, Frozen):
                    with contextlib.suppress(ChannelError):
                        await self._channel.delete(screen.place, slot.message_id)
                screen.losses += 1
                del screen.slots[step.index]  # later pages each move up a message, which keeps their order
            case _ if was_native:
                pass
            case BadMarkup() if self._pager.simplify(step.index):
                pass
            case TooLong() if self._pager.shrink(step.index):
                pass
            case _:
                raise Fatal(str(error)) from error

    def _doubt(self, step: Step, slot: Slot) -> None:
        slot.shown = None
        if not slot.message_id and step.op is not Op.DRAFT:
            slot.doubts += 1
            if slot.doubts >= 2 and step.complete and self._channel.DUPLICATE_GUARD == "none":
                slot.shown = step.page  # taken to have arrived: later pages still go out
                log.warning("%s: no way to tell whether a message reached its chat", self._channel.name)

    async def _save(self) -> None:
        if self._record and (ledger := self._screen.ledger) != self._recorded:
            await self._record(ledger)
            self._recorded = ledger

    def _nonce(self, slot: Slot) -> str:
        return self._recorded.nonce(slot.serial)


def _same_call(one: Step | None, other: Step) -> bool:
    return one is not None and (one.op, one.index) == (other.op, other.index)

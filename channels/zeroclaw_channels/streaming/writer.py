"""Moves the screen toward a reply, one call at a time, always with the newest text.

Drafts, rollover, retries, a deleted draft, a replaced attempt and recovery after a crash are all the one
loop in `Writer.run`: compare the pages with the screen, wait for a turn, make the call, note the outcome.
"""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable
from dataclasses import replace
from math import inf
from typing import Any

from zeroclaw_config.schema.channels import StreamMode

from ..channel import Channel
from ..errors import ChannelError, Fatal
from ..ratelimit.budget import Ticket
from ..ratelimit.rules import JITTER_SECS, Op, Rank
from ..reply import Button, Reply, ReplyBuilder
from . import late_calls
from .calls import Calls
from .crowding import Crowding
from .indicators import SETTLE_SECS, Typing
from .ledger import Ledger
from .pages import Pager
from .rendering import render
from .screen import Screen, Slot, Step

log = logging.getLogger(__name__)

STOP_BUTTON_SECS = 3.0
"""A reply that is over sooner than this gets no stop button."""
RECHECK_SECS = 0.1
"""After new text changed no page, the least time before looking again."""
BATCH_SECS = 0.06
"""While a model writes fast, its text is passed on more often than this."""
RELEASE_SECS = 0.02
"""How long a write waits for text that was held back. The model may have written none."""
RECONSIDER_SECS = 1.0
"""While edits are scarce, a reply that waits looks this often whether another call would do better."""
HELD_RECHECK_SHARE = 0.1
"""Text that is held back is looked at again after this share of its wait, as each look renders its page."""
CONFIRM_SECS = 1.5
"""A draft that showed the final text this long before the end is edited once more: it may be gone."""


def _mode_of(channel: Channel[Any]) -> StreamMode:
    if channel.supports_draft_updates:
        return "partial"
    return "multi_message" if channel.supports_multi_message_streaming else "off"


class Writer:
    """Shows one reply in one place, in as many messages as it needs."""

    def __init__(
        self,
        channel: Channel[Any],
        ledger: Ledger,
        *,
        record: Callable[[Ledger], Awaitable[None]] | None = None,
        resumed: bool = False,
        asker: str | None = None,
        observe: Callable[[float], None] | None = None,
        stop_button: Button | None = None,
        release_text: Callable[[], bool] | None = None,
        streams: bool = False,
        in_background: bool = False,
        on_refusal: Callable[[Op, ChannelError], None] | None = None,
    ) -> None:
        """`ledger` must be stored already, if `record` stores its later states.

        `asker` is the id of the user who waits for a model's reply. With one, or with `streams`, the reply
        streams as the channel allows; else every state is shown as it is. After each call that shows new
        text, `observe` is told how long the oldest of that text had waited. `stop_button` is shown on a
        draft that is edited in place, once the reply has taken a while. `release_text` is called just before
        each write. If it returns true, text that its source held back is about to be shown. `on_refusal` is
        told of each call that fails, also of those that the writer then works around.
        `in_background` shows no typing, and makes its drafts with the calls that other replies leave over.
        """
        self._channel = channel
        self._record = record
        self._asker = asker
        self._in_background = in_background
        self._observe = observe
        self._release_text = release_text
        self._on_refusal = on_refusal
        self._streams = streams or bool(asker)
        self._mode = _mode_of(channel) if self._streams else "partial"
        self._screen = Screen(ledger, resumed, channel.DUPLICATE_GUARD)
        self._recorded = ledger
        self._saving = asyncio.Lock()
        self._is_live = self._streams and self._mode == "partial" and not in_background
        dialect = channel.dialect(ledger.place)
        self._pager = Pager(dialect, by_paragraph=self._mode == "multi_message")
        self._crowding = Crowding(channel.budget, self._screen, self._pager, dialect.capacity)
        self._typing = Typing(channel, ledger.place, left_on=resumed, is_hidden=in_background)
        self._calls = Calls(channel, self._screen, self._pager, self._typing)
        self._loop = asyncio.get_running_loop()
        self._stop_button = stop_button if self._mode == "partial" else None
        self._stop_button_at = self._loop.time() + STOP_BUTTON_SECS
        self._reply = Reply()
        self._builder: ReplyBuilder | None = None  # newer than `_reply`
        self._shown_at = -inf
        self._changed = asyncio.Event()
        self._finished: asyncio.Future[None] = self._loop.create_future()
        self._waiting_since: float | None = None
        self._written_at: float | None = None
        self._served_at: float | None = None  # sets its place in the queue
        self._last_draft: Step | None = None  # the last call, if its message goes on growing by edits
        self._is_holding_back = False
        self._final_pages: int | None = None  # how many the finished reply has, once that is known
        self.failure: str | None = None
        """Why `run` gave up, if it did."""

    @property
    def ledger(self) -> Ledger:
        return self._screen.ledger

    @property
    def message_ids(self) -> list[str]:
        return [slot.message_id for slot in self._screen.slots if slot.message_id]

    def show(self, reply: Reply | ReplyBuilder) -> None:
        """Set what the reader should see. This never waits. A finished reply is the last."""
        if self._reply.finished:
            return
        if isinstance(reply, Reply):
            self._reply = reply
            self._builder = None
        else:
            self._builder = reply
        self._shown_at = self._loop.time()
        self._changed.set()
        if self._waiting_since is None:
            self._waiting_since = self._shown_at
        if self._reply.finished:
            self._finished.set_result(None)
        else:
            self._note_growth()

    def cut_off(self) -> bool:
        """Finish the messages that have been begun, and begin no more. The ledger notes this.

        Returns False if it comes too late, because every page of the finished reply has been begun.
        """
        begun = self._screen.pages_begun(self._calls.is_sending)
        if self._final_pages is not None and self._final_pages <= begun:
            return False
        self._screen.cut_after(begun)
        self._changed.set()
        return True

    async def save(self) -> None:
        """Record the ledger, if it has changed."""
        async with self._saving:
            if self._record and (ledger := self.ledger) != self._recorded:
                await self._record(ledger)
                self._recorded = ledger

    async def run(self) -> bool:
        """Returns once the finished reply is on screen, or with False if not all of it can be."""
        try:
            if self._streams and not self._reply.finished:
                self._typing.start()
                self._note_growth()
            while True:
                if edit := self._presumed_edit():
                    await self._take_in_turn(edit)
                elif step := await self._next_step():
                    await self._take(step)
                elif self._final_pages is None:
                    await self._idle()
                else:
                    break
        except Fatal as error:
            log.error(
                "%s: gave up a reply in chat %s: %s", self._channel.name, self._screen.place.chat, error
            )
            self.failure = str(error)
            return False
        else:
            self._watch_for_late_calls()
            return not self._pager.is_withholding
        finally:
            await self._typing.end()

    def _note_growth(self) -> None:
        if self._is_live:
            self._channel.budget.note_growth(self._screen.place, self._loop.time())

    def _watch_for_late_calls(self) -> None:
        channel = self._channel
        screen = self._screen
        for slot in screen.slots:
            if slot.overdue:
                channel.tasks.spawn(late_calls.repair(channel, screen.place, slot, screen.nonce(slot)))

    def _presumed_edit(self) -> Step | None:
        """In a long queue, a draft with new text waits for an edit, and is rendered only when that comes."""
        if not (self._last_draft and self._builder and self._channel.budget.is_crowded):
            return None
        if self._crowding.edits_are_scarce:  # then a new message may do better
            return None
        planned = self._reply
        if self._newest_reply() == planned:
            return None
        edit = replace(self._last_draft, op=Op.EDIT)
        self._last_draft = None  # once only, since the new text may change no page
        self._changed.set()
        return edit

    async def _next_step(self) -> Step | None:
        return await self._plan() or await self._confirmation()

    async def _plan(self) -> Step | None:
        self._changed.clear()
        self._is_holding_back = False
        if self._mode == "off" and not self._reply.finished:
            return None
        reply = self._newest_reply()
        if not (reply.parts or reply.finished) and len(self._screen.slots) <= 1:
            return None  # an only message stays as it is until there is new text for it
        cut_after = self._screen.most_pages
        pages = await render(self._pager, reply, cut_after)
        if cut_after != self._screen.most_pages:  # it was stopped meanwhile
            return await self._plan()
        now = self._loop.time()
        if self._crowding.end_message(pages, reply.finished, now):
            return await self._plan()
        self._final_pages = len(pages) if reply.finished else None
        button = self._stop_button if now >= self._stop_button_at else None
        step = self._screen.next_step(pages, reply.finished, now, button)
        if step and step.op is Op.SEND and self._begin_native(step):
            step = self._screen.next_step(pages, reply.finished, now, button)
        if step and self._is_live and not reply.buttons:
            step = self._crowding.trimmed(step, self._waited(now))
            self._is_holding_back = step is None
        return step

    def _waited(self, now: float) -> float:
        """How long the oldest text that is not on screen has waited."""
        return now - (self._waiting_since or self._written_at or now)

    def _newest_reply(self) -> Reply:
        if draft := self._builder:
            self._builder = None
            try:
                self._reply = draft()
            except Exception:
                log.exception("%s: a draft could not be built, so the one before stays", self._channel.name)
        if not self._reply.parts:
            self._waiting_since = None
        return self._reply

    async def _confirmation(self) -> Step | None:
        if self._final_pages and self._streams and self._mode == "partial" and self._screen.slots:
            slot = self._screen.slots[-1]
            if slot.message_id and slot.called_at < self._shown_at - CONFIRM_SECS:
                slot.shown = None
                return await self._plan()
        return None

    def _begin_native(self, step: Step) -> bool:
        slot = self._screen.slots[step.index]
        if slot.fresh and self._is_live and not step.complete:
            nonce = self._screen.nonce(slot)
            slot.native = self._channel.native_draft(self._screen.place, nonce, self._asker)
        if slot.native:
            slot.native.wake = self._changed.set
        slot.fresh = False
        return slot.native is not None

    async def _idle(self) -> None:
        """Wait for new text, or until the same text may need a call."""
        now = self._loop.time()
        due = [slot.refresh_at for slot in self._screen.slots if slot.native and now < slot.refresh_at < inf]
        if self._stop_button and now < self._stop_button_at:
            due.append(self._stop_button_at)
        if self._is_holding_back:
            due.append(now + RECONSIDER_SECS)
            pause = max(RECHECK_SECS, HELD_RECHECK_SHARE * self._waited(now))
            await self._rest(now + min(pause, RECONSIDER_SECS))
        elif self._written_at is not None or self._mode != "partial":
            await self._rest(now + RECHECK_SECS)
        await self._wait_for_change(min(due, default=None))
        if self._mode == "multi_message" and not self._reply.finished:
            self._typing.start()

    async def _rest(self, until: float) -> None:
        """Sleep, but no longer than until the reply is finished."""
        if (seconds := until - self._loop.time()) > 0:
            await asyncio.wait([self._finished], timeout=seconds)

    async def _take(self, step: Step) -> None:
        """Wait for the step's turn, and take it with the newest text. Gives up if it is no longer next."""
        await self.save()
        if self._mode == "multi_message" and self._written_at is not None:
            delay = self._channel.settings.paragraph_pause_secs
            await asyncio.sleep(self._written_at + delay - self._loop.time())
        elif step.op not in (Op.SEND, Op.DELETE):
            await self._keep_interval(self._screen.slots[step.index])
        newest = await self._newest(step)
        if not newest or (newest.op, newest.index) != (step.op, step.index):
            return
        await self._take_in_turn(newest)

    async def _take_in_turn(self, step: Step) -> None:
        await self._typing.pause(SETTLE_SECS if self._reply.finished else 0)
        if newest := await self._newest_in_turn(step):
            slot = self._screen.slots[newest.index]
            await self._attempt(newest, slot)
            await self.save()
            if not newest.complete and slot.message_id and self._mode == "partial":
                await self._keep_interval(slot)  # here too, so that no text is rendered in vain
                await self._next_batch()

    async def _next_batch(self) -> None:
        """A fast model's text comes in batches, and an edit made just after one carries the newest words."""
        if self._changed.is_set() and not self._reply.finished:
            self._changed.clear()
            await self._wait_for_change(self._shown_at + BATCH_SECS)

    async def _wait_for_change(self, until: float | None) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout_at(until):
                await self._changed.wait()

    async def _newest(self, step: Step) -> Step | None:
        return await self._plan() if self._changed.is_set() else step

    async def _keep_interval(self, slot: Slot) -> None:
        until = slot.called_at + self._channel.settings.draft_update_interval_ms / 1000
        await self._rest(min(until, slot.refresh_at) if slot.native else until)

    async def _newest_in_turn(self, step: Step) -> Step | None:
        """Wait for the budget, and then bring the step up to date. Its call must follow at once."""
        budget = self._channel.budget
        self._served_at = self._served_at or self._loop.time()
        ticket = budget.request(step.op, self._screen.place, self._rank(step), self._served_at, reports=True)
        try:
            if not (granted := await self._wait_for(ticket, step)):
                return None
            await self._take_in_held_text()
            newest = await self._newest(granted)
            while newest and self._record and self.ledger != self._recorded:  # it has begun a new page
                await self.save()
                newest = await self._newest(newest)
            return newest if newest and (newest.op is step.op or budget.exchange(ticket, newest.op)) else None
        finally:
            budget.left(ticket)

    def _rank(self, step: Step) -> Rank:
        # A stream is chosen only while an urgent call has room to start it.
        if self._reply.finished or step.op is Op.STREAM_START:
            return Rank.URGENT
        # The first words of a later page follow at once, unless a crowd's older words would wait for them.
        opens_page = step.op is Op.SEND and not self._channel.budget.is_crowded
        if (self._written_at is None or opens_page) and not self._crowding.edits_are_scarce:
            return Rank.URGENT
        return Rank.SPARE if self._in_background else Rank.ROUTINE

    async def _wait_for(self, ticket: Ticket, step: Step) -> Step | None:
        """Returns the step as last planned, or None if another kind of call is next before the grant."""
        while ticket.rank is not Rank.URGENT and not ticket.granted.done():
            either: list[asyncio.Future[Any]] = [ticket.granted, self._finished]
            patience = RECONSIDER_SECS if self._crowding.edits_are_scarce else None
            await asyncio.wait(either, timeout=patience, return_when=asyncio.FIRST_COMPLETED)
            if ticket.granted.done():
                break
            newest = await self._plan()
            if not (newest and (newest.op is ticket.op or ticket.granted.done())):
                return None
            step = newest
            if self._reply.finished:
                self._channel.budget.hurry(ticket)
        await ticket.granted
        return step

    async def _take_in_held_text(self) -> None:
        are_first_words = self._written_at is None and self._loop.time() < self._shown_at + BATCH_SECS
        if not are_first_words and self._release_text and self._release_text():
            self._changed.clear()
            await self._wait_for_change(self._loop.time() + RELEASE_SECS)
            self._changed.set()

    async def _attempt(self, step: Step, slot: Slot) -> None:
        began = self._loop.time()
        waiting_since = self._waiting_since
        self._waiting_since = None
        self._last_draft = None
        try:
            await self._calls.make(step, slot)
        except ChannelError as error:
            self._note_call(step, slot, began)
            self._waiting_since = waiting_since or self._waiting_since
            if self._on_refusal:
                self._on_refusal(step.op, error)
            await self._calls.recover(step, slot, error)
            return
        self._note_call(step, slot, began)
        self._written_at = slot.called_at
        if self._final_pages is None:  # a finished reply keeps its place until all of it is shown
            self._served_at = slot.called_at
        if self._is_live and slot.message_id and not (step.complete or slot.native):
            self._last_draft = step
        if not step.is_last:
            self._screen.list_page(step.index + 1)  # now, so that one save serves both messages
        if slot.native and slot.native.refresh_secs is not None:
            slot.refresh_at = self._loop.time() + slot.native.refresh_secs
        if self._observe and waiting_since is not None:
            self._observe(self._loop.time() - waiting_since)

    def _note_call(self, step: Step, slot: Slot, began: float) -> None:
        """A slow call may have reached the platform only just now, so the pace counts from near its end."""
        slot.called_at = max(began, self._loop.time() - 2 * JITTER_SECS)
        if self._loop.time() - began > JITTER_SECS:
            self._channel.budget.landed(step.op, self._screen.place)

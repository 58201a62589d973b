"""One place's queue. It runs one turn at a time, and exists only while it has something to do."""

import asyncio
import contextlib
import math
import time
from collections import deque
from collections.abc import Callable, Coroutine, MutableSequence
from dataclasses import replace
from typing import Any, Protocol

from zeroclaw_channels import Place, Sender
from zeroclaw_channels.helpers import Tasks

from ...core.caller import Role
from ...core.request import ChatOrigin, TurnRequest
from ...core.retraction import Retraction
from ...store.inbox import InboxMessage
from ..admission.access import AccessList
from ..commands.spec import CommandHandler
from ..commands.table import Commands
from .fairness import fair_position
from .turn import Turn, TurnState, retracted

MAX_WAITING = 100
MAX_WAITING_OF_A_GUEST = 15
MAX_MARKED = 10
"""Messages further back in a flood get no mark, which would only use up the bot's calls."""
BUNDLE_SECS = 1.0
"""The parts of an album arrive this close together, with nothing to say which is the last."""
MAX_GATHERING_SECS = 30.0

Work = Coroutine[Any, Any, None]


class QueueWorker(Protocol):
    """Does what a queue finds to be next. `Dispatcher` says what each member means."""

    accepting: bool

    async def run(self, turn: Turn) -> None: ...

    async def post(self, turn: Turn) -> None: ...

    async def answer_command(self, message: InboxMessage, handler: CommandHandler) -> None: ...

    async def drop(self, message: InboxMessage, notice: str | None) -> None: ...

    async def refuse(self, message: InboxMessage) -> None: ...

    def mark_waiting(self, request: TurnRequest) -> None: ...

    def cut_off_redeliveries(self, place: Place) -> bool: ...

    def forget_queue(self, place: Place) -> None: ...


class TurnQueue:
    """The requests of one place: those that wait, and the turn that runs."""

    def __init__(
        self, place: Place, worker: QueueWorker, access: AccessList, commands: Commands, tasks: Tasks
    ) -> None:
        self._place = place
        self._worker = worker
        self._access = access
        self._commands = commands
        self._tasks = tasks
        self._waiting: deque[InboxMessage | Turn] = deque()
        self._arrived = asyncio.Event()
        self._added_at = -math.inf
        self._has_overflowed = False
        self._between_turns: deque[Callable[[], Work]] = deque()
        self._posting = asyncio.Lock()  # so that texts keep their order
        self._running: asyncio.Task[None] | None = None
        self.turn: Turn | None = None
        """The one that is running."""

    def __len__(self) -> int:
        return len(self._waiting)

    @property
    def requests(self) -> list[TurnRequest]:
        """Those that wait."""
        return [job.request for job in self._waiting]

    def deliver_first(self, delivery: Work) -> None:
        """Deliver a reply that the last run left, ahead of any turn."""
        if self._running:
            self._tasks.spawn(delivery)
        else:
            self._start(delivery)

    def resume(self, turn: Turn) -> None:
        """Queue a turn that was cut off."""
        self._waiting.append(turn)
        self._advance()

    def run_between_turns(self, work: Callable[[], Work]) -> None:
        self._between_turns.append(work)
        self._advance()

    def add(self, message: InboxMessage) -> None:
        request = message.request
        spec = self._commands.spec_of(request)
        ends_turn = spec is not None and spec.ends_turn
        corrects_turn = request.is_correction and self.turn and self.turn.involves(request.message_id or "")
        if ends_turn or corrects_turn:
            self.stop(request.principal)
        handler = self._commands.handler_for(request)
        if self.turn and handler and not ends_turn:
            self._tasks.spawn(self._worker.answer_command(message, handler))
        elif request.is_correction:
            self._waiting.appendleft(message)
        elif self._is_full() and request.is_interactive:
            self._tasks.spawn(self._drop(message, f"{MAX_WAITING} messages"))
        elif self._has_guests_share(request):
            self._tasks.spawn(self._drop(message, f"{MAX_WAITING_OF_A_GUEST} of your messages"))
        elif not self._offer_to_turn(message):
            self._wait(message)
        self._added_at = time.monotonic()
        self._advance()

    def rewrite_waiting(self, edit: TurnRequest) -> InboxMessage | None:
        """Give a waiting message its edited text. Returns it, if it was still waiting."""
        steering: MutableSequence[Any] = self.turn.steering if self.turn else []
        for jobs in (steering, self._waiting):
            for position, job in enumerate(jobs):
                request = job.request
                if (
                    isinstance(job, InboxMessage)
                    and request.message_id == edit.message_id
                    and not request.command
                ):
                    rewritten = replace(
                        job, request=replace(request, content=edit.content, options=edit.options)
                    )
                    jobs[position] = rewritten
                    return rewritten
        return None

    def retract(self, retraction: Retraction) -> None:
        left: deque[InboxMessage | Turn] = deque()
        for job in self._waiting:
            if isinstance(job, InboxMessage):
                left += retracted([job], retraction)
            else:
                job.retract(retraction)
                left.append(job)
        self._waiting = left
        if self.turn:
            self.turn.retract(retraction)
            if self.turn.is_retracted:
                self._arrived.set()

    def stop(self, sender: Sender) -> bool:
        """Stop the turn that is running, if the sender may. Returns whether it was stopped."""
        if self.turn:
            return self._stop(self.turn, sender)
        may_stop = not self._place.group or self._access.is_named_user(sender)
        return may_stop and self._worker.cut_off_redeliveries(self._place)

    def stop_running_or_next(self, sender: Sender) -> bool:
        """A reply that is written but has not shown yet is passed over, if another turn waits behind it."""
        turn = self.turn
        if turn and not turn.is_over:
            return self.stop(sender)
        if turn and not turn.is_showing:
            return self._stop_next(sender) or self.stop(sender)
        return self.stop(sender) or self._stop_next(sender)

    def _stop_next(self, sender: Sender) -> bool:
        for position, job in enumerate(self._waiting):
            if isinstance(job, Turn) or self._commands.handler_for(job.request) is None:
                turn = job if isinstance(job, Turn) else Turn([job])
                is_stopped = self._stop(turn, sender)
                if is_stopped:
                    self._waiting[position] = turn
                return is_stopped
        return False

    def _stop(self, turn: Turn, sender: Sender) -> bool:
        """One may stop one's own turn, and anybody's if admitted by name."""
        may_stop = turn.request.principal.id == sender.id or self._access.is_named_user(sender)
        if not (may_stop and turn.stop()):
            return False
        self._arrived.set()
        return True

    def _is_full(self) -> bool:
        joining = len(self.turn.steering) if self.turn else 0
        return sum(job.request.is_interactive for job in self._waiting) + joining >= MAX_WAITING

    def _has_guests_share(self, request: TurnRequest) -> bool:
        """One guest must not fill a queue that others need."""
        if not self._place.group or self._access.role_for(request) > Role.GUEST:
            return False
        return (
            sum(one.principal.id == request.principal.id for one in self.requests) >= MAX_WAITING_OF_A_GUEST
        )

    def _wait(self, message: InboxMessage) -> None:
        position = fair_position(message.request, self._waiting, self.turn)
        self._waiting.insert(position, message)
        self._arrived.set()
        is_behind_a_turn = self.turn is not None and self.turn.state is not TurnState.GATHERING
        if is_behind_a_turn and position < MAX_MARKED and self._commands.handler_for(message.request) is None:
            self._worker.mark_waiting(message.request)

    def _drop(self, message: InboxMessage, too_many: str) -> Work:
        """One notice stands for a whole flood, or the notices would bury the answers."""
        if self._has_overflowed:
            return self._worker.drop(message, None)
        self._has_overflowed = True
        notice = (
            f"⚠️ {too_many} are waiting here, so this one was dropped, and so are any more until "
            "there is room. Send them again later."
        )
        return self._worker.drop(message, notice)

    def _offer_to_turn(self, message: InboxMessage) -> bool:
        """Let a message act on the running turn. False if it still needs a turn of its own."""
        turn = self.turn
        if not turn or not turn.can_be_joined or not _continues(turn.request, message.request):
            return False
        # A forward's comment may be sent first, and nothing tells it from a message that stands alone.
        is_close_behind = not self._waiting and time.monotonic() - self._added_at <= BUNDLE_SECS
        if message.request.is_bundled and is_close_behind:
            turn.amend(message)
            return True
        mode = self._access.plan.settings.busy_mode
        if mode == "steer":
            turn.steer(message)
            return True
        if mode == "interrupt":
            turn.interrupt()
        return False

    def _advance(self) -> None:
        if not self._running:
            if self._between_turns and self._worker.accepting:
                self._start(self._between_turns.popleft()())
            elif self._waiting and self._worker.accepting:
                self._start(self._work_for(self._waiting.popleft()))
            else:
                self._worker.forget_queue(self._place)
        if self.turn and not self.turn.request.options.verbatim:
            self._post_waiting_texts()

    def _post_waiting_texts(self) -> None:
        """A plain text needs no model, so it does not wait for a turn that does.

        One that cites messages waits, since no deletion would reach it until the history has it.
        """
        for job in [job for job in self._waiting if job.request.options.verbatim]:
            if self._access.role_for(job.request) >= Role.GUEST and not job.request.content.citations:
                self._waiting.remove(job)
                self._tasks.spawn(self._post(job if isinstance(job, Turn) else Turn([job])))

    async def _post(self, turn: Turn) -> None:
        async with self._posting:
            await self._worker.post(turn)

    def _work_for(self, job: InboxMessage | Turn) -> Work:
        """A job's turn becomes `turn` at once, so that a /stop right behind it finds it."""
        is_admitted = self._access.role_for(job.request) >= Role.GUEST
        if isinstance(job, Turn):
            self.turn = job
            if not is_admitted:
                job.stop()
            return self._worker.run(job)
        if not is_admitted:
            return self._worker.refuse(job)
        if handler := self._commands.handler_for(job.request):
            return self._worker.answer_command(job, handler)
        self.turn = Turn([job])
        if job.request.command or job.request.is_correction:
            return self._worker.run(self.turn)
        self.turn.advance(TurnState.GATHERING)
        return self._gather_and_run(self.turn)

    def _start(self, work: Work) -> None:
        self._running = self._tasks.spawn(work)
        self._running.add_done_callback(self._finished)

    def _finished(self, _: asyncio.Task[None]) -> None:
        if self.turn:
            self._waiting.extendleft(reversed(self.turn.steering))
        self.turn = None
        self._running = None
        if len(self._waiting) <= MAX_WAITING_OF_A_GUEST // 2:
            self._has_overflowed = False
        self._advance()

    async def _gather_and_run(self, turn: Turn) -> None:
        await self._gather(turn)
        await self._worker.run(turn)

    async def _gather(self, turn: Turn) -> None:
        """Add the sender's further messages to the turn, for as long as they belong together."""
        clock = asyncio.get_running_loop().time
        debounce = self._access.plan.settings.debounce_ms / 1000
        deadline = clock() + max(MAX_GATHERING_SECS, debounce)
        while len(turn.messages) < MAX_WAITING and not turn.stop_signal.aborted:
            last = turn.messages[-1].request
            if not self._waiting:
                quiet = max(debounce, BUNDLE_SECS if last.is_bundled else 0)
                if not await self._wait_for_arrival(min(quiet, deadline - clock())):
                    return
                continue
            following = self._waiting[0]
            if isinstance(following, Turn) or not _continues(last, following.request):
                return
            if not (debounce or last.is_bundled or following.request.is_bundled):
                return
            turn.messages.append(following)
            self._waiting.popleft()

    async def _wait_for_arrival(self, seconds: float) -> bool:
        self._arrived.clear()
        if seconds > 0:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._arrived.wait(), seconds)
        return self._arrived.is_set()


def _continues(earlier: TurnRequest, later: TurnRequest) -> bool:
    """Only the asker's own words may act on their turn: anybody else's would borrow the asker's trust."""
    are_messages = isinstance(earlier.origin, ChatOrigin) and isinstance(later.origin, ChatOrigin)
    is_question = later.command is None and not later.is_correction
    return are_messages and is_question and later.principal.id == earlier.principal.id

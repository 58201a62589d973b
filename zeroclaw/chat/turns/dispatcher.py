"""Hands each of a bot's stored requests to the queue of its place, and starts the turns that come of them."""

import asyncio
import contextlib
import logging
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence

from sqlalchemy import Connection

from zeroclaw_channels import Place, Reply, Sender, Stop
from zeroclaw_config.ids import BotId

from ...agent.agent import Agent
from ...core import logs
from ...core.abort import Aborted
from ...core.request import TurnRequest
from ...core.retraction import Retraction
from ...store.inbox import InboxMessage
from ...store.replies import PendingReplies
from ..admission.access import AccessList
from ..commands.spec import CommandHandler
from ..limits import Claimant, HeldSlots, Slots
from ..services import Services
from ..trace import TurnTrace
from .queue import TurnQueue
from .run import TurnRun
from .screen import Chat
from .turn import MAX_ATTEMPTS, Turn, TurnState

log = logging.getLogger(__name__)

NOT_ADMITTED = "Whoever asked for this is no longer admitted."


class Dispatcher:
    """The queues and the running turns of one bot."""

    def __init__(
        self, services: Services, access: AccessList, chat: Chat, agents: Mapping[str, Agent]
    ) -> None:
        self.accepting = True
        """False once the bot is stopping. What waits is then left in the inbox."""
        self._services = services
        self._store = services.store
        self._access = access
        self._chat = chat
        self._agents = agents
        self._queues: dict[Place, TurnQueue] = {}
        self._beside_queues: set[Turn] = set()
        self._slots = Slots()
        self._last_attempt = asyncio.Lock()

    @property
    def turns(self) -> list[Turn]:
        """Those that are running."""
        return [*(queue.turn for queue in self._queues.values() if queue.turn), *self._beside_queues]

    @property
    def queued(self) -> int:
        return sum(map(len, self._queues.values()))

    @property
    def principals(self) -> list[Sender]:
        """Those who have a turn running or waiting."""
        waiting = (request for queue in self._queues.values() for request in queue.requests)
        return [request.principal for request in (*(turn.request for turn in self.turns), *waiting)]

    def queue_at(self, place: Place) -> TurnQueue | None:
        """None unless the bot has something to do there."""
        return self._queues.get(place)

    def agent(self, name: str | None) -> Agent:
        """One that a reload has removed gives way to the bot's own."""
        return self._agents.get(name or "") or self._agents[self._access.plan.agent]

    def use(self, agents: Mapping[str, Agent]) -> None:
        """After a reload. A turn keeps the agent that it began with."""
        self._agents = agents
        self._slots.resize(self.agent(None).settings.config.channels.max_concurrent_per_channel)

    # Taking requests

    def resume(self, waiting: Sequence[InboxMessage], replies: PendingReplies) -> None:
        """Queue the replies that the last run left undelivered, and then the turns that it cut off."""
        cut_off = {message.turn: message.request for message in waiting if message.turn}
        for ledger, final in replies.finished:
            if not (isinstance(final, Reply) and self._chat.questions.restore(ledger, final, cut_off)):
                self._queue(ledger.place).deliver_first(self._chat.outbox.redeliver(ledger, final))
        by_turn = defaultdict(list)
        for message in waiting:
            if message.turn:
                by_turn[message.turn].append(message)
        for turn_id, messages in by_turn.items():
            turn = Turn(messages, replies.drafts.get(turn_id))
            self._queue(turn.request.place).resume(turn)

    def add(self, message: InboxMessage) -> None:
        self._queue(message.request.place).add(message)

    async def run_without_chat(self, request: TurnRequest, stored_as: BotId) -> bool:
        """Run the request's turn, or go on with it. Returns whether it has ended, now or before."""
        await self._store.inbox.accept(stored_as, [request])
        replies = await self._store.replies.pending(stored_as)
        for ledger, _ in replies.finished:  # there is nowhere to deliver them to
            await self._store.replies.delivered(ledger)
        for message in await self._store.inbox.waiting(stored_as):
            if message.request.place == request.place:
                turn = Turn([message], replies.drafts.get(message.turn or ""))
                await self._run_beside_queues(turn, stored_as, None)
                return turn.is_over
        return True

    def retract(self, retraction: Retraction) -> None:
        """Apply it to what is in memory. A turn that answers a deleted message stops."""
        for queue in self._queues.values():
            queue.retract(retraction)

    def note_changed(self, places: Collection[Place], retraction: Retraction) -> None:
        """These places' histories have changed. After a deletion, what a model is writing is dropped too."""
        for turn in self.turns:
            if turn.request.place in places:
                turn.retractions.append(retraction)
                if retraction.is_deletion:
                    turn.restart_signal.abort()

    # Stopping turns. Each returns whether anything was stopped.

    def obey_stop_command(self, request: TurnRequest) -> bool:
        """A /stop in a new thread of its own means the sender's turns in the chat's other threads."""
        sender = request.principal
        if request.opens_thread:
            chat = request.place.chat
            return self._stop(
                sender, lambda turn: (turn.request.place.chat, turn.request.principal.id) == (chat, sender.id)
            )
        queue = self._queues.get(request.place)
        return queue is not None and queue.stop_running_or_next(sender)

    def obey_stop(self, stop: Stop) -> bool:
        """A platform's own stop button, or the cancel reaction."""

        def is_meant(turn: Turn) -> bool:
            place = turn.request.place
            return place.chat == stop.chat and (
                turn.involves(stop.message_id) if stop.message_id else place.thread == stop.thread
            )

        return self._stop(stop.sender, is_meant)

    def obey_stop_button(self, turn_id: str, sender: Sender) -> bool:
        return self._stop(sender, lambda turn: turn.id == turn_id)

    def _stop(self, sender: Sender, is_meant: Callable[[Turn], bool]) -> bool:
        stopped = [
            queue.stop(sender) for queue in self._queues.values() if queue.turn and is_meant(queue.turn)
        ]
        return any(stopped)

    # What the queues ask for

    async def run(self, turn: Turn) -> None:
        await self._run(turn, self._access.plan.name, self._chat)

    async def post(self, turn: Turn) -> None:
        """Post a text beside the turn that runs in its place. The history gets it once that has ended."""
        turn.note_later = lambda note: self._queue(turn.request.place).run_between_turns(note)
        await self._run_beside_queues(turn, self._access.plan.name, self._chat)

    async def answer_command(self, message: InboxMessage, handler: CommandHandler) -> None:
        await self._chat.commands.answer(message, handler, self._agent_for(message.request))

    async def drop(self, message: InboxMessage, notice: str | None) -> None:
        """Give the request no turn, because too many wait."""
        for feature in self._services.features:
            feature.note_overflow(self._access.plan.name, message.request)
        await (self._chat.outbox.answer(message, notice) if notice else self._store.inbox.discard([message]))

    async def refuse(self, message: InboxMessage) -> None:
        """Give the request no turn, because its principal is no longer admitted."""

        def drop(db: Connection) -> None:
            for feature in self._services.features:
                feature.record_drop(db, message.request, NOT_ADMITTED)
            self._store.inbox.mark_answered(db, [message])

        self._chat.marks.finish(message.request, "failed")
        await self._store.database.run(drop)

    def mark_waiting(self, request: TurnRequest) -> None:
        self._chat.marks.show(request, "waiting")

    def cut_off_redeliveries(self, place: Place) -> bool:
        return self._chat.outbox.cut_off_redeliveries(place)

    def forget_queue(self, place: Place) -> None:
        """It has nothing left to do."""
        self._queues.pop(place, None)

    def _queue(self, place: Place) -> TurnQueue:
        if place not in self._queues:
            self._queues[place] = TurnQueue(
                place, self, self._access, self._chat.commands.table, self._chat.tasks
            )
        return self._queues[place]

    def _agent_for(self, request: TurnRequest) -> Agent:
        return self.agent(
            request.options.agent or self._access.chat(request.place, request.parent_chat).agent
        )

    async def _run_beside_queues(self, turn: Turn, bot: BotId, chat: Chat | None) -> None:
        self._beside_queues.add(turn)
        try:
            await self._run(turn, bot, chat)
        finally:
            self._beside_queues.remove(turn)

    async def _run(self, turn: Turn, bot: BotId, chat: Chat | None) -> None:
        logs.turn_id.set(turn.id)
        began = time.monotonic()
        turn.advance(TurnState.WAITING)
        limits = [self._slots, self._services.limits.turns] if chat else [self._services.limits.turns]
        if turn.request.options.verbatim:  # it asks no model
            limits = []
        async with self._slot(turn, limits):
            if not self.accepting:
                return
            trace = TurnTrace(
                turn.id, bot, turn.request, self._agent_for(turn.request), began, self._chat.tasks.spawn
            )
            delegate = self._agents.get(turn.request.options.delegate or "")
            run = TurnRun(turn, trace, self._services, self._access, chat, delegate)
            await run.work()
        await run.finish(self.add)

    @contextlib.asynccontextmanager
    async def _slot(self, turn: Turn, limits: Sequence[Slots]) -> AsyncIterator[None]:
        """A turn that is stopped while it waits goes on without one: it will ask no model."""
        request = turn.request
        async with contextlib.AsyncExitStack() as held:
            is_waiting = request.is_interactive or request.holds_up_parent
            turn.slots = HeldSlots(limits, Claimant(self._access.person(request.principal), is_waiting))
            held.push_async_callback(turn.slots.give_up)
            if any(slots.are_taken for slots in limits):
                self.mark_waiting(turn.request)
            with contextlib.suppress(Aborted):
                async with turn.stop_signal.scope():
                    # A message that crashes the daemon takes its neighbours down too. Last attempts run
                    # one at a time, so that only the culprit is set aside. A task's parent may be that one.
                    if turn.attempt == MAX_ATTEMPTS and request.parent is None:
                        await held.enter_async_context(self._last_attempt)
                    await turn.slots.take()
            yield

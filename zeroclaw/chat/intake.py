"""From what people write, edit and delete to stored requests, and from there to whatever takes each."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from zeroclaw_channels import Deletion, Inbound

from ..core.request import TurnRequest
from ..core.retraction import Retraction, Wording
from ..store.inbox import InboxMessage
from .admission.access import AccessList
from .admission.admission import Admission
from .feature import RunningBot
from .services import Services
from .turns.dispatcher import Dispatcher
from .turns.edits import accept_edit, is_late_edit
from .turns.retractions import apply_retraction
from .turns.screen import Chat

STOP_PATIENCE_SECS = 0.3
"""How long a /stop waits for the store to say whether it is a repeat."""


class Intake:
    """The way into one bot. What it has taken is answered even across a crash."""

    def __init__(
        self, services: Services, access: AccessList, chat: Chat, admission: Admission, dispatcher: Dispatcher
    ) -> None:
        self._name = access.plan.name
        self._store = services.store
        self._features = services.features
        self._access = access
        self._chat = chat
        self._admission = admission
        self._dispatcher = dispatcher

    # Messages

    async def take_messages(self, bot: RunningBot, messages: Sequence[Inbound]) -> None:
        await self._admission.record_owner(bot.agent().settings)
        await self._overhear(bot, messages)
        requests: list[TurnRequest] = []
        too_old: list[TurnRequest] = []
        for message in map(self._in_lane, messages):
            if message.edited and not message.too_old:
                await self.take_requests(requests)  # which may hold its original
                requests = []
                await self._take_edit(message)
            elif request := await self._request_for(message):
                (too_old if message.too_old else requests).append(request)
        await self._admission.decline_too_old(too_old)
        await self.take_requests(requests)

    async def _overhear(self, bot: RunningBot, messages: Sequence[Inbound]) -> None:
        in_groups = [
            message
            for message in messages
            if message.place.group
            and self._access.chat(message.place, message.parent_chat).enabled
            and not self._access.is_ignored(message.sender)
        ]
        for feature in self._features if in_groups else ():
            await feature.overhear(bot, in_groups)

    def _in_lane(self, message: Inbound) -> Inbound:
        place = message.place
        if place.group and self._access.chat(place, message.parent_chat).conversation == "per_person":
            return replace(message, place=replace(place, lane=message.sender.id))
        return message

    async def _request_for(self, message: Inbound) -> TurnRequest | None:
        """None if the message is not for this bot."""
        if is_late_edit(message):
            return None
        if not message.edited:
            self._chat.questions.note_speaker(message.place, message.sender)
        request = TurnRequest.from_chat(message, self._chat.commands.table.parse(message.text))
        is_busy = self._dispatcher.queue_at(message.place) is not None
        is_awaited = self._chat.questions.is_answered_by(request)
        if not await self._admission.accepts(message, request.command, is_busy, is_awaited):
            return None
        if request.command or is_awaited or message.too_old:
            return request
        placed = await self._chat.outbox.channel.open_thread(message)
        return request if placed is message else TurnRequest.from_chat(self._in_lane(placed))

    # Edits and deletions

    async def take_deletion(self, deletion: Deletion) -> None:
        await self._retract(Retraction(deletion.chat, frozenset(deletion.message_ids)))

    async def _take_edit(self, edit: Inbound) -> None:
        """Whether or not it gets an answer, its old wording goes."""
        request = await self._request_for(edit)
        needing_turns = []
        if request and request.command is None:
            needing_turns = await accept_edit(self._store, self._name, request, self._dispatcher.queue_at)
        chat = (edit.opens_thread and edit.parent_chat) or edit.place.chat
        words = self._chat.commands.table.words_of(edit.text)
        wording = Wording(self._access.person(edit.sender), words, edit.forwards)
        await self._retract(Retraction(chat, frozenset([edit.id]), wording))
        for stored in needing_turns:
            self.route(stored)

    async def _retract(self, retraction: Retraction) -> None:
        self._dispatcher.retract(retraction)
        changed = await apply_retraction(self._store, self._features, self._name, retraction)
        self._dispatcher.note_changed(changed, retraction)

    # Requests, whatever set them off

    async def take_requests(self, requests: Sequence[TurnRequest]) -> int:
        """Store and route them. Returns how many were new."""
        if len(requests) == 1 and _is_stop(requests[0]):
            await self._take_stop(requests[0])
            return 1
        accepted = await self._store.inbox.accept(self._name, requests) if requests else []
        for message in accepted:
            self.route(message)
        return len(accepted)

    async def _take_stop(self, request: TurnRequest) -> None:
        """If the store is locked, a /stop acts at once, and is stored when it can be."""
        storing = self._chat.tasks.spawn(self._store.inbox.accept(self._name, [request]))
        await asyncio.wait([storing], timeout=STOP_PATIENCE_SECS)
        if not storing.done() and self._dispatcher.obey_stop_command(request):
            await self._store.inbox.discard(await storing)
            return
        for message in await storing:
            self.route(message)

    def route(self, message: InboxMessage) -> None:
        """A /stop and the answer to a question pass every limit and queue."""
        request = message.request
        has_stopped_a_turn = _is_stop(request) and self._dispatcher.obey_stop_command(request)
        if has_stopped_a_turn or self._chat.questions.take_answer(request):
            self._chat.tasks.spawn(self._store.inbox.discard([message]))
        elif not request.is_interactive or self._admission.enforce_rate_limit(message):
            self._dispatcher.add(message)


def _is_stop(request: TurnRequest) -> bool:
    return request.command is not None and request.command.name == "stop"

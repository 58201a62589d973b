"""One bot: its life, and its face to the features and to its channel."""

import asyncio
import logging
from collections.abc import Callable, Collection, Coroutine, Mapping, Sequence
from typing import Any, TypeVar

from sqlalchemy import Connection

from zeroclaw_channels import Channel, Deletion, Fatal, Inbound, Ledger, Listener, Place, Press, Sender, Stop
from zeroclaw_channels.chats import Chats
from zeroclaw_channels.helpers import Tasks
from zeroclaw_channels.inbound import Rating
from zeroclaw_config.ids import BotId
from zeroclaw_config.plan import BotPlan

from ..agent.agent import Agent
from ..core.caller import Caller
from ..core.ids import PersonId
from ..core.request import TurnRequest
from ..store.scopes import move_group
from .admission.access import AccessList
from .admission.admission import Admission
from .admission.former_private import readdressed
from .admission.groups import GroupMembers
from .commands.bans import Bans
from .commands.runner import CommandRunner
from .commands.table import Commands
from .gestures import Gestures
from .intake import Intake
from .other_chats import OtherChats
from .replies.delivery import Outbox
from .replies.marks import Marks
from .services import Services
from .trace import LiveTurn
from .turns.approvals import Approvals
from .turns.dispatcher import Dispatcher
from .turns.questions import Questions
from .turns.screen import Chat

log = logging.getLogger(__name__)

LAST_WRITE_SECS = 2
"""How long a bot that is stopping waits for the database."""

T = TypeVar("T")


class Bot(Listener):
    """A bot of the config, and the `Listener` of its channel. Its parts are its own: nobody reaches them."""

    def __init__(
        self,
        plan: BotPlan,
        channel: Channel[Any],
        agents: Mapping[str, Agent],
        services: Services,
        on_rejected: Callable[[Fatal], object] = lambda _: None,
    ) -> None:
        """`on_rejected` is told when a failed write shows that the token is no longer accepted."""
        self.name = plan.name
        self._agents = agents
        self._features = features = services.features
        self._store = store = services.store
        self._tasks = tasks = Tasks()
        self._access = access = AccessList(plan)
        self._outbox = outbox = Outbox(channel, store.replies, tasks, self._record_redelivery, on_rejected)
        more = [
            *(spec for feature in features for spec in feature.commands),
            *Bans(access, self._stop_turns_of).commands,
        ]
        table = Commands(more, [feature.refuse_model for feature in features])
        self._commands = CommandRunner(table, store, access, outbox)
        questions = Questions(outbox, access)
        self._groups = GroupMembers(access, store.admissions, outbox, self._busy_people, self._stop_turns_of)
        self._admission = Admission(access, store, outbox, self._groups)
        approvals = Approvals(questions, outbox, access, services.redact)
        chat = Chat(outbox, questions, approvals, self._commands, Marks(outbox, tasks), tasks)
        self._dispatcher = Dispatcher(services, access, chat, agents)
        self._intake = Intake(services, access, chat, self._admission, self._dispatcher)
        self._gestures = Gestures(features, access, chat, self._admission, self._dispatcher, self._intake)
        self._admissions_as_of: object = None
        self._first_started: float | None = None
        self._bots = services.bots
        self.account = ""
        """The platform's id of the bot itself."""

    # Its life

    async def recover(self, account: str) -> None:
        """Take up what the last run left: undelivered replies, turns that were cut off, then the rest."""
        store = self._store
        self.account = account
        self._bots[self.name] = self
        self._access.banned = await store.admissions.banned(self.name)
        await self._groups.load()
        self._access.tied = await store.admissions.tied_usernames(self.name.platform)
        self._access.implied_owner = await store.admissions.implied_owner(self.name)
        await self.refresh_admissions()
        self.update(self.plan, self._agents)
        await store.accounts.claim(self.name, account)
        self._first_started = await store.inbox.first_started(self.name, account)
        replies = await store.replies.pending(self.name)
        waiting = await store.inbox.waiting(self.name)
        await self._look_up_principals([message.request for message in waiting])
        self._dispatcher.resume(waiting, replies)
        for message in waiting:
            if not message.turn:
                self._intake.route(message)
        if waiting or replies.finished:
            log.info(
                "%s: resuming %d messages and %d replies", self.name, len(waiting), len(replies.finished)
            )

    def update(self, plan: BotPlan, agents: Mapping[str, Agent], bound: set[str] | None = None) -> None:
        """Apply new settings. A turn whose principal has lost their role is stopped at once."""
        roles = {turn: self._access.role_for(turn.request) for turn in self._dispatcher.turns}
        groups = self.plan.settings.allowed_groups
        self._access.plan = plan
        self._groups.regroup(groups)
        if bound is not None:
            self._access.bound = bound
        self._agents = agents
        self._dispatcher.use(agents)
        for turn, role in roles.items():
            if self._access.role_for(turn.request) < role:
                turn.stop()
        self._admission.offer_pairing()
        self._admission.announce_owners()

    async def refresh_admissions(self) -> None:
        """Take in whom another process has let in or out."""
        as_of = (self._store.database.version(), self.agent().settings)
        if as_of == self._admissions_as_of:
            return
        admissions = self._store.admissions
        if banned := set(self._access.banned):  # a copy, since a /ban may come meanwhile
            lifted = banned - await admissions.banned(self.name)
            self._access.banned -= lifted
        if await admissions.admitted(self.name) != self._access.bound:
            async with self._admission.binding:  # read again, in case a /bind was under way
                bound = await admissions.admitted(self.name)
                self._access.invited |= await admissions.invited(self.name)
                self.update(self.plan, self._agents, bound)
        await self._admission.record_owner(self.agent().settings)
        self._admissions_as_of = as_of

    def switch_to(self, channel: Channel[Any]) -> None:
        """It has reconnected with new settings. Live replies stay on the old channel while that works."""
        self._outbox.switch_to(channel)

    def writes_through(self, channel: Channel[Any]) -> bool:
        return self._outbox.channel is channel

    def is_busy_in(self, place: Place) -> bool:
        return self._dispatcher.queue_at(place) is not None

    def current_work(self) -> frozenset[asyncio.Task[Any]]:
        """What it is doing now. An agent or a channel that it used can be closed once these are done."""
        return self._tasks.current()

    async def idle(self) -> None:
        """Wait until it has nothing left to do."""
        await self._tasks.join()

    async def drain(self, grace_secs: float) -> None:
        """Start no more turns, and give live ones time to finish. The rest resume at the next start."""
        self._dispatcher.accepting = False
        finishing = asyncio.ensure_future(self.idle())
        await asyncio.wait([finishing], timeout=grace_secs)
        finishing.cancel()
        cut_off = [turn.id for turn in self._dispatcher.turns]
        await self._tasks.aclose()
        if cut_off and not self._store.database.failing:
            resetting = self.spawn(self._store.inbox.reset_attempts(cut_off))
            await asyncio.wait([resetting], timeout=LAST_WRITE_SECS)

    def halt(self) -> None:
        """Stop writing now, to the platform and to the store."""
        self._dispatcher.accepting = False
        self._admission.strangers.close()
        self._groups.close()
        if self._bots.get(self.name) is self:
            del self._bots[self.name]
        self._tasks.cancel()

    async def aclose(self) -> None:
        self.halt()
        await self._tasks.aclose()

    # What features may do with it

    @property
    def plan(self) -> BotPlan:
        return self._access.plan

    @property
    def accepting(self) -> bool:
        """False once it is stopping."""
        return self._dispatcher.accepting

    @property
    def owners(self) -> list[PersonId]:
        return [PersonId.of(self.name.platform, id) for id in self._access.owner_ids]

    @property
    def queued(self) -> int:
        """How many requests wait for a turn."""
        return self._dispatcher.queued

    @property
    def chats(self) -> Chats | None:
        """None on a platform that has only the one chat."""
        return self._outbox.channel.chats

    def other_chats(self, caller: Caller) -> OtherChats:
        return OtherChats(self._outbox.channel, self._access, caller)

    def is_secret(self, text: str) -> bool:
        """Whether it holds what only a command may see, such as the address that ends a sign-in."""
        return self._commands.table.pasted_in(text) is not None

    def ignores(self, sender: Sender) -> bool:
        """Whether the config or a ban shuts them out."""
        return self._access.is_ignored(sender)

    def live_turns(self) -> list[LiveTurn]:
        return [
            LiveTurn(one.id, self.name, one.state.name.lower(), one.request, one.waiting_for)
            for one in self._dispatcher.turns
        ]

    def stop_turn(self, turn_id: str) -> None:
        for turn in self._dispatcher.turns:
            if turn.id == turn_id:
                turn.stop()

    def agent(self, name: str | None = None) -> Agent:
        """The agent of that name if there is one, and else the bot's own."""
        return self._dispatcher.agent(name)

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Run work that is to stop with the bot."""
        return self._tasks.spawn(work)

    async def submit(self, requests: Sequence[TurnRequest]) -> int:
        """Stores the requests, which are then answered even across a crash. Returns how many were new."""
        await self._look_up_principals(requests)
        requests = [await readdressed(self._outbox.channel, request) for request in requests]
        return await self._shielded(self._intake.take_requests(requests))

    async def run_without_chat(self, request: TurnRequest, stored_as: BotId) -> bool:
        """Returns whether its turn has ended. If not, or after a crash, call it again at the next start."""
        return await self._dispatcher.run_without_chat(request, stored_as)

    async def private_place(self, person: PersonId) -> Place:
        """Raises `ChannelError`."""
        return await self._outbox.channel.private_place(person.user)

    async def tell(self, person: PersonId, text: str) -> bool:
        """Post the bot's own words in their private chat. Returns whether those arrived."""
        return await self._outbox.tell(person.user, text) is not None

    def forget_overheard(self, person: PersonId) -> None:
        for feature in self._features:
            feature.forget_overheard(self.name, person)

    # Listener

    @property
    def commands(self) -> Mapping[str, str]:
        return self._commands.table.help

    @property
    def wants_edits(self) -> bool:
        return True

    @property
    def wants_forwards(self) -> bool:
        return True

    async def receive(self, messages: Sequence[Inbound]) -> None:
        """Calls overlap only for different chats: an adapter delivers each chat's messages in turn."""
        await self._shielded(self._intake.take_messages(self, messages))

    async def deleted(self, deletion: Deletion) -> None:
        await self._shielded(self._intake.take_deletion(deletion))

    async def rated(self, rating: Rating) -> None:
        await self._shielded(self._gestures.rate(rating))

    def press(self, press: Press) -> str | None:
        return self._gestures.press(press)

    def listens_to(self, sender: Sender) -> bool:
        """While the bot admits nobody, anybody may need a chat in which to send /bind."""
        return self._access.admits(sender) or self._access.admits_nobody

    def groups_changed(self, user_id: str) -> None:
        self._groups.changed(user_id)

    def stop(self, stop: Stop) -> None:
        if self._access.admits(stop.sender):
            self._dispatcher.obey_stop(stop)

    async def cursors(self) -> Mapping[Place, str]:
        return await self._store.inbox.cursors(self.name)

    async def first_started(self) -> float | None:
        return self._first_started

    def named_users(self) -> Sequence[str]:
        return self._access.ids_of([*self.plan.named, *self._access.bound])

    async def moved(self, old_chat: str, new_chat: str) -> None:
        def move(db: Connection) -> None:
            move_group(db, self.name, old_chat, new_chat)
            for feature in self._features:
                feature.move_group(db, self.name, old_chat, new_chat)

        await self._store.database.run(move)
        for agent in self._agents.values():
            await asyncio.to_thread(agent.toolbox.folders.move_group, self.name, old_chat, new_chat)
        chats = self.plan.settings.chats
        if old_chat in chats and new_chat not in chats:
            log.warning(
                "%s: the group %s is now %s. Its settings under `chats` hold again once you rename them.",
                self.name,
                old_chat,
                new_chat,
            )

    # Helpers

    async def _shielded(self, work: Coroutine[Any, Any, T]) -> T:
        """It outlasts its caller: a request that was stored but not routed would look like a repeat."""
        return await asyncio.shield(self.spawn(work))

    async def _look_up_principals(self, requests: Sequence[TurnRequest]) -> None:
        """A request may be older than what is known of its principal's groups."""
        if self.plan.settings.allowed_groups:
            people = {request.principal for request in requests if not request.is_operators}
            await asyncio.gather(*map(self._groups.look_up, people))

    def _busy_people(self) -> list[Sender]:
        return self._dispatcher.principals

    def _stop_turns_of(self, user_ids: Collection[str]) -> None:
        for turn in self._dispatcher.turns:
            if turn.request.principal.id in user_ids:
                turn.stop()

    async def _record_redelivery(self, ledger: Ledger, arrived: bool) -> None:
        def record(db: Connection) -> None:
            for feature in self._features:
                feature.record_redelivery(db, ledger.id, arrived)
                feature.record_answer(db, self.name, ledger)

        await self._store.database.run(record)

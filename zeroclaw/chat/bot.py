"""One bot: lets messages in, stores them, and hands them to their conversations."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from zeroclaw_channels import Channel, Inbound, Place, Press, Stop
from zeroclaw_config.plan import BotPlan

from ..agent.agent import Agent
from ..store import Store
from ..store.inbox import Item
from ..tasks import Tasks
from .approvals import Approvals
from .commands import COMMANDS, Command, parse
from .conversation import Conversation
from .gate import Gate, Pairing, Recent
from .outbox import Outbox
from .services import Services, Slots

log = logging.getLogger(__name__)


class Bot:
    """The `Listener` of one channel."""

    def __init__(
        self, plan: BotPlan, channel: Channel[Any], agent: Agent, store: Store, slots: Slots
    ) -> None:
        self.name, self.tasks = plan.name, Tasks()
        self._gate, self._inbox = Gate(plan), store.inbox
        outbox = Outbox(channel, store.inbox, self.tasks)
        approvals = Approvals(outbox, agent.redact)
        self.services = Services(store, agent, self._gate, outbox, approvals, self.tasks, slots)
        self.conversations: dict[Place, Conversation] = {}
        self._pairing: Pairing | None = None
        self._in_order, self._alone = asyncio.Lock(), asyncio.Lock()
        self._last_minute, self._last_moments = Recent(60), Recent(3)

    async def recover(self, account: str) -> None:
        """Take up what the last run left: undelivered replies, turns that were cut off, then the rest."""
        await self.refresh_admissions()
        self.update(self._gate.plan, self.services.agent)
        backlog = await self._inbox.take_over(self.name, account)
        for ledger, final in backlog.undelivered:
            delivery = self.services.outbox.deliver(ledger, final, resumed=True)
            self._conversation(ledger.place).occupy(delivery)
        turns = defaultdict(list)
        for item in backlog.items:
            turns[item.turn].append(item)
        fresh = turns.pop(None, [])
        for items in turns.values():
            self._conversation(items[0].message.place).resume(items, backlog.drafts)
        for item in fresh:
            self._route(item)
        if backlog.items or backlog.undelivered:
            log.info(
                "%s: resuming %d messages and %d replies",
                self.name,
                len(backlog.items),
                len(backlog.undelivered),
            )

    def update(self, plan: BotPlan, agent: Agent, bound: set[str] | None = None) -> None:
        """Apply new settings. Whoever has lost admission, or their name's trust, is stopped at once."""
        turns = [c.turn for c in self.conversations.values() if c.turn]
        trusted = [turn for turn in turns if self._gate.knows(turn.question.sender)]
        self._gate.plan, self.services.agent = plan, agent
        if bound is not None:
            self._gate.bound = bound
        self.services.bot_slots.resize(agent.settings.config.channels.max_concurrent_per_channel)
        for turn in turns:
            if not (self._gate.knows if turn in trusted else self._gate.admits)(turn.question.sender):
                turn.stop()
        if not self._gate.admits_nobody:
            self._pairing = None
        elif not self._pairing:
            self._pairing = Pairing()
            prefix = "!" if plan.platform == "slack" else "/"
            log.warning(
                "%s admits nobody yet. To get in, send it: %sbind %s", self.name, prefix, self._pairing.code
            )

    async def refresh_admissions(self) -> None:
        if await self._inbox.admitted(self.name) != self._gate.bound:
            async with self._in_order:  # read again, in case a /bind was under way
                bound = await self._inbox.admitted(self.name)
                self.update(self._gate.plan, self.services.agent, bound)

    async def drain(self, grace_secs: float) -> None:
        """Start no more turns, and give live ones time to finish. The rest resume at the next start."""
        self.services.accepting = False
        finishing = asyncio.ensure_future(self.tasks.join())
        await asyncio.wait([finishing], timeout=grace_secs)
        finishing.cancel()
        cut_off = [c.turn.ledger.id for c in self.conversations.values() if c.turn]
        await self.tasks.aclose()
        if cut_off and not self.services.store.database.failing:
            await asyncio.wait([self.tasks.spawn(self._inbox.forgive(cut_off))], timeout=2)

    def halt(self) -> None:
        """Stop writing now, to the platform and to the store."""
        self.services.accepting = False
        self.tasks.cancel()

    # Listener

    @property
    def commands(self) -> Mapping[str, str]:
        return COMMANDS

    async def receive(self, messages: Sequence[Inbound]) -> None:
        # Shielded, because a message that was stored but not routed would look like a repeat for ever.
        await asyncio.shield(self.tasks.spawn(self._receive(messages)))

    def press(self, press: Press) -> str | None:
        if not self._gate.knows(press.sender):
            return "Only users who are admitted by name can answer this."
        return self.services.approvals.press(press)

    def stop(self, stop: Stop) -> None:
        for place, conversation in self.conversations.items():
            turn = conversation.turn
            meant = (
                turn.involves(stop.message_id) if turn and stop.message_id else place.thread == stop.thread
            )
            if meant and place.chat == stop.chat and self._gate.admits(stop.sender):
                conversation.stop(stop.sender)

    async def cursors(self) -> Mapping[Place, str]:
        return await self._inbox.cursors(self.name)

    # Letting messages in

    async def _receive(self, messages: Sequence[Inbound]) -> None:
        async with self._in_order:
            for message in messages:
                if message.addressed and message.bundled:
                    self._last_moments.allow((message.place, message.sender.id), 100, time.monotonic())
            heard = [message for message in messages if await self._hears(message)]
            for item in await self._inbox.accept(self.name, heard) if heard else ():
                self._route(item)

    async def _hears(self, message: Inbound) -> bool:
        command = parse(message.text)
        if self._gate.plan.settings.mention_only and not await self._is_addressed(message, command):
            return False
        if self._gate.admits(message.sender):
            return True
        if command and command.name == "bind" and self._pairing:
            await self._bind(message, command.argument, self._pairing)
        elif self._last_minute.allow(("refused", message.sender.id), 1, time.monotonic()):
            log.warning(
                '%s: refused a message from %.40r. To admit them, add "%s" to allowed_users under '
                "[channels.%s], or to ZEROCLAW_ALLOWED_USERS if there is no config file.",
                *(self.name, message.sender.name, message.sender.id, self.name),
            )
        return False

    async def _is_addressed(self, message: Inbound, command: Command | None) -> bool:
        if message.addressed or (command and message.place in self.conversations):
            return True
        if message.bundled and self._last_moments.count((message.place, message.sender.id), time.monotonic()):
            return True  # only one part of an album carries the mention
        return message.follows_thread and (
            message.place in self.conversations
            or await self.services.store.conversations.exists(self.name, message.place)
        )

    async def _bind(self, message: Inbound, code: str, pairing: Pairing) -> None:
        now, sender = time.monotonic(), message.sender
        if pairing.locked(now) and not self._last_minute.allow("locked", 5, now):
            return
        if not (items := await self._inbox.accept(self.name, [message])):
            return
        if pairing.guess(code, now):
            self._pairing = None
            await self._inbox.admit(self.name, sender.id)
            self._gate.bound.add(sender.id)
            log.info("%s: admitted %s, who sent the code", self.name, sender.id)
            answer = "You are in. Say something!"
        else:
            answer = (
                "Too many wrong codes. Try again later." if pairing.locked(now) else "That is not the code."
            )
        self.tasks.spawn(self.services.outbox.say(message.place, answer, items))

    def _route(self, item: Item) -> None:
        message, now = item.message, time.monotonic()
        command, limit = parse(message.text), self._gate.plan.settings.messages_per_minute
        stops = command is not None and command.name == "stop" and message.place in self.conversations
        exempt = not limit or stops or self._gate.knows(message.sender)
        if exempt or self._last_minute.allow(("sent", message.sender.id), limit, now):
            self._conversation(message.place).add(item, command)
        elif self._last_minute.allow(("told", message.sender.id), 1, now):
            slow = f"⚠️ This bot takes {limit} messages a minute from you, and drops the rest."
            self.tasks.spawn(self.services.outbox.say(message.place, slow, [item]))
        else:
            self.tasks.spawn(self._inbox.discard([item]))

    def _conversation(self, place: Place) -> Conversation:
        if place not in self.conversations:
            self.conversations[place] = Conversation(
                self.services, place, self._alone, lambda: self.conversations.pop(place, None)
            )
        return self.conversations[place]

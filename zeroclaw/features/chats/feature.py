"""Joins reading and posting to the core."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from sqlalchemy import Connection

from zeroclaw_channels import Inbound
from zeroclaw_channels.inbound import with_inline
from zeroclaw_config import Settings
from zeroclaw_config.ids import BotId

from ...chat.feature import Feature, RunningBot
from ...chat.trace import TurnTrace, TurnWatcher
from ...core.caller import Caller
from ...core.conversation import Snapshot
from ...core.ids import PersonId
from ...core.parts import MessagePart, UserInput
from ...core.retraction import Retraction
from ...core.zones import agent_zone
from ...store import Store
from ...tools.contract import GuardedTool
from ...tools.toolset import ToolsetContext
from .archive import Archive, count_messages_of, delete_messages_of, move_chat, retract_messages
from .overheard import Overheard, OverheardTalk
from .past import Past, has_past
from .reading import Reading
from .recent import most_read, recent_parts
from .sending import Sending


class ChatsFeature(Feature):
    """`chat_list`, `chat_read` and `chat_send`, the context of a mention, and the archive."""

    def __init__(
        self, store: Store, settings: Callable[[], Settings], bots: Mapping[BotId, RunningBot]
    ) -> None:
        self._store = store
        self._settings = settings
        self._bots = bots
        self._archive = Archive(store.database)
        self._overheard: defaultdict[BotId, Overheard] = defaultdict(Overheard)
        self._sending = Sending()

    def tools(self, toolset: ToolsetContext) -> Iterator[GuardedTool]:
        caller = toolset.caller
        bot = self._bots.get(caller.bot)
        if bot is None or bot.chats is None or caller.place is None:
            return
        if has_past(bot):
            zone = caller.zone or agent_zone(self._settings(), toolset.agent)
            room = bot.agent(toolset.agent).plan.runtime.max_tool_result_chars
            yield from Reading(Past(bot, self._store, caller), self._store.citations, zone, room).tools()
        if caller.is_attended:
            yield self._sending.tool(bot, toolset)

    async def question_parts(
        self, conversation: Snapshot, caller: Caller, question: UserInput
    ) -> Sequence[MessagePart]:
        bot = self._bots.get(caller.bot)
        if not (bot and caller.place and caller.in_group and caller.trigger is None):
            return ()
        most = bot.plan.settings.context_messages
        chat = bot.plan.chat(caller.place.chat, caller.place.thread, caller.parent_chat)
        if not (most and chat.mention_only) or any(part.kind == "thread" for part in question.parts):
            return ()
        caller = replace(caller, zone=caller.zone or agent_zone(self._settings(), chat.agent))
        in_memory = OverheardTalk(self._overheard[caller.bot], bot.ignores)
        talk = Past(bot, self._store, caller) if has_past(bot) else in_memory
        return await recent_parts(talk, conversation, question, caller, most)

    def watch_turn(self, trace: TurnTrace) -> TurnWatcher | None:
        return self._sending.watch(trace)

    async def overhear(self, bot: RunningBot, messages: Sequence[Inbound]) -> None:
        plan = bot.plan
        messages = [one for one in messages if not bot.is_secret(with_inline(one, one.forwards).text)]
        if secs := plan.settings.archive_secs:
            now = time.time()
            if fresh := [one for one in messages if (one.first_sent_at or one.sent_at or now) > now - secs]:
                await self._archive.add(plan.name, fresh, now)
        elif plan.settings.context_messages and not has_past(bot):
            for message in messages:
                chat = plan.chat(message.place.chat, message.place.thread, message.parent_chat)
                if chat.mention_only and not (message.edited or message.too_old):
                    self._overheard[plan.name].add(message, most_read(plan.settings.context_messages))

    def forget_overheard(self, bot: BotId, person: PersonId) -> None:
        self._overheard[bot].forget(person.user)

    def retract(self, db: Connection, bot: BotId, retraction: Retraction) -> None:
        retract_messages(db, bot, retraction)
        self._overheard[bot].retract(retraction)

    async def prune(self, now: float) -> None:
        plans = self._settings().bots.values()
        await self._archive.prune({plan.name: now - plan.settings.archive_secs for plan in plans})

    def count_personal_data(self, db: Connection, person: PersonId) -> Mapping[str, int]:
        return {"archived messages": count_messages_of(db, person)}

    def forget(self, db: Connection, person: PersonId) -> None:
        delete_messages_of(db, person)

    def move_group(self, db: Connection, bot: BotId, old_chat: str, new_chat: str) -> None:
        move_chat(db, bot, old_chat, new_chat)

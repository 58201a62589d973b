"""Memory's section of the prompt, and its tools.

A *scope* is one person's private chats, or one group. It comes from the caller and never from the model.
"""

import asyncio
import math
from collections.abc import Callable, Mapping
from functools import partial

from sqlalchemy import Connection

from zeroclaw_config import Settings
from zeroclaw_config.ids import BotId
from zeroclaw_config.schema.memory import MemoryConfig

from ...chat.commands.spec import CommandSpec
from ...chat.feature import Feature, RunningBots
from ...core.caller import Caller
from ...core.conversation import Snapshot
from ...core.framing import frame
from ...core.ids import PersonId, Scope
from ...core.parts import MessagePart, UserInput
from ...core.redact import Redactor
from ...core.zones import agent_zone, tzinfo_of
from ...store import Store
from ...tools.contract import (
    Arguments,
    CallRisk,
    GuardedTool,
    ToolContext,
    ToolError,
    integer,
    schema,
    string,
)
from ...tools.toolset import ToolsetContext
from . import excerpts, facts
from .command import memory_command
from .fact_records import (
    MAX_FACTS,
    MAX_KEY_CHARS,
    Facts,
    count_facts_of,
    delete_facts_of,
    join_facts,
    move_facts,
    part_facts,
)
from .search import HistorySearch, keep_indexed
from .search_index import Reach

HISTORY_SEARCH = "history_search"
DEFAULT_EXCERPTS = 10
MAX_EXCERPTS = 30
MAX_QUERY_CHARS = 2000
MAX_UNCHECKED_KEY_CHARS = 32
"""A longer key could hold an instruction of its own."""

_KEY = string("A short name, such as 'allergies'.", maxLength=MAX_KEY_CHARS)
_QUERY = string("Words to look for.", maxLength=MAX_QUERY_CHARS)
_STORE_HELP = (
    "Save a lasting fact or preference for later conversations with this person or group. "
    "It replaces this person's fact of the same key."
)
_STORE = schema({"key": _KEY, "content": string("A sentence or two.", maxLength=facts.MAX_CONTENT_CHARS)})
_RECALL_HELP = "Look up the facts that were saved for this person or group."
_SEARCH_HELP = "Search what was said in earlier conversations with this person or group, or since summarised."
_SEARCH = schema(
    {"query": _QUERY}, {"limit": integer(f"About how many excerpts. Default {DEFAULT_EXCERPTS}.", 1)}
)


class MemoryFeature(Feature):
    """Remembered facts and the search of past chats, with the `/memory` command."""

    commands = (
        CommandSpec(
            "memory",
            "Show or delete what is remembered",
            memory_command,
            takes_argument=True,
            is_for_members=True,
        ),
    )

    def __init__(self, store: Store, settings: Callable[[], Settings], redact: Redactor) -> None:
        self._store = store
        self._settings = settings
        self._redact = redact
        self._facts = Facts(store.database)
        self._search: HistorySearch | None = None

    @property
    def _config(self) -> MemoryConfig:
        return self._settings().config.memory

    async def prompt_section(self, conversation: Snapshot, caller: Caller) -> str:
        if not self._applies(conversation, caller):
            return ""
        if caller.is_public_thread and caller.place:  # an older release kept a thread's facts apart
            await self._facts.move(Scope.of_group(caller.bot.platform, caller.place.chat), caller.scope)
        return facts.prompt_section(await self._facts.of(caller.scope), _as_of(conversation, caller))

    async def question_parts(
        self, conversation: Snapshot, caller: Caller, question: UserInput
    ) -> list[MessagePart]:
        if not (self._applies(conversation, caller) and conversation.entries and caller.is_person):
            return []
        kept = await self._facts.of(caller.scope)
        return facts.unseen_parts(kept, _as_of(conversation, caller), conversation.entries)

    def _applies(self, conversation: Snapshot, caller: Caller) -> bool:
        return self._config.enabled and conversation.scope == caller.scope

    async def run(self, bots: RunningBots) -> None:
        await keep_indexed(self._store.database, lambda: self._config, self._redact)

    def count_personal_data(self, db: Connection, person: PersonId) -> Mapping[str, int]:
        return {"remembered facts": count_facts_of(db, person)}

    def forget(self, db: Connection, person: PersonId) -> None:
        delete_facts_of(db, person)

    def link(self, db: Connection, account: PersonId, holder: PersonId) -> None:
        join_facts(db, Scope.of_person(account), Scope.of_person(holder))

    def unlink(self, db: Connection, account: PersonId, holder: PersonId) -> None:
        part_facts(db, account, Scope.of_person(holder))

    def move_group(self, db: Connection, bot: BotId, old_chat: str, new_chat: str) -> None:
        move_facts(db, Scope.of_group(bot.platform, old_chat), Scope.of_group(bot.platform, new_chat))

    def tools(self, toolset: ToolsetContext) -> list[GuardedTool]:
        if not self._config.enabled or toolset.caller.place is None:
            return []
        own = partial(GuardedTool, routine=True, brings_outside_text=False)
        judge = partial(_judge_change, toolset)
        tools = [
            own(
                "memory_store",
                _STORE_HELP,
                _STORE,
                self._save,
                judge=judge,
                notice=facts.saved_notice,
                question="Remember this?",
            ),
            own("memory_recall", _RECALL_HELP, schema({}, {"query": _QUERY}), self._recall, read_only=True),
            own(
                "memory_forget",
                "Delete a saved fact.",
                schema({"key": _KEY}),
                self._delete,
                judge=judge,
                notice=facts.deleted_notice,
                question="Forget this?",
            ),
        ]
        if self._config.auto_save:
            search = GuardedTool(
                HISTORY_SEARCH,
                _SEARCH_HELP,
                _SEARCH,
                partial(self._search_history, toolset.agent),
                read_only=True,
                routine=True,
            )
            tools.append(search)
        return tools

    async def _save(self, arguments: Arguments, context: ToolContext) -> str:
        key = facts.normal_key(self._redact(arguments["key"]))
        content = self._redact(arguments["content"].strip())
        saved_as = await self._facts.put(await self._scope_of(context), key, content, context.caller.id)
        if saved_as is None:
            raise ToolError(
                f"{MAX_FACTS} facts are kept here, which is the limit. Merge or forget some first."
            )
        if saved_as != key:
            return (
                f"Saved as {saved_as!r}, with this user's id. Somebody else saved {key!r}, and theirs stays."
            )
        return f"Saved as {key!r}."

    async def _recall(self, arguments: Arguments, context: ToolContext) -> str:
        kept = await self._facts.of(await self._scope_of(context))
        if not kept:
            return "No facts are saved here."
        ranked = await asyncio.to_thread(facts.by_relevance, kept, arguments.get("query", ""))
        lines = facts.fitting(ranked, facts.RECALL_CHARS)
        return f"{len(lines)} of {len(kept)} facts, the best match first:\n{facts.framed(lines)}"

    async def _delete(self, arguments: Arguments, context: ToolContext) -> str:
        key = facts.normal_key(arguments["key"])
        if not await self._facts.forget(await self._scope_of(context), key):
            raise ToolError(f"No fact has the key {key!r}. memory_recall lists them.")
        return f"Forgot {key!r}."

    async def _search_history(self, agent: str, arguments: Arguments, context: ToolContext) -> str:
        caller = context.caller
        reach = Reach(await self._scope_of(context), context.conversation if caller.is_person else None)
        limit = min(arguments.get("limit", DEFAULT_EXCERPTS), MAX_EXCERPTS)
        if self._search is None or self._search.config != self._config:
            self._search = await asyncio.to_thread(
                HistorySearch, self._store.database, self._config, self._redact
            )
        found = await self._search.search(reach, arguments["query"], limit)
        if not found.passages:
            return " ".join(["Nothing was found. Try other words.", *found.gaps])
        assert context.conversation is not None
        cited = {citation for passage in found.passages for citation in passage.citations}
        await self._store.citations.add(context.conversation, context.turn, HISTORY_SEARCH, cited)
        zone = tzinfo_of(caller.zone or agent_zone(self._settings(), agent))
        return "\n".join([frame("search-results", excerpts.render(found.passages, zone)), *found.gaps])

    async def _scope_of(self, context: ToolContext) -> Scope:
        """A job can run with one person's trust and answer in another's chat. It gets neither's memory."""
        scope = context.caller.scope
        if (
            context.conversation is None
            or await self._store.conversations.scope_of(context.conversation) != scope
        ):
            raise ToolError(
                "Memory is not available here, because this chat is not one person's or one group's."
            )
        return scope


def _as_of(conversation: Snapshot, caller: Caller) -> float:
    """The prompt's facts are those from before the oldest message in view, so that it stays the same."""
    return (conversation.entries[0].at or 0) if conversation.entries and caller.is_person else math.inf


def _judge_change(toolset: ToolsetContext, arguments: Arguments) -> CallRisk:
    """Outside text could otherwise leave an instruction for every later conversation."""
    if not facts.normal_key(arguments["key"]) or not arguments.get("content", "-").strip():
        raise ToolError("The key or the content is blank.")
    if content := arguments.get("content"):
        key = arguments["key"]
        asks = toolset.seen.may_be_planted(
            f"{key} {content}" if len(key) > MAX_UNCHECKED_KEY_CHARS else content
        )
    else:
        asks = toolset.seen.has_read_outside_text
    return CallRisk(ask=asks, once=asks)

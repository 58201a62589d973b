"""The tool `knowledge_search`, and the loop that keeps each agent's index current.

The rest of this folder is imported once there are documents, or an index that is left of some.
"""

import asyncio
import logging
from collections.abc import Callable, Collection
from functools import partial
from typing import TYPE_CHECKING

from sqlalchemy import Connection, select

from zeroclaw_config import Settings
from zeroclaw_config.plan import AgentPlan

from ...chat.feature import Feature, RunningBots
from ...core.framing import frame
from ...core.logs import logging_failure
from ...core.redact import Redactor
from ...store import Database
from ...store.schema.knowledge import knowledge_files
from ...tools.contract import Arguments, GuardedTool, ToolContext, ToolError, integer, schema, string
from ...tools.policy.folders import SHARED
from ...tools.toolset import ToolsetContext

if TYPE_CHECKING:
    from .library import Found, Library

log = logging.getLogger(__name__)

DEFAULT_PASSAGES = 6
MAX_PASSAGES = 20
MAX_QUERY_CHARS = 2000
REFRESH_SECS = 1.0
"""How often each library is asked whether a sweep is due."""
IDLE_SECS = 30.0
"""How often a daemon without documents looks for a `shared/`. A search does not wait for that."""

_HELP = (
    "Search the organisation's documents. It gives the best passages, each with its file, and its heading, "
    "page or link, which your answer should cite."
)
_PARAMETERS = schema(
    {"query": string("A question or some words, in the documents' language.", maxLength=MAX_QUERY_CHARS)},
    {"limit": integer(f"How many passages. Default {DEFAULT_PASSAGES}.", 1)},
)


class KnowledgeFeature(Feature):
    """Ranked search over each agent's `shared/` and knowledge bundles."""

    def __init__(self, database: Database, settings: Callable[[], Settings], redact: Redactor) -> None:
        self._database = database
        self._settings = settings
        self._redact = redact
        self._libraries: dict[str, Library] = {}
        self._opening = asyncio.Lock()

    def tools(self, toolset: ToolsetContext) -> list[GuardedTool]:
        agent = self._settings().agents.get(toolset.agent)
        if not (agent and has_sources(agent)):
            return []
        search = partial(self._search, toolset.agent)
        return [GuardedTool("knowledge_search", _HELP, _PARAMETERS, search, read_only=True, routine=True)]

    async def run(self, bots: RunningBots) -> None:
        before: list[str] | None = None
        try:
            while True:
                in_use = [name for name, agent in self._settings().agents.items() if has_sources(agent)]
                with logging_failure(log, "Indexing documents"):
                    if in_use != before or self._libraries.keys() - in_use:
                        await self._drop_all_but(in_use, bots.is_shared)
                        before = in_use
                    for name in in_use:
                        (await self._library(name)).refresh()
                await asyncio.sleep(REFRESH_SECS if in_use else IDLE_SECS)
        finally:
            for library in self._libraries.values():
                library.close()

    async def _drop_all_but(self, in_use: Collection[str], is_shared: bool) -> None:
        """In a shared database, an agent that this daemon lacks may be another daemon's."""
        for name in self._libraries.keys() - in_use:
            self._libraries.pop(name).close()
        for name in await self._database.read(_indexed_agents):
            if name not in in_use and (name in self._settings().agents or not is_shared):
                from .index import Index
                from .indexer import remove

                index = Index(self._database, name)
                await remove(index, list(await index.records()))

    async def _library(self, name: str) -> "Library":
        async with self._opening:
            settings = self._settings()
            if name not in settings.agents:
                raise ToolError("This agent is no longer configured.")
            library = self._libraries.get(name)
            if library is None or library.settings is not settings:
                if library:
                    library.close()
                agent = settings.agents[name]
                library = await asyncio.to_thread(self._open_library, settings, agent)
                self._libraries[name] = library
            return library

    def _open_library(self, settings: Settings, agent: AgentPlan) -> "Library":
        from .library import Library

        return Library(self._database, settings, agent, self._redact)

    async def _search(self, agent: str, arguments: Arguments, _: ToolContext) -> str:
        limit = min(int(arguments.get("limit", DEFAULT_PASSAGES)), MAX_PASSAGES)
        return render(await (await self._library(agent)).search(arguments["query"], limit))


def has_sources(agent: AgentPlan) -> bool:
    return bool(agent.knowledge_sources) or (agent.workspace / SHARED).is_dir()


def _indexed_agents(db: Connection) -> list[str]:
    return list(db.scalars(select(knowledge_files.c.agent).distinct()))


def render(found: "Found") -> str:
    blocks = []
    for name, hit in found.hits:
        source = " | ".join(filter(None, (name, hit.passage.place, hit.link)))
        blocks.append(f"[{source}]\n{hit.passage.text}")
    result = frame("search-results", "\n\n".join(blocks)) if blocks else "Nothing was found. Try other words."
    return "\n".join([*found.gaps, result])

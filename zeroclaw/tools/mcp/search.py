"""`tool_search`, with which the model finds the tools that were left out of its request."""

import asyncio
import math
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

from zeroclaw_channels.helpers import shorten

from ...core.framing import frame
from ..contract import Arguments, GuardedTool, ToolContext, integer, schema, string, valid_name

SEARCH_TOOL = "tool_search"
DEFAULT_RESULTS = 5
MAX_RESULTS = 20
MAX_QUERY_CHARS = 2000
MAX_LINE_CHARS = 200
MAX_INSTRUCTION_CHARS = 4000
MAX_LISTED_CHARS = 3000
"""Of the names that are shown when nothing matches."""
MAX_STEMMED = 4096
"""Names and descriptions whose words are remembered."""
NAME_WEIGHT = 3
_SELECT = "select:"
_CAMEL_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")
_UNSPACED = "\u3040-\u9fff"  # Chinese and Japanese, where each character counts as a word
_WORD = rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+"  # compiling it takes 3 ms, which only a search should pay
_FILLERS = {"a", "an", "the", "my", "of", "to", "in", "for", "and", "or", "with", "tool", "tools"}
_ENDING = re.compile(r"(?<=...)(?:ies|ied|ing|es|ed|e|(?<!s)s|y)$")


@dataclass(frozen=True)
class Offer:
    """What one caller may use of one server."""

    server: str
    tools: Sequence[GuardedTool]
    instructions: str = ""

    @property
    def framed_instructions(self) -> str:
        text = shorten(self.instructions, MAX_INSTRUCTION_CHARS)
        return frame("mcp-server", text, name=self.server, about="how to use this service's tools")


def search_tool(offers: Sequence[Offer]) -> GuardedTool:
    """Its description names only the servers, so that it is the same for everybody, and stays cached."""
    return GuardedTool(
        SEARCH_TOOL,
        f"Find the tools of these services: {', '.join(offer.server for offer in offers)}. "
        "They can be called once they are found. Search before you say that something cannot be done.",
        schema(
            {
                "query": string(
                    f"Words for what the tool does, or `{_SELECT}NAME,NAME` to pick tools by name.",
                    maxLength=MAX_QUERY_CHARS,
                )
            },
            {"max_results": integer(f"Default {DEFAULT_RESULTS}.", 1)},
        ),
        partial(_search, offers),
        read_only=True,
        routine=True,
    )


async def _search(offers: Sequence[Offer], arguments: Arguments, context: ToolContext) -> str:
    tools = [tool for offer in offers for tool in offer.tools]
    query = arguments["query"].strip()
    if query.lower().startswith(_SELECT):
        found = selected(tools, query[len(_SELECT) :])[:MAX_RESULTS]
    else:
        limit = min(arguments.get("max_results", DEFAULT_RESULTS), MAX_RESULTS)
        found = (await asyncio.to_thread(ranked, tools, query))[:limit]
    if not found:
        share = MAX_LISTED_CHARS // len(offers)
        names = (shorten(", ".join(tool.name for tool in offer.tools), share) for offer in offers)
        return "\n".join(["No tool matches. Try other words, or pick from these:", *names])
    context.offer_tools([tool.name for tool in found])
    lines = [shorten(f"{tool.name}: {' '.join(tool.description.split())}", MAX_LINE_CHARS) for tool in found]
    servers = {tool.server for tool in found}
    notes = [offer.framed_instructions for offer in offers if offer.instructions and offer.server in servers]
    return "\n".join(["These tools can be called now:", *lines, *notes])


def selected(tools: Sequence[GuardedTool], names: str) -> list[GuardedTool]:
    """A name may be written with its server's or without."""
    wanted = names.replace(",", " ").split()
    prefixes = {"", *(f"{tool.server}__" for tool in tools)}
    spellings = {valid_name(prefix + name) for prefix in prefixes for name in wanted}
    return [tool for tool in tools if tool.name in spellings]


def ranked(tools: Sequence[GuardedTool], query: str) -> list[GuardedTool]:
    """Those that have a word of the query, best first. A rare word counts more, and so does one in a name."""
    names = [_tool_stems(tool.name) for tool in tools]
    texts = [_tool_stems(" ".join([tool.description, *tool.parameters["properties"]])) for tool in tools]
    scores = [0.0] * len(tools)
    for stem in _stems(query):
        weights = [
            NAME_WEIGHT * (stem in name) + (stem in text) for name, text in zip(names, texts, strict=True)
        ]
        rarity = math.log(1 + len(tools) / (1 + sum(map(bool, weights))))
        scores = [score + weight * rarity for score, weight in zip(scores, weights, strict=True)]
    order = sorted(range(len(tools)), key=lambda n: (-scores[n], len(names[n])))
    return [tools[n] for n in order if scores[n]]


@lru_cache(MAX_STEMMED)
def _tool_stems(text: str) -> frozenset[str]:
    """They are kept, so this is not for a person's words."""
    return frozenset(map(sys.intern, _stems(text)))


def _stems(text: str) -> set[str]:
    words = re.findall(_WORD, _CAMEL_HUMP.sub(" ", text).casefold())
    return {_ENDING.sub("", word) for word in words if word not in _FILLERS}

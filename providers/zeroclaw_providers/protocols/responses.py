"""OpenAI's Responses API, with nothing stored at the server."""

import time
from collections.abc import Collection, Iterator
from itertools import groupby
from typing import ClassVar

from ..caching import cache_key
from ..decoder import Decoder, Json
from ..messages import (
    AssistantMessage,
    Image,
    Message,
    Request,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
    ToolSpec,
)
from ..remote import FOUND_IN_PLACE, SIGNATURES, Attempt, function_tool, present
from .openai_base import REFUSALS, OpenAIProvider, data_url, effort
from .responses_decoder import ResponsesDecoder

CONTAINER_SECS = 18 * 60
"""OpenAI deletes a code container after 20 idle minutes, and then refuses a request that names it."""


class ResponsesProvider(OpenAIProvider):
    """A provider that speaks OpenAI's Responses API."""

    known_server_tools: ClassVar = {
        "web_search": {"type": "web_search"},
        "code_execution": {"type": "code_interpreter", "container": {"type": "auto"}},
    }
    optional: ClassVar = {
        "summaries": r"reasoning[. ]summar",  # only for verified organisations
        "include": r"""['"`]include\b|\binclude\W+(is not|extra)|encrypted[_ ]content.*not supported""",
        FOUND_IN_PLACE: r"additional_tools|input\W+\d+\W+tools",
        SIGNATURES: r"encrypted[_ ]content",  # it was made under another account
        **REFUSALS,
    }

    def path(self, model: str, stream: bool) -> str:
        return "/responses"

    def decoder(self, request: Request, attempt: Attempt) -> Decoder:
        return ResponsesDecoder(request, self.config.max_tokens)

    def shows_tools_in_place(self, request: Request) -> bool:
        return self.is_recent_gpt(request)

    def encode(self, request: Request, stream: bool, refused: Collection[str]) -> Json:
        tools = [_tool(tool) for tool in request.tools if not tool.deferred]
        system = self.marked_system(request, refused, "input_text")  # `instructions` takes no breakpoint
        opening = [{"type": "message", "role": "developer", "content": system}] if system else []
        depth = effort(request, refused)
        summary = None if request.thinking == "off" or "summaries" in refused else "auto"
        return {
            "model": self.model(request) or None,
            "instructions": None if system else request.system or None,
            "input": [*opening, *_input(request, reasoning=SIGNATURES not in refused)],
            "tools": tools + self.server_tools or None,
            "stream": stream,
            "store": False,
            "include": ["reasoning.encrypted_content"],
            "prompt_cache_key": cache_key(request),
            "prompt_cache_options": self.cache_options(request),
            "temperature": self.config.temperature,
            "max_output_tokens": self.config.max_tokens,
            "reasoning": depth and present(effort=depth, summary=summary),
        }


def _tool(tool: ToolSpec) -> Json:
    """Strict, the default, takes only schemas in which every property is required."""
    return {"type": "function", **function_tool(tool)["function"], "strict": False}


def _input(request: Request, reasoning: bool) -> Iterator[Json]:
    """The tools that a round has found follow its last result."""
    tools = {tool.name: tool for tool in request.tools}
    for _, run in groupby(request.messages, type):
        found = []
        for message in run:
            yield from _items(message, reasoning)
            if isinstance(message, ToolResult):
                found += [_tool(tools[name]) for name in message.found_tools]
        if found:
            yield {"type": "additional_tools", "role": "developer", "tools": found}


def _items(message: Message, reasoning: bool) -> Iterator[Json]:
    if isinstance(message, ToolResult):
        yield {"type": "function_call_output", "call_id": message.call_id, "output": message.text}
    elif isinstance(message, AssistantMessage):
        yield from _output(message, reasoning and not _container_expired(message))
    else:
        yield {"type": "message", "role": "user", "content": [_part(part) for part in message.content]}


def _container_expired(message: AssistantMessage) -> bool:
    if not any("container_id" in (block.replay or {}) for block in message.content):
        return False
    ran_at = (message.replay or {}).get("ran_code_at")
    return not isinstance(ran_at, int | float) or time.time() - ran_at > CONTAINER_SECS


def _part(part: Text | Image) -> Json:
    if isinstance(part, Text):
        return {"type": "input_text", "text": part.text}
    return {"type": "input_image", "image_url": data_url(part), "detail": "auto"}


def _output(message: AssistantMessage, reasoning: bool) -> list[Json]:
    """An item's id and the reasoning that led to it are refused without each other."""
    items: list[Json] = []
    reasoned = False
    for block in message.content:
        replay = {key: value for key, value in (block.replay or {}).items() if reasoned or key != "id"}
        if isinstance(block, Thinking):
            if block.replay and reasoning:
                items.append(block.replay)
                reasoned = True
        elif isinstance(block, Text):
            content = [{"type": "output_text", "text": block.text, "annotations": []}]
            items.append({"type": "message", "role": "assistant", "content": content, **replay})
        elif isinstance(block, ToolCall):
            call = {"call_id": block.id, "name": block.name, "arguments": block.arguments}
            items.append({"type": "function_call", **call, **replay})
        elif block.replay and reasoned:
            items.append(block.replay)
    while items and items[-1]["type"] == "reasoning":
        items.pop()
    return items

"""Chat Completions, as OpenAI defined it and as its many imitators bend it."""

import math
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any, ClassVar

from ..caching import cache_control, cache_key, is_cached, messages_ttl, system_parts
from ..decoder import Decoder, Json, text, thought, usage
from ..diagnosis import stream_error
from ..errors import FailureKind, ProviderError
from ..events import Final, StreamEvent
from ..messages import AssistantMessage, Request, Text, Thinking, ToolResult, Usage, UserMessage
from ..remote import DEFAULT_LIMIT, MANY_TOOLS, Attempt, function_tool
from .chat_calls import Calls
from .openai_base import REFUSALS, OpenAIProvider, data_url, effort

_REASONING_FIELDS = ("reasoning_content", "reasoning")
_CACHED_FIELDS = ("prompt_cache_hit_tokens", "cached_tokens", "num_cached_tokens")
_CUT = ("length", "max_tokens", "model_length", "model_context_window_exceeded")
_FAILED: dict[str, tuple[FailureKind, str]] = {
    "content_filter": ("refused", "the vendor's content filter stopped the reply"),
    "sensitive": ("refused", "the vendor's content filter stopped the reply"),  # GLM
    "error": ("retry", "the server failed in the middle of the reply"),  # OpenRouter
    "network_error": ("retry", "the server failed in the middle of the reply"),  # GLM
    "abort": ("retry", "the server gave up in the middle of the reply"),  # vLLM
    "insufficient_system_resource": ("retry", "the server is overloaded"),  # DeepSeek
}


class ChatDecoder(Decoder):
    """Reads a response of Chat Completions."""

    sentinel = b"[DONE]"

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._calls = Calls(self.tools, self.call_ids)
        self._reason = ""
        self._field = ""
        self._details: list[Json] = []

    def decode(self, event: Json) -> Iterator[StreamEvent]:
        if event.get("object") == "error":  # vLLM
            raise stream_error(event)
        choice = (event.get("choices") or [{}])[0]
        for said in self._delta(choice.get("delta") or {}):
            self.may_end = False  # some servers finish each call, and then go on
            yield said
        if counts := event.get("usage") or choice.get("usage"):
            yield _usage(counts)
        if reason := choice.get("finish_reason"):
            if choice.get("error"):
                raise stream_error(choice["error"])
            if reason in _FAILED:
                raise ProviderError(*_FAILED[reason])
            # Usage may follow, and then the sentinel, which some proxies never send.
            self._reason = reason
            self.may_end = True

    def decode_whole(self, response: Json) -> Iterator[StreamEvent]:
        choice = response["choices"][0]
        message = {} if choice.get("finish_reason") in _FAILED else choice["message"]
        calls = [call | {"index": n} for n, call in enumerate(message.get("tool_calls") or ())]
        delta = message | {"tool_calls": calls}
        yield from self.decode(response | {"choices": [choice | {"delta": delta}]})
        self.may_end = True

    def conclude(self) -> Iterator[StreamEvent]:
        yield from self._calls.finish()
        replay = {"reasoning_field": self._field, "reasoning_details": self._details}
        yield Final(
            "length" if self._reason in _CUT else "stop", {k: v for k, v in replay.items() if v} or None
        )

    def _delta(self, delta: Json) -> Iterator[StreamEvent]:
        for name in _REASONING_FIELDS:
            if delta.get(name):
                self._field = name
                yield thought(delta[name])
                break  # some servers send the same text under both
        for detail in delta.get("reasoning_details") or ():
            said = detail.get("text") or detail.get("summary")
            if not self._field and said and isinstance(said, str):  # else it only repeats that field
                yield thought(said)
            self._keep(detail)
        content = delta.get("content") or delta.get("refusal")
        if isinstance(content, list):
            yield from _parts(content)
        elif content:
            yield text(content)
        for fragment in delta.get("tool_calls") or _legacy_calls(delta):
            if event := self._calls.add(fragment):
                yield event

    def _keep(self, detail: Json) -> None:
        """OpenRouter streams each detail in pieces, and wants it back whole."""
        last = self._details[-1] if self._details else {}
        key = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(detail.get("type", ""))
        if key and all(last.get(label) == detail.get(label) for label in ("type", "index")):
            joined = (last.get(key) or "") + (detail.get(key) or "")
            last |= {name: value for name, value in detail.items() if value} | {key: joined}
        else:
            self._details.append(detail)


def _legacy_calls(delta: Json) -> list[Json]:
    return [{"function": call}] if (call := delta.get("function_call")) else []


def _parts(parts: list[Json]) -> Iterator[StreamEvent]:
    """Mistral's `content`."""
    for part in parts:
        if part.get("type") == "thinking":
            inner = part["thinking"]
            yield thought(inner if isinstance(inner, str) else "".join(p.get("text", "") for p in inner))
        elif part.get("text"):
            yield text(part["text"])


def _usage(counts: Json) -> Usage:
    details = counts.get("prompt_tokens_details") or {}
    read = details.get("cached_tokens") or next(filter(None, map(counts.get, _CACHED_FIELDS)), 0)
    prompt = int(counts.get("prompt_tokens") or 0)
    output = int(counts.get("completion_tokens") or 0)
    if prompt:  # xAI and Gemini bill reasoning as output, but count it only in the total
        output = max(output, int(counts.get("total_tokens") or 0) - prompt)
    tokens = usage(prompt, output, read, details.get("cache_write_tokens"))
    return replace(tokens, stated_usd=_stated_cost(counts))


def _stated_cost(counts: Json) -> float | None:
    """OpenRouter's. With the operator's own key for the vendor behind it, `cost` is only its fee."""
    costs = [counts.get("cost")]
    if counts.get("is_byok"):
        costs.append((counts.get("cost_details") or {}).get("upstream_inference_cost") or 0)
    amounts = [cost for cost in costs if isinstance(cost, int | float) and 0 <= cost < math.inf]
    return sum(amounts) if amounts == costs else None


class ChatProvider(OpenAIProvider):
    """A provider that speaks Chat Completions."""

    known_server_tools: ClassVar = {"web_search": {"web_search_options": {}}}
    optional: ClassVar = {
        "stream_options": r"stream_options|include_usage",
        "max_tokens": r"max_tokens.*max_completion_tokens",
        "past reasoning": r"reasoning(_content|_details)?\W.*(unsupported|not permitted|not allowed)",
        "cache_control": r"cache_control",
        MANY_TOOLS: r"(tools|functions).*\b128\b|\b128\b.*(tools|functions)",
        DEFAULT_LIMIT: r"max_(completion_)?tokens|request too large",
        **REFUSALS,
    }

    def path(self, model: str, stream: bool) -> str:
        return "/chat/completions"

    def decoder(self, request: Request, attempt: Attempt) -> Decoder:
        return ChatDecoder(request)

    def encode(self, request: Request, stream: bool, refused: Collection[str]) -> Json:
        config = self.config
        search = self.known_server_tools["web_search"]
        hosted = [tool for tool in self.server_tools if tool is not search]
        # Hosted servers read this switch at the top, llama.cpp and vLLM among the template's arguments.
        switch = {} if config.think is None else {"enable_thinking": config.think}
        limit = "max_completion_tokens" if "max_tokens" in refused else self.vendor.max_tokens_field
        default_limit = None if DEFAULT_LIMIT in refused else self.vendor.max_tokens
        is_marked = self._needs_cache_control(request, refused)
        return {
            "model": self.model(request) or None,
            "messages": list(self._messages(request, refused)),
            "tools": [*map(function_tool, request.tools), *hosted] or None,
            "stream": stream,
            "stream_options": {"include_usage": True} if stream and self.vendor.usage_option else None,
            "temperature": config.temperature,
            limit: config.max_tokens or default_limit,
            **(cache_control(messages_ttl(request, config.cache_ttl)) if is_marked else {}),
            "prompt_cache_key": cache_key(request) if self.vendor.cache_key else None,
            "prompt_cache_options": self.cache_options(request),
            "reasoning_effort": effort(request, refused),
            "chat_template_kwargs": switch | config.chat_template_kwargs or None,
            **switch,
            **(search if search in self.server_tools else {}),
        }

    def _needs_cache_control(self, request: Request, refused: Collection[str]) -> bool:
        is_wanted = is_cached(request, self.config.cache_ttl) and "cache_control" not in refused
        return is_wanted and self.model(request).startswith(self.vendor.cached_on_request)

    def _system(self, request: Request, refused: Collection[str]) -> str | list[Json]:
        if self._needs_cache_control(request, refused):
            mark = cache_control(self.config.cache_ttl)
            return [{"type": "text", "text": part, **mark} for part in system_parts(request)]
        return self.marked_system(request, refused, "text") or request.system

    def _messages(self, request: Request, refused: Collection[str]) -> Iterator[Json]:
        if request.system:
            yield {"role": "system", "content": self._system(request, refused)}
        for message in request.messages:
            if isinstance(message, ToolResult):
                name = {"name": message.name} if self.vendor.named_results else {}
                yield {"role": "tool", "tool_call_id": message.call_id, "content": message.text, **name}
            elif isinstance(message, AssistantMessage):
                yield _assistant(message) | ({} if "past reasoning" in refused else self._reasoning(message))
            else:
                yield {"role": "user", "content": _user_content(message)}

    def _reasoning(self, message: AssistantMessage) -> Json:
        wanted = self.config.replay_assistant_reasoning
        if wanted is False or (wanted is None and self.vendor.reasoning == "never"):
            return {}
        fields = dict(message.replay or {})
        demanded = wanted or self.vendor.reasoning == "always"
        if name := fields.pop("reasoning_field", "reasoning_content" if demanded else None):
            fields[name] = "".join(block.text for block in message.content if isinstance(block, Thinking))
        return fields


def _assistant(message: AssistantMessage) -> Json:
    calls = [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
        | (call.replay or {})
        for call in message.calls
    ]
    return {"role": "assistant", "content": message.text} | ({"tool_calls": calls} if calls else {})


def _user_content(message: UserMessage) -> Any:
    texts = [part.text for part in message.content if isinstance(part, Text)]
    if len(texts) == len(message.content):  # some servers take nothing but a string
        return "\n\n".join(texts)
    return [
        {"type": "text", "text": part.text}
        if isinstance(part, Text)
        else {"type": "image_url", "image_url": {"url": data_url(part)}}
        for part in message.content
    ]

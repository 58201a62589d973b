"""Each protocol against the real servers that speak it. The model is tiny: this tests the wire."""

from contextlib import aclosing
from dataclasses import replace

import pytest

from tests.sims.model_client import WEATHER, reply, user
from zeroclaw_config import ProviderConfig
from zeroclaw_providers import (
    AssistantMessage,
    MessageStream,
    Request,
    TextDelta,
    ToolCall,
    ToolResult,
    create_provider,
)

pytestmark = [pytest.mark.real, pytest.mark.timeout(300)]

ROUTES = {
    "ollama-native": ("ollama_url", "ollama", "", {"context_window": 4096}),
    "ollama-chat": ("ollama_url", "custom", "/v1", {}),
    "ollama-responses": ("ollama_url", "custom", "/v1", {"wire_api": "responses"}),
    "ollama-anthropic": ("ollama_url", "anthropic", "", {}),
    "llama-chat": ("llama_url", "llamacpp", "/v1", {}),
    "llama-responses": ("llama_url", "llamacpp", "/v1", {"wire_api": "responses"}),
    "llama-anthropic": ("llama_url", "anthropic", "", {}),
}
both_paths = pytest.mark.parametrize("streaming", [True, False])


@pytest.fixture(params=ROUTES)
def connect(request):
    server, family, path, table = ROUTES[request.param]
    table = {"uri": request.getfixturevalue(server) + path, "model": "smol", "max_tokens": 40, **table}
    table["temperature"] = 0  # Ollama's OpenAI routes ignore the model's own
    return lambda **more: aclosing(create_provider(family, ProviderConfig(**table | more)))


def weather_question():
    """The model was not trained to call tools, but it follows examples."""
    history = []
    for city in ("Rome", "Oslo", "Lima"):
        call = ToolCall(f"call_{city}", "get_weather", f'{{"city": "{city}"}}')
        question = user(f"What is the weather in the city {city}?")
        history += [question, AssistantMessage((call,)), ToolResult(call.id, call.name, "Sunny")]
    return Request((*history, user("What is the weather in the city Paris?")), tools=(WEATHER,))


async def test_text_streams(connect):
    request = Request((user("What is the capital of France?"),))
    async with connect() as provider, MessageStream(provider, request) as stream:
        deltas = [event.delta async for event in stream if event.type == "text_delta"]
        unmerged = [event async for event in provider.stream(request)]
        assert any("smol" in name for name in await provider.list_models())
    message = await stream.result()
    assert message.failure is None
    assert "Paris" in message.text
    assert "".join(deltas) == message.text
    assert sum(isinstance(event, TextDelta) for event in unmerged) > 1
    assert 0 < message.usage.output < message.usage.total


async def test_one_request_may_follow_another_at_once(connect):
    async with connect(max_tokens=2) as provider:
        messages = [await reply(provider, Request((user("Hello"),))) for _ in range(6)]
    assert [message.failure for message in messages] == [None] * 6


@both_paths
async def test_a_tool_call_and_its_result(connect, streaming):
    request = weather_question()
    async with connect(streaming=streaming) as provider:
        message = await reply(provider, request)
    assert (message.failure, message.stop_reason) == (None, "toolUse")
    call = message.calls[0]
    assert (call.name, call.parse()) == ("get_weather", {"city": "Paris"})
    history = (*request.messages, message, ToolResult(call.id, call.name, "Rain"))
    async with connect(streaming=streaming, max_tokens=3) as provider:
        assert (await reply(provider, replace(request, messages=history))).failure is None


async def test_the_token_limit_is_reported(connect):
    async with connect(max_tokens=4) as provider:
        assert (await reply(provider, Request((user("Tell me a long story."),)))).stop_reason == "length"


@pytest.mark.parametrize(
    "connect", [name for name in ROUTES if "llama-" in name[:6] or "native" in name], indirect=True
)
async def test_an_overflow_is_not_silent(connect):
    async with connect() as provider:
        assert (await reply(provider, Request((user("word " * 5000),)))).failure.kind == "too_long"

"""Ways in which real vendors depart from the plain protocol, in replies and in what they refuse."""

import itertools
import json
import time
from dataclasses import replace
from types import SimpleNamespace

import pytest

from tests.sims.model import Answer
from tests.sims.model_client import DECODERS, QUESTION, ask, connect, decode_events, reply, user
from zeroclaw_config import ProviderConfig
from zeroclaw_providers import (
    VENDORS,
    AssistantMessage,
    Image,
    MessageStream,
    ProviderError,
    Request,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
    Usage,
    UserMessage,
    create_provider,
    history,
    remote,
)
from zeroclaw_providers.endpoint import resolve
from zeroclaw_providers.remote import StallWatch


def chat(delta, **usage):
    return decode_events("chat", {"choices": [{"delta": delta, "finish_reason": "stop"}], "usage": usage})


def anthropic(stop_reason, **message):
    stop = {"type": "message_delta", "delta": {"stop_reason": stop_reason}}
    return decode_events(
        "anthropic", {"type": "message_start", "message": message}, stop, {"type": "message_stop"}
    )


def thoughts(message):
    return "".join(block.text for block in message.content if isinstance(block, Thinking))


@pytest.mark.parametrize(
    ("counts", "usage"),
    [
        ({"num_cached_tokens": 30, "total_tokens": 45}, Usage(10, 5, 30)),
        ({"total_tokens": 145}, Usage(40, 105)),
        ({"total_tokens": 0}, Usage(40, 5)),
    ],
)
def test_cached_and_hidden_tokens_are_counted(counts, usage):
    assert chat({"content": "Hi"}, prompt_tokens=40, completion_tokens=5, **counts).usage == usage


def test_what_geminis_own_tools_read_is_input():
    counts = {"promptTokenCount": 10, "toolUsePromptTokenCount": 700, "candidatesTokenCount": 3}
    event = {"candidates": [{"finishReason": "STOP"}], "usageMetadata": counts}
    assert decode_events("gemini", event).usage == Usage(710, 3)


def test_an_empty_legacy_call_hides_no_real_one():
    call = {"id": "a", "function": {"name": "get_weather", "arguments": "{}"}}
    message = chat({"function_call": {"name": "", "arguments": ""}, "tool_calls": [call]})
    assert message.calls == (ToolCall("a", "get_weather", "{}"),)


@pytest.mark.parametrize("also", [{}, {"reasoning": "Hm."}])
@pytest.mark.parametrize("key", ["text", "summary"])
def test_reasoning_details_are_read_once(key, also):
    assert thoughts(chat({"reasoning_details": [{"type": f"reasoning.{key}", key: "Hm."}], **also})) == "Hm."


def test_gemmas_channel_is_reasoning():
    deltas = ({"choices": [{"delta": {"content": c}}]} for c in "<|channel>thought\nHm.<channel|>Yes.")
    message = decode_events("chat", *deltas, "[DONE]")
    assert (thoughts(message).strip(), message.text) == ("Hm.", "Yes.")


def test_a_filtered_reply_may_have_no_message():
    with pytest.raises(ProviderError) as caught:
        list(DECODERS["chat"](QUESTION).whole(b'{"choices": [{"finish_reason": "content_filter"}]}'))
    assert caught.value.failure.kind == "refused"


@pytest.mark.parametrize("reason", ["ESCALATION", "PUP_LIMITED_DISABLED", "MODEL_ARMOR"])
def test_geminis_refusals(reason):
    assert decode_events("gemini", {"candidates": [{"finishReason": reason}]}).failure.kind == "refused"


def test_an_unknown_stop_is_no_success():
    assert anthropic("a_new_reason").stop_reason == "error"


def test_a_call_may_come_inside_the_start_of_a_message():
    call = {"type": "tool_use", "id": "a", "name": "get_weather", "input": {}}
    assert anthropic("tool_use", content=[call]).calls == (ToolCall("a", "get_weather", "{}"),)


def test_incomplete_for_no_reason_is_a_cut():
    assert decode_events("responses", {"type": "response.incomplete", "response": {}}).stop_reason == "length"


async def test_a_refused_level_changes_no_other(model):
    def vendor(seen):
        if seen.body.get("reasoning_effort") in ("low", "medium", "high"):
            return Answer("ok")
        return Answer(status=400, error="`reasoning_effort` must be one of `low`, `medium`, or `high`")

    model.respond = vendor
    async with connect(model) as provider:
        for level, sent in (("off", "low"), ("medium", "medium"), ("max", "high"), ("high", "high")):
            await reply(provider, replace(QUESTION, thinking=level))
            assert model.requests[-1].body["reasoning_effort"] == sent
        model.requests.clear()
        await reply(provider, replace(QUESTION, thinking="off"))
    assert len(model.requests) == 1


async def test_anthropics_container_goes_back_until_it_is_refused(model):
    said = anthropic("end_turn", container={"id": "box"}, content=[{"type": "text", "text": "Ran it."}])
    async with connect(model, "anthropic", server_tools=["web_search", "code_execution"]) as provider:
        said = replace(said, origin=provider.origin(QUESTION))
        request = replace(QUESTION, messages=(*QUESTION.messages, said, user("Again")))
        model.will(Answer(status=400, error="The container has expired"))
        for _ in range(2):
            assert (await reply(provider, request)).text == "ok"
    assert [seen.body.get("container") for seen in model.requests] == ["box", None, "box"]
    assert model.requests[0].body["tools"][1]["allowed_callers"] == ["direct"]


@pytest.mark.parametrize(("minutes", "replayed"), [(1, True), (21, False)])
async def test_an_expired_code_container_is_not_named(model, minutes, replayed):
    output = [
        {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "x"},
        {"type": "code_interpreter_call", "id": "ci_1", "container_id": "cntr_1", "code": "6 * 7"},
        {"type": "message", "id": "msg_1", "content": [{"text": "Forty-two."}]},
    ]
    response = {"created_at": time.time() - minutes * 60, "output": output}
    said = decode_events("responses", {"type": "response.completed", "response": response})
    async with connect(model, "responses") as provider:
        said = replace(said, origin=provider.origin(QUESTION))
        await reply(provider, replace(QUESTION, messages=(user("a"), said, user("b"))))
    assert "Forty-two." in model.requests[0].text
    assert ("cntr_1" in model.requests[0].text) == replayed


async def test_groq_is_given_room_unless_the_account_is_too_small_for_it(model):
    model.will(Answer(status=413, error="Request too large for this model on tokens per minute"))
    async with connect(model, kind="groq") as provider:
        for _ in range(2):
            assert (await reply(provider)).text == "ok"
    assert [seen.body.get("max_tokens") for seen in model.requests] == [8192, None, 8192]


@pytest.mark.parametrize(("name", "cached"), [("anthropic/claude-opus-5", True), ("openai/gpt-6", False)])
async def test_openrouter_is_asked_to_cache_claude(model, name, cached):
    await ask(model, request=replace(QUESTION, model=name), kind="openrouter")
    assert ("cache_control" in model.requests[0].body) == cached


async def test_an_old_gemini_gets_no_server_tools_beside_functions(model):
    await ask(model, "gemini", replace(QUESTION, model="gemini-2.5-pro"), server_tools=["web_search"])
    assert [list(tool) for tool in model.requests[0].body["tools"]] == [["functionDeclarations"]]


AZURE = "https://r.openai.azure.com/openai"


@pytest.mark.parametrize(
    ("family", "settings", "url", "name"),
    [
        ("azure", {"resource": "r", "deployment": "gpt-56"}, f"{AZURE}/deployments/gpt-56/chat/", "gpt-56"),
        ("azure", {"resource": "r", "deployment": "gpt-6-sol"}, f"{AZURE}/v1/responses", "gpt-6-sol"),
        ("azure", {"resource": "r", "deployment": "d", "model": "gpt-5.6"}, f"{AZURE}/v1/responses", "d"),
        ("azure", {"resource": "r", "deployment": "gpt-5.5"}, f"{AZURE}/deployments/gpt-5.5/", "gpt-5.5"),
        (
            "azure",
            {"uri": "https://gateway.test", "deployment": "gpt-6"},
            "https://gateway.test/openai/d",
            "gpt-6",
        ),
        ("openai", {"uri": "https://eu.api.openai.com/v1", "model": "gpt-6"}, "/v1/responses", "gpt-6"),
        ("openai", {"uri": "https://eu.api.openai.com/v1", "model": "gpt-4o"}, "/chat/completions", "gpt-4o"),
        ("perplexity", {"model": "m"}, "https://api.perplexity.ai/v1/responses", "m"),
    ],
)
def test_models_that_refuse_tools_on_chat_completions_get_responses(family, settings, url, name):
    provider = create_provider(family, ProviderConfig(api_key="k", **settings))
    assert url in provider.endpoint.url(provider.path(name, True))
    assert provider.model(replace(QUESTION, model=settings.get("model"))) == name


@pytest.mark.parametrize(
    ("settings", "route"),
    [
        ({"model": "claude-sonnet-5-5"}, "messages"),
        ({"model": "gpt-6.1-sol"}, "responses"),
        ({"model": "kimi-k3"}, "chat/completions"),
        ({"model": "gpt-6.1-sol", "fallback_models": ["kimi-k3"]}, "chat/completions"),
        ({"model": "claude-sonnet-5-5", "wire_api": "chat_completions"}, "chat/completions"),
    ],
)
def test_a_gateway_is_asked_on_the_protocol_that_serves_the_model(settings, route):
    provider = create_provider("opencode", ProviderConfig(api_key="k", **settings))
    url = provider.endpoint.url(provider.path(settings["model"], True))
    assert url == f"https://opencode.ai/zen/v1/{route}"


@pytest.mark.parametrize(
    ("family", "host", "key"),
    [
        ("together", "api.together.ai", "k"),
        ("together", "api.together.xyz", "k"),
        ("qwen", "ws-1.ap-southeast-1.maas.aliyuncs.com", "k"),
        ("xai", "us.api.x.ai", "k"),
        ("xai", "us.api.x.ai.gateway.test", ""),
    ],
)
def test_a_key_variable_is_for_each_of_the_vendors_hosts_and_no_other(monkeypatch, family, host, key):
    monkeypatch.setenv(VENDORS[family].key_variables[0], "k")
    assert resolve(family, ProviderConfig(uri=f"https://{host}/v1", model="m")).key == key


def test_only_the_newest_images_that_fit_are_sent(monkeypatch):
    old, middle, new, newest = (Image("image/png", data) for data in ("AAAA", "BBBB", "CCCC", "DDDD"))
    call = AssistantMessage((ToolCall("a", "t", "{}"),))
    messages = (UserMessage((Text("a"), old)), call, ToolResult("a", "t", "x", images=(middle, new)))
    request = Request((*messages, UserMessage((newest,))), tools=QUESTION.tools)

    def sent(**limit):
        prepared = history.prepare(request, "", **limit).messages
        return [image for message in prepared for image in history.images_of(message)]

    assert sent(max_images=2) == [new, newest]
    monkeypatch.setattr(history, "MAX_IMAGE_CHARS", 13)
    assert sent() == [middle, new, newest]


def test_a_stall_is_noticed_once_and_news_ends_it():
    watch = StallWatch(notice_secs=10, limit_secs=30)
    chunks = [(False, 0), (False, 9), (False, 11), (False, 29), (True, 29), (False, 40), (False, 58)]
    assert [now for has_news, now in chunks if watch.has_begun(has_news, now)] == [11, 40]
    with pytest.raises(ProviderError, match="keep-alives for 30 s"):
        watch.has_begun(False, 59)


async def test_keep_alives_alone_are_announced_and_then_given_up_on(model, monkeypatch):
    ten_secs_a_chunk = itertools.count(step=10)
    monkeypatch.setattr(remote, "time", SimpleNamespace(monotonic=lambda: next(ten_secs_a_chunk)))
    ping = f"event: ping\ndata: {json.dumps({'type': 'ping'})}\n\n".encode()
    model.will(Answer(raw=[ping] * 500, words_per_sec=50))
    limits = {"idle_timeout_secs": 50, "stall_timeout_secs": 120}
    async with connect(model, "anthropic", **limits) as provider, MessageStream(provider, QUESTION) as stream:
        assert [event.type async for event in stream] == ["start", "waiting", "error"]
    assert stream.message.failure.cause == "stall"


async def test_a_template_that_wants_turns_gets_a_reply_after_a_result(model, protocol):
    error = "Jinja Exception: conversation roles must alternate user and assistant roles"
    model.respond = lambda seen: Answer("ok") if "Noted." in seen.text else Answer(status=500, error=error)
    call = ToolCall("call12345", "get_weather", "{}")
    stopped = (user("Weather?"), AssistantMessage((call,)), user("Never mind"))
    async with connect(model, protocol) as provider:
        for _ in range(2):
            assert (await reply(provider, replace(QUESTION, messages=stopped))).text == "ok"
    assert len(model.requests) == 3


async def test_gemini_goes_on_after_a_stop_however_long_its_code_runs(model, monkeypatch):
    def frame(part, tokens, **more):
        candidate = {"content": {"parts": [part]}, **more}
        event = {"candidates": [candidate], "usageMetadata": {"candidatesTokenCount": tokens}}
        return f"data: {json.dumps(event)}\n\n".encode()

    monkeypatch.setattr(remote, "LINGER_SECS", 0)
    frames = [
        frame({"executableCode": {"code": "6 * 7"}}, 20, finishReason="STOP"),
        frame({"codeExecutionResult": {"output": "42"}}, 20),
        frame({"text": "It is 42"}, 345, finishReason="MAX_TOKENS"),
    ]
    model.will(Answer(raw=frames, words_per_sec=50))
    message = await ask(model, "gemini")
    assert (message.text, message.stop_reason, message.usage.output) == ("It is 42", "length", 345)


@pytest.mark.parametrize(
    ("said", "usd"),
    [
        ({"cost": 0.04}, 0.04),
        ({"cost": 0}, 0),
        ({"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 5}}, 5.25),
        ({"cost": 0.25, "is_byok": False, "cost_details": {"upstream_inference_cost": 5}}, 0.25),
        ({"cost": {"total_cost": 1}}, None),
        ({"cost": -1}, None),
        ({}, None),
    ],
)
def test_a_stated_cost_is_read(said, usd):
    assert decode_events("chat", {"usage": {"prompt_tokens": 9, **said}}, "[DONE]").usage.stated_usd == usd


def test_anthropics_writes_for_an_hour_are_told_apart():
    counts = {"cache_creation_input_tokens": 90, "cache_creation": {"ephemeral_1h_input_tokens": 60}}
    events = {"type": "message_start", "message": {"usage": counts}}, {"type": "message_delta", "usage": {}}
    usage = decode_events("anthropic", *events, {"type": "message_stop"}).usage
    assert (usage.cache_write, usage.cache_write_1h, usage.total) == (90, 60, 90)


@pytest.mark.parametrize(
    ("status", "error", "cause"),
    [
        (400, "Model not found: grok-9", "model"),
        (400, "The supported API model names are a or b, but you passed c.", "model"),
        (400, "The model `gpt-9` does not exist or you do not have access to it.", "model"),
        (500, "tools param requires --jinja flag", "setup"),
        (400, '"auto" tool choice requires --enable-auto-tool-choice to be set', "setup"),
        (500, "model requires more system memory (9 GiB) than is available (4 GiB)", "setup"),
    ],
)
async def test_lasting_failures_that_are_not_the_conversations(model, status, error, cause):
    model.will(Answer(status=status, error=error))
    failure = (await ask(model)).failure
    assert (failure.kind, failure.cause) == ("fatal", cause)

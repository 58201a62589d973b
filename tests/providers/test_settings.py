"""Each key of a provider's entry, seen from the server."""

import ipaddress
import re
import ssl
import subprocess
import sys
from contextlib import aclosing
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.sims.model import API_KEY, Answer
from tests.sims.model_client import QUESTION, ask, connect, reply, user
from zeroclaw_config import ProviderConfig
from zeroclaw_providers import (
    VENDORS,
    AssistantMessage,
    Image,
    Request,
    ToolCall,
    UserMessage,
    create_provider,
)
from zeroclaw_providers.endpoint import resolve

PICTURE = Request((UserMessage((Image("image/png", "cGljdHVyZQ=="),)),))
CALLED = replace(
    QUESTION, messages=(user("a"), AssistantMessage((ToolCall("call_1", "t", "{}"),)), user("b"))
)


@pytest.fixture
def sent(model):
    """The body that these settings lead to."""

    async def sent(protocol="chat", request=QUESTION, **settings):
        assert (await ask(model, protocol, request, **settings)).failure is None
        return model.requests[-1].body

    return sent


def at(body, path):
    for key in path.split("."):
        body = body[int(key) if key.isdigit() else key]
    return body


@pytest.mark.parametrize(
    ("protocol", "settings", "path", "value"),
    [
        ("chat", {"temperature": 0}, "temperature", 0),
        ("anthropic", {"temperature": 0}, "temperature", 0),
        ("responses", {"temperature": 0}, "temperature", 0),
        ("gemini", {"temperature": 0}, "generationConfig.temperature", 0),
        ("ollama", {"temperature": 0}, "options.temperature", 0),
        ("chat", {"max_tokens": 99}, "max_tokens", 99),
        ("anthropic", {"max_tokens": 99}, "max_tokens", 99),
        ("responses", {"max_tokens": 99}, "max_output_tokens", 99),
        ("gemini", {"max_tokens": 99}, "generationConfig.maxOutputTokens", 99),
        ("ollama", {"max_tokens": 99}, "options.num_predict", 99),
        ("ollama", {"context_window": 999}, "options.num_ctx", 999),
        ("ollama", {"provider_extra": {"options": {"seed": 1}}}, "options", {"num_ctx": 16_384, "seed": 1}),
        ("ollama", {}, "truncate", False),
        ("ollama", {"think": False}, "think", False),
        ("chat", {"think": False}, "enable_thinking", False),
        (
            "chat",
            {"think": True, "chat_template_kwargs": {"a": 1}},
            "chat_template_kwargs",
            {"enable_thinking": True, "a": 1},
        ),
        ("chat", {"server_tools": ["web_search"]}, "web_search_options", {}),
        ("chat", {"server_tools": [{"type": "own"}]}, "tools.1", {"type": "own"}),
        ("anthropic", {"server_tools": ["web_search"]}, "tools.1.name", "web_search"),
        ("responses", {"server_tools": ["web_search"]}, "tools.1", {"type": "web_search"}),
        ("gemini", {"server_tools": ["web_search"]}, "tools.1", {"googleSearch": {}}),
        ("anthropic", {}, "tools.0.eager_input_streaming", True),
        ("anthropic", {"cache_ttl": "5m"}, "messages.0.content.0.cache_control", {"type": "ephemeral"}),
        ("responses", {}, "include", ["reasoning.encrypted_content"]),
        ("responses", {}, "store", False),
    ],
)
async def test_what_is_sent(sent, protocol, settings, path, value):
    assert at(await sent(protocol, **settings), path) == value


async def test_nothing_about_sampling_or_thinking_is_sent_unasked(sent, protocol):
    assert not re.search("temperature|top_p|think|reasoning(?!.encrypted)", str(await sent(protocol)))


@pytest.mark.parametrize(
    ("protocol", "name", "level", "path", "value"),
    [
        ("chat", "m", "high", "reasoning_effort", "high"),
        ("responses", "m", "low", "reasoning", {"effort": "low", "summary": "auto"}),
        ("responses", "m", "off", "reasoning", {"effort": "none"}),
        ("anthropic", "claude-opus-5-6", "max", "output_config.effort", "max"),
        ("anthropic", "claude-sonnet-4-6", "low", "thinking.type", "adaptive"),
        ("anthropic", "claude-opus-5-5", "off", "output_config.effort", "low"),
        ("anthropic", "claude-opus-4-8", "off", "thinking.type", "disabled"),
        ("anthropic", "claude-haiku-4-5-20251001", "medium", "thinking.budget_tokens", 8192),
        ("gemini", "gemini-4-argon", "max", "generationConfig.thinkingConfig.thinkingLevel", "HIGH"),
        ("gemini", "gemini-2.5-flash", "off", "generationConfig.thinkingConfig.thinkingBudget", 0),
        ("ollama", "qwen3", "low", "think", True),
        ("ollama", "gpt-oss:20b", "max", "think", "high"),
    ],
)
async def test_thinking_levels(model, sent, protocol, name, level, path, value):
    body = await sent(protocol, replace(QUESTION, model=name, thinking=level))
    assert at(body, path) == value
    assert body.get("model") == name or f"/{name}:" in model.requests[0].path


async def test_the_system_prompt_can_join_the_first_message(sent, protocol):
    request = replace(QUESTION, system="Be brief.")
    for merged in (False, True):
        body = str(await sent(protocol, request, merge_system_into_user=merged))
        assert "Be brief." in body
        assert bool(re.search("system|instructions", body)) != merged


async def test_a_model_that_cannot_see_gets_a_note(sent, protocol):
    assert "cGljdHVyZQ==" in str(await sent(protocol, PICTURE))
    blind = str(await sent(protocol, PICTURE, vision=False))
    assert ("cGljdHVyZQ==" in blind, "cannot see" in blind) == (False, True)


async def test_ollama_does_without_what_its_model_lacks(model, sent):
    model.capabilities = ["completion"]
    assert "cannot see" in str(await sent("ollama", PICTURE))
    model.requests.clear()
    async with connect(model, "ollama", think=True) as provider:
        assert [(await reply(provider, CALLED)).text for _ in range(2)] == ["ok", "ok"]
    assert [bool(seen.refusal) for seen in model.requests] == [True, True, False, False]


@pytest.mark.parametrize(
    ("protocol", "complaint", "gone"),
    [
        ("chat", "Unknown field: stream_options", "stream_options"),
        ("chat", "'max_tokens' is not supported. Use 'max_completion_tokens' instead.", '"max_tokens"'),
        ("chat", "Unrecognized request argument: reasoning_effort", "reasoning_effort"),
        ("responses", "Unsupported value: 'none' is not supported with this model.", '"none"'),
        ("anthropic", "tools.0.eager_input_streaming: Extra inputs are not permitted", "eager_input"),
        ("anthropic", "`temperature` is deprecated for this model.", "temperature"),
        ("responses", "Unsupported parameter: 'temperature' is not supported.", "temperature"),
        ("gemini", "Thinking level MINIMAL is not supported for this model.", "MINIMAL"),
    ],
)
async def test_an_optional_part_that_is_refused_is_left_out(model, protocol, complaint, gone):
    model.respond = lambda seen: Answer(status=400, error=complaint) if gone in seen.text else Answer("ok")
    async with connect(model, protocol, max_tokens=5000, temperature=0.7) as provider:
        for _ in range(2):
            assert (await reply(provider, replace(QUESTION, thinking="off"))).text == "ok"
    assert len(model.requests) == 3


async def test_a_complaint_about_something_that_was_not_sent_is_not_retried(model, protocol):
    complaint = "Invalid image: max size; temperature not supported; invalid signature; thinking level"
    model.respond = lambda _: Answer(status=400, error=complaint)
    assert ((await ask(model, protocol)).failure.kind, len(model.requests)) == ("fatal", 1)


async def test_a_refusal_that_nothing_cures_is_reported(model):
    model.respond = lambda _: Answer(status=400, error="bad stream_options")
    assert ((await ask(model)).failure.kind, len(model.requests)) == ("fatal", 2)


@pytest.mark.parametrize(
    ("settings", "replayed"),
    [
        ({}, [None, "Hm."]),
        ({"replay_assistant_reasoning": False}, [None, None]),
        ({"replay_assistant_reasoning": True}, ["", "Hm."]),
        ({"kind": "deepseek"}, ["", "Hm."]),
        ({"kind": "groq"}, [None, None]),
    ],
)
async def test_past_reasoning(model, sent, settings, replayed):
    model.will(Answer("A."), Answer("B.", "Hm."))
    history = (user("a"), await ask(model), user("b"), await ask(model), user("c"))
    body = await sent(request=Request(history), **settings)
    assert [message.get("reasoning_content") for message in body["messages"][1::2]] == replayed


async def test_mistrals_quirks(sent):
    body = await sent(request=CALLED, kind="mistral")
    assert [message["role"] for message in body["messages"]] == [
        "user",
        "assistant",
        "tool",
        "assistant",
        "user",
    ]
    assert re.fullmatch("[a-z0-9]{9}", body["messages"][2]["tool_call_id"])
    assert (body["messages"][2]["name"], "stream_options" in body) == ("t", False)


async def test_keys_and_extra_headers(model, sent, protocol):
    await sent(protocol, api_key=f"{API_KEY}\r\n", extra_headers={"X-Team": "blue"})
    headers = model.requests[0].headers
    name = {"anthropic": "x-api-key", "gemini": "x-goog-api-key"}.get(protocol, "authorization")
    assert (headers[name].removeprefix("Bearer "), headers["x-team"]) == (API_KEY, "blue")


async def test_anthropic_is_asked_in_a_version_that_takes_a_temperature(model, sent):
    await sent("anthropic")
    await sent("anthropic", temperature=1)
    newest, older = (seen.headers["anthropic-version"] for seen in model.requests)
    assert newest > older == "2023-06-01"


async def test_nothing_from_the_environment_reaches_another_address(model, sent, protocol, monkeypatch):
    for vendor in ("OPENAI", "ANTHROPIC", "GEMINI"):
        for name in ("API_KEY", "AUTH_TOKEN", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
            monkeypatch.setenv(f"{vendor}_{name}", "ambient")
        monkeypatch.setenv(f"{vendor}_CUSTOM_HEADERS", "X-Secret: ambient")
        monkeypatch.setenv(f"{vendor}_BASE_URL", f"{model.url}/ambient")
    await sent(protocol, api_key=None)
    assert not re.search("ambient|unused|Bearer", str(model.requests[0].headers) + model.requests[0].path)


async def test_azure(model):
    config = ProviderConfig(uri=model.url, deployment="d", api_version="2027-01-01", api_key="k")
    async with aclosing(create_provider("azure", config)) as provider:
        assert (await reply(provider)).text == "ok"
    assert model.requests[0].path == "/openai/deployments/d/chat/completions?api-version=2027-01-01"
    assert model.requests[0].headers["api-key"] == "k"


def self_signed(path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=test")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    loopback = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    certificate = builder.add_extension(loopback, critical=False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(certificate.public_bytes(pem) + secret)
    return path


async def test_a_private_authority(model, tmp_path):
    pem, tls = self_signed(tmp_path / "ca.pem"), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    await web.TCPSite(model._runner, "127.0.0.1", 0, ssl_context=tls).start()
    uri = f"https://127.0.0.1:{model._runner.addresses[-1][1]}/v1"
    assert "tls_ca_cert_path" in (await ask(model, uri=uri)).failure.message
    assert (await ask(model, uri=uri, tls_ca_cert_path=pem)).text == "ok"


@pytest.mark.parametrize(
    ("family", "settings", "protocol", "base"),
    [
        ("openai", {}, "responses", "https://api.openai.com/v1"),
        ("openai", {"wire_api": "chat_completions"}, "chat_completions", "https://api.openai.com/v1"),
        ("openai", {"uri": "http://h/v1/"}, "chat_completions", "http://h/v1"),
        ("custom", {"uri": "http://h/v1/chat/completions"}, "chat_completions", "http://h/v1"),
        ("custom", {"uri": "http://h/v1/responses"}, "responses", "http://h/v1"),
        ("anthropic", {"uri": "http://h/v1"}, "anthropic", "http://h"),
        ("ollama", {"uri": "http://h/v1"}, "ollama", "http://h"),
        ("ollama", {"uri": "http://h/api/chat"}, "ollama", "http://h"),
        ("ollama", {"wire_api": "responses"}, "responses", "http://localhost:11434/v1"),
        ("ollama", {"kind": "openai-compatible"}, "chat_completions", "http://localhost:11434/v1"),
        ("acme", {"kind": "anthropic", "uri": "http://h"}, "anthropic", "http://h"),
        ("moonshot", {"endpoint": "cn"}, "chat_completions", "https://api.moonshot.cn/v1"),
        ("moonshot", {"endpoint": "intl"}, "chat_completions", "https://api.moonshot.ai/v1"),
        (
            "azure",
            {"resource": "r", "wire_api": "responses"},
            "responses",
            "https://r.openai.azure.com/openai/v1",
        ),
    ],
)
def test_addresses(family, settings, protocol, base):
    endpoint = resolve(family, ProviderConfig(api_key="k", **settings))
    assert (endpoint.vendor.protocol, endpoint.base) == (protocol, base)


def test_a_vendors_own_address_gets_its_variable_and_its_model(monkeypatch):
    monkeypatch.setenv("GOOGLE_API_KEY", "k")
    endpoint = resolve("gemini", ProviderConfig())
    assert (endpoint.headers, endpoint.model) == ({"x-goog-api-key": "k"}, VENDORS["gemini"].default_model)


@pytest.mark.parametrize(
    ("family", "settings", "fix"),
    [
        ("acme", {}, "kind"),
        ("custom", {}, "set `uri`"),
        ("groq", {}, "GROQ_API_KEY"),
        ("qwen", {"endpoint": "eu"}, "intl, cn, us"),
        ("azure", {}, "`resource`"),
        ("azure", {"resource": "r"}, "`deployment`"),
        ("gemini", {"wire_api": "responses"}, "remove `wire_api`"),
        ("ollama", {"server_tools": ["web_search"]}, "`server_tools`"),
        ("ollama", {"tls_ca_cert_path": "absent.pem"}, "PEM file"),
        ("ollama", {"extra_headers": {"a": "b\nc: d"}}, "`extra_headers`"),
        ("ollama", {"api_key": "“key”"}, "`api_key`"),
    ],
)
def test_an_unusable_entry_names_its_fix(family, settings, fix):
    with pytest.raises(ValueError, match=fix):
        create_provider(family, ProviderConfig(**settings))


def test_only_the_configured_sdk_is_imported():
    script = """
import sys, zeroclaw_config, zeroclaw_providers
assert not {"anthropic", "openai", "httpx", "httpx2", "aiohttp"} & set(sys.modules)
zeroclaw_providers.create_provider("ollama", zeroclaw_config.ProviderConfig())
zeroclaw_providers.create_provider("vllm", zeroclaw_config.ProviderConfig(model="any"))
assert not {"anthropic", "openai"} & set(sys.modules)
zeroclaw_providers.create_provider("openai", zeroclaw_config.ProviderConfig(api_key="sk-any"))
assert {"anthropic", "openai"} & set(sys.modules) == {"openai"}
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0

"""A real model's words, through the whole daemon."""

import json

import pytest

from tests.sims.server import eventually
from tests.sims.stage import PLATFORMS, staged
from tests.zeroclaw.shell import execute, look_for_servers_at, spawn

from .relay import OllamaRelay

pytestmark = [pytest.mark.real, pytest.mark.timeout(300)]

QUESTION = "Describe the sea in one sentence."


async def stored_reply(home):
    [conversation] = map(json.loads, (await execute(home, "history", "export")).stdout.splitlines())
    return "".join(block["text"] for block in conversation["messages"][-1]["content"]).strip()


@pytest.mark.parametrize("platform", PLATFORMS)
async def test_it_streams_into_one_message(tmp_path, ollama_url, platform):
    async with staged(tmp_path, platform, "ollama") as stage, OllamaRelay(ollama_url, tokens=2) as relay:
        stage.provider |= relay.provider()
        stage.risk["excluded_tools"] = ["*"]
        await stage.start()
        await stage.say(QUESTION)
        first_words = await eventually(lambda: stage.platform.text(stage.chat), "the first words", 120)
        relay.tokens = 6
        await eventually(lambda: len(stage.platform.text(stage.chat)) > len(first_words), "a longer draft")
        relay.release()
        await stage.rests()
        assert stage.platform.texts(stage.chat) == [await stored_reply(tmp_path)]
        assert not stage.platform.refusals


async def test_it_is_found_without_a_config_and_streams_into_the_terminal(tmp_path, ollama_url, monkeypatch):
    async with OllamaRelay(ollama_url, tokens=2) as relay:
        look_for_servers_at(monkeypatch, relay)
        process = await spawn(tmp_path, "agent")
        process.stdin.write(f"{QUESTION}\n".encode())
        process.stdin.close()
        first_words = await process.stdout.read(4096)
        relay.release()
        rest, said = await process.communicate()
    assert process.returncode == 0 and f"smol:latest on Ollama at {relay.url}, without tools" in said.decode()
    assert rest.strip() and (first_words + rest).decode().strip() == await stored_reply(tmp_path)


async def test_llama_server_is_found_too(tmp_path, llama_url, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", llama_url)
    monkeypatch.setenv("LLAMA_ARG_PORT", llama_url.rpartition(":")[2])
    result = await execute(tmp_path, "agent", "-m", "What is the capital of France?")
    assert "smol on llama-server" in result.stderr
    assert result.exit_code == 0 and result.stdout.strip()

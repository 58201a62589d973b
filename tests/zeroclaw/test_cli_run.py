import asyncio
import re
import runpy
import signal
import sys

import pytest
from aiohttp import web

from tests.sims.model import ModelSim
from tests.sims.server import Server, eventually
from tests.sims.stage import staged
from tests.zeroclaw.shell import ZEROCLAW, execute, invoke, look_for_servers_at, models, write_config
from zeroclaw.cli.settings import ensure_model, load_settings
from zeroclaw.local import embedded, servers
from zeroclaw_config import ConfigError


class Pages(Server):
    """Answers each path with fixed JSON, and `/api/show` by the model that is asked about."""

    def __init__(self, pages):
        super().__init__()
        self.pages = pages
        self.app.router.add_route("*", "/{path:.*}", self._answer)

    async def _answer(self, request):
        key = (await request.json())["model"] if request.path == "/api/show" else request.path
        return web.json_response(self.pages[key]) if key in self.pages else web.Response(status=404)


def shown(*capabilities, size=8e9, window=131_072):
    facts = {"general.architecture": "x", "x.context_length": window, "general.parameter_count": size}
    return {"capabilities": capabilities, "model_info": facts}


OLLAMA = {
    "/api/tags": {
        "models": [
            {"name": "cloud", "remote_host": "https://cloud.example"},
            *({"name": name} for name in ("embed", "damaged", "tiny:latest", "able")),
        ]
    },
    "cloud": shown("completion", "tools"),
    "embed": shown("embedding"),
    "tiny:latest": shown("completion", "tools", size=135e6, window=8192),
    "able": shown("completion", "tools"),
}
LLAMA = {
    "/props": {"default_generation_settings": {"n_ctx": 4096}},
    "/v1/models": {"data": [{"id": "gguf", "meta": {"n_params": 4e9}}]},
}


@pytest.mark.parametrize(
    ("pages", "wanted", "expected"),
    [
        (OLLAMA | LLAMA, "", ("ollama", "able", 16_384, True)),
        (OLLAMA | {"able": shown("completion")}, "", ("ollama", "able", 16_384, False)),
        (OLLAMA, "tiny", ("ollama", "tiny:latest", 8192, False)),
        ({"/api/tags": {"models": []}} | LLAMA, "", ("llamacpp", "gguf", 4096, True)),
        ({"/v1/models": LLAMA["/v1/models"]}, "", None),
        ({"/api/tags": [1], "/props": "another program"}, "", None),
    ],
)
async def test_discovery(pages, wanted, expected):
    async with Pages(pages) as server:
        port = server.url.rpartition(":")[2]
        environ = {"OLLAMA_HOST": f":{port}", "LLAMA_ARG_PORT": port, "ZEROCLAW_MODEL": wanted}
        found = await asyncio.to_thread(servers.discover, environ)
    assert (
        found and (found.family, found.entry.model, found.entry.context_window, found.uses_tools)
    ) == expected


@pytest.mark.parametrize(
    ("written", "address"),
    [
        ("", "http://127.0.0.1:11434"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        ("[::1]:7", "http://[::1]:7"),
        ("https://box.example/ollama/", "https://box.example/ollama"),
    ],
)
def test_ollama_host_is_read_as_ollama_reads_it(written, address):
    assert servers.ollama_address({"OLLAMA_HOST": written}) == address


async def test_without_a_bot_or_a_model_it_chats_with_ollama(tmp_path, monkeypatch):
    async with ModelSim() as ollama:
        ollama.capabilities = ["completion"]
        look_for_servers_at(monkeypatch, ollama)
        result = await execute(tmp_path, "run", piped=b"hello\n")
    assert (result.exit_code, result.stdout) == (0, "ok\n")
    assert "zeroclaw quickstart" in result.stderr and "TELEGRAM_BOT_TOKEN" in result.stderr
    assert f"Using sim on Ollama at {ollama.url}, without tools" in result.stderr
    assert "toy" not in result.stderr
    assert [seen.body.get("tools") for seen in ollama.requests] == [None]


async def test_a_first_run_calls_a_toy_one_and_makes_a_private_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("ZEROCLAW_MODEL", "tiny")
    async with Pages(OLLAMA) as ollama:
        look_for_servers_at(monkeypatch, ollama)
        result = await execute(tmp_path / "new", "agent", "-m", "/model")
    assert "This model is a toy" in result.stderr
    assert (tmp_path / "new").stat().st_mode & 0o777 == 0o700


async def test_make_run_asks_for_the_local_extra_alone(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "xllamacpp", None)  # as if it were not installed
    monkeypatch.setenv("ZEROCLAW_CONFIG_DIR", str(tmp_path))
    async with Pages({}) as nothing:
        look_for_servers_at(monkeypatch, nothing)
        await asyncio.to_thread(runpy.run_module, "zeroclaw.local")
    packages = re.findall(r"(?m)^[\w-]+", capsys.readouterr().out)
    assert packages == ["gguf", "huggingface-hub", "numpy", "xllamacpp"]


async def test_with_a_bot_it_is_the_daemon_and_the_stand_in_outlasts_a_reload(tmp_path, monkeypatch):
    async with staged(tmp_path, "discord", "ollama") as stage:
        look_for_servers_at(monkeypatch, stage.model)
        del stage.config["providers"]
        await stage.spawn((*ZEROCLAW, "run"))
        stage.agent["system_prompt"] = "Speak like a pirate."
        stage.save()
        stage.process.send_signal(signal.SIGHUP)
        await eventually(lambda: "Reloaded" in stage.log.read_text(), "the reload")
        await stage.say("hello")
        await stage.sees("ok")
        assert "pirate" in stage.model.requests[-1].text and stage.model.requests[-1].body["tools"]


async def test_a_model_that_a_reload_brings_replaces_the_stand_in(tmp_path, monkeypatch):
    async with ModelSim() as ollama:
        ollama.capabilities = ["completion"]
        look_for_servers_at(monkeypatch, ollama)
        with_model = await asyncio.to_thread(ensure_model, load_settings(tmp_path))
        write_config(tmp_path, providers=models(ollama, "chat"))
    assert with_model(load_settings(tmp_path)) == load_settings(tmp_path)


async def test_with_no_model_anywhere_it_says_how_to_get_one(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "xllamacpp", None)  # as if it were not installed
    async with Pages({}) as nothing:
        look_for_servers_at(monkeypatch, nothing)
        result = await invoke(tmp_path, "run")
    assert result.exit_code == 1 and "install 'zeroclaw-py[local]'" in result.stderr


def test_a_worker_that_fails_is_reported():
    with pytest.raises(ConfigError, match="did not start"), embedded.serving({}, [sys.executable, "-c", ""]):
        pass

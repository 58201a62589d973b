"""The embedded model, with no config. The first run downloads 270 MB."""

import signal

import aiohttp
import psutil
import pytest

from tests.sims.server import Server, eventually
from tests.sims.stage import staged
from tests.zeroclaw.shell import ZEROCLAW, execute, look_for_servers_at

pytestmark = [pytest.mark.real, pytest.mark.timeout(600)]

QUESTION = "What is the capital of France?"


@pytest.fixture(autouse=True)
async def _no_other_model(monkeypatch, _own_environment):
    monkeypatch.setenv("ZEROCLAW_MODEL", "smollm2-135m")
    async with Server() as nothing:
        look_for_servers_at(monkeypatch, nothing)
        yield


async def test_it_answers_and_falls_back_when_the_default_model_cannot_be_had(tmp_path, monkeypatch):
    for _ in range(3):  # its words are sampled at random
        result = await execute(tmp_path, "agent", "-m", QUESTION)
        if "Paris" in result.stdout:
            break
    assert result.exit_code == 0 and "Paris" in result.stdout, result.stderr

    monkeypatch.delenv("ZEROCLAW_MODEL")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))  # the converted file is kept elsewhere
    result = await execute(tmp_path, "agent", "-m", "/model")
    assert "qwen3-1.7b could not be fetched" in result.stderr
    assert "Going on with a smaller model" in result.stderr and "is a toy" in result.stderr
    assert "Using smollm2-135m on this machine, without tools" in result.stderr
    assert result.stdout.startswith("Model: smollm2-135m")


async def test_it_is_private_outlasts_a_reload_and_dies_with_the_daemon(tmp_path):
    async with staged(tmp_path, "discord") as stage:
        del stage.config["providers"]
        await stage.spawn((*ZEROCLAW, "run"))
        [worker] = psutil.Process(stage.process.pid).children()
        [(host, port)] = [c.laddr for c in worker.net_connections() if c.status == psutil.CONN_LISTEN]
        assert host == "127.0.0.1"
        async with aiohttp.request("POST", f"http://{host}:{port}/v1/chat/completions", json={}) as keyless:
            assert keyless.status == 401

        stage.process.send_signal(signal.SIGHUP)
        await eventually(lambda: "Reloaded" in stage.log.read_text(), "the reload")
        await stage.say(QUESTION)
        await eventually(lambda: "turn answered" in stage.log.read_text(), "the answer", 120)
        assert stage.platform.text(stage.chat)

        await stage.kill()
        await eventually(lambda: has_ended(worker), "the worker's end")


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True

import asyncio
import socket

import aiohttp
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.sims.model import Answer
from tests.sims.platform import Fault
from tests.sims.server import eventually
from tests.sims.stage import staged
from zeroclaw.daemon import presence
from zeroclaw.store import Database


def address(stage):
    (url,) = presence.running(stage.home).values()
    return url


async def get(url):
    async with aiohttp.request("GET", url) as response:
        return response.status, await (response.json() if url.endswith("/health") else response.text())


async def scrape(stage):
    _, text = await get(f"{address(stage)}/metrics")
    samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
    return {(sample.name, *sample.labels.values()): sample.value for sample in samples}


async def test_health_and_metrics_follow_a_turn(stage):
    more, bot = asyncio.Event(), "discord.main"
    stage.channel["busy_mode"] = "queue"
    stage.model.will(Answer("Thinking it over. ", gate=more), Answer("Second."))
    stage.platform.faults.append(Fault("flood", seconds=0.01))
    await stage.start()
    before = await scrape(stage)

    await stage.say("one")
    await stage.sees("Thinking it")
    await stage.say("two")
    await eventually(lambda: any(map(len, stage.queues.values())))
    (code, health), busy = await get(f"{address(stage)}/health"), await scrape(stage)
    more.set()
    await stage.sees("Second.")
    await stage.rests()
    after = await scrape(stage)

    assert (code, health["status"]) == (200, "ok")
    assert {"state": "receiving", "live_turns": 1, "queued_messages": 1}.items() <= health["bots"][
        bot
    ].items()
    gauges = [(f"zeroclaw_{name}", bot) for name in ("receiving", "live_turns", "queued_messages")]
    assert [busy[gauge] for gauge in gauges] == [1, 1, 1]
    assert [after[gauge] for gauge in gauges] == [1, 0, 0]
    assert after["zeroclaw_waiting_calls", bot] == 0
    assert after["zeroclaw_refused_calls_total", bot, "send"] == 1
    assert busy["zeroclaw_tasks",] > before["zeroclaw_tasks",]
    first_words = ("zeroclaw_first_word_seconds_count", bot)
    assert after[first_words] - before.get(first_words, 0) == 2


async def test_one_bot_that_is_not_receiving_makes_the_daemon_unhealthy(stage):
    token = "not-the-token-of-any-bot"
    stage.config["channels"]["discord"]["other"] = stage.channel | {"bot_token": token}
    await stage.start()

    code, health = await get(f"{address(stage)}/health")

    assert (code, health["status"]) == (503, "unhealthy")
    assert [bot["state"] for bot in health["bots"].values()] == ["receiving", "stopped"]
    assert "token" in health["bots"]["discord.other"]["problem"]
    assert token not in str(health)
    assert (await scrape(stage))["zeroclaw_receiving", "discord.other"] == 0


async def test_a_token_that_is_revoked_while_the_bot_runs_makes_the_daemon_unhealthy(tmp_path):
    async with staged(tmp_path, "telegram") as stage:
        await stage.start()
        assert (await get(f"{address(stage)}/health"))[0] == 200
        stage.platform.token = "4242:another"
        await stage.say("hello")  # which ends the poll that is open
        await eventually(lambda: stage.daemon.bots.connections["telegram.main"].problem, "the refusal")

        code, health = await get(f"{address(stage)}/health")

    assert code == 503
    assert "@BotFather" in health["bots"]["telegram.main"]["problem"]


async def test_a_failing_database_makes_the_daemon_unhealthy(stage, monkeypatch):
    await stage.start()
    monkeypatch.setattr(Database, "failing", True)

    code, health = await get(f"{address(stage)}/health")

    assert (code, health["database"]) == (503, "failing")


@pytest.mark.parametrize(("is_sqlite", "expected"), [(True, (503, "unhealthy")), (False, (200, "standby"))])
async def test_running_no_bot_is_healthy_only_on_a_shared_database(stage, monkeypatch, is_sqlite, expected):
    await stage.start()
    monkeypatch.setattr(stage.daemon.bots, "connections", {})
    monkeypatch.setattr(stage.daemon.bots, "is_shared", not is_sqlite)

    code, health = await get(f"{address(stage)}/health")
    monkeypatch.undo()

    assert (code, health["status"]) == expected


async def test_a_busy_port_is_a_warning_and_a_reload_takes_it_once_it_is_free(stage, capsys):
    port = stage.fix_port()
    with socket.create_server(("127.0.0.1", port)):
        await stage.start()
        spare = address(stage)
        assert f"cannot listen on 127.0.0.1:{port}" in capsys.readouterr().err
        assert (await get(f"{spare}/health"))[0] == 200

    await stage.reload()
    await eventually(lambda: f"http://127.0.0.1:{port}" in presence.running(stage.home).values())

    assert (await get(f"{address(stage)}/health"))[0] == 200

"""What owners are told. Alice is the owner, and Bob a member."""

import asyncio

import pytest

from tests.sims.model import API_KEY, Answer
from tests.sims.platform import BOB, MALLORY, Fault
from tests.sims.server import eventually
from tests.sims.stage import simulator, staged
from zeroclaw.chat.admission import strangers
from zeroclaw.features.alerts import alerter, problems
from zeroclaw_channels import Inbound, Place, Sender

TICK_SECS = 0.02


LOOKS = []


@pytest.fixture(autouse=True)
def hurry(monkeypatch):
    monkeypatch.setattr(alerter, "TICK_SECS", TICK_SECS)
    monkeypatch.setattr(problems, "MCP_PATIENCE_SECS", 0.05)
    monkeypatch.setattr(strangers, "GATHER_SECS", 0)
    look = problems.Problems.look
    monkeypatch.setattr(problems.Problems, "look", lambda *given: LOOKS.append(None) or look(*given))


async def told(stage):
    """What the owner has been sent, once the daemon has looked for problems a few more times."""
    looks = len(LOOKS)
    await eventually(lambda: len(LOOKS) >= looks + 3, "a few more looks")
    await asyncio.wait_for(stage.bot.idle(), 10)
    return stage.platform.texts(stage.chat)


async def bob_asks(stage, answer):
    bobs = stage.platform.dm(BOB)
    before = len(stage.platform.texts(bobs))
    stage.model.will(answer)
    await stage.say("hi", bobs, user=BOB)
    await eventually(lambda: len(stage.platform.texts(bobs)) > before, "Bob's reply")
    await stage.rests()


@pytest.mark.parametrize(("status", "said"), [(401, "rejects its API key"), (402, "needs your attention")])
async def test_an_owner_hears_once_across_a_restart_and_again_when_it_is_over(stage, status, said):
    refusal = Answer(status=status, error=f"no good: {API_KEY}")
    await stage.start()
    await bob_asks(stage, refusal)
    await bob_asks(stage, refusal)
    await stage.sees(said)
    await stage.stop()
    await stage.start()
    await bob_asks(stage, refusal)
    await bob_asks(stage, Answer("Back"))
    await stage.sees("custom.main answers again")
    await bob_asks(stage, Answer("Still"))
    alert, _ = await told(stage)
    assert API_KEY not in alert


async def test_a_key_that_a_fallback_covers_for_is_still_reported(stage):
    stage.config["providers"]["models"]["custom"]["spare"] = dict(stage.provider)
    stage.provider["fallback"] = ["custom.spare"]
    stage.agent["model_provider"] = "custom.main"
    stage.model.will(Answer(status=401), Answer("From the spare"))
    await stage.start()
    await stage.ask("hi", "From the spare")
    await stage.sees("custom.main rejects its API key")


async def test_an_owner_who_met_the_trouble_is_not_told_twice(stage):
    stage.model.will(Answer(status=401), Answer("Back"))
    await stage.start()
    await stage.ask("hi", "rejected the API key")
    await stage.ask("hi", "Back")
    assert len(await told(stage)) == 2


async def test_the_agents_limit_is_reported_but_not_a_persons(stage, usage_time):
    stage.runtime["max_tokens_per_user_per_day"] = 1
    await stage.start()
    await bob_asks(stage, Answer("One"))
    await bob_asks(stage, Answer("Two"))
    assert await told(stage) == []
    stage.runtime["max_tokens_per_day"] = 1
    await stage.reload()
    await bob_asks(stage, Answer("Three"))
    await stage.sees("has reached max_tokens_per_day")
    stage.runtime.clear()
    await stage.reload()
    await bob_asks(stage, Answer("Four"))
    await stage.sees("within its limits again")


async def test_a_providers_trouble_ends_when_it_leaves_the_config(stage):
    await stage.start()
    await bob_asks(stage, Answer(status=401))
    await stage.sees("custom.main rejects")
    stage.config["providers"]["models"]["custom"] = {"other": stage.provider}
    await stage.reload()
    await stage.sees("custom.main has left the config")


async def test_an_owner_whom_one_bot_cannot_reach_is_told_by_another(tmp_path):
    async with simulator("slack", speed=1000) as other, staged(tmp_path, "slack") as stage:
        stage.config["channels"]["slack"]["other"] = stage.channel | other.table()
        await stage.start()
        sims = {"slack.main": stage.platform, "slack.other": other}
        first, second = (sims[name] for name in stage.daemon.bots.connections)
        first.faults.append(Fault("blocked", times=99, chat=first.dm()))
        (stage.home / "config.toml").write_text("[")
        stage.daemon.reload_asked.set()
        await eventually(lambda: "config was refused" in second.text(second.dm()), "the alert")


async def test_a_stopped_bot_a_dead_server_and_a_refused_reload(stage):
    stage.config["channels"]["discord"]["other"] = stage.channel | {"bot_token": "not-the-token-of-any-bot"}
    stage.config["mcp"] = {"servers": [{"name": "notes", "command": "false"}]}
    stage.config["mcp_bundles"] = {"all": {"servers": ["notes"]}}
    stage.agent["mcp_bundles"] = ["all"]
    await stage.start()
    await stage.sees("The bot discord.other has stopped")
    await stage.sees("The MCP server notes is down")
    await told(stage)
    await stage.stop()
    await stage.start()
    (stage.home / "config.toml").write_text("api_key = sk-a-new-secret")
    stage.daemon.reload_asked.set()
    await stage.sees("The new config was refused")
    assert len(await told(stage)) == 3

    del stage.config["channels"]["discord"]["other"], stage.agent["mcp_bundles"]
    await stage.reload()
    for text in ("discord.other is no longer down", "notes is no longer down", "config is loaded now"):
        await stage.sees(text)
    assert len(await told(stage)) == 6 and "sk-a-new" not in stage.platform.text(stage.chat)


async def test_only_an_owner_admits_a_stranger_who_does_not_become_the_owner(everywhere):
    stage = everywhere
    theirs = stage.platform.dm(MALLORY)
    id = stage.platform.user_id(MALLORY)
    await stage.start()
    await stage.say("my secret words", theirs, user=MALLORY)
    await eventually(lambda: stage.platform.buttons(stage.chat), "the button")
    await stage.say("anybody?", theirs, user=MALLORY)
    await stage.platform.press(stage.chat, f"Admit {id}", user=BOB)
    [notice] = await told(stage)
    assert "secret words" not in notice and not stage.access.bound

    owners = stage.access.owners
    await stage.platform.press(stage.chat, f"Admit {id}")
    await stage.sees("Admitted")
    await stage.rests()
    assert not stage.platform.buttons(stage.chat) and (await told(stage))[0] == notice
    await stage.ask("hello", "ok", theirs, user=MALLORY)
    assert stage.access.owners == owners
    await stage.stop()
    await stage.start()
    await eventually(lambda: stage.access.bound == {id}, "the admission")
    assert stage.access.owners == owners


async def test_a_strangers_name_stays_text(everywhere):
    stage = everywhere
    name = "[a](https://x.example) @everyone\n• 1"
    await stage.start()
    stage.bot._admission.strangers.note(Inbound("1", Place("9"), Sender("77", name), "hi"), 0)
    await stage.sees("[a](https://x.example) @")
    [notice] = stage.platform.chats[stage.chat]
    assert not notice.pings and "\n• 1" not in notice.text


async def test_a_flood_of_strangers_makes_one_message_and_a_restart_repeats_none(stage, monkeypatch):
    monkeypatch.setattr(strangers, "GATHER_SECS", 3600)
    await stage.start()
    waiting = stage.bot._admission.strangers
    for user in range(7000, 7020):
        await stage.say("hi", stage.platform.dm(user), user=user)
    await eventually(lambda: len(waiting._waiting) == 20, "the whole flood")
    reported_at = waiting._due_at
    await waiting._report(reported_at)
    await stage.sees("Not admitted")
    await stage.say("hi", stage.platform.dm(7020), user=7020)
    await eventually(lambda: waiting._waiting, "the late stranger")
    assert waiting._due_at > reported_at + strangers.FIRST_PAUSE_SECS / 2
    assert len(await told(stage)) == 1 and len(stage.platform.buttons(stage.chat)) == strangers.MAX_NAMED

    monkeypatch.setattr(strangers, "GATHER_SECS", 0)
    await stage.stop()
    await stage.start()
    await stage.say("hi", stage.platform.dm(7000), user=7000)
    waiting = stage.bot._admission.strangers
    await eventually(lambda: "7000" in waiting._seen and not waiting._waiting, "the report")
    assert len(await told(stage)) == 1


async def test_an_owner_hears_that_discord_refused_the_content_intent(stage, monkeypatch):
    for wait in ("IDENTIFY_SECS", "RECONNECT_SECS"):
        monkeypatch.setattr(f"zeroclaw_channels.discord.connection.{wait}", 0)
    stage.platform.application["flags"] = 0
    await stage.start()
    [alert] = await eventually(lambda: stage.platform.texts(stage.chat), "the alert")
    assert "only direct messages and mentions" in alert and "review" in alert and "restart" in alert

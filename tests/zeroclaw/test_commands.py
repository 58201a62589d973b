import time
from dataclasses import replace

import pytest

from tests.sims.model import Answer
from tests.sims.platform import ALICE, MALLORY
from tests.sims.stage import staged
from zeroclaw.chat.commands.table import Commands
from zeroclaw.core.request import ChatOrigin, Command, Content, TurnRequest
from zeroclaw_channels import Inbound, Place, Press, Quote, Sender


@pytest.mark.parametrize(
    ("text", "command"),
    [
        ("/new", Command("new")),
        (" !STOP ", Command("stop")),
        ("/clear", Command("new")),
        ("!model vendor/big-1", Command("model", "vendor/big-1")),
        ("/stop now", Command("stop", "now")),
        ("!new idea: a bot", None),
        ("／stop", Command("stop")),
        ("！ｎｅｗ", Command("new")),
        ("/stop!", Command("stop")),
        ("/new " + "why? " * 100, Command("new", ("why? " * 100).strip())),
        ("/usr/bin is where?", None),
        ("/help/me", None),
        ("please /stop", None),
    ],
)
def test_what_is_a_command(text, command):
    assert Commands().parse(text) == command


async def test_help_lists_every_command_and_new_forgets(everywhere):
    stage = everywhere
    stage.model.will(Answer("One"), Answer("Two"))
    await stage.start()
    await stage.ask("remember the llama", "One")
    await stage.ask("!help", "List the commands")
    await stage.ask("!new", "Started a new conversation")
    await stage.ask("hello", "Two")
    assert all(f"{name}: " in stage.platform.text(stage.chat) for name in stage.bot.commands)
    assert "llama" not in stage.model.requests[1].text


async def test_a_command_that_fails_says_so_and_does_not_wait_for_a_restart(stage):
    async def fail(*_):
        raise RuntimeError("a bug")

    await stage.start()
    stage.store.conversations.start_over = fail
    await stage.ask("!new", "Something went wrong")
    assert await stage.store.inbox.waiting(stage.bot.name) == []


async def test_no_model_sees_the_address_of_a_sign_in_through_an_edit_or_a_quotation(stage):
    await stage.start()
    asked = Inbound("7", Place(stage.chat), Sender(stage.platform.user_id(ALICE)), "hello")
    pasted = replace(asked, text=f"http://127.0.0.1/sign-in/{'0' * 32}/callback?code=the-code")
    for message in (
        asked,
        pasted.as_edit(time.time()),
        replace(asked, id="8", quote=Quote("Alice", pasted.text)),
    ):
        await stage.bot.receive([message])
        await stage.rests()
    _, second = stage.model.requests
    assert "the-code" not in second.text


async def test_commands_are_not_delayed_by_a_turn_and_new_ends_it(stage):
    stage.model.will(Answer("On and on ", ending="silent"), Answer("Afresh"))
    await stage.start()
    await stage.say("talk")
    await stage.sees("On and on")
    await stage.say("/usage")
    await stage.sees("This conversation:")
    await stage.ask("/new", "Started a new conversation")
    await stage.ask("hello", "Afresh")
    assert "On and on" not in stage.model.requests[1].text


async def test_retry_asks_the_same_question_without_the_old_answer(stage):
    stage.model.will(Answer("Poor"), Answer("Better"), Answer("Best"))
    await stage.start()
    await stage.ask("/retry", "nothing to retry")
    await stage.ask("question", "Poor")
    await stage.ask("/retry", "Better")
    await stage.ask("/retry", "Best")
    assert stage.model.requests[0].body == stage.model.requests[1].body == stage.model.requests[2].body


async def test_the_model_and_its_thinking_can_be_changed_and_reset(stage):
    stage.runtime["thinking"] = {"default_level": "low"}
    stage.model.will(Answer("One"), Answer("Two"))
    await stage.start()
    await stage.ask("/model", "Model: sim")
    await stage.say("/model bigger")
    await stage.say("/thinking high")
    await stage.ask("a", "One")
    await stage.say("/model reset")
    await stage.say("/thinking reset")
    await stage.ask("b", "Two")
    chosen = [(seen.body["model"], seen.body["reasoning_effort"]) for seen in stage.model.requests]
    assert chosen == [("bigger", "high"), ("sim", "low")]


async def test_only_a_user_admitted_by_name_changes_the_model(stage):
    stage.channel["allowed_users"], theirs = ["*"], stage.platform.dm(MALLORY)
    await stage.start()
    await stage.ask("/model dearest", "admitted by name", theirs, user=MALLORY)
    await stage.ask("hello", "ok", theirs, user=MALLORY)
    assert stage.model.requests[0].body["model"] == "sim"


async def test_usage_is_counted_and_the_daily_budget_holds_across_a_restart(stage, usage_time):
    stage.runtime["max_tokens_per_day"] = 1000
    stage.model.will(Answer("Dear", input_tokens=1200))
    await stage.start()
    await stage.ask("a", "Dear")
    await stage.stop()
    await stage.start()
    await stage.ask("/usage", "1,200 tokens in")
    await stage.ask("b", "used up its tokens for today")
    assert len(stage.model.requests) == 1


async def test_a_question_that_comes_with_new_opens_the_new_conversation(everywhere):
    stage = everywhere
    stage.model.will(Answer("One"), Answer("Lima"))
    await stage.start()
    await stage.ask("remember the llama", "One")
    await stage.ask("/new what is the capital of Peru?", "Lima")
    seen = stage.model.requests[1].text
    assert "capital of Peru?" in seen and "llama" not in seen and "/new" not in seen


async def test_a_setting_made_at_a_channels_top_level_says_that_it_holds_for_its_thread(tmp_path):
    async with staged(tmp_path, "slack") as stage:
        await stage.start()
        await stage.ask("!thinking high", "this thread only", stage.platform.group())


async def test_a_guests_button_presses_count_toward_their_limit(stage):
    stage.channel |= {"allowed_users": ["*"], "messages_per_minute": 2}
    await stage.start()
    asked = TurnRequest(ChatOrigin("1"), Place(stage.chat), Sender("7"), Content(""))
    [button] = stage.bot._commands.buttons.offer(asked, {"Help": Command("help")})
    for _ in range(20):
        assert stage.bot.press(Press(Sender("7"), button.value)) is None
    await stage.rests()
    assert stage.platform.text(stage.chat).count("List the commands") == 2
    assert "expired" in stage.bot.press(Press(Sender("7"), "command:from-before-a-restart"))

"""The Matrix adapter under a daemon, on a simulated homeserver."""

import asyncio
from contextlib import aclosing
from functools import partial

import pytest

from tests.sims.matrix import BOT, PASSWORD, TOKEN
from tests.sims.model import Answer
from tests.sims.platform import ALICE, BOB, MALLORY, Fault
from tests.sims.server import eventually
from tests.sims.stage import staged
from zeroclaw_channels import Inbound, Place, Sender, create_channel
from zeroclaw_channels.errors import Fatal
from zeroclaw_config.schema.channels import MatrixConfig

WORDS = [f"word{n}" for n in range(40)]
TEXT = " ".join(WORDS)
ENDLESS = Answer("On and on ", ending="silent")
WRITE = Answer("Writing.", calls=[("file_write", {"path": "a.txt", "content": "x"})])


@pytest.fixture
async def stage(tmp_path):
    async with staged(tmp_path, "matrix") as stage:
        yield stage


def channel_of(stage, **keys):
    return aclosing(create_channel("matrix.main", MatrixConfig(**stage.platform.table() | keys)))


def use_password(stage):
    del stage.channel["access_token"]
    stage.channel |= {"user_id": BOT, "password": PASSWORD}


def asked(stage):
    """The text of the last user message of each request to the model."""
    return [str(seen.body["messages"][-1]["content"]) for seen in stage.model.requests]


def in_three_steps(stage, text, chat=None):
    """An answer that goes on only as it shows, so that it takes two edits at any speed."""
    shown = partial(stage.platform.text, chat or stage.chat)
    pauses = {"word13": lambda: "word12" in shown(), "word26": lambda: "word25" in shown()}
    return Answer(text, pauses=pauses)


async def test_a_reply_grows_in_one_message_and_pings_nobody(stage):
    matrix = stage.platform
    stage.model.will(in_three_steps(stage, f"@room {matrix.user_id(BOB)} {TEXT}"))
    await stage.start()
    question = await stage.say("hello")
    await stage.sees(WORDS[-1])
    await stage.rests()
    [message] = matrix.chats[stage.chat]
    assert message.text.split()[2:] == WORDS and not message.pings
    assert sum(call.op == "edit" for call in matrix.calls) >= 2
    assert any(call.op == "typing" for call in matrix.calls) and not matrix.typing
    await eventually(lambda: matrix.marks(stage.chat, question) == {"✅"}, "the last mark alone")


@pytest.mark.parametrize(("mode", "texts"), [("off", ["One.\n\nTwo."]), ("multi_message", ["One.", "Two."])])
async def test_the_other_modes_edit_nothing(stage, mode, texts):
    stage.channel |= {"stream_mode": mode, "multi_message_delay_ms": 0}
    stage.model.will(Answer("One.\n\nTwo.", words_per_sec=50))
    await stage.start()
    await stage.ask("hello", "Two.")
    assert stage.platform.texts(stage.chat) == texts
    assert not any(call.op == "edit" for call in stage.platform.calls)


@pytest.mark.parametrize(
    "fault", [Fault("lost"), Fault("flood", "edit", seconds=0.05), Fault("down", "edit")]
)
async def test_a_failed_call_loses_and_doubles_nothing(stage, fault):
    stage.platform.faults.append(fault)
    stage.model.will(in_three_steps(stage, TEXT))
    await stage.start()
    await stage.ask("hello", WORDS[-1])
    assert stage.platform.texts(stage.chat) == [TEXT] and fault.times == 0


async def test_a_draft_that_was_removed_is_sent_again(stage):
    removed = asyncio.Event()
    stage.model.will(Answer(TEXT, pauses={"word20": removed.is_set}))
    await stage.start()
    await stage.say("hello")
    await stage.sees(WORDS[0])
    stage.platform.remove(stage.chat, stage.platform.chats[stage.chat][0].id)
    removed.set()
    await stage.sees(WORDS[-1])
    await stage.rests()
    assert stage.platform.texts(stage.chat) == [TEXT]


async def test_a_gap_is_filled_in_order_and_nothing_is_heard_twice(stage):
    await stage.say("before the first start")
    await stage.start()
    await stage.ask("first", "ok")
    await stage.crash()
    for n in range(3):
        await stage.say(f"missed{n}")
        for _ in range(70):
            stage.platform.post(stage.chat, {"msgtype": "m.notice", "body": "another bot's chatter"})
    await stage.start()
    await eventually(lambda: "missed2" in asked(stage)[-1], "the last missed message")
    await stage.rests()
    said = stage.model.requests[-1].text
    assert [said.count(text) for text in ("first start", "chatter", "missed0", "missed1")] == [0, 0, 1, 1]
    assert said.index("missed0") < said.index("missed1") < said.index("missed2")


async def test_only_an_admitted_users_invitation_counts_and_only_what_follows_it(stage):
    matrix = stage.platform
    await stage.start()
    theirs = matrix.room(MALLORY, bot="invite")
    ours = matrix.room(ALICE, bot="invite")
    await stage.say("said too early", ours)
    await eventually(lambda: matrix.membership(ours) == "join", "the bot to join")
    await stage.ask("welcome", "ok", ours)
    assert len(asked(stage)) == 1 and "welcome" in asked(stage)[0]
    assert matrix.membership(theirs) == "invite"

    await stage.stop()
    stage.channel["allowed_users"].append(matrix.user_id(MALLORY).upper())
    await stage.start()
    await eventually(lambda: matrix.membership(theirs) == "join", "the waiting invitation to be accepted")


async def test_allowed_rooms_keep_the_bot_out_of_others(stage):
    matrix = stage.platform
    other, invited = matrix.dm(BOB), matrix.room(ALICE, bot="invite")
    stage.channel["allowed_rooms"] = [stage.chat]
    await stage.start()
    await stage.say("elsewhere", other, user=BOB)
    await stage.ask("here", "ok")
    assert len(asked(stage)) == 1 and matrix.membership(invited) == "invite"


async def test_in_a_group_a_mention_opens_a_thread_that_needs_no_more_mentions(stage):
    matrix = stage.platform
    group = matrix.group()
    stage.channel["mention_only"] = True
    stage.model.will(Answer("First."), Answer("Second."))
    await stage.start()
    await stage.say("chatter", group)
    root = await stage.say("question", group, mention=True)
    await stage.sees("First.", group)
    await stage.rests()
    await stage.ask("and then?", "Second.", group, thread=root)
    assert [message.thread for message in matrix.chats[group]] == [root, root]
    assert len(asked(stage)) == 2 and "Bot:" not in asked(stage)[0]


async def test_a_reply_to_the_bot_is_addressed_and_quotes_its_final_text(stage):
    group = stage.platform.group()
    stage.channel |= {"mention_only": True, "reply_in_thread": False}
    stage.model.will(in_three_steps(stage, TEXT, group))
    await stage.start()
    await stage.ask("question", WORDS[-1], group, mention=True)
    await stage.ask("why?", "ok", group, reply_to=stage.platform.chats[group][0].id)
    assert WORDS[-1] in asked(stage)[-1]


async def test_a_long_thread_gives_its_root_and_its_newest_messages(stage):
    group = stage.platform.group()
    root = await stage.say("root", group)
    ids = [await stage.say(f"m{n}", group, thread=root) for n in range(42)]
    async with channel_of(stage) as channel:
        await channel.login()
        quotes = await channel.earlier(Inbound(ids[40], Place(group, root, True), Sender("x"), "m40"))
    assert [quote.text for quote in quotes] == ["root", *(f"m{n}" for n in range(10, 40))]
    assert quotes[1].omitted_before == 10


async def test_an_edited_question_is_answered_anew_but_not_for_somebody_elses_edit(stage):
    group = stage.platform.group()
    stage.channel["reply_in_thread"] = False
    stage.model.will(Answer("Madrid."), Answer("Lisbon."))
    await stage.start()
    question = await stage.say("capital of Spain?", group)
    await stage.sees("Madrid.", group)
    await stage.rests()
    await stage.platform.edit(group, question, "forged", user=BOB)
    await stage.platform.edit(group, question, "capital of Portugal?")
    await stage.sees("Lisbon.", group)
    assert "Portugal" in asked(stage)[-1] and not any("forged" in text for text in asked(stage))


@pytest.mark.parametrize("how", ["reaction", "word"])
async def test_an_approval_is_answered_by(stage, how):
    matrix = stage.platform
    stage.model.will(WRITE, Answer("Done."))
    await stage.start()
    await stage.say("write it")
    prompt = await eventually(lambda: [m for m in matrix.chats[stage.chat] if "Approve" in m.buttons])
    await eventually(lambda: {"👍", "👎"} <= matrix.marks(stage.chat, prompt[0].id), "the reactions to press")
    await matrix.press(stage.chat, "Deny", user=MALLORY)
    if how == "reaction":
        matrix.react(stage.chat, prompt[0].id, "👍🏽")
    else:
        await stage.say("yes")
    await stage.sees("Done.")
    assert (stage.workspace / "a.txt").read_text() == "x"
    await eventually(lambda: not matrix.marks(stage.chat, prompt[0].id), "the reactions to go")


@pytest.mark.parametrize("how", ["reaction", "word"])
async def test_a_turn_is_stopped_by(stage, how):
    stage.model.will(ENDLESS)
    await stage.start()
    await stage.say("go")
    await stage.sees("On and on")
    if how == "reaction":
        stage.platform.react(stage.chat, stage.platform.chats[stage.chat][0].id, "🛑")
    else:
        await stage.say("!stop")
    await stage.sees("Stopped")


async def test_malformed_events_cost_only_themselves(stage):
    await stage.start()
    for content in (
        {"msgtype": "m.text", "body": 5},
        {"msgtype": ["m.text"], "body": "x"},
        {"msgtype": "m.image", "body": "x", "info": "none"},
        {"msgtype": "m.text", "m.relates_to": {"rel_type": "m.replace", "event_id": "$unknown"}},
    ):
        stage.platform.post(stage.chat, content)
    alice = stage.platform.user_id(ALICE)
    stage.platform.add(stage.chat, alice, "m.reaction", {"m.relates_to": {"rel_type": "m.annotation"}})
    stage.platform.add(stage.chat, alice, "m.room.redaction", {"redacts": {}})
    await stage.ask("fine", "ok")
    assert len(asked(stage)) == 1


async def test_a_password_logs_in_once_and_again_only_after_a_logout(stage):
    matrix = stage.platform
    use_password(stage)
    await stage.start()
    await stage.stop()
    await stage.start()
    assert matrix.logins == 1
    del matrix.devices["syt_login_1"]
    matrix.wake()
    await eventually(lambda: matrix.logins == 2, "a new login")
    await stage.ask("hello", "ok")


async def test_a_revoked_token_stops_the_bot_with_the_fix(stage):
    await stage.start()
    del stage.platform.devices[TOKEN]
    stage.platform.wake()
    connection = stage.daemon.bots.connections["matrix.main"]
    await eventually(lambda: connection.state == "stopped", "the bot to stop")
    assert "`access_token`" in connection.problem


async def test_a_proxys_error_page_does_not_stop_the_bot(stage):
    await stage.start()
    stage.platform.proxy_status = 404
    stage.platform.wake()
    connection = stage.daemon.bots.connections["matrix.main"]
    await eventually(lambda: connection.problem, "the outage to be noticed")
    stage.platform.proxy_status = None
    await stage.ask("hello", "ok")


async def test_a_check_leaves_no_device_and_no_keys_and_explains_the_limit(stage):
    async with channel_of(
        stage, access_token="", user_id="bot", password=PASSWORD, rate_limits={}
    ) as channel:
        assert await channel.login() == BOT
        fixes = {finding.subject: finding.fix for finding in await channel.diagnose()}
    assert f"/users/{BOT}/override_ratelimit" in fixes.pop("rate limit") and not any(fixes.values())
    assert list(stage.platform.devices) == [TOKEN] and not stage.platform.keys.devices[BOT]


async def test_a_wrong_password_names_the_keys(stage):
    async with channel_of(stage, access_token="", user_id="bot", password="wrong") as channel:
        with pytest.raises(Fatal, match="`user_id` and `password`"):
            await channel.login()


async def test_a_direct_chat_is_found_or_made_once(stage):
    matrix = stage.platform
    matrix.group()
    async with channel_of(stage) as channel:
        await channel.login()
        assert await channel.private_place(matrix.user_id(ALICE)) == Place(stage.chat)
        first, second = await asyncio.gather(*(channel.private_place(matrix.user_id(BOB)) for _ in range(2)))
    assert first == second and matrix.membership(first.chat, matrix.user_id(BOB)) == "invite"


@pytest.mark.parametrize("encrypted", [False, True])
async def test_files_go_both_ways(stage, encrypted):
    matrix = stage.platform
    room = matrix.room(ALICE, encrypted=encrypted)
    (stage.workspace / "chart.png").write_bytes(b"the chart")
    stage.risk["auto_approve"] = ["send_file"]
    stage.model.will(Answer(calls=[("send_file", {"path": "chart.png"})]), Answer("Sent."))
    matrix.faults.append(Fault("lost", "upload"))
    await stage.start()
    await stage.ask("see this", "Sent.", room, files=[("notes.txt", "text/plain", b"the notes")])
    assert "the notes" in asked(stage)[0] and "see this" in asked(stage)[0]
    assert matrix.uploads == [(room, "chart.png", b"the chart")] and matrix.pictures == ["chart.png"]
    assert (b"the chart" in matrix.media.values()) is not encrypted

"""Two people on a Slack that allows so few edits that they are a crowd."""

import asyncio

import pytest

from tests.sims.model import Answer
from tests.sims.platform import BOB
from tests.sims.server import eventually
from tests.sims.stage import staged
from zeroclaw_channels import Place
from zeroclaw_channels.ratelimit.rules import Op, Rank

FIRST = "The first paragraph."
SECOND = "The second, which ends the reply."


@pytest.fixture
async def stage(tmp_path):
    """Alice's reply shows its first paragraph, and the model waits for `stage.gate` to end it."""
    async with staged(tmp_path, "slack") as stage:
        stage.channel["rate_limits"]["update"] = {"calls": 1, "seconds": 4, "burst": 1}
        await stage.start()
        stage.gate = asyncio.Event()
        talk = Answer("more " * 3000, words_per_sec=20)
        stage.model.will(talk, Answer(f"{FIRST}\n\n{SECOND}", gate=stage.gate))
        await stage.say("Go on and on.", stage.platform.dm(BOB), user=BOB)
        await stage.sees("more", stage.platform.dm(BOB))
        stage.question = await stage.say("And me?")
        await stage.sees(FIRST)
        yield stage


async def test_a_reply_ends_in_a_new_message_when_no_edit_is_left(stage):
    assert stage.platform.texts(stage.chat) == [FIRST]
    waiting = [stage.outbox.channel.budget.request(Op.EDIT, Place("other"), Rank.URGENT) for _ in range(9)]
    stage.gate.set()
    await stage.sees(SECOND)
    assert stage.platform.texts(stage.chat) == [FIRST, SECOND]
    assert not waiting[-1].granted.done()


async def test_what_was_held_back_is_never_shown_once_the_question_is_deleted(stage):
    await stage.platform.delete(stage.chat, stage.question)
    await stage.sees("the message was deleted")
    assert len(stage.platform.texts(stage.chat)) == 1
    assert "second" not in stage.platform.text(stage.chat)


async def test_after_a_crash_the_reply_is_finished_in_its_message(stage):
    await stage.crash()
    stage.model.respond = lambda seen: Answer(f"{FIRST}\n\n{SECOND}")
    del stage.channel["rate_limits"]["update"]
    await stage.start()
    await eventually(lambda: SECOND in stage.platform.text(stage.chat))
    assert len(stage.platform.texts(stage.chat)) == 1

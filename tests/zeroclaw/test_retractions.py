"""Deleted and edited messages. `tests/leaks` tries them beside everything else."""

import asyncio
import time

import pytest

from tests.sims.model import Answer
from tests.sims.platform import BOB
from tests.sims.server import eventually
from tests.sims.stage import staged
from tests.zeroclaw.shell import invoke
from zeroclaw.features.erasure import purge
from zeroclaw.features.erasure.feature import ErasureFeature
from zeroclaw.store import rewrites


@pytest.mark.parametrize("platform", ["discord", "slack"])
async def test_deleting_a_question_stops_its_turn_and_takes_its_file(tmp_path, platform):
    async with staged(tmp_path, platform) as stage:
        stage.model.will(Answer("So it is tulip77 ", ending="silent"), Answer("Hello"))
        await stage.start()
        id = await stage.say("it is tulip77", files=[("vault.txt", "text/plain", b"tulip77")])
        await stage.sees("So it is")
        assert list(tmp_path.rglob("vault.txt"))
        await stage.platform.delete(stage.chat, id)
        await stage.sees("the message was deleted")
        await stage.ask("hi", "Hello")
        assert "tulip77" not in stage.model.requests[-1].text + stage.platform.text(stage.chat)
        assert not list(tmp_path.rglob("vault.txt"))


@pytest.mark.parametrize("room", [1, 40])
async def test_a_summary_of_a_deleted_message_goes_and_nothing_is_summarised_again(stage, monkeypatch, room):
    monkeypatch.setattr(rewrites, "MAX_RESTORED_MESSAGES", room)
    stage.model.will(Answer("Noted"), Answer("Fine"), Answer("It was tulip77."), Answer("Hello"))
    await stage.start()
    id = await stage.say("it is tulip77")
    await stage.ask("and now?", "Fine")
    await stage.ask("/compact", "Summarised")
    await stage.platform.delete(stage.chat, id)
    await stage.ask("hi", "Hello")
    assert ("and now?" in stage.model.requests[-1].text) == (room > 1)
    assert len(stage.model.requests) == 4 and "tulip77" not in stage.model.requests[-1].text


async def test_a_turn_that_runs_starts_its_message_again_without_what_was_deleted(stage):
    group = stage.platform.group()
    stage.model.will(Answer("Noted"), Answer("Thinking ", ending="silent"), Answer("No idea"))
    await stage.start()
    id = await stage.say("it is tulip77", group, mention=True)
    await stage.say("what is it?", group, user=BOB, mention=True)
    await stage.sees("Thinking", group)
    await stage.platform.delete(group, id)
    await stage.sees("No idea", group)
    assert "tulip77" not in stage.model.requests[-1].text


async def test_an_older_message_takes_its_new_wording(stage):
    stage.model.will(Answer("One"), Answer("Two"), Answer("Three"))
    await stage.start()
    id = await stage.say("the door code is x4711")
    await stage.ask("thanks", "Two")
    await stage.platform.edit(stage.chat, id, "ask me for the code")
    await stage.ask("and?", "Three")
    sent = stage.model.requests[-1].text
    assert "ask me for the code" in sent and "x4711" not in sent and len(stage.model.requests) == 3


async def test_a_message_that_waits_to_steer_joins_as_edited(stage):
    stage.channel["busy_mode"] = "steer"
    gate = asyncio.Event()
    stage.model.will(Answer("Working ", gate=gate), Answer("Sent"))
    await stage.start()
    await stage.say("write it")
    await stage.sees("Working")
    id = await stage.say("send it to Odile")
    await stage.platform.edit(stage.chat, id, "send it to Bertram")
    [queue] = stage.queues.values()
    await eventually(lambda: "Bertram" in str(queue.turn.steering), "the edit")
    gate.set()
    await stage.sees("Sent")
    assert "Bertram" in stage.model.requests[-1].text and "Odile" not in stage.model.requests[-1].text


async def test_an_edit_while_the_daemon_is_down_is_answered_once(stage):
    stage.model.will(Answer("To Odile"), Answer("To Bertram"), Answer("Hello"))
    await stage.start()
    id = await stage.say("send it to Odile")
    await stage.sees("To Odile")
    await stage.rests()
    await stage.stop()
    await stage.platform.edit(stage.chat, id, "send it to Bertram")
    await stage.start()
    await stage.sees("To Bertram")
    await stage.rests()
    await stage.stop()
    await stage.start()
    await stage.ask("hi", "Hello")
    assert len(stage.model.requests) == 3 and "Odile" not in stage.model.requests[-1].text


async def test_pruning_takes_a_deleted_messages_words_out_of_the_index(stage, monkeypatch):
    monkeypatch.setattr(purge, "STEP_PAGES", 1)
    monkeypatch.setattr(purge, "purge", None)  # it would hold up every chat

    async def index():
        blocks = "SELECT block FROM passage_terms_data"
        return await stage.store.database.read(lambda db: b"".join(db.exec_driver_sql(blocks).scalars()))

    stage.model.will(Answer(" ".join(f"w{number}" for number in range(300))), Answer("Noted."))
    await stage.start()
    await stage.ask("I like oolong", "w299")
    id = await stage.say("it is zk449921")
    await stage.sees("Noted.")
    await stage.rests()
    assert (await invoke(stage.home, "history", "search", "zk449921")).exit_code == 0
    await stage.platform.delete(stage.chat, id)
    await stage.ask("hi", "ok")
    assert b"zk449921" in await index()

    await ErasureFeature(stage.store.database).prune(time.time())
    assert b"zk449921" not in await index()
    assert not await stage.store.deletions.owed_purges()
    assert "I like oolong" in (await invoke(stage.home, "history", "search", "oolong")).stdout

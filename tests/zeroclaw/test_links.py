"""One person with several accounts. Bob's account is Alice's second."""

import asyncio
import re

import pytest

from tests.sims.model import Answer
from tests.sims.platform import ALICE, BOB, MALLORY
from tests.sims.server import eventually
from tests.zeroclaw.shell import invoke
from tests.zeroclaw.test_other_chats import use
from zeroclaw.features.links.feature import LinksFeature


@pytest.fixture
async def stage(stage):
    del stage.agent["workspace"]
    stage.risk["level"] = "full"
    stage.channel["allowed_users"].append(str(MALLORY))
    await stage.start()
    return stage


async def as_(user, stage, tool, arguments, **how):
    return await use(stage, tool, arguments, stage.platform.dm(user), user=user, **how)


async def code_of(stage, user):
    await stage.ask("!link", "Give it to nobody", stage.platform.dm(user), user=user)
    return re.findall(r"!link ([\w-]+)", stage.platform.text(stage.platform.dm(user)))[-1]


async def link(stage, first=ALICE, second=BOB):
    chat = stage.platform.dm(second)
    await stage.ask(f"!link {await code_of(stage, first)}", stage.platform.name_of(first), chat, user=second)
    await stage.platform.press(chat, "Link", user=second)
    await stage.sees("Linked with", chat)
    await stage.sees("now linked", stage.platform.dm(first))


@pytest.mark.parametrize("order", [(ALICE, BOB), (BOB, ALICE)])
async def test_linking_loses_nothing_of_either_account(stage, order):
    for user in (ALICE, BOB):
        await as_(user, stage, "memory_store", {"key": "diet", "content": f"fact{user}"})
        await as_(user, stage, "file_write", {"path": "diary.txt", "content": f"note{user}"})
        await as_(user, stage, "cron_add", {"text": f"job{user}", "after_seconds": 3600})
    await link(stage, *order)
    for asker in (ALICE, BOB):
        found = await as_(asker, stage, "memory_recall", {}) + await as_(asker, stage, "cron_list", {})
        found += await as_(asker, stage, "content_search", {"pattern": "note"})
        assert all(f"{what}{user}" in found for what in ("fact", "note", "job") for user in (ALICE, BOB))


async def test_a_link_that_a_crash_cuts_off_still_joins_the_files(stage, monkeypatch):
    bobs, cut_off = stage.platform.dm(BOB), asyncio.Event()

    async def hang(*_):
        cut_off.set()
        await asyncio.Future()

    await as_(BOB, stage, "file_write", {"path": "diary.txt", "content": "xk1"})
    await stage.ask(f"!link {await code_of(stage, ALICE)}", "Link only if", bobs, user=BOB)
    with monkeypatch.context() as patch:
        patch.setattr(LinksFeature, "_move_files", hang)
        await stage.platform.press(bobs, "Link", user=BOB)
        await cut_off.wait()
        await stage.crash()
    await stage.start()
    await stage.sees("Linked with", bobs)
    assert "xk1" in await as_(BOB, stage, "file_read", {"path": "diary.txt"})


async def test_they_share_a_zone_and_a_limit_but_no_role(stage, usage_time):
    bobs = stage.platform.dm(BOB)
    await stage.ask("!timezone Asia/Tokyo", "Tokyo", bobs, user=BOB)
    await link(stage)
    await stage.ask("!timezone", "Tokyo")
    await stage.ask("!ban 5", "Only an owner", bobs, user=BOB)
    stage.runtime["max_tokens_per_user_per_day"] = 1
    await stage.reload()
    stage.model.will(Answer("The first."))
    await stage.ask("hello", "The first.")
    await stage.ask("hello", "used up", bobs, user=BOB)


async def test_a_code_works_for_one_account_and_not_after_a_group_has_seen_it(stage):
    group, mallorys = stage.platform.group(), stage.platform.dm(MALLORY)
    code = await code_of(stage, ALICE)
    await stage.ask(f"!link {code}", "Link only if", stage.platform.dm(BOB), user=BOB)
    await stage.ask(f"!link {code}", "wrong, used", mallorys, user=MALLORY)
    code = await code_of(stage, ALICE)
    await stage.ask(f"!link {code}", "works no more", group, user=BOB)
    await stage.say(f"!link {code}", mallorys, user=MALLORY)
    await eventually(lambda: stage.platform.text(mallorys).count("wrong, used") == 2)
    await stage.platform.press(stage.platform.dm(BOB), "Link", user=BOB)
    await stage.sees("wrong, used", stage.platform.dm(BOB))


async def test_unlinking_gives_back_facts_chats_and_attachments(stage):
    bobs = stage.platform.dm(BOB)
    await stage.ask("early", "ok", bobs, user=BOB, files=[("a.txt", "text/plain", b"xk1")])
    await link(stage)
    for user in (ALICE, BOB):
        fact = {"key": f"of{user}", "content": f"fact{user}"}
        await as_(user, stage, "memory_store", fact, files=[(f"{user}.txt", "text/plain", b"xk%d" % user)])
    await stage.ask("!unlink", "keeps the files", bobs, user=BOB)
    for user, other in ((ALICE, BOB), (BOB, ALICE)):
        found = await as_(user, stage, "memory_recall", {})
        assert f"fact{user}" in found and f"fact{other}" not in found
    assert (await invoke(stage.home, "history", "forget", f"discord:{BOB}", "--yes")).exit_code == 0
    assert [path.name for path in stage.home.glob("agents/**/*.txt")] == [f"{ALICE}.txt"]


async def test_an_attachment_that_has_moved_still_goes_with_its_message(stage):
    bobs = stage.platform.dm(BOB)
    id = await stage.say("keep", bobs, user=BOB, files=[("a.txt", "text/plain", b"xk1")])
    await stage.sees("ok", bobs)
    await link(stage)
    await stage.platform.delete(bobs, id)
    await eventually(lambda: not list(stage.home.glob("agents/**/a.txt")), "the file to go")


async def test_forgetting_one_account_forgets_the_person(stage):
    await link(stage)
    stage.model.will(Answer("One."))
    await stage.ask("xk1", "One.")
    await as_(BOB, stage, "memory_store", {"key": "diet", "content": "xk2"})
    assert (await invoke(stage.home, "history", "forget", f"discord:{BOB}", "--yes")).exit_code == 0
    assert "xk" not in (await invoke(stage.home, "history", "export")).stdout
    assert "xk" not in await as_(ALICE, stage, "memory_recall", {})

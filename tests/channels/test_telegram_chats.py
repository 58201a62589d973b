"""Statuses, hidden history and usernames on Telegram."""

import time

import pytest

from tests.channels.listening import rigged
from tests.sims.platform import ALICE, BOB
from zeroclaw_channels import Place, Sender
from zeroclaw_channels.chats import Location, Rights


@pytest.fixture
async def rig():
    async with rigged("telegram") as rig:
        yield rig


async def test_each_status_has_its_rights(rig):
    chat = rig.sim.group()
    for member, rights in [
        ({"status": "creator"}, Rights(True, True)),
        ({"status": "kicked"}, Rights()),
        ({"status": "restricted", "is_member": True, "can_send_messages": True}, Rights(True, True)),
        ({"status": "restricted", "is_member": True, "can_send_messages": False}, Rights(read=True)),
        ({"status": "restricted", "is_member": False, "can_send_messages": True}, Rights()),
        ({"status": "something new"}, Rights()),
    ]:
        rig.sim.members[chat][BOB] = member
        assert await rig.channel.chats.rights("22", chat) == rights
    rig.sim.rooms[chat]["permissions"] = {}
    assert await rig.channel.chats.rights("11", chat) == Rights(read=True)


async def test_a_hidden_past_begins_when_a_person_was_first_seen(rig):
    sim, chats, chat = rig.sim, rig.channel.chats, rig.sim.group("ops")
    del sim.rooms[chat]["has_visible_history"]
    started = time.time()
    async with rig.listening():
        sim.seed(chat, "first", 1000)
        sim.seed(chat, "also", 1000, user=BOB)
        sim.post(
            chat, user=BOB, date=2000, new_chat_members=[{"id": BOB, "is_bot": False, "first_name": "B"}]
        )
        sim.seed(chat, "last", 3000)
        await rig.heard.holds("last")
    assert (await chats.describe(chat)).name == "ops" and not sim.lookups
    alice, bob, unseen = [(await chats.rights(user, chat)).read_since for user in ("11", "22", "33")]
    assert (alice, bob) == (1000, 2000) and unseen >= started


async def test_a_group_that_has_moved_on_is_not_listed(rig):
    sim, old, other = rig.sim, rig.sim.group(), rig.sim.group()
    async with rig.listening():
        await sim.say(old, "hello")
        sim.post(old, migrate_to_chat_id=-1007)
        await sim.say(other, "last")
        await rig.heard.holds("last")
    assert [group.id for group in await rig.channel.chats.of_bot()] == [other]


async def test_a_group_that_removes_the_bot_without_a_notice_is_not_listed(rig):
    sim, left, promoted = rig.sim, rig.sim.group(), rig.sim.group()
    async with rig.listening():
        for chat, status in ((left, "kicked"), (promoted, "administrator")):
            await sim.say(chat, status)
            await rig.heard.holds(status)
            sim.push("my_chat_member", {"chat": {"id": int(chat)}, "new_chat_member": {"status": status}})
        await sim.say(sim.dm(), "last")
        await rig.heard.holds("last")
    assert [group.id for group in await rig.channel.chats.of_bot()] == [promoted]


async def test_a_username_has_an_id_once_its_owner_has_spoken(rig):
    sim, chat = rig.sim, rig.sim.group()
    async with rig.listening():
        await sim.say(chat, "hello", user=BOB)
        await sim.say(chat, "tell @USER22 and @nobody", user=ALICE, mention=True)
        message = await rig.heard.holds("tell @USER22 and @nobody")
    assert message.mentions == (Sender("22", "User22", "user22"), Sender("", "@nobody", "nobody"))


async def test_a_link_names_a_group_a_topic_and_a_message(rig):
    locate = rig.channel.chats.locate
    assert await locate("https://t.me/c/123/45?single") == Location(Place("-100123", group=True), "45")
    assert await locate("t.me/c/123/7/45") == Location(Place("-100123", "7", group=True), "45")
    assert await locate("https://t.me/somebody/45") is None

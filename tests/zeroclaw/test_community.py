"""Admission by group, and what keeps a public server fair."""

import asyncio
import random

import pytest

from tests.sims.discord_people import GUILD
from tests.sims.model import Answer
from tests.sims.platform import ALICE, BOB, MALLORY
from tests.sims.server import eventually
from tests.sims.stage import staged
from tests.zeroclaw.test_other_chats import run_now, use
from zeroclaw.chat.admission import groups
from zeroclaw.chat.admission.private_chats import NOT_IN_PRIVATE
from zeroclaw.chat.admission.strangers import NOT_ADMITTED
from zeroclaw.chat.limits import Claimant, Slots
from zeroclaw.chat.turns.fairness import fair_position
from zeroclaw.core.request import ChatOrigin, Content, Trigger, TurnRequest
from zeroclaw.store.inbox import InboxMessage
from zeroclaw.store.keys import place_from_key, place_key
from zeroclaw_channels import Place, Sender


def by_group(stage):
    """Alice is listed, and Bob is in the group."""
    staff = stage.platform.user_group(BOB)
    stage.channel |= {"allowed_users": [stage.platform.user_id(ALICE)], "allowed_groups": [staff]}
    return staff


async def is_heard(stage, user, chat=None):
    """Alice's question, which comes later, shows that theirs has been dealt with."""
    chat = chat or stage.platform.dm(user)
    number = random.getrandbits(40)
    stage.model.respond = lambda seen: Answer(
        f"Seen {seen.body['messages'][-1]['content'][-40:].split()[-1]}"
    )
    await stage.say(f"probe{number}", chat, user=user, mention=True)
    await stage.ask(f"fence{number}", f"Seen fence{number}")
    await stage.rests()
    return any(f"probe{number}" in seen.text for seen in stage.model.requests)


@pytest.fixture
def public(stage):
    stage.channel["allowed_users"].append("*")
    return stage


async def test_a_group_admits_its_people_as_members_until_they_leave(everywhere, monkeypatch):
    monkeypatch.setattr(groups, "REFRESH_SECS", 0.05)
    stage = everywhere
    staff = by_group(stage)
    await stage.start()
    assert await is_heard(stage, BOB) and not await is_heard(stage, MALLORY)
    assert "cron_add" in next(seen.text for seen in stage.model.requests if "probe" in seen.text)
    await stage.platform.set_in(staff, BOB, False)
    await eventually(lambda: not stage.access.in_groups, "the look-up")
    assert not await is_heard(stage, BOB)


async def test_the_job_of_somebody_who_has_left_does_not_run(stage):
    staff, bobs = by_group(stage), stage.platform.dm(BOB)
    await stage.start()
    await use(stage, "cron_add", {"text": "Stand-up!", "after_seconds": 3600}, bobs, user=BOB)
    await stage.crash()
    await stage.start()
    await stage.platform.set_in(staff, BOB, False)
    await run_now(stage)
    await eventually(lambda: not stage.access.in_groups, "the look-up")
    await stage.rests()
    assert "Stand-up!" not in stage.platform.texts(bobs)


async def test_taking_out_one_group_stops_no_turn_of_anothers_member(stage):
    staff, gate = by_group(stage), asyncio.Event()
    stage.channel["allowed_groups"].append(stage.platform.user_group(MALLORY))
    stage.model.will(Answer("Slow one", gate=gate))
    await stage.start()
    await stage.say("go", stage.platform.dm(BOB), user=BOB)
    await stage.sees("Slow", stage.platform.dm(BOB))
    stage.channel["allowed_groups"] = [staff]
    await stage.reload()
    gate.set()
    await stage.rests()
    assert list(stage.ended.outcomes.values()) == ["answered"]


async def test_in_an_outage_the_known_stay_in_and_nobody_new_gets_in(tmp_path):
    async with staged(tmp_path, "slack") as stage:
        staff = by_group(stage)
        await stage.start()
        assert await is_heard(stage, BOB)
        asked = stage.platform.requests["usergroups.users.list"]
        assert await is_heard(stage, BOB) and stage.platform.requests["usergroups.users.list"] == asked
        await stage.crash()
        await stage.platform.set_in(staff, MALLORY, True)
        stage.platform.scopes.discard("usergroups:read")
        await stage.start()
        assert await is_heard(stage, BOB) and not await is_heard(stage, MALLORY)


async def test_a_colleague_is_told_once_in_private_and_the_owner_gets_a_button(tmp_path):
    async with staged(tmp_path, "slack") as stage:
        group, theirs = stage.platform.group(), stage.platform.dm(MALLORY)
        await stage.start()
        assert not await is_heard(stage, MALLORY, group)
        await eventually(lambda: stage.platform.buttons(stage.chat), "the Admit button")
        await stage.crash()
        await stage.start()
        assert not await is_heard(stage, MALLORY)
        assert stage.platform.texts(theirs) == [NOT_ADMITTED] and not stage.platform.texts(group)


@pytest.mark.parametrize(("setting", "refused"), [("members", MALLORY), ("off", BOB)])
async def test_direct_messages_can_be_narrowed(public, setting, refused):
    public.channel["direct_messages"] = setting
    await public.start()
    assert not await is_heard(public, refused) and not await is_heard(public, refused)
    assert public.platform.texts(public.platform.dm(refused)) == [NOT_IN_PRIVATE]
    assert await is_heard(public, refused, public.platform.group())


async def test_a_guest_from_another_server_is_not_heard_in_private(public):
    public.channel["guild_ids"] = [GUILD]
    await public.platform.set_in(GUILD, MALLORY, False)
    await public.start()
    assert not await is_heard(public, MALLORY)


async def test_an_owner_bans_by_a_reply_and_it_holds_after_a_crash(public):
    stage, group = public, public.platform.group()
    await stage.start()
    id = await stage.say("spam", group, user=MALLORY)
    await stage.ask("!ban", "Only an owner", group, user=BOB, reply_to=id)
    await stage.ask("!ban Mallory", "Add the person's id")
    await stage.ask(f"!ban {ALICE}", "cannot be banned")
    await stage.ask("!ban", "Banned", group, reply_to=id)
    await stage.crash()
    await stage.start()
    assert not await is_heard(stage, MALLORY, group)
    await stage.ask(f"!unban {MALLORY}", "no longer banned")
    assert await is_heard(stage, MALLORY, group)


async def test_guest_tools_are_for_guests_alone(public):
    public.risk["guest_tools"] = ["glob_*", "shell"]
    public.risk["auto_approve"] = []
    (public.workspace / "shared").mkdir()
    for name in ("diary.md", "shared/faq.md"):
        (public.workspace / name).touch()
    await public.start()
    found = await use(
        public, "glob_search", {"pattern": "**/*.md"}, public.platform.dm(MALLORY), user=MALLORY
    )
    assert "faq.md" in found and "diary.md" not in found
    await public.ask("hello", "ok")
    guests, owners = (
        {tool["function"]["name"] for tool in seen.body["tools"]} for seen in public.model.requests[1:]
    )
    assert guests == {"glob_search"} and "file_read" in owners


async def test_under_per_person_answers_stream_side_by_side_from_separate_histories(stage):
    stage.channel["conversation"] = "per_person"
    group, gate = stage.platform.group(), asyncio.Event()
    stage.model.will(Answer("Slow one ", gate=gate), Answer("Quick."), Answer("Again."))
    await stage.start()
    await stage.say("my boat is Petrel", group)
    await stage.sees("Slow one", group)
    await stage.say("mine is Tern", group, user=BOB)
    await stage.sees("Quick.", group)
    gate.set()
    await stage.ask("which is mine?", "Again.", group, user=BOB)
    assert "Tern" in stage.model.requests[-1].text and "Petrel" not in stage.model.requests[-1].text


async def test_a_limit_is_told_once(public, usage_time):
    public.runtime["max_tokens_per_user_per_day"] = 1
    group = public.platform.group()
    await public.start()
    for _ in range(4):
        await public.say("hello", group, user=MALLORY)
    await eventually(lambda: len(public.ended.outcomes) == 4, "the turns")
    await public.rests()
    assert ["used up" in text for text in public.platform.texts(group)] == [False, True]


async def test_a_guests_attachment_is_cut_and_weighs_on_nobody_else(public):
    group = public.platform.group()
    public.model.will(Answer("One."), Answer("Two."), Answer("Three."))
    await public.start()
    await public.ask(
        "read", "was cut", group, user=MALLORY, files=[("a.txt", "text/plain", b"spam " * 40_000)]
    )
    await public.ask("hi", "Two.", group, user=BOB)
    await public.ask("and?", "Three.", group, user=MALLORY)
    first, bobs, again = (seen.text.count("spam") for seen in public.model.requests)
    assert (bobs, again) == (0, first) and 3000 < first <= 4000


@pytest.mark.parametrize("seed", range(20))
def test_people_take_turns_keep_their_own_order_and_go_before_jobs(seed):
    chance = random.Random(seed)
    waiting = []
    for id in range(30):
        sender = chance.choice("aaabcj")
        origin = Trigger("job", str(id)) if sender == "j" else ChatOrigin(str(id))
        request = TurnRequest(origin, Place("1", group=True), Sender(sender), Content(""))
        waiting.insert(fair_position(request, waiting, None), InboxMessage(id, request))
    senders = [job.request.principal.id for job in waiting]
    rounds = [99 if sender == "j" else senders[:at].count(sender) for at, sender in enumerate(senders)]
    assert rounds == sorted(rounds)
    for sender in "abcj":
        ids = [job.id for job in waiting if job.request.principal.id == sender]
        assert ids == sorted(ids)


def test_an_album_stays_whole_in_somebody_elses_flood():
    waiting = []
    for id, sender in enumerate("xxxaaa"):
        origin = ChatOrigin(str(id), bundled=sender == "a")
        request = TurnRequest(origin, Place("1", group=True), Sender(sender), Content(""))
        waiting.insert(fair_position(request, waiting, None), InboxMessage(id, request))
    assert [job.id for job in waiting] == [0, 3, 4, 5, 1, 2]


async def test_a_slot_goes_round_the_people_and_then_to_jobs():
    slots, served = Slots(1), []

    async def work(name):
        async with slots.slot(Claimant(name, is_waiting=name != "job")):
            served.append(name)
            await asyncio.sleep(0)

    tasks = [asyncio.create_task(work(name)) for name in ("a", "job", "a", "a", "b", "gone", "c")]
    await asyncio.sleep(0)
    tasks[5].cancel()
    await asyncio.wait(tasks)
    assert served == ["a", "b", "c", "a", "a", "job"] and not slots.are_taken


@pytest.mark.parametrize("thread", [None, "@7", "a/@b"])
@pytest.mark.parametrize("lane", [None, "", "@al:x/y"])
def test_a_places_key_gives_it_back(thread, lane):
    place = Place("!a/@b", thread, True, lane)
    assert place_from_key(place_key(place)) == place

"""What every adapter tells alike of its chats, their past and their people."""

import time

import pytest

from tests.channels.listening import rigged
from tests.sims.platform import ALICE, BOB, MALLORY
from tests.sims.server import eventually
from zeroclaw_channels import ChannelError, Place, chats
from zeroclaw_channels.chats import Rights, Unreadable
from zeroclaw_channels.markdown.dialect import Page

ALL = ("telegram", "discord", "slack", "matrix")
WITH_HISTORY = ALL[1:]
PAST = int(time.time()) - 86_400


def on(*platforms):
    return pytest.mark.parametrize("rig", platforms or ALL, indirect=True)


@pytest.fixture
async def rig(request, monkeypatch):
    monkeypatch.setattr(chats, "MAX_WAIT_SECS", 0)
    async with rigged(request.param) as rig:
        yield rig


async def read(rig, place, since=None, until=None):
    place = Place(place, group=True) if isinstance(place, str) else place
    return [post async for post in rig.channel.chats.history(place, since, until)]


@on()
async def test_a_chat_and_the_bot_have_names(rig):
    chat = rig.sim.group("harbour")
    assert (await rig.channel.chats.describe(chat)).name == "harbour"
    assert await rig.channel.chats.describe(chat[:-1] + "9999") is None
    assert rig.channel.own_name.lower() in ("claw", "clawbot", "bot")


@on()
async def test_a_private_chat_closes_at_the_moment_that_somebody_leaves(rig):
    sim, rights = rig.sim, rig.channel.chats.rights
    chat = sim.group(only=[ALICE, BOB])
    assert await rights(sim.user_id(BOB), chat) == Rights(read=True, post=True)
    assert await rights(sim.user_id(MALLORY), chat) == Rights()
    await sim.set_in(chat, BOB, False)
    assert await rights(sim.user_id(BOB), chat) == Rights()


@on()
async def test_a_direct_chat_is_only_its_own_persons_and_nonsense_is_nobodys(rig):
    sim, rights = rig.sim, rig.channel.chats.rights
    assert await rights(sim.user_id(BOB), sim.dm(BOB)) == Rights(read=True, post=True)
    for chat in (sim.dm(BOB), sim.group()[:-1] + "9999", "../x?y"):
        assert await rights(sim.user_id(ALICE), chat) == Rights()


@on(*WITH_HISTORY)
async def test_a_person_is_shown_only_the_chats_that_they_may_read(rig):
    sim = rig.sim
    sim.group("lobby"), sim.group("plans", only=[BOB]), sim.dm(ALICE)
    listed = {user: await rig.channel.chats.readable_by(sim.user_id(user)) for user in (ALICE, BOB)}
    assert [chat.name for chat in listed[ALICE]] == ["lobby"]
    assert [chat.name for chat in listed[BOB]] == ["lobby", "plans"]


@on()
async def test_a_private_chat_is_open_to_no_group(rig):
    public, private = rig.sim.group(), rig.sim.group(only=[ALICE, BOB])
    has_workspaces = rig.sim.platform in ("slack", "discord")
    assert await rig.channel.chats.is_open_to(public, private) == has_workspaces
    assert not await rig.channel.chats.is_open_to(private, public)
    assert not await rig.channel.chats.is_open_to(rig.sim.dm(), public)


@on(*WITH_HISTORY)
async def test_a_span_has_people_and_apps_with_links_back(rig):
    sim, chat = rig.sim, rig.sim.group()
    sim.seed(chat, "too early", PAST - 1)
    first = sim.seed(chat, "the crane is stuck", PAST, user=BOB)
    sim.seed(chat, "pressure is low", PAST + 1, app="Watchtower")
    sim.seed(chat, "too late", PAST + 2)
    alert, said = await read(rig, chat, PAST, PAST + 2)
    assert (alert.author.name, alert.text, alert.is_from_app) == ("Watchtower", "pressure is low", True)
    assert (said.id, said.text, said.sent_at, said.is_from_app) == (first, "the crane is stuck", PAST, False)
    assert (said.author.id, said.author.name) == (sim.user_id(BOB), sim.name_of(BOB))
    found = await rig.channel.chats.locate(said.link)
    assert (found.place, found.message_id, found.sent_at) == (Place(chat, group=True), first, PAST)


@on(*WITH_HISTORY)
async def test_the_past_shows_edits_files_and_the_bots_replies_but_nothing_deleted(rig):
    sim, chat = rig.sim, rig.sim.group()
    await sim.edit(chat, await sim.say(chat, "tpyo"), "typo")
    await sim.delete(chat, await sim.say(chat, "a secret"))
    await sim.say(chat, "look", files=[("plan.pdf", "application/pdf", b"%PDF")])
    place = Place(chat, group=True)
    await rig.channel.edit(place, await rig.channel.send(place, Page("It"), "n"), Page("It is late"))
    assert [(post.text, post.files, post.is_from_app) for post in await read(rig, chat)] == [
        ("It is late", (), True),
        ("look", ("plan.pdf",), False),
        ("typo", (), False),
    ]


@on(*WITH_HISTORY)
async def test_a_long_past_is_paged_and_can_be_continued_from_any_message(rig):
    chat = rig.sim.group()
    for n in range(230):
        rig.sim.seed(chat, str(n), PAST + n / 1000)
    posts = await read(rig, chat)
    assert [post.text for post in posts] == [str(n) for n in reversed(range(230))]
    for cut in (0, 7, 101, 228):
        assert await read(rig, chat, until=posts[cut].sent_at) == posts[cut + 1 :]


@on(*WITH_HISTORY)
async def test_a_link_to_an_opener_or_a_reply_stands_for_the_thread(rig):
    sim, chat = rig.sim, rig.sim.group()
    opener = sim.seed(chat, "why", PAST)
    sim.seed(chat, "a fuse", PAST + 1, thread=opener)
    sim.seed(chat, "mended", PAST + 2, thread=opener)
    sim.seed(chat, "lunch", PAST + 3)
    assert [(post.text, post.replies) for post in await read(rig, chat)] == [("lunch", 0), ("why", 2)]
    thread = (await rig.channel.chats.locate(sim.link(chat, opener))).place
    posts = await read(rig, thread)
    assert [post.text for post in posts] == ["mended", "a fuse", "why"]
    assert (await rig.channel.chats.locate(posts[0].link)).place == thread
    assert await read(rig, thread, since=PAST + 1, until=PAST + 2) == posts[1:2]


@on()
async def test_a_reference_is_a_chat_or_a_person_and_never_both(rig):
    sim, found, chat = rig.sim, rig.channel.chats, rig.sim.group()
    assert (await found.locate(chat)).place == Place(chat, group=True)
    assert (await found.find_person(sim.user_id(BOB))).name == sim.name_of(BOB)
    assert await found.locate(sim.user_id(BOB)) is None
    assert await found.find_person(chat) is None
    for text in (
        "",
        "#general",
        "GENERAL",
        "@everyone",
        "<!channel>",
        "https://example.com/",
        "9" * 5000,
        "٢٢",
    ):
        assert (await found.locate(text), await found.find_person(text)) == (None, None)


@on()
async def test_a_group_has_its_members_of_the_moment(rig):
    sim, among = rig.sim, rig.channel.chats.members_among
    groups = [sim.user_group(ALICE), sim.user_group(BOB), sim.user_group(BOB)[:-1] + "9999"]
    alice, bob, mallory = map(sim.user_id, (ALICE, BOB, MALLORY))
    assert await among([alice, bob, mallory], groups) == {alice, bob}
    await sim.set_in(groups[1], BOB, False)
    assert await among([alice, bob, mallory], groups) == {alice}


@on()
async def test_a_diagnosis_names_a_group_that_the_platform_does_not_know(rig):
    known = rig.sim.user_group(ALICE)
    unknown = known[:-1] + "9999"
    rig.configure(allowed_groups=(known, unknown))
    fixes = {finding.subject: finding.fix for finding in await rig.channel.diagnose()}
    assert fixes[f"group {known}"] is None and "allowed_groups" in fixes[f"group {unknown}"]


@on(*WITH_HISTORY)
async def test_the_bots_own_chats_are_listed(rig):
    rig.sim.group("lobby"), rig.sim.group("plans", only=[BOB]), rig.sim.dm(ALICE)
    assert [chat.name for chat in await rig.channel.chats.of_bot()] == ["lobby", "plans"]


@on()
async def test_an_outage_is_not_taken_for_an_empty_group(rig):
    group = rig.sim.user_group(ALICE)
    await rig.sim.__aexit__(None, None, None)
    with pytest.raises(ChannelError):
        await rig.channel.chats.members_among([rig.sim.user_id(ALICE)], [group])


@on("telegram", "slack", "matrix")
async def test_only_changes_in_an_allowed_group_are_told(rig):
    sim = rig.sim
    allowed, other = sim.user_group(ALICE, BOB), sim.user_group(ALICE, BOB)
    rig.configure(allowed_groups=(allowed,))
    async with rig.listening():
        await sim.set_in(other, ALICE, False)
        await sim.set_in(allowed, BOB, False)
        await eventually(lambda: rig.heard.regrouped)
    assert rig.heard.regrouped == [sim.user_id(BOB)]


@on()
async def test_a_message_says_whom_it_mentions(rig):
    sim, chat = rig.sim, rig.sim.group()
    async with rig.listening():
        await sim.say(chat, f"remind {sim.mention(BOB)} and {sim.mention(BOB)}", mention=True)
        [message] = await eventually(lambda: rig.heard.messages)
        await sim.say(chat, "agreed", user=BOB, reply_to=message.id)
        reply = await rig.heard.holds("agreed")
    assert [(person.id, person.name) for person in message.mentions] == [(sim.user_id(BOB), sim.name_of(BOB))]
    assert reply.mentions == ()


@on()
@pytest.mark.parametrize("is_group", [True, False])
async def test_a_thumb_is_told_and_so_is_its_withdrawal(rig, is_group):
    sim, chat = rig.sim, rig.sim.group() if is_group else rig.sim.dm()
    async with rig.listening():
        answer = await rig.channel.send(Place(chat, group=is_group), Page("Six."), "n")
        for n, (thumb, is_on) in enumerate([("up", True), ("up", False), ("down", True)]):
            await sim.thumb(chat, answer, thumb, is_on=is_on)
            await eventually(lambda n=n: rig.heard.ratings[n:])
    told = [(rating.thumb, rating.is_withdrawn) for rating in rig.heard.ratings]
    assert told == [("up", False), ("up", True), ("down", False)]
    assert {(r.chat, r.message_id, r.sender.id) for r in rig.heard.ratings} == {
        (chat, answer, sim.user_id(ALICE))
    }


@on("slack", "discord")
async def test_a_thumb_on_a_persons_message_is_not_told(rig):
    sim, chat = rig.sim, rig.sim.group()
    async with rig.listening():
        await sim.thumb(chat, await sim.say(chat, "lunch?"), "up")
        await sim.thumb(chat, await rig.channel.send(Place(chat, group=True), Page("Six."), "n"), "down")
        await eventually(lambda: rig.heard.ratings)
    assert [rating.thumb for rating in rig.heard.ratings] == ["down"]


@on(*WITH_HISTORY)
async def test_a_chat_that_the_settings_leave_out_does_not_exist(rig):
    sim, found = rig.sim, rig.channel.chats
    served, other, alice = sim.group(), sim.group(), sim.user_id(ALICE)
    assert await found.describe(other)
    rig.configure(**{"allowed_rooms" if sim.platform == "matrix" else "channel_ids": (served,)})
    assert [chat.id for chat in await found.readable_by(alice)] == [served]
    assert (await found.describe(other), await found.locate(other)) == (None, None)
    assert await found.rights(alice, other) == Rights() and not await found.is_open_to(other, served)
    with pytest.raises(Unreadable):
        await read(rig, other)


@on(*WITH_HISTORY)
async def test_a_threads_earlier_messages_have_their_times(rig):
    sim, chat = rig.sim, rig.sim.group()
    opener = sim.seed(chat, "why", PAST)
    sim.seed(chat, "a fuse", PAST + 1, thread=opener)
    async with rig.listening():
        await sim.say(chat, "and now?", thread=opener)
        question = await rig.heard.holds("and now?")
    assert [quote.sent_at for quote in await rig.channel.earlier(question)] == [PAST, PAST + 1]

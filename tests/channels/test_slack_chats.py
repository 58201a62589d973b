"""Guests, other organisations, scopes and limits on Slack."""

import pytest

from tests.channels.listening import rigged
from tests.channels.test_chats import PAST, read
from tests.sims.platform import ALICE, BOB, MALLORY, Fault
from tests.sims.server import eventually
from tests.sims.slack_people import GUEST, OUTSIDER
from zeroclaw_channels import Button, Fatal, Ledger, Notice, Place, Reply, Writer
from zeroclaw_channels.chats import Rights, Unreadable
from zeroclaw_channels.errors import RateLimited
from zeroclaw_channels.markdown.dialect import Page
from zeroclaw_channels.ratelimit.rules import Op, Rank

COMPANY = range(1000, 1500)
NOT_MEMBERS = [GUEST, {"is_ultra_restricted": True}, OUTSIDER]


@pytest.fixture
async def rig():
    async with rigged("slack") as rig:
        yield rig


@pytest.mark.parametrize("standing", NOT_MEMBERS)
async def test_whoever_is_no_full_member_reads_only_where_they_are(rig, standing):
    sim, chats = rig.sim, rig.channel.chats
    theirs, other = sim.group("theirs"), sim.group("other")
    await sim.set_in(theirs, MALLORY, True)
    assert (await chats.rights("U33", other)).read
    sim.profiles[MALLORY] = standing
    assert [(await chats.rights("U33", chat)).read for chat in (theirs, other)] == [True, False]
    assert [chat.name for chat in await chats.readable_by("U33")] == ["theirs"]
    assert await chats.members_among(["U11", "U33"], ["workspace"]) == {"U11"}
    assert not await chats.is_open_to(other, theirs)
    assert await chats.is_open_to(theirs, other)


async def test_a_deactivated_account_has_no_rights(rig):
    rig.sim.profiles[BOB] = {"deleted": True}
    assert await rig.channel.chats.rights("U22", rig.sim.group()) == Rights()


@pytest.mark.parametrize("flag", ["is_ext_shared", "is_pending_ext_shared"])
async def test_a_shared_channel_reads_only_itself(rig, flag):
    shared = rig.sim.group()
    rig.sim.rooms[shared][flag] = True
    assert not await rig.channel.chats.is_open_to(rig.sim.group(), shared)


@pytest.mark.parametrize(
    "closed", [{"is_archived": True}, {"properties": {"posting_restricted_to": {"type": ["admin"]}}}]
)
async def test_reading_is_not_posting(rig, closed):
    chat = rig.sim.group()
    rig.sim.rooms[chat] |= closed
    assert await rig.channel.chats.rights("U11", chat) == Rights(read=True)


async def test_a_company_costs_a_few_calls_however_long_each_takes(rig, monkeypatch):
    monkeypatch.setattr("zeroclaw_channels.slack.chats.MOMENT_SECS", 0)
    sim, chats = rig.sim, rig.channel.chats
    sim.profiles |= {user: {} for user in COMPANY} | {COMPANY[-1]: GUEST}
    everybody, staff = sim.group(only=COMPANY), sim.group(only=COMPANY[:-1])
    for user in COMPANY[:150]:
        sim.seed(staff, "here", PAST + user, user=user)
    for _ in range(250):
        sim.group()
    assert {post.author.name for post in await read(rig, staff)} == set(map(sim.name_of, COMPANY[:150]))
    listed = await chats.readable_by("U11")
    assert len(await chats.open_among(listed, staff)) == 250
    assert not await chats.is_open_to(listed[0].id, everybody)
    assert len(await chats.members_among(list(map(sim.user_id, COMPANY)), ["workspace"])) == 499
    assert sim.requests.total() < 30


async def test_a_long_list_is_reused_but_opens_nothing_that_has_closed(rig, monkeypatch):
    monkeypatch.setattr("zeroclaw_channels.slack.chats.MOMENT_SECS", 0)
    sim, chats = rig.sim, rig.channel.chats
    lobby, closing, *_ = (sim.group(f"room-{number}") for number in range(250))
    assert len(await chats.readable_by("U11")) == 250
    pages = sim.requests["conversations.list"]
    sim.rooms[closing]["is_private"] = True
    assert [chat.name for chat in await chats.search("U11", "ROOM-249")] == ["room-249"]
    assert sim.requests["conversations.list"] == pages > 0
    assert not await chats.is_open_to(closing, lobby)


async def test_a_channel_that_has_turned_private_leaves_the_long_list(rig):
    sim, chats = rig.sim, rig.channel.chats
    closing, *_ = sim.group("secret"), *(sim.group(f"room-{number}") for number in range(250))
    assert await chats.search("U33", "secret")
    sim.rooms[closing]["is_private"] = True
    assert [chat.id for chat in await chats.search("U11", "secret")] == [closing]
    assert not await chats.search("U33", "secret")


async def test_a_description_is_asked_for_once(rig):
    chat = rig.sim.group("ops")
    rig.sim.rooms[chat]["topic"] = {"value": "Cranes &amp; <https://example.com|ferries>"}
    first, second = [await rig.channel.chats.describe(chat) for _ in range(2)]
    assert first == second and first.topic == "Cranes & ferries (https://example.com)"
    assert rig.sim.requests["conversations.info"] == 1


async def test_a_channel_that_the_bot_is_not_in_is_listed_and_not_joined(rig):
    chat = rig.sim.group()
    link = rig.sim.link(chat, rig.sim.seed(chat, "hello", PAST))
    rig.sim.rooms[chat]["is_member"] = False
    assert [found.id for found in await rig.channel.chats.readable_by("U11")] == [chat]
    with pytest.raises(Unreadable, match="invite"):
        await read(rig, (await rig.channel.chats.locate(link)).place)
    assert "conversations.join" not in rig.sim.requests


async def test_a_long_wait_cuts_a_read_short_and_is_kept(rig):
    sim, chat = rig.sim, rig.sim.group()
    sim.page_size = 1
    sim.seed(chat, "old", PAST), sim.seed(chat, "new", PAST + 1)
    posts = rig.channel.chats.history(Place(chat, group=True), None, None)
    assert (await anext(posts)).text == "new"
    sim.faults.append(Fault("flood", "history", seconds=60))
    for reading in (anext(posts), read(rig, chat)):
        with pytest.raises(RateLimited):
            await reading
    assert sim.requests["conversations.history"] == 2


async def test_a_missing_scope_is_named_and_costs_only_its_feature(rig):
    sim, among = rig.sim, rig.channel.chats.members_among
    sim.scopes.remove("usergroups:read")
    await rig.channel.login()
    group = sim.user_group(ALICE)
    with pytest.raises(Fatal, match="usergroups:read"):
        await among(["U11"], [group])
    assert await among(["U11"], [group, "workspace"]) == {"U11"}
    [finding] = [finding for finding in await rig.channel.diagnose() if finding.fix]
    assert finding.is_advice and "usergroups:read" in finding.fix


@pytest.mark.parametrize("form", ["<#{}>", "<#{}|ops>", "#{}", "<https://team.slack.com/archives/{}>"])
async def test_a_channel_is_found_as_people_write_it(rig, form):
    chat = rig.sim.group()
    assert (await rig.channel.chats.locate(form.format(chat))).place.chat == chat


async def test_a_profile_gives_the_zone_and_the_name_and_its_change_is_told(rig):
    sim = rig.sim
    sim.profiles[ALICE] = {"tz": "Asia/Kolkata", "profile": {"real_name": "Alice Silva"}}
    rig.configure(allowed_groups=("workspace",))
    async with rig.listening():
        await sim.say(sim.dm(), "first")
        await rig.heard.holds("first")
        await rig.channel.send(Place(sim.dm()), Page("Run it?", buttons=(Button("Approve", "y"),)), "n")
        await sim.say(sim.dm(), "second")
        assert (await rig.heard.holds("second")).zone == "Asia/Kolkata"
        await sim.press(sim.dm(), "Approve")
        assert (await eventually(lambda: rig.heard.presses))[0].sender.name == "Alice Silva"
        await sim.change_profile(ALICE, {"tz": "Asia/Tokyo"})
        assert await eventually(lambda: rig.heard.regrouped) == ["U11"]
        await sim.say(sim.dm(), "third")
        assert (await rig.heard.holds("third")).zone == "Asia/Tokyo"
    assert sim.lookups == ["U11"]


async def test_a_reply_in_the_background_has_no_status_and_takes_spare_calls(rig, monkeypatch):
    sim, chat, asked = rig.sim, rig.sim.group(), []
    request = rig.channel.budget.request

    def noted(op, place, rank, *more, **options):
        asked.append((op, rank))
        return request(op, place, rank, *more, **options)

    monkeypatch.setattr(rig.channel.budget, "request", noted)
    rig.configure(native_drafts=True, draft_update_interval_ms=1)
    place = Place(chat, sim.seed(chat, "go", PAST), group=True)
    writer = Writer(rig.channel, Ledger("task", place), asker="U11", in_background=True)
    running = rig.channel.tasks.spawn(writer.run())
    for text in ("One.", "Two."):
        writer.show(Reply((Notice(text),)))
        await eventually(lambda text=text: sim.texts(chat) == [text])
    writer.show(Reply((Notice("Done."),), finished=True))
    await running
    assert asked == [(Op.SEND, Rank.URGENT), (Op.EDIT, Rank.SPARE), (Op.EDIT, Rank.URGENT)]

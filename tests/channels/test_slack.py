"""The Slack adapter, with the real SDKs, against the simulator."""

import asyncio
import contextlib
import logging
from dataclasses import replace

import pytest
from aiohttp import web

from tests.sims.platform import ALICE, BOB, Fault
from tests.sims.server import Server, eventually
from tests.sims.slack import APP_TOKEN, BOT, BOT_TOKEN, SlackSim
from zeroclaw_channels import (
    Activity,
    Ledger,
    Listener,
    Notice,
    Place,
    Prose,
    Reply,
    Sender,
    Stop,
    Writer,
    catch_up,
    create_channel,
)
from zeroclaw_channels.errors import (
    BadMarkup,
    ChatMoved,
    Fatal,
    MessageGone,
    RateLimited,
    TooLong,
    Unavailable,
    Uncertain,
)
from zeroclaw_channels.inbound import Attachment, Quote
from zeroclaw_channels.markdown.dialect import Page
from zeroclaw_channels.ratelimit.rules import Op
from zeroclaw_channels.reply import Button
from zeroclaw_channels.slack import connection, drafts, events
from zeroclaw_channels.slack.setup import manifest
from zeroclaw_channels.streaming import late_calls, outage
from zeroclaw_channels.streaming import writer as writer_module
from zeroclaw_channels.streaming.screen import Slot
from zeroclaw_config.schema.channels import SlackConfig

DM, THREAD = Place("D11"), Place("C1", "1700000000.000100", group=True)


class Ear(Listener):
    commands = None

    def __init__(self):
        self.commands, self.known = {}, {}
        self.messages, self.presses, self.stops = [], [], []
        self.storing = asyncio.Event()
        self.storing.set()

    @property
    def texts(self):
        return [message.text for message in {m.id: m for m in self.messages}.values()]

    async def receive(self, messages):
        await self.storing.wait()
        self.messages += messages

    def press(self, press):
        self.presses.append(press)
        return None if press.sender.id == "U11" else "Not <yours> to answer."

    def stop(self, stop):
        self.stops.append(stop)

    async def cursors(self):
        return self.known


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(outage, "FIRST_BACKOFF_SECS", 0.01)
    monkeypatch.setattr(writer_module, "RECHECK_SECS", 0.005)
    monkeypatch.setattr(catch_up, "FIRST_RETRY_SECS", 0.01)


@pytest.fixture
async def sim():
    async with SlackSim(speed=200) as sim:
        yield sim


@pytest.fixture
async def bot(sim):
    """Makes channels, and closes them afterwards."""
    async with contextlib.AsyncExitStack() as stack:

        async def make(**keys):
            settings = SlackConfig(**sim.table() | {"draft_update_interval_ms": 0} | keys)
            channel = create_channel("slack.main", settings)
            stack.push_async_callback(channel.aclose)
            assert await channel.login() == BOT
            return channel

        yield make


@pytest.fixture
def ear():
    return Ear()


@contextlib.asynccontextmanager
async def listening(channel, ear):
    task = asyncio.create_task(channel.listen(ear))
    await eventually(lambda: channel.receiving or task.done())
    try:
        yield task
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
        assert not channel.receiving


async def acknowledged(sim):
    await eventually(lambda: not sim.unacknowledged, "acknowledgements")


def ops(sim):
    return [call.op for call in sim.calls if call.op != "typing"]


# Connecting


@pytest.mark.parametrize(
    ("keys", "fix"),
    [
        ({"bot_token": "xoxb-wrong"}, "set bot_token"),
        ({"bot_token": APP_TOKEN}, "set bot_token"),
        ({"app_token": "xapp-wrong"}, "set app_token"),
        ({"app_token": BOT_TOKEN}, "set app_token"),
    ],
)
async def test_a_rejected_token_names_its_key_and_not_itself(bot, keys, fix):
    with pytest.raises(Fatal, match=fix) as failure:
        await bot(**keys)
    assert all(token not in str(failure.value) for token in keys.values())


@pytest.mark.parametrize(
    ("body", "media_type", "status"),
    [
        ("<html>", "text/html", 502),
        ("ok", "text/plain", 200),
        ("{", "application/json", 200),
        ("[1]", "application/json", 200),
        ('{"ok": false, "error": "fatal_error"}', "application/json", 200),
    ],
)
async def test_an_answer_that_is_of_no_use_is_a_passing_failure(bot, body, media_type, status):
    async def answer(_):
        return web.Response(text=body, content_type=media_type, status=status)

    server = Server()
    server.app.router.add_route("*", "/{method}", answer)
    async with server:
        with pytest.raises(Unavailable):
            await bot(api_base_url=server.url)


async def test_the_environment_does_not_derail_it(sim, bot, ear, monkeypatch, tmp_path, caplog):
    async with Server() as not_a_proxy:
        for name in ("HTTP_PROXY", "HTTPS_PROXY", "SLACK_API_URL"):
            monkeypatch.setenv(name, not_a_proxy.url)
        for name in ("SLACK_CLIENT_ID", "SLACK_CLIENT_SECRET", "SLACK_BOT_TOKEN"):
            monkeypatch.setenv(name, "other")
        monkeypatch.setenv("HOME", str(tmp_path))
        caplog.set_level(logging.DEBUG)
        async with listening(await bot(), ear):
            await sim.say(sim.dm(), "private words")
            await acknowledged(sim)
    assert ear.texts == ["private words"]
    assert not list(tmp_path.iterdir())
    assert "private words" not in caplog.text
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]


async def test_the_proxy_carries_the_socket_too(sim, bot, ear):
    carried, tunnels = bytearray(), []

    async def pipe(source, sink):
        with contextlib.closing(sink), contextlib.suppress(ConnectionError):
            while data := await source.read(1 << 16):
                carried.extend(data)
                sink.write(data)

    async def tunnel(reader, writer):
        tunnels.append(asyncio.current_task())
        await reader.readuntil(b"\r\n\r\n")
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", sim.url.rpartition(":")[2])
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer))

    async with await asyncio.start_server(tunnel, "127.0.0.1", 0) as proxy:
        channel = await bot(proxy_url=f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
        async with listening(channel, ear):
            await sim.say(sim.dm(), "through the tunnel")
            await acknowledged(sim)
        await channel.aclose()
        await asyncio.wait(tunnels)
    assert b"auth.test" in carried
    assert b"through the tunnel" in carried


async def test_diagnose_names_missing_scopes_and_a_bad_app_token(sim, bot):
    assert not [finding for finding in await (await bot()).diagnose() if finding.fix]
    sim.scopes -= {"files:read", "reactions:read"}
    channel = await bot()
    sim.errors["apps.connections.open"] = "token_revoked"
    found = [(f.subject, f.is_advice) for f in await channel.diagnose() if f.fix]
    assert found == [("app token", False), ("scope reactions:read", True), ("scope files:read", False)]
    sim.scopes.remove("chat:write")
    with pytest.raises(Fatal, match="chat:write"):
        await bot()


async def test_a_routine_reconnect_leaves_no_gap(sim, bot, ear):
    channel = await bot()
    async with listening(channel, ear) as task:
        await sim.ask_to_reconnect()
        await sim.say(sim.dm(), "on the old socket")
        await eventually(lambda: len(sim.sockets) == 2)
        await sim.sockets[0].close()
        await sim.say(sim.dm(), "on the new one")
        await acknowledged(sim)
        assert channel.receiving and not task.done()
    assert ear.texts == ["on the old socket", "on the new one"]


async def test_a_dropped_or_silent_socket_is_noticed(sim, bot, ear, monkeypatch):
    channel = await bot()
    async with listening(channel, ear) as task:
        await sim.disconnect()
        with pytest.raises(Unavailable):
            await task
    monkeypatch.setattr(connection, "HEARTBEAT_SECS", 0.1)
    async with listening(channel, ear) as task:
        sim.silent = True
        with pytest.raises(Unavailable, match="silent"):
            await task


async def test_socket_mode_switched_off_is_fatal(sim, bot, ear):
    async with listening(await bot(), ear) as task:
        await sim.ask_to_reconnect("link_disabled")
        with pytest.raises(Fatal, match="Socket Mode"):
            await task


def test_the_manifest_makes_a_handle_of_any_name():
    assert manifest("My Bot " * 9)["features"]["bot_user"]["display_name"].startswith("my-bot")


# Receiving


async def test_both_events_of_a_mention_are_one_message(sim, bot, ear):
    async with listening(await bot(), ear):
        ts = await sim.say("C1", "is a < b && c?", mention=True)
        await acknowledged(sim)
    [first] = ear.messages
    assert (first.text, first.place, first.addressed) == ("is a < b && c?", Place("C1", ts, True), True)
    assert first.sender == Sender("U11", "Alice")
    assert sim.lookups == ["U11"]


async def test_nothing_is_acknowledged_before_it_is_stored_and_stops_do_not_wait(sim, bot, ear):
    ear.storing.clear()
    async with listening(await bot(cancel_reaction=":raised_hand:"), ear):
        sent = [await sim.say("C1", str(n), user=100 + n % 3) for n in range(20)]
        await sim.react("C1", sent[0], "tada")
        await sim.react("C1", sent[0], "raised_hand::skin-tone-3")
        await sim.stop_button("C1", sent[1], user=BOB)
        await eventually(lambda: len(ear.stops) == 2 and len(sim.unacknowledged) == 20)
        ear.storing.set()
        await acknowledged(sim)
    assert [message.id for message in ear.messages] == sent
    assert ear.stops == [Stop("C1", Sender("U11"), message_id=sent[0]), Stop("C1", Sender("U22"), sent[1])]


async def test_what_is_not_a_message_is_acknowledged_and_dropped(sim, bot, ear):
    async with listening(await bot(channel_ids=["C1"]), ear):
        await sim.say("C2", "in another channel")
        await sim.say("C1", "an echo", bot_id="B0BOT")
        await sim.say("C1", "joined", subtype="channel_join")
        await sim.say("C1", "odd", ts="yesterday")
        await sim.say("C1", "odd", attachments=7)
        await sim.event({"type": "message", "subtype": "message_changed", "channel": "C1", "ts": "1.0"})
        await sim.event({"type": "reaction_added", "item": {}})
        await sim.event({"type": "yet_to_be_invented"})
        await sim.envelope("slash_commands", {"command": "/x"})
        await sim.sockets[0].send_str("not JSON")
        for _ in range(2):
            await sim.say(sim.dm(), "one post, two timestamps", client_msg_id="abc")
        await acknowledged(sim)
    assert ear.texts == ["one post, two timestamps"]


async def test_a_message_needs_no_name(sim, bot, ear):
    sim.errors["users.info"] = "missing_scope"
    async with listening(await bot(), ear):
        await sim.say(sim.dm(), "hello")
        await acknowledged(sim)
    assert ear.messages[0].sender == Sender("U11")


async def test_a_press_that_waits_for_a_name_is_not_overtaken(sim, bot, ear, monkeypatch):
    monkeypatch.setattr("zeroclaw_channels.slack.directory.PATIENCE_SECS", 0.2)
    channel = await bot()
    await channel.send(THREAD, Page("Run it?", buttons=(Button("Approve", "y"), Button("Deny", "n"))), "n1")
    users_info = sim._users_info

    async def without_alice(chat, args):
        return await (asyncio.Event().wait() if args["user"] == "U11" else users_info(chat, args))

    async with listening(channel, ear):
        sim._users_info = without_alice
        await sim.press("C1", "Deny")
        await sim.press("C1", "Approve", user=BOB)
        await eventually(lambda: len(ear.presses) == 2)
    assert [press.value for press in ear.presses] == ["n", "y"]


async def test_presses_wait_for_their_names_together(sim, bot, ear, monkeypatch):
    monkeypatch.setattr("zeroclaw_channels.slack.directory.PATIENCE_SECS", 60)
    channel = await bot()
    await channel.send(THREAD, Page("Run it?", buttons=(Button("Approve", "y"), Button("Deny", "n"))), "n1")
    users_info = sim._users_info
    bob_is_asked_for = asyncio.Event()

    async def alice_after_bob(chat, args):
        if args["user"] == "U11":
            await bob_is_asked_for.wait()
        bob_is_asked_for.set()
        return await users_info(chat, args)

    async with listening(channel, ear):
        sim._users_info = alice_after_bob
        await sim.press("C1", "Deny")
        await sim.press("C1", "Approve", user=BOB)
        await eventually(lambda: len(ear.presses) == 2, patience=10)  # less than a call's limit
    assert [press.value for press in ear.presses] == ["n", "y"]


async def test_buttons_are_pressed_refused_in_private_and_taken_away(sim, bot, ear):
    channel = await bot()
    page = Page("Run it?", buttons=(Button("Approve", "y"), Button("Deny", "n")))
    ts = await channel.send(THREAD, page, "n1")
    async with listening(channel, ear):
        await sim.press("C1", "Approve")
        await sim.press("C1", "Deny", user=BOB)
        await eventually(lambda: sim.whispers)
    assert [(press.sender.id, press.value) for press in ear.presses] == [("U11", "y"), ("U22", "n")]
    assert sim.whispers == [("U22", "Not <yours> to answer.")]
    await channel.edit(THREAD, ts, replace(page, text="a &amp; b " * 390, plain=True))
    assert (sim.text("C1"), sim.buttons("C1")) == ("a & b " * 390, ["Approve", "Deny"])
    await channel.edit(THREAD, ts, Page("*done*", plain=True))
    assert (sim.text("C1"), sim.buttons("C1")) == ("*done*", [])


async def test_earlier_gives_both_ends_of_a_long_thread(sim, bot, ear):
    channel, sim.page_size = await bot(thread_context_max_messages=3), 4
    opener = await sim.say("C1", "opener")
    for n in range(9):
        await sim.say("C1", f"line {n}", thread=opener, user=BOB)
    await channel.send(Place("C1", opener, True), Page("long " * 100), "n1")
    sim.unacknowledged.clear()
    async with listening(channel, ear):
        await sim.say("C1", "and you?", thread=opener, mention=True)
        await sim.say("C1", "later", thread=opener)
        await acknowledged(sim)
    quotes = await channel.earlier(ear.messages[0])
    assert quotes[0].message_id == opener
    assert [replace(quote, message_id="", sent_at=None) for quote in quotes] == [
        Quote("Alice", "opener", author_id="U11"),
        Quote("Bob", "line 7", author_id="U22", omitted_before=7),
        Quote("Bob", "line 8", author_id="U22"),
        Quote("claw", ("long " * 100).strip(), author_id=BOT),
    ]


async def test_files_come_and_go(sim, bot, ear, tmp_path):
    channel = await bot()
    async with listening(channel, ear):
        await sim.say(sim.dm(), "", files=[("a.html", "text/html", b"<html>hi")])
        await acknowledged(sim)
    [file] = ear.messages[0].attachments
    assert await channel.download(file, 100) == b"<html>hi"
    with pytest.raises(TooLong):
        await channel.download(replace(file, size=None), 4)
    async with Server() as elsewhere:
        with pytest.raises(Fatal, match="not stored in Slack"):
            await channel.download(Attachment("file", "a", f"{elsewhere.url}/a"), 100)
    sim.scopes.remove("files:read")
    with pytest.raises(Fatal, match="files:read"):
        await channel.download(file, 100)
    (tmp_path / "b.txt").write_bytes(b"content")
    await channel.send_file(THREAD, tmp_path / "b.txt")
    assert sim.uploads == [("C1", "b.txt", b"content")]
    with pytest.raises(Fatal, match="cannot read"):
        await channel.send_file(THREAD, tmp_path / "absent")


# Catching up


async def test_missed_messages_come_first_and_in_order(sim, bot, ear):
    sim.page_size = 2
    thread = await sim.say("C1", "answered")
    ear.known = {Place("C1", thread, True): thread, DM: await sim.say("D11", "answered")}
    opener = await sim.say("C1", "new question", mention=True)
    await sim.say("C1", "under it", thread=opener)
    await sim.say("C1", "in the old thread", thread=thread)
    for n in range(5):
        await sim.say("D11", str(n))
    sim.unacknowledged.clear()
    sim.faults += [Fault("down", "history", chat="D11"), Fault("slow", "replies", seconds=0.1)]
    async with listening(await bot(), ear):
        await sim.say("D11", "5")
        await sim.say("C1", "live", thread=thread)
        await acknowledged(sim)
    assert [text for text in ear.texts if text.isdigit()] == list("012345")
    in_channel = [text for text in ear.texts if not text.isdigit()]
    assert in_channel == ["new question", "under it", "in the old thread", "live"]
    assert not sim.refusals


async def test_what_could_not_be_read_stays_owed_across_connections(sim, bot, ear, monkeypatch):
    monkeypatch.setattr(events, "HOLD_SECS", 0.05)
    ear.known = {DM: await sim.say("D11", "answered")}
    await sim.say("D11", "missed")
    sim.unacknowledged.clear()
    sim.faults.append(Fault("down", "history", times=10**6))
    channel = await bot()
    async with listening(channel, ear):
        ear.known = {DM: await sim.say("D11", "live")}
        await acknowledged(sim)
    sim.faults.clear()
    async with listening(channel, ear):
        await eventually(lambda: ear.texts == ["live", "missed"])


async def test_catching_up_marks_what_is_too_old_and_keeps_to_the_limit(sim, bot, ear):
    for user in range(100, 140):
        ear.known[Place(sim.dm(user))] = "1000.000000"
        await sim.say(sim.dm(user), "ancient", user=user, ts="2000.000000")
        await sim.say(sim.dm(user), "recent", user=user)
    sim.unacknowledged.clear()
    async with listening(await bot(), ear):
        await eventually(lambda: len(ear.messages) >= 80)
    assert [(message.text, message.too_old) for message in ear.messages] == [
        ("ancient", True),
        ("recent", False),
    ] * 40
    assert not sim.refusals


# Writing


@pytest.mark.parametrize(
    ("kind", "outcome"),
    [
        ("down", Uncertain),
        ("lost", Uncertain),
        ("markup", BadMarkup),
        ("blocked", Fatal),
        ("closed", ChatMoved),
    ],
)
async def test_a_failed_send_is_one_attempt_and_one_outcome(sim, bot, kind, outcome):
    channel = await bot()
    sim.faults.append(Fault(kind))
    with pytest.raises(outcome):
        await channel.send(THREAD, Page("hi"), "n1")
    assert sim.texts("C1") == ["hi"] * (kind == "lost")


async def test_a_429_names_its_rule_but_a_posts_pauses_the_chat(sim, bot):
    channel = await bot()
    ts = await channel.send(THREAD, Page("hi"), "n1")
    calls = {
        ("send", None): lambda: channel.send(THREAD, Page("hi"), "n2"),
        ("edit", "update"): lambda: channel.edit(THREAD, ts, Page("ho")),
        ("delete", "delete"): lambda: channel.delete(THREAD, ts),
        ("react", "reaction"): lambda: channel.react(THREAD, ts, "seen"),
        ("typing", "status"): lambda: channel.start_typing(THREAD),
    }
    for (op, limit), call in calls.items():
        sim.faults.append(Fault("flood", op, seconds=7))
        with pytest.raises(RateLimited) as wait:
            await call()
        assert (wait.value.seconds, wait.value.limit) == (7, limit)
    assert tuple(channel.RULES) == SlackConfig.LIMITS
    await channel.delete(THREAD, ts)
    with pytest.raises(MessageGone):
        await channel.edit(THREAD, ts, Page("ho"))


@pytest.mark.parametrize("place", [DM, THREAD])
async def test_find_reads_past_other_messages_even_after_a_restart(sim, bot, place):
    channel, sim.page_size = await bot(), 5
    for _ in range(17):
        await sim.say(place.chat, "before", thread=place.thread)
    await channel.send(place, Page("other"), "n1")
    ts = await channel.send(place, Page("wanted"), "n2")
    for _ in range(7):
        await sim.say(place.chat, "after", thread=place.thread)
    for finder in (channel, await bot()):
        assert (await finder.find(place, "n2"), await finder.find(place, "n3")) == (ts, None)


async def test_marks_replace_each_other(sim, bot):
    channel = await bot()
    for mark in ("seen", "seen", "done", "done"):
        await channel.react(DM, "1.0", mark)
    assert sim.reactions["D11", "1.0"] == {"white_check_mark"}


async def test_status_is_for_threads_and_for_agents(sim, bot):
    channel = await bot()
    await channel.start_typing(DM)
    await channel.start_typing(THREAD)
    assert sim.statuses == {("C1", THREAD.thread): "processing"}
    await channel.stop_typing(THREAD)
    sim.errors["agents.sessions.setStatus"] = "feature_disabled"
    await channel.start_typing(THREAD)
    sim.errors.clear()
    await channel.start_typing(THREAD)
    assert sim.statuses == {("C1", THREAD.thread): "active"}


class Turn:
    """A reply that the real writer writes."""

    def __init__(self, sim, channel, ledger=None, resumed=False):
        self.sim, self.ledger = sim, ledger or Ledger("reply", THREAD)
        self.writer = Writer(channel, self.ledger, record=self.record, resumed=resumed, asker=f"U{ALICE}")
        self.task = asyncio.create_task(self.writer.run())

    async def record(self, ledger):
        self.ledger = ledger

    async def grow(self, *parts, until):
        self.writer.show(Reply(tuple(Prose(p) if isinstance(p, str) else p for p in parts)))
        await eventually(lambda: until in self.sim.text(self.ledger.place.chat), until, patience=10)

    async def finish(self, *parts):
        self.writer.show(Reply(tuple(Prose(p) if isinstance(p, str) else p for p in parts), finished=True))
        assert await self.task
        assert not self.sim.streams
        assert "processing" not in self.sim.statuses.values()

    async def crash(self):
        self.task.cancel()
        await asyncio.gather(self.task, return_exceptions=True)


@pytest.mark.parametrize("native", [False, True])
async def test_a_long_awkward_reply_arrives_whole_and_pings_nobody(sim, bot, native):
    words = [f"w{n:04}" for n in range(1800)]
    code = "\n".join(f"{word} <!here> 😀" for word in words[600:1000])
    headed = "".join(f"\n\n# {word}\n\n<@U22> & co" for word in words[1000:1060])
    text = f"<!channel> {' '.join(words[:600])}\n\n```\n{code}\n```{headed}\n\n{' '.join(words[1060:])} ."
    turn = Turn(sim, await bot(native_drafts=native))
    for word in words[5::250]:
        await turn.grow(text[: text.index(word) + 7], until=word)
        assert not any(message.pings for message in sim.chats["C1"])
    await turn.finish(text)
    assert [word for word in sim.text("C1").split() if word.startswith("w")] == words
    assert not sim.refusals
    assert ("edit" in ops(sim)) != native


@pytest.mark.parametrize("native", [False, True])
@pytest.mark.parametrize("kind", ["lost", "down", "markup", "closed"])
@pytest.mark.parametrize("call", range(3))
async def test_a_fault_in_any_call_leaves_one_whole_copy(sim, bot, native, kind, call):
    op = (("send", "edit", "edit"), ("start", "append", "stop"))[native][call]
    turn = Turn(sim, await bot(native_drafts=native))
    faults = [[Fault(kind, op)] * (n == call) for n in range(3)]
    sim.faults += faults[0]
    await turn.grow("one ", until="one")
    sim.faults += faults[1]
    await turn.grow("one two ", until="two")
    sim.faults += faults[2]
    await turn.finish("one two three")
    assert not any(fault.times for fault in sim.faults)
    # A locked thread keeps the draft that it already had.
    assert sim.texts("C1")[-1 if kind == "closed" else 0 :] == ["one two three"]


@pytest.mark.parametrize("place", [DM, THREAD])
async def test_a_post_that_lands_after_its_replacement_is_deleted(sim, bot, place, monkeypatch):
    monkeypatch.setattr(late_calls, "PAUSES_SECS", (0,))
    channel = await bot()
    nonce = Ledger("reply", place).nonce(0)
    kept = await channel.send(place, Page("one two"), nonce)
    await channel.send(place, Page("one"), nonce)
    await late_calls.repair(channel, place, Slot(0, kept, Page("one two"), overdue={Op.SEND}), nonce)
    assert sim.texts(place.chat) == ["one two"]


# Native streams


async def test_a_stream_shows_tools_as_cards(sim, bot):
    turn, tool = Turn(sim, await bot(native_drafts=True)), Activity("c1", "file_read", "<!here>")
    await turn.grow("Checking ", until="Checking")
    await turn.grow("Checking now.", tool, until="file_read")
    await turn.finish("Checking now.", replace(tool, state="failed"), "It is **12**.")
    [message] = sim.chats["C1"]
    steps = [chunk.get("status") or chunk["text"].strip() for chunk in message.raw["chunks"]]
    assert steps == ["Checking", "now.", "in_progress", "error", "It is **12**."]
    assert ops(sim) == ["start", "append", "stop"]
    assert not message.pings


async def test_streams_are_for_threads_only(sim, bot):
    turn = Turn(sim, await bot(native_drafts=True), Ledger("reply", DM))
    await turn.grow("one", until="one")
    await turn.finish("one two")
    assert ops(sim) == ["send", "edit"]


async def test_while_a_429_pauses_streams_other_replies_are_posted(sim, bot):
    channel = await bot(native_drafts=True)
    sim.faults.append(Fault("flood", "start", seconds=60))
    refused = Turn(sim, channel)
    refused.writer.show(Reply((Prose("held "),)))
    await eventually(lambda: channel.budget.refusals)
    other = Turn(sim, channel, Ledger("other", replace(THREAD, chat="C2")))
    await other.grow("one ", until="one")
    await other.finish("one two")
    assert (sim.texts("C1"), sim.texts("C2"), ops(sim)) == ([], ["one two"], ["send", "edit"])
    await refused.crash()


async def test_text_that_is_taken_back_ends_the_stream(sim, bot):
    turn = Turn(sim, await bot(native_drafts=True))
    await turn.grow("first try ", until="try")
    await turn.grow("second go ", until="go")
    await turn.finish("second go")
    assert (sim.texts("C1"), ops(sim)) == (["second go"], ["start", "stop", "edit"])


async def test_an_idle_stream_is_stopped_before_it_expires(sim, bot, monkeypatch):
    monkeypatch.setattr(drafts, "LIFETIME_SECS", 0.2)
    turn = Turn(sim, await bot(native_drafts=True))
    await turn.grow("one ", until="one")
    await eventually(lambda: not sim.streams, patience=10)
    await turn.finish("one two")
    assert sim.texts("C1") == ["one two"]
    assert not sim.refusals


@pytest.mark.parametrize("end", ["button", "expiry", "size", "deletion"])
async def test_a_stream_that_slack_ends_is_finished_by_edits(sim, bot, end):
    turn = Turn(sim, await bot(native_drafts=True))
    await turn.grow("one ", until="one")
    if end == "button":
        await sim.stop_button("C1", THREAD.thread)
    elif end == "size":
        sim.errors["chat.appendStream"] = "msg_too_long"
    else:
        sim.streams.clear()
        sim.chats["C1"] = sim.chats["C1"] if end == "expiry" else []
    await turn.grow("one two ", until="two")
    await turn.finish("one two", Notice("Stopped."))
    assert sim.texts("C1") == ["one two\n\nStopped."]


async def test_streams_that_are_not_enabled_are_tried_once(sim, bot):
    channel = await bot(native_drafts=True)
    assert channel.dialect(THREAD).append_only
    sim.errors["chat.startStream"] = "feature_not_enabled"
    turn = Turn(sim, channel)
    await turn.grow("one ", until="one")
    await turn.finish("one two")
    assert sim.texts("C1") == ["one two"]
    assert channel.native_draft(THREAD, "n", "U11") is None
    assert not channel.dialect(THREAD).append_only


@pytest.mark.parametrize("id_was_stored", [True, False])
@pytest.mark.parametrize("answer", [["anew"], []])
async def test_a_stream_left_open_by_a_crash_is_taken_over(sim, bot, id_was_stored, answer):
    turn = Turn(sim, await bot(native_drafts=True))
    await turn.grow("half ", until="half")
    await eventually(lambda: turn.ledger.entries[0].message_id)
    await turn.crash()
    ledger = turn.ledger if id_was_stored else Ledger("reply", THREAD)
    await Turn(sim, await bot(native_drafts=True), ledger, resumed=True).finish(*answer)
    assert sim.texts("C1") == answer


async def test_no_other_reply_is_taken_for_a_lost_stream(sim, bot):
    channel = await bot(native_drafts=True)
    turn = Turn(sim, channel)
    await turn.grow("one ", until="one")
    await eventually(lambda: turn.ledger.entries[0].message_id)
    assert await channel.find(THREAD, "other") is None
    await sim.stop_button("C1", THREAD.thread)  # so it never gets its metadata
    await turn.finish("one two")
    restarted = await bot(native_drafts=True)
    sim.faults.append(Fault("down", "start"))
    turn = Turn(sim, restarted, Ledger("next", THREAD))
    await turn.grow("three ", until="three")
    await turn.finish("three four")
    assert sim.texts("C1") == ["one two", "three four"]


async def test_a_lost_stream_is_found_even_if_it_has_expired_since(sim, bot):
    channel = await bot(native_drafts=True)
    sim.faults += [Fault("lost", "start"), Fault("down", "replies", times=10**6)]
    turn = Turn(sim, channel)
    await turn.grow("**one** ", until="one")
    sim.streams.clear()
    sim.faults.clear()
    await turn.finish("**one** two")
    assert sim.texts("C1") == ["one two"]


async def test_closing_stops_open_streams(sim, bot):
    channel = await bot(native_drafts=True)
    turn = Turn(sim, channel)
    await turn.grow("one ", until="one")
    await eventually(lambda: turn.ledger.entries[0].message_id)
    await turn.crash()
    await channel.aclose()
    assert not sim.streams
    with pytest.raises(Unavailable):
        await channel.send(DM, Page("late"), "n1")

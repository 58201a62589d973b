"""The web bot, through the gateway's routes."""

import asyncio
import base64
import gzip
import hashlib
import json
import math
import time

import aiohttp
import openai
import pytest

from tests.sims.model import Answer
from tests.sims.server import eventually
from tests.sims.web import TOKENS, add_web_bot, address, call, client, say, screen, until
from tests.zeroclaw.tools.test_mcp_offers import picture
from zeroclaw.chat.turns import queue
from zeroclaw.cli.forget import erase
from zeroclaw.cli.settings import load_settings
from zeroclaw.core.ids import PersonId
from zeroclaw.core.request import TurnRequest
from zeroclaw.features.web import limits, openai_api, visitor, zeroclaw_api
from zeroclaw.features.web.feeds import MAX_WAITING_FRAMES, Feed
from zeroclaw.features.web.openai_request import LEFT_OUT, read_request
from zeroclaw.features.web.said import MAX_FILES
from zeroclaw.features.web.visitor import Visitor
from zeroclaw.store.schema.web import web_messages
from zeroclaw_channels import Inbound
from zeroclaw_channels.web.sessions import Session
from zeroclaw_config.web_users import IMPLY_VARIABLE

from .shell import invoke

WRITE = ("file_write", {"path": "note.txt", "content": "hello"})
HELLO = [{"role": "user", "content": "Hello"}]
IN_SESSION = {"X-Session-Id": "s"}


def image(url=None):
    return {"type": "image_url", "image_url": {"url": url or f"data:image/png;base64,{picture()}"}}


def complete(stage, *messages):
    return call(stage, "POST /v1/chat/completions", json={"model": "default", "messages": messages})


@pytest.fixture
async def web(stage):
    add_web_bot(stage)
    stage.config["gateway"]["paired_tokens"] = ["zc_in_plain", hashlib.sha256(b"zc_hashed").hexdigest()]
    await stage.start()
    return stage


@pytest.fixture
async def sdk(web):
    async with openai.AsyncOpenAI(base_url=f"{await address(web)}/v1", api_key=TOKENS["ada"]) as sdk:
        yield sdk


async def test_there_are_no_routes_without_a_web_bot(stage):
    stage.config["gateway"]["paired_tokens"] = ["enc2:unreadable"]
    await stage.start()
    async with client(stage) as http, http.get("/chat/") as response:
        assert response.status == 404


async def test_only_known_tokens_from_no_foreign_page_get_in_and_guessing_is_limited(web):
    for token in (TOKENS["ada"], "zc_in_plain", "zc_hashed"):
        assert (await call(web, "GET /api/sessions", token))[0] == 200
    assert (await call(web, "GET /api/sessions", headers={"Origin": "https://other.example"}))[0] == 403
    assert (await call(web, "POST /webhook", json={"message": "x" * 300_000}))[0] == 413
    assert (await call(web, "POST /webhook", data="{"))[0] == 400
    assert not web.daemon.bots.connections["web.main"].bot.owners
    statuses = [(await call(web, "GET /api/sessions", f"guess{n}"))[0] for n in range(11)]
    assert statuses == [401] * 10 + [429]


async def test_guesses_that_are_made_at_once_are_all_counted(web):
    answers = await asyncio.gather(*(call(web, "GET /api/sessions", f"guess{n}") for n in range(30)))
    assert [status for status, _ in answers].count(401) == 10


async def test_doctor_passes_beside_a_web_bot(web):
    result = await invoke(web.home, "doctor")
    assert result.exit_code == 0 and "ok    web.main" in result.stdout


async def test_a_code_gives_one_token_which_ends_when_its_holder_is_let_out(web):
    async def pair():
        code = (await invoke(web.home, "channel", "pair", "Carol")).stdout.split()[0]
        _, paired = await call(web, "POST /pair", None, headers={"X-Pairing-Code": code})
        assert (await call(web, "POST /pair", None, headers={"X-Pairing-Code": code}))[0] == 403
        return paired["token"]

    old = await pair()
    assert (await call(web, "POST /webhook", old, json={"message": "Hi"}))[1]["response"] == "ok"
    await web.store.admissions.unadmit("web.main", "carol")
    assert (await call(web, "GET /api/sessions", old))[0] == 401
    new = await pair()
    assert [(await call(web, "GET /api/sessions", token))[0] for token in (old, new)] == [401, 200]


async def test_an_idempotency_key_gets_its_first_answer_across_a_restart_and_is_one_persons(web):
    web.model.will(Answer("first"), Answer("second"))
    how = {"json": {"message": "Hi"}, "headers": {"X-Idempotency-Key": "k"}}
    assert (await call(web, "POST /webhook", **how))[1] == {"response": "first", "model": "sim"}
    await web.crash()
    await web.start()
    assert (await call(web, "POST /webhook", **how))[1]["response"] == "first"
    assert (await call(web, "POST /webhook", TOKENS["bob"], **how))[1]["response"] == "second"


async def test_an_idempotency_key_starts_no_turn_once_the_inbox_has_forgotten_it(web):
    how = {"json": {"message": "Hi"}, "headers": {"X-Idempotency-Key": "k", "X-Session-Id": "s"}}
    first = await call(web, "POST /webhook", **how)
    await web.rests()
    await web.store.inbox.prune(math.inf)
    assert await call(web, "POST /webhook", **how) == first
    await web.rests()
    assert len(web.model.requests) == 1


async def test_old_messages_are_pruned_even_without_a_web_bot(web):
    async def sessions_after(days):
        for feature in web.daemon.app.features:
            await feature.prune(time.time() + days * 86400)
        rows = await web.store.database.read(lambda db: db.execute(web_messages.select()).all())
        return {row.session for row in rows}

    await call(web, "POST /webhook", json={"message": "Hi"})
    await call(web, "POST /webhook", json={"message": "Hi"}, headers=IN_SESSION)
    await web.stop()
    del web.config["channels"]["web"], web.config["gateway"]["paired_tokens"]
    web.config["channels"]["session_ttl_hours"] = 30 * 24
    await web.start()
    assert len(await sessions_after(7)) == 2
    assert await sessions_after(9) == {"s"}
    assert await sessions_after(31) == set()


async def test_a_socket_streams_asks_for_approval_and_never_shows_a_secret(web):
    web.model.will(Answer("Writing.", calls=[WRITE]), Answer(f"It is {TOKENS['bob']} indeed."))
    async with client(web, None) as http:
        offers = ["zeroclaw.v1", f"bearer.{TOKENS['ada']}"]
        socket = await http.ws_connect("/ws/chat?agent=default", protocols=offers)
        await socket.send_json({"type": "message", "content": "Write"})
        frames = await until(socket, "approval_request")
        assert frames[-1]["tool"] == "file_write"
        approval = {"request_id": frames[-1]["request_id"], "decision": "approve"}
        await socket.send_json({"type": "approval_response"} | approval)
        frames += await until(socket, "done")
        await socket.close()
    chunks = "".join(frame["content"] for frame in frames if frame["type"] == "chunk")
    assert chunks == frames[-1]["full_response"] == "Writing.\n\nIt is [secret] indeed."
    assert (web.workspace / "note.txt").read_text() == "hello"


async def test_a_socket_that_is_never_quiet_closes_when_its_token_ends(web, monkeypatch):
    monkeypatch.setattr("zeroclaw.features.web.socket.PING_SECS", 0.3)
    site = web.daemon.bots.connections["web.main"].bot._outbox.channel.site
    async with client(web) as http, http.ws_connect("/ws/chat?session_id=s") as socket:
        await until(socket, "session_start")
        del web.config["channels"]["web"]["main"]["tokens"]["ada"]

        async def chatter():
            while True:
                site.feeds.publish(Session("ada", "s"), {"type": "chunk", "content": "more"})
                await asyncio.sleep(0.01)

        chattering = asyncio.create_task(chatter())
        await web.reload()
        async with asyncio.timeout(30):
            async for _ in socket:
                pass
        chattering.cancel()
        assert socket.closed


async def test_a_reply_goes_on_in_its_own_message_after_a_crash(web):
    web.model.will(Answer("The first attempt ", gate=asyncio.Event()), Answer("**Done** <script>"))
    async with client(web) as http, http.get("/chat/events") as events:
        await say(web, "s", "m1", "Hello")
        while b"first attempt" not in await events.content.readline():
            pass
    [_, draft] = await screen(web, "s")
    await web.crash()
    await web.start()
    await web.rests()
    [_, reply] = await screen(web, "s")
    assert reply["id"] == draft["id"] and reply["html"] == "<p><strong>Done</strong> &lt;script&gt;</p>"


async def test_files_and_messages_are_their_senders_alone_and_can_be_taken_back(web):
    for session in ("s", "t"):
        await say(web, session, f"{session}1", "Read it", files=[("a.txt", b"the walrus")])
        await web.rests()
    assert "the walrus" in web.model.requests[0].text
    assert await screen(web, "s", TOKENS["bob"]) == []
    download = f"GET /chat/files/{(await screen(web, 's'))[1]['id']}"
    async with client(web) as http, http.request(*download.split()) as response:
        assert await response.read() == b"the walrus"
    assert (await call(web, download, TOKENS["bob"]))[0] == 404

    await call(web, "DELETE /api/sessions/s")
    await say(web, "s", "s2", "And now?")
    await web.rests()
    assert "walrus" not in web.model.requests[-1].text and len(await screen(web, "s")) == 2

    await erase(web.store, web.daemon.bots.settings, PersonId.of("web", "ada"))
    assert (await call(web, "GET /api/sessions"))[1] == {"sessions": []}


async def test_history_delete_takes_the_pages_copy_of_that_conversation_alone(web):
    await say(web, "s", "b1", "Bob's", TOKENS["bob"])
    for number, text in enumerate(["First", "/new Second", "/new", "Third"]):
        await web.rests()
        await say(web, "s", f"m{number}", text, files=[("a.txt", b"the walrus")] if number == 1 else ())
    await web.rests()
    [file] = [message for message in await screen(web, "s") if "file_size" in message]
    _, _, second, _ = await web.store.conversations.listing()
    assert (await invoke(web.home, "history", "delete", str(second.id))).exit_code == 0
    texts = [message["text"] for message in await screen(web, "s")]
    assert "First" in texts and "Third" in texts and "Second" not in str(texts) and texts.count("ok") == 2
    assert (await call(web, f"GET /chat/files/{file['id']}"))[0] == 404
    assert len(await screen(web, "s", TOKENS["bob"])) == 2


async def test_without_session_persistence_a_restart_takes_the_pages_copy_too(web):
    await say(web, "s", "m1", "First")
    await web.rests()
    assert len(await screen(web, "s")) == 2
    await web.stop()
    web.config["channels"]["session_persistence"] = False
    await web.start()
    assert not await screen(web, "s")


async def test_a_form_that_cannot_be_read_is_refused(web):
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    assert (await call(web, "POST /chat/sessions/s", data=b"id=m&text=\xff", headers=headers))[0] == 400


async def test_what_is_sent_to_a_person_arrives_in_their_inbox(web):
    assert await web.daemon.bots.connections["web.main"].bot.tell(PersonId.of("web", "ada"), "Stand-up")
    assert [message["text"] for message in await screen(web, "inbox")] == ["Stand-up"]


async def test_a_reminder_arrives_in_its_conversation_and_does_not_end_the_reply_there(web):
    web.risk["auto_approve"] = ["cron_add"]
    await web.reload()
    gate = asyncio.Event()
    remind = ("cron_add", {"text": "Tea is ready", "after_seconds": 1})
    web.model.will(Answer("One moment.", calls=[remind]), Answer("It is set, as you asked.", gate=gate))
    async with client(web) as http, http.ws_connect("/ws/chat?session_id=s") as socket:
        await say(web, "s", "m1", "Remind me")
        frames = await until(socket, "cron_result")
        assert "Tea is ready" in frames[-1]["output"]
        assert "Tea is ready" in (await screen(web, "s"))[-1]["text"]
        assert (await call(web, "GET /chat/sessions/s"))[1]["is_busy"]
        gate.set()
        frames += await until(socket, "done")
    chunks = "".join(frame["content"] for frame in frames if frame["type"] == "chunk")
    assert chunks == frames[-1]["full_response"] == "One moment.\n\nIt is set, as you asked."


async def test_the_implied_bot_joins_an_agent_that_lists_its_bots(stage, monkeypatch):
    monkeypatch.setenv(IMPLY_VARIABLE, "1")
    stage.agent["channels"] = ["discord.main"]
    stage.save()
    bots = load_settings(stage.home).bots
    assert list(bots) == ["discord.main", "web.default"] and bots["web.default"].owners == {"operator"}


async def test_openais_client_gets_answers_with_its_history_and_refused_approvals(web, sdk):
    assert [model.id async for model in sdk.models.list()] == ["default"]
    web.model.will(Answer("A long answer in many words"), Answer(calls=[WRITE]), Answer("I may not."))
    stream = await sdk.chat.completions.create(model="default", messages=HELLO, stream=True)
    choices = [chunk.choices[0] async for chunk in stream]
    text = "".join(choice.delta.content or "" for choice in choices)
    assert (text, choices[-1].finish_reason) == ("A long answer in many words", "stop")

    history = [*HELLO, {"role": "assistant", "content": text}, {"role": "user", "content": "Write"}]
    whole = await sdk.chat.completions.create(model="zeroclaw/default", messages=history)
    assert whole.choices[0].message.content == "I may not."
    seen = web.model.requests[-1].text
    assert seen.count(text) == 1 and "needs an approval" in seen and not (web.workspace / "note.txt").exists()


@pytest.mark.parametrize("stream", [False, True])
async def test_a_failure_is_an_error_that_the_client_does_not_retry(web, sdk, stream):
    web.model.respond = lambda seen: Answer(status=401, error="no such key")
    with pytest.raises(openai.APIError, match=r"\(id \w+\)"):
        async for _ in await sdk.chat.completions.create(model="default", messages=HELLO, stream=stream):
            pass
    assert len(web.ended.outcomes) == 1


async def test_a_request_that_is_repeated_after_a_crash_gets_the_same_turn(web):
    web.model.will(Answer("Half ", gate=asyncio.Event()), Answer("Resumed"), Answer("Anew"))
    how = {"json": {"model": "default", "messages": HELLO}}
    first = asyncio.create_task(call(web, "POST /v1/chat/completions", **how))
    await eventually(lambda: web.model.requests)
    await web.crash()
    [outcome] = await asyncio.gather(first, return_exceptions=True)
    assert isinstance(outcome, aiohttp.ClientError) or outcome[0] == 503
    await web.start()
    answers = [(await call(web, "POST /v1/chat/completions", **how))[1] for _ in range(2)]
    assert [answer["choices"][0]["message"]["content"] for answer in answers] == ["Resumed", "Anew"]


async def test_a_retry_joins_its_turn_however_long_that_has_run(web, monkeypatch):
    monkeypatch.setattr(openai_api, "RETRY_SECS", 0)
    gate = asyncio.Event()
    web.model.will(Answer("Slow", gate=gate), Answer("Again"))
    body = {"model": "default", "messages": HELLO, "stream": True}
    async with client(web) as http:
        async with http.post("/v1/chat/completions", json=body):
            await eventually(lambda: web.model.requests)
        async with http.post("/v1/chat/completions", json=body) as retry:
            gate.set()
            assert "Slow" in await retry.text()
    assert len(web.model.requests) == 1


async def test_a_reader_that_falls_behind_is_cut_off():
    feed = Feed("s")
    for _ in range(MAX_WAITING_FRAMES + 1):
        feed.offer("s", {"type": "chunk"})
    with pytest.raises(ConnectionError):
        await feed.next(1)


async def test_the_address_that_ends_a_sign_in_reaches_no_model_from_a_program(web):
    pasted = f"http://127.0.0.1/sign-in/{'0' * 32}/callback?code=xk449921&state=1"
    await call(web, "POST /webhook", json={"message": pasted}, headers={"X-Session-Id": "s"})
    await web.rests()
    assert not web.model.requests
    assert "xk449921" not in str(await call(web, "GET /api/sessions/s/messages"))
    history = [{"role": "user", "content": pasted}, {"role": "assistant", "content": "Signed in."}]
    await complete(web, *history, *HELLO)
    assert "xk449921" not in web.model.requests[0].text


async def test_openais_client_sends_pictures_and_files_and_none_is_kept_for_it(web, sdk):
    data = f"data:text/plain;base64,{base64.b64encode(b'the walrus').decode()}"
    file = {"type": "file", "file": {"filename": "a.txt", "file_data": data}}
    history = [{"role": "user", "content": [image(), file]}]
    await sdk.chat.completions.create(model="default", messages=history)
    history += [{"role": "assistant", "content": "A square."}, {"role": "user", "content": "Which colour?"}]
    await sdk.chat.completions.create(model="default", messages=history)

    assert len(web.model.requests) == 2
    for seen in web.model.requests:
        assert seen.text.count("data:image/") == 1 and "the walrus" in seen.text
    kept = str(await web.store.database.run(lambda db: db.execute(web_messages.select()).all()))
    assert not any(word in kept for word in ("walrus", "PNG", "square", "colour"))


@pytest.mark.parametrize(
    ("parts", "status", "says"),
    [
        ([image("https://example.invalid/a.png")], 400, "No address is fetched"),
        ([image("data:image/png;base64,not base64!")], 400, "not valid base64"),
        ([{"type": "input_audio"}], 400, "may be `text`"),
        ([image()] * (MAX_FILES + 1), 413, "at most 10 files"),
        ("x" * (5 << 20), 413, "4 MiB of text"),
    ],
    ids=["address", "base64", "audio", "files", "text"],
)
async def test_a_part_that_cannot_be_taken_is_refused_with_the_reason(web, parts, status, says):
    answer = await complete(web, {"role": "user", "content": parts})
    assert answer[0] == status and says in answer[1]["error"]["message"]


def test_a_long_history_keeps_its_newest_pictures():
    messages = [{"role": "user", "content": [image()] * 4}] * 4
    earlier = read_request(json.dumps({"messages": messages}).encode()).earlier
    assert [(len(one.files), LEFT_OUT in one.text) for one in earlier] == [(0, True), (2, True), (4, False)]


async def test_messages_with_one_id_in_two_sessions_keep_their_own_files(web):
    for session, content in (("s", b"the walrus"), ("t", b"the carpenter")):
        await say(web, session, "m1", "Read it", files=[("a.txt", content)])
        await web.rests()
    assert "the carpenter" in web.model.requests[1].text and "walrus" not in web.model.requests[1].text


async def test_text_counts_towards_a_persons_room_on_every_route_until_it_is_deleted(web, monkeypatch):
    monkeypatch.setattr(limits, "MAX_STORED_MIB", 1)
    text = " " * 250_000 + "x"
    for number in range(4):
        assert (await say(web, f"s{number}", "m", f"/help{text}"))[0] == 200
    assert (await say(web, "s", "m", f"x{text}"))[0] == 413
    assert (await call(web, "POST /webhook", json={"message": text}))[0] == 413
    assert (await complete(web, {"role": "user", "content": text}))[0] == 413
    async with client(web) as http, http.ws_connect("/ws/chat") as socket:
        await socket.send_json({"type": "message", "content": text})
        assert "Delete a conversation" in (await until(socket, "error"))[-1]["message"]
    assert (await say(web, "s", "m", f"/help{text}", TOKENS["bob"]))[0] == 200
    await call(web, "DELETE /api/sessions/s0")
    assert (await say(web, "s", "m", f"/help{text}"))[0] == 200


async def test_new_sessions_are_no_way_around_a_full_queue(web, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNANSWERED", 2)
    web.model.respond = lambda seen: Answer("Slow", gate=asyncio.Event())
    assert [(await say(web, session, "m", "Hi"))[0] for session in ("inbox", "s", "t")] == [200, 200, 429]
    assert (await say(web, "s", "m", "Hi", TOKENS["bob"]))[0] == 200


@pytest.mark.parametrize("path", ["/chat/sessions/s", "/webhook", "/v1/chat/completions"])
async def test_a_body_on_its_way_counts_as_an_open_request(web, monkeypatch, path):
    async def stalling():
        yield b"id=m"
        await gate.wait()

    monkeypatch.setattr(limits, "MAX_OPEN_REQUESTS", 1)
    gate = asyncio.Event()
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    counted = []
    counting = limits.OpenRequests.counting
    monkeypatch.setattr(limits.OpenRequests, "counting", lambda *args: counted.append(1) or counting(*args))
    upload = asyncio.create_task(call(web, f"POST {path}", data=stalling(), headers=headers))
    await eventually(lambda: counted)
    assert (await say(web, "s", "m", "Hi"))[0] == 429
    gate.set()
    assert (await upload)[0] == 400
    assert (await say(web, "s", "m", "Hi"))[0] == 200


@pytest.mark.parametrize("path", ["/chat/sessions/s", "/v1/chat/completions"])
async def test_a_compressed_body_does_not_pass_for_a_small_one(web, monkeypatch, path):
    sizes = []
    transferring = limits.OpenRequests.transferring
    monkeypatch.setattr(
        limits.OpenRequests, "transferring", lambda *args: sizes.append(args[2]) or transferring(*args)
    )
    await call(web, f"POST {path}", data=b"{}")
    await call(
        web, f"POST {path}", data=gzip.compress(b" " * (1 << 20)), headers={"Content-Encoding": "gzip"}
    )
    assert sizes == [2, None]


async def test_a_client_that_has_left_frees_its_place(web, monkeypatch):
    monkeypatch.setattr(limits, "MAX_OPEN_REQUESTS", 1)
    monkeypatch.setattr(visitor, "QUIET_SECS", 0.01)
    web.model.will(Answer("Slow", gate=asyncio.Event()))
    waiting = asyncio.create_task(call(web, "POST /webhook", json={"message": "Hi"}))
    await eventually(lambda: web.model.requests)
    waiting.cancel()
    async with asyncio.timeout(30):
        while (await say(web, "s", "m", "/help"))[0] == 429:
            pass


@pytest.mark.parametrize("looks_after_the_drop", [False, True])
async def test_a_message_that_a_full_queue_drops_is_refused_at_once(web, monkeypatch, looks_after_the_drop):
    async def follow_late(visitor, feed, session, id):
        request = TurnRequest.from_chat(Inbound(id, session.place, session.sender, ""))
        while any(await visitor.site.records.standing(request)):
            pass
        async for frame in follow(visitor, feed, session, id):
            yield frame

    follow = Visitor.follow
    monkeypatch.setattr(Visitor, "follow", follow_late if looks_after_the_drop else follow)
    monkeypatch.setattr(queue, "MAX_WAITING", 1)
    web.model.will(Answer("Slow", gate=asyncio.Event()))
    await say(web, "s", "m1", "Runs")
    await eventually(lambda: web.model.requests)
    await say(web, "s", "m2", "Waits")
    async with client(web) as http, http.ws_connect("/ws/chat?session_id=s") as socket:
        for _ in range(2):  # the chat's notice comes only once
            await socket.send_json({"type": "message", "content": "Too many"})
            assert (await until(socket, "error"))[-1]["code"] == "MESSAGE_DROPPED"
    assert (await call(web, "POST /webhook", json={"message": "More"}, headers=IN_SESSION))[0] == 429


async def test_a_webhook_waits_behind_work_that_is_no_turn(web, monkeypatch):
    monkeypatch.setattr(visitor, "QUIET_SECS", 0.01)
    looks = []
    look_up = visitor.Visitor._look_up
    monkeypatch.setattr(visitor.Visitor, "_look_up", lambda *args: looks.append(1) or look_up(*args))
    gate = asyncio.Event()
    dispatcher = web.daemon.bots.connections["web.main"].bot._dispatcher
    dispatcher._queue(Session("ada", "s").place).run_between_turns(gate.wait)
    asking = asyncio.create_task(call(web, "POST /webhook", json={"message": "Hi"}, headers=IN_SESSION))
    await eventually(lambda: len(looks) > 2 or asking.done())
    gate.set()
    assert (await asking)[0] == 200


@pytest.mark.parametrize("choices", [[], ["North"], ["North", "South"]])
async def test_a_socket_is_told_of_a_question_with_any_number_of_choices(web, choices):
    web.model.will(Answer(calls=[("ask_user", {"question": "Which pier?", "choices": choices})]))
    async with client(web) as http:
        async with http.ws_connect("/ws/chat?session_id=s") as socket:
            await socket.send_json({"type": "message", "content": "Book it"})
            question = (await until(socket, "question"))[-1]
        assert "Which pier?" in question["content"] and question["choices"] == choices
        async with http.ws_connect("/ws/chat?session_id=s") as socket:
            assert (await until(socket, "question"))[-1] == question
            await socket.send_json({"type": "message", "content": "the west one"})
            await until(socket, "done")
    assert "the west one" in web.model.requests[-1].text


async def test_sessions_are_listed_by_their_last_message_and_a_long_one_is_deleted_whole(web, monkeypatch):
    monkeypatch.setattr(zeroclaw_api, "MAX_DELETED_AT_ONCE", 2)
    for number, session in enumerate("stss"):
        await say(web, session, f"m{number}", f"walrus {number}")
        await web.rests()
    await call(web, "POST /webhook", json={"message": "Hi"})
    listed = (await call(web, "GET /api/sessions"))[1]["sessions"]
    summaries = [(one["session_id"], one["name"], one["message_count"]) for one in listed]
    assert summaries == [("s", "walrus 0", 6), ("t", "walrus 1", 2)]
    await call(web, "DELETE /api/sessions/s")
    await call(web, "POST /webhook", json={"message": "Hi"}, headers=IN_SESSION)
    assert "walrus" not in web.model.requests[-1].text


async def test_the_pages_time_zone_counts_if_it_is_one(web):
    for number, zone in enumerate(["Asia/Tokyo", "Asia", "../passwd", "Nowhere/Land", ""]):
        form = {"id": "m", "text": "Hi"}
        await call(web, f"POST /chat/sessions/s{number}", data=form, headers={"X-Time-Zone": zone})
        await web.rests()
    assert ["(Asia" in seen.text for seen in web.model.requests] == [True, False, False, False, False]


async def test_a_question_that_is_repeated_right_after_its_answer_is_a_new_one(web, monkeypatch):
    web.model.will(Answer("First"), Answer("Second"))
    may_close = asyncio.Event()
    close = web.store.turns.close

    async def close_later(*arguments):
        await may_close.wait()
        await close(*arguments)

    monkeypatch.setattr(web.store.turns, "close", close_later)
    how = {"json": {"model": "default", "messages": HELLO}}
    answers = [(await call(web, "POST /v1/chat/completions", **how))[1] for _ in range(2)]
    may_close.set()
    assert [answer["choices"][0]["message"]["content"] for answer in answers] == ["First", "Second"]

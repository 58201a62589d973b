"""`zeroclaw history forget` and `history delete`, beside a running daemon."""

import asyncio
import json
import subprocess
from pathlib import Path

import pytest
from aiohttp import web
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.sims.documents import pdf
from tests.sims.messages import said
from tests.sims.model import Answer
from tests.sims.platform import BOB, MALLORY, Fault
from tests.sims.server import Server, eventually
from tests.zeroclaw.shell import execute, invoke
from tests.zeroclaw.test_attachments import PHOTO, VOICE
from zeroclaw.cli import forget
from zeroclaw.core.conversation import ConversationState, Entry, revised
from zeroclaw.core.erasure import entries_of
from zeroclaw.store.schema.core import metadata
from zeroclaw_providers import AssistantMessage, Text

PERSON = f"discord:{BOB}"


def on_disk(home, text):
    """The files that hold `text`. Another program reads them, since closing one here would drop its locks."""
    found = subprocess.run(["grep", "-rliF", text, home], capture_output=True, text=True)
    return [Path(path).name for path in found.stdout.splitlines()]


async def forget_bob(stage):
    """Returns all the messages that are left."""
    person = f"{stage.platform.platform}:{stage.platform.user_id(BOB)}"
    result = await invoke(stage.home, "history", "forget", person, "--yes")
    assert result.exit_code == 0, result.stderr
    return (await invoke(stage.home, "history", "export")).stdout


async def test_a_deleted_conversation_leaves_the_disk(stage):
    stage.model.will(Answer(calls=[("file_read", {"path": "xk449921"})]))
    await stage.start()
    await stage.ask("my passport is xk449921", "ok")
    assert (await invoke(stage.home, "history", "search", "xk449921")).exit_code == 0
    assert (await execute(stage.home, "history", "delete", "1")).exit_code == 0
    assert on_disk(stage.home, "xk449921") == []


async def test_one_person_is_forgotten_and_the_others_are_not(stage):
    del stage.agent["workspace"]
    group = stage.platform.group()
    bobs = stage.platform.dm(BOB)
    stage.risk["auto_approve"] = ["memory_store", "cron_add", "file_write"]
    calls = [
        ("memory_store", {"key": "passport", "content": "xk449921"}),
        ("cron_add", {"text": "renew xk449921", "after_seconds": 9999}),
        ("file_write", {"path": "notes.txt", "content": "xk449921"}),
    ]
    stage.model.will(Answer(calls=calls), Answer("Kept."), Answer("Hi Alice."), Answer(calls=calls[:1]))
    stage.model.will(Answer("Noted xk449921."), Answer("A number."), Answer("Bob has xk449921."))
    await stage.start()
    await stage.ask("keep xk449921", "Kept.", bobs, user=BOB)
    await stage.ask("I like tea", "Hi Alice.", group, files=[("tea.txt", "text/plain", b"oolong")])
    files = [("my  id.txt", "text/plain", b"xk449921"), PHOTO]
    bobs_message = await stage.say("mine is xk449921", group, user=BOB, files=files)
    await stage.sees("Noted", group)
    await stage.rests()
    await stage.ask("what was that?", "A number.", group, reply_to=bobs_message)
    assert stage.model.requests[-1].text.count("mine is xk449921") == 2
    await stage.ask("/compact", "Summarised", group)
    assert (await invoke(stage.home, "history", "search", "xk449921")).exit_code == 0

    declined = await invoke(stage.home, "history", "forget", PERSON, typed="n\n")
    assert declined.exit_code == 1 and len(on_disk(stage.home, "xk449921")) >= 3
    for line in ("private conversations: 1", "summaries: 1", "remembered facts: 2", "jobs: 1", "id.txt"):
        assert line in declined.stdout

    assert (await execute(stage.home, "history", "forget", PERSON, "--yes")).exit_code == 0
    assert on_disk(stage.home, "xk449921") == [] and on_disk(stage.home, PERSON) == []
    assert "tea.txt" in on_disk(stage.home, "oolong")
    blobs = metadata.tables["blobs"]
    assert await stage.store.database.run(lambda db: db.execute(blobs.select()).all()) == []
    assert "I like tea" in (await invoke(stage.home, "history", "search", "tea")).stdout
    assert json.loads((await invoke(stage.home, "usage", "--json")).stdout)[0]["requests"] == 7
    await stage.ask("and now?", "ok", group)
    asked = stage.model.requests[-1].text
    assert all(text in asked for text in ("I like tea", "Hi Alice.", "what was that?", "A number."))
    assert "Nothing is kept" in (await invoke(stage.home, "history", "forget", PERSON)).stderr


async def test_nobody_is_forgotten_under_a_live_turn(stage, monkeypatch):
    monkeypatch.setattr(forget, "PATIENCE_SECS", 0)
    group = stage.platform.group()
    stage.model.will(Answer("One."), Answer("Two", gate=asyncio.Event()))
    await stage.start()
    await stage.ask("xk449921", "One.", group, user=BOB)
    await stage.say("go on", group)
    await stage.sees("Two", group)
    result = await invoke(stage.home, "history", "forget", PERSON, "--yes")
    assert result.exit_code == 1 and "not forgotten yet" in result.stderr
    assert "xk449921" in (await invoke(stage.home, "history", "export")).stdout


async def test_quoted_attachments_go_and_the_quoters_own_stay(stage):
    transcripts = iter(("my own voice", "xk449921"))

    async def transcribe(_):
        return web.json_response({"text": next(transcripts)})

    service = Server()
    service.app.router.add_post("/", transcribe)
    group = stage.platform.group()
    stage.channel["mention_only"] = True
    scan = ("xk449921.pdf", "application/pdf", pdf(["Passport", ""], scans=[2]))
    damaged = ("xk449921, again.pdf", "application/pdf", b"%PDF-")
    async with service:
        stage.config["transcription"] = {"enabled": True, "api_url": service.url + "/"}
        await stage.start()
        bobs_message = await stage.say("mine", group, user=BOB, files=[VOICE, scan, damaged])
        await stage.ask("what?", "ok", group, mention=True, reply_to=bobs_message, files=[VOICE, PHOTO])
    assert stage.model.requests[0].text.count("base64,") == 2
    left = await forget_bob(stage)
    assert "xk449921" not in left and "<voice-note>\\nmy own voice" in left
    assert left.count("image/") == 1 and "cat.png" in left
    assert list(stage.home.rglob("*.pdf")) == []


async def test_a_quotation_of_the_bots_answer_to_them_goes(everywhere):
    stage = everywhere
    group = stage.platform.group()
    stage.model.will(Answer("Noted: **xk449921**, [see](https://example.org)."), Answer("Sure."))
    await stage.start()
    question = await stage.say("mine is xk449921", group, user=BOB, mention=True)
    await stage.sees("see", group)
    await stage.rests()
    answer = stage.platform.chats[group][-1]
    how = {"thread": question} if answer.thread else {"reply_to": answer.id}
    await stage.ask("really?", "Sure.", group, mention=True, **how)
    left = await forget_bob(stage)
    assert "xk449921" not in left and "really?" in left


async def test_what_tools_looked_up_of_them_for_others_goes(stage):
    del stage.agent["workspace"]
    group = stage.platform.group()
    look_ups = [
        ("history_search", {"query": "passport"}),
        ("memory_recall", {}),
        ("file_read", {"path": "attachments/id.txt"}),
        ("file_read", {"path": "attachments/tea.txt"}),
    ]
    stage.risk["auto_approve"] = ["memory_store", "file_read"]
    stage.model.will(Answer("Noted."), Answer(calls=[("memory_store", {"key": "id", "content": "xk449921"})]))
    stage.model.will(Answer("Kept."), Answer(calls=look_ups), Answer("Found."))
    tea = ("tea.txt", "text/plain", b"oolong")
    await stage.start()
    await stage.ask("see", "Noted.", group, user=BOB, files=[("id.txt", "text/plain", b"xk449921"), tea])
    await stage.ask("my passport is xk449921", "Kept.", group, user=BOB)
    await stage.ask("/new look it up", "Found.", group, files=[tea])
    assert stage.model.requests[-1].text.count("xk449921") >= 3
    left = await forget_bob(stage)
    assert "xk449921" not in left and left.count("oolong") == 2
    assert [path.name for path in stage.home.rglob("*.txt")] == ["tea.txt"]


async def test_a_retry_belongs_to_whoever_asked_the_question(stage):
    group = stage.platform.group()
    read = Answer(calls=[("file_read", {"path": "a.txt"})])
    stage.model.will(read, Answer("One."), Answer("Again xk449921."), Answer("Two."), Answer("For Alice."))
    await stage.start()
    await stage.ask("mine is xk449921", "One.", group, user=BOB)
    await stage.ask("/retry", "Again", group)
    await stage.ask("I like tea", "Two.", group)
    await stage.ask("/retry", "For Alice.", group, user=BOB)
    left = await forget_bob(stage)
    assert "xk449921" not in left and "For Alice." in left


async def test_a_running_daemon_drops_what_it_has_overheard_of_them(stage):
    group = stage.platform.group()
    stage.channel |= {"mention_only": True, "context_messages": 5}
    await stage.start()
    await stage.say("mine is xk449921", group, user=BOB)
    await stage.say("the ferry is off", group, user=MALLORY)
    await stage.ask("hello", "ok", stage.platform.dm(BOB), user=BOB)
    await forget_bob(stage)
    await stage.ask("what now?", "ok", group, mention=True)
    asked = stage.model.requests[-1].text
    assert "xk449921" not in asked and "the ferry is off" in asked


@pytest.mark.parametrize("is_finished", [True, False])
async def test_what_a_killed_daemon_still_owed_them_goes(stage, monkeypatch, is_finished):
    monkeypatch.setattr(forget, "PATIENCE_SECS", 0)
    stage.platform.faults.append(Fault("flood", seconds=1e5))
    stage.model.will(Answer("Yours is xk449921.", gate=None if is_finished else asyncio.Event()))
    await stage.start()
    await stage.say("mine is xk449921", stage.platform.dm(BOB), user=BOB)
    await eventually(lambda: stage.ended.outcomes if is_finished else stage.model.requests, "the turn")
    await stage.crash()
    await forget_bob(stage)
    assert on_disk(stage.home, "xk449921") == []


@settings(max_examples=60, derandomize=True)
@given(st.lists(st.lists(st.sampled_from(["p:1", "p:2", None]), max_size=4), max_size=5), st.integers(0, 9))
def test_erasure_keeps_exactly_what_cannot_repeat_the_person(turns, first_kept):
    entries = []
    for number, speakers in enumerate(turns):
        for speaker in speakers:
            body = said("hi", by=speaker) if speaker else AssistantMessage((Text("ok"),))
            entries.append(Entry(len(entries), str(number), body, 1.0))
    first_kept = min(first_kept, len(entries))
    removed = entries_of(lambda part: part.source.author == "p:1", entries)
    kept = [entry for entry in entries if entry not in removed]
    end = kept[-1].seq + 1 if kept else 0
    state = revised(ConversationState("summary", first_kept), end)

    theirs = [entry for entry in entries if entry.speaker and entry.speaker.author == "p:1"]
    for entry in entries:
        in_turn = [one for one in theirs if one.turn == entry.turn]
        if entry.speaker or not in_turn:
            assert (entry in kept) == (entry not in theirs)
        elif in_turn[0].seq < entry.seq:
            assert entry in removed
    assert state.first_kept <= end


async def test_an_attachment_that_cannot_be_removed_is_named(stage, monkeypatch):
    unlink = Path.unlink

    def refusing(path, **options):
        if path.name == "id.txt":
            raise PermissionError(13, "Permission denied")
        unlink(path, **options)

    await stage.start()
    await stage.ask("mine", "ok", stage.platform.group(), user=BOB, files=[("id.txt", "text/plain", b"xk44")])
    monkeypatch.setattr(Path, "unlink", refusing)
    result = await invoke(stage.home, "history", "forget", PERSON, "--yes")
    assert result.exit_code == 1 and result.stderr.count("id.txt: Permission denied") == 1

import asyncio
import io
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.sims.model import Answer, ModelSim, without_notes
from tests.sims.server import eventually
from tests.zeroclaw.shell import execute, in_terminal, invoke, models, spawn, write_config
from zeroclaw_channels import Activity, Notice, Place, Prose, Reply
from zeroclaw_channels.streaming.pages import Pager
from zeroclaw_channels.terminal import TerminalChannel
from zeroclaw_config.schema.channels import ChannelConfig

MARKDOWN = """\
# Plan

Use `max_retry_count`, **not `b` or c**, as *2 * 3* is 6 and a < b && c. 日本語もどうぞ。

1. First
2. Second
   - nested ~~item~~

```python
def f(*args):

    return __name__
```

> Quoted

```
last
```"""
WRITE = Answer("Writing.", calls=[("file_write", {"path": "note.txt", "content": "hello"})])


@pytest.fixture
async def model(tmp_path):
    async with ModelSim() as sim:
        write_config(tmp_path, providers=models(sim), agents={"default": {"workspace": {"path": "work"}}})
        yield sim


async def test_runs_share_a_history_but_one_that_was_killed_is_not_resumed(tmp_path, model):
    model.will(Answer("Never to be finished", gate=asyncio.Event()))
    killed = await spawn(tmp_path, "agent")
    killed.stdin.write(b"zero\n")
    await killed.stdout.readuntil(b"Never")
    killed.kill()
    await killed.wait()

    model.will(Answer(MARKDOWN), WRITE, Answer("I may not."), Answer(status=400, error="no such thing"))
    first = await execute(tmp_path, "agent", piped=b"caf\xe9 one")
    assert (first.exit_code, first.stdout, first.stderr) == (0, MARKDOWN + "\n", "")

    second = await execute(tmp_path, "agent", piped=b"\xef\xbb\xbftwo\r\n\r\nyes\r\nfour \xff")
    asked = [without_notes(m["content"]) for m in model.requests[-1].body["messages"] if m["role"] == "user"]
    assert asked[0].endswith("caf\ufffd one") and asked[1] == "two" and asked[-1].endswith("four \ufffd")
    assert "yes" in model.requests[-2].text  # it was a message, and approved nothing
    assert not (tmp_path / "work/note.txt").exists()
    assert "Denied" in second.stdout and "no such thing" in second.stdout and second.stdout.endswith("ok\n")
    assert second.stdout.count("Writing.") == 1
    assert second.exit_code == 1


async def test_the_reply_stops_when_nobody_reads_it(tmp_path, model, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    model.will(Answer("Never to be finished", gate=asyncio.Event()))
    reading, writing = os.pipe()
    os.close(reading)
    process = await spawn(tmp_path, "agent", stdout=writing)
    process.stdin.write(b"hi\n")
    os.close(writing)
    assert (await process.stderr.read(), await process.wait()) == (b"", 1)


async def test_a_script_gets_only_the_answer_in_a_fresh_conversation(tmp_path, model):
    table = "| a | b |\n|---|---|\n| 1 | 2 |"
    model.will(WRITE, Answer(table), Answer("Again."), Answer(status=400, error="no such thing"))
    first = await execute(tmp_path, "agent", "-m", b"caf\xe9 one", piped="größer\r\nzwei".encode("utf-16"))
    assert (first.exit_code, first.stdout, first.stderr) == (0, table + "\n", "file_write: denied\n")
    assert model.requests[0].body["messages"][-1]["content"].endswith("caf? one\n\ngrößer\nzwei")

    assert (await execute(tmp_path, "agent", "--continue", "-m", "two")).stdout == "Again.\n"
    assert "zwei" in model.requests[-1].text
    failed = await execute(tmp_path, "agent", "-m", "three")
    assert (failed.exit_code, failed.stdout) == (1, "") and "no such thing" in failed.stderr
    assert "zwei" not in model.requests[-1].text
    assert "/new" in (await execute(tmp_path, "agent", "-m", "/help")).stdout


async def test_a_script_is_told_of_an_empty_reply(tmp_path, model):
    model.will(Answer(""))
    result = await execute(tmp_path, "agent", "-m", "hi")
    assert (result.stdout, result.stderr) == ("", "The model gave an empty reply.\n")


async def test_editing_pasting_and_recalling_a_line(tmp_path, model):
    model.will(Answer("First."), Answer("Second."))
    async with in_terminal(tmp_path, "agent") as terminal:
        await terminal.sees("> ")
        terminal.type("\x1b[200~  one\rtw!\x1b[201~\x1b[Do\r")
        await terminal.sees("First.\n> ")
        terminal.type("/exit\r")
        assert await terminal.process.wait() == 0
    async with in_terminal(tmp_path, "agent") as terminal:
        await terminal.sees("> ")
        terminal.type("\x1b[A")
        await terminal.sees("two!")
        terminal.type("\r")
        await terminal.sees("Second.")
    assert [without_notes(seen.body["messages"][-1]["content"]) for seen in model.requests] == [
        "  one\ntwo!"
    ] * 2


async def test_a_paste_during_a_reply_is_one_message(tmp_path, model):
    gate = asyncio.Event()
    model.will(Answer("Slowly it goes on", gate=gate), Answer("Second."))
    async with in_terminal(tmp_path, "agent") as terminal:
        await terminal.sees("> ")
        terminal.type("hi\r")
        await terminal.sees("Slowly")
        terminal.paste("one\rtwo\rthree")
        await terminal.sees("three")
        gate.set()
        await terminal.sees("> one")
        terminal.type("\r")
        await terminal.sees("Second.\n> ")
        terminal.type("/exit\r")
        assert await terminal.process.wait() == 0
        await eventually(lambda: not terminal.brackets_pastes, "the terminal to be as it was")
    assert without_notes(model.requests[1].body["messages"][-1]["content"]) == "one\ntwo\nthree"


async def test_a_person_at_a_terminal(tmp_path, model):
    note, gate = tmp_path / "work/note.txt", asyncio.Event()
    model.will(Answer("Slowly it goes on", gate=asyncio.Event()))
    model.will(Answer(WRITE.text, calls=WRITE.calls, gate=gate), Answer("Refused."), WRITE, Answer("Done."))
    async with in_terminal(tmp_path, "agent") as terminal:
        await terminal.sees("> ")
        terminal.type("one\n")
        await terminal.sees("Slowly it goes")  # while the model is still writing
        terminal.type("\x03")
        await terminal.sees("Stopped.\n> ")

        terminal.type("two\nyes\n")  # typed ahead, so it was not meant for the question
        await terminal.sees("Writing")
        terminal.type("yes\n")
        await terminal.sees("yes\n")
        gate.set()
        await terminal.sees("content: hello")
        await terminal.sees("approve / always / deny? ")
        terminal.type("\n")
        await terminal.sees("Refused.\n> ")
        assert not note.exists()

        terminal.type("three\n")
        await terminal.sees("deny? ")
        terminal.type("y\n")
        await terminal.sees("Done.\n> ")
        assert note.read_text() == "hello"

        terminal.type("\x03")
        assert await terminal.process.wait() == 0
        assert "Traceback" not in terminal.screen


@pytest.mark.parametrize(("arguments", "said"), [(("-a", "nobody"), "default"), (("-m", " "), "empty")])
async def test_bad_arguments(tmp_path, model, arguments, said):
    result = await invoke(tmp_path, "agent", *arguments)
    assert result.exit_code and said in result.stderr and not model.requests


async def printed(*replies):
    screen, place = io.StringIO(), Place("terminal")
    channel = TerminalChannel("terminal", ChannelConfig(), place, io.StringIO(), screen)
    pager, message = Pager(channel.dialect(place)), None
    for reply in replies:
        for page in pager.pages(reply):
            message = message or await channel.send(place, page, "")
            await channel.edit(place, message, page)
    await channel.aclose()
    return screen.getvalue()


PIECES = [
    *MARKDOWN.split("\n\n"),
    "| a | b |\n|---|---|\n| 1 | 2 |",
    "See [the page](https://example.com/a_b).",
]


@settings(max_examples=25)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=4), st.integers(1, 9))
def test_streaming_prints_what_the_whole_reply_would(pieces, step):
    text = "\n\n".join(pieces)
    final = Reply((Prose(text),), finished=True)
    growing = [Reply((Prose(text[:end]),)) for end in range(step, len(text), step)]
    assert asyncio.run(printed(*growing, final)) == asyncio.run(printed(final))


async def test_a_passing_notice_and_a_failed_tool_repeat_no_words():
    said = Notice("Checking.")
    states = [
        (Notice("Busy"),),
        (),
        (Activity("1", "ls"),),
        (Activity("1", "ls", state="failed"), Notice("No.")),
    ]
    shown = await printed(*(Reply((said, *parts)) for parts in states))
    assert shown == "Checking.\n\nBusy\n🔧 `ls`\n⚠️ `ls`\n\nNo.\n"


async def test_a_reply_cannot_steer_the_terminal():
    shown = await printed(Reply((Prose("a\x1b[2Jb\x9b2Jc&#27;"),), finished=True))
    assert shown.strip().isprintable() and shown.startswith("a\ufffd[2Jb")

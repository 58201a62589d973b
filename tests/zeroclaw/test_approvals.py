import pytest

from tests.sims.model import Answer
from tests.sims.platform import ALICE, BOB, MALLORY, Fault
from tests.sims.server import eventually
from zeroclaw.agent.turn_io import Decision
from zeroclaw.chat.replies.approval_text import describe, typed_decision
from zeroclaw_channels import Press, Sender


def writes(name):
    return Answer(calls=[("file_write", {"path": name, "content": "**hello**"})])


async def asked(stage, chat=None):
    return await eventually(lambda: stage.platform.buttons(chat or stage.chat), "the buttons")


async def test_only_a_user_admitted_by_name_approves(everywhere):
    stage, group = everywhere, everywhere.platform.group()
    stage.channel["allowed_users"].append("*")
    stage.model.will(writes("note.txt"), Answer("Written"))
    await stage.start()
    await stage.say("write", group, mention=True)
    assert await asked(stage, group) == ["Approve", "Always", "Deny"]
    assert "path: note.txt\ncontent: **hello**" in stage.platform.text(group)

    presses, press = [], stage.bot.press
    stage.bot.press = lambda pressed: presses.append(why := press(pressed)) or why
    await stage.platform.press(group, "Approve", user=MALLORY)
    assert await eventually(lambda: presses) == ["Only users who are admitted by name can answer this."]
    await stage.platform.press(group, "Approve", user=BOB)
    await stage.sees("Written", group)
    await stage.rests()

    assert (stage.workspace / "note.txt").read_text() == "**hello**"
    assert not stage.platform.buttons(group)


@pytest.mark.parametrize("answer", ["Deny", "silence", "/stop"])
async def test_anything_but_approval_runs_nothing_and_removes_the_buttons(stage, answer):
    stage.channel["approval_timeout_secs"] = 0.3 if answer == "silence" else 60
    stage.model.will(writes("note.txt"), Answer("Never mind"))
    await stage.start()
    await stage.say("write")
    if answer != "silence":
        await asked(stage)
        await (stage.say(answer) if answer == "/stop" else stage.platform.press(stage.chat, answer))
    await stage.sees("Stopped" if answer == "/stop" else "Never mind")
    await stage.rests()
    assert not (stage.workspace / "note.txt").exists()
    assert not stage.platform.buttons(stage.chat)


async def test_in_a_crowd_the_words_that_lead_to_an_approval_stay_above_it(stage, monkeypatch):
    monkeypatch.setattr("zeroclaw_channels.streaming.crowding.Crowding.edits_are_scarce", True)
    monkeypatch.setattr("zeroclaw_channels.streaming.crowding.SPACING_SECS", 600)
    monkeypatch.setattr("zeroclaw.chat.turns.screen.LEAD_PATIENCE_SECS", 60)
    stage.model.will(Answer("I will write this:", calls=writes("note.txt").calls), Answer("Written"))
    await stage.start()
    await stage.say("write")
    await asked(stage)
    await stage.platform.press(stage.chat, "Approve")
    await stage.sees("Written")
    await stage.rests()
    lead, approval, end = stage.platform.texts(stage.chat)
    assert (lead, end) == ("I will write this:", "Written") and "Approved" in approval


async def test_a_press_counts_once_and_for_its_own_call(stage):
    stage.model.will(writes("one"), writes("two"))
    await stage.start()
    await stage.say("write")
    await asked(stage)
    press = Press(
        Sender(stage.platform.user_id(ALICE)), stage.platform.chats[stage.chat][-1].buttons["Approve"]
    )
    assert [stage.bot.press(press), stage.bot.press(press)] == [None, "This question is closed."]
    await stage.sees("path: two")
    assert stage.bot.press(press) == "This question is closed."
    assert [path.name for path in stage.workspace.iterdir()] == ["one"]


async def test_always_covers_one_user_and_conversation_until_new(stage):
    group = stage.platform.group()
    stage.model.will(
        writes("a"), Answer("One"), writes("b"), Answer("Two"), writes("c"), Answer("Three"), writes("d")
    )
    await stage.start()
    await stage.say("write", group)
    await asked(stage, group)
    await stage.platform.press(group, "Always")
    await stage.sees("One", group)
    await stage.ask("again", "Two", group)

    await stage.say("me too", group, user=BOB)
    await stage.sees("path: c", group)
    await stage.platform.press(group, "Deny")
    await stage.sees("Three", group)
    await stage.ask("/new", "new conversation", group)
    await stage.say("once more", group)
    await stage.sees("path: d", group)
    assert sorted(path.name for path in stage.workspace.iterdir()) == ["a", "b"]


async def test_always_is_not_offered_for_a_tool_that_always_asks(stage):
    stage.risk["always_ask"] = ["file_write"]
    stage.model.will(writes("a"))
    await stage.start()
    await stage.say("write")
    assert await asked(stage) == ["Approve", "Deny"]


async def test_an_approval_that_a_crash_kept_off_the_screen_still_reads_as_one(stage):
    stage.model.will(writes("note.txt"), Answer(ending="silent"), Answer("Written"))
    await stage.start()
    await stage.say("write")
    await asked(stage)
    stage.platform.faults.append(flood := Fault("flood", "edit", times=100, seconds=600))
    await stage.platform.press(stage.chat, "Approve")
    await eventually(lambda: len(stage.model.requests) == 2)
    await stage.crash()
    flood.times = 0
    await stage.start()
    await stage.sees("Written")
    await stage.rests()
    assert "Approved by" in stage.platform.text(stage.chat)
    assert not stage.platform.buttons(stage.chat)


def test_nothing_in_the_arguments_can_hide():
    shown = describe({"command": "ls\u202e\r\npath: safe", "flags": ["é"]})
    assert shown == 'command: ls\\u202e\\r\n  path: safe\nflags: ["é"]'


@pytest.mark.parametrize(
    ("text", "decision"),
    [
        (" Yes! ", Decision("approve")),
        ("always", Decision("always")),
        ("No.", Decision("deny")),
        ("no, because it is\nMonday", Decision("deny", "because it is\nMonday")),
        ("no because I said so", Decision("deny", "because I said so")),
        ("yes, but shorter", None),
        ("nobody knows", None),
        ("no idea what that does", None),
    ],
)
def test_which_words_answer_an_approval(text, decision):
    assert typed_decision(text) == decision


async def test_typed_words_answer_and_the_reason_reaches_the_model(everywhere):
    stage = everywhere
    stage.model.will(Answer("First", calls=writes("a").calls), writes("b"), Answer("Written"))
    await stage.start()
    await stage.say("write")
    await asked(stage)
    await stage.say("no, call it b")
    await eventually(lambda: len(stage.model.requests) == 2 and "Denied" in stage.platform.text(stage.chat))
    await asked(stage)
    await stage.say("yes")
    await stage.sees("Written")
    await stage.rests()

    assert "call it b" in stage.model.requests[1].text and len(stage.model.requests) == 3
    assert [path.name for path in stage.workspace.iterdir()] == ["b"]
    texts = stage.platform.texts(stage.chat)
    [approved] = [text for text in texts if "Approved" in text]
    assert "\n" not in approved and approved.endswith("file_write b")
    assert texts[-1].endswith("Written")


async def test_an_edit_shows_as_a_diff_in_one_message_with_the_rest_attached(everywhere):
    stage = everywhere
    (stage.workspace / "a.txt").write_text("old\n")
    new = "".join(f"line {n}\n" for n in range(500))
    stage.model.will(
        Answer(calls=[("file_edit", {"path": "a.txt", "old_string": "old\n", "new_string": new})])
    )
    await stage.start()
    await stage.say("edit")
    await asked(stage)
    [shown] = stage.platform.texts(stage.chat)
    [(_, name, content)] = stage.platform.uploads
    assert "-old\n+line 0" in shown and name in shown and b"+line 499" in content

"""The queries that forget a person, on each database."""

from dataclasses import replace

import pytest

from tests.zeroclaw.test_memory_store import searcher
from tests.zeroclaw.test_store import database, export, postgres, store, url
from zeroclaw.core.conversation import ConversationState, Entry
from zeroclaw.core.ids import PersonId
from zeroclaw.core.parts import Citation, MessagePart, Source, UserInput, reminder
from zeroclaw.core.retraction import Retraction, Wording
from zeroclaw.features.erasure.eraser import Eraser
from zeroclaw.features.memory.search_index import Reach
from zeroclaw.store.retractions import retract_stored
from zeroclaw.store.rewrites import rewrite
from zeroclaw.store.schema.core import bots
from zeroclaw_channels import Place
from zeroclaw_config.ids import BotId
from zeroclaw_providers import AssistantMessage, Text, ToolCall, ToolResult

__all__ = ["database", "postgres", "store", "url"]

BOT = BotId("discord.main")
ALICE, BOB, CAROL, ACCOUNT = (PersonId.of("discord", user) for user in ("1", "2", "3", "99"))


def asks(person, *quoted):
    quotations = (MessagePart("quoted", text, Source(ACCOUNT, is_quoted=True)) for text in quoted)
    return UserInput((*quotations, MessagePart("own", f"says {person}", Source(person))), in_group=True)


def answers(text):
    return AssistantMessage((Text(text),))


async def keep(store, thread, turns, state):
    id = (await store.conversations.load(BOT, Place("room", thread, group=True))).id
    bodies = [(f"turn{number}", body) for number, turn in enumerate(turns) for body in turn]
    await store.conversations.save(
        id, state, [Entry(seq, *one, at=seq + 1) for seq, one in enumerate(bodies)]
    )
    return id


async def forget(store, person):
    eraser = Eraser(store.database, [])
    await eraser.remove(person, await eraser.find(person))


async def begin_to_forget(store, person, steps):
    """An attempt that is interrupted after so many steps."""
    taken = []

    def interrupt(count):
        taken.append(count)
        if len(taken) == steps:
            raise InterruptedError

    eraser = Eraser(store.database, [])
    with pytest.raises(InterruptedError):
        await eraser.remove(person, await eraser.find(person), interrupt)


async def test_what_repeats_their_turn_goes_with_it(store):
    await store.database.run(lambda db: db.execute(bots.insert(), {"name": BOT, "account": ACCOUNT.user}))
    search = AssistantMessage((ToolCall("1", "history_search", "{}"),))
    turns = [
        [asks(BOB), answers("the code is tamarind")],
        [reminder("Go on."), answers("tamarind, again")],
        [asks(ALICE, "the code is tamarind", "lunch at noon"), answers("fine")],
        [asks(ALICE), search, ToolResult("1", "history_search", "tamarind"), answers("found it")],
    ]
    id = await keep(store, None, turns, ConversationState())
    await forget(store, BOB)
    left = await export(store, id)
    assert [message["turn"] for message in left] == ["turn2"] * 2 + ["turn3"] * 4
    assert "tamarind" not in str(left) and "lunch at noon" in str(left)


async def test_their_always_goes_also_where_they_only_approved(store):
    grants = ((BOB, "shell"), (ALICE, "shell"))
    await keep(store, "7", [[asks(ALICE), answers("done")]], ConversationState(grants=grants))
    await forget(store, BOB)
    assert (await store.conversations.load(BOT, Place("room", "7", group=True))).state.grants == grants[1:]


async def test_a_message_that_has_taken_a_quotations_position_meanwhile_stays(store):
    quotation = MessagePart("quoted", "tamarind", Source(BOB, is_quoted=True))
    reply = UserInput((quotation, MessagePart("own", "taken back", Source(ALICE))), in_group=True)
    id = await keep(store, None, [[asks(BOB), answers("noted")], [reply]], ConversationState())
    eraser = Eraser(store.database, [])
    found = await eraser.find(BOB)

    await store.database.run(lambda db: rewrite(db, id, [2], []))
    state = (await store.conversations.load(BOT, Place("room", group=True))).state
    await store.conversations.save(id, state, [Entry(2, "later", asks(ALICE), at=9)])
    await eraser.remove(BOB, found)
    [left] = await export(store, id)
    assert f"says {ALICE}" in str(left) and "taken back" not in str(left)


async def test_the_answer_to_a_forward_goes_although_the_first_attempt_was_interrupted(store):
    forward = MessagePart("forwarded", "tamarind", Source(BOB, is_quoted=True))
    question = UserInput((forward, *asks(ALICE).parts), in_group=True)
    id = await keep(store, None, [[question, answers("it says tamarind")]], ConversationState())
    await begin_to_forget(store, BOB, steps=1)
    await forget(store, BOB)
    left = str(await export(store, id))
    assert "tamarind" not in left and f"says {ALICE}" in left


async def test_a_search_that_found_the_comment_on_a_forwarded_file_goes_with_its_author(store):
    forwarded = Source(BOB, message_id="5", is_quoted=True)
    parts = (
        MessagePart("forwarded", "", forwarded),
        MessagePart("own", "tamarind", Source(ALICE, message_id="5")),
        MessagePart("file", "a list", forwarded),
    )
    await keep(store, "7", [[UserInput(parts, in_group=True)]], ConversationState())
    found = await searcher(store.database).search(Reach(None), "tamarind", 1)
    search = AssistantMessage((ToolCall("1", "history_search", "{}"),))
    turn = [asks(CAROL), search, ToolResult("1", "history_search", "tamarind")]
    id = await keep(store, "8", [turn], ConversationState())
    cited = sorted(found.passages[0].citations, key=lambda one: one.author == ALICE)  # any order may come
    await store.citations.add(id, "turn0", "history_search", cited)
    await forget(store, ALICE)
    assert "tamarind" not in str(await export(store, id))


async def test_a_second_edit_leaves_a_summary_that_was_made_after_the_first(store):
    cited = (Citation("room", "5", BOB),)
    result = MessagePart("result", "tamarind", Source(ALICE), tools=("task",), citations=cited)
    id = await keep(store, None, [[UserInput((result,)), answers("done")]], ConversationState())

    async def edit():
        retraction = Retraction("room", frozenset(["5"]), Wording(BOB, "lunch"))
        await store.database.run(lambda db: retract_stored(db, BOT, retraction))
        return (await store.conversations.load(BOT, Place("room", group=True))).state

    await store.conversations.save(id, replace(await edit(), summary="It was done.", first_kept=2), [])
    assert (await edit()).summary == "It was done."
    assert "tamarind" not in str(await export(store, id))


async def test_an_answer_that_was_retried_and_steered_is_cited_under_each_who_asked(store):
    turns = [
        [asks(CAROL), answers("hello")],
        [asks(BOB), answers("let me see")],
        [reminder("Go on."), answers("one moment"), asks(ALICE), answers("it is tamarind")],
    ]
    await keep(store, None, turns, ConversationState())
    found = await searcher(store.database).search(Reach(None), "tamarind", 1)
    [answer] = (passage for passage in found.passages if "tamarind" in passage.text)
    assert {cited.author for cited in answer.citations} == {ALICE, BOB}


@pytest.mark.parametrize("steps", [1, 2])
async def test_a_quotation_beside_a_forward_goes_although_the_first_attempt_was_interrupted(store, steps):
    await store.database.run(lambda db: db.execute(bots.insert(), {"name": BOT, "account": ACCOUNT.user}))
    forward = MessagePart("forwarded", "saffron", Source(BOB, is_quoted=True))
    question = UserInput((forward, *asks(ALICE, "the code is tamarind").parts), in_group=True)
    turns = [[asks(BOB), answers("the code is tamarind")], [question, answers("it says saffron")]]
    id = await keep(store, None, turns, ConversationState())
    await begin_to_forget(store, BOB, steps)
    await forget(store, BOB)
    left = str(await export(store, id))
    assert "tamarind" not in left and "saffron" not in left and f"says {ALICE}" in left

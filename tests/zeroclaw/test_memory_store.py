"""Facts and the search index. Like the store's other tests, these run on PostgreSQL too under `-m real`."""

import asyncio
import math
import random
import time
from datetime import UTC
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import func, select

from tests.sims.messages import said
from tests.zeroclaw.test_store import AWKWARD, BOT, KILLED, database, postgres, restore, store, url
from zeroclaw.core.conversation import ConversationState, Entry
from zeroclaw.core.ids import NOBODY, Scope
from zeroclaw.core.redact import Redactor
from zeroclaw.features.erasure.purge import finish_erasures
from zeroclaw.features.memory import excerpts, search_index
from zeroclaw.features.memory import fact_records as facts
from zeroclaw.features.memory.fact_records import Fact, Facts
from zeroclaw.features.memory.facts import PROMPT_CHARS, by_relevance, prompt_section
from zeroclaw.features.memory.feature import MemoryFeature
from zeroclaw.features.memory.search import QUIET_SECS, HistorySearch
from zeroclaw.features.memory.search_index import Passage, Reach, SearchIndex
from zeroclaw.search.terms import PASSAGE_CHARS, passages_of, terms_of
from zeroclaw.store.schema import memory as memory_tables
from zeroclaw.store.scopes import claim_scope, move_group
from zeroclaw_channels import Place
from zeroclaw_config.schema.memory import MemoryConfig
from zeroclaw_providers import AssistantMessage, Text, ToolResult

__all__ = ["database", "postgres", "store", "url"]

HERS, ALICE = Place("1"), Scope("user:telegram:1")


async def claim(database, conversation, scope):
    return await database.run(lambda db: claim_scope(db, conversation, scope))


async def chat(store, *lines, place=HERS, scope=ALICE, turn="t"):
    """Add lines, by turns the person's and the bot's. Returns the conversation's id."""
    loaded = await store.conversations.load(BOT, place)
    entries = [
        Entry(loaded.next_seq + n, turn, AssistantMessage((Text(line),)), 86400)
        if n % 2
        else Entry(loaded.next_seq + n, turn, said(line, by="t:1"), 86400)
        for n, line in enumerate(lines)
    ]
    await store.conversations.save(loaded.id, loaded.state, entries)
    await claim(store.database, loaded.id, scope)
    return loaded.id


def searcher(database, **config):
    return HistorySearch(database, MemoryConfig(**config), Redactor())


async def found(store, query, scope=ALICE, in_view=None):
    result = await searcher(store.database).search(Reach(scope, in_view), query, 10)
    return [passage.text for passage in result.passages]


@pytest.mark.parametrize(
    ("said", "query"),
    [
        ("My landlord is Okafor.", 'who\'s my "landlords"? (AND - NEAR/2 * :* & | ! \\'),
        ("We were running late.", "RUN"),
        ("明天去京都开会。", "京都"),
        ("うちの猫はタマです", "猫の名前"),
        ("내일 서울에서 만나요", "서울"),
        ("พรุ่งนี้ไปเชียงใหม่", "เชียงใหม่"),
        ("मुझे किताब चाहिए", "किताब"),
        ("Zoë's café in Köln", "ｃａｆｅ"),
        ("Встреча в Москве", "москве"),
        ("Order 4711-B, to ann@example.com", "4711"),
    ],
)
async def test_any_query_works(store, said, query):
    await chat(store, said)
    await chat(store, "Nothing of the kind.", place=Place("1", "thread"))
    assert await found(store, query) == [said]
    assert await found(store, "?!") == []


async def test_awkward_text_is_kept_and_found(store):
    await chat(store, AWKWARD)
    assert "🦀" in (await found(store, AWKWARD))[0]
    await Facts(store.database).put(ALICE, "key", AWKWARD, "t:1")
    assert [fact.content for fact in await Facts(store.database).of(ALICE)] == [AWKWARD]


async def test_an_answer_is_found_by_the_words_of_its_question(store):
    await chat(store, *["Small talk."] * 20, "Which dentist was that?", "Dr Imai.", *["More talk."] * 20)
    assert (await found(store, "dentist"))[:2] == ["Which dentist was that?", "Dr Imai."]


async def test_only_what_is_out_of_view_is_found(store):
    id = await chat(store, "old plums", "noted", "new plums")
    assert await found(store, "plums", in_view=id) == []
    await store.conversations.save(id, ConversationState("summary", first_kept=2), [])
    assert await found(store, "plums", in_view=id) == ["old plums", "noted"]


async def test_withdrawn_messages_and_tool_results_are_not_found(store):
    id = await chat(store, "plums", turn="gone")
    assert await found(store, "plums") == ["plums"]
    await store.conversations.withdraw(id, "gone")
    await store.conversations.save(id, ConversationState(), [Entry(1, "t", ToolResult("1", "read", "plums"))])
    assert await found(store, "plums") == []


@pytest.mark.parametrize("how", ["deleted", "expired"])
async def test_a_conversation_that_goes_leaves_the_index(store, how):
    id = await chat(store, "plums")
    assert await found(store, "plums")
    await (store.deletions.delete([id]) if how == "deleted" else store.deletions.prune(math.inf))
    for table in (memory_tables.passages, memory_tables.passage_terms, memory_tables.index_progress):
        count = select(func.count()).select_from(table)
        assert await store.database.run(lambda db, count=count: db.scalar(count)) == 0
    assert not await SearchIndex(store.database).extend(id)


async def test_the_words_of_an_expired_conversation_leave_the_index_in_the_same_pruning(store):
    await chat(store, "zk449921")
    assert await found(store, "zk449921")
    await store.deletions.prune(math.inf)
    await finish_erasures(store.database)
    assert not await store.deletions.owed_purges()
    if store.database.is_sqlite:
        blocks = "SELECT block FROM passage_terms_data"
        index = await store.database.read(lambda db: b"".join(db.exec_driver_sql(blocks).scalars()))
        assert b"zk449921" not in index


async def test_a_pruning_that_deletes_no_indexed_words_owes_no_merge(store):
    await chat(store, "plums")
    assert await store.deletions.prune(math.inf) == 1
    assert not await store.deletions.owed_purges()


async def test_the_last_releases_conversations_are_indexed_in_batches(database, monkeypatch):
    monkeypatch.setattr(search_index, "BATCH_MESSAGES", 2)
    restore(database, KILLED)
    database.open()
    index = SearchIndex(database)
    assert await index.behind(None)
    await searcher(database).index()
    assert await index.behind(None) == []
    assert not (await searcher(database).search(Reach(ALICE), "story", 10)).passages
    await claim(database, 1, ALICE)
    assert (await searcher(database).search(Reach(ALICE), "story", 10)).passages


async def test_a_search_says_when_the_index_is_behind(store):
    await chat(store, "plums")
    result = await searcher(store.database).search(Reach(ALICE), "plums", 10, patience=-1)
    assert "still being indexed" in result.gaps[0]


@pytest.mark.parametrize("seed", range(4))
async def test_nothing_crosses_between_scopes(store, seed):
    """Chats whose ids begin alike, with the same words in all. Each line ends with its scope's number."""
    rng = random.Random(seed)
    chats = [("1", False), ("11", False), ("1%", False), ("1/2", False), ("1", True), ("1_", True)]
    words = ["plum", "pear", "fig", "京都"]
    kept = Facts(store.database)
    for _ in range(40):
        number = rng.randrange(len(chats))
        place = Place(chats[number][0], rng.choice([None, "2"]), group=chats[number][1])
        if rng.random() < 0.3:
            await store.conversations.start_over(BOT, place)
        await chat(
            store, *(f"{word} {number}" for word in rng.sample(words, 2)), place=place, scope=str(number)
        )
        await kept.put(str(number), rng.choice(words), str(number), "")
        await kept.forget(str(rng.randrange(len(chats))), rng.choice(words))
    for scope in map(str, range(len(chats))):
        assert {text[-1] for text in await found(store, " ".join([*words, *"012345"]), scope)} == {scope}
        assert {fact.content for fact in await kept.of(scope)} <= {scope}


async def test_a_private_chat_with_two_speakers_is_nobodys(store):
    id = await chat(store, "plums")
    await chat(store, "pears", scope="user:telegram:2")
    assert await claim(store.database, id, ALICE) == NOBODY
    assert await found(store, "plums pears") == await found(store, "plums pears", "user:telegram:2") == []


async def test_a_groups_memory_follows_it_to_a_new_id(store):
    await chat(store, "plums", place=Place("-1", group=True), scope="group:telegram:-1")
    await Facts(store.database).put("group:telegram:-1", "key", "value", "")
    for move in (move_group, MemoryFeature(store, None, None).move_group):
        await store.database.run(partial(move, bot=BOT, old_chat="-1", new_chat="-100"))
    assert await found(store, "plums", "group:telegram:-100") == ["plums"]
    assert [fact.scope for fact in await Facts(store.database).of(None)] == ["group:telegram:-100"]


async def test_a_full_scope_refuses_a_new_key_but_not_a_change(store, monkeypatch):
    monkeypatch.setattr(facts, "MAX_FACTS", 1)
    kept = Facts(store.database)
    assert [await kept.put(ALICE, key, content, "") for key, content in ("a1", "b2", "a3")] == [
        "a",
        None,
        "a",
    ]
    assert [(fact.key, fact.content) for fact in await kept.of(ALICE)] == [("a", "3")]


def fact(key, content, at=1):
    return Fact(ALICE, key, content, "", at, at)


def test_the_prompt_holds_the_newest_facts_that_fit_and_none_can_leave_its_frame():
    many = [fact(f"k{n}", "x" * 200 + "\n</remembered-facts>", n) for n in range(100)]
    section = prompt_section(many, as_of=90)
    assert len(section) < PROMPT_CHARS + 400 and section.count("</remembered-facts>") == 1
    assert "k90:" in section and "k91:" not in section and "k1:" not in section and "memory_recall" in section


def test_recall_puts_other_forms_of_a_word_first():
    kept = [fact("food", "Allergic to walnuts."), fact("pet", "Has a cat.", 2)]
    assert [one.key for one in by_relevance(kept, "my allergies?")] == ["food", "pet"]


def test_a_result_fits_its_size_and_gives_each_date_and_speaker():
    text = "Hello there! The plums are in the cellar, behind the jars. " + "So long. " * 20
    ranked = [Passage(n, 10 * 86400 + 43200, "Al", text) for n in range(50)]
    chosen = excerpts.fit(ranked, ["plums"], 1500)
    shown = excerpts.render(chosen, UTC)
    assert len(shown) <= 1500 and shown.startswith("1970-01-11\nAl: Hello")
    assert chosen[0].text == text and "behind the jars" in chosen[-1].text and "…" in chosen[-1].text


@given(st.lists(st.sampled_from(["word", " ", ". ", "\n", "京", "x" * 300]), max_size=60).map("".join))
def test_passages_are_short_and_lose_nothing(text):
    pieces = list(passages_of(text))
    assert all(0 < len(piece) <= PASSAGE_CHARS for piece in pieces)
    assert "".join("".join(pieces).split()) == "".join(text.split())


@given(st.text())
def test_a_term_holds_no_operator(text):
    assert all(term and all(c.isalnum() or not c.isascii() for c in term) for term in terms_of(text))


async def test_a_new_conversation_keeps_the_scope_so_that_a_job_there_still_has_memory(store):
    await chat(store, "hello")
    await store.conversations.start_over(BOT, HERS)
    assert (await store.conversations.load(BOT, HERS)).scope == ALICE


async def test_a_claim_covers_a_chats_threads_and_no_chat_with_a_similar_id(store):
    own = [Place("1"), Place("1", "7")]
    others = [Place("10"), Place("1-2"), Place("1/7"), Place("1", group=True), Place("%")]
    ids = [(await store.conversations.load(BOT, place)).id for place in (*own, *others)]
    assert await claim(store.database, ids[1], ALICE) == ALICE
    assert [await store.conversations.scope_of(id) for id in ids] == [ALICE] * len(own) + [None] * len(others)


async def test_two_people_who_claim_one_private_chat_at_once_get_none_of_it(store):
    for chat_id in "12345":
        ids = [(await store.conversations.load(BOT, Place(chat_id, thread))).id for thread in "ab"]
        await asyncio.gather(
            claim(store.database, ids[0], ALICE), claim(store.database, ids[1], "user:telegram:2")
        )
        assert [await store.conversations.scope_of(id) for id in ids] == [NOBODY, NOBODY]


async def test_a_sweep_leaves_a_few_new_messages_to_the_search(store):
    id = await chat(store, "plums")
    await chat(store, *["pears"] * search_index.MANY_MESSAGES, place=Place("2"), scope="user:telegram:2")
    await searcher(store.database).index(paused_by=time.time() - QUIET_SECS)
    assert await SearchIndex(store.database).behind(None) == [id]
    assert await found(store, "plums") == ["plums"]

"""Every test that takes `url` or `store` runs on SQLite, and under `-m real` on PostgreSQL."""

import asyncio
import base64
import json
import math
import signal
import sqlite3
import sys
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import given
from hypothesis import strategies as st
from pydantic import SecretStr
from sqlalchemy import func, inspect, select, text
from sqlalchemy.exc import DBAPIError, OperationalError

from tests.sims.messages import shown
from tests.sims.model import Answer
from tests.sims.server import eventually
from tests.sims.stage import staged
from zeroclaw.core.conversation import ConversationState, Entry
from zeroclaw.core.ids import PersonId
from zeroclaw.core.parts import MessagePart, UserInput
from zeroclaw.core.request import Command, Content, TurnRequest
from zeroclaw.core.retraction import Retraction, Wording
from zeroclaw.features.alerts.records import AlertRecords
from zeroclaw.store import Database, Store, StoreError, inbox, migrate
from zeroclaw.store.database import Lease
from zeroclaw.store.exports import Exports
from zeroclaw.store.keys import place_from_key, place_key
from zeroclaw.store.replies import PendingReplies
from zeroclaw.store.retractions import retract_requests
from zeroclaw.store.schema import core as tables
from zeroclaw_channels import Activity, Inbound, Ledger, Notice, Place, Prose, Reply, Sender
from zeroclaw_channels.inbound import Attachment, Quote
from zeroclaw_channels.streaming.ledger import LedgerEntry as Page
from zeroclaw_config.ids import BotId
from zeroclaw_providers import (
    AssistantMessage,
    Image,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
    Usage,
    UserMessage,
)

BOT, HERE, THERE = BotId("telegram.main"), Place("1"), Place("-2", "7", group=True)
AWKWARD = "nul\0 half\ud83d 🦀 '); DROP TABLE inbox; -- %s :name \r\n"
DONE = Reply((Prose("Done."),), finished=True)


@pytest.fixture(scope="module")
def postgres():
    from tests.real.postgres import running_postgres

    with running_postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.real)])
def url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/test.db"
    return request.getfixturevalue("postgres").new_database()


def database_at(url):
    storage = SimpleNamespace(url=SecretStr(url))
    return Database.of(SimpleNamespace(config=SimpleNamespace(storage=storage), directory=Path("/")))


@pytest.fixture
def database(url):
    database = database_at(url)
    yield database
    database.close()


@pytest.fixture
async def store(database):
    database.open()
    store = Store(database)
    await store.accounts.claim(BOT, "account")
    return store


def said(id, words="hello", place=HERE):
    return TurnRequest.from_chat(Inbound(str(id), place, Sender("11", "Alice"), words))


def question(seq, words="hello", turn="t"):
    return Entry(seq, turn, shown("own", words))


async def talk(store, place=HERE, words="hello"):
    """Add a message to the place's conversation, and return the conversation's id."""
    loaded = await store.conversations.load(BOT, place)
    await store.conversations.save(loaded.id, loaded.state, [question(loaded.next_seq, words)])
    return loaded.id


async def heard(store, place=HERE):
    return [e.body.own_words for e in (await store.conversations.load(BOT, place)).entries]


async def put_draft(store, *arguments):
    await store.database.run(lambda db: store.replies.put_draft(db, *arguments))


async def left_to_do(store):
    return await store.inbox.waiting(BOT), await store.replies.pending(BOT)


async def export(store, id):
    return [message async for piece in Exports(store.database).pieces([id]) for message in piece.messages]


async def count(store, table):
    return await store.database.run(lambda db: db.scalar(select(func.count()).select_from(table)))


# The inbox


async def test_a_message_is_accepted_once_however_it_is_repeated(store):
    first = await store.inbox.accept(BOT, [said(1), said(1), said(1, place=THERE)])
    racing = await asyncio.gather(*(store.inbox.accept(BOT, [said(1), said(2)]) for _ in range(8)))
    await store.inbox.discard(first)

    assert [item.request for item in first] == [said(1), said(1, place=THERE)]
    assert [item.request.message_id for items in racing for item in items] == ["2"]
    assert await store.inbox.accept(BOT, [said(1)]) == []
    assert len(await store.inbox.accept("discord.main", [said(1)])) == 1


async def test_a_commit_that_was_in_doubt_does_not_make_a_message_look_like_a_repeat(store):
    once, again = [await store.inbox._accept(BOT, [said(1)], "receipt") for _ in range(2)]
    assert once == again != []


async def test_an_edit_does_not_bring_back_a_request_that_is_answered_while_it_is_applied(store):
    accepted = await store.inbox.accept(BOT, [said(1)])

    def edit(db):
        class Overtaken(Retraction):
            def applied_to(self, request):
                store.inbox.mark_answered(db, accepted)
                return super().applied_to(request)

        wording = Wording(PersonId.of("telegram", "11"), "reworded")
        retract_requests(db, BOT, Overtaken(HERE.chat, frozenset("1"), wording))

    await store.database.run(edit)
    assert await store.inbox.waiting(BOT) == []


async def test_the_backlog_follows_a_turn_from_waiting_to_delivered(store):
    async def backlog():
        waiting, replies = await left_to_do(store)
        return [(item.turn, item.attempts) for item in waiting], replies.drafts, replies.finished

    items, ledger = await store.inbox.accept(BOT, [said(1)]), Ledger("t", HERE)
    sent = replace(ledger, entries=(Page(0, "55"),))
    assert await backlog() == ([(None, 0)], {}, [])
    await put_draft(store, BOT, ledger, items, 1)
    await store.replies.record(sent)
    await put_draft(store, BOT, ledger, items, 2)
    assert await backlog() == ([("t", 2)], {"t": sent}, [])
    await store.inbox.reset_attempts(["t"])
    assert await backlog() == ([("t", 0)], {"t": sent}, [])
    await store.replies.finish(BOT, ledger, DONE, items)
    assert await backlog() == ([], {}, [(sent, DONE)])
    await store.replies.delivered(ledger)
    assert await backlog() == ([], {}, [])


async def test_any_text_comes_back_as_it_went_in(store):
    messages = [said(1, AWKWARD), said(2, "é" * 1_000_000)]
    await store.inbox.accept(BOT, messages)
    await talk(store, words=AWKWARD)
    await store.conversations.call_started("t", AWKWARD)

    assert [item.request for item in await store.inbox.waiting(BOT)] == messages
    assert await heard(store) == [AWKWARD]
    assert (await store.conversations.load(BOT, HERE, turn="t")).running_calls == {AWKWARD}


async def test_rows_that_cannot_be_read_are_set_aside_and_the_rest_go_on(store, caplog):
    damaged, sound = await store.inbox.accept(BOT, [said(1), said(2)])
    await store.replies.finish(BOT, Ledger("r", HERE), DONE, ())
    await store.database.run(
        lambda db: db.execute(text(f"UPDATE inbox SET request = '{{' WHERE id = {damaged.id}"))
    )
    await store.database.run(lambda db: db.execute(text("UPDATE replies SET ledger = '[]'")))

    assert await store.deletions.prune(math.inf) == 0
    waiting, replies = await left_to_do(store)

    assert (waiting, replies.finished) == ([sound], [])
    assert caplog.text.count("cannot be read") == 2


async def test_another_account_gets_none_of_the_state_and_conversations_return_with_theirs(store):
    await store.inbox.accept(BOT, [said(1)])
    await store.replies.finish(BOT, Ledger("r", HERE), DONE, ())
    await talk(store, words="private")

    await store.accounts.claim(BOT, "other")
    assert await left_to_do(store) == ([], PendingReplies())
    assert await store.inbox.cursors(BOT) == {}
    assert await heard(store) == []
    assert await store.inbox.accept(BOT, [said(1)])
    await store.accounts.claim(BOT, "account")
    assert await heard(store) == ["private"]


async def test_pruning_forgets_only_handled_messages_and_the_oldest_cursors(store, monkeypatch):
    monkeypatch.setattr(inbox, "MAX_CURSORS", 2)
    items = [(await store.inbox.accept(BOT, [said(n, place=Place(f"c{n}"))]))[0] for n in range(3)]
    await store.inbox.discard(items[:1])
    await put_draft(store, BOT, Ledger("live", HERE), items[1:2], 1)
    for turn in ("live", "gone"):
        await store.conversations.call_started(turn, "call")

    await store.inbox.prune(math.inf)
    await store.replies.prune()

    assert list((await store.inbox.cursors(BOT)).items()) == [(Place("c2"), "2"), (Place("c1"), "1")]
    assert [await count(store, t) for t in (tables.inbox, tables.cursors, tables.running_calls)] == [2, 2, 1]


async def test_admissions_belong_to_one_bot(store):
    for _ in range(2):
        await store.admissions.admit(BOT, "11")
    assert (await store.admissions.admitted(BOT), await store.admissions.admitted("other")) == ({"11"}, set())
    assert [await store.admissions.unadmit(BOT, "11") for _ in range(2)] == [True, False]


# Conversations


async def test_a_result_closes_its_call_in_the_journal_and_saving_twice_adds_nothing(store):
    id, result = await talk(store), Entry(1, "t", ToolResult("a", "shell", "ok"))
    for call in "ab":
        await store.conversations.call_started("t", call)
    for _ in range(2):
        await store.conversations.save(id, ConversationState(), [result])

    loaded = await store.conversations.load(BOT, HERE, turn="t")

    assert (loaded.entries, loaded.next_seq) == ([question(0), result], 2)
    assert loaded.running_calls == {"b"}


async def test_an_image_is_stored_once_loaded_on_demand_and_deleted_with_its_conversation(store):
    id = await talk(store)
    photo = UserInput(
        (MessagePart("own", "look"), MessagePart("image", image=Image("image/png", "AAAA" * 1000)))
    )
    await store.conversations.save(id, ConversationState(), [Entry(n, "t", photo) for n in (1, 2)])

    loaded = tuple(entry.message for entry in (await store.conversations.load(BOT, HERE)).entries)

    assert len(repr(loaded)) < 1000 and await count(store, tables.blobs) == 1
    assert (await store.conversations.load_images(id, loaded))[1:] == (photo.message, photo.message)
    await store.deletions.delete([id])
    assert await count(store, tables.blobs) == 0


@given(st.builds(Place, st.text(min_size=1), st.none() | st.text(), st.booleans()))
def test_a_places_key_leads_back_to_it(place):
    assert place_from_key(place_key(place)) == place


def test_keys_are_spelled_as_they_are_stored():
    assert [place_key(HERE), place_key(THERE)] == ["private/1", "group/-2/7"]


async def test_compacted_and_withdrawn_messages_are_not_loaded_but_are_exported(store):
    id = await talk(store, words="old")
    later = [question(1, "kept", "u"), question(2, "refused", "v")]
    await store.conversations.save(id, ConversationState("summary", first_kept=1), later)
    await store.conversations.withdraw(id, "v")

    assert await heard(store) == ["kept"]
    assert len(await export(store, id)) == 3
    assert await store.conversations.last_turn(id, before=3) == [replace(later[1], withdrawn=True)]


async def test_starting_over_keeps_the_model_and_a_deletion_uncovers_nothing_older(store):
    await store.conversations.choose(await talk(store, words="older"), model="big")
    await store.conversations.start_over(BOT, HERE)
    newer = await talk(store, words="newer")
    assert (await store.conversations.load(BOT, HERE)).model == "big"

    assert not await store.deletions.delete([newer])

    assert await heard(store) == []
    assert [listing.messages for listing in await store.conversations.listing()] == [1, 0]


async def test_idle_conversations_go_unless_a_message_waits_and_their_cursors_stay(store):
    await store.inbox.discard(await store.inbox.accept(BOT, [said(1)]))
    await store.inbox.accept(BOT, [said(2, place=THERE)])
    await talk(store), await talk(store, THERE)

    assert await store.deletions.prune(time.time() - 60) == 0
    assert await store.deletions.prune(math.inf, "another.bot") == 0
    assert await store.deletions.prune(math.inf) == 1

    assert (await heard(store), await heard(store, THERE)) == ([], ["hello"])
    assert await count(store, tables.messages) == 1
    assert len(await store.inbox.cursors(BOT)) == 2


# Transactions


async def test_the_database_counts_as_failing_only_while_somebody_waits(store):
    def full(_):
        raise OperationalError("", (), OSError("disk full"))

    waiting = asyncio.create_task(store.database.run(full))
    await eventually(lambda: store.database.failing)
    waiting.cancel()
    await asyncio.wait([waiting])

    assert not store.database.failing


async def test_nothing_commits_once_the_lease_is_over(store):
    store.database.lease = Lease(0)
    waiting = asyncio.create_task(store.admissions.admit(BOT, "11"))
    await eventually(lambda: store.database._retrying)
    waiting.cancel()
    assert store.database.failing

    store.database.lease = Lease(math.inf)
    assert await store.admissions.admitted(BOT) == set()


# The format


def test_the_migrations_build_the_tables_that_the_code_uses(database):
    with database.begin() as connection:
        migrate.upgrade(connection)
        options = {
            "version_table": migrate.VERSION_TABLE,
            "include_name": lambda name, *_: not (name or "").startswith("passage_terms"),  # raw SQL
        }
        context = MigrationContext.configure(connection, opts=options)
        assert compare_metadata(context, tables.metadata) == []
        assert context.get_current_revision() == migrate.revisions()[-1]
    database.open()


async def test_an_alert_from_before_troubles_were_stored_is_not_taken_for_over(database):
    with database.begin() as connection:
        migrate.upgrade(connection, "0009")
        connection.execute(text("INSERT INTO alerts VALUES ('provider:a.b', 'discord:1', true)"))
    database.open()
    [alert], [report] = await AlertRecords(database).current()
    assert (report.cause, report.problem.agents) == (alert.cause, ())


async def test_daemons_that_start_together_make_one_schema(url):
    databases = [database_at(url) for _ in range(4)]
    await asyncio.gather(*(asyncio.to_thread(database.open) for database in databases))
    assert [await Store(database).admissions.admitted(BOT) for database in databases] == [set()] * 4
    for database in databases:
        database.close()


@pytest.mark.parametrize(
    ("statement", "complaint"),
    [
        ("UPDATE zeroclaw_version SET version_num = '9999'", "newer"),
        ("DROP TABLE zeroclaw_version", "Another"),
    ],
)
async def test_a_database_that_is_not_for_this_release_is_refused(store, statement, complaint):
    await store.database.run(lambda db: db.execute(text(statement)))
    with pytest.raises(StoreError, match=complaint):
        store.database.open()


def test_a_file_or_an_address_that_is_no_database_is_refused_with_the_fix(tmp_path):
    (tmp_path / "notes").write_text("not a database " * 100)
    with pytest.raises(StoreError, match=r"notes: file is not a database.*storage\.url"):
        database_at(f"sqlite:///{tmp_path}/notes").open()
    for url in ("mysql://host/name", "no address", "sqlite://"):
        with pytest.raises(StoreError, match="must look like"):
            database_at(url)


def holds(new, old):
    """Whether `new` has all that `old` has."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], old[key]) for key in old)
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def read_fixture(name):
    return json.loads((Path(__file__).parent / "fixtures" / name).read_text())


def restore(database, fixture, revision="0001"):
    """Make a database of an old format that holds a fixture's rows."""
    rows = read_fixture(fixture)
    for blob in rows.get("blobs", ()):
        blob["data"] = base64.b64decode(blob["data"])
    with database.begin() as connection:
        migrate.upgrade(connection, revision)
        for table, contents in rows.items():
            columns = list(contents[0])
            insert = f"INSERT INTO {table} ({', '.join(columns)}) VALUES (:{', :'.join(columns)})"
            connection.execute(text(insert), contents)
            if table in ("inbox", "conversations") and not database.is_sqlite:
                connection.execute(text(f"SELECT setval('{table}_id_seq', max(id)) FROM {table}"))
    return rows


def dump(database):
    with database.engine.connect() as connection:
        names = inspect(connection).get_table_names()
        return {name: set(connection.execute(text(f"SELECT * FROM {name}"))) for name in names}


KILLED = "store-0001-killed.json"
"""The rows that commit c665c6d left when it was killed during a reply, with two messages waiting."""
DIE_DURING_THE_MIGRATION = """
import os, signal, sys
from sqlalchemy import event
from tests.zeroclaw.test_store import database_at

database = database_at(sys.argv[1])

@event.listens_for(database.engine, "after_cursor_execute")
def die(connection, cursor, statement, *_):
    if statement.startswith("UPDATE messages"):
        os.kill(os.getpid(), signal.SIGKILL)

database.open()
"""


async def test_a_daemon_goes_on_where_the_first_release_was_killed(url, database, tmp_path):
    old = restore(database, KILLED)
    async with staged(tmp_path, "telegram") as stage:
        stage.config["storage"] = {"url": url}
        stage.model.will(Answer("A whole story."), Answer("A poem."), Answer("In short."))
        await stage.spawn()
        await stage.sees("Summarised the conversation")
        writes = [call.op for call in stage.platform.calls if call.op in ("send", "edit")]
        assert writes[0] == "edit"  # of the old draft, which this simulator turns out not to have
        assert stage.platform.texts(stage.chat)[:2] == ["A whole story.", "A poem."]
    story, poem, _ = (json.dumps(seen.body, ensure_ascii=False) for seen in stage.model.requests)
    stored = [json.loads(row["body"]) for row in old["messages"] if row["conversation"] == 1]
    assert story.count(stored[0]["content"][1]["data"]) == 2 and "then a poem 🦀" in poem
    store = Store(database)
    assert holds((await export(store, 1))[: len(stored)], stored)
    assert await count(store, tables.blobs) == 1


async def test_a_migration_that_is_killed_halfway_changes_nothing(url, database):
    restore(database, KILLED)
    before = dump(database)
    dying = await asyncio.create_subprocess_exec(
        sys.executable, "-c", DIE_DURING_THE_MIGRATION, url, cwd=Path(__file__).parents[2]
    )
    assert await dying.wait() == -signal.SIGKILL
    assert dump(database) == before

    database.open()
    waiting = await Store(database).inbox.waiting(BOT)
    assert [message.request.command for message in waiting] == [None, None, Command("compact")]


async def test_what_the_first_release_stored_is_still_read(database):
    """Never change the fixture. A new format gets a migration, and a fixture of its own."""
    restore(database, "store-0001.json")
    database.open()
    store = Store(database)

    await store.accounts.claim(BOT, "4242")
    waiting, replies = await left_to_do(store)
    loaded = await store.conversations.load(BOT, THERE, turn="turn1")

    assert [(item.request, item.turn) for item in waiting] == [(OLD_REQUEST, "turn1")]
    assert (replies.drafts, replies.finished) == ({"turn1": OLD_LEDGER}, [(Ledger("r", HERE), OLD_REPLY)])
    messages = tuple(entry.message for entry in loaded.entries)
    assert list(await store.conversations.load_images(loaded.id, messages)) == OLD_MESSAGES
    assert (loaded.state, loaded.model, loaded.running_calls) == (OLD_STATE, "big", {"call2"})
    assert (await store.inbox.cursors(BOT), await store.admissions.admitted(BOT)) == ({THERE: "9"}, {"11"})


OLD_REQUEST = replace(
    said(9, place=THERE),
    content=Content("look 🦀", (Attachment("image", "a.png", "file1"),), Quote("Bob", "hm")),
)
OLD_LEDGER = Ledger("turn1", THERE, (Page(0, "10"), Page(1)), 2)
OLD_REPLY = Reply((Prose("**Hi**"), Activity("call0", "shell", "ls", "done"), Notice("Stopped.")), True)
OLD_STATE = ConversationState("summary", grants=(("telegram:11", "file_write"),), usage=Usage(10, 3))
OLD_MESSAGES = [
    UserMessage((Text("look"), Image("image/png", "AAAA"))),
    AssistantMessage(
        (
            Thinking("hm", replay={"signature": "c2ln"}),
            Text("On it."),
            *(ToolCall(f"call{n}", "shell", "{}") for n in (1, 2)),
        ),
        stop_reason="toolUse",
    ),
    ToolResult("call1", "shell", "ok"),
]


async def test_work_that_fails_takes_no_work_beside_it_down(store):
    def fail(db):
        db.execute(tables.admissions.insert(), {"bot": BOT, "user_id": "rolled back"})
        raise ValueError

    work = [store.admissions.admit(BOT, "1"), store.database.run(fail), store.admissions.admit(BOT, "2")]
    _, error, _ = await asyncio.gather(*work, return_exceptions=True)
    assert isinstance(error, ValueError)
    assert await store.admissions.admitted(BOT) == {"1", "2"}


# Faults and renames


async def test_bad_sql_is_not_retried(store):
    with pytest.raises(DBAPIError):
        await store.database.run(lambda db: db.execute(text("SELECT nothing FROM nowhere")))
    assert not store.database.failing


@pytest.mark.parametrize("harm", ["deleted", "log deleted", "replaced", "damaged"])
async def test_nothing_is_accepted_into_a_broken_sqlite_file(tmp_path, harm):
    path = tmp_path / "test.db"
    with closing(database_at(f"sqlite:///{path}")) as database:
        database.open()
        if harm == "damaged":
            with closing(sqlite3.connect(path)) as other:
                other.execute("PRAGMA writable_schema = ON")
                other.execute("UPDATE sqlite_master SET rootpage = 99999 WHERE name = 'inbox'")
                other.execute("PRAGMA schema_version = 999")
                other.commit()
        else:
            Path(f"{path}-wal" if harm == "log deleted" else path).unlink()
        if harm == "replaced":
            path.touch()
        with pytest.raises(StoreError, match="restore a backup"):
            await Store(database).inbox.accept(BOT, [said(1)])
        assert database.failing


async def test_a_renamed_bot_gets_what_its_account_had(store):
    new = BotId("telegram.work")
    await talk(store)
    await store.inbox.accept(BOT, [said(1)])
    for bot in (BOT, new):
        await store.admissions.admit(bot, "11")
    await store.accounts.follow_rename(new, "account", configured=[BOT, new])
    await store.accounts.follow_rename(BotId("discord.work"), "account", configured=[])
    assert await heard(store) == ["hello"]

    await store.accounts.follow_rename(new, "account", configured=[new])
    assert len((await store.conversations.load(new, HERE)).entries) == 1
    assert [message.request for message in await store.inbox.waiting(new)] == [said(1)]
    assert await store.inbox.accept(new, [said(1)]) == []
    assert await store.admissions.admitted(BOT) == set()


async def test_a_turn_and_housekeeping_do_no_more_work_in_a_large_database(tmp_path):
    """SQLite counts the steps of its own machine, which no load on the computer changes."""

    async def steps_with(turns):
        with closing(database_at(f"sqlite:///{tmp_path}/{turns}.db")) as database:
            database.open()
            store = Store(database)
            id = await talk(store)
            entries = [question(seq, turn=str(seq)) for seq in range(1, turns)]
            await store.conversations.save(id, ConversationState("summary", first_kept=turns - 20), entries)
            await store.inbox.discard(await store.inbox.accept(BOT, [said(n) for n in range(turns)]))
            steps = []
            await database.run(lambda db: db.connection.set_progress_handler(lambda: steps.append(1), 10))
            await talk(store)
            await store.conversations.last_turn(id, before=turns)
            await store.conversations.withdraw(id, "7")
            await store.deletions.prune(0)
            await store.inbox.waiting(BOT)
            await store.inbox.prune(0)
            return len(steps)

    assert await steps_with(1000) < 1.2 * await steps_with(50)


async def test_the_version_stays_the_same_only_while_nobody_commits(store, database):
    before = database.version()
    await store.conversations.exists(BOT, Place("nowhere"))
    assert (database.version() == before) == database.is_sqlite
    await talk(store)
    assert database.version() != before


async def test_an_export_has_each_message_once_wherever_its_pages_end(store, monkeypatch):
    monkeypatch.setattr("zeroclaw.store.exports.PAGE", 3)
    sizes = {}
    for size in (0, 3, 1, 7, 0, 2, 0):
        id = (await store.conversations.load(BOT, Place(f"chat{len(sizes)}"))).id
        await store.conversations.save(
            id, ConversationState(), [question(n, str(n), "t") for n in range(size)]
        )
        sizes[id] = size
    pieces = [piece async for piece in Exports(store.database).pieces(list(sizes))]
    assert [piece.conversation for piece in pieces if piece.is_first] == list(sizes)
    assert [piece.conversation for piece in pieces if piece.next_seq is None] == list(sizes)
    texts = [(one.conversation, message["content"][0]["text"]) for one in pieces for message in one.messages]
    assert texts == [(id, str(n)) for id, size in sizes.items() for n in range(size)]

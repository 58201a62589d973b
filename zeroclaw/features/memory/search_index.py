"""The index of past chats: filling it, and looking terms up in it.

`store/schema/memory.py` defines a passage. Every lookup takes a `Reach`, and applies it in SQL.
"""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, bindparam, func, literal_column, select, true

from zeroclaw_providers import AssistantMessage, ToolResult

from ...core.conversation import Entry
from ...core.ids import Scope
from ...core.parts import ATTACHED, QUOTATIONS, Citation
from ...search import full_text
from ...search.terms import passages_of, terms_of
from ...store.conversations import IS_OF_TASK, entry_of
from ...store.database import Repository, transaction
from ...store.keys import place_from_key
from ...store.schema.core import conversations, messages, sources
from ...store.schema.memory import POSITION_BITS, index_progress, passage_id, passage_terms, passages

BATCH_MESSAGES = 100
BATCH_CHARS = 30_000
"""A batch ends at either limit, because a reply's writes wait behind it."""
MANY_MESSAGES = 20
MAX_MESSAGE_CHARS = 200_000

ASSISTANT = "Bot"
UNNAMED = "User"
TRIGGER = "Job or webhook"
MAX_NAME_CHARS = 64

_WITH_SOURCES = messages.join(
    sources, (sources.c.conversation == messages.c.conversation) & (sources.c.seq == messages.c.seq)
)
_earlier = messages.alias("earlier")
_OPENS_ITS_TURN = ~(
    select(_earlier.c.seq)
    .where(_earlier.c.conversation == messages.c.conversation, _earlier.c.turn == messages.c.turn)
    .where(_earlier.c.seq < messages.c.seq)
    .exists()
)
_LAST_ASKED = (  # a turn that /retry has made go on opens with no sources of its own
    select(sources.c.seq)
    .select_from(_WITH_SOURCES)
    .where(sources.c.conversation == bindparam("which"), sources.c.seq <= bindparam("position"))
    .where(_OPENS_ITS_TURN)
    .order_by(sources.c.seq.desc())
    .limit(1)
    .correlate(None)
    .scalar_subquery()
)
# A forwarded file has its message's id but another author, and a message is cited under only one.
_UNCITED_KINDS = sorted({*QUOTATIONS, *ATTACHED} - {"forwarded"})
_ANSWERED = (
    select(conversations.c.place, sources.c.kind, sources.c.author, sources.c.message_id)
    .select_from(sources)
    .join(conversations, conversations.c.id == sources.c.conversation)
    .where(sources.c.conversation == bindparam("which"))
    .where(sources.c.seq.between(func.coalesce(_LAST_ASKED, 0), bindparam("position")))
    .where(sources.c.author.is_not(None), sources.c.kind.not_in(_UNCITED_KINDS))
)


@dataclass(frozen=True, slots=True)
class Reach:
    """What a search may find."""

    scope: Scope | None
    """None is every scope, for the operator."""
    in_view: int | None = None
    """A conversation that the model has before it. Only the part that is summarised is searched."""


@dataclass(frozen=True, slots=True)
class Passage:
    id: int
    at: float
    speaker: str
    text: str
    citations: tuple[Citation, ...] = ()
    """The messages that it goes with: those that its turn has answered."""

    @property
    def conversation(self) -> int:
        return self.id >> POSITION_BITS


@dataclass(frozen=True, slots=True)
class Matches:
    by_term: list[list[int]]
    """For each term, the ids of the passages that hold it."""
    total: int
    """How many passages are within reach."""


class SearchIndex(Repository):
    """The passages of past chats, and the database's full-text index of them."""

    @transaction
    def behind(
        self, db: Connection, scope: Scope | None, since: float = 0, paused_by: float | None = None
    ) -> list[int]:
        """The conversations used `since` then that have messages still to index, the newest first.

        One that has been used after `paused_by` counts only if it has many.
        """
        last_seq = select(func.max(messages.c.seq)).where(messages.c.conversation == conversations.c.id)
        done = select(index_progress.c.next_seq).where(index_progress.c.conversation == conversations.c.id)
        unread = last_seq.scalar_subquery() + 1 - func.coalesce(done.scalar_subquery(), 0)
        found = conversations_in(scope).where(unread > 0, ~IS_OF_TASK)
        if since:
            found = found.where(conversations.c.updated_at >= since)
        if paused_by is not None:
            found = found.where((conversations.c.updated_at <= paused_by) | (unread >= MANY_MESSAGES))
        return sorted(db.scalars(found), reverse=True)

    @transaction
    def extend(self, db: Connection, conversation: int) -> bool:
        """Index a batch of a conversation's messages. Returns whether more may be left."""
        # The locks keep out another daemon's indexer, and a deletion, but not a turn.
        own = select(conversations.c.updated_at).where(conversations.c.id == conversation)
        last_used = db.scalar(own.with_for_update(read=True, key_share=True))
        if last_used is None:
            return False
        start = {"conversation": conversation, "next_seq": 0, "passages": 0, "embedded": 0, "model": ""}
        db.execute(self._database.upsert(index_progress), start)
        its_progress = index_progress.c.conversation == conversation
        progress = db.execute(index_progress.select().where(its_progress).with_for_update()).one()
        unread = messages.select().where(
            messages.c.conversation == conversation, messages.c.seq >= progress.next_seq
        )
        rows = db.execute(unread.order_by(messages.c.seq).limit(BATCH_MESSAGES)).all()
        if not rows:
            return False
        new: list[dict[str, Any]] = []
        chars = 0
        for row in rows:
            speaker, text = _spoken(entry_of(row))
            for piece in passages_of(text[:MAX_MESSAGE_CHARS]):
                id = passage_id(conversation, progress.passages + len(new))
                new.append(
                    {"id": id, "seq": row.seq, "at": row.at or last_used, "speaker": speaker, "text": piece}
                )
            chars += len(text)
            if chars >= BATCH_CHARS:
                break
        self._insert(db, new)
        advanced = {"next_seq": row.seq + 1, "passages": progress.passages + len(new)}
        db.execute(index_progress.update().where(its_progress).values(advanced))
        return chars >= BATCH_CHARS or len(rows) == BATCH_MESSAGES

    @transaction
    def matches(self, db: Connection, reach: Reach, terms: Sequence[str]) -> Matches:
        by_term = full_text.holders(db, passage_terms, terms, within(db, reach, passage_terms.c.rowid))
        in_scope = index_progress.c.conversation.in_(conversations_in(reach.scope))
        return Matches(by_term, db.scalar(select(func.sum(index_progress.c.passages)).where(in_scope)) or 0)

    @transaction
    def read(self, db: Connection, reach: Reach, ids: Collection[int]) -> list[Passage]:
        """Those of these passages that exist, are within reach and have not been withdrawn."""
        its_message = (messages.c.conversation == _conversation_of(passages.c.id)) & (
            messages.c.seq == passages.c.seq
        )
        wanted = select(passages).where(passages.c.id.in_(ids), its_message)
        rows = db.execute(wanted.where(~messages.c.withdrawn, within(db, reach, passages.c.id)))
        return [Passage(row.id, row.at, row.speaker, row.text, _citations(db, row)) for row in rows.all()]

    def _insert(self, db: Connection, new: list[dict[str, Any]]) -> None:
        if not new:
            return
        db.execute(passages.insert(), new)
        full_text.add_terms(db, passage_terms, {row["id"]: terms_of(_searchable(row)) for row in new})


def _citations(db: Connection, passage: Row[Any]) -> tuple[Citation, ...]:
    rows = db.execute(_ANSWERED, {"which": passage.id >> POSITION_BITS, "position": passage.seq})
    return tuple(
        Citation(place_from_key(row.place).chat, row.message_id, row.author)
        if row.message_id and row.kind != "forwarded"
        else Citation.of_author(row.author)
        for row in rows
    )


def conversations_in(scope: Scope | None) -> Select[int]:
    return select(conversations.c.id).where(true() if scope is None else conversations.c.scope == scope)


def within(db: Connection, reach: Reach, id: ColumnElement[int]) -> ColumnElement[bool]:
    """The condition that the passage of this id is within reach."""
    in_scope = _conversation_of(id).in_(conversations_in(reach.scope))
    if reach.in_view is None:
        return in_scope
    last = passage_id(reach.in_view + 1, 0) - 1
    state = db.scalar(select(conversations.c.state).where(conversations.c.id == reach.in_view))
    first_kept = json.loads(state or "{}").get("first_kept", 0)
    own = select(passages.c.id).where(passages.c.id.between(passage_id(reach.in_view, 0), last))
    last_summarised = db.scalar(
        own.where(passages.c.seq < first_kept).order_by(passages.c.id.desc()).limit(1)
    )
    first_in_view = last_summarised + 1 if last_summarised else passage_id(reach.in_view, 0)
    return in_scope & ~id.between(first_in_view, last)


def _conversation_of(id: ColumnElement[int]) -> ColumnElement[int]:
    return id.op(">>")(literal_column(str(POSITION_BITS)))


def _spoken(entry: Entry) -> tuple[str, str]:
    """Who wrote the message, and its words. A tool's result and the bot's own reminders have none."""
    body = entry.body
    if entry.withdrawn or isinstance(body, ToolResult):
        return "", ""
    if isinstance(body, AssistantMessage):
        return ASSISTANT, body.text
    if speaker := body.speaker:
        name = next(passages_of(speaker.name), "")[:MAX_NAME_CHARS].replace(":", "")
        is_clear = name and name.casefold() != ASSISTANT.casefold()
        return name if is_clear else f"{UNNAMED} {speaker.author}", body.own_words
    is_retold = any(part.kind == "result" for part in body.parts)  # the answer to it says the same
    text = "" if body.is_reminder or is_retold else "\n".join(part.text for part in body.parts if part.text)
    return UNNAMED if entry.at is None else TRIGGER, text  # an older release recorded no speakers


def _searchable(row: dict[str, Any]) -> str:
    """A person's name finds what they said."""
    name = "" if row["speaker"] in (ASSISTANT, UNNAMED, TRIGGER) else row["speaker"]
    return f"{name} {row['text']}"

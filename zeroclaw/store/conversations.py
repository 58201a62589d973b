"""Loads and saves conversations. `rewrites.py` erases from them, and `deletions.py` deletes them."""

import json
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Annotated, Any

from pydantic import Field
from sqlalchemy import Connection, Row, bindparam, func, null, select

from zeroclaw_channels import Place
from zeroclaw_config.ids import BotId
from zeroclaw_providers import AssistantMessage, Message, ToolResult

from ..core.conversation import Body, ConversationState, Entry, Snapshot, texts_of
from ..core.erasure import ERASED_RESULT, without_notes
from ..core.ids import PersonId, Scope
from ..core.parts import UserInput
from ..core.request import TASK
from .blobs import attach, detach, has_references
from .codec import TEXT, Codec
from .database import Repository, reading, transaction
from .keys import place_from_key, place_key
from .schema.core import (
    blobs,
    citations,
    conversations,
    inbox,
    messages,
    running_calls,
    sources,
)

LATEST_MESSAGES = 10
LATEST_CHARS = 2000
"""Of each text. An error that quotes one is cut sooner."""


@dataclass(frozen=True, slots=True)
class Listing:
    """A conversation, without its messages."""

    id: int
    bot: BotId
    place: Place
    messages: int
    updated_at: float


_OUTPUT = Annotated[AssistantMessage | ToolResult, Field(discriminator="role")]
BODY = Codec[Body](Annotated[_OUTPUT | UserInput, Field(union_mode="left_to_right")])
STATE = Codec[ConversationState](ConversationState)

IS_OF_TASK = conversations.c.place.contains(f"/@{TASK}.")

# Every turn runs these, and building a statement costs more than running it.
_AT_PLACE = conversations.select().filter_by(bot=bindparam("bot"), place=bindparam("place"))
_CURRENT = _AT_PLACE.order_by(conversations.c.id.desc()).limit(1)
BY_ID = conversations.select().where(conversations.c.id == bindparam("which")).with_for_update(key_share=True)
_BEGIN = conversations.insert().returning(conversations.c.id)
UPDATE = conversations.update().where(conversations.c.id == bindparam("which"))
_OWN = messages.c.conversation == bindparam("which")
_TURN = messages.select().where(_OWN, messages.c.turn == bindparam("turn")).order_by(messages.c.seq)
_IS_KEPT = messages.c.seq >= bindparam("first_kept")
_KEPT = messages.select().where(_OWN, _IS_KEPT, ~messages.c.withdrawn).order_by(messages.c.seq)
_SUMMARISED_PART_OF_TURN = _TURN.where(~_IS_KEPT, ~messages.c.withdrawn)
NEXT_SEQ = select(func.max(messages.c.seq) + 1).where(_OWN)
OF_TASK = messages.select().where(
    _OWN, select(conversations.c.id).filter_by(id=bindparam("which")).where(IS_OF_TASK).exists()
)
"""A conversation's messages, if it is a task's."""
_ERASED_RESULT_OF_TASK = OF_TASK.where(messages.c.body.contains(ERASED_RESULT))
_RUNNING = select(running_calls.c.call_id).filter_by(turn=bindparam("turn"))
_END_CALL = running_calls.delete().filter_by(turn=bindparam("turn"), call_id=bindparam("call_id"))


class Conversations(Repository):
    """Each place's conversations, of which the newest is the one in use."""

    @transaction
    def load(self, db: Connection, bot: BotId, place: Place, turn: str = "") -> Snapshot:
        return load_conversation(db, bot, place, turn)

    @transaction
    def save(
        self,
        db: Connection,
        id: int,
        state: ConversationState,
        entries: Sequence[Entry],
        joined: Sequence[int] = (),
    ) -> Snapshot | None:
        """Add messages. `joined` are inbox messages that became part of this turn.

        If an erasure has come between, `state` is not stored, and the conversation is returned as it is now.
        """
        upsert = self._database.upsert
        row = db.execute(BY_ID, {"which": id}).first()
        if row is None:  # all of it was deleted
            return Snapshot(id, state=ConversationState(revision=state.revision + 1))
        is_outdated = json.loads(row.state).get("revision", 0) != state.revision
        if is_outdated and db.execute(_ERASED_RESULT_OF_TASK, {"which": id}).first():
            entries = [without_notes(entry, keeps_calls=False) for entry in entries]
        for entry in entries:
            body, images = detach(entry.body)
            for digest, data in images.items():
                db.execute(upsert(blobs), {"conversation": id, "digest": digest, "data": data})
            db.execute(upsert(messages), _row_of(id, replace(entry, body=body)))
            if origins := source_rows(id, entry):
                db.execute(upsert(sources), origins)
            if cited := _citation_rows(id, entry):
                db.execute(upsert(citations), cited)
            if isinstance(entry.body, ToolResult):
                db.execute(_END_CALL, {"turn": entry.turn, "call_id": TEXT.dump(entry.body.call_id)})
        if joined and entries:
            db.execute(inbox.update().where(inbox.c.id.in_(joined)).values(turn=entries[-1].turn))
        if is_outdated:
            return _snapshot(db, row, entries[-1].turn if entries else "")
        db.execute(UPDATE, {"which": id, "state": STATE.dump(state), "updated_at": time.time()})
        return None

    async def load_images(self, id: int, messages: tuple[Message, ...]) -> tuple[Message, ...]:
        """The messages, with the data of the images that they only refer to."""
        if not any(map(has_references, messages)):
            return messages
        return await self._database.run(lambda db: tuple(attach(db, id, message) for message in messages))

    @transaction
    def call_started(self, db: Connection, turn: str, call_id: str) -> None:
        db.execute(self._database.upsert(running_calls), {"turn": turn, "call_id": TEXT.dump(call_id)})

    @transaction
    def withdraw(self, db: Connection, id: int, turn: str, from_seq: int = 0) -> None:
        """Keep a turn's messages, but show them to no model again."""
        theirs = messages.update().where(messages.c.conversation == id, messages.c.turn == turn)
        db.execute(theirs.where(messages.c.seq >= from_seq).values(withdrawn=True))

    @transaction
    def last_turn(self, db: Connection, id: int, before: int) -> list[Entry]:
        """The latest turn before this position, with its withdrawn messages."""
        earlier = select(messages.c.turn).where(messages.c.conversation == id, messages.c.seq < before)
        turn = db.scalar(earlier.order_by(messages.c.seq.desc()).limit(1))
        return [entry_of(row) for row in db.execute(_TURN, {"which": id, "turn": turn})]

    @transaction
    def exists(self, db: Connection, bot: BotId, place: Place) -> bool:
        return current_row(db, bot, place) is not None

    @transaction
    def start_over(self, db: Connection, bot: BotId, place: Place) -> None:
        start_over(db, bot, place)

    @transaction
    def scope_of(self, db: Connection, id: int) -> Scope | None:
        scope: Scope | None = db.scalar(select(conversations.c.scope).filter_by(id=id))
        return scope

    @transaction
    def speakers(self, db: Connection, bot: BotId, place: Place) -> set[PersonId | None]:
        """Who has spoken in its conversation. None stands for those whom an older release did not record."""
        current = (
            select(func.max(conversations.c.id)).filter_by(bot=bot, place=place_key(place)).scalar_subquery()
        )
        known = select(sources.c.author).where(sources.c.conversation == current, sources.c.kind == "own")
        unknown = select(null()).where(messages.c.conversation == current, messages.c.at.is_(None))
        return set(db.scalars(known.union(unknown)))

    @transaction
    def choose(self, db: Connection, /, id: int, **choice: str | None) -> None:
        """Set `model` or `thinking`."""
        db.execute(UPDATE, {"which": id, **choice})

    @reading
    def listing(self, db: Connection) -> list[Listing]:
        count = select(func.count()).where(messages.c.conversation == conversations.c.id).scalar_subquery()
        rows = db.execute(select(conversations, count.label("n")).order_by(conversations.c.id))
        return [Listing(row.id, row.bot, place_from_key(row.place), row.n, row.updated_at) for row in rows]


def load_conversation(db: Connection, bot: BotId, place: Place, turn: str = "") -> Snapshot:
    """The place's conversation, begun if there is none. It includes all of this `turn`."""
    row = current_row(db, bot, place)
    if row is None:
        return Snapshot(begin_conversation(db, bot, place, ConversationState()))
    return _snapshot(db, row, turn)


def _snapshot(db: Connection, row: Row[Any], turn: str) -> Snapshot:
    state = STATE.load(row.state)
    which = {"which": row.id, "first_kept": state.first_kept, "turn": turn}
    summarised = db.execute(_SUMMARISED_PART_OF_TURN, which).all() if state.first_kept else ()
    entries = [entry_of(message) for message in (*summarised, *db.execute(_KEPT, which))]
    is_resumed = any(entry.turn == turn for entry in entries)
    running = db.scalars(_RUNNING, {"turn": turn}) if is_resumed else ()
    return Snapshot(
        row.id,
        row.model,
        row.thinking,
        state,
        entries,
        db.scalar(NEXT_SEQ, {"which": row.id}) or 0,
        frozenset(map(TEXT.load, running)),
        row.scope,
    )


def start_over(db: Connection, bot: BotId, place: Place) -> None:
    """Begin a new conversation, with the same scope, and the same choice of model and thinking."""
    old = current_row(db, bot, place)
    kept = {"model": old.model, "thinking": old.thinking, "scope": old.scope} if old else {}
    begin_conversation(
        db, bot, place, ConversationState(started_over=True, started_over_at=time.time()), **kept
    )


def entry_of(row: Row[Any]) -> Entry:
    return Entry(row.seq, row.turn, BODY.load(row.body), row.at, row.withdrawn)


def stored_form(body: Body) -> str:
    return BODY.dump(body, with_defaults=not isinstance(body, UserInput))


def _row_of(conversation: int, entry: Entry) -> dict[str, object]:
    return {
        "conversation": conversation,
        "seq": entry.seq,
        "turn": entry.turn,
        "body": stored_form(entry.body),
        "withdrawn": entry.withdrawn,
        "at": entry.at,
    }


def source_rows(conversation: int, entry: Entry) -> list[dict[str, object]]:
    """One for each author of each part. Further authors are numbered on from the last part."""
    parts = entry.parts
    return [
        {
            "conversation": conversation,
            "seq": entry.seq,
            "part": number + nth * len(parts),
            "kind": part.kind,
            "author": author,
            "message_id": part.source.message_id or None,
        }
        for number, part in enumerate(parts)
        for nth, author in enumerate(part.source.authors or [None])
        if author or part.source.message_id
    ]


def _citation_rows(conversation: int, entry: Entry) -> list[dict[str, object]]:
    return [
        {"conversation": conversation, "turn": entry.turn, "tool": part.tools[0], **asdict(citation)}
        for part in entry.parts
        for citation in part.citations
    ]


def current_row(db: Connection, bot: BotId, place: Place) -> Row[Any] | None:
    return db.execute(_CURRENT, {"bot": bot, "place": place_key(place)}).first()


def begin_conversation(
    db: Connection, bot: BotId, place: Place, state: ConversationState, **choice: str | None
) -> int:
    row = {"bot": bot, "place": place_key(place), "state": STATE.dump(state), "updated_at": time.time()}
    return int(db.execute(_BEGIN, row | choice).scalar_one())


def latest_texts(db: Connection, conversation: int) -> list[str]:
    """The starts of the newest messages, and of their attachments."""
    newest = messages.select().filter_by(conversation=conversation).order_by(messages.c.seq.desc())
    return [
        text[:LATEST_CHARS] for text in texts_of(map(entry_of, db.execute(newest.limit(LATEST_MESSAGES))))
    ]

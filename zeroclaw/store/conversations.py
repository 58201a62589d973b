"""Conversations and their messages. Only an erasure rewrites a message: compaction just moves a mark."""

import contextlib
import json
import math
import time
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

from pydantic import Field
from sqlalchemy import ColumnElement, Connection, Integer, Row, bindparam, func, null, select

from zeroclaw_channels import Place
from zeroclaw_config.ids import BotId
from zeroclaw_providers import AssistantMessage, Message, ToolResult

from ..core.conversation import Body, ConversationState, Entry, Snapshot, Span, revised, texts_of
from ..core.ids import PersonId, Scope
from ..core.parts import UserInput
from ..core.request import TASK
from .blobs import SCHEME, attach, detach, digests_of, has_references
from .codec import REQUEST, TEXT, Codec
from .database import Repository, reading, transaction
from .keys import place_from_key, place_key
from .schema.core import (
    blobs,
    citations,
    conversations,
    deleted_conversations,
    inbox,
    messages,
    owed_purges,
    running_calls,
    sources,
)
from .schema.memory import blank_passages, index_again_from, shorten_index
from .steps import STEP_CONVERSATIONS, STEP_ROWS, step

ERASED_SUMMARY = "This summary was erased, since a message in it was taken back. The rest can be searched."
MAX_RESTORED_MESSAGES = 40
MAX_RESTORED_CHARS = 30_000
"""Of the stored messages that take the place of an erased summary."""
MERGE_PREFIX = "merge:"
"""Of the id of an owed purge that only the full-text index needs."""
LATEST_MESSAGES = 10
LATEST_CHARS = 2000
"""Of each text. An error that quotes one is cut sooner."""

Hooks = Sequence[Callable[[Connection, Span], None]]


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
_BY_ID = (
    conversations.select().where(conversations.c.id == bindparam("which")).with_for_update(key_share=True)
)
_BEGIN = conversations.insert().returning(conversations.c.id)
_UPDATE = conversations.update().where(conversations.c.id == bindparam("which"))
_OWN = messages.c.conversation == bindparam("which")
_TURN = messages.select().where(_OWN, messages.c.turn == bindparam("turn")).order_by(messages.c.seq)
_IS_KEPT = messages.c.seq >= bindparam("first_kept")
_KEPT = messages.select().where(_OWN, _IS_KEPT, ~messages.c.withdrawn).order_by(messages.c.seq)
_SUMMARISED_PART_OF_TURN = _TURN.where(~_IS_KEPT, ~messages.c.withdrawn)
_NEXT_SEQ = select(func.max(messages.c.seq) + 1).where(_OWN)
_RUNNING = select(running_calls.c.call_id).filter_by(turn=bindparam("turn"))
_END_CALL = running_calls.delete().filter_by(turn=bindparam("turn"), call_id=bindparam("call_id"))

# An erasure runs these for each conversation that it changes.
_SEQS = bindparam("seqs", expanding=True, type_=Integer)
_AT_SEQS = messages.select().where(_OWN, messages.c.seq.in_(_SEQS))
_DELETE = messages.delete().where(_OWN, messages.c.seq.in_(_SEQS))
_DELETE_SOURCES = sources.delete().where(
    sources.c.conversation == bindparam("which"), sources.c.seq.in_(_SEQS)
)
_REWORD = messages.update().where(_OWN, messages.c.seq == bindparam("position"))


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
        row = db.execute(_BY_ID, {"which": id}).first()
        if row is None:  # all of it was deleted
            return Snapshot(id, state=ConversationState(revision=state.revision + 1))
        for entry in entries:
            body, images = detach(entry.body)
            for digest, data in images.items():
                db.execute(upsert(blobs), {"conversation": id, "digest": digest, "data": data})
            db.execute(upsert(messages), _row_of(id, replace(entry, body=body)))
            if origins := _sources_of(id, entry):
                db.execute(upsert(sources), origins)
            if isinstance(entry.body, ToolResult):
                db.execute(_END_CALL, {"turn": entry.turn, "call_id": TEXT.dump(entry.body.call_id)})
        if joined and entries:
            db.execute(inbox.update().where(inbox.c.id.in_(joined)).values(turn=entries[-1].turn))
        if json.loads(row.state).get("revision", 0) != state.revision:
            return _snapshot(db, row, entries[-1].turn if entries else "")
        db.execute(_UPDATE, {"which": id, "state": STATE.dump(state), "updated_at": time.time()})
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
        return _current(db, bot, place) is not None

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
        db.execute(_UPDATE, {"which": id, **choice})

    @reading
    def listing(self, db: Connection) -> list[Listing]:
        count = select(func.count()).where(messages.c.conversation == conversations.c.id).scalar_subquery()
        rows = db.execute(select(conversations, count.label("n")).order_by(conversations.c.id))
        return [Listing(row.id, row.bot, place_from_key(row.place), row.n, row.updated_at) for row in rows]

    async def delete(self, ids: Sequence[int], hooks: Hooks = ()) -> set[int]:
        """Delete all of these, or none if some have something left to answer. Returns those.

        The `hooks` get each one, in the same transaction.
        """

        def delete(db: Connection) -> set[int]:
            if not (busy := awaited(db).intersection(ids)):
                _tell_hooks(db, ids, hooks)
                delete_where(db, conversations.c.id.in_(ids))
                owe_purge(db)
            return busy

        busy = await self._database.run(delete)
        await self.sweep()
        return busy

    async def prune(self, before: float, bot: BotId | None = None, hooks: Hooks = ()) -> int:
        """Delete conversations last used before this time, unless they have something left to answer."""

        def delete_some(db: Connection) -> int:
            is_idle = (conversations.c.updated_at < before) & conversations.c.id.not_in(awaited(db))
            idle = select(conversations.c.id).where(
                is_idle if bot is None else is_idle & (conversations.c.bot == bot)
            )
            some = db.scalars(idle.order_by(conversations.c.id).limit(STEP_CONVERSATIONS)).all()
            _tell_hooks(db, some, hooks)
            return delete_where(db, conversations.c.id.in_(some))

        total = 0
        while count := await step(self._database, delete_some):
            total += count
        await self.sweep()
        return total

    async def sweep(self, progress: Callable[[int], object] = lambda _: None) -> None:
        """Delete the messages of conversations that are gone, in small steps. `progress` gets each count."""
        while (count := await step(self._database, _sweep_some)) is not None:
            progress(count)

    @reading
    def owed_purges(self, db: Connection) -> list[str]:
        return list(db.scalars(select(owed_purges.c.id)))

    @transaction
    def note_purged(self, db: Connection, ids: Sequence[str]) -> None:
        db.execute(owed_purges.delete().where(owed_purges.c.id.in_(ids)))


def _tell_hooks(db: Connection, ids: Sequence[int], hooks: Hooks) -> None:
    for row in db.execute(conversations.select().where(conversations.c.id.in_(ids))).all() if hooks else ():
        span = _span_of(db, row)
        for hook in hooks:
            hook(db, span)


def owe_purge(db: Connection) -> None:
    """If the command is interrupted, the next one or the daemon takes the traces off the disk."""
    db.execute(owed_purges.insert(), {"id": uuid.uuid4().hex})


def owe_merge(db: Connection) -> None:
    """The daemon takes the words of deleted text out of the full-text index when it next prunes."""
    db.execute(owed_purges.insert(), {"id": MERGE_PREFIX + uuid.uuid4().hex})


def _sweep_some(db: Connection) -> int | None:
    """Returns how many messages it deleted, or None if nothing was left to do."""
    ids = db.scalars(select(deleted_conversations.c.id).limit(STEP_CONVERSATIONS)).all()
    count = 0
    for id in ids:
        if count >= STEP_ROWS:
            break
        last = select(messages.c.seq).filter_by(conversation=id).order_by(messages.c.seq.desc())
        seqs = db.scalars(last.limit(STEP_ROWS)).all()
        for table in (messages, sources):
            db.execute(table.delete().where(table.c.conversation == id, table.c.seq >= min(seqs, default=0)))
        count += len(seqs)
        if not shorten_index(db, id, STEP_ROWS) and not seqs:
            for table in (blobs, citations):
                db.execute(table.delete().filter_by(conversation=id))
            db.execute(deleted_conversations.delete().filter_by(id=id))
    return count if ids else None


def load_conversation(db: Connection, bot: BotId, place: Place, turn: str = "") -> Snapshot:
    """The place's conversation, begun if there is none. It includes all of this `turn`."""
    row = _current(db, bot, place)
    if row is None:
        return Snapshot(_begin(db, bot, place, ConversationState()))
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
        db.scalar(_NEXT_SEQ, {"which": row.id}) or 0,
        frozenset(map(TEXT.load, running)),
        row.scope,
    )


def start_over(db: Connection, bot: BotId, place: Place) -> None:
    """Begin a new conversation, with the same scope, and the same choice of model and thinking."""
    old = _current(db, bot, place)
    kept = {"model": old.model, "thinking": old.thinking, "scope": old.scope} if old else {}
    _begin(db, bot, place, ConversationState(started_over=True, started_over_at=time.time()), **kept)


def entry_of(row: Row[Any]) -> Entry:
    return Entry(row.seq, row.turn, BODY.load(row.body), row.at, row.withdrawn)


def rewrite(db: Connection, id: int, removed: Sequence[int], reworded: Sequence[Entry]) -> None:
    """Delete the messages at some positions, and store others as they read now. A summary of any goes too."""
    row = db.execute(_BY_ID, {"which": id}).first()
    changed = [*removed, *(entry.seq for entry in reworded)]
    if row is None or not changed:
        return
    old = {one.seq: one for one in db.execute(_AT_SEQS, {"which": id, "seqs": changed})}
    db.execute(_DELETE, {"which": id, "seqs": removed})
    db.execute(_DELETE_SOURCES, {"which": id, "seqs": changed})
    _reword(db, id, [entry for entry in reworded if entry.seq in old], old)
    if digests := _images_in(old.values()):
        with_images = messages.select().filter_by(conversation=id).where(messages.c.body.contains(SCHEME))
        unused = digests - _images_in(db.execute(with_images))
        db.execute(blobs.delete().filter_by(conversation=id).where(blobs.c.digest.in_(unused)))
    end = db.scalar(_NEXT_SEQ, {"which": id}) or 0
    if removed:
        blank_passages(db, id, removed, end)
    state = STATE.load(row.state)
    if min(changed) < state.first_kept and state.summary != ERASED_SUMMARY:
        state = _without_summary(db, id, state)
    db.execute(_UPDATE, {"which": id, "state": STATE.dump(revised(state, end))})


def _reword(db: Connection, id: int, entries: Sequence[Entry], old: Mapping[int, Row[Any]]) -> None:
    if bodies := [{"which": id, "position": entry.seq, "body": _stored(entry.body)} for entry in entries]:
        db.execute(_REWORD, bodies)
    if origins := [origin for entry in entries for origin in _sources_of(id, entry)]:
        db.execute(sources.insert(), origins)
    if seqs := [entry.seq for entry in entries if _has_other_words(entry, old[entry.seq])]:
        index_again_from(db, id, min(seqs))


def _images_in(rows: Iterable[Row[Any]]) -> set[str]:
    """Their digests."""
    return {digest for row in rows if SCHEME in row.body for digest in digests_of(entry_of(row).message)}


def _without_summary(db: Connection, id: int, state: ConversationState) -> ConversationState:
    """Its newest turns come back into view. Nothing is summarised again, which somebody would pay for."""
    sizes = select(messages.c.seq, messages.c.turn, func.length(messages.c.body)).filter_by(conversation=id)
    newest = sizes.where(messages.c.seq < state.first_kept).order_by(messages.c.seq.desc())
    first_kept = start_of_turn = state.first_kept
    last_turn = None
    chars = 0
    for count, (seq, turn, length) in enumerate(db.execute(newest.limit(MAX_RESTORED_MESSAGES + 1)).all()):
        if turn != last_turn:
            first_kept = start_of_turn
        chars += length
        if chars > MAX_RESTORED_CHARS or count == MAX_RESTORED_MESSAGES:
            return replace(state, summary=ERASED_SUMMARY, first_kept=first_kept, is_summary_own=True)
        last_turn = turn
        start_of_turn = seq
    return replace(state, summary="", first_kept=0)


def _has_other_words(new: Entry, old: Row[Any]) -> bool:
    """Whether a search is to find other words in it. It finds neither tools' results nor quotations."""
    if not (isinstance(new.body, UserInput) and isinstance(before := BODY.load(old.body), UserInput)):
        return False
    return new.speaker is None or new.body.own_words != before.own_words


def _stored(body: Body) -> str:
    return BODY.dump(body, with_defaults=not isinstance(body, UserInput))


def _row_of(conversation: int, entry: Entry) -> dict[str, object]:
    return {
        "conversation": conversation,
        "seq": entry.seq,
        "turn": entry.turn,
        "body": _stored(entry.body),
        "withdrawn": entry.withdrawn,
        "at": entry.at,
    }


def _sources_of(conversation: int, entry: Entry) -> list[dict[str, object]]:
    parts = entry.body.parts if isinstance(entry.body, UserInput) else ()
    return [
        {
            "conversation": conversation,
            "seq": entry.seq,
            "part": number,
            "kind": part.kind,
            "author": part.source.author,
            "message_id": part.source.message_id or None,
        }
        for number, part in enumerate(parts)
        if part.source.author or part.source.message_id
    ]


def _current(db: Connection, bot: BotId, place: Place) -> Row[Any] | None:
    return db.execute(_CURRENT, {"bot": bot, "place": place_key(place)}).first()


def _span_of(db: Connection, row: Row[Any]) -> Span:
    later = _AT_PLACE.where(conversations.c.id > row.id).order_by(conversations.c.id).limit(1)
    following = db.execute(later, {"bot": row.bot, "place": row.place}).first()
    end = STATE.load(following.state).started_over_at if following else math.inf
    own = select(sources.c.message_id).filter_by(conversation=row.id, kind="own").order_by(sources.c.seq)
    start = STATE.load(row.state).started_over_at
    return Span(row.bot, place_from_key(row.place), start, end, db.scalar(own.limit(1)))


def awaited(db: Connection) -> set[int]:
    """The conversations of messages that are not handled yet."""
    places = set()
    for row in db.execute(select(inbox.c.bot, inbox.c.request).where(inbox.c.request.is_not(None))):
        with contextlib.suppress(ValueError):  # it is set aside when its bot starts
            places.add((row.bot, REQUEST.load(row.request).place))
    return {found.id for bot, place in places if (found := _current(db, bot, place))}


def _begin(db: Connection, bot: BotId, place: Place, state: ConversationState, **choice: str | None) -> int:
    row = {"bot": bot, "place": place_key(place), "state": STATE.dump(state), "updated_at": time.time()}
    return int(db.execute(_BEGIN, row | choice).scalar_one())


def delete_where(db: Connection, which: ColumnElement[bool]) -> int:
    """A place whose newest conversation goes must not fall back to an older one, so it gets an empty one.

    Nothing reaches their messages any more, and `Conversations.sweep` deletes those.
    """
    named = conversations.c.id, conversations.c.bot, conversations.c.place
    gone = db.execute(conversations.delete().where(which).returning(*named)).all()
    for row in gone:
        db.execute(deleted_conversations.insert(), {"id": row.id})
        place = place_from_key(row.place)
        if (left := _current(db, row.bot, place)) and left.id < row.id:
            _begin(db, row.bot, place, ConversationState(started_over=True, started_over_at=time.time()))
    return len(gone)


def latest_texts(db: Connection, conversation: int) -> list[str]:
    """The starts of the newest messages, and of their attachments."""
    newest = messages.select().filter_by(conversation=conversation).order_by(messages.c.seq.desc())
    return [
        text[:LATEST_CHARS] for text in texts_of(map(entry_of, db.execute(newest.limit(LATEST_MESSAGES))))
    ]

"""Deletes whole conversations, and notes until when deleted text may have traces on the disk."""

import contextlib
import math
import time
import uuid
from collections.abc import Callable, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, bindparam, select

from zeroclaw_config.ids import BotId

from ..core.conversation import ConversationState, Span
from .codec import REQUEST
from .conversations import STATE, begin_conversation, current_row
from .database import Repository, reading, transaction
from .keys import place_from_key
from .schema.core import (
    blobs,
    citations,
    conversations,
    deleted_conversations,
    inbox,
    messages,
    owed_purges,
    sources,
)
from .schema.memory import shorten_index
from .steps import STEP_CONVERSATIONS, STEP_ROWS, step

MERGE_PREFIX = "merge:"
"""Of the id of an owed purge that only the full-text index needs."""

Hooks = Sequence[Callable[[Connection, Span], None]]


class Deletions(Repository):
    """The conversations that are to go, and the purges that are owed."""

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
        db.execute(owed_purges.delete().filter_by(id=bindparam("which")), [{"which": id} for id in ids])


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
    had_terms = False
    for id in ids:
        if count >= STEP_ROWS:
            break
        last = select(messages.c.seq).filter_by(conversation=id).order_by(messages.c.seq.desc())
        seqs = db.scalars(last.limit(STEP_ROWS)).all()
        for table in (messages, sources):
            db.execute(table.delete().where(table.c.conversation == id, table.c.seq >= min(seqs, default=0)))
        count += len(seqs)
        if shorten_index(db, id, STEP_ROWS):
            had_terms = True
        elif not seqs:
            for table in (blobs, citations):
                db.execute(table.delete().filter_by(conversation=id))
            db.execute(deleted_conversations.delete().filter_by(id=id))
    if had_terms:
        owe_merge(db)
    return count if ids else None


def _span_of(db: Connection, row: Row[Any]) -> Span:
    later = conversations.select().filter_by(bot=row.bot, place=row.place).where(conversations.c.id > row.id)
    following = db.execute(later.order_by(conversations.c.id).limit(1)).first()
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
    return {found.id for bot, place in places if (found := current_row(db, bot, place))}


def delete_where(db: Connection, which: ColumnElement[bool]) -> int:
    """A place whose newest conversation goes must not fall back to an older one, so it gets an empty one.

    Nothing reaches their messages any more, and `Deletions.sweep` deletes those.
    """
    named = conversations.c.id, conversations.c.bot, conversations.c.place
    gone = db.execute(conversations.delete().where(which).returning(*named)).all()
    for row in gone:
        db.execute(deleted_conversations.insert(), {"id": row.id})
        place = place_from_key(row.place)
        if (left := current_row(db, row.bot, place)) and left.id < row.id:
            begin_conversation(
                db, row.bot, place, ConversationState(started_over=True, started_over_at=time.time())
            )
    return len(gone)

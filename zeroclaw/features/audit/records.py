"""The audit trail. A turn's tokens and cost are not kept here, but summed from the usage table."""

import sys
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
from dataclasses import asdict, fields
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    Text,
    bindparam,
    case,
    desc,
    func,
    or_,
    select,
    tuple_,
)

from ...store.database import Repository, reading, transaction
from ...store.keys import place_from_key, place_key
from ...store.schema.audit import call_records, turn_records
from ...store.schema.core import conversations
from ...store.schema.usage import usage
from ..usage.values import DAY_SECS
from .feedback import count_thumbs, has_feedback, prune_feedback
from .values import KEEP_DAYS, CallRecord, TurnFilter, TurnRecord, TurnReport

PAGE = 500

_TURN_FIELDS = [field.name for field in fields(TurnRecord)]
_TURNS = select(*(turn_records.c[name] for name in _TURN_FIELDS))
_ORDER = (turn_records.c.at, turn_records.c.id)
_Position = tuple[float, str]
_IDS = bindparam("ids", expanding=True, type_=Text)
_CALLS = (
    select(*(call_records.c[field.name] for field in fields(CallRecord)))
    .where(call_records.c.turn.in_(_IDS))
    .order_by(call_records.c.at, call_records.c.key)
)
_SPENDING = (
    select(
        usage.c.turn,
        func.sum(usage.c.input + usage.c.cache_read + usage.c.cache_write),
        func.sum(usage.c.output),
        case((func.count(usage.c.usd) == func.count(), func.sum(usage.c.usd))),
    )
    .where(usage.c.turn.in_(_IDS))
    .group_by(usage.c.turn)
)
_UPDATE_TURN = turn_records.update().where(turn_records.c.id == bindparam("turn"))


class AuditRecords(Repository):
    """The records of turns and of their calls."""

    def write_turn(self, db: Connection, record: TurnRecord) -> None:
        row = {name: getattr(record, name) for name in _TURN_FIELDS} | {"place": place_key(record.place)}
        db.execute(self._database.upsert(turn_records, *_TURN_FIELDS[1:]), row)

    put_turn = transaction(write_turn)

    def update_turn(self, db: Connection, id: str, columns: Mapping[str, object]) -> None:
        db.execute(_UPDATE_TURN, {**columns, "turn": id})

    @transaction
    def put_call(self, db: Connection, record: CallRecord) -> None:
        """A call's start and end may arrive in either order. Its end changes only the outcome."""
        replacing = () if record.outcome == "started" else ("outcome",)
        db.execute(self._database.upsert(call_records, *replacing), asdict(record))

    @reading
    def newest(
        self, db: Connection, wanted: TurnFilter, most: int, before: TurnRecord | None = None
    ) -> list[TurnReport]:
        """Newest first, and at most a page. For the next page, give the last one as `before`."""
        query = _TURNS.where(*_conditions(wanted))
        if before:
            query = query.where(tuple_(*_ORDER) < (before.at, before.id))
        return _reports(db, query.order_by(*map(desc, _ORDER)).limit(min(most, PAGE)))

    async def pages(self, wanted: TurnFilter, most: int | None = None) -> AsyncIterator[list[TurnReport]]:
        """The `most` newest, oldest first, a page at a time."""
        after = await self._position_before_newest(wanted, most) if most else None
        left = most or sys.maxsize
        while left and (page := await self._oldest(wanted, min(left, PAGE), after)):
            yield page
            left -= len(page)
            after = (page[-1].turn.at, page[-1].turn.id)

    async def find(self, wanted: TurnFilter, most: int | None = None) -> list[TurnReport]:
        return [report async for page in self.pages(wanted, most) for report in page]

    @reading
    def _position_before_newest(self, db: Connection, wanted: TurnFilter, count: int) -> _Position | None:
        query = select(*_ORDER).where(*_conditions(wanted)).order_by(*map(desc, _ORDER))
        row = db.execute(query.offset(min(count, sys.maxsize)).limit(1)).first()
        return (row.at, row.id) if row else None

    @reading
    def _oldest(
        self, db: Connection, wanted: TurnFilter, most: int, after: _Position | None
    ) -> list[TurnReport]:
        query = _TURNS.where(*_conditions(wanted))
        if after:
            query = query.where(tuple_(*_ORDER) > after)
        return _reports(db, query.order_by(*_ORDER).limit(most))

    @transaction
    def prune(self, db: Connection, now: float) -> None:
        oldest = now - KEEP_DAYS * DAY_SECS
        prune_feedback(db, oldest)
        db.execute(turn_records.delete().where(turn_records.c.at < oldest))
        db.execute(call_records.delete().where(call_records.c.at < oldest))
        drop_words_of_deleted(db)


def drop_words_of_deleted(db: Connection) -> None:
    """Arguments and reasons can quote a conversation, so they go when it does."""
    turn = turn_records.c
    is_orphan = turn.conversation.is_not(None) & turn.conversation.not_in(select(conversations.c.id))
    orphans = select(turn.id).where(is_orphan)
    db.execute(call_records.update().where(call_records.c.turn.in_(orphans)).values(arguments=""))
    db.execute(turn_records.update().where(is_orphan).values(conversation=None, reason=""))


def _conditions(wanted: TurnFilter) -> list[ColumnElement[bool]]:
    turn = turn_records.c
    conditions: list[ColumnElement[bool]] = []
    if wanted.id_prefix is not None:
        columns = (turn.id, turn.parent) if wanted.with_tasks else (turn.id,)
        conditions.append(or_(*(column.startswith(wanted.id_prefix, autoescape=True) for column in columns)))
    if wanted.parent is not None:
        conditions.append(turn.parent == wanted.parent)
    if wanted.person is not None:
        conditions.append(turn.person == wanted.person)
    if wanted.conversation is not None:
        conditions.append(turn.conversation == wanted.conversation)
    if wanted.since is not None:
        conditions.append(turn.at >= wanted.since)
    if wanted.until is not None:
        conditions.append(turn.at < wanted.until)
    if wanted.feedback:
        conditions.append(has_feedback(wanted.feedback))
    if wanted.outcome == "failed":
        conditions.append((turn.outcome == "failed") | turn.delivered.is_(False))
    elif wanted.outcome:
        conditions.append(turn.outcome == wanted.outcome)
    return conditions


def _reports(db: Connection, query: Select[*tuple[Any, ...]]) -> list[TurnReport]:
    turns = [
        TurnRecord(id, at, bot, place_from_key(place), *rest)
        for id, at, bot, place, *rest in db.execute(query).all()
    ]
    ids = {"ids": [turn.id for turn in turns]}
    calls = defaultdict(list)
    for row in db.execute(_CALLS, ids).all():
        calls[row[0]].append(CallRecord(*row))
    spending = {
        turn: (int(tokens_in), int(tokens_out), usd)
        for turn, tokens_in, tokens_out, usd in db.execute(_SPENDING, ids).all()
    }
    thumbs = count_thumbs(db, ids["ids"])
    return [
        TurnReport(
            turn,
            *spending.get(turn.id, (0, 0, 0)),
            tuple(calls[turn.id]),
            thumbs[turn.id, "up"],
            thumbs[turn.id, "down"],
        )
        for turn in turns
    ]

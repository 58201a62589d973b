"""Finds what an erasure changes in the conversations of one chat. It only reads, one turn at a time.

The table of sources leads to the messages, so the cost does not grow with the rest of the history.
"""

import json
import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, bindparam, func, or_, select, tuple_

from zeroclaw_providers import AssistantMessage

from ..core.conversation import Entry
from ..core.erasure import (
    SEARCH_TOOLS,
    IsErased,
    Lookups,
    entries_of,
    file_name,
    without_parts,
    words,
)
from ..core.ids import PersonId
from ..core.parts import QUOTATIONS, MessagePart, UserInput
from .conversations import entry_of
from .quotations import QuotationIndex
from .schema.columns import on_platform
from .schema.core import bots, conversations, messages, sources

ROWS_AT_ONCE = 500
FEW_FILES = 10
"""Up to so many, searching the messages for each costs less than decoding every one that has a file."""

_ITS_MESSAGE = (messages.c.conversation == sources.c.conversation) & (messages.c.seq == sources.c.seq)
_OWN = messages.select().filter_by(conversation=bindparam("which")).order_by(messages.c.seq)
_TURN = _OWN.filter_by(turn=bindparam("turn"))
_NEXT = _OWN.where(messages.c.seq > bindparam("seq")).limit(1)

_other = messages.alias("other")
_MAY_GO_ON = (
    select(_other.c.body.contains('"reminder"'))
    .where(_other.c.conversation == messages.c.conversation, _other.c.seq > messages.c.seq)
    .order_by(_other.c.seq)
    .limit(1)
    .label("may_go_on")
)
"""False if the next message is certainly no reminder."""

_Quotation = tuple[int, Entry, MessagePart]
"""Its conversation, its message and the part itself."""


@dataclass(slots=True)
class Changes:
    """What becomes of one conversation."""

    removed: dict[int, str] = field(default_factory=dict)
    """The turn of each position that goes."""
    reworded: dict[int, Entry] = field(default_factory=dict)
    """By position, as they read without the copies."""


class ChatErasure:
    """The changes to the conversations that share files, facts and searches."""

    def __init__(self, db: Connection, platform: str, ids: Collection[int]) -> None:
        self._db = db
        self._platform = platform
        self._ids = ids
        self.changes: defaultdict[int, Changes] = defaultdict(Changes)
        self.files: list[MessagePart] = []
        """The saved files that came with the erased messages, and with no other."""
        self._since = math.inf

    def erase(
        self, is_source: ColumnElement[bool], is_erased: IsErased, tools: Collection[str] = SEARCH_TOOLS
    ) -> None:
        """`is_source` finds in the table of sources the parts that `is_erased` holds for."""
        is_source &= sources.c.conversation.in_(self._ids)
        quotations = list(self._quotations_of_bots(is_source))
        index = QuotationIndex([words(part.text) for *_, part in quotations])
        quoting: set[int] = set()
        for id, entries in self._turns_with(is_source):
            self._remove(id, entries_of(is_erased, entries))
            for entry in entries:
                self._erase_parts(id, entry, is_erased)
                # The ids of the bot's answers are not stored, so a quotation of one is told by its words.
                if quotations and isinstance(entry.body, AssistantMessage) and self._is_gone(id, entry):
                    quoting |= index.of(words(entry.body.text))
        for id, entry, part in (quotations[number] for number in quoting):
            self.reword(id, without_parts(self._latest(id, entry), part.__eq__))
        if self.files:
            kept = self._files_of_others(is_erased)
            self.files = [file for file in self.files if file.saved_as not in kept]
        self.erase_lookups(Lookups(self._since, {file_name(file) for file in self.files}, tools))

    def erase_lookups(self, lookups: Lookups) -> None:
        if lookups.since == math.inf:
            return
        # Only a call, a result or a list of calls has these, so most turns are never decoded.
        marks = ['"call_id"', '"tools"'] if lookups.files else [json.dumps(tool) for tool in lookups.tools]
        before = (
            select(_other.c.seq).filter_by(conversation=conversations.c.id).where(_other.c.at < lookups.since)
        )
        start = before.order_by(_other.c.seq.desc()).limit(1).scalar_subquery()
        mentioning = (
            select(messages.c.conversation, messages.c.turn)
            .where(messages.c.conversation == conversations.c.id, messages.c.seq >= func.coalesce(start, 0))
            .where(conversations.c.id.in_(self._ids), conversations.c.updated_at >= lookups.since)
            .where(or_(*(messages.c.body.contains(mark, autoescape=True) for mark in marks)))
        )
        for id, rows in self._turns(messages.select(), mentioning):
            for entry in lookups.erased_in([entry_of(row) for row in rows]):
                self.reword(id, entry)

    def entries_with(self, is_source: ColumnElement[bool]) -> Iterator[tuple[int, Entry]]:
        found = (
            select(messages)
            .join(sources, _ITS_MESSAGE)
            .where(is_source, sources.c.conversation.in_(self._ids))
        )
        return ((row.conversation, entry_of(row)) for row in self._db.execute(found.distinct()).all())

    def reword(self, id: int, entry: Entry) -> None:
        if not self._is_gone(id, entry):
            self.changes[id].reworded[entry.seq] = entry

    def _remove(self, id: int, entries: Sequence[Entry]) -> None:
        for entry in entries:
            self.changes[id].removed[entry.seq] = entry.turn
            self.changes[id].reworded.pop(entry.seq, None)

    def _erase_parts(self, id: int, entry: Entry, is_erased: IsErased) -> None:
        is_gone = self._is_gone(id, entry)
        if parts := [
            part for part in _parts(entry) if is_erased(part) or (is_gone and not part.source.author)
        ]:
            if not is_gone:
                self.reword(id, without_parts(self._latest(id, entry), is_erased))
            self.files += [part for part in parts if part.saved_as]
            self._since = min(self._since, entry.at or 0)

    def _is_gone(self, id: int, entry: Entry) -> bool:
        return entry.seq in self.changes[id].removed

    def _latest(self, id: int, entry: Entry) -> Entry:
        return self.changes[id].reworded.get(entry.seq, entry)

    def _turns(self, query: Select[Any], which: Select[int, str]) -> Iterator[tuple[int, list[Row[Any]]]]:
        """The conversation and the rows of each turn that `which` names by its conversation and its id."""
        key = messages.c.conversation, messages.c.turn
        query = query.where(tuple_(*key).in_(which.correlate(None))).order_by(*key, messages.c.seq)
        rows = self._db.execute(query.execution_options(yield_per=ROWS_AT_ONCE))
        for (id, _), of_turn in groupby(rows, attrgetter("conversation", "turn")):
            yield id, list(of_turn)

    def _turns_with(self, is_source: ColumnElement[bool]) -> Iterator[tuple[int, list[Entry]]]:
        """Each is followed by those that /retry has made go on from its results."""
        found = select(messages.c.conversation, messages.c.turn).join(sources, _ITS_MESSAGE).where(is_source)
        for id, rows in self._turns(select(messages, _MAY_GO_ON), found):
            entries = [entry_of(row) for row in rows]
            while rows[-1].may_go_on and (more := self._continuation(id, entries[-1].seq)):
                entries += more
            yield id, entries

    def _continuation(self, id: int, seq: int) -> list[Entry]:
        """The turn after this position, if it opens with a reminder."""
        row = self._db.execute(_NEXT, {"which": id, "seq": seq}).first()
        if row and isinstance(body := entry_of(row).body, UserInput) and body.is_reminder:
            return [entry_of(one) for one in self._db.execute(_TURN, {"which": id, "turn": row.turn})]
        return []

    def _quotations_of_bots(self, is_source: ColumnElement[bool]) -> Iterator[_Quotation]:
        """Those from after the first of the erased messages."""
        at = func.coalesce(messages.c.at, 0)
        first = self._db.scalar(
            select(func.min(at)).select_from(messages).join(sources, _ITS_MESSAGE).where(is_source)
        )
        accounts = self._db.scalars(select(bots.c.account).where(on_platform(bots.c.name, self._platform)))
        authors = [PersonId.of(self._platform, account) for account in accounts]
        for id, entry in self.entries_with(sources.c.author.in_(authors) & (at >= (first or 0))):
            for part in _parts(entry):
                if part.kind in QUOTATIONS and part.source.author in authors:
                    yield id, entry, part

    def _files_of_others(self, is_erased: IsErased) -> set[str]:
        """Where they are saved. The same content under the same name is saved only once."""
        is_file = sources.c.kind == "file"
        if len(self.files) <= FEW_FILES:
            paths = (json.dumps(file.saved_as) for file in self.files)
            is_file &= or_(*(messages.c.body.contains(path, autoescape=True) for path in paths))
        return {
            part.saved_as
            for id, entry in self.entries_with(is_file)
            for part in _parts(entry)
            if not (is_erased(part) or self._is_gone(id, entry))
        }


def _parts(entry: Entry) -> Sequence[MessagePart]:
    return entry.body.parts if isinstance(entry.body, UserInput) else ()

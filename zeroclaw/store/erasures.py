"""Finds what an erasure changes in the conversations of one chat. It only reads, a few turns at a time.

The table of sources leads to the messages, so the cost does not grow with the history before them.
"""

import json
import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby
from operator import attrgetter
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, bindparam, exists, func, or_, select

from zeroclaw_providers import AssistantMessage

from ..core.conversation import Entry
from ..core.erasure import SEARCH_TOOLS, IsErased, Lookups, entries_of, file_name, without_parts
from ..core.ids import PersonId
from ..core.parts import QUOTATIONS, MessagePart, UserInput
from .conversations import entry_of
from .quotations import AnswerIndex
from .schema.columns import on_platform, unindexed
from .schema.core import bots, citations, conversations, messages, sources

TURNS_AT_ONCE = 200
FEW_FILES = 10
"""Up to so many, searching the messages for each costs less than decoding every one that has a file."""

_other = messages.alias("other")
_ITS_MESSAGE = (messages.c.conversation == sources.c.conversation) & (messages.c.seq == sources.c.seq)
_OWN = messages.select().filter_by(conversation=bindparam("which"))
_IS_LATER = (messages.c.conversation == bindparam("which")) & (messages.c.seq >= bindparam("start"))
_NEXT = _OWN.where(messages.c.seq > bindparam("seq")).order_by(messages.c.seq).limit(1)
_MAY_GO_ON = (
    select(_other.c.body.contains('"reminder"'))
    .where(_other.c.conversation == messages.c.conversation, _other.c.seq > messages.c.seq)
    .order_by(_other.c.seq)
    .limit(1)
    .label("may_go_on")
)
"""False if the next message is certainly no reminder."""
_TURNS = _OWN.where(messages.c.turn.in_(bindparam("turns", expanding=True))).order_by(
    messages.c.turn, messages.c.seq
)
_TURNS_THAT_MAY_GO_ON = _TURNS.add_columns(_MAY_GO_ON)


@dataclass(slots=True)
class Changes:
    """What becomes of one conversation."""

    removed: dict[int, str] = field(default_factory=dict)
    """The turn of each position that goes."""
    reworded: dict[int, Entry] = field(default_factory=dict)
    """By position, as they read without the copies."""
    unquoted: dict[int, Entry] = field(default_factory=dict)
    """Those that quote an answer that goes, as they read without that quotation alone."""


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
        """`is_source` finds in the table of sources this chat's parts that `is_erased` holds for."""
        answers = []
        for id, entries in self._turns_with(is_source):
            for entry in entries_of(is_erased, entries):
                self._remove(id, entry)
                if isinstance(entry.body, AssistantMessage):
                    answers.append(entry.body.text)
            for entry in entries:
                self._erase_parts(id, entry, is_erased)
        if answers:
            self._erase_quotations_of(answers)
        if self.files:
            kept = self._files_of_others(is_erased)
            self.files = [file for file in self.files if file.saved_as not in kept]
        self.erase_lookups(Lookups(self._since, {file_name(file) for file in self.files}, tools))

    def erase_lookups(self, lookups: Lookups) -> None:
        if lookups.since == math.inf:
            return
        # Only a call, a result or a list of calls has these, so most turns are never decoded.
        may_hold = (
            _has_any(['"call_id"', '"tools"']) if lookups.files else or_(*map(_is_uncited, lookups.tools))
        )
        mentioning = select(messages.c.turn).where(_IS_LATER, may_hold).order_by(messages.c.seq)
        for id, start in self._starts(lookups.since):
            turns = dict.fromkeys(self._db.scalars(mentioning, {"which": id, "start": start}))
            for rows in self._turns(_TURNS, id, list(turns)):
                for entry in lookups.erased_in([entry_of(row) for row in rows]):
                    self.reword(id, entry)

    def entries_with(self, condition: ColumnElement[bool]) -> Iterator[tuple[int, Entry]]:
        """`condition` is on the sources and their messages, and keeps to this chat."""
        found = select(messages).join(sources, _ITS_MESSAGE).where(condition)
        return ((row.conversation, entry_of(row)) for row in self._db.execute(found.distinct()).all())

    def reword(self, id: int, entry: Entry) -> None:
        if not self._is_gone(id, entry):
            self.changes[id].reworded[entry.seq] = entry

    def _remove(self, id: int, entry: Entry) -> None:
        self.changes[id].removed[entry.seq] = entry.turn
        self.changes[id].reworded.pop(entry.seq, None)

    def _erase_parts(self, id: int, entry: Entry, is_erased: IsErased) -> None:
        is_gone = self._is_gone(id, entry)
        parts = [part for part in entry.parts if is_erased(part) or (is_gone and not part.source.author)]
        if parts:
            if not is_gone:
                self.reword(id, without_parts(self._latest(id, entry), is_erased))
            self.files += [part for part in parts if part.saved_as]
            self._since = min(self._since, entry.at or 0)

    def _erase_quotations_of(self, answers: Sequence[str]) -> None:
        """The ids of the bot's answers are not stored, so a quotation of one is told by its words."""
        index = cache(lambda: AnswerIndex(answers))
        accounts = self._db.scalars(select(bots.c.account).where(on_platform(bots.c.name, self._platform)))
        authors = [PersonId.of(self._platform, account) for account in accounts]
        has_quotation = (
            select(sources.c.part).where(_ITS_MESSAGE, unindexed(sources.c.author).in_(authors)).exists()
        )
        quoting = messages.select().where(
            _IS_LATER, func.coalesce(messages.c.at, 0) >= self._since, has_quotation
        )
        for id, start in self._starts(self._since):
            for entry in map(entry_of, self._db.execute(quoting, {"which": id, "start": start}).all()):
                of_bots = (
                    part for part in entry.parts if part.kind in QUOTATIONS and part.source.author in authors
                )
                if erased := [part for part in of_bots if index().is_quoted_by(part.text)]:
                    self.reword(id, without_parts(self._latest(id, entry), erased.__contains__))
                    self.changes[id].unquoted[entry.seq] = without_parts(entry, erased.__contains__)

    def _files_of_others(self, is_erased: IsErased) -> set[str]:
        """Where they are saved. The same content under the same name is saved only once."""
        is_file = sources.c.conversation.in_(self._ids) & (sources.c.kind == "file")
        if len(self.files) <= FEW_FILES:
            is_file &= _has_any([json.dumps(file.saved_as) for file in self.files])
        return {
            part.saved_as
            for id, entry in self.entries_with(is_file)
            for part in entry.parts
            if not (is_erased(part) or self._is_gone(id, entry))
        }

    def _is_gone(self, id: int, entry: Entry) -> bool:
        return entry.seq in self.changes[id].removed

    def _latest(self, id: int, entry: Entry) -> Entry:
        return self.changes[id].reworded.get(entry.seq, entry)

    def _starts(self, moment: float) -> list[tuple[int, int]]:
        """The conversations that were used since then, each with the position from which to read."""
        before = (
            select(messages.c.seq).filter_by(conversation=conversations.c.id).where(messages.c.at < moment)
        )
        start = before.order_by(messages.c.seq.desc()).limit(1).scalar_subquery()
        is_used = conversations.c.id.in_(self._ids) & (conversations.c.updated_at >= moment)
        return [
            (id, seq or 0) for id, seq in self._db.execute(select(conversations.c.id, start).where(is_used))
        ]

    def _turns(
        self, query: Select[*tuple[Any, ...]], id: int, turns: Sequence[str]
    ) -> Iterator[list[Row[*tuple[Any, ...]]]]:
        """The rows of each, by a query like `_TURNS`."""
        for start in range(0, len(turns), TURNS_AT_ONCE):
            rows = self._db.execute(query, {"which": id, "turns": turns[start : start + TURNS_AT_ONCE]}).all()
            yield from (list(of_turn) for _, of_turn in groupby(rows, attrgetter("turn")))

    def _turns_with(self, is_source: ColumnElement[bool]) -> Iterator[tuple[int, list[Entry]]]:
        """Each is followed by those that /retry has made go on from its results."""
        found = select(messages.c.conversation, messages.c.turn).join(sources, _ITS_MESSAGE).where(is_source)
        wanted = defaultdict(list)
        for id, turn in self._db.execute(found.distinct()).all():
            wanted[id].append(turn)
        for id, turns in wanted.items():
            for rows in self._turns(_TURNS_THAT_MAY_GO_ON, id, turns):
                entries = [entry_of(row) for row in rows]
                while rows[-1].may_go_on and (more := self._continuation(id, entries[-1].seq)):
                    entries += more
                yield id, entries

    def _continuation(self, id: int, seq: int) -> list[Entry]:
        """The turn after this position, if it opens with a reminder."""
        row = self._db.execute(_NEXT, {"which": id, "seq": seq}).first()
        if row and isinstance(body := entry_of(row).body, UserInput) and body.is_reminder:
            return [entry_of(one) for one in self._db.execute(_TURNS, {"which": id, "turns": [row.turn]})]
        return []


def _is_uncited(tool: str) -> ColumnElement[bool]:
    """Names the tool, in a turn whose results of it have no citations to go by."""
    of_turn = (citations.c.conversation == messages.c.conversation) & (citations.c.turn == messages.c.turn)
    return _has_any([json.dumps(tool)]) & ~exists().where(of_turn, citations.c.tool == tool)


def _has_any(texts: Sequence[str]) -> ColumnElement[bool]:
    return or_(*(messages.c.body.contains(text, autoescape=True) for text in texts))

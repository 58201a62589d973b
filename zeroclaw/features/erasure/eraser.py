"""Finds and removes all that the store holds of one person.

A private chat in which nobody else has spoken goes whole. `core/erasure.py` says what goes from the others.
"""

import contextlib
import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

from sqlalchemy import Column, ColumnElement, Connection, Row, Table, bindparam, select

from zeroclaw_channels import Place
from zeroclaw_config.ids import BotId

from ...chat.feature import Feature
from ...core.conversation import ConversationState, Entry
from ...core.erasure import file_name, without_cited
from ...core.ids import PersonId, Scope
from ...core.parts import ATTACHED, QUOTATIONS
from ...core.request import TurnRequest
from ...store import Database
from ...store.citations import erase_results_citing
from ...store.codec import LEDGER, REQUEST
from ...store.conversations import STATE
from ...store.database import Repository, count_rows, reading
from ...store.deletions import Deletions, delete_where, owe_purge
from ...store.erasures import Changes, ChatErasure
from ...store.keys import place_from_key, place_key
from ...store.links import accounts_of
from ...store.people import count_personal_data, forget_person, workspaces_of
from ...store.rewrites import rewrite
from ...store.schema.columns import on_platform, unindexed
from ...store.schema.core import (
    bots,
    citations,
    conversations,
    inbox,
    messages,
    owners,
    replies,
    sources,
)
from ...store.steps import STEP_CONVERSATIONS, STEP_ROWS, step

T = TypeVar("T")

# Without `at`, SQLite would read the whole conversation from the index of turns.
_TURNS_AT = select(messages.c.seq, messages.c.turn, messages.c.at).where(
    messages.c.conversation == bindparam("which"), messages.c.seq.in_(bindparam("seqs", expanding=True))
)


@dataclass(frozen=True, slots=True)
class SharedPart:
    """The person's part of a conversation that stays."""

    id: int
    changes: Changes
    has_summary: bool
    """A summary was made from it."""


@dataclass(slots=True)
class PersonalData:
    """All that the store holds of one person."""

    own: list[int] = field(default_factory=list)
    """The conversations of their private chats."""
    shared: list[SharedPart] = field(default_factory=list)
    citing: list[int] = field(default_factory=list)
    """The conversations with results that may repeat their words."""
    files: dict[Scope, set[str]] = field(default_factory=dict)
    """The names of their attachments in chats that stay, by the chat's scope."""
    workspaces: frozenset[str] = frozenset()
    """The agents whose workspaces are their private folders."""
    rows: dict[str, int] = field(default_factory=dict)
    """How many there are of each other thing, by its name in the plural."""
    unattributed: list[int] = field(default_factory=list)
    """Conversations with messages from before speakers were stored, which may be anybody's."""
    is_busy: bool = False
    """A turn is under way that would write some of it back."""


class Eraser(Repository):
    """Forgets a person in small transactions. What an interruption leaves, the next attempt finds."""

    def __init__(self, database: Database, features: Sequence[Feature]) -> None:
        super().__init__(database)
        self._features = features

    @reading
    def bots_beyond_config(self, db: Connection) -> list[BotId]:
        """Those that may run whatever this config says: other daemons' bots, and chats in a terminal."""
        terminals = select(bots.c.name).where(on_platform(bots.c.name, "terminal"))
        return list(db.scalars(terminals.union(select(owners.c.bot))))

    @reading
    def find(self, db: Connection, person: PersonId, running: Collection[BotId] = ()) -> PersonalData:
        """It is busy if one of the `running` bots is working on any of it."""
        return _Person(db, person, self._features).find(running)

    async def remove(
        self, person: PersonId, found: PersonalData, progress: Callable[[int], object] = lambda _: None
    ) -> None:
        """`progress` is told how many messages each step has dealt with."""
        database = self._database
        await database.run(owe_purge)
        # Copies go first, and a question or a forward after its answer, which is found through it.
        copies, forwards = _rewordings(found.shared)
        removed = [
            (part.id, one)
            for part in found.shared
            for one in sorted(part.changes.removed.items(), reverse=True)
        ]
        await self._change(self._reword, copies, progress)
        await self._change(self._remove_messages, removed, progress)
        await self._change(self._reword, forwards, progress)
        for some in _in_steps((id, None) for id in found.citing):
            await step(database, partial(_erase_results, person, some.keys()))
        await database.run(lambda db: _Person(db, person, self._features).remove_the_rest(found))
        await Deletions(database).sweep(progress)

    async def _change(
        self,
        apply: Callable[[Mapping[int, Sequence[T]], Connection], None],
        changes: Iterable[tuple[int, T]],
        progress: Callable[[int], object],
    ) -> None:
        for some in _in_steps(changes):
            await step(self._database, partial(apply, some))
            progress(sum(map(len, some.values())))

    def _reword(self, entries: Mapping[int, Sequence[Entry]], db: Connection) -> None:
        for id, own in entries.items():
            there = _still_there(db, id, {entry.seq: entry.turn for entry in own})
            rewrite(db, id, [], [entry for entry in own if entry.seq in there])
        for feature in self._features:
            feature.forget_turns(db, (), {entry.turn for own in entries.values() for entry in own})

    def _remove_messages(self, positions: Mapping[int, Sequence[tuple[int, str]]], db: Connection) -> None:
        for id, own in positions.items():
            rewrite(db, id, sorted(_still_there(db, id, dict(own))), [])
        for feature in self._features:
            feature.forget_turns(db, {turn for own in positions.values() for _, turn in own}, ())


def _rewordings(shared: Iterable[SharedPart]) -> tuple[list[tuple[int, Entry]], list[tuple[int, Entry]]]:
    """Those to make before the answers go, and those to make after, each with its conversation."""
    before = []
    after = []
    for part in shared:
        for seq, entry in part.changes.reworded.items():
            if not _has_lost_forward(entry):
                before.append((part.id, entry))
                continue
            after.append((part.id, entry))
            if unquoted := part.changes.unquoted.get(seq):
                before.append((part.id, unquoted))
    return before, after


def _has_lost_forward(entry: Entry) -> bool:
    return any(part.kind == "forwarded" and part.is_gap for part in entry.parts)


def _erase_results(person: PersonId, ids: Collection[int], db: Connection) -> None:
    theirs = (unindexed(citations.c.author) == person) & citations.c.conversation.in_(ids)
    erase_results_citing(db, theirs)
    db.execute(citations.delete().where(theirs))


def _still_there(db: Connection, id: int, turns: Mapping[int, str]) -> set[int]:
    """The positions that still hold these turns. One that a deletion has freed may be another's by now."""
    rows = db.execute(_TURNS_AT, {"which": id, "seqs": list(turns)})
    return {seq for seq, turn, _ in rows if turns[seq] == turn}


def _in_steps(changes: Iterable[tuple[int, T]]) -> Iterator[dict[int, list[T]]]:
    """As many at a time as one transaction should make, by their conversations."""
    some: dict[int, list[T]] = {}
    count = 0
    for id, change in changes:
        some.setdefault(id, []).append(change)
        count += 1
        if count == STEP_ROWS or len(some) == STEP_CONVERSATIONS:
            yield some
            some, count = {}, 0
    if some:
        yield some


class _Person:
    def __init__(self, db: Connection, person: PersonId, features: Sequence[Feature]) -> None:
        self._db = db
        self._person = person
        self._features = features
        place = conversations.c.id, conversations.c.bot, conversations.c.place, conversations.c.scope
        self._conversations = db.execute(select(*place).where(self._on_platform(conversations.c.bot))).all()
        self._waiting = dict(self._waiting_requests())
        self._asked = [
            row.id for row, request in self._waiting.items() if request.principal.id == person.user
        ]

    def find(self, running: Collection[BotId]) -> PersonalData:
        own = self._own_conversations()
        found = PersonalData(sorted(own), workspaces=workspaces_of(self._db, [self._person]))
        appearances = self._conversations_with(sources, sources.c.author == self._person)
        for scope, ids in self._shared_chats(own).items():
            if appearances.intersection(ids):
                self._add_chat(found, scope, ids)
        for feature in self._features:
            found.rows |= feature.count_personal_data(self._db, self._person)
        found.rows |= count_personal_data(self._db, self._person)
        is_cited = citations.c.author == self._person
        found.citing = list(self._db.scalars(select(citations.c.conversation).where(is_cited).distinct()))
        found.rows["copies of their messages that tools have read"] = count_rows(
            self._db, citations, is_cited
        )
        found.rows["replies that are still to be sent"] = len(self._owed_replies(own))
        found.rows["messages that are still to be answered"] = len(self._asked)
        found.rows["other people's requests that repeat them"] = len(self._repeating())
        found.unattributed = sorted(self._conversations_with(messages, messages.c.at.is_(None)) - own)
        found.is_busy = self._is_busy({*own, *found.citing, *(part.id for part in found.shared)}, running)
        return found

    def remove_the_rest(self, found: PersonalData) -> None:
        """All but their part of the conversations that stay."""
        db = self._db
        db.execute(replies.delete().where(replies.c.id.in_(self._owed_replies(found.own))))
        delete_where(db, conversations.c.id.in_(found.own))
        self._drop_grants()
        db.execute(inbox.update().where(inbox.c.id.in_(self._asked)).values(request=None, turn=None))
        for id, request in self._repeating().items():
            db.execute(inbox.update().filter_by(id=id).values(request=REQUEST.dump(self._unquoted(request))))
        forget_person(db, self._person)
        for feature in self._features:
            feature.forget(db, self._person)

    # Conversations

    def _own_conversations(self) -> set[int]:
        """A private chat is known as theirs by their words in it, by its scope, or by having their id."""
        own_scope = Scope.of_person(accounts_of(self._db, self._person)[0])
        is_asked = sources.c.kind.not_in([*QUOTATIONS, *ATTACHED])
        with_them = self._conversations_with(sources, is_asked & (sources.c.author == self._person))
        with_others = self._conversations_with(
            sources, (sources.c.kind == "own") & (sources.c.author != self._person)
        )
        chat_of = {}
        theirs = set()
        of_others = set()
        for row in self._conversations:
            place = place_from_key(row.place)
            if place.group:
                continue
            chat = chat_of[row.id] = (row.bot, place.chat)
            if row.id in with_them or row.scope == own_scope or place.chat == self._person.user:
                theirs.add(chat)
            if row.id in with_others or (row.scope and row.scope != own_scope):
                of_others.add(chat)
        theirs -= of_others
        return {id for id, chat in chat_of.items() if chat in theirs}

    def _shared_chats(self, own: Collection[int]) -> dict[Scope | tuple[BotId, str], list[int]]:
        """The conversations that stay, by their scope: those that share files, facts and searches."""
        chats = defaultdict(list)
        for row in self._conversations:
            place = place_from_key(row.place)
            if row.id not in own:
                scope = row.scope or (Scope.of_group(row.bot.platform, place.chat) if place.group else None)
                chats[scope or (row.bot, place.chat)].append(row.id)
        return chats

    def _add_chat(self, found: PersonalData, scope: Scope | tuple[BotId, str], ids: Sequence[int]) -> None:
        erasure = ChatErasure(self._db, self._person.platform, set(ids))
        is_source = (sources.c.author == self._person) & sources.c.conversation.in_(ids)
        erasure.erase(is_source, lambda part: self._person in part.source.authors)
        if isinstance(scope, Scope):
            found.files[scope] = set(map(file_name, erasure.files))
        for id, state in self._states(conversations.c.id.in_(erasure.changes)):
            changes = erasure.changes[id]
            if changed := [*changes.removed, *changes.reworded]:
                found.shared.append(SharedPart(id, changes, min(changed) < state.first_kept))

    def _states(self, which: ColumnElement[bool]) -> list[tuple[int, ConversationState]]:
        rows = self._db.execute(select(conversations.c.id, conversations.c.state).where(which))
        return [(id, STATE.load(state)) for id, state in rows]

    def _drop_grants(self) -> None:
        names_them = conversations.c.state.contains(json.dumps(self._person), autoescape=True)
        for id, old in self._states(names_them):
            grants = tuple(grant for grant in old.grants if grant[0] != self._person)
            state = replace(old, grants=grants, revision=old.revision + 1)
            self._db.execute(conversations.update().filter_by(id=id).values(state=STATE.dump(state)))

    def _conversations_with(self, table: Table, condition: ColumnElement[bool]) -> set[int]:
        having = set(self._db.scalars(select(table.c.conversation).where(condition).distinct()))
        return having & {row.id for row in self._conversations}

    # Unfinished work

    def _waiting_requests(self) -> Iterator[tuple[Row[Any], TurnRequest]]:
        waiting = inbox.select().where(self._on_platform(inbox.c.bot), inbox.c.request.is_not(None))
        for row in self._db.execute(waiting).all():
            with contextlib.suppress(ValueError):  # it is set aside when its bot starts
                yield row, REQUEST.load(row.request)

    def _owed_replies(self, own: Collection[int]) -> list[str]:
        own_places = self._places(own)
        owed = []
        for row in self._db.execute(replies.select().where(self._on_platform(replies.c.bot))):
            with contextlib.suppress(ValueError):  # it is set aside when its bot starts
                if row.asker == self._person or _key(row.bot, LEDGER.load(row.ledger).place) in own_places:
                    owed.append(row.id)
        return owed

    def _is_busy(self, changing: Collection[int], running: Collection[BotId]) -> bool:
        places = self._places(changing)
        return any(
            request.principal.id == self._person.user
            or self._quotes_them(request)
            or _key(row.bot, request.place) in places
            for row, request in self._waiting.items()
            if row.bot.host in running
        )

    def _repeating(self) -> dict[int, TurnRequest]:
        """Other people's requests that hold their words, by id."""
        return {
            row.id: request
            for row, request in self._waiting.items()
            if request.principal.id != self._person.user and self._quotes_them(request)
        }

    def _quotes_them(self, request: TurnRequest) -> bool:
        return self._unquoted(request) != request

    def _unquoted(self, request: TurnRequest) -> TurnRequest:
        request = without_cited(request, lambda citation: citation.author == self._person)
        content = request.content
        quote = content.quote
        if quote and self._person.user in (quote.author_id, *quote.forwarded_from):
            quote = None
        forwards = tuple(one for one in content.forwards if one.author_id != self._person.user)
        return replace(request, content=replace(content, quote=quote, forwards=forwards))

    def _places(self, ids: Collection[int]) -> set[tuple[str, str]]:
        return {(row.bot, row.place) for row in self._conversations if row.id in ids}

    def _on_platform(self, bot: Column[Any]) -> ColumnElement[bool]:
        return on_platform(bot, self._person.platform)


def _key(bot: BotId, place: Place) -> tuple[str, str]:
    return bot, place_key(place)

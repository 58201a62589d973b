"""Applies a deletion or an edit to all that the store holds of the message. Each step is safe to repeat."""

import contextlib
import logging
from dataclasses import dataclass, field, replace
from pathlib import Path

from sqlalchemy import ColumnElement, Connection, select

from zeroclaw_channels import Place
from zeroclaw_config.ids import BotId

from ..core.erasure import Lookups, without_cited
from ..core.ids import Scope
from ..core.parts import UserInput
from ..core.retraction import Retraction
from .citations import erase_results_citing
from .codec import REQUEST
from .conversations import entry_of
from .deletions import owe_merge
from .erasures import ChatErasure
from .keys import place_from_key
from .rewrites import rewrite
from .schema.columns import unindexed
from .schema.core import citations, conversations, inbox, messages, sources

log = logging.getLogger(__name__)

_FINDS_MESSAGES = ("history_search",)


@dataclass(slots=True)
class Retracted:
    """What a retraction has changed."""

    places: set[Place] = field(default_factory=set)
    erased_turns: set[str] = field(default_factory=set)
    reworded_turns: set[str] = field(default_factory=set)


def retract_requests(db: Connection, bot: BotId, retraction: Retraction) -> set[str]:
    """Apply it to the unanswered requests. Returns the turns that had taken up a deleted one.

    Another bot's request can cite the message, since a search reaches the chats of linked accounts.
    """
    turns = set()
    may_hold = (inbox.c.bot == bot) | inbox.c.request.contains('"citations":[{')
    is_unanswered = inbox.c.request.is_not(None)
    for row in db.execute(inbox.select().where(is_unanswered, may_hold)).all():
        with contextlib.suppress(ValueError):  # it is set aside when its bot starts
            old = REQUEST.load(row.request)
            new = retraction.applied_to(old) if row.bot == bot else without_cited(old, retraction.is_of)
            if new != old:
                # Another daemon may have answered it since it was read.
                change = inbox.update().filter_by(id=row.id).where(is_unanswered)
                db.execute(change.values(request=new and REQUEST.dump(new)))
                if new is None and row.turn:
                    turns.add(row.turn)
    return turns


def drop_answer(db: Connection, conversation: int, turn: str) -> None:
    """Remove what the bot has stored in a turn since its question was erased."""
    of_turn = db.execute(messages.select().filter_by(conversation=conversation, turn=turn))
    rewrite(db, conversation, [entry.seq for entry in map(entry_of, of_turn) if entry.speaker is None], [])


def retract_stored(db: Connection, bot: BotId, retraction: Retraction) -> Retracted:
    """Apply it to the history, the summaries, the index and the saved files."""
    is_here = citations.c.chat.in_([retraction.chat, citations.c.message_id])  # as in `Retraction.is_of`
    is_cited = is_here & citations.c.message_id.in_(retraction.message_ids)
    retracted = Retracted(erase_results_citing(db, is_cited))
    places, holders = _conversations_near(db, bot, retraction)
    if not places:
        return retracted
    erasure = ChatErasure(db, bot.platform, places.keys())
    is_source = sources.c.message_id.in_(retraction.message_ids) & unindexed(sources.c.conversation).in_(
        holders
    )
    if retraction.is_deletion:
        erasure.erase(
            is_source, lambda part: part.source.message_id in retraction.message_ids, _FINDS_MESSAGES
        )
    else:
        _reword(erasure, retraction, is_source)
    for id, changes in erasure.changes.items():
        if changes.removed or changes.reworded:
            rewrite(db, id, list(changes.removed), list(changes.reworded.values()))
            retracted.places.add(places[id])
            retracted.erased_turns.update(changes.removed.values())
            retracted.reworded_turns.update(entry.turn for entry in changes.reworded.values())
    if retracted.erased_turns or retracted.reworded_turns:
        owe_merge(db)
    for file in erasure.files:
        _remove(Path(file.saved_as))
    return retracted


def _conversations_near(
    db: Connection, bot: BotId, retraction: Retraction
) -> tuple[dict[int, Place], set[int]]:
    """Those whose searches reach the messages, and of these the ones that hold any.

    An id is unique only within its chat. A thread also holds messages of the chat above it.
    """
    named = select(conversations.c.id, conversations.c.place, conversations.c.scope)
    holding = select(sources.c.conversation).where(sources.c.message_id.in_(retraction.message_ids))
    group = Scope.of_group(bot.platform, retraction.chat)
    holders = [
        row
        for row in db.execute(named.filter_by(bot=bot).where(conversations.c.id.in_(holding)))
        if row.scope == group or place_from_key(row.place).chat in (retraction.chat, *retraction.message_ids)
    ]
    scopes = {row.scope for row in holders if row.scope}
    others = db.execute(named.where(conversations.c.scope.in_(scopes))).all() if scopes else []
    return {row.id: place_from_key(row.place) for row in (*holders, *others)}, {row.id for row in holders}


def _reword(erasure: ChatErasure, retraction: Retraction, is_source: ColumnElement[bool]) -> None:
    times = []
    for id, entry in erasure.entries_with(is_source):
        if isinstance(body := entry.body, UserInput):
            parts = tuple(map(retraction.reworded, body.parts))
            if parts != body.parts:
                erasure.reword(id, replace(entry, body=replace(body, parts=parts)))
                times.append(entry.at or 0)
    if times:
        erasure.erase_lookups(Lookups(min(times), tools=_FINDS_MESSAGES))


def _remove(file: Path) -> None:
    """Not through a link, which a command could have put in place of its folder."""
    try:
        if file.parent.resolve() == file.parent:
            file.unlink(missing_ok=True)
    except OSError as error:
        log.warning("The file of a deleted message stays in %s: %s", file.parent, error.strerror)

"""Requests that are not answered yet, and the cursors that say how far each chat has been read."""

import logging
import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Select, bindparam, func, select

from zeroclaw_channels import Place
from zeroclaw_config.ids import BotId

from ..core.request import ChatOrigin, TurnRequest
from .codec import REQUEST
from .database import Repository, transaction
from .keys import place_from_key, place_key, request_key
from .schema.core import cursors, first_starts, inbox, last_turns

log = logging.getLogger(__name__)

MAX_CURSORS = 2000
"""Of each bot: a catch-up searches no more places than this."""

# Every turn runs this, and building a statement costs more than running it.
_RECEIVED = select(inbox.c.id).filter_by(**{key: bindparam(key) for key in ("bot", "key", "receipt")})


@dataclass(frozen=True, slots=True)
class InboxMessage:
    """A stored request."""

    id: int
    request: TurnRequest
    turn: str | None = None
    """The turn that took it up, before a restart."""
    attempts: int = 0


class Inbox(Repository):
    """Each bot's requests, from when they arrive until they are answered."""

    @transaction
    def waiting(self, db: Connection, bot: BotId) -> list[InboxMessage]:
        """All that is not answered yet, oldest first."""
        messages = []
        unanswered = inbox.select().where(inbox.c.bot == bot, inbox.c.request.is_not(None))
        for row in db.execute(unanswered.order_by(inbox.c.id)).all():
            try:
                messages.append(InboxMessage(row.id, REQUEST.load(row.request), row.turn, row.attempts))
            except ValueError:
                log.error("%s: set aside the stored message %s, which cannot be read", bot, row.key)
                db.execute(inbox.update().where(inbox.c.id == row.id).values(request=None, turn=None))
        return messages

    async def accept(self, bot: BotId, requests: Sequence[TurnRequest]) -> list[InboxMessage]:
        """Store the requests, and return those that were not seen before."""
        return await self._accept(bot, requests, uuid.uuid4().hex)

    def put(
        self, db: Connection, bot: BotId, requests: Sequence[TurnRequest], receipt: str
    ) -> list[InboxMessage]:
        # The receipt tells a repeated request from a repeat of this transaction whose commit was in doubt.
        now = time.time()
        accepted = []
        for key, request in {request_key(request): request for request in requests}.items():
            identity = {"bot": bot, "key": key, "receipt": receipt}
            row = identity | {"attempts": 0, "received_at": now, "request": REQUEST.dump(request)}
            db.execute(self._database.upsert(inbox), row)
            if (id := db.scalar(_RECEIVED, identity)) is None:
                continue
            accepted.append(InboxMessage(id, request))
            if isinstance(request.origin, ChatOrigin) and not request.origin.edited:
                self._move_cursor(db, bot, request.place.without_lane, request.origin.message_id, now)
        return accepted

    _accept = transaction(put)

    @transaction
    def note_refused(self, db: Connection, bot: BotId, request: TurnRequest) -> None:
        """It counts as a repeat from now on, even once its sender is admitted. Its text is not kept."""
        row = {
            "bot": bot,
            "key": request_key(request),
            "receipt": "",
            "attempts": 0,
            "received_at": time.time(),
        }
        db.execute(self._database.upsert(inbox), row)

    @transaction
    def cursors(self, db: Connection, bot: BotId) -> dict[Place, str]:
        return {place_from_key(row.place): row.message_id for row in db.execute(_newest_cursors(bot))}

    @transaction
    def first_started(self, db: Connection, bot: BotId, account: str) -> float:
        """When the account first ran. For one that ran before this was recorded, its oldest cursor's time."""
        key = {"platform": bot.platform, "account": account}
        oldest = db.scalar(select(func.min(cursors.c.updated_at)).filter_by(bot=bot))
        db.execute(self._database.upsert(first_starts), key | {"at": oldest or time.time()})
        return float(db.execute(select(first_starts.c.at).filter_by(**key)).scalar_one())

    @transaction
    def rewrite(self, db: Connection, message: InboxMessage) -> None:
        """Store a request's new wording, unless it has been answered meanwhile."""
        unanswered = inbox.update().where(inbox.c.id == message.id, inbox.c.request.is_not(None))
        db.execute(unanswered.values(request=REQUEST.dump(message.request)))

    @transaction
    def reset_attempts(self, db: Connection, turns: Sequence[str]) -> None:
        """These turns were cut off on purpose, which is no sign that they crash the daemon."""
        db.execute(inbox.update().where(inbox.c.turn.in_(turns)).values(attempts=0))

    def mark_answered(self, db: Connection, messages: Sequence[InboxMessage]) -> None:
        """Count these as answered, with no reply."""
        ids = [message.id for message in messages]
        db.execute(inbox.update().where(inbox.c.id.in_(ids)).values(request=None))

    discard = transaction(mark_answered)

    @transaction
    def prune(self, db: Connection, before: float) -> None:
        """Forget answered requests that nothing will repeat any more, and the oldest of too many cursors."""
        db.execute(inbox.delete().where(inbox.c.request.is_(None), inbox.c.received_at < before))
        db.execute(last_turns.delete().where(last_turns.c.updated_at < before))
        crowded = select(cursors.c.bot).group_by(cursors.c.bot).having(func.count() > MAX_CURSORS)
        for bot in db.scalars(crowded).all():
            kept = _newest_cursors(bot).with_only_columns(cursors.c.place)
            db.execute(cursors.delete().where(cursors.c.bot == bot, cursors.c.place.not_in(kept)))

    def _move_cursor(self, db: Connection, bot: BotId, place: Place, message_id: str, now: float) -> None:
        row = {"bot": bot, "place": place_key(place), "message_id": message_id, "updated_at": now}
        db.execute(self._database.upsert(cursors, "message_id", "updated_at"), row)


def _newest_cursors(bot: BotId) -> Select[Any]:
    own = cursors.select().where(cursors.c.bot == bot)
    return own.order_by(cursors.c.updated_at.desc()).limit(MAX_CURSORS)

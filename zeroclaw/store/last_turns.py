"""Each person's latest question in each place, so that an edit of it can replace the answer."""

import time
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, ScalarSelect, Select, func, select

from zeroclaw_channels import Ledger, Place
from zeroclaw_config.ids import BotId

from ..core.request import TurnRequest
from ..core.text import digest
from .codec import LEDGER
from .database import Repository, transaction
from .keys import place_key
from .schema.core import conversations, last_turns, messages


@dataclass(frozen=True, slots=True)
class LastTurn:
    end: int
    """The position in the conversation just after its messages."""
    digest: str
    """Of the question's text, and of whether it was owed an answer."""
    ledger: Ledger | None
    """The answer's messages. None if the turn answered other messages too, and so cannot be replaced."""


def digest_of(question: TurnRequest) -> str:
    return digest(f"{question.options.may_be_silent} {question.content.text}")


class LastTurns(Repository):
    """The turn that answered each person's latest question."""

    def put(
        self, db: Connection, bot: BotId, question: TurnRequest, turn: str, ledger: Ledger | None
    ) -> None:
        values = {
            "turn": turn,
            "message_id": question.message_id,
            "digest": digest_of(question),
            "ledger": ledger and LEDGER.dump(ledger),
            "updated_at": time.time(),
        }
        key = {"bot": bot, "place": place_key(question.place), "user_id": question.principal.id}
        db.execute(self._database.upsert(last_turns, *values), key | values)

    def look_up(self, db: Connection, bot: BotId, edit: TurnRequest) -> LastTurn | None:
        """The turn that answered the message, if that is its author's latest question in the conversation."""
        key = {"bot": bot, "place": place_key(edit.place)}
        own = last_turns.select().filter_by(**key, user_id=edit.principal.id, message_id=edit.message_id)
        row = db.execute(own).first()
        if row is None:
            return None
        of_turn = (messages.c.conversation == _current(key), messages.c.turn == row.turn)
        last_seq = db.scalar(select(func.max(messages.c.seq)).where(*of_turn))
        if last_seq is None:
            return None
        return LastTurn(last_seq + 1, row.digest, LEDGER.load(row.ledger) if row.ledger else None)

    find = transaction(look_up)

    def note_retry(self, db: Connection, bot: BotId, place: Place, retry: Ledger) -> None:
        """The latest question has been answered again, so an edit of it now replaces that answer."""
        key = {"bot": bot, "place": place_key(place)}
        if db.scalar(_newest_turn(key)) != retry.id:
            return  # the retry was refused, or found nothing to do
        retried = db.scalar(_newest_turn(key).where(messages.c.turn != retry.id))
        row = last_turns.update().filter_by(**key, turn=retried).where(last_turns.c.ledger.is_not(None))
        db.execute(row.values(turn=retry.id, ledger=LEDGER.dump(retry), updated_at=time.time()))


def _current(key: dict[str, str]) -> ScalarSelect[Any]:
    return select(func.max(conversations.c.id)).filter_by(**key).scalar_subquery()


def _newest_turn(key: dict[str, str]) -> Select[Any]:
    turns = select(messages.c.turn).where(messages.c.conversation == _current(key))
    return turns.order_by(messages.c.seq.desc()).limit(1)

"""The thumbs on answers. A platform names only the message, so each answer's messages are kept too."""

import time
from collections import Counter
from collections.abc import Collection

from sqlalchemy import ColumnElement, Connection, bindparam, func, select

from zeroclaw_channels import Ledger
from zeroclaw_channels.inbound import Rating, Thumb
from zeroclaw_config.ids import BotId

from ...core.ids import PersonId
from ...store.database import Repository, reading, transaction
from ...store.schema.audit import answer_messages, ratings, turn_records

_HAS_RECORD = select(turn_records.c.id).where(turn_records.c.id == answer_messages.c.turn).exists()
_ANSWERS = select(answer_messages.c.turn).where(_HAS_RECORD)
_THUMBS = (
    select(ratings.c.turn, ratings.c.thumb, ratings.c.person)
    .where(ratings.c.turn.in_(bindparam("turns", expanding=True)))
    .distinct()
)


class Feedback(Repository):
    """Who has put which thumb on which turn's answer."""

    def note_answer(self, db: Connection, bot: BotId, ledger: Ledger) -> None:
        """A message that held an earlier answer now belongs to this one."""
        answer = {"bot": bot, "chat": ledger.place.chat, "turn": ledger.id}
        if rows := [answer | {"message_id": one.message_id} for one in ledger.entries if one.message_id]:
            db.execute(self._database.upsert(answer_messages, "turn"), rows)

    @transaction
    def rate(self, db: Connection, bot: BotId, rating: Rating, live_turn: str | None) -> bool:
        """Returns whether it is a new thumb on an answer."""
        message = {"bot": bot, "chat": rating.chat, "message_id": rating.message_id}
        key = message | {"person": PersonId.of(bot.platform, rating.sender.id), "thumb": rating.thumb}
        if rating.is_withdrawn:
            db.execute(ratings.delete().filter_by(**key))
            return False
        turn = live_turn or db.scalar(_ANSWERS.filter_by(**message))
        if turn is None or db.scalar(select(ratings.c.turn).filter_by(**key)) == turn:
            return False
        db.execute(self._database.upsert(ratings, "turn", "at"), key | {"turn": turn, "at": time.time()})
        return True

    @reading
    def count_turns(self, db: Connection, feedback: Thumb, since: float) -> int:
        return db.scalar(select(func.count()).where(turn_records.c.at >= since, has_feedback(feedback))) or 0


def has_feedback(feedback: Thumb) -> ColumnElement[bool]:
    """`TurnReport.feedback`, as a condition on the records of turns."""
    is_up = turn_records.c.id.in_(select(ratings.c.turn).filter_by(thumb="up"))
    is_down = turn_records.c.id.in_(select(ratings.c.turn).filter_by(thumb="down"))
    return is_down if feedback == "down" else is_up & ~is_down


def count_thumbs(db: Connection, turns: Collection[str]) -> Counter[tuple[str, Thumb]]:
    """By turn and thumb. Somebody who marks several messages of one answer counts once."""
    return Counter((turn, thumb) for turn, thumb, _ in db.execute(_THUMBS, {"turns": list(turns)}))


def prune_feedback(db: Connection, oldest: float) -> None:
    """It also removes what belongs to no record, as when a crash has cut a turn off for good."""
    drop_feedback(db, turn_records.c.at < oldest)
    db.execute(answer_messages.delete().where(~_HAS_RECORD))
    db.execute(ratings.delete().where(ratings.c.at < oldest))


def drop_feedback(db: Connection, of_turns: ColumnElement[bool]) -> None:
    """Call it before the records of these turns are deleted."""
    turns = select(turn_records.c.id).where(of_turns)
    for table in (ratings, answer_messages):
        db.execute(table.delete().where(table.c.turn.in_(turns)))

"""Asks bots to drop a forgotten person from their memory, which no other process can reach."""

from collections.abc import Collection

from sqlalchemy import Column, Connection, Table, Text, select

from .database import Repository, transaction
from .tables import metadata

# A row stands until its bot has seen it.
pending_erasures = Table(
    "pending_erasures",
    metadata,
    Column("bot", Text, primary_key=True),
    Column("user_id", Text, primary_key=True),
)


class PendingErasures(Repository):
    @transaction
    def add(self, db: Connection, bots: Collection[str], user_id: str) -> None:
        for bot in bots:
            db.execute(self._database.upsert(pending_erasures), {"bot": bot, "user_id": user_id})

    @transaction
    def of(self, db: Connection, bot: str) -> list[str]:
        """The users' ids."""
        return list(db.scalars(select(pending_erasures.c.user_id).filter_by(bot=bot)))

    @transaction
    def remove(self, db: Connection, bot: str, user_id: str) -> None:
        db.execute(pending_erasures.delete().filter_by(bot=bot, user_id=user_id))

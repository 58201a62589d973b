"""Who is admitted or banned outside the config, implied owners, and the ids behind listed usernames."""

import json
from collections.abc import Collection, Sequence

from sqlalchemy import Connection, bindparam, func, select

from zeroclaw_config.ids import BotId

from ..core.ids import PersonId
from .database import Repository, reading, transaction
from .schema.core import admissions, bans, group_members, implied_owners, usernames, workspaces

_ADMITTED = select(admissions.c.user_id).filter_by(bot=bindparam("bot"))


def bots_with_admissions(db: Connection) -> set[BotId]:
    return set(db.scalars(select(admissions.c.bot).distinct()))


class Admissions(Repository):
    """Who is let in without being in the config."""

    @reading
    def admitted(self, db: Connection, bot: BotId) -> set[str]:
        return set(db.scalars(_ADMITTED, {"bot": bot}))

    @transaction
    def invited(self, db: Connection, bot: BotId) -> set[str]:
        """Those of the admitted whom an owner let in."""
        return set(db.scalars(_ADMITTED.where(admissions.c.invited_by.is_not(None)), {"bot": bot}))

    @transaction
    def admit(self, db: Connection, bot: BotId, user_id: str, invited_by: str | None = None) -> None:
        row = {"bot": bot, "user_id": user_id, "invited_by": invited_by}
        db.execute(self._database.upsert(admissions), row)

    @transaction
    def group_members(self, db: Connection, bot: BotId, groups: Collection[str]) -> set[str]:
        """Those who were last known to be in one of these groups."""
        rows = db.execute(group_members.select().filter_by(bot=bot))
        return {row.user_id for row in rows if set(json.loads(row.groups)) <= set(groups)}

    @transaction
    def note_groups(
        self,
        db: Connection,
        bot: BotId,
        groups: Sequence[str],
        joined: Collection[str],
        left: Collection[str],
    ) -> None:
        db.execute(group_members.delete().filter_by(bot=bot).where(group_members.c.user_id.in_(left)))
        for user_id in joined:
            row = {"bot": bot, "user_id": user_id, "groups": json.dumps(groups)}
            db.execute(self._database.upsert(group_members, "groups"), row)

    @reading
    def banned(self, db: Connection, bot: BotId) -> set[str]:
        return set(db.scalars(select(bans.c.user_id).filter_by(bot=bot)))

    @transaction
    def ban(self, db: Connection, bot: BotId, user_id: str) -> None:
        db.execute(self._database.upsert(bans), {"bot": bot, "user_id": user_id})

    @transaction
    def unban(self, db: Connection, bot: BotId, user_id: str) -> None:
        db.execute(bans.delete().filter_by(bot=bot, user_id=user_id))

    @transaction
    def implied_owner(self, db: Connection, bot: BotId) -> str | None:
        user_id: str | None = db.scalar(select(implied_owners.c.user_id).filter_by(bot=bot))
        return user_id

    @transaction
    def imply_owner(self, db: Connection, bot: BotId, user_id: str) -> None:
        db.execute(self._database.upsert(implied_owners, "user_id"), {"bot": bot, "user_id": user_id})

    @transaction
    def tie_workspace(self, db: Connection, agent: str, person: PersonId) -> None:
        """One that is tied already stays with its holder."""
        db.execute(self._database.upsert(workspaces), {"agent": agent, "person": person})

    @transaction
    def unadmit(self, db: Connection, bot: BotId, user_id: str) -> bool:
        """Returns whether they had been admitted."""
        theirs = admissions.delete().where(admissions.c.bot == bot, admissions.c.user_id == user_id)
        return db.execute(theirs).rowcount > 0

    @transaction
    def tied_usernames(self, db: Connection, platform: str) -> dict[str, str]:
        """The id that each username is tied to."""
        rows = db.execute(usernames.select().filter_by(platform=platform))
        return {row.username: row.user_id for row in rows}

    @transaction
    def tie_username(self, db: Connection, platform: str, username: str, user_id: str) -> str:
        """Returns the id that it is tied to, which is the first that was given."""
        key = {"platform": platform, "username": username}
        db.execute(self._database.upsert(usernames), key | {"user_id": user_id})
        tied = str(db.scalar(select(usernames.c.user_id).filter_by(**key)))
        by_name = workspaces.update().where(
            func.lower(workspaces.c.person) == PersonId.of(platform, username)
        )
        db.execute(by_name.values(person=PersonId.of(platform, tied)))
        return tied

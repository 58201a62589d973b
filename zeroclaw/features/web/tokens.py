"""One-time codes, and the tokens that they are exchanged for. Only their digests are stored."""

import secrets

from sqlalchemy import Connection

from zeroclaw_config.ids import BotId
from zeroclaw_config.web_users import digest

from ...core.ids import PersonId
from ...store.database import Repository, reading, transaction
from ...store.schema.web import web_tokens

CODE_SECS = 600

Holder = tuple[BotId, str]
"""A bot, and a person's name there."""

_IS_TOKEN = web_tokens.c.expires_at.is_(None)


def person_of(user: str) -> PersonId:
    return PersonId.of("web", user)


def short_code() -> str:
    return f"{secrets.randbelow(10**6):06d}"


def link_code() -> str:
    return secrets.token_urlsafe(24)


def new_token() -> str:
    return f"zc_{secrets.token_hex(32)}"


class Tokens(Repository):
    """The tokens that pairing has made, and each person's latest code."""

    @transaction
    def offer(self, db: Connection, bot: BotId, user: str, code: str, now: float) -> None:
        db.execute(web_tokens.delete().filter_by(bot=bot, person=person_of(user)).where(~_IS_TOKEN))
        row = {"bot": bot, "person": person_of(user), "expires_at": now + CODE_SECS}
        db.execute(self._database.upsert(web_tokens, *row), row | {"digest": digest(code)})

    @transaction
    def redeem(self, db: Connection, code: str, token: str, now: float) -> Holder | None:
        """Turns the code into the token."""
        is_live = (web_tokens.c.digest == digest(code)) & (web_tokens.c.expires_at > now)
        db.execute(web_tokens.update().where(is_live).values(digest=digest(token), expires_at=None))
        return _holder(db, token)

    @reading
    def holder(self, db: Connection, token: str) -> Holder | None:
        return _holder(db, token)

    @transaction
    def revoke(self, db: Connection, token: str) -> None:
        db.execute(web_tokens.delete().filter_by(digest=digest(token)))

    @transaction
    def revoke_others(self, db: Connection, bot: BotId, user: str, token: str) -> None:
        theirs = web_tokens.delete().filter_by(bot=bot, person=person_of(user))
        db.execute(theirs.where(web_tokens.c.digest != digest(token)))


def _holder(db: Connection, token: str) -> Holder | None:
    row = db.execute(web_tokens.select().filter_by(digest=digest(token)).where(_IS_TOKEN)).first()
    return (row.bot, row.person.user) if row else None

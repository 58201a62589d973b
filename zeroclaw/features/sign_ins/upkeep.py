"""What is done to stored sign-ins even while no server takes any. None of it needs the key."""

import time
from collections.abc import Collection

from sqlalchemy import Connection, select

from ...core.ids import PersonId
from ...core.text import digest
from ...store.database import count_rows
from ...store.schema.sign_ins import oauth_values, revocations, sign_in_links, sign_in_waits

WEEK_SECS = 7 * 24 * 3600

_HAS_TOKENS = oauth_values.c.server.is_not(None)


def has_work_left(db: Connection) -> bool:
    """Whether tokens are still to be revoked, or a question to be taken up."""
    left = revocations.select().exists() | sign_in_waits.select().filter_by(is_due=True).exists()
    return bool(db.scalar(select(left)))


def prune(db: Connection, now: float) -> None:
    for table in (oauth_values, sign_in_links, sign_in_waits, revocations):
        db.execute(table.delete().where(table.c.expires_at <= now))


def revoke_later(db: Connection, sealed: str) -> None:
    row = {"id": digest(sealed), "sealed": sealed, "due_at": 0, "expires_at": time.time() + WEEK_SECS}
    db.execute(revocations.insert(), row)


def count_sign_ins(db: Connection, person: PersonId) -> int:
    return count_rows(db, oauth_values, (oauth_values.c.person == person) & _HAS_TOKENS)


def forget_person(db: Connection, person: PersonId) -> None:
    """Their tokens stop working here at once, and are kept, under no name, only to be revoked."""
    for sealed in db.scalars(select(oauth_values.c.sealed).filter_by(person=person).where(_HAS_TOKENS)).all():
        revoke_later(db, sealed)
    db.execute(oauth_values.delete().filter_by(person=person))
    db.execute(sign_in_links.delete().filter_by(person=person))
    db.execute(
        sign_in_waits.delete().where((sign_in_waits.c.person == person) | (sign_in_waits.c.holder == person))
    )


def forget_turns(db: Connection, turns: Collection[str]) -> None:
    """A question that was deleted is not taken up again."""
    for turn in set(db.scalars(select(sign_in_waits.c.turn))).intersection(turns):
        db.execute(sign_in_waits.delete().filter_by(turn=turn))


def share(db: Connection, account: PersonId, holder: PersonId) -> None:
    """Where both have signed in, the holder's counts, and the account's rests until they are unlinked."""
    held = db.scalars(select(oauth_values.c.key).filter_by(person=holder)).all()
    tokens = oauth_values.update().filter_by(person=account).where(_HAS_TOKENS)
    db.execute(tokens.where(oauth_values.c.key.not_in(held)).values(person=holder))
    db.execute(sign_in_links.delete().filter_by(person=account))
    db.execute(sign_in_waits.update().filter_by(holder=account).values(holder=holder))


def part(db: Connection, account: PersonId, holder: PersonId) -> None:
    """The account may still have a link that would sign the holder in."""
    db.execute(sign_in_links.delete().filter_by(person=holder))
    db.execute(sign_in_waits.update().filter_by(person=account, holder=holder).values(holder=account))

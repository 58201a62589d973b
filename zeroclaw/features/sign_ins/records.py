"""The queries about sign-ins, the links that lead to them, and the turns that wait for them."""

import time
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, select

from zeroclaw_config.ids import BotId
from zeroclaw_config.schema.agents import McpServer

from ...core.ids import PersonId
from ...core.request import TurnRequest
from ...core.text import digest
from ...store import Database
from ...store.codec import REQUEST, Codec
from ...store.database import COUNTED, Repository, count_rows, reading, transaction
from ...store.schema.sign_ins import oauth_values, revocations, sign_in_links, sign_in_waits
from .seal import Seal
from .upkeep import WEEK_SECS, revoke_later

LINK_SECS = 30 * 60
"""The SDK's own limit on an authorization."""
REVOKE_AGAIN_SECS = 600


def server_key(server: McpServer) -> str:
    """A sign-in belongs to an address: it outlasts a new name, and is never sent to a new address."""
    return digest(server.url or "")


@dataclass(frozen=True, slots=True)
class Link:
    """An invitation to sign in."""

    holder: PersonId
    """Whose sign-in it will be."""
    server: str
    """Its name."""
    label: str
    """Says on the page whom it is for."""
    authorization_url: str
    session: str
    """A secret that only the browser which opened the link is given."""
    is_pasted: bool
    """It leads straight to the service, so no browser has the session."""


@dataclass(frozen=True, slots=True)
class Wait:
    """A turn that needs a sign-in."""

    id: str
    person: PersonId
    holder: PersonId
    bot: BotId
    turn: str
    request: TurnRequest | None
    """What goes on with it. None for a job's, which runs again by itself."""


_LINK = Codec[Link](Link)


class SignInRecords(Repository):
    """The stored sign-ins. `server` is always a `server_key`."""

    def __init__(self, database: Database, seal: Seal) -> None:
        super().__init__(database)
        self._seal = seal

    # What the SDK keeps

    @reading
    def value(self, db: Connection, holder: PersonId, key: str) -> str | None:
        return self._opened(self._sealed(db, holder, key))

    def _replace_value(
        self,
        db: Connection,
        holder: PersonId,
        key: str,
        expected: str | None,
        value: str | None,
        ttl: int | None = None,
        server: str | None = None,
    ) -> bool:
        """Returns whether the value was still `expected`. `server` is given with tokens."""
        now = time.time()
        identity = {"person": holder, "key": key}
        db.execute(oauth_values.delete().filter_by(**identity).where(oauth_values.c.expires_at <= now))
        sealed = self._sealed(db, holder, key)
        if (current := self._opened(sealed)) != expected:
            return current == value  # then this transaction has run before
        if value is None:
            return bool(db.execute(oauth_values.delete().filter_by(**identity, sealed=sealed)).rowcount)
        row = {"sealed": self._seal.close(value), "expires_at": ttl and now + ttl, "server": server}
        if sealed is None:
            insert = self._database.upsert(oauth_values)
            return bool(
                db.execute(insert, identity | row | {"since": now}, execution_options=COUNTED).rowcount
            )
        return bool(
            db.execute(oauth_values.update().filter_by(**identity, sealed=sealed).values(row)).rowcount
        )

    replace_value = transaction(_replace_value)

    @transaction
    def sign_in(
        self,
        db: Connection,
        holder: PersonId,
        key: str,
        expected: str | None,
        value: str | None,
        ttl: int | None,
        server: str | None,
    ) -> bool:
        """`replace_value` for a new sign-in's tokens. With them, links are spent and waits fall due."""
        if not self._replace_value(db, holder, key, expected, value, ttl, server):
            return False
        now = time.time()
        db.execute(oauth_values.update().filter_by(person=holder, server=server).values(since=now))
        db.execute(sign_in_links.delete().filter_by(person=holder, server=server))
        waits = {"holder": holder, "server": server}
        is_over = sign_in_waits.c.request.is_(None) | (sign_in_waits.c.expires_at <= now)
        db.execute(sign_in_waits.delete().filter_by(**waits).where(is_over))
        db.execute(sign_in_waits.update().filter_by(**waits).values(is_due=True, expires_at=now + WEEK_SECS))
        return True

    def _sealed(self, db: Connection, holder: PersonId, key: str) -> str | None:
        is_live = oauth_values.c.expires_at.is_(None) | (oauth_values.c.expires_at > time.time())
        query = select(oauth_values.c.sealed).filter_by(person=holder, key=key).where(is_live)
        sealed: str | None = db.scalar(query)
        return sealed

    def _opened(self, sealed: str | None) -> str | None:
        return None if sealed is None else self._seal.open(sealed)

    @reading
    def since(self, db: Connection, holder: PersonId, server: str) -> float | None:
        """When they signed in. None if they have not."""
        since: float | None = db.scalar(select(oauth_values.c.since).filter_by(person=holder, server=server))
        return since

    @reading
    def holders(self, db: Connection, server: str) -> list[PersonId]:
        return sorted(db.scalars(select(oauth_values.c.person).filter_by(server=server)))

    # Links

    @transaction
    def add_link(self, db: Connection, secret: str, state: str, server: str, link: Link) -> None:
        row = {
            "id": digest(secret),
            "state": digest(state),
            "person": link.holder,
            "server": server,
            "sealed": self._seal.close(_LINK.dump(link)),
            "was_opened": False,
            "expires_at": time.time() + LINK_SECS,
        }
        db.execute(self._database.upsert(sign_in_links), row)

    @reading
    def unopened_link(self, db: Connection, secret: str) -> Link | None:
        return self._link(db, (sign_in_links.c.id == digest(secret)) & ~sign_in_links.c.was_opened)

    @transaction
    def open_link(self, db: Connection, secret: str) -> Link | None:
        """Only the first to ask gets it."""
        unopened = sign_in_links.update().filter_by(id=digest(secret), was_opened=False)
        is_first = db.execute(unopened.values(was_opened=True)).rowcount
        return self._link(db, sign_in_links.c.id == digest(secret)) if is_first else None

    @reading
    def link_of_state(self, db: Connection, state: str) -> Link | None:
        return self._link(db, sign_in_links.c.state == digest(state))

    def _link(self, db: Connection, condition: ColumnElement[bool]) -> Link | None:
        is_live = sign_in_links.c.expires_at > time.time()
        text = self._opened(db.scalar(select(sign_in_links.c.sealed).where(condition, is_live)))
        return None if text is None else _LINK.load(text)

    @transaction
    def signed_out(self, db: Connection, holder: PersonId, server: str) -> None:
        db.execute(oauth_values.delete().filter_by(person=holder, server=server))
        db.execute(sign_in_links.delete().filter_by(person=holder, server=server))
        db.execute(sign_in_waits.delete().filter_by(holder=holder, server=server))

    # Turns that wait

    @transaction
    def add_wait(self, db: Connection, server: str, wait: Wait) -> bool:
        """It takes the place of an earlier question's. Returns False for a job's that is there already."""
        now = time.time()
        earlier = sign_in_waits.delete().filter_by(id=wait.id)
        db.execute(earlier if wait.request else earlier.where(sign_in_waits.c.expires_at <= now))
        row = {
            "id": wait.id,
            "person": wait.person,
            "holder": wait.holder,
            "server": server,
            "bot": wait.bot,
            "turn": wait.turn,
            "request": wait.request and REQUEST.dump(wait.request),
            "is_due": False,
            "expires_at": now + (LINK_SECS if wait.request else WEEK_SECS),
        }
        return bool(db.execute(self._database.upsert(sign_in_waits), row, execution_options=COUNTED).rowcount)

    @reading
    def due(self, db: Connection) -> list[tuple[str, BotId, TurnRequest]]:
        rows = db.execute(sign_in_waits.select().filter_by(is_due=True))
        return [(row.id, row.bot, REQUEST.load(row.request)) for row in rows]

    @reading
    def has_waiting_question(self, db: Connection) -> bool:
        is_waiting = sign_in_waits.c.request.is_not(None) & (sign_in_waits.c.expires_at > time.time())
        return bool(count_rows(db, sign_in_waits, is_waiting))

    @transaction
    def end_wait(self, db: Connection, id: str, is_due: bool) -> None:
        """A due one may have given its place to a newer one, which stays."""
        db.execute(sign_in_waits.delete().filter_by(id=id, is_due=is_due))

    # Tokens that are still to be revoked

    @reading
    def due_revocations(self, db: Connection) -> dict[str, str | None]:
        """The SDK's values, by their ids."""
        rows = db.execute(revocations.select().where(revocations.c.due_at <= time.time()))
        return {row.id: self._seal.open(row.sealed) for row in rows}

    @transaction
    def add_revocation(self, db: Connection, value: str) -> None:
        revoke_later(db, self._seal.close(value))

    @transaction
    def end_revocation(self, db: Connection, id: str, is_done: bool) -> None:
        if is_done:
            db.execute(revocations.delete().filter_by(id=id))
        else:
            db.execute(revocations.update().filter_by(id=id).values(due_at=time.time() + REVOKE_AGAIN_SECS))

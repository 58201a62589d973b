"""The messages of the web's sessions. Each query names the person, so none can reach another's."""

import json
import time
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, Row, ScalarSelect, and_, bindparam, func, select

from zeroclaw_channels.web.sessions import INBOX, ONE_OFF, Session
from zeroclaw_config.ids import BotId

from ...core.conversation import Span
from ...core.request import TurnRequest
from ...store.database import Database, Repository, count_rows, reading, transaction
from ...store.keys import request_key
from ...store.schema.core import inbox
from ...store.schema.web import web_messages
from .tokens import person_of

MAX_LISTED = 200
MAX_OPENING_CHARS = 1000

Json = dict[str, Any]
Kind = Literal[
    "user",  # what the person sent
    "bot",  # what the page shows of the bot's
    "answer",  # how a turn ended, for programs. It has the id of its question.
    "earlier",  # the history that came with a one-off question
    "fetched",  # says that the answer with this id has reached its program
]

_c = web_messages.c
_WITHOUT_FILE = select(_c.seq, _c.session, _c.kind, _c.id, _c.body, _c.at)
_IS_SHOWN = _c.kind.in_(("user", "bot"))
_IS_ONE_OFF = _c.session.startswith(ONE_OFF)

# Every message or edit runs these, and building a statement costs more than running it.
_IS_ONE = and_(*(_c[name] == bindparam(f"its_{name}") for name in ("bot", "person", "session", "kind", "id")))
_GET = _WITHOUT_FILE.where(_IS_ONE)
_INSERT = web_messages.insert().returning(_c.seq)
_REWRITE = web_messages.update().where(_IS_ONE).returning(_c.at, _c.seq)
_UNANSWERED = select(func.count()).where(inbox.c.bot == bindparam("bot"), inbox.c.request.is_not(None))
_UNANSWERED_WITH_KEY = _UNANSWERED.where(inbox.c.key == bindparam("key"))
_UNANSWERED_UNDER = _UNANSWERED.where(func.substr(inbox.c.key, 1, bindparam("length")) == bindparam("start"))


@dataclass(frozen=True, slots=True)
class Record:
    """One row of a session."""

    kind: Kind
    id: str
    body: Json
    at: float = field(default_factory=time.time)
    seq: int = 0


@dataclass(frozen=True, slots=True)
class Summary:
    """A session, as a list shows it."""

    id: str
    created_at: float
    last_activity: float
    message_count: int
    opening: str


class Records(Repository):
    """One bot's sessions."""

    def __init__(self, database: Database, bot: BotId) -> None:
        super().__init__(database)
        self._bot = bot

    def insert(self, db: Connection, session: Session, record: Record, file: bytes | None = None) -> Record:
        """Returns it as it is stored. A repeat changes nothing."""
        if stored := self._get(db, session, record.kind, record.id):
            return stored
        whose = {"bot": self._bot, "person": person_of(session.user), "session": session.id}
        what = {"kind": record.kind, "id": record.id, "body": json.dumps(record.body), "at": record.at}
        seq = db.execute(_INSERT, whose | what | {"file": file}).scalar_one()
        return replace(record, seq=seq)

    def has_any(self, db: Connection, session: Session) -> bool:
        return db.scalar(select(_c.seq).where(self._in(session)).limit(1)) is not None

    def delete_span(self, db: Connection, span: Span) -> None:
        in_session = self._in(Session.at(span.place))
        asked_at = db.scalar(select(func.min(_c.at)).where(in_session, _c.id == span.first_message_id))
        start = min(span.start, asked_at or span.start)
        db.execute(web_messages.delete().where(in_session, _c.at >= start, _c.at < span.end))

    def delete_question(self, db: Connection, session: Session) -> None:
        """What a one-off request came with. Nobody can read or delete it, and a retry needs only its id."""
        came_with_it = (_c.kind == "earlier") | _c.file.is_not(None)
        db.execute(web_messages.delete().where(self._in(session), came_with_it))
        asked = web_messages.update().where(self._in(session), _c.kind == "user")
        db.execute(asked.values(body=json.dumps({"text": ""})))

    @transaction
    def add(self, db: Connection, session: Session, record: Record, file: bytes | None = None) -> Record:
        return self.insert(db, session, record, file)

    @transaction
    def rewrite(self, db: Connection, session: Session, id: str, body: Json) -> Record | None:
        """None if the person has deleted it."""
        row = db.execute(_REWRITE, self._one(session, "bot", id) | {"body": json.dumps(body)}).first()
        return Record("bot", id, body, row.at, row.seq) if row else None

    @transaction
    def delete(self, db: Connection, session: Session, id: str | None = None) -> None:
        """One message, or the whole session."""
        deleting = web_messages.delete().where(self._in(session))
        db.execute(deleting if id is None else deleting.where(_c.id == id))

    @reading
    def newest(self, db: Connection, session: Session, kinds: Collection[Kind], most: int) -> list[Record]:
        """Oldest first."""
        query = _WITHOUT_FILE.where(self._in(session), _c.kind.in_(kinds)).order_by(_c.seq.desc())
        return [_record(row) for row in reversed(db.execute(query.limit(most)).all())]

    @reading
    def sent_ids(self, db: Connection, session: Session) -> list[str]:
        """Newest first."""
        query = select(_c.id).where(self._in(session), _c.kind == "user")
        return list(db.scalars(query.order_by(_c.seq.desc())))

    @reading
    def count(self, db: Connection, session: Session, kinds: Collection[Kind]) -> int:
        return count_rows(db, web_messages, self._in(session) & _c.kind.in_(kinds))

    @reading
    def find(self, db: Connection, user: str, kind: Kind, id: str) -> tuple[Session, Record] | None:
        """The newest with this id, in any of the person's sessions."""
        query = _WITHOUT_FILE.where(self._of(user), _c.id == id, _c.kind == kind).order_by(_c.seq.desc())
        row = db.execute(query.limit(1)).first()
        return (Session(user, row.session), _record(row)) if row else None

    @reading
    def get(self, db: Connection, session: Session, kind: Kind, id: str) -> Record | None:
        return self._get(db, session, kind, id)

    @transaction
    def was_fetched(self, db: Connection, session: Session, id: str) -> bool:
        """Not a plain read: a client can ask again before the note of its last stream is committed."""
        return self._get(db, session, "fetched", id) is not None

    @reading
    def standing(self, db: Connection, request: TurnRequest) -> tuple[Record | None, bool]:
        """Its answer, and whether one is still owed. The order of the two reads lets neither slip between."""
        is_owed = bool(db.scalar(_UNANSWERED_WITH_KEY, {"bot": self._bot, "key": request_key(request)}))
        return self._get(db, Session.at(request.place), "answer", request.message_id or ""), is_owed

    @reading
    def count_unanswered(self, db: Connection, user: str) -> int:
        """The id of each of their chats begins with that of their inbox."""
        start = f"{Session(user, INBOX).place.chat}/"
        which = {"bot": self._bot, "start": start, "length": len(start)}
        return db.execute(_UNANSWERED_UNDER, which).scalar_one()

    @reading
    def file(self, db: Connection, user: str, id: str) -> bytes | None:
        content: bytes | None = db.scalar(select(_c.file).where(self._of(user), _c.id == id).limit(1))
        return content

    @reading
    def stored_bytes(self, db: Connection, user: str) -> int:
        size = func.length(_c.body) + func.coalesce(func.length(_c.file), 0)
        return int(db.scalar(select(func.sum(size)).where(self._of(user))) or 0)

    @reading
    def sessions(self, db: Connection, user: str) -> list[Summary]:
        """The most recently active first. Only an index is read of those that are not listed."""
        ids = select(_c.session).where(_c.person == person_of(user), ~_IS_ONE_OFF).distinct().subquery()

        def of_messages(
            session: ColumnElement[str], value: ColumnElement[Any], *order: ColumnElement[Any]
        ) -> ScalarSelect[Any]:
            shown = select(value).where(self._of(user), _in_session(session), _IS_SHOWN)
            return shown.order_by(*order).limit(1).correlate_except(web_messages).scalar_subquery()

        last = of_messages(ids.c.session, _c.at, _c.seq.desc()).label("last")
        listed = select(ids, last).order_by(last.desc().nulls_last()).limit(MAX_LISTED).subquery()
        query = select(
            listed,
            of_messages(listed.c.session, _c.at, _c.seq),
            of_messages(listed.c.session, _c.body, _c.seq),
            of_messages(listed.c.session, func.count()),
        )
        return [
            Summary(id, first_at, last_at, count, json.loads(opening)["text"][:MAX_OPENING_CHARS])
            for id, last_at, first_at, opening, count in db.execute(query.order_by(listed.c.last.desc()))
            if count
        ]

    def _get(self, db: Connection, session: Session, kind: Kind, id: str) -> Record | None:
        row = db.execute(_GET, self._one(session, kind, id)).first()
        return _record(row) if row else None

    def _one(self, session: Session, kind: Kind, id: str) -> dict[str, str]:
        whose = {"its_bot": self._bot, "its_person": person_of(session.user), "its_session": session.id}
        return whose | {"its_kind": kind, "its_id": id}

    def _of(self, user: str) -> ColumnElement[bool]:
        return (_c.bot == self._bot) & (_c.person == person_of(user))

    def _in(self, session: Session) -> ColumnElement[bool]:
        return self._of(session.user) & _in_session(session.id)


def _in_session(id: str | ColumnElement[str]) -> ColumnElement[bool]:
    """Without the bound on `seq`, SQLite goes through all the person's messages in the index of ids."""
    return (_c.session == id) & (_c.seq > 0)


def _record(row: Row[*tuple[Any, ...]]) -> Record:
    return Record(row.kind, row.id, json.loads(row.body), row.at, row.seq)

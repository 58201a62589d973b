"""What was said in groups, on a platform that has no history to ask for."""

from collections.abc import AsyncIterator, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, func, select, tuple_

from zeroclaw_channels import Inbound, Place, Sender
from zeroclaw_channels.chats import Post
from zeroclaw_channels.inbound import authors_of, with_inline
from zeroclaw_config.ids import BotId

from ...core.ids import PersonId
from ...core.retraction import Retraction
from ...store.codec import TEXT, Codec
from ...store.database import Repository, count_rows, reading, transaction
from ...store.schema.chats import archive

MAX_MESSAGES = 100_000
"""Of one chat. Past that, the oldest go early."""
PAGE = 200

_ORDER = archive.c.at, func.length(archive.c.message_id), archive.c.message_id  # ids count up
_NAMES = Codec[tuple[str, ...]](tuple[str, ...])


class Archive(Repository):
    """Each bot's recent group messages."""

    @transaction
    def add(self, db: Connection, bot: BotId, messages: Sequence[Inbound], now: float) -> None:
        """An edit takes the place of its original's words."""
        rows = [_row(bot, message, now) for message in messages]
        db.execute(self._database.upsert(archive, "text"), rows)

    async def history(self, bot: BotId, place: Place, since: float, until: float) -> AsyncIterator[Post]:
        """Newest first. Without a thread, it gives all of a forum's topics."""
        within = (archive.c.bot == bot) & (archive.c.chat == place.chat) & (archive.c.at >= since)
        if place.thread:
            within &= archive.c.thread == place.thread
        rest = archive.c.at < until
        while page := await self._page(within & rest):
            for row in page:
                yield _post(row)
            last = page[-1]
            rest = tuple_(*_ORDER) < (last.at, len(last.message_id), last.message_id)

    @reading
    def _page(self, db: Connection, which: ColumnElement[bool]) -> Sequence[Row[Any]]:
        newest_first = archive.select().order_by(*(key.desc() for key in _ORDER))
        return db.execute(newest_first.where(which).limit(PAGE)).all()

    @reading
    def first_spoke(self, db: Connection, bot: BotId, chat: str, person: PersonId) -> float | None:
        at: float | None = db.scalar(
            select(func.min(archive.c.at)).filter_by(bot=bot, chat=chat, author=person)
        )
        return at

    @reading
    def sent_at(self, db: Connection, bot: BotId, chat: str, message_id: str) -> float | None:
        at: float | None = db.scalar(
            select(archive.c.at).filter_by(bot=bot, chat=chat, message_id=message_id)
        )
        return at

    @transaction
    def prune(self, db: Connection, oldest: dict[BotId, float]) -> None:
        """`oldest` is the time before which each bot keeps nothing. Any other bot keeps nothing at all."""
        db.execute(archive.delete().where(archive.c.bot.not_in(oldest)))
        for bot, at in oldest.items():
            db.execute(archive.delete().where(archive.c.bot == bot, archive.c.at < at))
        chats = select(archive.c.bot, archive.c.chat).group_by(archive.c.bot, archive.c.chat)
        for bot, chat in db.execute(chats.having(func.count() > MAX_MESSAGES)).all():
            newest = select(archive.c.at).filter_by(bot=bot, chat=chat).order_by(archive.c.at.desc())
            last_kept = db.scalar(newest.offset(MAX_MESSAGES - 1).limit(1))
            db.execute(archive.delete().filter_by(bot=bot, chat=chat).where(archive.c.at < last_kept))


def count_messages_of(db: Connection, person: PersonId) -> int:
    return count_rows(db, archive, _is_of(person))


def delete_messages_of(db: Connection, person: PersonId) -> None:
    db.execute(archive.delete().where(_is_of(person)))


def retract_messages(db: Connection, bot: BotId, retraction: Retraction) -> None:
    in_chat = (archive.c.bot == bot) & (archive.c.chat == retraction.chat)
    named = in_chat & archive.c.message_id.in_(retraction.message_ids)
    if wording := retraction.wording:
        db.execute(archive.update().where(named).values(text=TEXT.dump(wording.with_forwards)))
    else:
        db.execute(archive.delete().where(named))


def move_chat(db: Connection, bot: BotId, old_chat: str, new_chat: str) -> None:
    """The new chat counts its messages anew, so the old ids are set apart."""
    moved = archive.update().filter_by(bot=bot, chat=old_chat)
    db.execute(moved.values(chat=new_chat, message_id=old_chat + "/" + archive.c.message_id))


def _is_of(person: PersonId) -> ColumnElement[bool]:
    return (archive.c.author == person) | (archive.c.forwarded_author == person)


def _row(bot: BotId, message: Inbound, now: float) -> dict[str, object]:
    whole = with_inline(message, message.forwards)
    forwarded = next(iter(authors_of(message.forwards)), None)
    return {
        "bot": bot,
        "chat": message.place.chat,
        "message_id": message.id,
        "thread": message.place.thread,
        "at": message.first_sent_at or message.sent_at or now,
        "author": PersonId.of(bot.platform, message.sender.id),
        "forwarded_author": forwarded and PersonId.of(bot.platform, forwarded),
        "name": TEXT.dump(message.sender.name),
        "text": TEXT.dump(whole.text),
        "files": _NAMES.dump(tuple(file.name or file.kind for file in whole.attachments)),
    }


def _post(row: Row[Any]) -> Post:
    author = Sender(row.author.user, TEXT.load(row.name))
    forwarded_from = (row.forwarded_author.user,) if row.forwarded_author else ()
    return Post(
        row.message_id,
        author,
        TEXT.load(row.text),
        row.at,
        files=_NAMES.load(row.files),
        forwarded_from=forwarded_from,
    )

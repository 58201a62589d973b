"""Conversations as JSON values, read a page at a time, since one may be larger than the memory."""

import json
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, bindparam, select

from zeroclaw_providers import Message

from ..core.parts import UserInput
from ..core.timestamps import timestamp
from .blobs import SCHEME, attach
from .codec import Codec
from .conversations import BODY
from .database import Repository, reading
from .schema.core import messages

PAGE = 500

_MESSAGE = Codec[Message](Message)
_LATER = (
    select(messages.c.seq, messages.c.turn, messages.c.body, messages.c.at, messages.c.withdrawn)
    .where(messages.c.conversation == bindparam("which"), messages.c.seq >= bindparam("start"))
    .order_by(messages.c.seq)
    .limit(bindparam("most"))
)


@dataclass(frozen=True, slots=True)
class Piece:
    """Some of a conversation's messages: what the model was shown, with each one's turn, time and sources."""

    conversation: int
    messages: list[dict[str, Any]]
    is_first: bool
    next_seq: int | None
    """Where the next piece starts. None in the last, which may be empty."""


class Exports(Repository):
    """Reads whole conversations."""

    async def pieces(self, ids: Sequence[int]) -> AsyncIterator[Piece]:
        """In order, and at least one of each conversation."""
        done = start = 0
        while done < len(ids):
            for piece in await self._page(ids[done : done + PAGE], start):
                yield piece
                done += piece.next_seq is None
                start = piece.next_seq or 0

    @reading
    def _page(self, db: Connection, ids: Sequence[int], start: int) -> list[Piece]:
        """`start` is a position in the first conversation."""
        pieces = []
        room = PAGE
        for id in ids:
            rows = db.execute(_LATER, {"which": id, "start": start, "most": room}).all()
            room -= len(rows)
            exported = [_exported(db, id, row) for row in rows]
            pieces.append(Piece(id, exported, start == 0, None if room else rows[-1].seq + 1))
            if not room:
                break
            start = 0
        return pieces


def _exported(db: Connection, conversation: int, row: Row[*tuple[Any, ...]]) -> dict[str, Any]:
    _, turn, text, at, withdrawn = row
    marks = {"turn": turn, "at": at and timestamp(at), "withdrawn": withdrawn}
    stored: dict[str, Any] = json.loads(text)
    if "role" in stored and SCHEME not in text:  # an answer or a result is stored as it was shown
        return stored | marks
    body = BODY.from_plain(stored)
    if isinstance(body, UserInput):
        marks["sources"] = [
            {"kind": part.kind, "author": part.source.author, "message_id": part.source.message_id or None}
            for part in body.parts
        ]
        shown: Message = body.message
    else:
        shown = body
    return {**_MESSAGE.to_plain(attach(db, conversation, shown) if SCHEME in text else shown), **marks}

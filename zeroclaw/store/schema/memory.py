"""The tables of remembered facts, and of the index of past chats.

A *passage* is a message, or a few sentences of a long one. Its id is its conversation's id followed by its
position there, so neighbours have neighbouring ids, and an id alone tells whose passage it is.
"""

from collections.abc import Collection

from sqlalchemy import (
    BigInteger,
    Column,
    Connection,
    Double,
    Integer,
    LargeBinary,
    Select,
    Table,
    Text,
    bindparam,
    select,
)

from .columns import PERSON, SCOPE
from .core import Serial, metadata
from .full_text import terms_table

POSITION_BITS = 24
_NO_MESSAGE = 2**31 - 1

facts = Table(
    "facts",
    metadata,
    Column("scope", SCOPE, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("content", Text, nullable=False),
    Column("author", PERSON, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("updated_at", Double, nullable=False),
)

# How far each conversation is indexed. Its first `embedded` passages have a vector from `model`.
index_progress = Table(
    "index_progress",
    metadata,
    Column("conversation", BigInteger, primary_key=True, autoincrement=False),
    Column("next_seq", Integer, nullable=False),
    Column("passages", Integer, nullable=False),
    Column("embedded", Integer, nullable=False),
    Column("model", Text, nullable=False),
)

passages = Table(
    "passages",
    metadata,
    Column("id", Serial, primary_key=True, autoincrement=False),
    Column("seq", Integer, nullable=False),
    Column("at", Double, nullable=False),
    Column("speaker", Text, nullable=False),
    Column("text", Text, nullable=False),
)

passage_vectors = Table(
    "passage_vectors",
    metadata,
    Column("id", Serial, primary_key=True, autoincrement=False),
    Column("signs", LargeBinary, nullable=False),
    Column("vector", LargeBinary, nullable=False),
)

passage_terms = terms_table("passage_terms", passages)

# An erasure runs these for each conversation that it changes, and building a statement costs more than that.
_IDS = bindparam("ids", expanding=True, type_=BigInteger)
_BLANK = (
    passages.update()
    .where(passages.c.id >= bindparam("first"), passages.c.id < bindparam("end"))
    .where(passages.c.seq.in_(bindparam("seqs", expanding=True)))
    .values(seq=_NO_MESSAGE, speaker="", text="-")
    .returning(passages.c.id)
)
_DELETE_VECTORS = passage_vectors.delete().where(passage_vectors.c.id.in_(_IDS))
_DELETE_TERMS = passage_terms.delete().where(passage_terms.c.rowid.in_(_IDS))
_END_PROGRESS = (
    index_progress.update()
    .where(index_progress.c.conversation == bindparam("which"), index_progress.c.next_seq > bindparam("end"))
    .values(next_seq=bindparam("end"))
)


def passage_id(conversation: int, position: int) -> int:
    return (conversation << POSITION_BITS) + position


def blank_passages(db: Connection, conversation: int, seqs: Collection[int], end: int) -> None:
    """These messages are gone, and the conversation now ends at `end`. Their passages stay as placeholders,
    since positions have no gaps.
    """
    bounds = {"first": passage_id(conversation, 0), "end": passage_id(conversation + 1, 0)}
    ids = db.scalars(_BLANK, bounds | {"seqs": list(seqs)}).all()
    db.execute(_DELETE_VECTORS, {"ids": ids})
    db.execute(_DELETE_TERMS, {"ids": ids})
    db.execute(_END_PROGRESS, {"which": conversation, "end": end})


def index_again_from(db: Connection, conversation: int, seq: int) -> None:
    """This message has new words. It and those after it are indexed anew."""
    is_later = (passages.c.seq >= seq) & (passages.c.seq != _NO_MESSAGE)
    progress = index_progress.update().filter_by(conversation=conversation)
    db.execute(progress.where(index_progress.c.next_seq > seq).values(next_seq=seq))
    if first := db.scalar(_passages_of(conversation).where(is_later).order_by(passages.c.id).limit(1)):
        _delete_passages(db, conversation, first)
        count = first - passage_id(conversation, 0)
        db.execute(progress.values(passages=count))
        db.execute(progress.where(index_progress.c.embedded > count).values(embedded=count))


def shorten_index(db: Connection, conversation: int, most: int) -> bool:
    """Delete the last passages of a conversation that is gone. Returns whether there were any."""
    db.execute(index_progress.delete().filter_by(conversation=conversation))
    last = db.scalars(_passages_of(conversation).order_by(passages.c.id.desc()).limit(most)).all()
    if last:
        _delete_passages(db, conversation, last[-1])
    return bool(last)


def _passages_of(conversation: int) -> Select[int]:
    last = passage_id(conversation + 1, 0) - 1
    return select(passages.c.id).where(passages.c.id.between(passage_id(conversation, 0), last))


def _delete_passages(db: Connection, conversation: int, first: int) -> None:
    last = passage_id(conversation + 1, 0) - 1
    db.execute(passages.delete().where(passages.c.id.between(first, last)))
    db.execute(passage_vectors.delete().where(passage_vectors.c.id.between(first, last)))
    db.execute(passage_terms.delete().where(passage_terms.c.rowid.between(first, last)))

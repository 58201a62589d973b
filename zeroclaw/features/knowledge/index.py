"""One agent's index of documents: filling it, and looking terms and vectors up in it."""

import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, select

from ...search import full_text
from ...search.vectors import BATCH_PASSAGES, Vector, nearest
from ...store.database import Database, Repository, reading, transaction
from ...store.deletions import owe_merge
from ...store.schema.knowledge import file_passages, file_terms, file_vectors, knowledge_files
from .passages import Passage
from .sources import PICTURE

POSITION_BITS = 16
FILE_BITS = 32
MAX_PASSAGES = 1 << POSITION_BITS
"""Of one file."""
_SHELVES = 1 << 15

_files = knowledge_files.c


@dataclass(frozen=True, slots=True)
class Record:
    """What is known of an indexed file."""

    version: str
    passages: int = 0
    problem: str = ""
    """Why it was not read, or not wholly."""
    link: str = ""

    @property
    def is_lacking(self) -> bool:
        """Whether text is missing. Nobody expects that of a picture."""
        return self.problem not in ("", PICTURE)


@dataclass(frozen=True, slots=True)
class Piece:
    """As many of a file's passages as one transaction takes."""

    path: str
    position: int
    passages: Sequence[Passage]
    terms: Sequence[Collection[str]]
    """Those of each passage."""
    record: Record | None
    """It comes with the last piece. Until then, a crash leaves the file to be indexed anew."""


@dataclass(frozen=True, slots=True)
class Hit:
    id: int
    path: str
    version: str
    link: str
    passage: Passage


class Index(Repository):
    """Two agents may come to share a shelf. That can cost a search some candidates, and shows it nothing."""

    def __init__(self, database: Database, agent: str) -> None:
        super().__init__(database)
        self._agent = agent
        self._is_own = _files.agent == agent
        self._first = (zlib.crc32(agent.encode()) % _SHELVES) << (FILE_BITS + POSITION_BITS)
        self._last = self._first + (1 << (FILE_BITS + POSITION_BITS)) - 1

    @reading
    def records(self, db: Connection) -> dict[str, Record]:
        rows = db.execute(select(knowledge_files).where(self._is_own))
        return {row.path: Record(row.version, row.passages, row.problem, row.link) for row in rows}

    @transaction
    def put(self, db: Connection, pieces: Sequence[Piece]) -> None:
        for piece in pieces:
            record = piece.record or Record("")
            row: dict[str, Any] = {"version": record.version, "problem": record.problem, "link": record.link}
            row |= {"passages": record.passages, "embedded": 0, "model": ""}
            first = self._id_of(self._save(db, piece.path, row))
            self._clear(db, first + piece.position, first + MAX_PASSAGES - 1)
            if piece.passages:
                numbered = enumerate(piece.passages, first + piece.position)
                rows = [{"id": id, "place": one.place, "text": one.text} for id, one in numbered]
                db.execute(file_passages.insert(), rows)
                full_text.add_terms(db, file_terms, dict(enumerate(piece.terms, first + piece.position)))

    @transaction
    def remove(self, db: Connection, paths: Collection[str]) -> None:
        gone = knowledge_files.delete().where(self._is_own, _files.path.in_(paths))
        for file in db.scalars(gone.returning(_files.id)).all():
            self._clear(db, self._id_of(file), self._id_of(file + 1) - 1)

    @reading
    def holders(self, db: Connection, terms: Sequence[str]) -> dict[str, list[int]]:
        found = full_text.holders(db, file_terms, terms, file_terms.c.rowid.between(self._first, self._last))
        return dict(zip(terms, found, strict=True))

    @reading
    def read(self, db: Connection, ids: Collection[int]) -> list[Hit]:
        wanted = select(knowledge_files).where(_files.id.in_({self._file_of(id) for id in ids}))
        files = {row.id: row for row in db.execute(wanted) if row.agent == self._agent}
        return [
            Hit(row.id, file.path, file.version, file.link, Passage(row.place, row.text))
            for row in db.execute(select(file_passages).where(file_passages.c.id.in_(ids)))
            if (file := files.get(self._file_of(row.id)))
        ]

    @reading
    def without_vectors(self, db: Connection, model: str) -> dict[int, str]:
        """A batch of the passages that have no vector from this model yet, by their ids."""
        lacking = (_files.passages > 0) & ((_files.model != model) | (_files.embedded < _files.passages))
        batch: dict[int, str] = {}
        for file in db.execute(
            select(knowledge_files).where(self._is_own, lacking).limit(BATCH_PASSAGES)
        ).all():
            first = self._id_of(file.id) + (file.embedded if file.model == model else 0)
            own = file_passages.c.id.between(first, self._id_of(file.id + 1) - 1)
            rows = select(file_passages).where(own).order_by(file_passages.c.id)
            batch |= {row.id: _embedded(row) for row in db.execute(rows.limit(BATCH_PASSAGES - len(batch)))}
        return batch

    @transaction
    def put_vectors(
        self, db: Connection, model: str, batch: dict[int, str], vectors: Sequence[Vector]
    ) -> None:
        """Nothing is stored if the passages have changed meanwhile."""
        stored = db.execute(select(file_passages).where(file_passages.c.id.in_(batch)))
        if {row.id: _embedded(row) for row in stored} != batch:
            return
        for id in batch:
            if id % MAX_PASSAGES == 0:  # those of another model
                db.execute(file_vectors.delete().where(file_vectors.c.id.between(id, id + MAX_PASSAGES - 1)))
        rows = [
            {"id": id, "signs": v.signs, "vector": v.values} for id, v in zip(batch, vectors, strict=True)
        ]
        db.execute(self._database.upsert(file_vectors, "signs", "vector"), rows)
        for file, count in {self._file_of(id): id % MAX_PASSAGES + 1 for id in batch}.items():
            db.execute(knowledge_files.update().where(_files.id == file).values(model=model, embedded=count))

    @reading
    def nearest(self, db: Connection, model: str, query: Vector) -> dict[int, float]:
        of_model = set(db.scalars(select(_files.id).where(self._is_own, _files.model == model)))
        id = file_vectors.c.id
        rows = db.execute(select(id, file_vectors.c.signs).where(id.between(self._first, self._last)))
        signs = ((found, bits) for found, bits in rows if self._file_of(found) in of_model)
        return nearest(db, file_vectors, signs, query)

    def _save(self, db: Connection, path: str, row: dict[str, Any]) -> int:
        """Returns the file's id. Its row stays locked, which keeps out another daemon's indexer."""
        its_row = knowledge_files.update().where(self._is_own, _files.path == path).returning(_files.id)
        while (id := db.scalar(its_row, row)) is None:
            db.execute(self._database.upsert(knowledge_files), row | {"agent": self._agent, "path": path})
        return int(id)

    def _clear(self, db: Connection, first: int, last: int) -> None:
        if db.execute(file_passages.delete().where(file_passages.c.id.between(first, last))).rowcount:
            db.execute(file_vectors.delete().where(file_vectors.c.id.between(first, last)))
            db.execute(file_terms.delete().where(file_terms.c.rowid.between(first, last)))
            owe_merge(db)

    def _id_of(self, file: int) -> int:
        """That of its first passage."""
        return self._first + (file << POSITION_BITS)

    def _file_of(self, id: int) -> int:
        return (id - self._first) >> POSITION_BITS


def _embedded(passage: Row[Any]) -> str:
    return f"{passage.place}\n{passage.text}".strip()

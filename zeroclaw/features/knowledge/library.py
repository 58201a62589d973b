"""One agent's documents: the search of them, and the work that keeps it current."""

import asyncio
import logging
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass

from zeroclaw_config import Settings
from zeroclaw_config.plan import AgentPlan

from ...core.logs import logging_failure
from ...core.redact import Redactor
from ...search.meaning import MEANING_FAILED, RETRY_SECS, Meaning
from ...search.scores import Scores, best, blend
from ...search.terms import LONG_QUERY, query_terms
from ...store import Database
from . import ranking
from .index import Hit, Index
from .indexer import Indexer
from .sources import Sources
from .words import forms_of

log = logging.getLogger(__name__)

MAX_WORDS = 64
SWEEP_SECS = 2.0
MAX_LISTING_SHARE = 0.02
"""Of one core. With very many files, the sweeps that no search asks for are spaced out to keep to it."""
MAX_LISTING_AGE_SECS = 3 * SWEEP_SECS
"""A search that finds an older one starts a sweep."""
PATIENCE_SECS = 2.0
"""Searches wait for a sweep until it has run this long."""


@dataclass(frozen=True, slots=True)
class Found:
    hits: list[tuple[str, Hit]]
    """The best first, each with its file's name."""
    gaps: list[str]
    """What the search had to leave out."""


class Library:
    """It belongs to one version of the settings. Making one blocks."""

    def __init__(self, database: Database, settings: Settings, agent: AgentPlan, redact: Redactor) -> None:
        self.settings = settings
        self._index = Index(database, agent.name)
        self._sources = Sources(settings, agent, redact)
        self._indexer = Indexer(self._index, self._sources)
        self._meaning = Meaning.of(settings.config.memory, redact)
        self._sweeping: asyncio.Task[None] | None = None
        self._embedding: asyncio.Task[None] | None = None
        self._sweep_began = self._sweep_ended = -math.inf
        self._embed_after = 0.0

    def refresh(self, max_age_secs: float | None = None) -> asyncio.Task[None]:
        """The newest sweep. One starts if the last has ended that long ago, or by default, if it is due."""
        pause = max_age_secs or max(SWEEP_SECS, self._indexer.listing_secs / MAX_LISTING_SHARE)
        is_due = time.monotonic() >= self._sweep_ended + pause
        if self._sweeping is None or (self._sweeping.done() and is_due):
            self._sweep_began = time.monotonic()
            self._sweeping = asyncio.create_task(self._sweep())
        return self._sweeping

    def close(self) -> None:
        self._sources.cancelled.set()
        for task in filter(None, (self._sweeping, self._embedding)):
            task.cancel()

    async def search(self, query: str, limit: int) -> Found:
        await self._catch_up()
        gaps = list(self._gaps())
        words = list(dict.fromkeys(map(forms_of, query_terms(query))))
        if len(words) > MAX_WORDS:
            gaps.append(LONG_QUERY)
            del words[MAX_WORDS:]
        scores = await self._by_words(words)
        if self._meaning and words:
            if vector := await self._meaning.of_query(query):
                scores = blend(scores, await self._index.nearest(self._meaning.model, vector))
            else:
                gaps.append(MEANING_FAILED)
        hits = await self._index.read(best(scores, ranking.MAX_READ))
        current = await asyncio.to_thread(self._in_order, hits, scores, words)
        if len(current) < len(hits) and not self._indexer.waiting:
            gaps.append("Some documents have just changed, and were not searched. Try again in a moment.")
        return Found(current[:limit], gaps)

    def _in_order(self, hits: list[Hit], scores: Scores, words: list[ranking.Word]) -> list[tuple[str, Hit]]:
        texts = {hit.id: f"{hit.passage.place} {hit.passage.text}" for hit in hits}
        final = ranking.with_spelling(scores, texts, words)
        return list(self._current(sorted(hits, key=lambda hit: (-final[hit.id], hit.id))))

    async def _catch_up(self) -> None:
        """In a daemon with few files, sweeps come often enough by themselves."""
        is_stale = time.monotonic() >= self._sweep_ended + MAX_LISTING_AGE_SECS
        sweep = self.refresh(MAX_LISTING_AGE_SECS)
        if is_stale or self._indexer.waiting:
            await asyncio.wait([sweep], timeout=max(self._sweep_began + PATIENCE_SECS - time.monotonic(), 0))

    async def _by_words(self, words: list[ranking.Word]) -> Scores:
        holders = await self._index.holders(list({form for word in words for form in word}))
        combinations = ranking.combinations(words, holders)
        combined = await self._index.holders(combinations) if combinations else {}
        total = sum(record.passages for record in self._indexer.records.values())
        return await asyncio.to_thread(ranking.by_words, words, holders, combined, total)

    def _current(self, hits: list[Hit]) -> Iterator[tuple[str, Hit]]:
        """The index may still hold a file that has since been changed, removed or forbidden."""
        files = self._indexer.listing.files if self._indexer.listing else {}
        for hit in hits:
            file = files.get(hit.path)
            if file and file.version == hit.version and self._sources.is_current(file):
                yield file.name, hit

    def _gaps(self) -> Iterator[str]:
        indexer = self._indexer
        if indexer.listing is None or indexer.waiting:
            yield "Some documents are still being indexed, and were not searched."
        has_problems = any(record.is_lacking for record in indexer.records.values())
        if has_problems or (indexer.listing and indexer.listing.has_gaps):
            yield "Some files could not be read, or not wholly. `zeroclaw doctor` names them."

    async def _sweep(self) -> None:
        with logging_failure(log, "Indexing documents"):
            await self._indexer.sweep()
        self._sweep_ended = time.monotonic()
        is_embedding = self._embedding and not self._embedding.done()
        if self._meaning and not is_embedding and self._sweep_ended >= self._embed_after:
            self._embedding = asyncio.create_task(self._embed(self._meaning))

    async def _embed(self, meaning: Meaning) -> None:
        """Apart from the sweeps, so that a changed file does not wait for the vectors of all others."""
        with logging_failure(log, "Embedding documents"):
            while batch := await self._index.without_vectors(meaning.model):
                vectors = await meaning.of_passages(list(batch.values()))
                if vectors is None:
                    self._embed_after = time.monotonic() + RETRY_SECS
                    return
                await self._index.put_vectors(meaning.model, batch, vectors)

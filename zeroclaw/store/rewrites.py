"""Changes stored messages. Only an erasure or an edit does that: compaction just moves a mark."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection, Integer, Row, bindparam, func, select

from zeroclaw_providers import AssistantMessage

from ..core.conversation import ConversationState, Entry, revised, texts_of
from ..core.erasure import ERASED_RESULT, without_notes
from ..core.parts import UserInput
from .blobs import SCHEME, digests_of
from .conversations import BODY, BY_ID, NEXT_SEQ, OF_TASK, STATE, UPDATE, entry_of, source_rows, stored_form
from .schema.core import (
    blobs,
    messages,
    sources,
)
from .schema.memory import blank_passages, index_again_from

ERASED_SUMMARY = "This summary was erased, since a message in it was taken back. The rest can be searched."
MAX_RESTORED_MESSAGES = 40
MAX_RESTORED_CHARS = 30_000
"""Of the stored messages that take the place of an erased summary."""

# An erasure runs these for each conversation that it changes.
_OWN = messages.c.conversation == bindparam("which")
_SEQS = bindparam("seqs", expanding=True, type_=Integer)
_AT_SEQS = messages.select().where(_OWN, messages.c.seq.in_(_SEQS))
_DELETE = messages.delete().where(_OWN, messages.c.seq.in_(_SEQS))
_DELETE_SOURCES = sources.delete().where(
    sources.c.conversation == bindparam("which"), sources.c.seq.in_(_SEQS)
)
_REWORD = messages.update().where(_OWN, messages.c.seq == bindparam("position"))
_LATER_IN_TASK = OF_TASK.where(messages.c.seq > bindparam("after"))


def rewrite(db: Connection, id: int, removed: Sequence[int], reworded: Sequence[Entry]) -> None:
    """Delete the messages at some positions, and store others as they read now. A summary of any goes too."""
    row = db.execute(BY_ID, {"which": id}).first()
    reworded = [*reworded, *_erased_notes(db, id, reworded)]
    changed = [*removed, *(entry.seq for entry in reworded)]
    if row is None or not changed:
        return
    old = {one.seq: one for one in db.execute(_AT_SEQS, {"which": id, "seqs": changed})}
    db.execute(_DELETE, {"which": id, "seqs": removed})
    db.execute(_DELETE_SOURCES, {"which": id, "seqs": changed})
    _reword(db, id, [entry for entry in reworded if entry.seq in old], old)
    if digests := _images_in(old.values()):
        with_images = messages.select().filter_by(conversation=id).where(messages.c.body.contains(SCHEME))
        unused = digests - _images_in(db.execute(with_images))
        db.execute(blobs.delete().filter_by(conversation=id).where(blobs.c.digest.in_(unused)))
    end = db.scalar(NEXT_SEQ, {"which": id}) or 0
    if removed:
        blank_passages(db, id, removed, end)
    state = STATE.load(row.state)
    if min(changed) < state.first_kept and state.summary != ERASED_SUMMARY:
        state = _without_summary(db, id, state)
    db.execute(UPDATE, {"which": id, "state": STATE.dump(revised(state, end))})


def _erased_notes(db: Connection, id: int, reworded: Sequence[Entry]) -> list[Entry]:
    """A task's replies since an erased result. Their calls stay, or it would make them again."""
    erased = [entry.seq for entry in reworded if ERASED_RESULT in texts_of([entry])]
    later = db.execute(_LATER_IN_TASK, {"which": id, "after": min(erased)}) if erased else ()
    replies = (entry for entry in map(entry_of, later) if isinstance(entry.body, AssistantMessage))
    return [without_notes(entry, keeps_calls=True) for entry in replies]


def _reword(db: Connection, id: int, entries: Sequence[Entry], old: Mapping[int, Row[Any]]) -> None:
    if bodies := [{"which": id, "position": entry.seq, "body": stored_form(entry.body)} for entry in entries]:
        db.execute(_REWORD, bodies)
    if origins := [origin for entry in entries for origin in source_rows(id, entry)]:
        db.execute(sources.insert(), origins)
    if seqs := [entry.seq for entry in entries if _has_other_words(entry, old[entry.seq])]:
        index_again_from(db, id, min(seqs))


def _images_in(rows: Iterable[Row[Any]]) -> set[str]:
    """Their digests."""
    return {digest for row in rows if SCHEME in row.body for digest in digests_of(entry_of(row).message)}


def _without_summary(db: Connection, id: int, state: ConversationState) -> ConversationState:
    """Its newest turns come back into view. Nothing is summarised again, which somebody would pay for.

    All of a task comes back, since it is one turn, and cannot go on without its prompt.
    """
    if db.execute(OF_TASK.limit(1), {"which": id}).first():
        return replace(state, summary="", first_kept=0)
    sizes = select(messages.c.seq, messages.c.turn, func.length(messages.c.body)).filter_by(conversation=id)
    newest = sizes.where(messages.c.seq < state.first_kept).order_by(messages.c.seq.desc())
    first_kept = start_of_turn = state.first_kept
    last_turn = None
    chars = 0
    for count, (seq, turn, length) in enumerate(db.execute(newest.limit(MAX_RESTORED_MESSAGES + 1)).all()):
        if turn != last_turn:
            first_kept = start_of_turn
        chars += length
        if chars > MAX_RESTORED_CHARS or count == MAX_RESTORED_MESSAGES:
            return replace(state, summary=ERASED_SUMMARY, first_kept=first_kept, is_summary_own=True)
        last_turn = turn
        start_of_turn = seq
    return replace(state, summary="", first_kept=0)


def _has_other_words(new: Entry, old: Row[Any]) -> bool:
    """Whether a search is to find other words in it. It finds neither tools' results nor quotations."""
    if not (isinstance(new.body, UserInput) and isinstance(before := BODY.load(old.body), UserInput)):
        return False
    return new.speaker is None or new.body.own_words != before.own_words

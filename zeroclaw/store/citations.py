"""Which chat messages a tool's result repeats, so that it goes when one of them is taken back."""

import json
from collections.abc import Iterable
from dataclasses import asdict

from sqlalchemy import ColumnElement, Connection, select

from zeroclaw_channels import Place

from ..core.erasure import Lookups
from ..core.parts import Citation
from .conversations import entry_of
from .database import Repository, transaction
from .keys import place_from_key
from .rewrites import rewrite
from .schema.core import citations, conversations, messages


class Citations(Repository):
    """The messages behind the results of each turn's tools."""

    @transaction
    def add(self, db: Connection, conversation: int, turn: str, tool: str, cited: Iterable[Citation]) -> None:
        result = {"conversation": conversation, "turn": turn, "tool": tool}
        if rows := [result | asdict(one) for one in cited]:
            db.execute(self._database.upsert(citations), rows)


def erase_results_citing(db: Connection, which: ColumnElement[bool]) -> set[Place]:
    """`which` is a condition on `citations`. Returns the places whose histories have changed.

    The citations stay, since a turn that is running may be about to store its result.
    """
    places: set[Place] = set()
    citing = select(citations.c.conversation, citations.c.tool).where(which)
    for id, tool in db.execute(citing.distinct()).all():
        of_tool = (citations.c.conversation == id) & (citations.c.tool == tool)
        turns = select(citations.c.turn).where(which, of_tool).correlate(None)
        # A later turn quotes the result if its question was edited, or asked again.
        is_quoted = messages.c.body.like(f'%"tools":[%{json.dumps(tool)}%')
        holding = messages.select().filter_by(conversation=id).where(messages.c.turn.in_(turns) | is_quoted)
        rows = db.execute(holding.order_by(messages.c.seq))
        rewrite(db, id, [], list(Lookups(0, tools=[tool]).erased_in([entry_of(row) for row in rows])))
        places.update(map(place_from_key, db.scalars(select(conversations.c.place).filter_by(id=id))))
    return places

"""Which chat messages a tool's result repeats, so that it goes when one of them is taken back."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict

from sqlalchemy import ColumnElement, Connection, bindparam, select

from zeroclaw_channels import Place

from ..core.erasure import Lookups
from ..core.parts import Citation
from .codec import REQUEST
from .conversations import entry_of
from .database import Repository, transaction
from .inbox import InboxMessage
from .keys import place_from_key
from .rewrites import rewrite
from .schema.core import citations, conversations, inbox, messages

# A later turn quotes a result if its question was edited, or asked again.
_HOLDING = (
    messages.select()
    .filter_by(conversation=bindparam("which"))
    .where(
        messages.c.turn.in_(bindparam("turns", expanding=True)) | messages.c.body.like(bindparam("quoting"))
    )
    .order_by(messages.c.seq)
)


class Citations(Repository):
    """The messages behind the results of each turn's tools."""

    @transaction
    def add(self, db: Connection, conversation: int, turn: str, tool: str, cited: Iterable[Citation]) -> None:
        result = {"conversation": conversation, "turn": turn, "tool": tool}
        if rows := [result | asdict(one) for one in cited]:
            db.execute(self._database.upsert(citations), rows)

    @transaction
    def erase_if_lost(
        self, db: Connection, message: InboxMessage, conversation: int | None, turn: str
    ) -> bool:
        """Whether the stored request has lost its citations. If so, the turn's copy of it goes too.

        A plain read would miss a deletion that still waits to be committed.
        """
        stored = db.scalar(select(inbox.c.request).filter_by(id=message.id))
        if stored and REQUEST.load(stored).content.citations:
            return False
        tools = [tool for part in message.request.content.parts for tool in part.tools]
        of_turn = (citations.c.conversation == conversation) & (citations.c.turn == turn)
        erase_results_citing(db, of_turn & citations.c.tool.in_(tools))
        return True


def erase_results_citing(db: Connection, which: ColumnElement[bool]) -> set[Place]:
    """`which` is a condition on `citations`. Returns the places whose histories have changed.

    The citations stay, since a turn that is running may be about to store its result.
    """
    turns = defaultdict(list)
    citing = select(citations.c.conversation, citations.c.tool, citations.c.turn).where(which)
    for id, tool, turn in db.execute(citing.distinct()):
        turns[id, tool].append(turn)
    for (id, tool), own in turns.items():
        quoting = f'%"tools":[%{json.dumps(tool)}%'
        rows = db.execute(_HOLDING, {"which": id, "turns": own, "quoting": quoting})
        rewrite(db, id, [], list(Lookups(0, tools=[tool]).erased_in([entry_of(row) for row in rows])))
    places = select(conversations.c.place).where(conversations.c.id.in_({id for id, _ in turns}))
    return set(map(place_from_key, db.scalars(places))) if turns else set()

"""What the store knows of tasks. They have no table: each is a request in the inbox, and a conversation."""

import contextlib
from collections.abc import Collection
from dataclasses import asdict, replace
from typing import Literal

from sqlalchemy import Connection, select

from zeroclaw_config.ids import BotId

from ...core.conversation import Body
from ...core.ids import PersonId
from ...core.parts import Citation
from ...core.request import TASK, Parent, TurnRequest
from ...store.codec import REQUEST
from ...store.conversations import IS_OF_TASK, STATE, load_conversation
from ...store.database import Repository, reading, transaction
from ...store.deletions import awaited, delete_where
from ...store.keys import place_from_key, place_key, request_key
from ...store.schema.core import citations, conversations, inbox
from .requests import SPAWN, lane_prefix, parent_turn

Grants = Collection[tuple[str, str]]


class TaskRecords(Repository):
    """The requests and the conversations of tasks."""

    @transaction
    def state(self, db: Connection, bot: BotId, task: TurnRequest) -> Literal["new", "running", "ended"]:
        row = db.execute(select(inbox.c.request).filter_by(bot=bot, key=request_key(task))).first()
        if row is None:
            return "new"
        return "running" if row.request else "ended"

    @reading
    def count_running(self, db: Connection, bots: Collection[BotId], accounts: Collection[PersonId]) -> int:
        """A person's, whichever daemon runs them."""
        unanswered = inbox.c.bot.in_(bots) & inbox.c.request.is_not(None)
        is_task = inbox.c.key.startswith(f"/{TASK}/")
        count = 0
        for bot, stored in db.execute(select(inbox.c.bot, inbox.c.request).where(unanswered, is_task)):
            with contextlib.suppress(ValueError):  # it is set aside when its bot starts
                count += PersonId.of(bot.platform, REQUEST.load(stored).principal.id) in accounts
        return count

    # An "Always" holds in the conversation that started a task, and in its tasks, wherever it was given.

    @transaction
    def inherit_grants(self, db: Connection, bot: BotId, task: TurnRequest) -> None:
        assert task.parent
        if grants := _grants_in(db, task.parent.conversation, bot, task):
            _add_grants(db, load_conversation(db, bot, task.place).id, grants)

    @transaction
    def share_grants(self, db: Connection, bot: BotId, task: TurnRequest, conversation: int) -> None:
        """With its parent, and with the tasks that were started beside it."""
        assert task.parent
        grants = _grants_in(db, conversation, bot, task)
        start = place_key(replace(task.place, lane=lane_prefix(task.parent.turn)))
        is_beside = (conversations.c.bot == bot) & conversations.c.place.startswith(start, autoescape=True)
        sharing = select(conversations.c.id).where(
            is_beside | (conversations.c.id == task.parent.conversation)
        )
        for id in db.scalars(sharing.order_by(conversations.c.id)).all():
            _add_grants(db, id, grants)

    def cite_in_parent(self, db: Connection, parent: Parent, cited: Collection[Citation]) -> None:
        result = {"conversation": parent.conversation, "turn": parent.turn, "tool": SPAWN}
        if cited:
            db.execute(self._database.upsert(citations), [result | asdict(one) for one in cited])

    @transaction
    def messages(self, db: Connection, bot: BotId, task: TurnRequest) -> list[Body]:
        return messages_of(db, bot, task)

    @transaction
    def delete_ended(self, db: Connection) -> int:
        """Delete the conversations of ended tasks. One stays while its parent may ask for its answer."""
        rows = db.execute(select(conversations.c.id, conversations.c.place).where(IS_OF_TASK)).all()
        if not rows:
            return 0
        running = awaited(db)
        parents = set(db.scalars(select(inbox.c.turn).where(inbox.c.request.is_not(None))))
        ended = [
            id
            for id, place in rows
            if id not in running and parent_turn(place_from_key(place)) not in parents
        ]
        return delete_where(db, conversations.c.id.in_(ended))


def messages_of(db: Connection, bot: BotId, task: TurnRequest) -> list[Body]:
    return [entry.body for entry in load_conversation(db, bot, task.place).entries]


def citations_in(db: Connection, conversation: int | None) -> list[Citation]:
    """A task's result may repeat all that the task has read."""
    read = select(citations.c.chat, citations.c.message_id, citations.c.author)
    return [Citation(*row) for row in db.execute(read.filter_by(conversation=conversation).distinct())]


def _grants_in(db: Connection, conversation: int | None, bot: BotId, task: TurnRequest) -> Grants:
    """Those of the task's asker."""
    stored = db.scalar(select(conversations.c.state).filter_by(id=conversation))
    asker = PersonId.of(bot.platform, task.principal.id)
    return [grant for grant in STATE.load(stored).grants if grant[0] == asker] if stored else []


def _add_grants(db: Connection, conversation: int, grants: Grants) -> None:
    """The new revision makes a running turn take them in, instead of saving over them."""
    locked = select(conversations.c.state).filter_by(id=conversation).with_for_update(key_share=True)
    if not (stored := db.scalar(locked)):
        return
    state = STATE.load(stored)
    if new := [grant for grant in grants if grant not in state.grants]:
        state = replace(state, grants=(*state.grants, *new), revision=state.revision + 1)
        db.execute(conversations.update().filter_by(id=conversation).values(state=STATE.dump(state)))

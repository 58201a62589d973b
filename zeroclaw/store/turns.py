"""The three transactions that frame a turn: it begins, it finishes, and its reply is closed.

Each takes the part of the features, if they have one, as a function that runs inside it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from zeroclaw_channels import Ledger, Reply
from zeroclaw_config.ids import BotId

from ..core.caller import Caller
from ..core.conversation import Snapshot
from .conversations import load_conversation, start_over
from .database import Database, Repository, transaction
from .inbox import InboxMessage
from .last_turns import LastTurn, LastTurns
from .links import accounts_of
from .people import identified, workspaces_of
from .replies import Replies
from .scopes import claim_scope


@dataclass(frozen=True, slots=True)
class Opening:
    """What a turn begins with."""

    ledger: Ledger
    """For an edited question, it takes over the messages of the old answer."""
    conversation: Snapshot
    replaced: LastTurn | None
    """For an edited question, the turn that answered its old wording and nothing else."""
    caller: Caller
    """With what the store knows of them and their place."""
    workspaces: frozenset[str]
    """The agents whose workspaces belong to the person whose private chat it is."""


class Turns(Repository):
    """Takes a turn's request, reply and conversation from one state to the next together."""

    def __init__(self, database: Database, replies: Replies, last_turns: LastTurns) -> None:
        super().__init__(database)
        self._replies = replies
        self._last_turns = last_turns

    @transaction
    def begin(
        self,
        db: Connection,
        caller: Caller,
        messages: Sequence[InboxMessage],
        ledger: Ledger,
        *,
        attempt: int,
        is_resumed: bool,
        starts_over: bool,
    ) -> Opening:
        """Note that the turn has taken up `messages`. With `starts_over`, it opens a new conversation."""
        request = messages[0].request
        caller = identified(db, caller)
        last = self._last_turns.look_up(db, caller.bot, request) if request.is_correction else None
        if last and last.ledger and not is_resumed:
            ledger = last.ledger.handed_to(ledger.id)
        self._replies.put_draft(db, caller.bot, ledger, messages, attempt)
        conversation = load_conversation(db, caller.bot, request.place, ledger.id)
        if starts_over and not any(entry.turn == ledger.id for entry in conversation.entries):
            start_over(db, caller.bot, request.place)
            conversation = load_conversation(db, caller.bot, request.place, ledger.id)
        if caller.parent_chat and not caller.is_attended:  # a job does not know what kind of thread it is in
            in_public = replace(caller, is_public_thread=True)
            caller = in_public if conversation.scope == in_public.scope else caller
        # A job can answer in the private chat of somebody else, so it does not show whose a chat is.
        if conversation.scope != caller.scope and (caller.is_attended or caller.in_group):
            conversation = replace(conversation, scope=claim_scope(db, conversation.id, caller.scope))
        person = conversation.scope.person if conversation.scope else None
        accounts = (
            caller.accounts if person in (None, caller.holder) else accounts_of(db, person or caller.id)
        )
        held = frozenset() if caller.in_group else workspaces_of(db, accounts)
        replaced = last if last and last.ledger else None
        return Opening(ledger, conversation, replaced, caller, held)

    @transaction
    def finish(
        self,
        db: Connection,
        bot: BotId,
        messages: Sequence[InboxMessage],
        ledger: Ledger,
        final: Reply | None,
        record: Callable[[Connection], None],
    ) -> None:
        """Put the finished reply in place of the requests. `final` is None for a turn that has no chat."""
        record(db)
        self._replies.put_final(db, bot, ledger, final or Reply(finished=True), messages)
        if final is None:
            self._replies.remove(db, ledger)

    @transaction
    def close(
        self,
        db: Connection,
        bot: BotId,
        messages: Sequence[InboxMessage],
        ledger: Ledger,
        is_settled: bool,
        record: Callable[[Connection], None],
    ) -> None:
        """After the delivery. A reply that is not settled stays, to wait for a restart or a new token."""
        record(db)
        if is_settled:
            self._replies.remove(db, ledger)
        latest = messages[-1].request
        if latest.message_id and not latest.command:
            self._last_turns.put(db, bot, latest, ledger.id, ledger if len(messages) == 1 else None)
        elif latest.command and latest.command.name == "retry":
            self._last_turns.note_retry(db, bot, latest.place, ledger)
